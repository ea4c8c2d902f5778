"""Pictures as another lens at the same place would have taken them."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras


def _grid(slopes: Float[Tensor, "view 2 h w"], cameras: Cameras) -> Float[Tensor, "view h w 2"]:
    """Where rays meet the cameras' pictures, from -1 to 1."""
    focal, principal = (
        x.float()[:, None, None] for x in (cameras.focal_lengths, cameras.principal_points)
    )
    pixels = slopes.permute(0, 2, 3, 1) * focal + principal
    return 2 * pixels / pixels.new_tensor([cameras.width, cameras.height]) - 1


def change_intrinsics(
    maps: Float[Tensor, "view channel _ _"], old: Cameras, new: Cameras
) -> tuple[Float[Tensor, "view channel h w"], Bool[Tensor, "view h w"]]:
    """The maps under new intrinsics, with their borders repeated, and which pixels they cover."""
    grid = _grid(new.rays()[:, :2], old)
    return F.grid_sample(maps, grid, "bilinear", "border", align_corners=False), (
        grid.abs() <= 1
    ).all(-1)


def undistort(
    image: Float[Tensor, "3 height width"], camera: Cameras, coefficients: tuple[float, ...]
) -> Float[Tensor, "3 height width"]:
    """What a pinhole with the same intrinsics would see. Takes OpenCV's k1, k2, k3, p1, p2."""
    if not any(coefficients):
        return image
    k1, k2, k3, p1, p2 = coefficients
    x, y, _ = camera.rays().unbind(1)
    square = x * x + y * y
    scale = 1 + square * (k1 + square * (k2 + square * k3)) + 2 * (p1 * y + p2 * x)
    grid = _grid(torch.stack([x * scale + p2 * square, y * scale + p1 * square], 1), camera)
    return F.grid_sample(image[None], grid, "bicubic", "border", align_corners=False)[0].clamp(0, 1)
