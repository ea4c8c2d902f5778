"""A coarse layer of Gaussians behind the scene and past the photos' edges.

A new viewpoint looks around objects and beyond the frame, at places that no photo saw. A blurred
continuation of the background is nearer the truth there than a black hole is.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int64
from torch import Tensor

from splatdepth.geometry.cameras import take
from splatdepth.geometry.constants import constant
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import fill, local_maximum
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.overlap import spread_out
from splatdepth.geometry.unprojection import constant_harmonics, pixel_width, unproject
from splatdepth.geometry.views import Views


@dataclass(frozen=True)
class BackdropSettings:
    cells: int = 28
    """Along the side of a square photo. It is a guess, and should look like one."""
    margin: int = 10
    """Cells beyond each edge, which is as far as a view between two photos tends to look."""
    setback: float = 0.93
    """Its inverse depth over the farthest surface's nearby, which keeps it clear of that."""
    spread: float = 0.65
    """A Gaussian's deviation in cells, at which no light leaks between them."""
    opacity: float = 0.95
    most_views: int = 6
    """That get a layer. Each layer is tested against every view."""


_RETREATS = (1, 0.9, 0.78, 0.64, 0.5, 0.35, 0.2, 0.1, 0.03)


def _retreat(
    inverse_depth: Float[Tensor, "view 1 h w"], limit: Float[Tensor, "all 1 _ _"], rig: Rig
) -> Float[Tensor, "view 1 h w"]:
    """Move each cell back along its ray until it hides nothing that another view has seen."""
    grid = rig.cameras
    tries = inverse_depth[:, 0, :, :, None] * constant(_RETREATS, inverse_depth)
    xy, ratio = rig.project(tries)
    column, row = xy.nan_to_num(0, 0, 0).long()
    row, column = row.clamp(0, grid.height - 1), column.clamp(0, grid.width - 1)
    there = limit[rig.neighbours[:, None, None, :, None], 0, row, column]
    hides = ((tries[..., None, :] > there * ratio) & (ratio > 0)).any(3)
    return tries.masked_fill(hides, 0).amax(3).maximum(tries[..., -1])[:, None]


@torch.no_grad()
def backdrop(
    views: Views,
    inverse_depth: Float[Tensor, "view 1 h w"],
    coefficients: int,
    settings: BackdropSettings,
    others: Int64[Tensor, "view other"] | None = None,
) -> Gaussians:
    """The backdrop of one scene's views, with harmonics of the given length.

    For a batch of scenes, `others` names the rest of each view's own, and all views get a layer.
    """
    images, cameras = views.images, views.cameras
    cell = (cameras.height * cameras.width) ** 0.5 / settings.cells
    size = max(round(cameras.height / cell), 1), max(round(cameras.width / cell), 1)
    twice = 2 * size[0], 2 * size[1]
    images, inverse_depth = (F.interpolate(x, twice, mode="area") for x in (images, inverse_depth))
    farthest = -local_maximum(-inverse_depth, 2)
    # What an object hides looks like the background beside it, not like the object.
    weight = (farthest / inverse_depth) ** 12
    if views.mask is not None:
        weight = weight * (F.interpolate(views.mask[:, None].float(), twice, mode="area") > 0.99)
    weight = weight + 1e-6
    colour = F.avg_pool2d(images * weight, 2) / F.avg_pool2d(weight, 2)
    surface = -F.max_pool2d(-farthest, 2)

    margins = (settings.margin,) * 4
    grid = cameras.resized(*size).padded(*margins)
    known = F.pad(F.avg_pool2d(weight, 2) * 4, margins)
    colour = fill(F.pad(colour, margins), known)
    layer = settings.setback * F.pad(surface, margins, mode="replicate")
    chosen, limit = list(range(len(grid))), F.pad(surface, margins, value=1e30)
    if others is None:
        numbers = torch.arange(len(grid), device=layer.device)
        others = (numbers[:, None] + numbers[1:]) % len(grid)
        chosen = sorted(spread_out(cameras, settings.most_views))
    layer = _retreat(take(layer, chosen), limit, Rig(grid[chosen], take(others, chosen), grid))
    grid, colour, one = grid[chosen], take(colour, chosen), torch.ones_like(layer)
    return unproject(
        grid,
        grid.rays() / layer,
        wxyz=F.pad(one, (0, 0, 0, 0, 0, 3)),
        scales=torch.cat([one, one, one / 2], 1) * settings.spread * pixel_width(1 / layer, grid),
        opacities=one * settings.opacity,
        harmonics=F.pad(constant_harmonics(colour), (0,) * 7 + (coefficients - 1,)),
    )
