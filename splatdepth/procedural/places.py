"""House fronts, crowded tables and thickets, and the mix of worlds that is trained on."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from splatdepth.procedural import furniture, props, worlds
from splatdepth.procedural.furniture import Spot
from splatdepth.procedural.interiors import hall, home, line_up
from splatdepth.procedural.shapes import (
    BOX,
    CARD,
    CYLINDER,
    ELLIPSOID,
    FOLIAGE,
    Material,
    World,
    everyday_material,
    log_uniform,
    random_material,
    random_rotation,
    turn,
)
from splatdepth.procedural.worlds import FLAT, Viewpoint, aim


def _house_front(at: Spot, rng: Generator, length: float) -> None:
    """Rows of windows that are all alike, which mislead a matcher."""
    stone, trim, glass = (everyday_material(rng, blank=b, scale=1.5) for b in (0.2, 0.5, 0.5))
    storeys = rng.integers(1, 5)
    pitch, wide, tall, proud = rng.uniform([2, 0.8, 1.1, 0.05], [3.5, 1.4, 2, 0.3])
    at.add(stone, (0, 0, -8), (length, 3.2 * storeys + 0.5, 8))
    roof = turn(0, rng.uniform(0.4, 0.8))
    at.add(
        everyday_material(rng, blank=0.1),
        (0, 3.2 * storeys + 1.7, -5),
        (length, 0.3, 6),
        BOX,
        roof.T,
    )
    for up in 3.2 * np.arange(storeys):
        at.add(trim, (0, up + 3.1, 0), (length, 0.2, proud))
        for x in np.arange(0.5, length - wide, pitch):
            at.add(trim, (x - 0.12, up + 0.8, 0), (wide + 0.24, tall + 0.24, 0.04))
            at.add(glass, (x, up + 0.92, 0), (wide, tall, 0.05))
            at.add(trim, (x + wide / 2 - 0.04, up + 0.9, 0), (0.08, tall, 0.08))
            at.add(trim, (x - 0.15, up + 0.75, 0), (wide + 0.3, 0.1, proud))
    if rng.random() < 0.5:
        porch = at.moved(rng.uniform(0.2, 0.6) * length)
        wide = rng.uniform(2, 5)
        deep = rng.uniform(1, 3)
        porch.add(trim, (0, 2.9, 0), (wide, 0.4, deep))
        furniture.railing(porch.moved(0, 3.3, deep - 0.9), rng)
        for x in np.linspace(0, wide - 0.3, rng.integers(2, 5)):
            porch.add(trim, (x, 0, deep - 0.35), (0.3, 2.9, 0.3), CYLINDER)


def yard(rng: Generator) -> tuple[World, Viewpoint]:
    world, _ = worlds.outdoors(rng, 1.5)
    away, length = log_uniform(rng, 6, 25), rng.uniform(10, 26)
    front = Spot(world, np.array([0, 0, away]), turn(1, rng.normal() * 0.5)).moved(-length / 2)
    _house_front(front, rng, length)
    if rng.random() < 0.5:
        _house_front(front.moved(length * rng.uniform(0.7, 1), yaw=np.pi / 2), rng, 10)
    for _ in range(rng.integers(2, 22)):
        spot = front.moved(
            rng.uniform(-0.3, 1.3) * length, 0, rng.uniform(0.5, 0.75 * away), rng.normal()
        )
        choice = rng.random()
        if choice < 0.55:
            props.plant(world, rng, spot.origin, log_uniform(rng, 0.8, 7))
        elif choice < 0.75:
            props.clump(
                world, rng, spot.point(0, 0.5, 0), rng.uniform(0.3, 1), int(rng.integers(2, 20))
            )
        elif choice < 0.85:
            props.car(world, rng, spot.origin, spot.facing)
        else:
            (furniture.table, furniture.railing)[rng.integers(2)](spot, rng)
    world.shadowed = (-14, -12, 0), (14, 0, away + 6)
    position = np.array([0, -rng.uniform(1.3, 2.5), 0])
    rotation = aim(rng, 0, rng.normal(-0.05, 0.15))
    return world, Viewpoint(position, rotation, log_uniform(rng, 0.8, 1.8), rng.random() < 0.4)


def crowded_table(rng: Generator) -> tuple[World, Viewpoint]:
    """Things in rows before a wall, or a thicket of leaves, from close by."""
    world = World(np.array([rng.normal() * 5, -6, -7]), rng.uniform(0.3, 1), 20, floor=0)
    world.shadowed = (-2, -2.5, -1), (2, 0, 2.5)
    world.polish = float(rng.choice([0, 0, 0.5]))
    back, leafy = rng.uniform(0.8, 2.5), rng.random() < 0.35
    world.add(CARD, [0, 0, 0], [30, 30, 1e-3], everyday_material(rng, blank=0.2), FLAT)
    wall = Spot(world, np.array([0, 0, back]), turn(1, rng.normal() * 0.3)).moved(-2)
    wall.add(random_material(rng, blank=0.4), (-20, 0, -0.1), (44, 5, 0.1))
    line_up(wall, rng, 4 * (rng.random() < 0.4), np.array([2, 0, 3, 1, 0, 1, 1, 2]) / 10)
    leaves = [random_material(rng, blank=0.3, scale=0.5) for _ in range(3)]
    for _ in range(rng.integers(8, 45)):
        spot, size = rng.uniform([-1.6, 0, -0.6], [1.6, 0, back]), log_uniform(rng, 0.08, 0.45)
        if leafy:
            for _ in range(rng.integers(2, 12)):
                half = size * rng.uniform(0.2, 1, 3) * [1, 0.6, 0.03]
                kind = int(rng.choice([FOLIAGE, ELLIPSOID]))
                centre = spot + rng.normal([0, -0.8, 0], [0.2, 0.45, 0.2])
                world.add(kind, centre, half, leaves[rng.integers(3)], random_rotation(rng))
        elif rng.random() < 0.5:
            props.clump(
                world, rng, spot - [0, size * rng.uniform(0.6, 2), 0], size, int(rng.integers(1, 9))
            )
        else:
            half = size * rng.uniform([0.1, 0.4, 0.1], [1, 2.2, 1])
            kind = (BOX, CYLINDER, ELLIPSOID)[rng.integers(3)]
            material = random_material(rng, scale=0.6)
            world.add(kind, spot - [0, half[1], 0], half, material, turn(1, rng.normal()))
    focal, rotation = log_uniform(rng, 1.1, 3), aim(rng, rng.normal() * 0.15, rng.uniform(0, 0.55))
    position = [0, -0.6, 0.4] - rotation[:, 2] * (0.6 + focal * rng.uniform(1, 1.9))
    return world, Viewpoint(position, rotation, focal, rng.random() < 0.4)


def _toned_down(world: World, rng: Generator) -> None:
    """Real things are seldom as gaudy as random ones."""
    muted = rng.uniform(0, 1.3)
    world.materials = [each._replace(muted=min(muted, 1)) for each in world.materials]


def sunny_street(rng: Generator) -> tuple[World, Viewpoint]:
    world, view = worlds.street(rng)
    _toned_down(world, rng)
    return replace(world, shadowed=((-20, -8, 2), (20, 0, 45))), view


def varied_world(rng: Generator) -> tuple[World, Viewpoint]:
    """What the shipped models are trained on."""
    kinds = (home, hall, yard, crowded_table, worlds.room, worlds.landscape, worlds.still_life)
    kind = kinds[rng.choice(len(kinds), p=[0.44, 0.11, 0.09, 0.12, 0.05, 0.09, 0.1])]
    world, view = kind(rng)
    if world.shadowed is None:
        _toned_down(world, rng)
    if kind is worlds.landscape:
        world.shadowed = (-25, -12, 2), (25, 0, 50)
    if kind is worlds.still_life:
        world.shadowed = (-2, -1.5, -2), (2, 0.6, 2)
        if rng.random() < 0.3:  # blank surroundings, which have no shading either
            grey = float(rng.choice([0.002, 1.5]))
            blank = Material(grey, grey, grey, 0, 1, 0, 0, 0, gloss=0, glow=1)
            world.materials[:5] = [blank] * 5
    return world, view
