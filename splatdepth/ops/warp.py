"""Attention at listed positions of feature maps, without building a warped feature volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Float, Int32, Int64
from torch import Tensor

from splatdepth.geometry.constants import constant
from splatdepth.geometry.epipolar import Rig
from splatdepth.ops.cpu.epipolar import index_candidates
from splatdepth.ops.dispatch import backend


@dataclass(frozen=True)
class WarpIndex:
    """Where each pixel's samples lie in a stack of maps. No gradient passes through it."""

    index: Int32[Tensor, "view height width sample"]
    """The texel above and left of the sample, counted through the whole stack; -1 if outside."""
    fraction: Float[Tensor, "2 view height width sample"] | None
    """How far right and down of that texel the sample lies. None reads the texel itself."""
    maps: tuple[int, int, int]
    """The count, height and width of the maps that are indexed."""

    @classmethod
    def from_positions(
        cls,
        xy: Float[Tensor, "2 view height width neighbour candidate"],
        neighbours: Int64[Tensor, "view neighbour"],
    ) -> Self:
        """Index pixel positions in other views' maps. Any that are not finite are outside."""
        _, views, height, width, _, _ = xy.shape
        size = constant((width, height), xy).view(2, 1, 1, 1, 1, 1)
        texel = xy.detach().nan_to_num(-1.0).sub_(0.5)
        nearest = texel.clamp(torch.zeros_like(size), size - 1)
        beyond = texel.sub_(nearest).abs_()
        corner = nearest.floor().clamp_(max=size - 2)
        column, row = corner.int()
        index = column.add_(row, alpha=width)
        index += (neighbours * height * width).int()[:, None, None, :, None]
        index.masked_fill_(torch.maximum(beyond[0], beyond[1]) > 0.5, -1)
        return cls(index.flatten(-2), nearest.sub_(corner).flatten(-2), (views, height, width))

    @classmethod
    def from_candidates(
        cls, rig: Rig, inverse_depth: Float[Tensor, "view #height #width candidate"]
    ) -> Self:
        """Index where each pixel's candidates land in each of its view's neighbours."""
        if not (inverse_depth.is_cpu and inverse_depth.dtype == torch.float32):
            return cls.from_positions(rig.project(inverse_depth)[0], rig.neighbours)
        maps = len(rig.neighbours), rig.cameras.height, rig.cameras.width
        return cls(*index_candidates(rig, inverse_depth.expand(maps[0], -1, -1, -1)), maps)

    @classmethod
    def from_offsets(
        cls, offsets: Sequence[tuple[int, int]], maps: Float[Tensor, "view height width channel"]
    ) -> Self:
        """Index each pixel's (down, right) neighbours in its own map, repeating the border."""
        views, height, width, _ = maps.shape
        down, right = constant(tuple(offsets), maps, torch.int32).T

        def count(length: int) -> Tensor:
            return torch.arange(length, dtype=torch.int32, device=maps.device)[:, None]

        rows = count(views)[..., None] * height + (count(height) + down).clamp(0, height - 1)
        index = rows[:, :, None] * width + (count(width) + right).clamp(0, width - 1)
        return cls(index, None, (views, height, width))

    def check(self, maps: Tensor, per_pixel: Tensor, length: int) -> None:
        """Refuse tensors of other sizes, which a kernel would read past."""
        if maps.shape[:3] != self.maps or per_pixel.shape != (*self.index.shape[:3], length):
            raise ValueError(
                f"indices into maps of {self.maps} do not fit {maps.shape}, {per_pixel.shape}"
            )


def correlate(
    query: Float[Tensor, "view height width channel"],
    key: Float[Tensor, "map map_height map_width channel"],
    warp: WarpIndex,
) -> Float[Tensor, "view height width sample"]:
    """The inner product of each pixel's query with the key at each of its samples."""
    warp.check(key, query, key.shape[3])
    return backend("warp", query).correlate(query, key, warp.index, warp.fraction)


def aggregate(
    weight: Float[Tensor, "view height width sample"],
    value: Float[Tensor, "map map_height map_width channel"],
    warp: WarpIndex,
) -> Float[Tensor, "view height width channel"]:
    """The weighted sum of the values at each pixel's samples."""
    warp.check(value, weight, warp.index.shape[3])
    return backend("warp", value).aggregate(weight, value, warp.index, warp.fraction)
