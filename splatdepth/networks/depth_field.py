"""From one round's matching to a depth at every pixel, by belief propagation."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import blur, fill, surface_slope
from splatdepth.networks.agreement import cross_view_agreement
from splatdepth.networks.belief_propagation import (
    BeliefPropagation,
    EdgePrior,
    PropagationConfig,
    colour_contrast,
    confidence_logit,
    data_term,
    positive,
)
from splatdepth.networks.boosting import EpipolarSamples, Matching
from splatdepth.networks.candidates import Candidates
from splatdepth.networks.layers import (
    UNet,
    as_maps,
    convolution,
    per_pixel,
    squash,
    stack_cues,
    upsample,
)

PEAK_RADIUS = 2.2  # in candidate spacings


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


@dataclass(frozen=True)
class Peak:
    """A Gaussian fitted to the likeliest candidates. A mean of all would fall between rivals."""

    mean: Float[Tensor, "view 1 h w"]
    mass: Float[Tensor, "view 1 h w"]
    variance: Float[Tensor, "view 1 h w"]
    """In candidate spacings."""
    similarity: Float[Tensor, "view 1 h w"]


def find_peak(matching: Matching, candidates: Candidates) -> Peak:
    probability = matching.log_probability.exp()
    depths = candidates.inverse_depth.expand_as(probability)
    best = probability.detach().max(-1, keepdim=True).indices
    mode = depths.gather(-1, best)
    offsets = (depths - mode) / candidates.spacing
    # A soft edge keeps the mean continuous as rivals drift in and out of reach.
    weights = probability * (PEAK_RADIUS + 0.5 - offsets.abs()).clamp_(0, 1)
    mass, moments = weights.sum(-1, keepdim=True), weights * offsets
    shift = moments.sum(-1, keepdim=True) / mass
    variance = (moments * offsets).detach().sum(-1, keepdim=True) / mass - shift.square()
    similarity = matching.similarity.detach().gather(-1, best)
    return Peak(*map(as_maps, (mode + shift * candidates.spacing, mass, variance, similarity)))


@torch.no_grad()
def surroundings(
    inverse_depth: Float[Tensor, "view 1 h w"], trust: Float[Tensor, "view 1 h w"], step: Tensor
) -> tuple[Float[Tensor, "view 2 h w"], Float[Tensor, "view 2 h w"]]:
    """What the trusted pixels around say: their inverse depth, their background's, and the slope.

    A pixel that only one view sees is usually hidden from the other, and so part of the background.
    """
    weight = trust.square() + 1e-6
    around = fill(inverse_depth, 2 * weight)
    farness = ((blur(around, 3) - inverse_depth) / step).clamp(-3, 1).sub(1).mul(2).exp()
    behind = fill(inverse_depth, 8 * weight * farness)
    slope = fill(surface_slope(around).clamp(-step / 2, step / 2), weight / 8)
    return torch.cat([around, behind], 1), slope


class DepthField(nn.Module):
    """Weighs the matching against its alternatives, and lays out the field that joins them.

    The data terms are the matching's peak and either what the trusted pixels around say or, where
    `fills` is off, the last round's answer.
    """

    def __init__(
        self,
        matching_width: int,
        widths: Sequence[int],
        coarser_width: int | None,
        propagation: PropagationConfig,
        *,
        fills: bool,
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
        self.propagation = BeliefPropagation(widths[0], propagation)

    def forward(
        self,
        matching: Matching,
        samples: EpipolarSamples,
        coarser: DepthEstimate | None,
        images: Float[Tensor, "view 3 h w"],
        rig: Rig,
        stride: int,
    ) -> DepthEstimate:
        peak, size = find_peak(matching, samples.candidates), images.shape[2:]
        least = samples.candidates.inverse_depth.detach().mean((1, 2, 3), keepdim=True) * 1e-3
        mean = peak.mean.detach().maximum(least)
        step = rig.pixel_step(mean, stride)
        agreement = cross_view_agreement(mean, step, peak.mass, rig)
        trust = peak.mass.detach() * agreement.there.sqrt() / (1 + 2 * agreement.gap.square())

        cues = [peak.mass, peak.variance, peak.similarity, trust, agreement.seen, agreement.there]
        cues += [squash(agreement.gap), squash(mean / step) / 2]
        cues += [squash(surface_slope(mean) / step)]
        others, slope = [], mean.new_zeros(len(mean), 2, *size)
        if self.fills:
            filled, slope = surroundings(mean, trust, step)
            others.append(filled)
        hidden = self.from_matching(matching.features)
        if coarser and self.from_coarser:
            others.append(upsample(coarser.inverse_depth.detach(), size))
            cues.append(upsample(coarser.confidence_logit.detach().sigmoid(), size))
            hidden += upsample(self.from_coarser(coarser.features), size)
            slope = upsample(blur(surface_slope(coarser.inverse_depth.detach()), 1), size) / 2
        cues += [squash((other - mean) / step) for other in others]
        features = self.body(self.from_cues(stack_cues(*cues)).add_(hidden).relu_()).relu()

        logits = self.head(features).contiguous()
        sure = (trust.square() + 2e-3).log() - (peak.variance.detach() + 0.5).log()
        precision = positive(torch.cat([logits[:, 1:2] + sure, logits[:, 2:] - 4], 1))
        evidence = data_term(torch.cat([peak.mean, *others], 1), precision)
        prior = EdgePrior(colour_contrast(images), per_pixel(step) / 8, per_pixel(slope))
        beliefs = self.propagation(features, evidence, prior)
        inverse_depth, confidence = (
            beliefs.mean.maximum(least),
            confidence_logit(beliefs, logits[:, :1]),
        )
        return DepthEstimate(
            inverse_depth,
            confidence,
            features,
            peak.mean,
            samples.candidates,
            matching.log_probability,
        )
