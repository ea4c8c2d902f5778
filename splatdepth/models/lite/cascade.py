"""Iterative depth estimation: rounds of rising resolution and narrowing range."""

from dataclasses import dataclass, field

import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.resampling import resize_depth
from splatdepth.models.blocks.belief_propagation import PropagationConfig
from splatdepth.models.lite.boosting import BoostingUnit, EpipolarAttention, EpipolarSamples
from splatdepth.models.lite.candidates import most_candidates, sweep_candidates, window_candidates
from splatdepth.models.lite.propagation import DepthEstimate, DepthPropagation
from splatdepth.models.lite.refiners import SweepRefiner, WindowRefiner


@dataclass(frozen=True)
class RoundConfig:
    layers: int
    key_width: int
    refiner_widths: tuple[int, ...]
    """The first round's volume U-Net, or the levels below the first of a later round's U-Net."""
    field_widths: tuple[int, ...]
    window: int = 0
    """Candidates around the last round's answer. The first round has no window."""
    fills: bool = True
    boosts: bool = True
    """Without it, each layer believes its own evidence alone."""
    reasons: bool = False
    """Whether it infers depth where nothing matches: from what the other views rule out, and from
    the look of the scene."""
    propagation: PropagationConfig = field(default_factory=PropagationConfig)


class Round(nn.Module):
    """Choose candidates, match them, and propagate the result."""

    def __init__(self, config: RoundConfig, width: int, coarser_width: int | None) -> None:
        super().__init__()
        self.window = config.window

        def refiner(layer: int) -> nn.Module:
            if coarser_width is None:
                listens = config.reasons and layer > 0
                return SweepRefiner(width, config.refiner_widths, listens=listens)
            return WindowRefiner((width, *config.refiner_widths), config.window)

        self.boosting = BoostingUnit(
            EpipolarAttention(width, config.key_width, refiner(layer), boosts=config.boosts)
            for layer in range(config.layers)
        )
        self.field = DepthPropagation(
            width,
            config.field_widths,
            coarser_width,
            config.propagation,
            fills=config.fills,
            guesses=config.reasons,
        )

    def forward(
        self,
        features: Float[Tensor, "view width h w"],
        images: Float[Tensor, "view 3 height width_"],
        rig: Rig,
        bounds: Float[Tensor, "view 2"],
        coarser: DepthEstimate | None,
        measured: Float[Tensor, "view 1 height width_"] | None,
        count: int | None = None,
    ) -> DepthEstimate:
        """`count` is of a first round's candidates, if not the most."""
        stride, rig = images.shape[2] // features.shape[2], rig.resized(*features.shape[2:])
        if coarser is None:
            candidates = sweep_candidates(bounds, count or most_candidates(rig), rig, stride)
        else:
            candidates = window_candidates(coarser.inverse_depth.detach(), self.window, rig, stride)
        samples = EpipolarSamples.from_candidates(candidates, rig)
        images = F.avg_pool2d(images, stride) if stride > 1 else images
        measured = None if measured is None else resize_depth(measured, features.shape[2:])
        matching = self.boosting(features, samples)
        seen = samples.seen_by.sign().mean(3)[:, None] if self.field.guess else None
        del samples  # propagation is the peak of a pass's memory
        return self.field(matching, candidates, seen, coarser, images, measured, rig, stride)
