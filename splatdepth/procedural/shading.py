"""The kernel that gives each ray's end its colour."""

import math

import numpy as np

from splatdepth.ops.cpu.runtime import Floats, Integers, kernel
from splatdepth.procedural.rays import Doubles, Triple, apply, dot, normal, texel_at, unit


@kernel
def shade(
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
    exposure: Floats,
    image: Floats,
) -> None:
    """Works in each shape's own frame, where `lights` holds the light's position.

    `exposure` is the share of the ambient light, and of the lamp's, that reaches each ray's end.
    """
    focal, ambient, reach = optics
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            shape, t = owner[row, column], depth[row, column]
            if shape < 0:
                continue
            d = apply(to_local[shape], column + 0.5, row + 0.5, 1.0)
            x = origins[shape, 0] + t * d[0]
            y = origins[shape, 1] + t * d[1]
            z = origins[shape, 2] + t * d[2]
            a, b, c = sizes[shape, 0], sizes[shape, 1], sizes[shape, 2]
            n = normal(kinds[shape], x, y, z)
            n, eye = unit(n[0] / a, n[1] / b, n[2] / c), unit(-d[0] * a, -d[1] * b, -d[2] * c)
            x, y, z = x * a, y * b, z * c
            facing = dot(n, eye)

            if abs(n[2]) >= max(abs(n[0]), abs(n[1])):
                u, v = x, y
            else:
                u, v = (z, y) if abs(n[0]) > abs(n[1]) else (x, z)
            density = materials[shape, 4]
            u, v = u * density + 61 * shape, v * density + 97 * shape
            footprint = density * t / (focal * math.sqrt(abs(facing) + 0.01))
            pattern = texel_at(bank, int(materials[shape, 3]), u, v, footprint)
            stain = texel_at(bank, int(materials[shape, 6]), 0.17 * v, 0.17 * u, 0.17 * footprint)

            to_light = (lights[shape, 0] - x, lights[shape, 1] - y, lights[shape, 2] - z)
            strength = 1 / (1 + dot(to_light, to_light) / reach**2)
            to_light = unit(to_light[0], to_light[1], to_light[2])
            lit = dot(n, to_light) * math.copysign(1.0, facing)
            open_air, in_sight = exposure[row, column, 0], exposure[row, column, 1]
            light = ambient * (1 + 0.4 * lit) * open_air + 1.5 * strength * max(lit, 0.0) * in_sight
            light += materials[shape, 9] * (1 - light)
            halfway = unit(eye[0] + to_light[0], eye[1] + to_light[1], eye[2] + to_light[2])
            shine = materials[shape, 8] * dot(n, halfway) ** 48 * in_sight
            for k in range(3):
                tint = pattern[k] + materials[shape, 10] * (pattern[1] - pattern[k])
                variation = materials[shape, 5] * tint + materials[shape, 7] * stain[1]
                colour = materials[shape, k] * math.exp(np.float32(variation))
                image[row, column, k] = colour * light + shine
