"""One training step, whatever the task."""

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from splatdepth.devices import has_bfloat16
from splatdepth.models.blocks.precision import mixed_precision
from splatdepth.training.networks import describe, resumed_network, starting_network
from splatdepth.training.optimiser import Muon
from splatdepth.training.order import Share
from splatdepth.training.recipe import Recipe


class Training(lightning.LightningModule):
    def __init__(self, recipe: Recipe, workers: int, resumed: Path | None = None) -> None:
        """`resumed` is the checkpoint that the run will go on from."""
        super().__init__()
        self.recipe, self.workers = recipe, workers
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            self.model = resumed_network(recipe, resumed) if resumed else starting_network(recipe)
        self.skipped, self.seconds = 0, 0.0
        self.latest: dict[str, float] = {}

    @property
    def reduced(self) -> bool:
        return self.recipe.mixed_precision and has_bfloat16(self.device)

    def progress(self) -> float:
        return self.recipe.schedule.progress(self.global_step, self.seconds)

    def train_dataloader(self) -> Iterator[Any]:
        """From wherever a checkpoint has left off by the time that the first is asked for."""
        recipe, first = self.recipe, self.global_step
        for step, batch in enumerate(recipe.replay.batches(first, self._fresh_batches), first):
            rng = np.random.default_rng([recipe.seed, step, self.global_rank, 2])
            yield recipe.task.varied(batch, rng) if recipe.replay.uses > 1 else batch

    def _fresh_batches(self, first: int) -> Iterator[Any]:
        share = Share(self.global_rank, self.trainer.world_size)
        loader: DataLoader[Any] = DataLoader(
            self.recipe.task.batches(self.recipe.seed, share),
            batch_size=None,
            sampler=itertools.count(first),
            generator=torch.Generator(),  # or it would draw from the caller's
            num_workers=self.workers,
            # A forked worker would inherit Numba's threads in a broken state.
            multiprocessing_context="spawn" if self.workers else None,
        )
        return (batch.to(self.device) for batch in loader)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch

    def configure_optimizers(self) -> torch.optim.Optimizer:
        schedule = self.recipe.schedule
        muon = partial(Muon, reduced=self.reduced)
        kind: Any = muon if schedule.optimiser == "muon" else torch.optim.AdamW
        groups: dict[float, list[Tensor]] = {}
        for name, parameter in self.model.named_parameters():
            rates = (
                rate for prefix, rate in schedule.other_rates.items() if name.startswith(prefix)
            )
            groups.setdefault(next(rates, schedule.learning_rate), []).append(parameter)
        settings: Any = [
            {"params": parameters, "peak": rate} for rate, parameters in groups.items()
        ]
        return kind(settings, schedule.learning_rate, weight_decay=schedule.weight_decay)

    def on_train_start(self) -> None:
        self.began = time.monotonic() - self.seconds

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak"] * self.recipe.schedule.factor(
                self.global_step, self.seconds
            )
        self.trainer.should_stop = self.progress() >= 1  # a resumed run may have used its time
        return -1 if self.trainer.should_stop else None

    def losses(self, batch: Any) -> tuple[dict[str, Tensor], Callable[[], Tensor]]:
        with mixed_precision(self.reduced):
            return self.recipe.task.losses(self.model, batch)

    def training_step(self, batch: Any) -> Tensor:
        figures, preview = self.losses(batch)
        self.figures = {name: value.detach() for name, value in figures.items()}
        # Only the previews' colours need matplotlib, which an offline machine can do without.
        if self.global_step % self.recipe.checkpoint_every == 0 and find_spec("matplotlib"):
            board: Any = self.logger
            board.experiment.add_image(
                "preview", preview().detach().float().clamp(0, 1), self.global_step
            )
        return figures["loss"]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Gradients have been averaged by now, so all processes skip the same steps.
        limit = self.recipe.schedule.gradient_clip
        if not torch.nn.utils.clip_grad_norm_(self.parameters(), limit).isfinite():
            optimizer.zero_grad()
            self.skipped += 1
        means: Any = self.trainer.strategy.reduce(torch.stack([*self.figures.values()]))
        self.latest = dict(zip(self.figures, means.tolist(), strict=True), skipped=self.skipped)
        for logger in self.loggers:
            logger.log_metrics(self.latest, self.global_step)
        self.seconds = self.trainer.strategy.broadcast(time.monotonic() - self.began)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["tally"] = self.skipped, self.seconds
        checkpoint["network"] = describe(self.model)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.skipped, self.seconds = checkpoint["tally"]
