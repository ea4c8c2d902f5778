"""Small algebra for kernels. A triple is a tuple of three numbers, or of three sets of lanes."""

import inspect

import numpy as np

from splatdepth.ops.cpu.runtime import Floats, inlined
from splatdepth.ops.cpu.simd import WIDE, Lanes, if_less

_CHUNK = 1024  # rows of a table to a task

Triple = tuple[Lanes, Lanes, Lanes]
Matrix = tuple[Triple, Triple, Triple]


@inlined
def aligned_zeros(count: int) -> Floats:
    """Starting on a cache line. Lanes that straddle two lines load at half the speed."""
    memory = np.zeros(count + WIDE, np.float32)
    first = -np.intp(memory.ctypes.data) // 4 % WIDE
    return memory[first : first + count]


@inlined
def dealt(task: int, tasks: int) -> int:
    """Threads take runs of tasks. A prime stride deals busy and idle ones evenly among them."""
    return task * 1_000_003 % tasks


def chunks(rows: int) -> int:
    """The number of tasks for a table."""
    return -(-rows // _CHUNK)


_chunks = inlined(inspect.unwrap(chunks))  # from under any run-time shape checker


@inlined
def chunk(task: int, rows: int) -> tuple[int, int]:
    """A task's first row, and the one after its last."""
    first = dealt(task, _chunks(rows)) * _CHUNK
    return first, min(first + _CHUNK, rows)


@inlined
def clamp(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """NaN becomes `low`."""
    value = if_less(low, value, value, low)
    return if_less(value, high, value, high)


@inlined
def dot(a: Triple, b: Triple) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def scaled(s: Lanes, a: Triple) -> Triple:
    return s * a[0], s * a[1], s * a[2]


@inlined
def plus(a: Triple, t: Lanes, b: Triple) -> Triple:
    """a + t b."""
    return a[0] + t * b[0], a[1] + t * b[1], a[2] + t * b[2]


@inlined
def times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def apply(rows: Matrix, v: Triple) -> Triple:
    return dot(rows[0], v), dot(rows[1], v), dot(rows[2], v)


@inlined
def apply_transposed(rows: Matrix, v: Triple) -> Triple:
    return plus(plus(scaled(v[0], rows[0]), v[1], rows[1]), v[2], rows[2])
