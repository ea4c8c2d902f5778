"""Warp-index correlation and aggregation, one sample at a time."""

import torch
from torch import Tensor


def _read(maps: Tensor, index: Tensor, fraction: Tensor | None, sample: int) -> Tensor:
    """One sample of every pixel; zero where it is invalid."""
    texels, width = maps.flatten(0, 2), maps.shape[2]
    corner = index[..., sample].clamp(min=0).long()
    value = texels[corner]
    if fraction is not None:
        right, down = fraction[..., sample, None].to(maps.dtype)
        lower = texels[corner + width].lerp(texels[corner + width + 1], right)
        value = value.lerp(texels[corner + 1], right).lerp(lower, down)
    return value * (index[..., sample, None] >= 0)


def correlate(query: Tensor, key: Tensor, index: Tensor, fraction: Tensor | None) -> Tensor:
    """See `splatdepth.ops.warp.correlate`."""
    samples = range(index.shape[-1])
    return torch.stack([(query * _read(key, index, fraction, s)).sum(-1) for s in samples], -1)


def aggregate(weight: Tensor, value: Tensor, index: Tensor, fraction: Tensor | None) -> Tensor:
    """See `splatdepth.ops.warp.aggregate`."""
    mixture = value.new_zeros(*index.shape[:-1], value.shape[-1])
    for sample in range(index.shape[-1]):
        mixture = mixture + weight[..., sample, None] * _read(value, index, fraction, sample)
    return mixture
