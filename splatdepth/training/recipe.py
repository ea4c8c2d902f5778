"""Recipes: YAML files that say everything about a training run."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from splatdepth.errors import InputError
from splatdepth.formats.text import parse_settings
from splatdepth.training.completion import CompletionTask
from splatdepth.training.monocular import MonocularTask
from splatdepth.training.novel_views import NovelViewTask
from splatdepth.training.reconstruction import ReconstructionTask
from splatdepth.training.replay import Replay

_TASKS = ("reconstruction", "completion", "novel_views", "monocular")
SEEDS = 2**63
"""A recipe's seed is below this."""
_MOST_VALUES = 10_000  # in a file; a few lines of YAML aliases can stand for billions


@dataclass(frozen=True)
class Schedule:
    """The learning rate rises linearly, holds, and falls linearly to zero."""

    steps: int
    learning_rate: float
    other_rates: dict[str, float] = field(default_factory=dict)
    """Learning rates for the parameters whose names start with these prefixes."""
    minutes: float | None = None
    """A budget of training time. The rate reaches zero by then, even if steps are left."""
    warmup_steps: int = 50
    decay_share: float = 0.6
    weight_decay: float = 0.02
    gradient_clip: float = 1.0
    optimiser: Literal["muon", "adamw"] = "muon"
    one_cycle: bool = False
    """Follow half cosines up from a 25th of the rate and down again, in place of straight lines."""
    weight_averaging: float = 0.0
    """The decay of a moving average of the weights, which is what gets saved. 0 turns it off."""

    def __post_init__(self) -> None:
        positive = (
            "steps",
            "minutes",
            "learning_rate",
            "warmup_steps",
            "decay_share",
            "gradient_clip",
        )
        for name in positive:
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be positive, not {value}")
        rates = (self.learning_rate, self.weight_decay, *self.other_rates.values())
        if not all(0 <= rate < math.inf for rate in rates):
            raise InputError("learning rates and weight_decay must be finite and not negative")
        if not 0 <= self.weight_averaging < 1:
            raise InputError("weight_averaging must be at least 0 and below 1")

    def progress(self, step: int, seconds: float) -> float:
        """The share of the run that is over, by steps or by the clock, whichever is further."""
        return max(step / self.steps, seconds / (60 * self.minutes) if self.minutes else 0)

    def factor(self, step: int, seconds: float = 0) -> float:
        progress = min(self.progress(step, seconds), 1)
        if not self.one_cycle:
            return min((step + 1) / self.warmup_steps, 1, (1 - progress) / self.decay_share)
        rise, peak = min(step / self.warmup_steps, 1), min(self.warmup_steps / self.steps, 0.5)
        fall = max(progress - peak, 0) / (1 - peak)
        return (0.52 - 0.48 * math.cos(math.pi * rise)) * (1 + math.cos(math.pi * fall)) / 2


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    reconstruction: ReconstructionTask | None = None
    completion: CompletionTask | None = None
    novel_views: NovelViewTask | None = None
    monocular: MonocularTask | None = None
    seed: int = 0
    initial_weights: str | None = None
    """A model's name or file. The parts that it lacks start afresh."""
    widen: bool = False
    """Whether its layers may be narrower than the recipe's. The new channels start afresh."""
    pretrained_parts: tuple[Path, ...] = ()
    """Checkpoints of Depth Anything V2 Small and UniMatch, for IDESplat to start from."""
    checkpoint_every: int = 100
    """Steps between checkpoints, and between preview pictures."""
    validate_every: int = 200
    """Steps between validation scores. There is also one at the start and one at the end."""
    validation_batches: int = 8
    """0 turns validation off."""
    mixed_precision: bool = False
    replay: Replay = field(default_factory=Replay)

    def __post_init__(self) -> None:
        if sum(bool(getattr(self, name)) for name in _TASKS) != 1:
            raise InputError(f"a recipe needs exactly one of {', '.join(_TASKS)}")
        if not 0 <= self.seed < SEEDS:
            raise InputError(f"seed must be from 0 to 2^63 - 1, not {self.seed}")
        if min(self.checkpoint_every, self.validate_every) < 1:
            raise InputError("checkpoint_every and validate_every must be at least 1")
        if self.novel_views and self.replay.uses > 1:
            raise InputError("replay is not for novel_views, whose clips differ at every step")

    @property
    def files(self) -> list[Path]:
        """The weights that the run starts from, in so far as they are files or folders."""
        names = (self.initial_weights, self.novel_views and self.novel_views.lite)
        return [*(Path(name) for name in names if isinstance(name, str)), *self.pretrained_parts]

    @property
    def task(self) -> Any:
        """What to train: it builds the model and the batches, and gives the losses."""
        return next(task for name in _TASKS if (task := getattr(self, name)))


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _check_tree(root: yaml.Node | None) -> None:
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            if twice := [key for key, count in Counter(keys).items() if count > 1]:
                raise ValueError(f"{twice[0]} is given twice")  # YAML would drop the first
            nodes += [part for pair in node.value for part in pair]
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > _MOST_VALUES:
            raise ValueError(f"it has more than {_MOST_VALUES} values")


def _read(path: Path, within: tuple[Path, ...] = ()) -> Any:
    if path.resolve() in within:
        raise InputError(f"{path} extends itself")
    try:
        text = path.read_bytes()
        _check_tree(yaml.compose(text, yaml.SafeLoader))
        data = yaml.safe_load(text)
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a recipe") from error
    except (OSError, yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
    if isinstance(data, dict) and "extends" in data:
        return _merged(
            _read(path.parent / str(data.pop("extends")), (*within, path.resolve())), data
        )
    return data


def read_recipe(path: Path) -> Recipe:
    """A file that says `extends: other.yaml` lists only how it differs from that one."""
    return parse_settings(Recipe, _read(path), path)
