"""Front-to-back blending of sorted splats, a tile at a time and a block of pixels at once.

A tile is worked on in planes of its own, in which a block's pixels lie together. Drawing leaves
each pixel's `ends`: its last transmittance, and how many entries it took. The backward pass starts
there and undoes the blend from the back.
"""

import numpy as np

from splatdepth.ops.cpu.projection import RECORD
from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, kernel, part
from splatdepth.ops.cpu.simd import (
    WIDE,
    Lanes,
    any_less,
    broadcast_wide,
    if_less,
    load_wide,
    lowest_bit,
    prefetch,
    store,
    totals,
)
from splatdepth.ops.cpu.tiles import BLOCK, BLOCKS, TILE, covered_blocks, sort_by_depth, splat_of
from splatdepth.ops.cpu.vectors import aligned_zeros, dealt
from splatdepth.ops.splatting import MAX_ALPHA, MAX_POWER, MIN_TRANSMITTANCE

ENDS = BLOCKS**2 * 2 * WIDE
"""Floats in a tile's ends."""
_STRIDE = 6 * WIDE  # from one block's planes to the next's
_CULL_EVERY = 64  # entries. Asking after each which blocks are opaque would stall the pipeline.
_AHEAD = 12  # entries to prefetch
_ROWS, _COLUMNS = np.divmod(np.arange(WIDE, dtype=np.float32), BLOCK)
_TOPS, _LEFTS = np.multiply(np.divmod(np.arange(BLOCKS**2, dtype=np.float32), BLOCKS), BLOCK)
_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(lambda power: np.exp(-power / 2), 7, (0, MAX_POWER))
    .convert(kind=np.polynomial.Polynomial)
    .coef
)
"""exp(-power / 2), to float32's precision wherever a splat shows."""


@inlined
def _shape(splats: Floats, i: int, left: int, top: int) -> tuple[float, ...]:
    """The start of a splat's record, with its centre counted from the tile's first pixel."""
    x, y = splats[i, 0] - np.float32(left + 0.5), splats[i, 1] - np.float32(top + 0.5)
    return x, y, splats[i, 2], splats[i, 3], splats[i, 4], splats[i, 5]


@inlined
def _alpha(shape: tuple[float, ...], block: int) -> tuple[Lanes, Lanes, Lanes]:
    """A splat's alpha in a block, and the t = dx + shear dy and dy that it falls off with."""
    x, y, a, shear, e, level = shape
    dy = (load_wide(_ROWS, 0) - y) + _TOPS[np.uintp(block)]
    t = (load_wide(_COLUMNS, 0) - x) + _LEFTS[np.uintp(block)] + shear * dy
    power = a * t * t + (e * dy * dy + level)
    # The blend waits on this chain of operations, so it is arranged to be short.
    (c0, c1, c2, c3, c4, c5, c6, c7), square = _SERIES, power * power
    low, high = (
        c0 + c1 * power + square * (c2 + c3 * power),
        c4 + c5 * power + square * (c6 + c7 * power),
    )
    alpha = low + square * square * high
    alpha *= alpha
    return if_less(power, MAX_POWER, if_less(alpha, MAX_ALPHA, alpha, MAX_ALPHA), 0), t, dy


@inlined
def _corner(tile: int, image: Floats) -> tuple[int, int]:
    row, column = divmod(tile, -(-image.shape[2] // TILE))
    return column * TILE, row * TILE


@inlined
def _place(row: int, column: int) -> tuple[int, int]:
    """A tile's pixel's block, and its lane there."""
    return (row >> 2) * BLOCKS + (column >> 2), (row & 3) * BLOCK + (column & 3)


@inlined
def _values(splats: Floats, i: int) -> tuple[float, ...]:
    return splats[i, 6], splats[i, 7], splats[i, 8], splats[i, 9]


@inlined
def _translucent_blocks(planes: Floats) -> int:
    blocks = 0
    for block in range(BLOCKS**2):
        blocks |= 1 << block if any_less(0, load_wide(planes, block * _STRIDE + 4 * WIDE)) else 0
    return blocks


@part
def _draw_tile(
    tile: int, entries: Integers, covers: Integers, splats: Floats, image: Floats, ends: Floats
) -> None:
    # Planes: red, green, blue, depth, and transmittance, which is 0 once a pixel is opaque.
    (left, top), planes = _corner(tile, image), aligned_zeros(BLOCKS**2 * _STRIDE)
    for block in range(BLOCKS**2):
        store(planes, block * _STRIDE + 4 * WIDE, broadcast_wide(1))
        store(ends, 2 * WIDE * block, broadcast_wide(1))
        store(ends, 2 * WIDE * block + WIDE, broadcast_wide(0))
    sort_by_depth(entries)
    for first in range(0, len(entries), _CULL_EVERY):
        batch = range(first, min(first + _CULL_EVERY, len(entries)))
        translucent = _translucent_blocks(planes)
        if translucent == 0:
            covers[first:] = 0
            break
        for k in batch:
            prefetch(splats, RECORD * splat_of(entries[min(k + _CULL_EVERY, len(entries) - 1)]))
            x, y = _shape(splats, splat_of(entries[k]), left, top)[:2]
            covers[k] = covered_blocks(splats, splat_of(entries[k]), x, y) & translucent
        for k in batch:
            i, blocks = splat_of(entries[k]), covers[k]
            shape, values, taken = (
                _shape(splats, i, left, top),
                _values(splats, i),
                np.float32(k + 1),
            )
            while blocks:
                block = lowest_bit(blocks)
                blocks, at, end = blocks & blocks - 1, block * _STRIDE, 2 * WIDE * block
                before = load_wide(planes, at + 4 * WIDE)
                weight = _alpha(shape, block)[0] * before
                after = before - weight
                weight = if_less(MIN_TRANSMITTANCE, after, weight, 0)
                store(planes, at + 4 * WIDE, if_less(MIN_TRANSMITTANCE, after, after, 0))
                # As sums. A choice would become a masked store, which AMD's AVX2 is very slow at.
                count = load_wide(ends, end + WIDE)
                store(ends, end + WIDE, count + if_less(MIN_TRANSMITTANCE, after, taken - count, 0))
                store(ends, end, load_wide(ends, end) - weight)
                for plane in range(4):
                    place = at + plane * WIDE
                    store(planes, place, load_wide(planes, place) + weight * values[plane])
    for row in range(min(TILE, image.shape[1] - top)):
        for column in range(min(TILE, image.shape[2] - left)):
            (block, lane), y, x = _place(row, column), np.uintp(top + row), np.uintp(left + column)
            for plane in range(4):
                image[plane, y, x] = planes[np.uintp(block * _STRIDE + plane * WIDE + lane)]
            image[4, y, x] = 1 - ends[np.uintp(2 * WIDE * block + lane)]


@part
def _undraw_tile(
    tile: int,
    entries: Integers,
    covers: Integers,
    splats: Floats,
    d_image: Floats,
    ends: Floats,
    sums: Floats,
) -> None:
    # Planes: the gradients by red, green, blue and depth; transmittance; and what lies behind, as
    # the change of the loss if all of it were removed. Alpha is 1 less the last transmittance.
    (left, top), planes = _corner(tile, d_image), aligned_zeros(BLOCKS**2 * _STRIDE)
    for row in range(min(TILE, d_image.shape[1] - top)):
        for column in range(min(TILE, d_image.shape[2] - left)):
            (block, lane), y, x = _place(row, column), np.uintp(top + row), np.uintp(left + column)
            for plane in range(5):
                planes[np.uintp(block * _STRIDE + plane * WIDE + lane)] = d_image[plane, y, x]
    for block in range(BLOCKS**2):
        at, last = block * _STRIDE + 4 * WIDE, load_wide(ends, 2 * WIDE * block)
        store(planes, at + WIDE, last * load_wide(planes, at))
        store(planes, at, last)
    for k in range(len(entries) - 1, -1, -1):
        prefetch(splats, RECORD * splat_of(entries[max(k - _AHEAD, 0)]))
        i, blocks = splat_of(entries[k]), covers[k]
        if not blocks:
            continue
        shape, values = _shape(splats, i, left, top), _values(splats, i)
        red = green = blue = depth = shown = broadcast_wide(0)
        m = m_t = m_y = m_tt = m_ty = m_yy = broadcast_wide(0)
        while blocks:
            block = lowest_bit(blocks)
            blocks, at = blocks & blocks - 1, block * _STRIDE
            alpha, t, dy = _alpha(shape, block)
            alpha = if_less(np.float32(k), load_wide(ends, 2 * WIDE * block + WIDE), alpha, 0)
            odds, after = alpha / (1 - alpha), load_wide(planes, at + 4 * WIDE)
            weight, behind = odds * after, load_wide(planes, at + 5 * WIDE)
            d_red, d_green = load_wide(planes, at), load_wide(planes, at + WIDE)
            d_blue, d_depth = load_wide(planes, at + 2 * WIDE), load_wide(planes, at + 3 * WIDE)
            own = d_red * values[0] + d_green * values[1] + d_blue * values[2] + d_depth * values[3]
            own *= weight
            store(planes, at + 4 * WIDE, after + weight)
            store(planes, at + 5 * WIDE, behind - own)

            red, green, shown = red + weight * d_red, green + weight * d_green, shown + weight
            blue, depth = blue + weight * d_blue, depth + weight * d_depth
            d_log = if_less(alpha, MAX_ALPHA, own + behind * odds, 0)
            by_t, by_y = d_log * t, d_log * dy
            m, m_t, m_y = m + d_log, m_t + by_t, m_y + by_y
            m_tt, m_ty, m_yy = m_tt + by_t * t, m_ty + by_t * dy, m_yy + by_y * dy
        moments = (m, m_t, m_y, m_tt, m_ty, m_yy)
        store(sums, RECORD * k, totals((*moments, red, green, blue, depth, shown)))


@kernel
def draw(
    first: int,
    stop: int,
    entries: Integers,
    starts: Integers,
    covers: Integers,
    ends: Floats,
    splats: Floats,
    image: Floats,
) -> None:
    """Sort each tile's entries in place and blend them. `covers` gets the blocks that each drew."""
    for task in range(first, stop):
        tile = dealt(task, len(starts) - 1)
        own = slice(starts[tile], starts[tile + 1])
        _draw_tile(tile, entries[own], covers[own], splats, image, ends[tile])


@kernel
def draw_backward(
    first: int,
    stop: int,
    entries: Integers,
    starts: Integers,
    covers: Integers,
    ends: Floats,
    splats: Floats,
    d_image: Floats,
    entry_sums: Floats,
) -> None:
    """Add up for each entry: the moments in t and dy, to the second, of the gradient by log alpha;
    the gradients by colour and depth; and its weight in the picture."""
    for task in range(first, stop):
        tile = dealt(task, len(starts) - 1)
        own = slice(starts[tile], starts[tile + 1])
        _undraw_tile(tile, entries[own], covers[own], splats, d_image, ends[tile], entry_sums[own])


@kernel
def sum_by_splat(entries: Integers, covers: Integers, entry_sums: Floats, sums: Floats) -> None:
    """On one thread, since tiles share splats."""
    for k in range(len(entries)):
        prefetch(sums, RECORD * splat_of(entries[min(k + 2 * _AHEAD, len(entries) - 1)]))
        if covers[k]:
            at = RECORD * splat_of(entries[k])
            store(sums, at, load_wide(sums, at) + load_wide(entry_sums, RECORD * k))
