"""The inverse depths that each round tries: the whole range first, then narrowing windows."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import local_maximum
from splatdepth.models.blocks.layers import per_pixel, upsample

RIVALS = 4
FEWEST, MOST = 32, 128  # candidates of the first round
PER_PIXEL = 2  # of parallax. More than that are slower and no better.


@dataclass(frozen=True)
class Candidates:
    inverse_depth: Float[Tensor, "view #h #w candidate"]
    spacing: Float[Tensor, "view h w 1"]
    """How far apart two candidates must be to count as different answers."""


def most_candidates(rig: Rig) -> int:
    """About one for each pixel along the side of the map."""
    side = (rig.cameras.height * rig.cameras.width) ** 0.5
    return min(max(4 * round(side / 4), FEWEST), MOST)


def candidates_needed(bounds: Float[Tensor, "view 2"], rig: Rig, stride: int) -> int:
    """Fewer than the most, if the bounds are only a few pixels of parallax apart."""
    least, greatest = bounds[:, None, None, :1], bounds[:, None, None, 1:]
    pixels = (greatest - least) / rig.pixel_step((least + greatest) / 2, stride)
    wanted = PER_PIXEL * pixels.mean((1, 2, 3)).max().item()
    return min(max(8 * round(wanted / 8), FEWEST), most_candidates(rig))


def sweep_candidates(
    bounds: Float[Tensor, "view 2"], count: int, rig: Rig, stride: int
) -> Candidates:
    """Even steps between the bounds."""
    least, greatest = bounds[:, None, None, :1], bounds[:, None, None, 1:]
    inverse_depth = least.lerp(greatest, torch.linspace(0, 1, count, device=bounds.device))
    pixel = per_pixel(rig.pixel_step((least + greatest) / 2, stride))
    return Candidates(inverse_depth, torch.maximum((greatest - least) / (count - 1), pixel / 2))


def window_candidates(
    coarse: Float[Tensor, "view 1 _ _"], count: int, rig: Rig, stride: int
) -> Candidates:
    """Steps of a pixel around the last round's answer, and then `RIVALS` from its neighbours.

    The rivals are the nearest and farthest depths at two radii. At a depth edge the last round may
    have chosen the wrong side, which no narrow window could mend.
    """
    size = rig.cameras.height, rig.cameras.width
    centre = upsample(coarse, size)
    step = rig.pixel_step(centre, stride)
    offsets = torch.arange(count, device=coarse.device)[:, None, None] - (count - 1) / 2
    close = local_maximum(torch.cat([coarse, -coarse], 1), 1)
    rivals = F.interpolate(torch.cat([close, local_maximum(close, 2)], 1).abs(), size)
    inverse_depth = torch.cat([torch.addcmul(centre, offsets, step), rivals], 1)
    return Candidates(per_pixel(inverse_depth).contiguous(), per_pixel(step))
