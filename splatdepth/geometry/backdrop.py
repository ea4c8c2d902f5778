"""A coarse layer of Gaussians behind the scene and past the photos' edges.

A new viewpoint looks around objects and beyond the frame, at places that no photo saw. A blurred
continuation of the background is nearer the truth there than a black hole is.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import fill, local_maximum
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.overlap import spread_out
from splatdepth.geometry.unprojection import constant_harmonics, pixel_width, unproject

CELLS = 28  # along the side of a square photo
MARGIN = 10  # cells beyond each edge
SETBACK = 0.93  # the layer's inverse depth, as a share of the farthest surface's nearby
SPREAD = 0.65  # a Gaussian's deviation, in cells
OPACITY = 0.95
MOST_VIEWS = 6  # that get a layer. Each layer is tested against every view.
_RETREATS = (1, 0.9, 0.78, 0.64, 0.5, 0.35, 0.2, 0.1, 0.03)


def _retreat(
    inverse_depth: Float[Tensor, "view 1 h w"], surface: Float[Tensor, "all 1 _ _"], rig: Rig
) -> Float[Tensor, "view 1 h w"]:
    """Move each cell back along its ray until it hides nothing that another view has seen."""
    grid = rig.cameras
    limit = F.pad(surface, (MARGIN,) * 4, value=1e30)
    tries = inverse_depth[:, 0, :, :, None] * inverse_depth.new_tensor(_RETREATS)
    xy, ratio = rig.project(tries)
    column, row = xy.nan_to_num(0, 0, 0).long()
    row, column = row.clamp(0, grid.height - 1), column.clamp(0, grid.width - 1)
    there = limit[rig.neighbours[:, None, None, :, None], 0, row, column]
    hides = ((tries[..., None, :] > there * ratio) & (ratio > 0)).any(3)
    return tries.masked_fill(hides, 0).amax(3).maximum(tries[..., -1])[:, None]


@torch.no_grad()
def backdrop(
    images: Float[Tensor, "view 3 h w"],
    inverse_depth: Float[Tensor, "view 1 h w"],
    cameras: Cameras,
    coefficients: int,
) -> Gaussians:
    """The backdrop of one scene's views, with harmonics of the given length."""
    cell = (cameras.height * cameras.width) ** 0.5 / CELLS
    size = max(round(cameras.height / cell), 1), max(round(cameras.width / cell), 1)
    twice = 2 * size[0], 2 * size[1]
    images, inverse_depth = (F.interpolate(x, twice, mode="area") for x in (images, inverse_depth))
    farthest = -local_maximum(-inverse_depth, 2)
    # What an object hides looks like the background beside it, not like the object.
    weight = (farthest / inverse_depth) ** 12 + 1e-6
    colour = F.avg_pool2d(images * weight, 2) / F.avg_pool2d(weight, 2)
    surface = -F.max_pool2d(-farthest, 2)

    margins = (MARGIN,) * 4
    grid = cameras.resized(*size).padded(*margins)
    known = F.pad(F.avg_pool2d(weight, 2) * 4, margins)
    colour = fill(F.pad(colour, margins), known)
    layer = SETBACK * F.pad(surface, margins, mode="replicate")
    views = torch.arange(len(grid), device=surface.device)
    others = (views[:, None] + views[1:]) % len(grid)
    chosen = sorted(spread_out(cameras, MOST_VIEWS)) if len(grid) > MOST_VIEWS else range(len(grid))
    layer = torch.cat(
        [_retreat(layer[[i]], surface, Rig(grid[i], others[[i]], grid)) for i in chosen]
    )
    grid, colour, one = grid[chosen], colour[list(chosen)], torch.ones_like(layer)
    return unproject(
        grid,
        grid.rays() / layer,
        wxyz=F.pad(one, (0, 0, 0, 0, 0, 3)),
        scales=torch.cat([one, one, one / 2], 1) * SPREAD * pixel_width(1 / layer, grid),
        opacities=one * OPACITY,
        harmonics=F.pad(constant_harmonics(colour), (0,) * 7 + (coefficients - 1,)),
    )
