"""OpenCV's radial and tangential lens distortion."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras


def undistort(
    image: Float[Tensor, "3 height width"], camera: Cameras, coefficients: tuple[float, ...]
) -> Float[Tensor, "3 height width"]:
    """What a pinhole with the same intrinsics would have seen. Takes k1, k2, k3, p1 and p2."""
    if not any(coefficients):
        return image
    k1, k2, k3, p1, p2 = coefficients
    x, y, _ = camera.rays()[0]
    square = x * x + y * y
    scale = 1 + square * (k1 + square * (k2 + square * k3)) + 2 * (p1 * y + p2 * x)
    distorted = torch.stack([x * scale + p2 * square, y * scale + p1 * square], -1)
    pixels = distorted * camera.focal_lengths.float() + camera.principal_points.float()
    grid = 2 * pixels / pixels.new_tensor([camera.width, camera.height]) - 1
    sampled = F.grid_sample(image[None], grid[None], "bicubic", "border", align_corners=False)
    return sampled[0].clamp(0, 1)
