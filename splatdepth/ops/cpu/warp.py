"""Warp-index correlation, gathering and scattering, eight channels at a time."""

import numpy as np
from torch import Tensor

from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, kernel
from splatdepth.ops.cpu.simd import LANES, Lanes, broadcast, load, store, total
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.warp_autograd import WarpOperations

# Below, `fraction` is [2, pixel, sample] or None. Numba compiles each case by itself.


@inlined
def _read(maps: Floats, offset: int, fraction: Floats | None, pixel: int, sample: int) -> Lanes:
    upper = load(maps, offset)
    if fraction is None:
        return upper
    right, down = maps.shape[3], maps.shape[2] * maps.shape[3]
    lower = load(maps, offset + down)
    upper += fraction[0, pixel, sample] * (load(maps, offset + right) - upper)
    lower += fraction[0, pixel, sample] * (load(maps, offset + down + right) - lower)
    return upper + fraction[1, pixel, sample] * (lower - upper)


@inlined
def _repeats(index: Integers, fraction: Floats | None, pixel: int, sample: int) -> bool:
    """Whether a sample reads the same as the one before. Close candidates mostly do."""
    return fraction is None and sample > 0 and index[pixel, sample] == index[pixel, sample - 1]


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


@kernel
def _correlate(
    first: int,
    stop: int,
    query: Floats,
    maps: Floats,
    index: Integers,
    fraction: Floats | None,
    out: Floats,
) -> None:
    channels = maps.shape[3]
    for pixel in range(first, stop):
        for sample in range(index.shape[1]):
            if _repeats(index, fraction, pixel, sample):
                out[pixel, sample] = out[pixel, sample - 1]
                continue
            product = broadcast(0)
            if index[pixel, sample] >= 0:
                for block in range(0, channels, LANES):
                    offset = index[pixel, sample] * channels + block
                    key = _read(maps, offset, fraction, pixel, sample)
                    product += key * load(query, pixel * channels + block)
            out[pixel, sample] = total(product)


@kernel
def _gather(
    first: int,
    stop: int,
    weight: Floats,
    maps: Floats,
    index: Integers,
    fraction: Floats | None,
    out: Floats,
) -> None:
    channels = maps.shape[3]
    for pixel in range(first, stop):
        for block in range(0, channels, LANES):
            store(out, pixel * channels + block, broadcast(0))
        share = np.float32(0)
        for sample in range(index.shape[1] - 1, -1, -1):
            share = share + weight[pixel, sample]
            if _repeats(index, fraction, pixel, sample):
                continue
            if index[pixel, sample] >= 0 and share != 0:
                for block in range(0, channels, LANES):
                    value = _read(
                        maps, index[pixel, sample] * channels + block, fraction, pixel, sample
                    )
                    _add(out, pixel * channels + block, share * value)
            share = np.float32(0)


@kernel
def _scatter(
    first: int,
    stop: int,
    weight: Floats,
    vectors: Floats,
    index: Integers,
    fraction: Floats | None,
    maps: Floats,
) -> None:
    """A task is a whole map, so there are no races and the order of sums is fixed."""
    _, height, width, channels = maps.shape
    for pixel in range(index.shape[0] if stop > first else 0):
        for sample in range(index.shape[1]):
            if first * height * width <= index[pixel, sample] < stop * height * width:
                for block in range(0, channels, LANES):
                    value = weight[pixel, sample] * load(vectors, pixel * channels + block)
                    offset = index[pixel, sample] * channels + block
                    _spread(maps, offset, fraction, pixel, sample, value)


def _run(writes: str, vectors: Tensor, weights: Tensor, maps: Tensor, *warp: Tensor | None) -> None:
    if writes == "weights":
        launch(_correlate, len(weights), vectors, maps, *warp, weights)
    elif writes == "vectors":
        launch(_gather, len(weights), weights, maps, *warp, vectors)
    else:
        launch(_scatter, len(maps), weights, vectors, *warp, maps)


_operations = WarpOperations(_run, channel_multiple=LANES)
correlate, aggregate = _operations.correlate, _operations.aggregate
