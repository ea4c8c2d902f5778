"""A head that reads depth from frozen DINOv2's tokens, and takes its edges from the photo."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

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
from splatdepth.models.blocks.precision import tolerates_bfloat16
from splatdepth.models.monocular.small import places
from splatdepth.models.monocular.vit import WIDTH, VisionTransformer, in_patches

_TAPS = 3  # the transformer's last


@dataclass(frozen=True)
class DinoHeadConfig:
    widths: tuple[int, ...]
    """From four cells to a patch's side down, halving each time."""


def dino_features(
    vit: VisionTransformer, images: Float[Tensor, "view 3 height width"], patches: int
) -> list[Tensor]:
    """What the head takes: the tokens of about so many patches, and the photo at 8 pixels each."""
    tokens = torch.cat(vit(in_patches(images, patches))[-_TAPS:], 1)
    size = [8 * side for side in tokens.shape[2:]]
    photo = F.interpolate(images, size, mode="bilinear", antialias=True)
    return [tokens.contiguous(memory_format=torch.channels_last), normalise_photo(photo)]


class DinoHead(nn.Module):
    def __init__(self, config: DinoHeadConfig) -> None:
        super().__init__()
        self.config = config
        fine, middle, coarse = config.widths[:3]
        self.from_tokens = convolution(_TAPS * WIDTH, coarse, 1, gain=0.5)
        self.from_places = convolution(2, coarse, 1)
        self.body = nn.Sequential(UNet(config.widths[2:]), Residual(coarse))
        self.to_fine = rectified(4, fine, 4, stride=2)
        self.to_middle = convolution(fine, middle, 4, stride=2, gain=0.5)
        self.at_middle, self.at_fine = Merge(coarse, middle), Merge(middle, fine)
        self.rough = convolution(coarse, 1, 1, gain=0.1)
        self.out = convolution(fine, 1, 1, gain=0.05)
        use_channels_last(self)

    @tolerates_bfloat16
    def _features(self, tokens: Tensor, photo: Tensor) -> list[Tensor]:
        coarse = self.body(
            rectify(self.from_tokens(tokens) + self.from_places(stack_cues(places(tokens))))
        )
        fine = self.to_fine(photo)
        return [coarse, self.at_fine(rectify(self.at_middle(coarse, self.to_middle(fine))), fine)]

    def forward(
        self, tokens: Float[Tensor, "view width rows columns"], photo: Float[Tensor, "view 4 _ _"]
    ) -> Float[Tensor, "view 1 h w"]:
        coarse, fine = self._features(tokens, photo)
        rough = F.interpolate(self.rough(coarse), fine.shape[2:], mode="bilinear")
        return rough + self.out(rectify(fine))
