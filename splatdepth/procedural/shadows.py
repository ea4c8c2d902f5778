"""How much light reaches a point: the lamp's by depth maps, and the ambient by a coarse volume.

Both are fixed in the world, so that every view of it sees the same shadows.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, kernel
from splatdepth.procedural.rays import Doubles, Triple, apply, dot, normal, unit
from splatdepth.procedural.shapes import FOLIAGE, Vector, turn

_CELLS = 64  # along the volume's longest side
_LEVELS = 3


class Shadows(NamedTuple):
    volumes: Float[np.ndarray, "level x y z"]
    """How full each cell is. Each level has cells twice as large, in a corner of its array."""
    low: Vector
    cell: float
    projections: Float[np.ndarray, "face 3 4"]
    focal: float
    maps: Float[np.ndarray, "face side side"]
    """The depth that the lamp sees."""


def lamp_cameras(lamp: Vector, low: Vector, high: Vector) -> tuple[Doubles, Doubles, int]:
    """Poses, intrinsics and a picture's side that cover the box: a cube, or one view from afar."""
    x, y, z = offset = (low + high) / 2 - lamp
    away = float(np.linalg.norm(offset) / np.linalg.norm(high - low))
    if away > 0.7:
        rotations = [turn(1, math.atan2(x, z)) @ turn(0, -math.atan2(y, math.hypot(x, z)))]
        side, focal = 224, 224 * away
    else:
        rotations = [turn(0, -np.pi / 2), *(turn(1, i * np.pi / 2) for i in range(4))]
        side, focal = 80, 38
    poses = np.tile(np.eye(4), (len(rotations), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotations, lamp
    return poses, np.array([[focal, 0, side / 2], [0, focal, side / 2], [0, 0, 1]]), side


@kernel
def _occupy(
    centres: Doubles, sizes: Doubles, rotations: Doubles, opacity: Doubles, volume: Floats
) -> None:
    """In units of cells."""
    for shape in range(len(centres)):
        centre, size, to_local = centres[shape], sizes[shape], rotations[shape].T
        x, y, z = apply(np.abs(rotations[shape]), size[0], size[1], size[2])
        for i in range(max(int(centre[0] - x), 0), min(int(centre[0] + x) + 1, volume.shape[0])):
            for j in range(max(int(centre[1] - y), 0), min(int(centre[1] + y) + 1, len(volume[0]))):
                last = min(int(centre[2] + z) + 1, volume.shape[2])
                for k in range(max(int(centre[2] - z), 0), last):
                    p = apply(
                        to_local, i + 0.5 - centre[0], j + 0.5 - centre[1], k + 0.5 - centre[2]
                    )
                    if abs(p[0]) <= size[0] and abs(p[1]) <= size[1] and abs(p[2]) <= size[2]:
                        volume[i, j, k] = max(volume[i, j, k], opacity[shape])


def clutter(
    centres: Doubles, sizes: Doubles, rotations: Doubles, kinds: Integers, low: Vector, high: Vector
) -> tuple[Floats, Vector, float]:
    """The first three fields of `Shadows`."""
    cell, coarsest = float((high - low).max() / _CELLS), 2**_LEVELS
    low = low - cell * coarsest / 2
    shape = (np.ceil((high - low) / cell / coarsest).astype(int) + 1) * coarsest
    volumes = np.zeros((_LEVELS, *shape), np.float32)
    # A sheet stops light however thin it is, but a rod does not.
    opacity = np.sort(2 * sizes / cell)[:, 1:].clip(max=1).prod(1) / (1 + 2 * (kinds == FOLIAGE))
    _occupy((centres - low) / cell, (sizes / cell).clip(min=0.5), rotations, opacity, volumes[0])
    volume = volumes[0]
    for level in range(1, _LEVELS):
        volume = volume[::2] + volume[1::2]
        volume = volume[:, ::2] + volume[:, 1::2]
        volume = (volume[..., ::2] + volume[..., 1::2]).clip(max=5) / 5
        x, y, z = volume.shape
        volumes[level, :x, :y, :z] = volume
    return volumes, low, cell


@inlined
def _openness(volumes: Floats, point: Triple, n: Triple) -> float:
    """Looks out along the normal, into ever larger cells. `point` is in the smallest."""
    light = 1.0
    for level in range(_LEVELS):
        size = 1 << level
        x = point[0] / size + 1.3 * n[0] - 0.5
        y = point[1] / size + 1.3 * n[1] - 0.5
        z = point[2] / size + 1.3 * n[2] - 0.5
        _, wide, tall, deep = volumes.shape
        if not (0 <= x < wide - 1 and 0 <= y < tall - 1 and 0 <= z < deep - 1):
            continue
        i, j, k, full = int(x), int(y), int(z), 0.0
        for a in range(2):
            for b in range(2):
                near, far = volumes[level, i + a, j + b, k], volumes[level, i + a, j + b, k + 1]
                full += abs(1 - a - x + i) * abs(1 - b - y + j) * (near + (far - near) * (z - k))
        light *= 1 - 0.45 * full
    return light


@inlined
def _in_sight(projections: Doubles, focal: float, maps: Floats, p: Triple, n: Triple) -> float:
    side = maps.shape[1]
    for face in range(len(maps)):
        matrix = projections[face]
        lift = 2 * (apply(matrix, p[0], p[1], p[2])[2] + matrix[2, 3]) / focal  # off its own shadow
        u, v, z = apply(matrix, p[0] + lift * n[0], p[1] + lift * n[1], p[2] + lift * n[2])
        z += matrix[2, 3]
        u, v = (u + matrix[0, 3]) / z - 0.5, (v + matrix[1, 3]) / z - 0.5
        if lift > 0 and z > 0 and 0 <= u < side - 1 and 0 <= v < side - 1:
            column, row, seen = int(u), int(v), 0.0
            for j in range(2):
                for i in range(2):
                    share = abs(1 - i - u + column) * abs(1 - j - v + row)
                    seen += share * (maps[face, row + j, column + i] > z - lift / 2)
            return seen
    return 1.0


@kernel
def expose(
    kinds: Integers,
    origins: Doubles,
    to_local: Doubles,
    centres: Doubles,
    sizes: Doubles,
    rotations: Doubles,
    depth: Floats,
    owner: Integers,
    volumes: Floats,
    low: Doubles,
    cell: float,
    projections: Doubles,
    focal: float,
    maps: Floats,
    exposure: Floats,
) -> None:
    """Shadows are soft, so the rays of one pixel that meet the same shape share theirs."""
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            shape, t, top, left = owner[row, column], depth[row, column], row & ~1, column & ~1
            if shape < 0:
                continue
            if (row | column) & 1 and owner[top, left] == shape:
                exposure[row, column, 0] = exposure[top, left, 0]
                exposure[row, column, 1] = exposure[top, left, 1]
                continue
            d, o = apply(to_local[shape], column + 0.5, row + 0.5, 1.0), origins[shape]
            x, y, z = o[0] + t * d[0], o[1] + t * d[1], o[2] + t * d[2]
            a, b, c = sizes[shape, 0], sizes[shape, 1], sizes[shape, 2]
            n = normal(kinds[shape], x, y, z)
            out = -math.copysign(1.0, dot(n, d))
            n = unit(out * n[0] / a, out * n[1] / b, out * n[2] / c)
            n = apply(rotations[shape], n[0], n[1], n[2])
            x, y, z = apply(rotations[shape], x * a, y * b, z * c)
            x, y, z = x + centres[shape, 0], y + centres[shape, 1], z + centres[shape, 2]
            within = (x - low[0]) / cell, (y - low[1]) / cell, (z - low[2]) / cell
            exposure[row, column, 0] = _openness(volumes, within, n)
            exposure[row, column, 1] = _in_sight(projections, focal, maps, (x, y, z), n)
