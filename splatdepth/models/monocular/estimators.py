"""Estimators on a downloaded transformer."""

from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.models.monocular.dino_head import DinoHead, dino_features
from splatdepth.models.monocular.dpt import DensePredictionHead
from splatdepth.models.monocular.small import Estimator
from splatdepth.models.monocular.vit import VisionTransformer, in_patches


class _Nearness(nn.Module):
    """Its inverse depth has an unknown shift, which is taken to be small."""

    def __init__(self, dpt: DensePredictionHead) -> None:
        super().__init__()
        self.dpt = dpt

    def forward(self, *taps: Tensor) -> Float[Tensor, "view 1 h w"]:
        relative = self.dpt(*taps)[1]
        return (relative / (relative.mean((2, 3), keepdim=True) + 1e-6) + 0.2).log()


class DepthAnything(Estimator):
    learning_rate = 1e-4

    def __init__(self) -> None:
        super().__init__()
        self.vit, self.dpt = VisionTransformer(), DensePredictionHead()

    def trunk(self, images: Float[Tensor, "view 3 h w"], scale: float = 1) -> list[Tensor]:
        return self.vit(in_patches(images, round(400 * scale**2)))

    @property
    def head(self) -> nn.Module:
        return _Nearness(self.dpt)


class DinoDepth(Estimator):
    learning_rate = 1e-3

    def __init__(self, vit: VisionTransformer, head: DinoHead) -> None:
        super().__init__()
        self.vit, self.head = vit, head

    def trunk(self, images: Float[Tensor, "view 3 h w"], scale: float = 1) -> list[Tensor]:
        return dino_features(self.vit, images, round(400 * scale**2))
