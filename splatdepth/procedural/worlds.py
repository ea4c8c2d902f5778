"""Rooms, landscapes, streets and table-top objects, each with a place to look from."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from splatdepth.procedural import props
from splatdepth.procedural.shapes import (
    BOX,
    CARD,
    CYLINDER,
    ELLIPSOID,
    Material,
    Rotation,
    Vector,
    World,
    log_uniform,
    random_material,
    turn,
)

FLAT = turn(0, np.pi / 2)
WALLS = [turn(1, quarter * np.pi / 2) for quarter in range(4)]
SKY_DISTANCE = 400.0


@dataclass(frozen=True)
class Viewpoint:
    position: Vector
    rotation: Rotation
    focal: float
    """In image sides."""
    orbits: bool = False
    """Whether other views should circle what this one looks at."""
    pan: float = 0.1
    """The usual turn from one end of a path to the other, in image sides."""


def aim(rng: Generator, yaw: float, pitch: float) -> Rotation:
    return turn(1, yaw) @ turn(0, -pitch) @ turn(2, rng.normal() * 0.04)


def scatter(world: World, rng: Generator, view: Viewpoint, count: int, reach: float) -> None:
    """Objects afloat in front of the camera: the cheapest source of occlusions."""
    for _ in range(count):
        distance = reach * rng.uniform(0.25, 1)
        ray = np.append(rng.uniform(-0.7, 0.7, 2) / view.focal, 1)
        size = distance / view.focal * log_uniform(rng, 0.025, 0.13)
        centre = view.position + view.rotation @ ray * distance
        props.clump(world, rng, centre, size, int(rng.integers(1, 4)))


def _decorate_wall(world: World, rng: Generator, facing: Rotation, half: Vector) -> None:
    """A wall with a skirting board, and pictures, windows, doors and pillars."""
    x, y, z = half
    world.add(CARD, facing @ [0, -y, z], [x, y, 1e-3], world.materials[0], facing)
    world.add(BOX, facing @ [0, 0, z], [x, 0.1, 0.02], world.materials[1], facing)
    for _ in range(rng.integers(1, 6)):
        size = np.array([*rng.uniform(0.12, 0.7, 2), log_uniform(rng, 0.01, 0.25)])
        centre = np.array([rng.uniform(-x, x), -rng.uniform(0.8, 2 * y - 0.3), z])
        material, choice = random_material(rng, blank=0.15), rng.random()
        if choice < 0.2:
            material = material._replace(red=1.5, green=1.5, blue=1.6, glow=1)
        elif choice < 0.4:
            size[1], centre[1] = 1, -1
        elif choice < 0.52:
            pillar = [size[0] / 2, y, rng.uniform(0.2, z / 1.5)]
            world.add(BOX, facing @ [centre[0], -y, z], pillar, world.materials[0], facing)
            continue
        world.add(BOX, facing @ centre, size, material, facing)
        frame = size + np.array([0.05, 0.05, -0.005])
        world.add(BOX, facing @ centre, frame, random_material(rng, blank=0.8), facing)


def room(rng: Generator) -> tuple[World, Viewpoint]:
    half = np.array([rng.uniform(1.8, 4.5), rng.uniform(1.2, 1.8), rng.uniform(2, 5.5)])
    light = half * [rng.uniform(-0.8, 0.8), -rng.uniform(1, 1.8), rng.uniform(-0.8, 0.8)]
    world = World(light, rng.uniform(0.2, 0.7), rng.uniform(1.5, 6))
    ground = [half[0], half[2], 1e-3]
    # The walls and skirting boards reuse these first two materials.
    world.add(CARD, [0, -2 * half[1] - 0.01, 0], ground, random_material(rng, blank=0.6), FLAT)
    world.add(CARD, [0, -2 * half[1], 0], ground, random_material(rng, blank=0.8), FLAT)
    world.add(CARD, [0, 0, 0], ground, random_material(rng, blank=0.15), FLAT)
    for quarter, facing in enumerate(WALLS):
        _decorate_wall(world, rng, facing, half[::-1] if quarter % 2 else half)
    for _ in range(int(half[0] * half[2] * rng.uniform(0.4, 1.8)) + 2):
        spot, choice = half * [rng.uniform(-1, 1), 0, rng.uniform(-1, 1)], rng.random()
        facing = WALLS[rng.integers(4)] if rng.random() < 0.7 else turn(1, rng.uniform(0, 7))
        if choice < 0.45:
            props.table(world, rng, spot, facing)
        elif choice < 0.85:
            props.block(world, rng, spot, facing, rng.uniform(0.15, [0.9, 0.7, 0.5]))
        else:
            props.plant(world, rng, spot, rng.uniform(0.6, 2))

    position = half * [rng.uniform(-0.8, 0.8), 0, rng.uniform(-0.9, -0.2)]
    position[1] = -rng.uniform(0.9, 1.8)
    yaw = np.arctan2(-position[0], half[2] / 2 - position[2]) + rng.normal() * 0.45
    focal = log_uniform(rng, 0.7, 1.1) if rng.random() < 0.6 else log_uniform(rng, 1.1, 1.9)
    view = Viewpoint(position, aim(rng, yaw, rng.normal(0.12, 0.16)), focal)
    scatter(world, rng, view, int(rng.choice([0, 0, 3, 10, 24])), 1.4 * half[2])
    return world, view


def outdoors(rng: Generator, soil_scale: float) -> tuple[World, Material]:
    """Sun, sky and flat ground, and the ground's material."""
    far = SKY_DISTANCE
    world = World(far * np.array([rng.normal(), -1, rng.normal()]), rng.uniform(0.3, 0.8), 3 * far)
    sky = random_material(rng, blank=0.7, scale=200)._replace(red=0.6, green=0.7, blue=1, glow=1)
    for facing in (*WALLS, FLAT):
        world.add(CARD, facing @ [0, 0, far], [far, far, 1e-3], sky, facing)
    soil = random_material(rng, blank=0.1, scale=soil_scale)
    world.add(CARD, [0, 0, 0], [far, far, 1e-3], soil, FLAT)
    return world, soil


def landscape(rng: Generator) -> tuple[World, Viewpoint]:
    aerial = rng.random() < 0.35
    world, soil = outdoors(rng, 8 if aerial else 2)
    grid, hilly = turn(1, rng.uniform(0, 7)), rng.random() < 0.5
    for _ in range(rng.integers(12, 60)):
        distance, choice = log_uniform(rng, 5, 80), rng.random()
        spot = distance * np.array([rng.uniform(-0.9, 0.9), 0, 1])
        if hilly and rng.random() < 0.55:
            world.add(ELLIPSOID, spot, distance * rng.uniform(0.03, [0.4, 0.2, 0.4]), soil, grid)
        elif choice < 0.6:
            props.block(world, rng, spot, grid, distance**0.7 * rng.uniform(0.08, 0.5, 3))
        elif choice < 0.88:
            props.plant(world, rng, spot, distance**0.5 * rng.uniform(0.4, 1.8))
        else:
            world.add(CYLINDER, spot, [0.08, rng.uniform(1, 6), 0.08], random_material(rng))
    if aerial:
        position, pitch = np.array([0, -rng.uniform(8, 30), 10]), rng.uniform(0.3, 1.5)
    else:
        position, pitch = np.array([0, -rng.uniform(1.2, 3), 0]), rng.normal(0.03, 0.13)
    view = Viewpoint(position, aim(rng, 0, pitch), log_uniform(rng, 0.8, 2.1))
    scatter(world, rng, view, int(rng.choice([0, 0, 4, 16])), 14)
    return world, view


def _roadside(world: World, rng: Generator, side: int) -> None:
    """A kerb with parked cars, then posts, hedges and trees, and houses behind them."""
    kerb = rng.uniform(2.5, 8)
    world.add(BOX, [side * (kerb + 2), 0, 50], [2, 0.12, 50], random_material(rng))
    for _ in range(rng.integers(9)):
        spot = np.array([side * rng.uniform(1.5, kerb + 3), 0, log_uniform(rng, 6, 60)])
        props.car(world, rng, spot, turn(1, rng.normal() * 0.1 + np.pi / 2 * (rng.random() < 0.2)))
    for _ in range(rng.integers(6, 22)):
        spot = np.array([side * (kerb + log_uniform(rng, 0.5, 20)), 0, log_uniform(rng, 7, 75)])
        choice = rng.random()
        if choice < 0.3:
            radius = log_uniform(rng, 0.04, 0.25)
            world.add(CYLINDER, spot, [radius, rng.uniform(1, 6), radius], random_material(rng))
        elif choice < 0.68:
            props.plant(world, rng, spot, log_uniform(rng, 1, 8))
        else:
            half = rng.uniform([0.1, 0.4, 1], [5, 4, 9])
            props.block(world, rng, spot + np.array([side * half[0], 0, 0]), WALLS[0], half)


def street(rng: Generator) -> tuple[World, Viewpoint]:
    """A crop from the wide picture that a car's camera takes."""
    world, _ = outdoors(rng, 2)
    for side in (-1, 1):
        _roadside(world, rng, side)
    rotation = turn(1, rng.uniform(-0.6, 0.6)) @ turn(0, -rng.uniform(0.02, 0.1))
    return world, Viewpoint(np.array([0, -1.65, 0]), rotation, rng.uniform(2.2, 3.8))


def still_life(rng: Generator) -> tuple[World, Viewpoint]:
    world = World(np.array([rng.normal() * 4, -5, -4]), rng.uniform(0.2, 0.7), 12)
    backing = random_material(rng, blank=0.3)
    if rng.random() < 0.25:
        backing = backing._replace(red=1e-3, green=1e-3, blue=1e-3, gloss=0)
    world.add(CARD, [0, 0.6, 0], [60, 60, 1e-3], backing, FLAT)
    for facing, distance in zip(WALLS, (log_uniform(rng, 0.8, 8), 20, 20, 20), strict=True):
        world.add(CARD, facing @ [0, 0, distance], [60, 60, 1e-3], backing, facing)
    props.clump(world, rng, np.zeros(3), rng.uniform(0.5, 0.9), int(rng.integers(3, 40)))
    for _ in range(rng.choice([0, 3, 12, 30])):
        spot = np.array([rng.normal(), 0.6, rng.normal(0.5, 0.7)])
        if rng.random() < 0.4:
            props.plant(world, rng, spot, rng.uniform(0.5, 1.8))
        else:
            props.clump(world, rng, spot - [0, rng.random(), 0], rng.uniform(0.1, 0.4), 3)
    focal = log_uniform(rng, 1, 3.3)
    rotation = aim(rng, rng.normal() * 0.35, rng.uniform(0.05, 0.9))
    position = -rotation[:, 2] * (0.7 + focal * rng.uniform(1.3, 2.4))
    if rng.random() < 0.2:
        rotation = rotation @ turn(2, rng.uniform(0, 7))
    return world, Viewpoint(position, rotation, focal, orbits=True)


def random_world(rng: Generator) -> tuple[World, Viewpoint]:
    return (room, landscape, still_life)[rng.choice(3, p=[0.56, 0.22, 0.22])](rng)
