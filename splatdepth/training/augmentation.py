"""Changes to a picture that make another sample of it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from numpy.random import Generator
from torch import Tensor

from splatdepth.benchmarks.datasets.depth_examples import DepthExamples

KITTI_SKY_ROWS = 50


@dataclass(frozen=True)
class Grade:
    """A white balance, saturation and tone curve for each scene of a batch."""

    factors: Float[Tensor, "scene 1 5 1 1"]

    @classmethod
    def random(cls, rng: Generator, scenes: int, like: Tensor) -> Self:
        logs = rng.normal(size=(scenes, 5)) * [0.05, 0.05, 0.05, 0.25, 0.13]
        logs[:, :3] += rng.normal(size=(scenes, 1)) * 0.1
        return cls(torch.from_numpy(np.exp(logs)).to(like).view(scenes, 1, 5, 1, 1))

    def __call__(self, images: Float[Tensor, "view 3 h w"]) -> Float[Tensor, "view 3 h w"]:
        """Each scene has as many of the pictures, one scene after another."""
        gain, saturation, gamma = self.factors.split([3, 1, 1], 2)
        scenes = images.unflatten(0, (len(gain), -1)) * gain
        graded = scenes.mean(2, keepdim=True).lerp(scenes, saturation).clamp(0, 1) ** gamma
        return graded.flatten(0, 1)


def measured_elsewhere(rng: Generator, frames: DepthExamples) -> DepthExamples:
    """With each pattern moved sideways, in frames whose measurements are exact."""
    known = frames.sparse > 0
    moved = frames.truth * known.roll(int(rng.integers(known.shape[3])), 3)
    exact = ((frames.sparse == frames.truth) | ~known).all((2, 3), keepdim=True)
    return replace(frames, sparse=moved.where(exact & moved.any((2, 3), True), frames.sparse))


def jitter_and_mirror(rng: Generator, frame: DepthExamples) -> DepthExamples:
    brightness, contrast, saturation = rng.uniform(0.6, 1.4, 3)
    images = frame.images * brightness
    images = images.mean().lerp(images, contrast)
    frame = replace(frame, images=images.mean(1, keepdim=True).lerp(images, saturation).clamp(0, 1))
    return frame.mirrored() if rng.random() < 0.5 else frame


def turn_and_enlarge(
    rng: Generator, frame: DepthExamples, height: int, width: int
) -> DepthExamples:
    """The centre, turned by up to 5 degrees and enlarged by up to 1.5. Depths keep their values."""
    angle, zoom = math.radians(rng.uniform(-5, 5)), rng.uniform(1, 1.5)
    cos = math.cos(angle) / zoom
    sin = math.sin(angle) / zoom
    (rows, columns) = frame.images.shape[2:]
    matrix = [
        [cos * width / columns, -sin * height / columns, 0],
        [sin * width / rows, cos * height / rows, 0],
    ]
    grid = F.affine_grid(torch.tensor([matrix]), [1, 1, height, width], align_corners=False)
    truth = F.grid_sample(frame.truth, grid, "nearest", align_corners=False)
    intrinsics = frame.intrinsics.clone()
    intrinsics[:, :2, 2] -= torch.tensor([columns, rows]) / 2
    intrinsics[:, :2] *= zoom
    intrinsics[:, :2, 2] += torch.tensor([width, height]) / 2
    return DepthExamples(
        F.grid_sample(frame.images, grid, align_corners=False), truth, truth, intrinsics
    )


def crop_below_sky(rng: Generator, frame: DepthExamples, height: int, width: int) -> DepthExamples:
    rows, columns = frame.images.shape[2] - height, frame.images.shape[3] - width
    top = rng.integers(min(KITTI_SKY_ROWS, rows), rows + 1)
    return frame.cropped(int(top), int(rng.integers(columns + 1)), height, width)
