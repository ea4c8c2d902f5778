"""Batches of single pictures with their depth, for monocular estimators."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.utils.data import Dataset

from splatdepth.training.completion_batches import WORLDS, FrameBatches, traced_frame

_WINDOW = (
    1000  # the latest pictures, which are drawn again. Twice as many are kept, at 1.5 MB each.
)
_FARTHEST = 8.0  # times the median depth. No photo tells the sky's distance.


@dataclass(frozen=True)
class Pictures:
    images: Float[Tensor, "frame 3 h w"]
    depth: Float[Tensor, "frame 1 h w"]
    """0 where it is unknown."""
    features: list[Tensor]
    """Of a frozen trunk, if there is one."""

    def to(self, device: torch.device) -> Self:
        features = [x.to(device).float() for x in self.features]
        return type(self)(self.images.to(device), self.depth.to(device), features)


class PictureBatches(Dataset[Pictures]):
    """A picture costs more than a step on it, so each comes up about `uses` times, far apart."""

    def __init__(
        self, frames: FrameBatches, uses: int, trunk: Callable[[Tensor], list[Tensor]] | None
    ) -> None:
        self.frames, self.uses, self.trunk = frames, uses, trunk

    def __getitem__(self, index: int) -> Pictures:
        first = index * self.frames.config.frames
        images, depth, *features = (
            torch.cat(parts).float()
            for parts in zip(
                *(_picture(self, self._drawn(first + i)) for i in self.frames.mine), strict=True
            )
        )
        return Pictures(images, depth, features)

    def _drawn(self, number: int) -> int:
        newest, again = divmod(number, self.uses)
        rng = np.random.default_rng([self.frames.seed, number])
        return newest - int(rng.integers(min(newest + 1, _WINDOW))) if again else newest


@lru_cache(maxsize=2 * _WINDOW)
def _picture(batches: PictureBatches, number: int) -> list[Tensor]:
    frames = batches.frames
    if frames.files:
        frame = frames.frame(number)
    else:
        height, width = frames.config.size
        kind = WORLDS[frames.config.furnished][number % 100 < 100 * frames.config.streets]
        frame = traced_frame(frames.seed, number, height, width, kind, (0.85, 1.25))
    depth = frame.truth.clamp(max=_FARTHEST * frame.truth[frame.truth > 0].median())
    features = batches.trunk(frame.images) if batches.trunk else []
    return [x.half() for x in (frame.images, depth, *features)]
