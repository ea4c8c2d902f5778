"""3 x 3 convolution by Winograd's F(4 x 4, 3 x 3), with a quarter of the multiplications.

A tile of 6 x 6 pixels and the filter are taken as polynomials, and evaluated at six points along
each axis. There the convolution is one matrix product for each of the 36 points, and 4 x 4 outputs
are interpolated from the products (Lavin and Gray, 2016). Torch has no such kernel for a CPU.
"""

import math
from functools import cache

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.ops.cpu.runtime import Floats, inlined, kernel, part
from splatdepth.ops.cpu.simd import (
    LANES,
    WIDE,
    Lanes,
    broadcast,
    broadcast_wide,
    load,
    load_wide,
    store,
)
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.cpu.vectors import aligned_zeros
from splatdepth.ops.memory import empty

# The points are 0, ±_A, ±_B and infinity, which round far less than the usual ±1 and ±2.
_A, _B = math.sqrt(0.5), math.sqrt(2)
_TILES = 12  # to a task
_at = np.uintp  # unsigned indices skip Numba's test for negatives

Six = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]


@inlined
def _six(values: Floats, at: int, step: int) -> Six:
    return (
        load(values, at),
        load(values, at + step),
        load(values, at + 2 * step),
        load(values, at + 3 * step),
        load(values, at + 4 * step),
        load(values, at + 5 * step),
    )


@inlined
def _evaluate(pixels: Six, out: Floats, at: int, step: int) -> None:
    p0, p1, p2, p3, p4, p5 = pixels
    even_a, odd_a, even_b, odd_b = p4 - 2 * p2, p3 - 2 * p1, p4 - 0.5 * p2, p3 - 0.5 * p1
    store(out, at, p0 + p4 - 2.5 * p2)
    store(out, at + step, even_a + _A * odd_a)
    store(out, at + 2 * step, even_a - _A * odd_a)
    store(out, at + 3 * step, even_b + _B * odd_b)
    store(out, at + 4 * step, even_b - _B * odd_b)
    store(out, at + 5 * step, p1 + p5 - 2.5 * p3)


@inlined
def _interpolate(products: Six, out: Floats, at: int, step: int) -> None:
    p0, p1, p2, p3, p4, p5 = products
    even_a, odd_a, even_b, odd_b = p1 + p2, _A * (p1 - p2), p3 + p4, _B * (p3 - p4)
    store(out, at, p0 + even_a + even_b)
    store(out, at + step, odd_a + odd_b)
    store(out, at + 2 * step, 0.5 * even_a + 2 * even_b)
    store(out, at + 3 * step, p5 + 0.5 * odd_a + 2 * odd_b)


@inlined
def _corner(tile: int, height: int, width: int) -> tuple[int, int, int]:
    """The view, row and column of a tile's first output."""
    row, column = divmod(tile, (width + 3) // 4)
    view, row = divmod(row, (height + 3) // 4)
    return view, 4 * row, 4 * column


@part
def _read_tile(maps: Floats, tile: int, work: Floats, values: Floats, at: int) -> None:
    _, height, width, channels = maps.shape
    view, top, left = _corner(tile, height, width)
    inside = 0 < top < height - 4 and 0 < left < width - 4
    point = _TILES * channels
    for block in range(0, channels, LANES):
        channel = min(block, channels - LANES)
        corner = ((view * height + top - 1) * width + left - 1) * channels + channel
        for y in range(6):
            start = corner + y * width * channels
            if inside:
                pixels = _six(maps, start, channels)
            else:
                for x in range(6):
                    within = 0 < top + y <= height and 0 < left + x <= width
                    pixel = load(maps, start + x * channels) if within else broadcast(0)
                    store(work, (6 * y + x) * LANES, pixel)
                pixels = _six(work, 6 * y * LANES, LANES)
            _evaluate(pixels, work, 6 * y * LANES, LANES)
        for x in range(6):
            column = _six(work, x * LANES, 6 * LANES)
            _evaluate(column, values, at + x * point + channel, 6 * point)


@part
def _multiply(values: Floats, filters: Floats, block: int, products: Floats) -> None:
    """Sixteen output channels of six tiles at a time, which fill AVX2's registers."""
    channels = filters.shape[2]
    for row in range(0, 36 * _TILES, 6):
        s0 = s1 = s2 = s3 = s4 = s5 = broadcast_wide(0)
        first = (36 * block + row // _TILES) * channels
        for channel in range(channels):
            weights, at = load_wide(filters, (first + channel) * WIDE), row * channels + channel
            s0 += weights * values[_at(at)]
            s1 += weights * values[_at(at + channels)]
            s2 += weights * values[_at(at + 2 * channels)]
            s3 += weights * values[_at(at + 3 * channels)]
            s4 += weights * values[_at(at + 4 * channels)]
            s5 += weights * values[_at(at + 5 * channels)]
        store(products, row * WIDE, s0)
        store(products, (row + 1) * WIDE, s1)
        store(products, (row + 2) * WIDE, s2)
        store(products, (row + 3) * WIDE, s3)
        store(products, (row + 4) * WIDE, s4)
        store(products, (row + 5) * WIDE, s5)


@part
def _write_tile(
    products: Floats, at: int, work: Floats, bias: Floats, out: Floats, tile: int, block: int
) -> None:
    _, height, width, channels = out.shape
    view, top, left = _corner(tile, height, width)
    point = _TILES * WIDE
    for half in range(0, min(WIDE, channels - block * WIDE), LANES):
        channel = min(block * WIDE + half, channels - LANES)
        for x in range(6):
            column = _six(products, at + x * point + half, 6 * point)
            _interpolate(column, work, x * LANES, 6 * LANES)
        for y in range(min(4, height - top)):
            _interpolate(_six(work, 6 * y * LANES, LANES), work, 6 * y * LANES, LANES)
            start = ((view * height + top + y) * width + left) * channels + channel
            for x in range(4):
                if left + x < width:
                    pixel = load(work, (6 * y + x) * LANES) + load(bias, block * WIDE + half)
                    store(out, start + x * channels, pixel)


@kernel
def _convolve(
    first: int, stop: int, tiles: int, maps: Floats, filters: Floats, bias: Floats, out: Floats
) -> None:
    channels, work = maps.shape[3], aligned_zeros(36 * LANES)
    values, products = aligned_zeros(36 * _TILES * channels), aligned_zeros(36 * _TILES * WIDE)
    for task in range(first, stop):
        count = min(_TILES, tiles - task * _TILES)
        for slot in range(count):
            _read_tile(maps, task * _TILES + slot, work, values, slot * channels)
        for block in range(len(filters)):
            _multiply(values, filters, block, products)
            for slot in range(count):
                _write_tile(products, slot * WIDE, work, bias, out, task * _TILES + slot, block)


@cache
def _filter_evaluation() -> Float[Tensor, "36 9"]:
    points = (0, _A, -_A, _B, -_B)
    rows = [[p**k / math.prod(p - q for q in points if q != p) for k in range(3)] for p in points]
    along = torch.tensor([*rows, [0, 0, 1]], dtype=torch.float64, device="cpu")
    return along.kron(along).float()


@cache
def _channel_order(outputs: int) -> Tensor:
    """Outputs go eight at a time, and the last eight overlap those before them."""
    starts = np.minimum(np.arange(0, outputs + -outputs % WIDE, LANES), max(outputs - LANES, 0))
    return torch.from_numpy(np.minimum(starts[:, None] + np.arange(LANES), outputs - 1).ravel())


def convolve(
    maps: Float[Tensor, "view h w inputs"],
    weight: Float[Tensor, "outputs inputs 3 3"],
    bias: Float[Tensor, " outputs"] | None,
) -> Float[Tensor, "view h w outputs"]:
    """Padded with zeros. It needs at least `LANES` inputs."""
    (views, height, width, inputs), outputs = maps.shape, len(weight)
    order = _channel_order(outputs)
    taps = weight.permute(0, 2, 3, 1).index_select(0, order).view(-1, WIDE, 9 * inputs).mT
    filters = (_filter_evaluation() @ taps.reshape(len(taps), 9, -1)).unflatten(2, (-1, WIDE))
    bias = weight.new_zeros(len(order)) if bias is None else bias[order]
    out, tiles = (
        empty(views, height, width, max(outputs, LANES)),
        views * -(-height // 4) * -(-width // 4),
    )
    launch(_convolve, -(-tiles // _TILES), tiles, maps, filters, bias, out)
    return out[..., :outputs]
