"""Warp-index kernels. Correlating, gathering and scattering are one another's backward passes."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, launch, prange, threaded
from splatdepth.ops.cpu.simd import LANES, Lanes, broadcast, load, store, total

# Below, `fraction` is [2, pixel, sample] or None. Numba compiles each case by itself.


@inlined
def _read(
    maps: Floats, offset: int, fraction: Floats | None, pixel: int, sample: int
) -> Lanes:
    upper = load(maps, offset)
    if fraction is None:
        return upper
    right, down = maps.shape[3], maps.shape[2] * maps.shape[3]
    lower = load(maps, offset + down)
    upper += fraction[0, pixel, sample] * (load(maps, offset + right) - upper)
    lower += fraction[0, pixel, sample] * (load(maps, offset + down + right) - lower)
    return upper + fraction[1, pixel, sample] * (lower - upper)


@inlined
def _add(maps: Floats, offset: int, value: Lanes) -> None:
    store(maps, offset, load(maps, offset) + value)


@inlined
def _spread(
    maps: Floats, offset: int, fraction: Floats | None, pixel: int, sample: int, value: Lanes
) -> None:
    if fraction is None:
        _add(maps, offset, value)
        return
    right, down = maps.shape[3], maps.shape[2] * maps.shape[3]
    lower = value * fraction[1, pixel, sample]
    for start, row in ((offset, value - lower), (offset + down, lower)):
        share = row * fraction[0, pixel, sample]
        _add(maps, start, row - share)
        _add(maps, start + right, share)


@threaded
def _correlate(
    query: Floats, maps: Floats, index: Integers, fraction: Floats | None, out: Floats
) -> None:
    channels = maps.shape[3]
    for pixel in prange(index.shape[0]):
        for sample in range(index.shape[1]):
            product = broadcast(0)
            if index[pixel, sample] >= 0:
                for block in range(0, channels, LANES):
                    offset = index[pixel, sample] * channels + block
                    key = _read(maps, offset, fraction, pixel, sample)
                    product += key * load(query, pixel * channels + block)
            out[pixel, sample] = total(product)


@threaded
def _gather(
    weight: Floats, maps: Floats, index: Integers, fraction: Floats | None, out: Floats
) -> None:
    channels = maps.shape[3]
    for pixel in prange(index.shape[0]):
        for block in range(0, channels, LANES):
            mixture = broadcast(0)
            for sample in range(index.shape[1]):
                if index[pixel, sample] >= 0:
                    offset = index[pixel, sample] * channels + block
                    mixture += weight[pixel, sample] * _read(maps, offset, fraction, pixel, sample)
            store(out, pixel * channels + block, mixture)


@threaded
def _scatter(
    weight: Floats,
    vectors: Floats,
    index: Integers,
    fraction: Floats | None,
    maps: Floats,
    threads: int,
) -> None:
    """Each thread owns whole maps, so there are no races and the order of sums is fixed."""
    count, height, width, channels = maps.shape
    for thread in prange(threads):
        first = thread * count // threads * height * width
        last = (thread + 1) * count // threads * height * width
        for pixel in range(index.shape[0]):
            for sample in range(index.shape[1]):
                if first <= index[pixel, sample] < last:
                    for block in range(0, channels, LANES):
                        value = weight[pixel, sample] * load(vectors, pixel * channels + block)
                        offset = index[pixel, sample] * channels + block
                        _spread(maps, offset, fraction, pixel, sample, value)


def _rows(index: Tensor, fraction: Tensor | None) -> tuple[Tensor, Tensor | None]:
    return index.flatten(0, -2), None if fraction is None else fraction.flatten(1, -2)


def _correlated(query: Tensor, maps: Tensor, index: Tensor, fraction: Tensor | None) -> Tensor:
    out = query.new_empty(index.shape)
    launch(_correlate, query, maps, *_rows(index, fraction), out.flatten(0, -2))
    return out


def _gathered(weight: Tensor, maps: Tensor, index: Tensor, fraction: Tensor | None) -> Tensor:
    out = maps.new_empty(*index.shape[:-1], maps.shape[-1])
    launch(_gather, weight.flatten(0, -2), maps, *_rows(index, fraction), out)
    return out


def _scattered(
    weight: Tensor, vectors: Tensor, shape: torch.Size, index: Tensor, fraction: Tensor | None
) -> Tensor:
    maps, threads = vectors.new_zeros(shape), min(shape[0], torch.get_num_threads())
    launch(_scatter, weight.flatten(0, -2), vectors, *_rows(index, fraction), maps, threads)
    return maps


class _Correlate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        ctx.save_for_backward(*inputs)
        return _correlated(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        query, key, *warp = ctx.saved_tensors
        return _gathered(grad, key, *warp), _scattered(grad, query, key.shape, *warp), None, None


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        ctx.save_for_backward(*inputs)
        return _gathered(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, value, *warp = ctx.saved_tensors
        grad_weight = _correlated(grad, value, *warp) if ctx.needs_input_grad[0] else None
        return grad_weight, _scattered(weight, grad, value.shape, *warp), None, None


def _whole_blocks(features: Tensor) -> Tensor:
    missing = -features.shape[-1] % LANES
    return F.pad(features, (0, missing)) if missing else features


def correlate(query: Tensor, key: Tensor, index: Tensor, fraction: Tensor | None) -> Tensor:
    """See `splatdepth.ops.warp.correlate`."""
    return _Correlate.apply(_whole_blocks(query), _whole_blocks(key), index, fraction)


def aggregate(weight: Tensor, value: Tensor, index: Tensor, fraction: Tensor | None) -> Tensor:
    """See `splatdepth.ops.warp.aggregate`."""
    mixture = _Aggregate.apply(weight, _whole_blocks(value), index, fraction)
    return mixture[..., : value.shape[-1]]
