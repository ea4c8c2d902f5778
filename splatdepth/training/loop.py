"""Running a recipe under Lightning, on one process or many."""

import io
import json
import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Callback, EMAWeightAveraging
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.plugins import TorchCheckpointIO

from splatdepth.benchmarks.cluster import cluster_options
from splatdepth.benchmarks.options import Cluster
from splatdepth.errors import InputError
from splatdepth.formats.atomic import output_folder, refuse_overwriting, staged_file
from splatdepth.formats.text import parse_settings
from splatdepth.formats.torch_files import read_state_dict, read_torch_file
from splatdepth.formats.weights import read_weights
from splatdepth.models.loading import save_model
from splatdepth.progress import track
from splatdepth.training.module import Training
from splatdepth.training.recipe import Recipe
from splatdepth.training.validation import Validation

CHECKPOINT, WEIGHTS = "checkpoint.ckpt", "model.safetensors"
_TICKS = 1_000_000  # of the bar, which shows a share of the run rather than steps
_WAY_ON = "Choose another output, or add --overwrite to start afresh."

_log = logging.getLogger(__name__)


class _AtomicCheckpoints(TorchCheckpointIO):
    """Lightning stages a checkpoint in the system's temporary folder, which may be another disk."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        torch.save(checkpoint, content := io.BytesIO())  # torch would not say that a disk is full
        with staged_file(Path(path)) as staged:
            staged.write_bytes(content.getbuffer())


class _Keeper(Callback):
    """Shows progress, validates, saves checkpoints, and ends the run."""

    def __init__(self, recipe: Recipe, path: Path, stop_at: int | None) -> None:
        self.recipe, self.path, self.stop_at = recipe, path, stop_at

    def on_train_start(self, trainer: lightning.Trainer, training: Any) -> None:
        self.validation = Validation(training)
        self.bar: Any = track((), "training", _TICKS, shown=trainer.is_global_zero)
        self.bar.bar_format = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        self.bar.initial = self.bar.last_print_n = self.bar.n = self._ticks(training)
        if trainer.global_step == 0:
            self._validate(trainer)

    def on_train_batch_end(self, trainer: lightning.Trainer, training: Any, *_: Any) -> None:
        step = trainer.global_step
        figures = {name: f"{value:.3g}" for name, value in training.latest.items()}
        self.bar.set_postfix({"step": str(step)} | figures, refresh=False)
        self.bar.update(self._ticks(training) - self.bar.n)
        trainer.should_stop = training.progress() >= 1 or step >= (self.stop_at or math.inf)
        if trainer.should_stop or step % self.recipe.checkpoint_every == 0:
            trainer.save_checkpoint(self.path, weights_only=False)
        if trainer.should_stop or step % self.recipe.validate_every == 0:
            self._validate(trainer)

    def on_train_end(self, trainer: lightning.Trainer, training: Any) -> None:
        self.bar.close()

    def on_save_checkpoint(self, trainer: Any, training: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["recipe"] = json.dumps(asdict(self.recipe), default=str)

    @staticmethod
    def _ticks(training: Training) -> int:
        return round(_TICKS * min(training.progress(), 1))

    def _validate(self, trainer: lightning.Trainer) -> None:
        if (scores := self.validation.scores()) and trainer.is_global_zero:
            for logger in trainer.loggers:
                named = {f"validation/{name}": value for name, value in scores.items()}
                logger.log_metrics(named, trainer.global_step)
            self.bar.clear()
            shown = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
            _log.info("validation at step %d: %s", trainer.global_step, shown)


def _resumes(out: Path, recipe: Recipe, overwrite: bool) -> bool:
    """Whether `out` holds a run of this recipe. Any other run or model there is kept from harm."""
    path = out / CHECKPOINT
    try:
        if path.exists():
            stored = read_torch_file(path)
            if not (isinstance(stored, dict) and "recipe" in stored):
                raise InputError(f"{path} is not a checkpoint of splatdepth's")
            if parse_settings(Recipe, json.loads(stored["recipe"]), path) != recipe:
                raise InputError(f"{path} is from a run of another recipe")
            return True
        if (out / WEIGHTS).exists():
            raise InputError(f"{out / WEIGHTS} would be overwritten, and has no checkpoint")
    except InputError as error:
        if not overwrite:
            raise InputError(f"{error}. {_WAY_ON}") from error
    return False


def _weights_are_the_checkpoints(out: Path) -> bool:
    """Then the run may replace them, even if the folder has no record."""
    try:
        weights, state = read_weights(out / WEIGHTS).tensors, read_state_dict(out / CHECKPOINT)
    except InputError:
        return False
    weights = {f"model.{name}": tensor for name, tensor in weights.items()}
    return weights.keys() == state.keys() and all(x.equal(state[n]) for n, x in weights.items())


def _trainer(recipe: Recipe, out: Path, cluster: Cluster, stop_at: int | None) -> lightning.Trainer:
    options = cluster_options(cluster, "ddp_find_unused_parameters_true")
    options["plugins"].append(_AtomicCheckpoints())
    trainer: Any = lightning.Trainer(
        **options,
        default_root_dir=out,
        max_steps=recipe.schedule.steps,
        callbacks=[_Keeper(recipe, out / CHECKPOINT, stop_at)],
        logger=[
            TensorBoardLogger(out, "logs", version="", default_hp_metric=False),
            CSVLogger(out, "logs"),
        ],
        log_every_n_steps=1,
        use_distributed_sampler=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    if decay := recipe.schedule.weight_averaging:
        # Left to itself, it would stay where the model is before Lightning moves that.
        trainer.callbacks.insert(0, EMAWeightAveraging(trainer.strategy.root_device, decay=decay))
    return trainer


def train(
    recipe: Recipe,
    out: Path,
    cluster: Cluster = Cluster(),  # noqa: B008
    *,
    workers: int = 0,
    stop_at: int | None = None,
    overwrite: bool = False,
) -> Training:
    """Train, or go on from the checkpoint in `out`, and write the weights there.

    However often a run is stopped or killed, it ends with the same weights. `stop_at` pauses it
    after that step.
    """
    if workers < 0 or (stop_at is not None and stop_at < 1):
        raise InputError("--workers must not be negative, and --stop-at must be at least 1")
    inputs = [path / WEIGHTS if path.is_dir() else path for path in recipe.files]
    refuse_overwriting([out / WEIGHTS, out / CHECKPOINT], inputs)
    resuming, trainer = _resumes(out, recipe, overwrite), _trainer(recipe, out, cluster, stop_at)
    named = [WEIGHTS] if resuming and _weights_are_the_checkpoints(out) else []
    with output_folder(
        out, "train", [WEIGHTS], overwrite=overwrite, named=named, writes=trainer.is_global_zero
    ) as outputs:
        training = Training(recipe, workers, resumed := out / CHECKPOINT if resuming else None)
        trainer.fit(training, ckpt_path=resumed, weights_only=True)
        if trainer.is_global_zero:
            save_model(training.model, outputs.stage / WEIGHTS)
    return training
