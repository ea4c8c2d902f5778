"""A data term for every pixel: a plane through the nearby measurements that look like it.

Local edges carry a measurement only through connected pixels. This also reaches a background that
shows between branches, and it carries a wall's slope on into a hole.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.models.blocks.layers import convolution, part_size

REACH = 2  # cells to each side
_PART_PIXELS = 16_000
_STIFFNESS = 0.3  # in square cells; holds the slope near zero where the points do not fix it


@dataclass(frozen=True)
class Planes:
    value: Float[Tensor, "view 1 h w"]
    slope: Float[Tensor, "view 2 h w"]
    log_variance: Float[Tensor, "view 1 h w"]
    """Of the measurements about the plane."""


def _windows(cells: Float[Tensor, "view channel _ _"]) -> Float[Tensor, "cell channel sample"]:
    side = 2 * REACH + 1
    windows = F.pad(cells, (REACH,) * 4).unfold(2, side, 1).unfold(3, side, 1)
    return rearrange(windows, "v c h w a b -> (v h w) c (a b)")


def _grid(side: int, like: Tensor) -> Float[Tensor, "2 point"]:
    """x and y of a square of unit steps around zero."""
    steps = torch.arange(side, device=like.device) - (side - 1) / 2
    return torch.cartesian_prod(steps, steps).T.flip(0)


def _solve(moments: Tensor, pixel: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Ridge regression from weighted means: the value at `pixel`, the slopes, and the variance."""
    x, y, v, xx, xy, yy, xv, yv, vv = moments.unbind(1)
    xx, xy, yy = xx - x * x + _STIFFNESS, xy - x * y, yy - y * y + _STIFFNESS
    xv, yv, determinant = xv - x * v, yv - y * v, xx * yy - xy * xy
    right, down = (yy * xv - xy * yv) / determinant, (xx * yv - xy * xv) / determinant
    variance = (vv - v * v - right * xv - down * yv).clamp(min=0)
    return v + right * (pixel[0] - x) + down * (pixel[1] - y), right, down, variance


class PlaneFit(nn.Module):
    """Measurements are pooled into cells, and each pixel attends to the cells around its own."""

    def __init__(self, width: int, cell: int) -> None:
        super().__init__()
        self.cell = cell
        self.embed = convolution(width, 8, 1, gain=0.5)
        self.from_colour = nn.Parameter(3 * torch.eye(8, 3)[..., None, None])
        self.log_falloff = nn.Parameter(torch.tensor(0.7))

    def forward(
        self,
        features: Float[Tensor, "view width h w"],
        images: Float[Tensor, "view 3 h w"],
        value: Float[Tensor, "view 1 h w"],
        weight: Float[Tensor, "view 1 h w"],
    ) -> Planes:
        """`value` must be filled in everywhere: with next to no weight, it serves empty windows."""
        cell, (views, _, height, width) = self.cell, value.shape
        padding = (0, -width % cell, 0, -height % cell)
        looks = self.embed(features) + F.conv2d(images, self.from_colour)
        looks, value = F.pad(looks.float(), padding), F.pad(value, padding)
        weight, pixel = F.pad(weight + 1e-4 / cell**2, padding), _grid(cell, value) / cell
        sizes = {"v": views, "h": value.shape[2] // cell, "a": cell, "b": cell}

        # Positions and values are taken relative to the middle cell, which keeps float32 precise.
        places = pixel.view(2, cell, cell).tile(sizes["h"], value.shape[3] // cell)
        contents = torch.cat([places.expand(views, -1, -1, -1), value, looks], 1)
        mass = F.avg_pool2d(weight, cell) * cell**2
        means = F.avg_pool2d(contents * weight, cell) * cell**2 / mass
        samples = _windows(torch.cat([means, mass.clamp(max=2).log() + 40], 1))
        queries = rearrange(looks, "v c (h a) (w b) -> (v h w) c (a b)", **sizes)
        cells = part_size(samples, _PART_PIXELS // cell**2 + 1)
        parts = zip(samples.split(cells), queries.split(cells), strict=True)
        maps = torch.cat([self._planes(*part, pixel) for part in parts])
        maps = rearrange(maps, "(v h w) c (a b) -> v c (h a) (w b)", **sizes)
        return Planes(*maps[..., :height, :width].split([1, 2, 1], 1))

    def _planes(
        self,
        samples: Float[Tensor, "cell channel sample"],
        queries: Float[Tensor, "cell look point"],
        pixel: Float[Tensor, "2 point"],
    ) -> Float[Tensor, "cell 4 point"]:
        place, keys = samples[:, :2] + _grid(2 * REACH + 1, samples), samples[:, 3:-1]
        base = samples[:, 2, samples.shape[2] // 2, None]
        (x, y), v = place.unbind(1), samples[:, 2] - base
        likeness = (samples[:, -1] - keys.square().sum(1))[..., None].baddbmm(
            keys.mT, queries, alpha=2
        )
        distance = (x[..., None] - pixel[0]).square() + (y[..., None] - pixel[1]).square()
        attention = likeness.addcmul((distance + 0.1).log(), -self.log_falloff.exp()).softmax(1)
        moments = torch.stack([x, y, v, x * x, x * y, y * y, x * v, y * v, v * v], 1) @ attention
        fitted, right, down, variance = _solve(moments, pixel)
        slopes = right / self.cell, down / self.cell
        return torch.stack([fitted + base, *slopes, (variance + 1e-4).log()], 1)
