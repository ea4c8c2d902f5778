"""Gaussians that still cover their surfaces when they are drawn larger than they were made.

A renderer widens every splat by a fixed part of a pixel, and networks and fitting come to rely on
that. In a larger picture it is too little, and surfaces fall apart into dots.
"""

from dataclasses import replace

import torch

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.overlap import spread_out
from splatdepth.ops.splatting import DILATION

LEAST_WIDTH = 0.36
"""A deviation, in pixels, at which neighbouring Gaussians overlap without the renderer's help."""
_CAMERAS = 16


def widened(gaussians: Gaussians, cameras: Cameras, enlargement: float) -> Gaussians:
    """To look the same in pictures `enlargement` times the cameras', and whole in any larger."""
    pixel = torch.full_like(gaussians.opacities, torch.inf)
    for view in spread_out(cameras, _CAMERAS):
        distance = (gaussians.means - cameras.positions[view].to(gaussians.means)).norm(dim=1)
        pixel = pixel.minimum(distance / cameras.focal_lengths[view].mean().item())
    lost = DILATION * max(1 - enlargement**-2, 0)
    variance = ((gaussians.scales / pixel[:, None]).square_() + lost).clamp_(min=LEAST_WIDTH**2)
    return replace(gaussians, scales=variance.sqrt_().mul_(pixel[:, None]))
