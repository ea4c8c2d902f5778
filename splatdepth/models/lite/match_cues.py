"""What a round's matching says about each pixel, and how far to trust it."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import blur, fill, surface_slope
from splatdepth.models.blocks.agreement import cross_view_agreement
from splatdepth.models.blocks.bands import in_bands
from splatdepth.models.blocks.layers import as_maps, per_pixel, squash
from splatdepth.models.lite.boosting import Matching
from splatdepth.models.lite.candidates import Candidates

PEAK_RADIUS = 2.2  # in candidate spacings


@dataclass(frozen=True)
class Peak:
    """A Gaussian fitted to the likeliest candidates. A mean of all would fall between rivals."""

    mean: Float[Tensor, "view 1 h w"]
    mass: Float[Tensor, "view 1 h w"]
    variance: Float[Tensor, "view 1 h w"]
    """In candidate spacings."""
    similarity: Float[Tensor, "view 1 h w"]


def find_peak(matching: Matching, candidates: Candidates) -> Peak:
    values = matching.log_probability, matching.similarity, *vars(candidates).values()
    return Peak(*in_bands(_peak, *map(as_maps, values)))


def _peak(*maps: Float[Tensor, "view _ #h #w"]) -> list[Float[Tensor, "view 1 h w"]]:
    log_probability, similarity, depths, spacing = map(per_pixel, maps)
    probability = log_probability.exp()
    depths = depths.expand_as(probability)
    best = probability.detach().max(-1, keepdim=True).indices
    mode = depths.gather(-1, best)
    offsets = (depths - mode) / spacing
    # A soft edge keeps the mean continuous as rivals drift in and out of reach.
    weights = probability * (PEAK_RADIUS + 0.5 - offsets.abs()).clamp_(0, 1)
    mass, moments = weights.sum(-1, keepdim=True), weights * offsets
    shift = moments.sum(-1, keepdim=True) / mass
    variance = (moments * offsets).detach().sum(-1, keepdim=True) / mass - shift.square()
    peak = mode + shift * spacing, mass, variance, similarity.detach().gather(-1, best)
    return [as_maps(x) for x in peak]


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


def _expected(log_probability: Tensor, depths: Tensor) -> list[Tensor]:
    return [(log_probability.exp() * depths).sum(1, keepdim=True)]


@torch.no_grad()
def layout(
    around: Float[Tensor, "view 1 h w"],
    matching: Matching,
    candidates: Candidates,
    seen: Float[Tensor, "view 1 h w"],
    rig: Rig,
) -> list[Tensor]:
    """Cues to the scene's shape as a whole, by which to guess where nothing matches."""
    typical = around.mean((2, 3), keepdim=True)
    values = matching.log_probability, candidates.inverse_depth
    (expected,) = in_bands(_expected, *map(as_maps, values))
    baseline, focal = (x[..., None, None] for x in (rig.baselines[:, 0], rig.cameras.focal_lengths))
    sideways = baseline[:, :2] - rig.rays[:, :2] * baseline[:, 2:]
    return [
        2 * rig.rays[:, :2],
        2 * (around / typical + 0.1).log(),
        2 * ((expected / typical).clamp(min=0) + 0.1).log(),
        2 * seen - 1,
        squash(4 * sideways * typical),
        squash(surface_slope(around) / typical * focal.float()),
    ]


def weigh_matches(
    peak: Peak, mean: Float[Tensor, "view 1 h w"], step: Float[Tensor, "view 1 h w"], rig: Rig
) -> tuple[Float[Tensor, "view 1 h w"], list[Tensor]]:
    """A first opinion on each match, from 0 to 1, and the cues for a network to form its own."""
    agreement = cross_view_agreement(mean, step, peak.mass, rig)
    trust = peak.mass.detach() * agreement.there.sqrt() / (1 + 2 * agreement.gap.square())
    cues = [peak.mass, peak.variance, peak.similarity, trust, agreement.seen, agreement.there]
    cues += [squash(agreement.gap), squash(mean / step) / 2, squash(surface_slope(mean) / step)]
    return trust, cues
