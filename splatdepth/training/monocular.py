"""Training a monocular estimator, which a neural depth field starts from."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from numpy.random import Generator
from torch import Tensor

from splatdepth.models.loading import prepare_model
from splatdepth.models.monocular.dino_head import DinoHead, DinoHeadConfig, dino_features
from splatdepth.models.monocular.small import Monocular, MonocularConfig
from splatdepth.models.monocular.vit import PATCH, VisionTransformer
from splatdepth.rendering.colour_maps import colour_ramp
from splatdepth.training.completion_batches import FrameBatchConfig, FrameBatches
from splatdepth.training.order import Share
from splatdepth.training.pictures import PictureBatches, Pictures

Maps = Float[Tensor, "frame 1 h w"]
_STRIDES = (1, 2, 4, 8)


def _edge_error(error: Maps, known: Maps) -> Float[Tensor, ""]:
    """A photo shows where depth changes far better than by how much, so changes count most."""
    shrunk = ([x[..., ::stride, ::stride] for x in (error, known)] for stride in _STRIDES)
    changes = (
        (x.diff(dim=axis).abs() * sure.unfold(axis, 2, 1).amin(-1)).mean()
        for x, sure in shrunk
        for axis in (2, 3)
        if x.shape[axis] > 1
    )
    return torch.stack([*changes]).sum()


@torch.no_grad()
def _frozen_trunk(backbone: str, images: Float[Tensor, "frame 3 h w"]) -> list[Tensor]:
    vit = prepare_model(backbone, VisionTransformer, images.device)
    return dino_features(vit, images, images[0, 0].numel() // PATCH**2)


@dataclass(frozen=True, kw_only=True)
class MonocularTask:
    model: MonocularConfig | None = None
    dino_head: DinoHeadConfig | None = None
    data: FrameBatchConfig
    backbone: str = "dinov2-small"
    """Its name or file."""
    dropout: float = 0.0
    """The share of DINOv2's channels that a step hides, so that no few of them are relied on."""

    def __post_init__(self) -> None:
        if bool(self.model) == bool(self.dino_head):
            raise ValueError("give either model or dino_head")

    def build_model(self) -> Monocular | DinoHead:
        if self.model:
            return Monocular(self.model)
        assert self.dino_head
        return DinoHead(self.dino_head)

    def batches(self, seed: int, share: Share, *, held_out: bool = False) -> PictureBatches:
        return PictureBatches(FrameBatches(self.data, seed, share, held_out=held_out))

    def varied(self, batch: Pictures, rng: Generator) -> Pictures:
        return batch.varied(rng)

    def losses(
        self, model: Monocular | DinoHead, batch: Pictures
    ) -> tuple[dict[str, Tensor], Callable[[], Tensor]]:
        """The total under "loss", figures to watch, and a function that draws a preview."""
        if isinstance(model, DinoHead):
            tokens, photo = _frozen_trunk(self.backbone, batch.images)
            nearness = model(F.dropout2d(tokens, self.dropout, model.training), photo)
        else:
            nearness = model.head(*model.encode(batch.images))
        maps = torch.cat([-batch.depth.where(batch.depth > 0, 1).log(), batch.depth.sign()], 1)
        truth, known = F.interpolate(maps, nearness.shape[2:], mode="area").split(1, 1)
        truth = truth / known.clamp(min=1e-6)
        error = nearness - truth
        error = error - (error * known).sum((2, 3), keepdim=True) / known.sum((2, 3), keepdim=True)
        mean_error = (error.abs() * known).mean()

        def preview() -> Tensor:
            pair = F.interpolate(
                torch.stack([nearness[0], truth[0]]).detach(), batch.images.shape[2:]
            )
            return torch.cat(
                [batch.images[0], *(colour_ramp((x[0] - x.mean()) / 2 + 0.5) for x in pair)], 2
            )

        return {"loss": mean_error + _edge_error(error, known), "error": mean_error}, preview
