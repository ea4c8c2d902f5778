"""What a monocular estimator is, and the small one that needs no download."""

from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.cameras import pixel_rays
from splatdepth.geometry.constants import constant
from splatdepth.models.blocks.layers import (
    Merge,
    Residual,
    UNet,
    convolution,
    rectified,
    rectify,
    stack_cues,
    use_channels_last,
)
from splatdepth.models.blocks.photos import normalise_photo

_PIXELS = 128 * 160  # of the pictures that it is trained on


class Estimator(nn.Module):
    """A `trunk`, which fitting at test time leaves alone and so runs once, and a `head`.

    The head gives nearness: the log of inverse depth, up to a constant.
    """

    head: Any
    learning_rate: float
    """At which the head is fitted."""

    def trunk(self, images: Float[Tensor, "view 3 h w"], scale: float = 1) -> list[Tensor]:
        """What the head takes, of the photos at `scale` times the size that suits the estimator."""
        raise NotImplementedError

    def forward(self, images: Float[Tensor, "view 3 h w"]) -> Float[Tensor, "view 1 h w"]:
        """Inverse depth, up to a factor."""
        nearness = self.head(*self.trunk(images))
        return F.interpolate(nearness, images.shape[2:], mode="bilinear").exp()


def places(images: Float[Tensor, "view _ height width"]) -> Float[Tensor, "view 2 height width"]:
    """Each pixel's x and y, from -1 to 1."""
    height, width = images.shape[2:]
    unit = constant(((width / 2, 0, width / 2), (0, height / 2, height / 2), (0, 0, 1)), images)
    return pixel_rays(unit[None], height, width)[:, :2].expand(len(images), -1, -1, -1)


@dataclass(frozen=True)
class MonocularConfig:
    widths: tuple[int, ...]
    """From half size down, halving each time."""


class SmallHead(nn.Module):
    def __init__(self, fine: int, coarse: int, *coarser: int) -> None:
        super().__init__()
        self.body = UNet((coarse, *coarser))
        self.merge = Merge(coarse, fine)
        self.out = convolution(fine, 1, 1, gain=0.3)

    def forward(
        self, half: Float[Tensor, "view fine h w"], quarter: Float[Tensor, "view coarse _ _"]
    ) -> Float[Tensor, "view 1 h w"]:
        return 0.3 * self.out(rectify(self.merge(self.body(quarter), half)))


class Monocular(Estimator):
    """A small U-Net that answers at half the photo's size."""

    learning_rate = 2e-3

    def __init__(self, config: MonocularConfig) -> None:
        super().__init__()
        self.config = config
        half, quarter = config.widths[:2]
        self.to_half = rectified(6, half, 4, stride=2)
        self.to_quarter = nn.Sequential(rectified(half, quarter, stride=2), Residual(quarter))
        self.head = SmallHead(*config.widths)
        use_channels_last(self)

    def trunk(self, images: Float[Tensor, "view 3 h w"], scale: float = 1) -> list[Tensor]:
        scale *= (_PIXELS / images[0, 0].numel()) ** 0.5
        size = [2 * max(round(side * scale / 2), 2) for side in images.shape[2:]]
        return self.encode(F.interpolate(images, size, mode="bilinear", antialias=True))

    def encode(self, images: Float[Tensor, "view 3 h w"]) -> list[Tensor]:
        half = self.to_half(stack_cues(normalise_photo(images), places(images)))
        return [half, self.to_quarter(half)]
