"""Kernels that find what each ray of a picture meets first."""

import math

import numpy as np
from numpy.typing import NDArray

from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, kernel
from splatdepth.procedural.shapes import BOX, CARD, CYLINDER, ELLIPSOID, FOLIAGE
from splatdepth.procedural.textures import LEVELS, SIZE

Doubles = NDArray[np.float64]
Triple = tuple[float, float, float]


@inlined
def apply(matrix: Doubles, x: float, y: float, z: float) -> Triple:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@inlined
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def unit(x: float, y: float, z: float) -> Triple:
    scale = 1 / math.sqrt(x * x + y * y + z * z + 1e-30)
    return x * scale, y * scale, z * scale


@inlined
def _slab(origin: float, direction: float) -> tuple[float, float]:
    inverse = 1 / direction
    return -origin * inverse - abs(inverse), -origin * inverse + abs(inverse)


@inlined
def _ball(origin: Triple, direction: Triple) -> tuple[float, float]:
    a, b = dot(direction, direction), dot(origin, direction)
    square = b * b - a * (dot(origin, origin) - 1)
    if square <= 0:
        return math.inf, -math.inf
    return (-b - math.sqrt(square)) / a, (-b + math.sqrt(square)) / a


@inlined
def _hit(kind: int, o: Triple, d: Triple) -> float:
    """Where a ray enters a unit shape; not positive if it does not."""
    if kind >= CARD:
        t = -o[2] / d[2]
        return t if max(abs(o[0] + t * d[0]), abs(o[1] + t * d[1])) <= 1 else 0.0
    if kind == ELLIPSOID:
        enter, leave = _ball(o, d)
    else:
        if kind == CYLINDER:
            enter, leave = _ball((o[0], 0.0, o[2]), (d[0], 0.0, d[2]))
        else:
            x, z = _slab(o[0], d[0]), _slab(o[2], d[2])
            enter, leave = max(x[0], z[0]), min(x[1], z[1])
        y = _slab(o[1], d[1])
        enter, leave = max(enter, y[0]), min(leave, y[1])
    return enter if enter < leave else 0.0


@inlined
def normal(kind: int, x: float, y: float, z: float) -> Triple:
    if kind == ELLIPSOID:
        return x, y, z
    if kind == CYLINDER:
        return (0.0, y, 0.0) if y * y > x * x + z * z else (x, 0.0, z)
    if kind == BOX and max(abs(x), abs(y)) > abs(z):
        return (x, 0.0, 0.0) if abs(x) > abs(y) else (0.0, y, 0.0)
    return 0.0, 0.0, 1.0


@inlined
def texel_at(bank: Floats, texture: int, u: float, v: float, footprint: float) -> Triple:
    """A bilinear read from the mipmap whose texels are about `footprint` wide."""
    start, size = 0, SIZE
    while footprint > 1.5 and size > SIZE >> (LEVELS - 1):
        start, size, footprint = start + size * size, size >> 1, footprint / 2
    u, v = u * size / SIZE - 0.5, v * size / SIZE - 0.5
    column, row = math.floor(u), math.floor(v)
    red = green = blue = 0.0
    for j in range(2):
        for i in range(2):
            share = abs(1 - i - (u - column)) * abs(1 - j - (v - row))
            texel = start + ((row + j) & (size - 1)) * size + ((column + i) & (size - 1))
            red += share * bank[texture, texel, 0]
            green += share * bank[texture, texel, 1]
            blue += share * bank[texture, texel, 2]
    return red, green, blue


@kernel
def cast(
    kinds: Integers,
    origins: Doubles,
    to_local: Doubles,
    boxes: Integers,
    materials: Doubles,
    bank: Floats,
    depth: Floats,
    owner: Integers,
) -> None:
    for shape in range(len(kinds)):
        kind, matrix = kinds[shape], to_local[shape]
        o = (origins[shape, 0], origins[shape, 1], origins[shape, 2])
        for row in range(boxes[shape, 1], boxes[shape, 3]):
            for column in range(boxes[shape, 0], boxes[shape, 2]):
                d = apply(matrix, column + 0.5, row + 0.5, 1.0)
                t = _hit(kind, o, d)
                if not 0 < t < depth[row, column]:
                    continue
                if kind == FOLIAGE:
                    x, y = o[0] + t * d[0], o[1] + t * d[1]
                    leaf = texel_at(
                        bank, int(materials[shape, 6]), 20 * x + 37 * shape, 20 * y, 0.0
                    )
                    if leaf[1] < 2.5 * (x * x + y * y) - 0.7:
                        continue
                depth[row, column], owner[row, column] = t, shape
