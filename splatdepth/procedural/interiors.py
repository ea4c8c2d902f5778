"""Furnished homes and halls."""

from itertools import product

import numpy as np
from numpy.random import Generator

from splatdepth.procedural import furniture
from splatdepth.procedural.furniture import Spot
from splatdepth.procedural.shapes import (
    BOX,
    CARD,
    CYLINDER,
    ELLIPSOID,
    Material,
    World,
    everyday_material,
    log_uniform,
    turn,
)
from splatdepth.procedural.worlds import FLAT, WALLS, Viewpoint, aim, scatter


def _paint(rng: Generator, blank: float) -> Material:
    material = everyday_material(rng, blank=blank)
    colour = np.array(material[:3])
    if rng.random() < 0.88:
        colour = rng.uniform(0.45, 0.9) * (colour / colour.max()) ** rng.uniform(0.2, 0.8)
    return material.tinted(colour)._replace(gloss=material.gloss / 4)


def line_up(
    wall: Spot, rng: Generator, length: float, tastes: np.ndarray, *, walled: bool = True
) -> None:
    """Furniture in a row, and what hangs on the wall behind it."""
    hanging = [(furniture.HANGING, None, 1.6)] if walled else []
    for pieces, odds, gap in [(furniture.STANDING, tastes, 0.9 if walled else 0.4), *hanging]:
        at = gap * rng.random()
        while at < length - 0.7:
            at += pieces[rng.choice(len(pieces), p=odds)](wall.moved(at), rng)
            at += 2 * gap * rng.random() ** 2


def _partition(
    at: Spot, rng: Generator, size: tuple[float, float], paint: Material, trim: Material
) -> float:
    """A wall across the home. Returns where the middle of its opening is."""
    length, height = size
    wide = rng.uniform(0.8, 1.1) if rng.random() < 0.5 else rng.uniform(1.2, 2.6)
    left = rng.uniform(0, length - wide)
    at.add(paint, (-0.1, 0, -0.12), (left + 0.1, height, 0.12))
    at.add(paint, (left + wide, 0, -0.12), (length - left - wide + 0.1, height, 0.12))
    at.add(paint, (left, 2.08, -0.12), (wide, height - 2.08, 0.12))
    if rng.random() < 0.6:
        for x in (left - 0.07, left + wide - 0.01):
            at.add(trim, (x, 0, -0.14), (0.08, 2.08, 0.16))
        at.add(trim, (left - 0.07, 2.07, -0.14), (wide + 0.14, 0.08, 0.16))
    if wide < 1.1 and rng.random() < 0.5:
        furniture.door(at.moved(left, 0, -0.1, -rng.uniform(1.2, 2.4)), rng)
    tastes = np.array([3, 1, 2, 1, 0, 0, 0, 2]) / 9
    line_up(at, rng, left - 0.5, tastes)
    line_up(at.moved(left + wide), rng, length - left - wide, tastes)
    return left + wide / 2


def _ceiling_fittings(ceiling: Spot, rng: Generator, width: float, length: float) -> None:
    lamp, beam = furniture.glowing(rng, 3), everyday_material(rng)
    for _ in range(rng.integers(7)):
        spot = ceiling.moved(rng.uniform(0, width), 0, rng.uniform(0, length))
        drop = rng.choice([0, 0, 0.3, 0.7])
        size = rng.uniform(0.1, 0.4)
        spot.add(beam, (-0.01, -drop - 0.01, -0.01), (0.02, drop + 0.01, 0.02))
        spot.add(lamp, (-size / 2, -drop - 0.06, -size / 2), (size, 0.12, size), ELLIPSOID)
        for blade in range(3 * (drop == 0.3 and rng.random() < 0.5)):
            spot.add(beam, (-0.6, -0.2, -0.06), (1.2, 0.02, 0.12), BOX, turn(1, blade * 1.05))
    for z in np.arange(rng.random(), length, rng.uniform(0.8, 3)) if rng.random() < 0.2 else ():
        ceiling.add(beam, (0, -0.2, z), (width, 0.2, 0.15))


def home(rng: Generator) -> tuple[World, Viewpoint]:
    """A furnished room, or two with a way between them."""
    x, height, z = rng.uniform(1.4, 3.4), rng.uniform(2.35, 3.2), log_uniform(rng, 1.9, 5.5)
    lamp = np.array([x, -height, z]) * rng.uniform([-0.8, 0.55, -0.6], [0.8, 0.85, 0.8])
    world = World(lamp, log_uniform(rng, 0.35, 1.6), rng.uniform(1.5, 6), floor=0)
    world.shadowed = (-x, -height, -z), (x, 0, z)
    world.polish = float(rng.choice([0, rng.random()]))
    paint, trim = _paint(rng, 0.85), _paint(rng, 1)
    world.add(CARD, [0, 0, 0], [x, z, 1e-3], everyday_material(rng, blank=0.15), FLAT)
    world.add(CARD, [0, -height, 0], [x, z, 1e-3], _paint(rng, 0.9)._replace(glow=0.3), FLAT)
    tastes = rng.dirichlet([1, 0.4, 0.6, 0.7, 0.3, 0.8, 0.15, 0.8])
    for quarter, facing in enumerate(WALLS):
        along, away = (z, x) if quarter % 2 else (x, z)
        wall = Spot(world, facing @ [-along, 0, away], facing)
        wall.add(
            paint if rng.random() < 0.85 else _paint(rng, 0.3),
            (0, 0, -0.1),
            (2 * along, height, 0.1),
        )
        for up in (0, height - 0.09, 0.9)[: rng.choice([1, 1, 2, 3])]:
            wall.add(trim, (0, up, 0), (2 * along, 0.09, 0.02))
        if rng.random() < 0.35:  # a chimney breast, or another room's corner
            wide, deep = rng.uniform(0.3, 0.8) * along, rng.uniform(0.2, 0.6) * away
            wall.add(
                paint, (rng.choice([0, 0.4, 1]) * (2 * along - wide), 0, 0), (wide, height, deep)
            )
        if quarter != 2:  # which is behind the camera
            line_up(wall, rng, 2 * along, tastes)
    back = Spot(world, np.array([-x, 0, z]), WALLS[0])
    _ceiling_fittings(back.moved(0, height), rng, 2 * x, 2 * z)
    for _ in range(rng.poisson(x * z * rng.uniform(0.05, 0.5))):
        yaw = float(rng.integers(4) * np.pi / 2 + rng.choice([0, 0, rng.normal()]))
        spot = back.moved(rng.uniform(0.3, 2 * x - 0.3), 0, rng.uniform(0.8, 1.7 * z), yaw)
        if rng.random() < 0.3:
            rug = rng.uniform(1, 2.5), 0.012, rng.uniform(1, 2.5)
            spot.add(everyday_material(rng, blank=0.1), (-0.4, 0, -0.4), rug)
        pieces = (furniture.table,) * 4 + furniture.STANDING[:4] + (furniture.pile,)
        pieces[rng.integers(len(pieces))](spot, rng)

    position = np.array([x, -1, z]) * rng.uniform([-0.75, 1, -0.9], [0.75, 1.75, 0.1])
    yaw = np.arctan2(-position[0], z / 2 - position[2]) + rng.normal() * 0.5
    if z > 2.6 and rng.random() < 0.55:
        across = back.moved(0, 0, z * rng.uniform(0.7, 1.4))
        opening = across.point(_partition(across, rng, (2 * x, height), paint, trim), 0, 0)
        if rng.random() < 0.6:
            position[::2] = opening[::2] + rng.uniform([-0.5, -2.2], [0.5, -0.3])
            position = position.clip([0.3 - x, -2, 0.3 - z], [x - 0.3, 0, z])
            yaw = rng.normal() * 0.4
    focal = log_uniform(rng, 0.7, 1.1) if rng.random() < 0.7 else log_uniform(rng, 1.1, 1.7)
    view = Viewpoint(position, aim(rng, yaw, rng.normal(0.12, 0.14)), focal, pan=0.17)
    scatter(world, rng, view, int(rng.choice([0, 0, 0, 0, 0, 8])), z)
    return world, view


def hall(rng: Generator) -> tuple[World, Viewpoint]:
    """A shop, a library or an office: rows of furniture, under rows of lamps."""
    x, height, z = rng.uniform(3, 7), rng.uniform(2.7, 4.5), rng.uniform(4, 9)
    lamp = np.array([x, -height, z]) * rng.uniform([-0.5, 0.8, -0.7], [0.5, 0.9, 0.3])
    world = World(lamp, log_uniform(rng, 0.7, 2), rng.uniform(4, 12), floor=0)
    world.shadowed = (-x, -height, -z), (x, 0, z)
    world.polish = float(rng.choice([0, rng.random()]))
    paint, light = _paint(rng, 0.7), furniture.glowing(rng, 3)
    world.add(CARD, [0, 0, 0], [x, z, 1e-3], everyday_material(rng, blank=0.3), FLAT)
    world.add(CARD, [0, -height, 0], [x, z, 1e-3], _paint(rng, 0.4), FLAT)
    tastes = rng.dirichlet([0.2, 0.1, 1, 0.1, 0.01, 0.8, 0.01, 0.3])
    for quarter, facing in enumerate(WALLS):
        along, away = (z, x) if quarter % 2 else (x, z)
        wall = Spot(world, facing @ [-along, 0, away], facing)
        wall.add(paint, (0, 0, -0.1), (2 * along, height, 0.1))
        line_up(wall, rng, 2 * along * (quarter != 2), tastes)
    corner, pitch = Spot(world, np.array([-x, 0, z]), WALLS[0]), rng.uniform(1.8, 4, 2)
    lit, pillars = (rng.uniform(0.15, 0.6), 0.08, rng.uniform(0.15, 1.5)), rng.uniform(0, 0.3)
    for across, out in product(np.arange(1, 2 * x, pitch[0]), np.arange(1, 2 * z, pitch[1])):
        corner.add(light, (across, height - 0.1, out), lit)
        if rng.random() < pillars:
            corner.add(
                paint, (across, 0, out), (0.45, height, 0.45), int(rng.choice([BOX, CYLINDER]))
            )

    # The camera stands in an aisle, and looks along it or across the rows.
    position, lengthwise = np.array([0, -rng.uniform(1.1, 1.7), 0.8 - z]), rng.random() < 0.6
    for side, row in product((-1, 1), range(rng.integers(1, 4))):
        offset, start = rng.uniform(0.5, 1.5), rng.uniform(1.5, 3.5) - z
        if lengthwise:
            origin = [side * (offset + 0.6 + row * pitch[0]), 0, start if side < 0 else start + 6]
            facing, length = WALLS[side], 6.0
        else:
            origin = [offset if side > 0 else -offset - 3.5, 0, start + 1.5 + row * pitch[1]]
            facing, length = WALLS[0], 3.5
        line_up(Spot(world, np.array(origin), facing), rng, length, tastes, walled=False)
    rotation = aim(rng, rng.normal() * 0.35, rng.normal(0.1, 0.1))
    return world, Viewpoint(position, rotation, log_uniform(rng, 0.75, 1.3))
