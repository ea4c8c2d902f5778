"""Which splats reach each tile of the picture, nearest first, and which of its blocks they cover.

A tile is 8 x 8 blocks, so that a set of them is one 64-bit number. A block is 4 x 4 pixels.
"""

import numpy as np

from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, kernel
from splatdepth.ops.cpu.simd import Lanes, bit_runs, load, root
from splatdepth.ops.cpu.vectors import clamp
from splatdepth.ops.splatting import MAX_POWER

BLOCK, BLOCKS = 4, 8
TILE = BLOCK * BLOCKS
_DIGIT = 8  # bits sorted in one pass
_FIRST_ROWS = np.arange(0, TILE, BLOCK, dtype=np.float32)
_SLACK = 0.01  # pixels, for rounding


@inlined
def _span(boxes: Floats, i: int, axis: int) -> range:
    return range(int(boxes[axis, i]) // TILE, int(np.ceil(boxes[axis + 2, i]) - 1) // TILE + 1)


@kernel
def bin_splats(boxes: Floats, rows: int, columns: int) -> tuple[Integers, Integers]:
    """All tiles' entries, and where each tile's begin.

    An entry holds a splat's number in its low half, and in its high half the bits of its depth,
    which for positive floats sort as the floats do.
    """
    shown, count = np.empty(boxes.shape[1], np.uint32), 0
    for i in range(boxes.shape[1]):
        shown[count] = i
        count += boxes[2, i] > 0
    starts = np.zeros(rows * columns + 1, np.int64)
    for i in shown[:count]:
        for row in _span(boxes, i, 1):
            for column in _span(boxes, i, 0):
                starts[np.uintp(row * columns + column + 1)] += 1
    for tile in range(rows * columns):
        starts[tile + 1] += starts[tile]
    entries, ends, bits = np.empty(starts[-1], np.int64), starts.copy(), boxes.view(np.int32)
    for i in shown[:count]:
        for row in _span(boxes, i, 1):
            for column in _span(boxes, i, 0):
                tile = np.uintp(row * columns + column)  # type: ignore[assignment]
                entries[np.uintp(ends[tile])] = np.int64(bits[4, i]) << 32 | i
                ends[tile] += 1
    return entries, starts


@inlined
def splat_of(entry: int) -> int:
    return np.uintp(entry & 0xFFFFFFFF)  # type: ignore[return-value]


@inlined
def sort_by_depth(entries: Integers) -> None:
    """A stable radix sort. Its even number of passes leaves the result in place."""
    ends = np.zeros((32 // _DIGIT, 1 << _DIGIT), np.uint32)
    for entry in entries:
        for place in range(32 // _DIGIT):
            ends[place, _digit(entry, place)] += 1
    source, target = entries, np.empty_like(entries)
    for place in range(32 // _DIGIT):
        passed = np.uint32(0)
        for digit in range(1 << _DIGIT):
            ends[place, digit], passed = passed, np.uint32(passed + ends[place, digit])
        for entry in source:
            target[ends[place, _digit(entry, place)]] = entry
            ends[place, _digit(entry, place)] += 1
        source, target = target, source


@inlined
def _digit(entry: int, place: int) -> int:
    return np.uintp(entry >> 32 + _DIGIT * place & (1 << _DIGIT) - 1)  # type: ignore[return-value]


@inlined
def _edge(splats: Floats, i: int, dy: Lanes, side: float) -> Lanes:
    """The dx at which a splat ends, to its left or right. NaN where a row misses it."""
    a, shear, e, level = splats[i, 2], splats[i, 3], splats[i, 4], splats[i, 5]
    return side * root((MAX_POWER + _SLACK - level - e * dy * dy) / a) - shear * dy


@inlined
def covered_blocks(splats: Floats, i: int, x: float, y: float) -> int:
    """The blocks in which a splat shows, when its centre is (x, y) from the tile's first pixel."""
    top, lean = load(_FIRST_ROWS, 0) - y, splats[i, 10]
    left = _edge(splats, i, clamp(-lean, top, top + (BLOCK - 1)), -1.0) + x
    right = _edge(splats, i, clamp(lean, top, top + (BLOCK - 1)), 1.0) + x
    first, stop = (left + (1 - _SLACK)) * (1 / BLOCK), (right + (BLOCK + _SLACK)) * (1 / BLOCK)
    return bit_runs(clamp(first, 0, BLOCKS), clamp(stop, 0, BLOCKS))
