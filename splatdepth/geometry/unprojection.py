"""From maps over a camera's pixels to Gaussians in the world."""

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.filters import surface_slope
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.harmonics import DEGREE_0, DEGREE_1
from splatdepth.geometry.rotations import left_multiplication, matrix_to_quaternion

MAX_STRETCH = 4.0


def surface_discs(
    inverse_depth: Float[Tensor, "view 1 h w"], cameras: Cameras
) -> tuple[Float[Tensor, "view 4 h w"], Float[Tensor, "view 1 h w"]]:
    """Lay a disc on the surface at each pixel, with its x axis up the slope and z along the normal.

    Returns its rotation in the camera's frame, and how much longer than wide it must be to cover
    the pixel. On a plane, inverse depth is the inner product of the normal and the ray.
    """
    slope = surface_slope(inverse_depth) * cameras.focal_lengths.float()[..., None, None]
    x, y = (slope / inverse_depth).split(1, 1)
    steepness = torch.hypot(x, y) + 1e-6
    held = steepness.clamp(max=MAX_STRETCH)
    rays = cameras.rays()
    z = 1 - (x * rays[:, :1] + y * rays[:, 1:2]) * held / steepness
    spin, tilt = torch.atan2(y, x) / 2, torch.atan2(held, z) / 2
    (a, b), (c, d) = (spin.cos(), spin.sin()), (tilt.cos(), tilt.sin())
    return torch.cat([a * c, -b * d, a * d, b * c], 1), torch.hypot(held, z).clamp(0.5, MAX_STRETCH)


def pixel_width(
    depth: Float[Tensor, "view 1 h w"], cameras: Cameras
) -> Float[Tensor, "view 1 h w"]:
    """How much of the world a pixel spans at its depth."""
    return depth / cameras.focal_lengths.float().mean(1)[:, None, None, None]


def unproject(
    cameras: Cameras,
    points: Float[Tensor, "view 3 h w"],
    *,
    wxyz: Float[Tensor, "view 4 h w"],
    scales: Float[Tensor, "view 3 h w"],
    opacities: Float[Tensor, "view 1 h w"],
    harmonics: Float[Tensor, "view coefficient 3 h w"],
) -> Gaussians:
    """One Gaussian for each pixel, ordered by view, row and column.

    Points and rotations are in the camera's frame. Harmonics are already in the world's.
    """
    rotations, positions = cameras.rotations.to(points), cameras.positions.to(points)
    means = positions[:, None].baddbmm(points.flatten(2).mT, rotations.mT)
    to_world = left_multiplication(matrix_to_quaternion(rotations))
    return Gaussians(
        means.flatten(0, 1),
        (wxyz.flatten(2).mT @ to_world.mT).flatten(0, 1),
        rearrange(scales, "v xyz h w -> (v h w) xyz"),
        opacities.flatten(),
        rearrange(harmonics, "v coefficient rgb h w -> (v h w) coefficient rgb"),
    )


def constant_harmonics(colour: Float[Tensor, "view 3 h w"]) -> Float[Tensor, "view 1 3 h w"]:
    return ((colour - 0.5) / DEGREE_0)[:, None]


def linear_harmonics(
    colour: Float[Tensor, "view 3 h w"],
    change: Float[Tensor, "view 3 h w"],
    direction: Float[Tensor, "view 3 h w"],
    gradient: Float[Tensor, "view 3 h w"],
) -> Float[Tensor, "view 4 3 h w"]:
    """The harmonics of d -> colour + change * <gradient, d - direction>, over unit vectors d."""
    mean = colour - change * (gradient * direction).sum(1, keepdim=True)
    x, y, z = gradient.unbind(1)
    band = torch.stack([-y, z, -x], 1) / DEGREE_1
    return torch.cat([constant_harmonics(mean), band[:, :, None] * change[:, None]], 1)
