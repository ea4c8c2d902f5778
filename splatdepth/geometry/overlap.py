"""What the cameras alone say about which views to use, and over which depths."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.epipolar import Rig

NEAREST_DEPTH, FARTHEST_DEPTH = 0.4, 1e4  # in baselines
MIN_OVERLAP = 0.15  # of the overlap at the best depth


def spread_out(cameras: Cameras, count: int) -> list[int]:
    """So many views, each as far in place and direction as can be from those before it."""
    positions = cameras.positions.cpu().double()
    positions = positions - positions.mean(0)
    size = positions.norm(dim=1).median().clamp(min=1e-30)
    places = torch.cat([positions / size, cameras.rotations[:, :, 2].cpu()], 1)
    chosen, distance = [0], torch.full((len(places),), math.inf)
    while len(chosen) < min(count, len(places)):
        distance = distance.minimum((places - places[chosen[-1]]).norm(dim=1))
        distance[chosen[-1]] = -1
        chosen.append(int(distance.argmax()))
    return chosen


def overlap_bounds(rig: Rig) -> tuple[Float[Tensor, "view 2"], Float[Tensor, " view"]]:
    """The least and greatest inverse depth at which each view overlaps its neighbours.

    Also the share of the view that they see at the best depth.
    """
    rig = rig.resized(12, 12)
    baseline = rig.baselines.norm(dim=-1).amin(1, keepdim=True)
    depths = torch.logspace(
        math.log10(FARTHEST_DEPTH), math.log10(NEAREST_DEPTH), 256, device=baseline.device
    )
    candidates = 1 / (depths * baseline)
    xy, _ = rig.project(candidates[:, None, None])
    overlap = rig.contains(xy).any(3).float().mean((1, 2))
    best = overlap.amax(1, keepdim=True)
    usable = overlap >= MIN_OVERLAP * best
    least = candidates.masked_fill(~usable, math.inf).amin(1)
    greatest = candidates.masked_fill(~usable, 0).amax(1)
    return torch.stack([least, greatest.maximum(1.1 * least)], 1), best[:, 0]
