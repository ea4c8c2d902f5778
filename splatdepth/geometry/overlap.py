"""What the cameras alone say about which views to match, and over which depths."""

import math

import torch
from jaxtyping import Float, Int64
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.epipolar import Rig

NEAREST_DEPTH, FARTHEST_DEPTH = 0.4, 1e4  # in baselines
MIN_OVERLAP = 0.15  # of the overlap at the best depth


def choose_neighbours(cameras: Cameras, most: int) -> Int64[Tensor, "view neighbour"]:
    """Each view's nearest views that stand elsewhere, preferring those that look the same way."""
    positions, forward = cameras.positions.cpu().double(), cameras.rotations[:, :, 2].cpu().double()
    distance = (positions[:, None] - positions).norm(dim=-1)
    # Poses are usually stored in float32, so "the same" allows for its rounding near the origin.
    rounding = min(1e-6 * positions.abs().max().item(), 1e-4 * max(1, distance.max().item()))
    apart = distance > max(rounding, 1e-4 * distance.max().item())
    count = min(most, int(apart.sum(1).min()))
    if count == 0:
        raise InputError(
            "the views have the same position, so depth cannot be triangulated. "
            "Choose views taken from different places."
        )
    cost = distance / distance.max() * (1 + 4 * (1 - forward @ forward.T)) ** 2
    # Rounded, so that evenly spaced cameras tie in the same way in every world frame.
    cost = cost.log().round(decimals=3).masked_fill(~apart, math.inf)
    return cost.argsort(dim=1, stable=True)[:, :count].to(cameras.positions.device)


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
