"""Pictures of Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.devices import plain_float32
from splatdepth.errors import InputError
from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.ops.rasterise import rasterise

MAX_PIXELS = 200_000_000
NEAR_PLANE = 0.003
"""As a share of the camera's median distance to the Gaussians, so that any unit of length works."""
PROTOCOL_NEAR_PLANE = 0.2
"""As a share of a benchmark's near bound, which is where the published renderer culls."""


@dataclass(frozen=True)
class Frames:
    rgb: Float[Tensor, "view 3 height width"]
    """On the background, which is black by default, and not clipped at 1."""
    depth: Float[Tensor, "view height width"]
    """The z-depth of what was drawn; 0 where nothing was. Its inverse is what is blended, so that a
    little of a far background changes it only a little."""
    alpha: Float[Tensor, "view height width"]


@plain_float32()
def render(
    gaussians: Gaussians,
    cameras: Cameras,
    *,
    near: float | None = None,
    background: Sequence[float] | None = None,
) -> Frames:
    """Colour, depth and alpha from each camera, differentiable with respect to the Gaussians.

    Gaussians nearer than `near` are left out. By default that is relative to the scene.
    `background` is the red, green and blue, from 0 to 1, that show where alpha is less than 1.
    """
    if len(cameras) == 0:
        raise InputError("there are no cameras to render from")
    if cameras.height * cameras.width > MAX_PIXELS:
        raise InputError(
            f"{cameras.width} x {cameras.height} is more than {MAX_PIXELS // 10**6} megapixels"
        )
    cameras.check()
    cameras = cameras.to(gaussians.means.device)
    some = gaussians.means.detach()[:: len(gaussians) // 1024 + 1]
    images = []
    for view in range(len(cameras)):
        distance = (some - cameras.positions[view]).norm(dim=1).nanmedian().item()
        nearest = near or NEAR_PLANE * distance
        images.append(rasterise(gaussians, cameras[view], nearest, inverse_depth=True))
    rgb, inverse_depth, alpha = torch.stack(images).split([3, 1, 1], 1)
    if background is not None:
        rgb = rgb + (1 - alpha) * rgb.new_tensor(background).view(3, 1, 1)
    return Frames(rgb, (alpha / inverse_depth.where(alpha > 0, 1))[:, 0], alpha[:, 0])
