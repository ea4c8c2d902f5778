"""From one round's matching to a depth at every pixel, by belief propagation."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import blur, surface_slope
from splatdepth.models.blocks.bands import in_bands
from splatdepth.models.blocks.belief_propagation import (
    BeliefPropagation,
    EdgePrior,
    PropagationConfig,
    colour_contrast,
    confidence_logit,
    data_term,
    positive,
)
from splatdepth.models.blocks.layers import (
    LEAK,
    UNet,
    convolution,
    per_pixel,
    rectify,
    squash,
    stack_cues,
    upsample,
)
from splatdepth.models.lite.boosting import Matching
from splatdepth.models.lite.candidates import Candidates
from splatdepth.models.lite.match_cues import find_peak, layout, surroundings, weigh_matches
from splatdepth.ops.maps import add_enlarged

MEASURED_PRECISION = 2.0  # where a sure match has about 1


@dataclass(frozen=True)
class DepthEstimate:
    """What a round concludes, and how it got there."""

    inverse_depth: Float[Tensor, "view 1 h w"]
    confidence_logit: Float[Tensor, "view 1 h w"]
    """Log odds that the depth is right to within a pixel of parallax at this resolution."""
    features: Float[Tensor, "view width h w"]
    matched: Float[Tensor, "view 1 h w"]
    """The matching's own inverse depth, before propagation."""
    candidates: Candidates
    log_probability: Float[Tensor, "view h w candidate"]
    guessed: Float[Tensor, "view 1 h w"] | None
    """The network's own data term."""


def _measurement(
    depth: Float[Tensor, "view 1 h w"], matched: Tensor, step: Tensor, trust: Tensor
) -> Float[Tensor, "view h w 2"]:
    """A data term that gives way to a trusted match. Sensors have outliers, and poses errors."""
    inverse_depth = 1 / depth.where(depth > 0, torch.inf)
    conflict = (trust * (inverse_depth - matched) / step).square()
    return data_term(inverse_depth, (depth > 0) * MEASURED_PRECISION / (1 + conflict / 2))


class DepthPropagation(nn.Module):
    """Weighs the matching against its alternatives, and lays out the field that joins them.

    The data terms are the matching's peak, the last round's answer, any measured depth and, with
    `fills`, what the trusted pixels around say. With `guesses` the network adds one of its own.
    """

    def __init__(
        self,
        matching_width: int,
        widths: Sequence[int],
        coarser_width: int | None,
        propagation: PropagationConfig,
        *,
        fills: bool,
        guesses: bool,
    ) -> None:
        super().__init__()
        self.fills = fills
        terms = 1 + 2 * fills + (coarser_width is not None)
        self.from_cues = convolution(9 + terms + (coarser_width is not None), widths[0])
        self.from_matching = convolution(matching_width, widths[0], 1, gain=0.3)
        self.from_coarser = (
            convolution(coarser_width, widths[0], 1, gain=0.3) if coarser_width else None
        )
        self.body = UNet(widths)
        self.head = convolution(widths[0], terms + 1, gain=0.1)
        self.from_layout = convolution(9, widths[0], gain=0.1) if guesses else None
        self.guess = convolution(widths[0], 2, gain=0.02) if guesses else None
        self.propagation = BeliefPropagation(widths[0], propagation)

    def _weigh(self, hidden: Tensor, *cues: Tensor) -> list[Tensor]:
        """The features that lay out the field, and the logits of confidence and the data terms."""
        hidden = rectify(self.from_cues(stack_cues(*cues)).add_(hidden))
        features = F.leaky_relu(self.body(hidden), LEAK)
        return [features, self.head(features).contiguous()]

    def forward(
        self,
        matching: Matching,
        candidates: Candidates,
        seen: Float[Tensor, "view 1 h w"] | None,
        coarser: DepthEstimate | None,
        images: Float[Tensor, "view 3 h w"],
        measured: Float[Tensor, "view 1 h w"] | None,
        rig: Rig,
        stride: int,
    ) -> DepthEstimate:
        """`seen` is the share of each pixel's candidates that a neighbour sees, to guess by."""
        peak, size = find_peak(matching, candidates), images.shape[2:]
        least = candidates.inverse_depth.detach().mean((1, 2, 3), keepdim=True) * 1e-3
        mean = peak.mean.detach().maximum(least)
        step = rig.pixel_step(mean, stride)
        trust, cues = weigh_matches(peak, mean, step, rig)

        others, slope = [], mean.new_zeros(len(mean), 2, *size)
        if self.fills:
            filled, slope = surroundings(mean, trust, step)
            others.append(filled)
        (hidden,) = in_bands(lambda band: [self.from_matching(band)], matching.features)
        if coarser and self.from_coarser:
            others.append(upsample(coarser.inverse_depth.detach(), size))
            cues.append(upsample(coarser.confidence_logit.detach().sigmoid(), size))
            hidden = add_enlarged(hidden, self.from_coarser(coarser.features))
            slope = upsample(blur(surface_slope(coarser.inverse_depth.detach()), 1), size) / 2
        around = others[0][:, :1] if others else mean
        if self.from_layout and seen is not None:
            hidden += self.from_layout(stack_cues(*layout(around, matching, candidates, seen, rig)))
        cues += [squash((other - mean) / step) for other in others]
        reach = None if self.body.down else 2
        features, logits = in_bands(self._weigh, hidden, *cues, reach=reach)
        del cues, hidden

        sure = (trust.square() + 2e-3).log() - (peak.variance.detach() + 0.5).log()
        precision = positive(torch.cat([logits[:, 1:2] + sure, logits[:, 2:] - 4], 1))
        evidence = data_term(torch.cat([peak.mean, *others], 1), precision)
        guessed = None
        if self.guess:
            shift, weight = self.guess(features).contiguous().split(1, 1)
            guessed = around + shift * around.mean((2, 3), keepdim=True) / 2
            evidence += data_term(guessed, positive(2 * weight - 5))
        if measured is not None:
            evidence += _measurement(measured, mean, step, trust)
        contrast = colour_contrast(images, self.propagation.config.neighbours)
        prior = EdgePrior(contrast, per_pixel(step) / 8, per_pixel(slope))
        beliefs = self.propagation(features, evidence, prior)
        inverse_depth = beliefs.mean.maximum(least)
        confidence = confidence_logit(beliefs, logits[:, :1])
        return DepthEstimate(
            inverse_depth,
            confidence,
            features,
            peak.mean,
            candidates,
            matching.log_probability,
            guessed,
        )
