"""Things to put in a world. Each stands at a spot on the ground, or hangs around a centre."""

import numpy as np
from numpy.random import Generator

from splatdepth.procedural.shapes import (
    BOX,
    CYLINDER,
    ELLIPSOID,
    FOLIAGE,
    Rotation,
    Vector,
    World,
    log_uniform,
    random_material,
    random_rotation,
)

_SOLIDS = (BOX, BOX, ELLIPSOID, ELLIPSOID, CYLINDER)


def clump(world: World, rng: Generator, centre: Vector, size: float, parts: int) -> None:
    """Solids and rods of one material that run into each other."""
    material = random_material(rng, scale=min(1.0, 3 * size) * max(1.0, size))
    for _ in range(parts):
        half = size * rng.uniform(0.2, 1, 3) * (1 if parts < 4 else log_uniform(rng, 0.2, 0.8))
        if rng.random() < 0.2:
            half = size * np.array([0.06, 1.5, 0.06]) * rng.uniform(0.5, 1.5)
        offset = size * rng.uniform(-0.7, 0.7, 3)
        world.add(_SOLIDS[rng.integers(5)], centre + offset, half, material, random_rotation(rng))


def plant(world: World, rng: Generator, spot: Vector, height: float) -> None:
    stem = height * np.array([0.025, 0.35, 0.025])
    world.add(CYLINDER, spot - [0, stem[1], 0], stem, random_material(rng))
    leaves = random_material(rng, blank=0, scale=height / 2)
    for _ in range(rng.integers(3, 10)):
        centre = spot + height * (rng.normal(size=3) * 0.15 - [0, 0.65, 0])
        half = height * rng.uniform(0.15, 0.35) * np.array([1, 1, 1e-3])
        world.add(FOLIAGE, centre, half, leaves, random_rotation(rng))


def table(world: World, rng: Generator, spot: Vector, facing: Rotation) -> None:
    """A table with things on it or, if small, a chair with a slatted back."""
    material, chair = random_material(rng), rng.random() < 0.5
    x, z = (0.22, 0.22) if chair else rng.uniform(0.3, 0.9, 2)
    height, leg = 0.45 if chair else rng.uniform(0.4, 0.9), rng.uniform(0.012, 0.04)

    def part(centre: list[float], half: list[float]) -> None:
        world.add(BOX, spot + facing @ centre, half, material, facing)

    part([0, -height, 0], [x, 0.025, z])
    for i, j in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        part([0.9 * i * x, -height / 2, 0.9 * j * z], [leg, height / 2, leg])
    if chair:
        part([0, -0.95, z], [x, 0.05, 0.02])
        for across in np.linspace(-x, x, rng.integers(2, 6)):
            part([across, -0.7, z], [leg, 0.25, 0.015])
        return
    for _ in range(rng.integers(4)):
        place = [rng.uniform(-x, x), -height - 0.08, rng.uniform(-z, z)]
        clump(world, rng, spot + facing @ place, rng.uniform(0.05, 0.15), 1)


def block(world: World, rng: Generator, spot: Vector, facing: Rotation, half: Vector) -> None:
    """A cupboard, a bed, a car or a building: a box with panels and ledges on it."""
    scale = max(1.0, float(half.min()))
    centre = spot - [0, half[1], 0]
    world.add(BOX, centre, half, random_material(rng, scale=scale), facing)
    trim = random_material(rng, scale=scale)
    for _ in range(rng.integers(6)):
        size, axis = half * rng.uniform(0.08, 0.5, 3), rng.integers(3)
        offset = (half - size) * rng.uniform(-1, 1, 3)
        offset[axis] = half[axis] * rng.choice([-1, 1])
        size[axis] *= log_uniform(rng, 0.03, 1)
        kind = BOX if rng.random() < 0.75 else ELLIPSOID
        world.add(kind, centre + facing @ offset, size, trim, facing)


def car(world: World, rng: Generator, spot: Vector, facing: Rotation) -> None:
    paint, size = random_material(rng, blank=0.7), rng.uniform(0.85, 1.25, 3)
    dark = random_material(rng, blank=0.5)._replace(red=0.03, green=0.03, blue=0.04)
    parts = (
        (BOX, [0, -0.6, 0], [0.85, 0.32, 2], paint),
        (ELLIPSOID, [0, -0.9, -0.2], [0.82, 0.6, 1.5], dark if rng.random() < 0.6 else paint),
        (BOX, [0, -0.15, 0], [0.8, 0.15, 1.5], dark),
    )
    for kind, centre, half, material in parts:
        world.add(kind, spot + facing @ (size * centre), size * half, material, facing)
