"""The Lightning loop. A run that is stopped and started again ends with the same weights."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger
from torch import Tensor
from torch.utils.data import DataLoader

from splatdepth.errors import InputError
from splatdepth.formats.atomic import refuse_overwriting
from splatdepth.pipelines.models import choose_device, load_model, locate_model, save_model
from splatdepth.training.optimiser import Muon
from splatdepth.training.recipe import Recipe

CHECKPOINT, WEIGHTS = "checkpoint.ckpt", "model.safetensors"


class Training(lightning.LightningModule):
    def __init__(self, recipe: Recipe, workers: int) -> None:
        super().__init__()
        self.recipe, self.workers = recipe, workers
        torch.manual_seed(recipe.seed)
        self.model = recipe.task.build_model()
        if recipe.initial_weights:
            try:
                self.model.load_state_dict(load_model(recipe.initial_weights).state_dict(), strict=False)
            except RuntimeError as error:
                raise InputError(f"{recipe.initial_weights} does not fit the recipe's model") from error

    def train_dataloader(self) -> DataLoader[Any]:
        return DataLoader(
            self.recipe.task.batches(self.recipe.seed),
            batch_size=None,
            sampler=_Steps(self),
            num_workers=self.workers,
            # A forked worker would inherit Numba's threads in a broken state.
            multiprocessing_context="spawn" if self.workers else None,
        )

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch.to(device)

    def training_step(self, batch: Any) -> Tensor:
        figures = self.recipe.task.losses(self.model, batch)
        self.log_dict(figures, prog_bar=True, batch_size=1)
        return figures["loss"]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        limit = self.recipe.schedule.gradient_clip
        if not torch.nn.utils.clip_grad_norm_(self.parameters(), limit).isfinite():
            optimizer.zero_grad()  # one bad batch must not poison the weights

    def configure_optimizers(self) -> Any:
        schedule = self.recipe.schedule
        optimiser = Muon(self.parameters(), schedule.learning_rate, schedule.weight_decay)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, schedule.factor)
        return [optimiser], [{"scheduler": scheduler, "interval": "step"}]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["recipe"] = json.dumps(asdict(self.recipe), default=str)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint.get("recipe") != json.dumps(asdict(self.recipe), default=str):
            raise InputError("the output folder holds a run of another recipe. Choose a new folder.")


class _Steps:
    """The batch numbers that remain, counted from wherever a checkpoint left off."""

    def __init__(self, training: Training) -> None:
        self.training = training

    def __len__(self) -> int:
        return self.training.recipe.schedule.steps

    def __iter__(self) -> Any:
        return iter(range(self.training.global_step, len(self)))


def train(
    recipe: Recipe, out: Path, *, device: str | None = None, workers: int = 0, stop_at: int | None = None
) -> Path:
    """Train, or go on from the checkpoint in `out`. Returns the path of the weights.

    `stop_at` ends this call after that step of the schedule.
    """
    if recipe.initial_weights:
        refuse_overwriting([out / WEIGHTS], [locate_model(recipe.initial_weights)])
    training, chosen = Training(recipe, workers), choose_device(device)
    checkpoints = ModelCheckpoint(
        out, Path(CHECKPOINT).stem, every_n_train_steps=recipe.checkpoint_every, enable_version_counter=False
    )
    trainer = lightning.Trainer(
        accelerator=chosen.type,
        devices=[chosen.index] if chosen.index else 1,
        max_steps=min(stop_at or recipe.schedule.steps, recipe.schedule.steps),
        callbacks=[checkpoints, TQDMProgressBar(refresh_rate=10)],
        logger=CSVLogger(out, name="logs"),
        log_every_n_steps=1,
        enable_model_summary=False,
    )
    resume = out / CHECKPOINT
    trainer.fit(training, ckpt_path=resume if resume.exists() else None, weights_only=True)
    save_model(training.model, out / WEIGHTS)
    return out / WEIGHTS
