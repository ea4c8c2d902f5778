"""Batches of depth frames. Each is a function of the seed and its index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import Dataset

from splatdepth.benchmarks.datasets.depth_examples import DepthExamples
from splatdepth.benchmarks.datasets.kitti import selected_frames, training_frames
from splatdepth.benchmarks.datasets.nyu import nyu_frames
from splatdepth.errors import InputError
from splatdepth.procedural import confusion, sensors
from splatdepth.procedural.places import sunny_street, varied_world
from splatdepth.procedural.scenes import SKY_DISTANCE, WorldMaker, generate_scene
from splatdepth.procedural.worlds import random_world, street
from splatdepth.training.augmentation import crop_below_sky, jitter_and_mirror, turn_and_enlarge
from splatdepth.training.order import Share, check_sizes, shuffled

_POOL, _USES = 128, 3
_ZOOMS = 0.8, 1.6
_PROPS, _PROP_LIFE = 32, 2000  # scenes that are mixed into others, and the frames that they serve
WORLDS = {False: (random_world, street), True: (varied_world, sunny_street)}
"""By whether they are furnished, and then by whether they are streets."""


@dataclass(frozen=True)
class FrameBatchConfig:
    frames: int
    size: tuple[int, ...]
    """[height, width]."""
    source: Literal["procedural", "nyu", "kitti"] = "procedural"
    root: Path | None = None
    """The benchmark's folder; data/nyu or data/kitti if left out."""
    points: int = 500
    """Drawn from each NYUv2 frame."""
    streets: float = 0.0
    """The share of procedural frames that a LiDAR scans from a car."""
    furnished: bool = False
    """Whether the worlds are those of `varied_world`, or simpler ones without shadows."""
    confusing: bool = False
    """Whether scenes are mixed and painted over, and their depth is out of register."""
    pooled: bool = True
    """Whether a procedural scene serves three frames. That saves time only without workers."""

    def __post_init__(self) -> None:
        check_sizes([self.size])
        if self.points < 1:
            raise InputError("points must be at least 1")


def traced_frame(
    seed: int, number: int, height: int, width: int, kind: WorldMaker, zooms: tuple[float, float]
) -> DepthExamples:
    rng = np.random.default_rng([seed, number, 1])
    while True:
        key = rng.integers(2**32, size=4).tolist()
        zoom = rng.uniform(*zooms)
        texture = rng.uniform(0.1, 0.9) if kind in WORLDS[False] else rng.uniform(0.4, 1)
        scene = generate_scene(
            key, views=1, height=height, width=width, zoom=zoom, texture=texture, kind=kind
        )
        depth = scene.depth[:, None]
        edges = (depth.log().diff().abs() > 0.04).float().mean()
        # A bare wall or sky teaches next to nothing.
        if edges > rng.uniform(0, 0.015) and depth.median() < SKY_DISTANCE / 8:
            return DepthExamples(scene.views.images, depth, depth, scene.views.cameras.intrinsics)


_pooled_frame = lru_cache(maxsize=_POOL)(traced_frame)
_prop_frame = lru_cache(maxsize=_PROPS)(traced_frame)


def _confused(
    rng: Generator, frame: DepthExamples, seed: int, number: int, *, lidar: bool
) -> tuple[sensors.Image, sensors.Depth]:
    def prop() -> DepthExamples:
        place = 2**31 + number // _PROP_LIFE * _PROPS + int(rng.integers(_PROPS))
        return _prop_frame(seed, place, *frame.truth.shape[2:], varied_world, _ZOOMS)

    image, depth = frame.images, frame.truth
    if not lidar and rng.random() < 0.4:
        other = prop()
        image, depth = confusion.cluttered(rng, image, depth, other.images, other.truth)
    if rng.random() < 0.7:
        image = confusion.painted(rng, image, depth, prop().images)
    if lidar or rng.random() < 0.2:
        depth = confusion.misregistered(rng, depth)
    return image, sensors.seen_past(rng, depth) if lidar and rng.random() < 0.6 else depth


def procedural_frame(
    rng: Generator,
    seed: int,
    number: int,
    height: int,
    width: int,
    streets: float = 0.0,
    *,
    furnished: bool = False,
    confusing: bool = False,
    pooled: bool = True,
) -> DepthExamples:
    """Tracing costs as much as learning, so each scene is measured in several ways."""
    block, position = divmod(number, _POOL * (_USES if pooled else 1))
    place = shuffled(seed + block, _POOL, position)
    lidar = place < streets * _POOL
    frame = _pooled_frame(
        seed, block * _POOL + place, height, width, WORLDS[furnished][lidar], _ZOOMS
    )
    frame = frame.mirrored() if rng.random() < 0.5 else frame
    image, exact = frame.images, frame.truth
    if confusing:
        image, exact = _confused(rng, frame, seed, number, lidar=lidar)
    if not furnished:
        image = sensors.shade_recesses(rng, image[:, rng.permutation(3)], exact)
    in_range = exact < min(SKY_DISTANCE / 4, 10 * exact.median().item())
    truth, sparse = sensors.as_sensed(rng, exact), torch.zeros(())
    while not sparse.any():
        sparse = sensors.measure(rng, image, truth, lidar=lidar) * in_range
    return DepthExamples(image, sparse, truth * in_range, frame.intrinsics)


class FrameBatches(Dataset[DepthExamples]):
    def __init__(
        self, config: FrameBatchConfig, seed: int, share: Share, *, held_out: bool = False
    ) -> None:
        self.config, self.seed, self.mine = config, seed, share.of(config.frames)
        self.files: Sequence[Any] = ()
        root = config.root or Path("data", config.source)
        split: Literal["train", "val"] = "val" if held_out else "train"
        if config.source == "nyu":
            self.files = nyu_frames(root, split)
        elif config.source == "kitti":
            self.files = selected_frames(root, test=False) if held_out else training_frames(root)
        if config.source != "procedural" and not self.files:
            raise InputError(f"{root} has no {config.source} frames in the split {split}")

    def __getitem__(self, index: int) -> DepthExamples:
        return DepthExamples.concatenate(
            [self.frame(index * self.config.frames + i) for i in self.mine]
        )

    def frame(self, number: int) -> DepthExamples:
        rng, (height, width) = np.random.default_rng([self.seed, number]), self.config.size
        if not self.files:
            config, picture = self.config, (self.seed, number, height, width)
            return procedural_frame(
                rng,
                *picture,
                config.streets,
                furnished=config.furnished,
                confusing=config.confusing,
                pooled=config.pooled,
            )
        file = self.files[shuffled(self.seed, len(self.files), number)]
        if self.config.source == "kitti":
            return jitter_and_mirror(rng, crop_below_sky(rng, file.read(), height, width))
        frame = jitter_and_mirror(rng, turn_and_enlarge(rng, file.halved(), height, width))
        return frame.resampled(self.config.points, int(rng.integers(2**32)))
