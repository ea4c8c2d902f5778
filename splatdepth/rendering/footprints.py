"""Gaussians that still cover their surfaces when they are drawn larger than they were made.

A renderer widens every splat by a fixed part of a pixel, and networks and fitting come to rely on
that. In a larger picture it is too little, and surfaces fall apart into dots.
"""

from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.overlap import spread_out
from splatdepth.ops.splatting import DILATION

LEAST_WIDTH = 0.36
"""A deviation, in pixels, at which neighbouring Gaussians overlap without the renderer's help."""
_CAMERAS = 16


def footprints(points: Float[Tensor, "point 3"], cameras: Cameras) -> Float[Tensor, " point"]:
    """How much of the world a pixel spans at each point, for the camera that sees it largest."""
    pixel = torch.full_like(points[:, 0], torch.inf)
    for view in spread_out(cameras, _CAMERAS):
        distance = (points.detach() - cameras.positions[view].to(points)).norm(dim=1)
        pixel = pixel.minimum(distance / cameras.focal_lengths[view].mean().to(points))
    return pixel


def widened(
    gaussians: Gaussians,
    footprints: Float[Tensor, " gaussian"],
    enlargement: float = 1,
    least: float = LEAST_WIDTH,
) -> Gaussians:
    """To look the same in pictures `enlargement` times as large, and whole in any larger."""
    pixel = footprints[:, None]
    lost = DILATION * max(1 - enlargement**-2, 0)
    variance = ((gaussians.scales / pixel).square() + lost).clamp(min=least**2)
    return replace(gaussians, scales=variance.sqrt() * pixel)
