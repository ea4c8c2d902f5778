"""Pictures and depth maps at another size, or as another lens would have taken them."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras


def resize_photos(
    images: Float[Tensor, "view 3 _ _"], size: Sequence[int]
) -> Float[Tensor, "view 3 h w"]:
    if images.shape[2:] == tuple(size):
        return images
    return F.interpolate(images, tuple(size), mode="bicubic", antialias=True).clamp_(0, 1)


def resize_depth(
    depth: Float[Tensor, "view 1 _ _"], size: Sequence[int]
) -> Float[Tensor, "view 1 h w"]:
    """0 is missing. No value is a blend across an edge, and shrinking loses no lone point."""
    if depth.shape[2:] == tuple(size):
        return depth
    middle = F.interpolate(depth, tuple(size), mode="nearest-exact")
    if depth.shape[2] < size[0]:
        return middle
    return torch.where(middle > 0, middle, F.adaptive_max_pool2d(depth, tuple(size)))


def change_intrinsics(
    maps: Float[Tensor, "view channel _ _"],
    old: Cameras,
    new: Cameras,
    *,
    distort: Callable[[Tensor], Tensor] | None = None,
    mode: str = "bilinear",
) -> tuple[Float[Tensor, "view channel h w"], Bool[Tensor, "view h w"]]:
    """The maps under new intrinsics, with their borders repeated, and which pixels they cover.

    `distort` is what the old lens did to a ray's slopes. The new one is a pinhole.
    """
    slopes = distort(new.rays()[:, :2]) if distort else new.rays()[:, :2]
    focal, principal = (x.float()[:, None, None] for x in (old.focal_lengths, old.principal_points))
    pixels = slopes.permute(0, 2, 3, 1) * focal + principal
    grid = 2 * pixels / pixels.new_tensor([old.width, old.height]) - 1
    covered = (grid.abs() <= 1).all(-1)
    return F.grid_sample(maps, grid, mode, "border", align_corners=False), covered
