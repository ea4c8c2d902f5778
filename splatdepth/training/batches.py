"""Training batches. Each is a function of the seed and its index, so resuming is exact."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from jaxtyping import Float
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.views import Views
from splatdepth.models.planning.bounds import overlap_bounds
from splatdepth.models.planning.pairing import Pairing
from splatdepth.procedural import faults
from splatdepth.procedural.places import varied_world
from splatdepth.procedural.scenes import generate_scene
from splatdepth.procedural.worlds import random_world
from splatdepth.training.augmentation import Grade
from splatdepth.training.order import Share, check_sizes


@dataclass(frozen=True)
class SceneBatchConfig:
    scenes: int
    sizes: tuple[tuple[int, ...], ...]
    """Each step draws one [height, width]."""
    targets: int = 0
    """Views between the inputs, for the rendering loss."""
    three_views: float = 0.0
    """The share of steps with three input views rather than two."""
    wide_bounds: float = 0.35
    """The share of scenes searched over all depths at which they overlap, as scouting does."""
    faults: float = 0.0
    """The share of scenes with fainter texture, vignetting, compression and inexact poses."""
    furnished: bool = False
    """Whether the worlds are those of `varied_world`, or simpler ones without shadows."""

    def __post_init__(self) -> None:
        check_sizes(self.sizes)


@dataclass
class SceneBatch:
    """The input views of all scenes, one scene after another."""

    images: Float[Tensor, "view 3 height width"]
    rig: Rig
    bounds: Float[Tensor, "view 2"]
    inverse_depth: Float[Tensor, "view 1 height width"]
    targets: list[Views]
    """Views to render, if any. Each item has one for every scene."""

    def to(self, device: torch.device) -> Self:
        return type(self)(
            self.images.to(device),
            Rig(self.rig.cameras.to(device), self.rig.neighbours.to(device)),
            self.bounds.to(device),
            self.inverse_depth.to(device),
            [views.to(device) for views in self.targets],
        )

    def varied(self, rng: Generator) -> Self:
        """In other colours, and perhaps mirrored."""
        sets, truth = [Views(self.images, self.rig.cameras), *self.targets], self.inverse_depth
        if rng.random() < 0.5:
            sets, truth = [views.mirrored() for views in sets], truth.flip(3)
        grade = Grade.random(rng, min(map(len, sets)) if self.targets else 1, self.images)
        inputs, *targets = (replace(views, images=grade(views.images)) for views in sets)
        rig = Rig(inputs.cameras, self.rig.neighbours)
        return type(self)(inputs.images, rig, self.bounds, truth, targets)


def _loose_bounds(margins: tuple[float, float], inverse_depth: Tensor, wide: Tensor) -> Tensor:
    """The true range, with margins as uncertain as an estimate's."""
    sample = inverse_depth[:, ::4, ::4].flatten(1)
    least, greatest = sample.quantile(torch.tensor([0.01, 0.99]), dim=1)
    least = least * margins[0]
    greatest = torch.minimum(greatest * margins[1], 1.2 * wide[:, 1])
    return torch.stack([least, greatest.maximum(1.2 * least)], 1)


class SceneBatches(Dataset[SceneBatch]):
    def __init__(self, config: SceneBatchConfig, seed: int, share: Share, neighbours: int) -> None:
        self.mine = share.of(config.scenes)
        self.config, self.seed, self.neighbours = config, seed, neighbours

    def _scene(
        self, seed: tuple[int, ...], count: int, height: int, width: int
    ) -> tuple[Views, Views, Float[Tensor, "view height width"]]:
        """The inputs, the targets, and the inputs' inverse depth."""
        rng, total = np.random.default_rng([*seed, 1]), count + self.config.targets
        faulty = rng.random() < self.config.faults
        texture = rng.uniform(0.3, 1) if faulty else 1.0
        kind = varied_world if self.config.furnished else random_world
        scene = generate_scene(
            seed, views=total, height=height, width=width, texture=texture, kind=kind
        )
        views = faults.vignetted(rng, scene.views) if faulty else scene.views
        inputs = views[:count]
        if faulty:
            inputs = faults.misaligned(rng, faults.compressed(rng, inputs))
        return inputs, views[count:], 1 / scene.depth[:count]

    def __getitem__(self, index: int) -> SceneBatch:
        config, rng = self.config, np.random.default_rng([self.seed, index])
        height, width = config.sizes[rng.integers(len(config.sizes))]
        count = 3 if rng.random() < config.three_views else 2
        inputs: list[Views] = []
        neighbours, bounds, truths, targets = [], [], [], []
        for number in range(config.scenes):
            scouting = rng.random() < config.wide_bounds
            margins = None if scouting else (rng.uniform(0.3, 0.95), rng.uniform(1.05, 1.8))
            if number not in self.mine:
                continue
            views, others, truth = self._scene((self.seed, index, number + 1), count, height, width)
            rig = Pairing.by_distance(views.cameras).rig(views.cameras, self.neighbours)
            wide, _ = overlap_bounds(rig)
            bounds.append(_loose_bounds(margins, truth, wide) if margins else wide)
            neighbours.append(rig.neighbours + len(inputs) * count)
            inputs.append(views)
            truths.append(truth[:, None])
            targets.append(others)
        rig = Rig(Cameras.concatenate([views.cameras for views in inputs]), torch.cat(neighbours))
        images = torch.cat([views.images for views in inputs])
        targets = [Views.concatenate([x[i] for x in targets]) for i in range(config.targets)]
        return SceneBatch(images, rig, torch.cat(bounds), torch.cat(truths), targets)
