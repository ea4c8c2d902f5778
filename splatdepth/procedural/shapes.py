"""What a procedural scene is made of. The world's y axis points down, and its unit is a metre."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from numpy.typing import ArrayLike

from splatdepth.procedural.textures import random_texture

BOX, ELLIPSOID, CYLINDER, CARD, FOLIAGE = range(5)
"""Shapes fill the cube from -1 to 1. A card is its square at z = 0, and foliage has holes too."""

Vector = Float[np.ndarray, "3"]
Rotation = Float[np.ndarray, "3 3"]
UPRIGHT = np.eye(3)


class Material(NamedTuple):
    red: float
    green: float
    blue: float
    texture: int
    texels_per_metre: float
    contrast: float
    stain: int
    """A second, coarser texture, which stands in for shadows and wear."""
    stain_contrast: float
    gloss: float
    glow: float
    """1 for a surface that ignores the light."""
    muted: float = 0.0
    """1 for a pattern that varies in brightness alone."""

    def tinted(self, colour: Vector) -> "Material":
        red, green, blue = colour.tolist()
        return self._replace(red=red, green=green, blue=blue)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def random_material(rng: Generator, *, blank: float = 0.25, scale: float = 1.0) -> Material:
    """`blank` is the chance of next to no texture; `scale` enlarges the pattern."""
    colour = log_uniform(rng, 0.04, 0.9) * np.exp(rng.normal(size=3) * log_uniform(rng, 0.08, 0.9))
    red, green, blue = colour.clip(max=1).tolist()
    plain = rng.random() < blank
    return Material(
        red=red,
        green=green,
        blue=blue,
        texture=random_texture(rng),
        texels_per_metre=log_uniform(rng, 30, 250) / scale,
        contrast=log_uniform(rng, 0.004, 0.06) if plain else log_uniform(rng, 0.12, 0.9),
        stain=random_texture(rng, smooth=plain),
        stain_contrast=log_uniform(rng, 0.01, 0.12) if plain else log_uniform(rng, 0.04, 0.5),
        gloss=rng.random() * 0.5 if rng.random() < 0.3 else 0,
        glow=0,
    )


def everyday_material(rng: Generator, *, blank: float = 0.45, scale: float = 1.0) -> Material:
    """Mostly white, black, grey and brown, as made things are."""
    material, choice = random_material(rng, blank=blank, scale=scale), rng.random()
    if choice < 0.2:
        return material._replace(muted=rng.random())
    lightness = rng.uniform(0.5, 0.9) if choice < 0.45 else log_uniform(rng, 0.015, 0.5)
    warmth = rng.uniform(0.3, 1) if choice > 0.7 else rng.normal(0.08, 0.1)
    colour = (lightness * np.exp(warmth * np.array([0.5, -0.1, -0.9]))).clip(max=1)
    return material.tinted(colour)._replace(
        contrast=material.contrast * rng.uniform(0.3, 1),
        stain_contrast=material.stain_contrast * rng.uniform(0.2, 1),
        muted=rng.uniform(0.6, 1),
    )


def turn(axis: int, angle: float) -> Rotation:
    """The rotation about one coordinate axis."""
    rotation, i, j = np.eye(3), (axis + 1) % 3, (axis + 2) % 3
    rotation[i, i] = rotation[j, j] = np.cos(angle)
    rotation[j, i] = np.sin(angle)
    rotation[i, j] = -rotation[j, i]
    return rotation


def random_rotation(rng: Generator) -> Rotation:
    yaw, roll = rng.uniform(0, 2 * np.pi, 2)
    return turn(1, yaw) @ turn(0, np.arcsin(rng.uniform(-1, 1))) @ turn(2, roll)


@dataclass
class World:
    """Shapes, and one light."""

    light: Vector
    ambient: float
    reach: float
    """The distance at which the light has fallen to half."""
    shapes: list[tuple[float, ...]] = field(default_factory=list)
    """Rows of: kind, centre (3), half size (3), rotation (9)."""
    materials: list[Material] = field(default_factory=list)
    shadowed: tuple[ArrayLike, ArrayLike] | None = None
    """Opposite corners of the box in which things cast shadows and recesses are dark."""
    floor: int = -1
    """The shape that lies at y = 0, and mirrors the rest as strongly as `polish` says."""
    polish: float = 0.0

    def add(
        self,
        kind: int,
        centre: ArrayLike,
        half_size: ArrayLike,
        material: Material,
        rotation: Rotation = UPRIGHT,
    ) -> None:
        self.shapes.append((kind, *np.concatenate([centre, half_size, rotation.ravel()]).tolist()))
        self.materials.append(material)
