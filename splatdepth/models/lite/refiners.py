"""Networks that turn a layer's raw similarities into evidence about the candidates."""

from collections.abc import Sequence
from itertools import pairwise, product

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.models.blocks.bands import in_bands
from splatdepth.models.blocks.layers import (
    LEAK,
    UNet,
    as_maps,
    convolution,
    per_pixel,
    rectify,
    squash,
    unit_length,
    upsample,
)
from splatdepth.models.blocks.precision import tolerates_bfloat16
from splatdepth.models.lite.boosting import EpipolarSamples, Matching
from splatdepth.models.lite.candidates import RIVALS
from splatdepth.ops.warp import WarpIndex, aggregate, correlate

SHARPNESS = 6.0  # logits per unit of cosine similarity, before training
_FOLD = 4  # neighbouring candidates that become the channels of one voxel
_SUPPORT = sorted({(r * y, r * x) for r in (1, 2, 4) for y, x in product((-1, 0, 1), repeat=2)})


def _convolution_3d(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv3d:
    layer = nn.Conv3d(inputs, outputs, size, stride, size // 2)
    nn.init.normal_(layer.weight, std=(inputs * size**3) ** -0.5)
    return layer


class VolumeUNet(nn.Module):
    """A U-Net over rows, columns and candidates, so it takes any number of candidates."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.down, self.narrow, self.up = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for level, (fine, coarse) in enumerate(pairwise(widths)):
            halve, mix = _convolution_3d(fine, coarse, stride=2), _convolution_3d(coarse, coarse)
            self.down.append(
                nn.Sequential(halve, nn.LeakyReLU(LEAK, True), mix, nn.LeakyReLU(LEAK, True))
            )
            self.narrow.append(_convolution_3d(coarse, fine, 1))
            self.up.append(_convolution_3d(fine, fine if level else _FOLD))

    @tolerates_bfloat16
    def forward(self, x: Float[Tensor, "view width h w d"]) -> Float[Tensor, "view fold h w d"]:
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
            *_, height, width, depth = skips[-1].shape
            x = F.interpolate(narrow(x), scale_factor=2)[..., :height, :width, :depth]
            x = up(rectify(x.add_(skips.pop())))
        return x


@torch.no_grad()
def testimony(
    belief: Float[Tensor, "view candidate h w"], samples: EpipolarSamples
) -> list[Float[Tensor, "view candidate h w"]]:
    """What the neighbours' beliefs say of each candidate: that it is their surface too, and that it
    would float before that (positive) or be hidden behind it (negative)."""
    rig, depths = samples.rig.resized(*belief.shape[2:]), samples.candidates.inverse_depth
    likeliest, choice = belief.max(1, keepdim=True)
    theirs = depths[:, 0, 0].gather(1, choice.flatten(1)).view_as(likeliest)
    xy, ratio = rig.project(depths)
    places = rearrange(xy, "xy v h w n d -> xy v h (w d) n")
    there = rig.look_up(torch.cat([theirs, likeliest.sqrt()], 1), places)
    surface, sure = rearrange(there, "v n c h (w d) -> c v h w n d", d=depths.shape[3])
    same = 3 * samples.candidates.spacing.mean((1, 2), keepdim=True)[..., None]
    gap = (depths[..., None, :] - surface * ratio) / same
    side, sure = gap.tanh(), 3 * sure * rig.contains(xy)
    return [as_maps((sure * x).mean(3)) for x in (1 - side.abs(), side)]


class SweepRefiner(nn.Module):
    """For the first round, in which a candidate is the same depth at every pixel."""

    def __init__(self, width: int, volume_widths: Sequence[int], *, listens: bool) -> None:
        """`listens` says that it hears what the neighbours believed after the last layer."""
        super().__init__()
        self.listens = listens
        self.sharpness = nn.Parameter(torch.ones(()))
        self.stem = _convolution_3d((4 + 2 * listens) * _FOLD, volume_widths[0], 1)
        self.gate = convolution(width, volume_widths[0], 2, stride=2)
        self.volume = VolumeUNet(volume_widths)
        self.guide = convolution(width, 16, 1)
        self.distance_bias = nn.Parameter(-0.5 * torch.tensor(_SUPPORT).float().norm(dim=1))

    def forward(
        self, state: Matching, samples: EpipolarSamples
    ) -> Float[Tensor, "view h w candidate"]:
        # Pool over look-alike neighbours, which widens the evidence without crossing edges.
        guide = unit_length(per_pixel(self.guide(state.features)))
        support = WarpIndex.from_offsets(_SUPPORT, guide)
        affinity = (SHARPNESS * correlate(guide, guide, support) + self.distance_bias).softmax(-1)
        local = self.sharpness * SHARPNESS * state.similarity + self._context(state, samples)
        return aggregate(affinity, local, support)

    def _context(self, state: Matching, samples: EpipolarSamples) -> Tensor:
        size = state.features.shape[2:]
        similarity, seen, belief = (
            F.avg_pool2d(as_maps(x), 2, ceil_mode=True)
            for x in (
                state.similarity,
                samples.seen_by.sign(),
                state.log_probability.detach().exp(),
            )
        )
        # Depths that the rest of the view favours are likelier here too.
        popularity = belief.mean((2, 3), keepdim=True)
        popularity = (popularity / popularity.mean(1, keepdim=True) + 0.02).log()
        cues = [3 * similarity, seen, belief.sqrt(), popularity.expand_as(belief)]
        if self.listens:
            cues += testimony(belief, samples)
        voxels = torch.cat([per_pixel(cue).unflatten(3, (-1, _FOLD)) for cue in cues], -1)
        even = F.pad(state.features, (0, size[1] % 2, 0, size[0] % 2))
        gate = 2 * self.gate(even).sigmoid()[..., None]
        volume = self.volume(rectify(self.stem(voxels.permute(0, 4, 1, 2, 3)) * gate))
        context = as_maps(rearrange(volume, "v fold h w d -> v h w (d fold)"))
        return per_pixel(upsample(context, size))


class WindowRefiner(nn.Module):
    """For later rounds, whose few candidates become the channels of a small 2D U-Net."""

    def __init__(self, widths: Sequence[int], window: int) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.ones(()))
        self.stem = convolution(window + 2 * RIVALS, widths[0], gain=2)
        self.body = UNet(widths)
        self.head = convolution(widths[0], window + RIVALS, gain=0.1)

    def forward(
        self, state: Matching, samples: EpipolarSamples
    ) -> Float[Tensor, "view h w candidate"]:
        maps = map(as_maps, (state.similarity, *vars(samples.candidates).values()))
        reach = None if self.body.down else 2
        return per_pixel(in_bands(self._evidence, state.features, *maps, reach=reach)[0])

    def _evidence(
        self, features: Tensor, similarity: Tensor, depths: Tensor, spacing: Tensor
    ) -> list[Float[Tensor, "view candidate h w"]]:
        centre = (depths[:, :1] + depths[:, -RIVALS - 1, None]) / 2
        rivals = squash((depths[:, -RIVALS:] - centre) / spacing)
        cues = as_maps(torch.cat([per_pixel(similarity), per_pixel(rivals / 2)], -1))
        hidden = self.body(rectify(self.stem(cues).add_(features)))
        return [self.head(hidden).addcmul_(similarity, self.sharpness * SHARPNESS)]
