"""A ray caster for procedural worlds: first find what each pixel sees, then shade it."""

import math

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, serial
from splatdepth.procedural.shapes import BOX, CARD, CYLINDER, ELLIPSOID, FOLIAGE, World
from splatdepth.procedural.textures import LEVELS, SIZE, texture_bank

Doubles = NDArray[np.float64]
Triple = tuple[float, float, float]


@inlined
def _apply(matrix: Doubles, x: float, y: float, z: float) -> Triple:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@inlined
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _unit(x: float, y: float, z: float) -> Triple:
    scale = 1 / math.sqrt(x * x + y * y + z * z + 1e-30)
    return x * scale, y * scale, z * scale


@inlined
def _slab(origin: float, direction: float) -> tuple[float, float]:
    inverse = 1 / direction
    return -origin * inverse - abs(inverse), -origin * inverse + abs(inverse)


@inlined
def _ball(origin: Triple, direction: Triple) -> tuple[float, float]:
    a, b = _dot(direction, direction), _dot(origin, direction)
    square = b * b - a * (_dot(origin, origin) - 1)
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
def _normal(kind: int, x: float, y: float, z: float) -> Triple:
    if kind == ELLIPSOID:
        return x, y, z
    if kind == CYLINDER:
        return (0.0, y, 0.0) if y * y > x * x + z * z else (x, 0.0, z)
    if kind == BOX and max(abs(x), abs(y)) > abs(z):
        return (x, 0.0, 0.0) if abs(x) > abs(y) else (0.0, y, 0.0)
    return 0.0, 0.0, 1.0


@inlined
def _texel(bank: Floats, texture: int, u: float, v: float, footprint: float) -> Triple:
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


@serial
def _cast(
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
                d = _apply(matrix, column + 0.5, row + 0.5, 1.0)
                t = _hit(kind, o, d)
                if not 0 < t < depth[row, column]:
                    continue
                if kind == FOLIAGE:
                    x, y = o[0] + t * d[0], o[1] + t * d[1]
                    leaf = _texel(bank, int(materials[shape, 6]), 20 * x + 37 * shape, 20 * y, 0.0)
                    if leaf[1] < 2.5 * (x * x + y * y) - 0.7:
                        continue
                depth[row, column], owner[row, column] = t, shape


@serial
def _shade(
    kinds: Integers,
    origins: Doubles,
    to_local: Doubles,
    sizes: Doubles,
    lights: Doubles,
    materials: Doubles,
    bank: Floats,
    depth: Floats,
    owner: Integers,
    optics: Triple,
    image: Floats,
) -> None:
    """Works in each shape's own frame, where `lights` holds the light's position."""
    focal, ambient, reach = optics
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            shape, t = owner[row, column], depth[row, column]
            if shape < 0:
                continue
            d = _apply(to_local[shape], column + 0.5, row + 0.5, 1.0)
            x = origins[shape, 0] + t * d[0]
            y = origins[shape, 1] + t * d[1]
            z = origins[shape, 2] + t * d[2]
            a, b, c = sizes[shape, 0], sizes[shape, 1], sizes[shape, 2]
            n = _normal(kinds[shape], x, y, z)
            n, eye = _unit(n[0] / a, n[1] / b, n[2] / c), _unit(-d[0] * a, -d[1] * b, -d[2] * c)
            x, y, z = x * a, y * b, z * c
            facing = _dot(n, eye)

            if abs(n[2]) >= max(abs(n[0]), abs(n[1])):
                u, v = x, y
            else:
                u, v = (z, y) if abs(n[0]) > abs(n[1]) else (x, z)
            density = materials[shape, 4]
            u, v = u * density + 61 * shape, v * density + 97 * shape
            footprint = density * t / (focal * math.sqrt(abs(facing) + 0.01))
            pattern = _texel(bank, int(materials[shape, 3]), u, v, footprint)
            stain = _texel(bank, int(materials[shape, 6]), 0.17 * v, 0.17 * u, 0.17 * footprint)

            to_light = (lights[shape, 0] - x, lights[shape, 1] - y, lights[shape, 2] - z)
            strength = 1 / (1 + _dot(to_light, to_light) / reach**2)
            to_light = _unit(to_light[0], to_light[1], to_light[2])
            lit = _dot(n, to_light) * math.copysign(1.0, facing)
            light = ambient * (1 + 0.4 * lit) + 1.5 * strength * max(lit, 0.0)
            light += materials[shape, 9] * (1 - light)
            halfway = _unit(eye[0] + to_light[0], eye[1] + to_light[1], eye[2] + to_light[2])
            shine = materials[shape, 8] * _dot(n, halfway) ** 48
            for k in range(3):
                variation = materials[shape, 5] * pattern[k] + materials[shape, 7] * stain[1]
                colour = materials[shape, k] * math.exp(np.float32(variation))
                image[row, column, k] = colour * light + shine


class Tracer:
    """Pictures of one world."""

    def __init__(self, world: World) -> None:
        self.world = world
        shapes = np.array(world.shapes)
        self.kinds, self.centres = shapes[:, 0].astype(np.int64), shapes[:, 1:4]
        self.sizes, self.rotations = shapes[:, 4:7].copy(), shapes[:, 7:].reshape(-1, 3, 3)
        self.materials = np.array(world.materials)
        signs = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, 8)
        self.corners = self.rotations @ (self.sizes[..., None] * signs) + self.centres[..., None]

    def clearance(self, point: Float[np.ndarray, "3"]) -> float:
        """The distance from a point to the nearest shape's bounding box."""
        outside = (abs(self._in_shape_frames(point)) - self.sizes).clip(min=0)
        return float(np.linalg.norm(outside, axis=1).min())

    def depth(
        self, pose: Doubles, intrinsics: Doubles, height: int, width: int
    ) -> Float[np.ndarray, "height width"]:
        """Exact z-depth at the pixels' centres; infinite where there is nothing."""
        return self._trace(pose, intrinsics, height, width)[1]

    def radiance(
        self, pose: Doubles, intrinsics: Doubles, height: int, width: int
    ) -> Float[np.ndarray, "height width 3"]:
        """Linear colour, from 2 x 2 rays a pixel."""
        intrinsics = np.diag([2.0, 2.0, 1.0]) @ intrinsics
        rays, depth, owner = self._trace(pose, intrinsics, 2 * height, 2 * width)
        image = np.zeros((*depth.shape, 3), np.float32)
        lights = self._in_shape_frames(self.world.light)
        optics = (float(intrinsics[0, 0]), float(self.world.ambient), float(self.world.reach))
        surfaces = (self.sizes, lights, self.materials, texture_bank())
        _shade(self.kinds, *rays, *surfaces, depth, owner, optics, image)
        rows = image[::2] + image[1::2]
        return (rows[:, ::2] + rows[:, 1::2]) / 4

    def _in_shape_frames(self, point: Doubles) -> Doubles:
        return np.einsum("sij,si->sj", self.rotations, point - self.centres, order="C")

    def _trace(
        self, pose: Doubles, intrinsics: Doubles, height: int, width: int
    ) -> tuple[tuple[Doubles, Doubles], Floats, Integers]:
        to_local = self.rotations.transpose(0, 2, 1) @ (pose[:3, :3] @ np.linalg.inv(intrinsics))
        rays = self._in_shape_frames(pose[:3, 3]) / self.sizes, to_local / self.sizes[..., None]

        corners = intrinsics @ pose[:3, :3].T @ (self.corners - pose[:3, 3:])
        ahead = corners[:, 2] > 1e-6
        xy = corners[:, :2] / corners[:, 2:].clip(min=1e-6)
        boxes = np.concatenate([xy.min(2), xy.max(2) + 1], 1)
        boxes[~ahead.all(1)] = 0, 0, width, height
        boxes[~ahead.any(1)] = 0
        boxes = boxes.clip(0, [width, height] * 2).astype(np.int64)

        depth = np.full((height, width), np.inf, np.float32)
        owner = np.full((height, width), -1, np.int32)
        _cast(self.kinds, *rays, boxes, self.materials, texture_bank(), depth, owner)
        return rays, depth, owner
