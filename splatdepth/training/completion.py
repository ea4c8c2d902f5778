"""Training GBPN, on procedural scenes or on a benchmark's training split."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from numpy.random import Generator
from torch import Tensor

from splatdepth.benchmarks.datasets.depth_examples import DepthExamples
from splatdepth.geometry.cameras import pixel_rays
from splatdepth.models.completion.gbpn import GBPN, GBPNConfig
from splatdepth.rendering.colour_maps import colour_depth
from splatdepth.training import completion_loss
from splatdepth.training.augmentation import Grade, measured_elsewhere
from splatdepth.training.completion_batches import FrameBatchConfig, FrameBatches
from splatdepth.training.order import Share


@dataclass(frozen=True)
class CompletionTask:
    model: GBPNConfig
    data: FrameBatchConfig
    loss: Literal["probabilistic", "squared", "relative"] = "probabilistic"
    alpha: float = 1.0
    """The probabilistic loss's weight on absolute error."""
    earlier_stage_weight: float = 0.5

    def build_model(self) -> GBPN:
        return GBPN(self.model)

    def batches(self, seed: int, share: Share, *, held_out: bool = False) -> FrameBatches:
        return FrameBatches(self.data, seed, share, held_out=held_out)

    def varied(self, batch: DepthExamples, rng: Generator) -> DepthExamples:
        batch = measured_elsewhere(rng, batch.mirrored() if rng.random() < 0.5 else batch)
        return replace(
            batch, images=Grade.random(rng, len(batch.images), batch.images)(batch.images)
        )

    def losses(
        self, model: GBPN, batch: DepthExamples
    ) -> tuple[dict[str, Tensor], Callable[[], Tensor]]:
        """The total under "loss", figures to watch, and a function that draws a preview."""
        answers = model(
            batch.images, batch.sparse, pixel_rays(batch.intrinsics, *batch.truth.shape[2:])
        )
        loss = {
            "probabilistic": lambda x: completion_loss.probabilistic_loss(
                x, batch.truth, self.alpha
            ),
            "squared": lambda x: completion_loss.squared_loss(x, batch.truth),
            "relative": lambda x: completion_loss.relative_loss(x, batch.sparse, batch.truth),
        }[self.loss]
        total = loss(answers[-1]) + self.earlier_stage_weight * sum(map(loss, answers[:-1]))
        rmse, mae = completion_loss.error_ratios(answers[-1], batch.sparse, batch.truth).detach()

        def preview() -> Tensor:
            maps = (batch.sparse, answers[-1].depth.detach(), batch.truth)
            return torch.cat(
                [batch.images[0], *(colour_depth(x[0, 0], like=maps[1][0]) for x in maps)], 2
            )

        return {"loss": total, "rmse_ratio": rmse, "mae_ratio": mae}, preview
