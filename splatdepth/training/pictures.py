"""Batches of single pictures with their depth, for monocular estimators."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from splatdepth.geometry.filters import blur
from splatdepth.training.augmentation import Grade
from splatdepth.training.completion_batches import WORLDS, FrameBatches, traced_frame

_FARTHEST = 8.0  # times the median depth. No photo tells the sky's distance.
_MOST_ZOOM, _MOST_ROLL = 1.35, 0.1  # the latter in radians


@dataclass(frozen=True)
class Pictures:
    images: Float[Tensor, "frame 3 h w"]
    depth: Float[Tensor, "frame 1 h w"]
    """0 where it is unknown."""

    def to(self, device: torch.device) -> Self:
        return type(self)(self.images.to(device), self.depth.to(device))

    def varied(self, rng: Generator) -> Self:
        """A part of each, turned a little and perhaps mirrored, in other colours and focus."""
        count, _, height, width = self.images.shape
        share, flip = 1 / rng.uniform(1, _MOST_ZOOM, count), rng.choice([-1, 1], count)
        roll = rng.uniform(-1, 1, count) * np.minimum(_MOST_ROLL, (1 - share) * 0.7)
        x, y = rng.uniform(-1, 1, (2, count)) * (1 - share - abs(roll) * 1.2).clip(min=0)
        cos, sin, aspect = share * np.cos(roll), share * np.sin(roll), width / height
        rows = [flip * cos, -sin / aspect, x, flip * sin * aspect, cos, y]
        softness = rng.uniform(-1.2, 0.8, count)
        table = torch.from_numpy(np.stack([*rows, softness], 1)).to(self.images)
        grid = F.affine_grid(table[:, :6].view(-1, 2, 3), list(self.images.shape), False)
        images = F.grid_sample(self.images, grid, "bicubic", "border", False)
        images = images.lerp(blur(images, 1), table[:, 6, None, None, None])
        depth = F.grid_sample(self.depth, grid, "nearest", "border", False)
        return type(self)(Grade.random(rng, count, images)(images), depth)


class PictureBatches(Dataset[Pictures]):
    def __init__(self, frames: FrameBatches) -> None:
        self.frames = frames

    def __getitem__(self, index: int) -> Pictures:
        first = index * self.frames.config.frames
        pictures = zip(*(self._picture(first + i) for i in self.frames.mine), strict=True)
        return Pictures(*(torch.cat(parts).float() for parts in pictures))

    def _picture(self, number: int) -> tuple[Tensor, Tensor]:
        frames, config = self.frames, self.frames.config
        if frames.files:
            frame = frames.frame(number)
        else:
            height, width = config.size
            kind = WORLDS[config.furnished][number % 100 < 100 * config.streets]
            frame = traced_frame(frames.seed, number, height, width, kind, (0.78, 1.15))
        farthest = _FARTHEST * frame.truth[frame.truth > 0].median()
        return frame.images, frame.truth.clamp(max=farthest)
