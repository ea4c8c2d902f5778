"""A street under a spinning LiDAR that stands apart from the camera, and so sees behind things."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from numpy.random import Generator
from torch import Tensor

from splatdepth.procedural.rays import Doubles
from splatdepth.procedural.scenes import develop
from splatdepth.procedural.shapes import Vector, log_uniform
from splatdepth.procedural.tracer import Tracer
from splatdepth.procedural.worlds import SKY_DISTANCE, street

RANGE = 80.0  # metres
_MARGIN = 0.15  # of the picture's size, which the scan covers past each border
_FINER = 3  # rays for each pixel's side, when telling what the camera sees


@dataclass(frozen=True)
class Scanner:
    position: Vector
    """In the camera's frame."""
    steps: tuple[float, float]
    """Degrees between returns along a line, and between lines."""
    top: float = 2.0
    """The highest line's elevation, in degrees."""

    @classmethod
    def random(cls, rng: Generator) -> "Scanner":
        position = rng.uniform([-0.5, -0.5, -0.6], [0.5, 0, 0]) * rng.uniform(0.2, 1)
        steps = log_uniform(rng, 0.1, 0.35), log_uniform(rng, 0.35, 1.2)
        return cls(position, steps, rng.uniform(1, 8))


@dataclass(frozen=True)
class ScannedStreet:
    image: Float[Tensor, "3 height width"]
    depth: Float[np.ndarray, "height width"]
    intrinsics: Float[np.ndarray, "3 3"]
    """With pixel centres at whole numbers, as calibration files have them."""
    points: Float[np.ndarray, "point 3"]
    """The returns that fall in the picture, in the camera's frame."""
    hidden: Bool[np.ndarray, " point"]
    """Whether something stands between the camera and each."""
    scanner: Scanner


def _centred(focal: float, height: int, width: int) -> Doubles:
    return np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])


def _returns(
    rng: Generator, tracer: Tracer, pose: Doubles, scanner: Scanner, focal: float, size: np.ndarray
) -> Float[np.ndarray, "point 3"]:
    """Each beam takes the nearest ray of a picture that is traced from the scanner's place."""
    height, width = (size * (1 + 2 * _MARGIN)).astype(int).tolist()
    moved = pose.copy()
    moved[:3, 3] += pose[:3, :3] @ scanner.position
    depth = tracer.depth(moved, _centred(focal, height, width), height, width)
    down = np.arange(-scanner.top, 40, scanner.steps[1])[:, None]
    right = np.arange(-60, 60, scanner.steps[0]) + rng.random(down.shape)
    down, right = np.radians(down), np.radians(right)
    slopes = np.stack([np.tan(right), np.tan(down) / np.cos(right)], -1).reshape(-1, 2)
    pixels = np.unique(np.floor(slopes * focal + [width / 2, height / 2]).astype(int), axis=0)
    x, y = pixels[((pixels >= 0) & (pixels < [width, height])).all(1)].T
    rays = np.stack([x + 0.5 - width / 2, y + 0.5 - height / 2, np.full(len(x), focal)], 1) / focal
    returned = (depth[y, x] < RANGE) & (rng.random(len(x)) < 0.95)
    return (rays * depth[y, x, None])[returned] + scanner.position


def scan_street(
    seed: int | Sequence[int], height: int, width: int, focal: float, scanner: Scanner | None = None
) -> ScannedStreet:
    """The same arguments always give the same street. `focal` is in pixels."""
    rng = np.random.default_rng(seed)
    world, view = street(rng)
    tracer, scanner, pose = Tracer(world), scanner or Scanner.random(rng), np.eye(4)
    pose[:3] = np.column_stack([view.rotation, view.position])
    intrinsics = _centred(focal, height, width)
    image = develop(rng, tracer.radiance(pose, intrinsics, height, width)[None], np.zeros(1))[0]

    rows, columns = _FINER * height, _FINER * width
    finer = _centred(_FINER * focal, rows, columns)
    seen = tracer.depth(pose, finer, rows, columns).clip(max=2 * SKY_DISTANCE)
    points = _returns(rng, tracer, pose, scanner, focal, np.array([height, width]))
    x, y, _ = np.floor(finer @ (points / points[:, 2:]).T).astype(int)
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows) & (points[:, 2] > 0)
    hidden = points[inside, 2] > 1.1 * seen[y[inside], x[inside]]
    intrinsics[:2, 2] -= 0.5
    depth = seen[_FINER // 2 :: _FINER, _FINER // 2 :: _FINER]
    return ScannedStreet(image, depth, intrinsics, points[inside], hidden, scanner)
