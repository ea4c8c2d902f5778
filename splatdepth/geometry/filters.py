"""Fixed filters on depth and colour maps."""

from functools import reduce

import torch
import torch.nn.functional as F
from jaxtyping import Float, Num
from torch import Tensor


def _shifted(maps: Tensor, radius: int, axis: int) -> list[Tensor]:
    padding = (radius, radius, 0, 0) if axis == 3 else (0, 0, radius, radius)
    padded = F.pad(maps, padding, mode="replicate")
    return [padded.narrow(axis, start, maps.shape[axis]) for start in range(2 * radius + 1)]


def box_sum(maps: Num[Tensor, "view channel h w"], radius: int) -> Num[Tensor, "view channel h w"]:
    """Over a square. Sums of shifted maps beat torch's pooling severalfold on a CPU."""
    for axis in (2, 3):
        first, *others = _shifted(maps, radius, axis)
        maps = reduce(Tensor.add_, others, first.clone())
    return maps


def blur(maps: Float[Tensor, "view channel h w"], radius: int) -> Float[Tensor, "view channel h w"]:
    return box_sum(maps, radius).div_((2 * radius + 1) ** 2)


def local_maximum(
    maps: Float[Tensor, "view channel h w"], radius: int
) -> Float[Tensor, "view channel h w"]:
    for axis in (2, 3):
        maps, *others = _shifted(maps, radius, axis)
        for other in others:
            maps = torch.maximum(maps, other)
    return maps


def surface_slope(maps: Float[Tensor, "view 1 h w"]) -> Float[Tensor, "view 2 h w"]:
    """The change per pixel rightwards and downwards, taken on the side that has no depth edge."""
    slopes = []
    for axis in (3, 2):
        before, here, after = _shifted(maps, 1, axis)
        back, ahead = here - before, after - here
        slopes.append(back.clamp(ahead.clamp(max=0), ahead.clamp(min=0)))
    return torch.cat(slopes, 1)


def fill(
    values: Float[Tensor, "view channel h w"], weight: Float[Tensor, "view #channel h w"]
) -> Float[Tensor, "view channel h w"]:
    """Keep values whose weight is about 1 or more, and interpolate the rest from a pyramid."""
    return _push_pull(values * weight, weight)


def _push_pull(weighted: Tensor, weight: Tensor) -> Tensor:
    if weight.shape[2:] == (1, 1):
        return weighted / weight.clamp(min=1e-30)
    missing = (1 - weight).clamp(min=0)
    return torch.addcmul(weighted, missing, coarser_fill(weighted, weight)) / (weight + missing)


def coarser_fill(
    weighted: Float[Tensor, "view channel h w"], weight: Float[Tensor, "view #channel h w"]
) -> Float[Tensor, "view channel h w"]:
    """What `fill` takes where the weight is 0. `weighted` is the values times their weight."""
    # ONNX's exporter ignores a pooling's divisor_override.
    halves = (2 * F.avg_pool2d(even_sized(x), 2) for x in (weighted, weight))
    coarse = F.interpolate(_push_pull(*halves), scale_factor=2, mode="bilinear")
    return coarse[..., : weight.shape[2], : weight.shape[3]]


def even_sized(maps: Num[Tensor, "view channel _ _"]) -> Num[Tensor, "view channel _ _"]:
    """With zeros below and to the right, where a side is odd."""
    below, right = (side % 2 for side in maps.shape[2:])
    return F.pad(maps, (0, right, 0, below)) if below or right else maps
