"""Which splats reach each tile of the picture, nearest first."""

import numpy as np

from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, serial

TILE = 32
_DIGIT = 8  # bits sorted in one pass


@inlined
def _span(boxes: Integers, i: int, axis: int) -> range:
    low, high = boxes[i, axis], boxes[i, axis + 2]
    return range(low // TILE, (high - 1) // TILE + 1 if high > low else 0)


@serial
def bin_splats(
    splats: Floats, boxes: Integers, rows: int, columns: int
) -> tuple[Integers, Integers]:
    """All tiles' entries, and where each tile's begin.

    An entry holds a splat's number in its low half, and in its high half the bits of its depth,
    which for positive floats sort as the floats do.
    """
    starts = np.zeros(rows * columns + 1, np.int64)
    for i in range(len(boxes)):
        for row in _span(boxes, i, 1):
            for column in _span(boxes, i, 0):
                starts[row * columns + column + 1] += 1
    for tile in range(rows * columns):
        starts[tile + 1] += starts[tile]
    entries, ends, bits = np.empty(starts[-1], np.int64), starts.copy(), splats.view(np.int32)
    for i in range(len(boxes)):
        for row in _span(boxes, i, 1):
            for column in _span(boxes, i, 0):
                entries[ends[row * columns + column]] = np.int64(bits[i, 9]) << 32 | i
                ends[row * columns + column] += 1
    return entries, starts


@inlined
def splat_of(entry: int) -> int:
    return entry & 0xFFFFFFFF


@serial
def sort_by_depth(entries: Integers) -> None:
    """A stable radix sort. Its even number of passes leaves the result in place."""
    source, target = entries, np.empty_like(entries)
    for shift in range(32, 64, _DIGIT):
        ends = np.zeros((1 << _DIGIT) + 1, np.uint32)
        for entry in source:
            ends[np.uintp((entry >> shift & (1 << _DIGIT) - 1) + 1)] += 1
        for digit in range(1 << _DIGIT):
            ends[digit + 1] += ends[digit]
        for entry in source:
            slot = np.uintp(entry >> shift & (1 << _DIGIT) - 1)
            target[ends[slot]] = entry
            ends[slot] += 1
        source, target = target, source
