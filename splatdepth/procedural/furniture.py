"""What homes are furnished with. Each piece is built at a `Spot`, and returns its width."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from splatdepth.procedural import props
from splatdepth.procedural.shapes import (
    BOX,
    CYLINDER,
    ELLIPSOID,
    UPRIGHT,
    Material,
    Rotation,
    Vector,
    World,
    everyday_material,
    log_uniform,
    random_material,
    turn,
)


@dataclass(frozen=True)
class Spot:
    """A place with its back to a wall, in which lengths run right, up, and out into the room."""

    world: World
    origin: Vector
    facing: Rotation

    def point(self, right: float, up: float, out: float) -> Vector:
        return self.origin + self.facing @ (right, -up, -out)

    def moved(self, right: float, up: float = 0, out: float = 0, yaw: float = 0) -> "Spot":
        facing = self.facing @ turn(1, yaw) if yaw else self.facing
        return Spot(self.world, self.point(right, up, out), facing)

    def add(
        self,
        material: Material,
        corner: tuple[float, float, float],
        size: tuple[float, float, float],
        kind: int = BOX,
        tilt: Rotation = UPRIGHT,
    ) -> None:
        (x, y, z), (a, b, c) = corner, (side / 2 for side in size)
        centre: ArrayLike = self.point(x + a, y + b, z + c)
        self.world.add(kind, centre, (a, b, c), material, self.facing @ tilt)


Piece = Callable[[Spot, Generator], float]


def glowing(rng: Generator, strength: float) -> Material:
    colour = strength * np.exp(rng.normal() * np.array([0.15, 0, -0.2]))
    return random_material(rng, blank=0.5).tinted(colour)._replace(glow=1)


def things(on: Spot, rng: Generator, width: float, deep: float) -> None:
    """Bottles, boxes, bowls, screens and lamps, on a surface of that size."""
    for _ in range(int(width * rng.uniform(0, 6))):
        here = on.moved(rng.uniform(0, width - 0.1), 0, rng.uniform(0, deep * 0.7))
        choice = rng.random()
        material, (a, b, c) = everyday_material(rng, scale=0.3), rng.uniform(0.05, 0.28, 3)
        if choice < 0.12:
            here.add(material, (0.08, 0, 0.08), (a / 4, 0.4, a / 4), CYLINDER)
            shade = glowing(rng, 1.5) if rng.random() < 0.5 else everyday_material(rng)
            here.add(shade, (-0.05, 0.3, -0.05), (0.3, 0.22, 0.3), CYLINDER)
        elif choice < 0.2:
            here.add(material, (0.2, 0, 0), (0.1, 0.2, 0.05))
            here.add(everyday_material(rng), (0, 0.1, 0.05), (0.4 + a, 0.25 + b, 0.03))
        elif choice < 0.27:
            props.plant(on.world, rng, here.origin, 0.25 + a)
        elif choice < 0.55:
            here.add(material, (0, 0, 0), (a / 2, b, a / 2), CYLINDER)
        else:
            kind = BOX if choice < 0.85 else ELLIPSOID
            here.add(material, (0, 0, 0), (a, b * rng.random(), c), kind, turn(1, rng.normal()))


def _fronted(at: Spot, rng: Generator, material: Material, size: tuple[float, ...]) -> None:
    """A cupboard with doors or drawers, and their handles."""
    (width, height, deep), handle = size, everyday_material(rng, blank=1)
    at.add(material, (0, 0, 0), (width, height, deep))
    columns, rows = max(round(width / rng.uniform(0.35, 0.8)), 1), int(rng.choice([1, 1, 2, 4]))
    a, b = width / columns, height / rows
    at.add(
        material.tinted(rng.uniform(0.4, 1) * np.array(material[:3])),
        (0.01, 0.01, deep),
        (width - 0.02, height - 0.02, 0.004),
    )
    for x, y in ((a * i, b * j) for i in range(columns) for j in range(rows)):
        at.add(material, (x + 0.015, y + 0.015, deep), (a - 0.03, b - 0.03, 0.02))
        at.add(handle, (x + a / 2 - 0.04, y + 0.7 * b, deep), (0.08, 0.02, 0.05))


def cupboard(at: Spot, rng: Generator) -> float:
    width, height, deep = rng.uniform([0.4, 0.5, 0.35], [1.6, 1.2 + (rng.random() < 0.4), 0.65])
    _fronted(at, rng, everyday_material(rng), (width, height, deep))
    things(at.moved(0, height), rng, width, deep)
    return width


def kitchen(at: Spot, rng: Generator) -> float:
    width, wood = rng.uniform(1, 2.8), everyday_material(rng)
    _fronted(at.moved(0, 0.1), rng, wood, (width, 0.76, 0.58))
    at.add(everyday_material(rng, blank=0.2)._replace(gloss=0.4), (0, 0.86, 0), (width, 0.04, 0.63))
    at.add(everyday_material(rng, blank=0.2), (0, 0.9, 0), (width, 0.5, 0.02))
    things(at.moved(0, 0.9), rng, width, 0.6)
    if rng.random() < 0.8:
        _fronted(at.moved(0, 1.4), rng, wood, (width * rng.uniform(0.5, 1), 0.75, 0.33))
    return width


def shelves(at: Spot, rng: Generator) -> float:
    width, deep, pitch = rng.uniform([0.6, 0.22, 0.27], [1.8, 0.45, 0.45])
    wood = everyday_material(rng)
    count = rng.integers(2, 2.3 / pitch + 1)
    books = rng.random() < 0.7
    covers = [(random_material, everyday_material)[i % 2](rng, scale=0.3) for i in range(8)]
    at.add(wood, (0, 0, 0), (width, count * pitch, 0.02))
    for x in (0, width - 0.03):
        at.add(wood, (x, 0, 0), (0.03, count * pitch, deep))
    for level in range(count + 1):
        at.add(wood, (0, level * pitch, 0), (width, 0.03, deep))
        if not books or level == count:
            things(at.moved(0, level * pitch + 0.03), rng, width, deep / 2)
            continue
        edges = np.sort(rng.uniform(0.03, width - 0.03, int(9 * width)))
        for left, right, (a, b, c) in zip(
            edges, edges[1:], rng.random((len(edges), 3)), strict=False
        ):
            if c < 0.8:
                size = right - left, pitch * (0.5 + 0.35 * a), deep * (0.6 + 0.35 * b)
                at.add(covers[int(c * 10)], (left, level * pitch + 0.03, 0), size)
    return width


def _padded(
    at: Spot, material: Material, corner: tuple[float, ...], size: tuple[float, ...]
) -> None:
    """A box that bulges."""
    (x, y, z), (a, b, c) = corner, size
    at.add(material, (x, y, z), (a, b, c))
    at.add(material, (x - 0.03, y - 0.1 * b, z - 0.1 * c), (a + 0.06, 1.3 * b, 1.25 * c), ELLIPSOID)


def _cushions(at: Spot, rng: Generator, width: float) -> None:
    for _ in range(rng.integers(5)):
        cloth, tilt = everyday_material(rng, blank=0.3), turn(0, -rng.uniform(0.2, 1.2))
        at.add(cloth, (rng.uniform(0, width - 0.4), 0, 0), (0.55, 0.45, 0.2), ELLIPSOID, tilt)


def sofa(at: Spot, rng: Generator) -> float:
    seats, cloth, arm = rng.integers(1, 4), everyday_material(rng), rng.uniform(0.1, 0.25)
    for x in arm + 0.62 * np.arange(seats):
        _padded(at, cloth, (x, 0.06, 0.1), (0.6, 0.36, 0.8))
        _padded(at, cloth, (x, 0.3, 0.03), (0.6, 0.55, 0.25))
    for x in (0, arm + 0.62 * seats):
        _padded(at, cloth, (x, 0.04, 0.03), (arm, 0.56, 0.85))
    _cushions(at.moved(arm, 0.42, 0.3), rng, 0.62 * seats)
    return float(2 * arm + 0.62 * seats)


def bed(at: Spot, rng: Generator) -> float:
    width, height, wood = rng.uniform(1, 1.9), rng.uniform(0.4, 0.6), everyday_material(rng)
    at.add(wood, (0, 0, 0), (width, rng.uniform(0.8, 1.4), 0.07))
    at.add(wood, (0.03, 0, 0), (width - 0.06, rng.uniform(0.2, 0.6), 2.05))
    _padded(at, everyday_material(rng, blank=0.2), (0, 0.15, 0.1), (width, height - 0.15, 1.9))
    _cushions(at.moved(0, height - 0.05, 0.2), rng, width)
    return width


def _legs(at: Spot, material: Material, size: tuple[float, float, float], thick: float) -> None:
    width, height, deep = size
    for x, z in ((0, 0), (width - thick, 0), (0, deep - thick), (width - thick, deep - thick)):
        at.add(material, (x, 0, z), (thick, height, thick))
    at.add(material, (-0.02, height, -0.02), (width + 0.04, 0.04, deep + 0.04))


def chair(at: Spot, material: Material, slats: int) -> None:
    """With no slats it is an office chair."""
    if slats:
        _legs(at, material, (0.42, 0.43, 0.42), 0.035)
        at.add(material, (0, 0.88, 0), (0.42, 0.08, 0.035))
        for x in np.linspace(0, 0.39, slats):
            at.add(material, (x, 0.45, 0), (0.03, 0.45, 0.025))
        return
    _padded(at, material, (0, 0.42, 0), (0.46, 0.08, 0.46))
    _padded(at, material, (0.02, 0.6, -0.04), (0.42, 0.42, 0.07))
    at.add(material, (0.2, 0.05, 0.2), (0.06, 0.4, 0.06), CYLINDER)
    for spoke in range(3):
        at.add(material, (-0.07, 0.04, 0.21), (0.6, 0.04, 0.04), BOX, turn(1, spoke * np.pi / 3))


def table(at: Spot, rng: Generator) -> float:
    width, deep, low = rng.uniform(0.7, 1.9), rng.uniform(0.55, 1), rng.random() < 0.25
    height, seat = 0.4 if low else 0.72, everyday_material(rng)
    slats = int(rng.choice([0, 0, 2, 4, 6]))
    _legs(at, everyday_material(rng), (width, height, deep), rng.uniform(0.03, 0.08))
    things(at.moved(0, height + 0.04), rng, width, deep)
    for x in () if low else np.arange(0.1, width - 0.4, 0.6):
        for place in (at.moved(x, 0, -0.3), at.moved(x + 0.42, 0, deep + 0.3, np.pi)):
            if rng.random() < 0.6:
                chair(place.moved(0, yaw=rng.normal() * 0.25), seat, slats)
    return width


def railing(at: Spot, rng: Generator) -> float:
    width, material, rise = rng.uniform(1, 3), everyday_material(rng), rng.choice([0, 0.7])
    for x in np.arange(0, width, log_uniform(rng, 0.1, 0.25)):
        at.add(material, (x, rise * x, 0.85), (0.03, 0.9, 0.03))
    length, tilt = width * np.hypot(1, rise), turn(2, -np.arctan(rise))
    corner = (width - length) / 2, 0.88 + rise * width / 2, 0.83
    at.add(material, corner, (length, 0.06, 0.07), BOX, tilt)
    for x in np.arange(0, width, 0.26) if rise else ():
        at.add(material, (x, 0, 0), (0.26, rise * x + 0.18, 0.9))
    return width


def pile(at: Spot, rng: Generator) -> float:
    """A plant, or boxes and bags."""
    if rng.random() < 0.5:
        at.add(everyday_material(rng), (0.1, 0, 0.15), (0.3, 0.3, 0.3), CYLINDER)
        props.plant(at.world, rng, at.point(0.25, 0.1, 0.3), rng.uniform(0.6, 1.8))
        return 0.5
    for level in range(rng.integers(1, 4)):
        size, kind = rng.uniform(0.25, 0.6, 3), (BOX, BOX, CYLINDER, ELLIPSOID)[rng.integers(4)]
        at.add(
            everyday_material(rng), (0, 0.25 * level, 0), tuple(size), kind, turn(1, rng.normal())
        )
    return 0.6


def window(at: Spot, rng: Generator) -> float:
    width, height, sill = rng.uniform([0.7, 0.9, 0.3], [2, 1.3, 1.05])
    paint = everyday_material(rng, blank=1)
    at.add(glowing(rng, log_uniform(rng, 0.7, 5)), (0, sill, 0), (width, height, 0.02))
    bars = log_uniform(rng, 0.015, 0.07)
    for x in np.linspace(0, width, rng.integers(2, 7)):
        at.add(paint, (x - bars / 2, sill, 0), (bars, height, 0.04))
    for y in np.linspace(0, height, rng.choice([2, 3, 5, 14])):
        at.add(paint, (-bars / 2, sill + y - bars / 2, 0), (width + bars, bars, 0.05))
    cloth, hem = everyday_material(rng), sill * rng.random()
    for fold in 0.09 * np.arange(rng.choice([0, 3, 5])):
        for x in (fold - 0.2, width + 0.1 - fold):
            at.add(cloth, (x, hem, 0.05), (0.1, sill + height + 0.1 - hem, 0.1), CYLINDER)
    return width


def picture(at: Spot, rng: Generator) -> float:
    width, height, up = rng.uniform([0.15, 0.15, 1], [0.9, 0.8, 1.5])
    at.add(everyday_material(rng), (0, up, 0), (width, height, 0.03))
    art, rim = random_material(rng, blank=0.1, scale=0.5), rng.uniform(0.01, 0.06)
    at.add(art, (rim, up + rim, 0), (width - 2 * rim, height - 2 * rim, 0.034))
    return width


def door(at: Spot, rng: Generator) -> float:
    paint = everyday_material(rng, blank=0.8)
    at.add(paint, (0, 0, 0), (0.85, 2.05, 0.04))
    for x, y in ((0.1, 0.15), (0.47, 0.15), (0.1, 1.1), (0.47, 1.1))[: rng.choice([0, 4])]:
        at.add(paint, (x, y, -0.015), (0.28, 0.8, 0.07))
    at.add(everyday_material(rng), (0.73, 0.98, -0.06), (0.06, 0.06, 0.16), ELLIPSOID)
    return 0.85


STANDING: tuple[Piece, ...] = (cupboard, kitchen, shelves, sofa, bed, table, railing, pile)
HANGING: tuple[Piece, ...] = (window, window, picture, picture, picture, door)
