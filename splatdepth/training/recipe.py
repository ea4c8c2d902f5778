"""Recipes: YAML files that say everything about a training run."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from splatdepth.errors import InputError
from splatdepth.formats.settings import parse_settings
from splatdepth.training.reconstruction import ReconstructionTask


@dataclass(frozen=True)
class Schedule:
    """The learning rate rises linearly, holds, and falls linearly to zero."""

    steps: int
    learning_rate: float
    warmup_steps: int = 50
    decay_share: float = 0.6
    weight_decay: float = 0.02
    gradient_clip: float = 1.0

    def __post_init__(self) -> None:
        if min(self.steps, self.learning_rate, self.warmup_steps, self.decay_share) <= 0:
            raise InputError("steps, learning_rate, warmup_steps and decay_share must be positive")

    def factor(self, step: int) -> float:
        return min((step + 1) / self.warmup_steps, 1, (1 - step / self.steps) / self.decay_share)


@dataclass(frozen=True)
class Recipe:
    reconstruction: ReconstructionTask
    schedule: Schedule
    seed: int = 0
    initial_weights: str | None = None
    """A model's name or file. The parts that it lacks start afresh."""
    checkpoint_every: int = 100

    @property
    def task(self) -> ReconstructionTask:
        return self.reconstruction


def read_recipe(path: Path) -> Recipe:
    try:
        data = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
    return parse_settings(Recipe, data, path)
