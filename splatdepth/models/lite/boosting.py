"""Warp-index epipolar attention, and multiplicative boosting over a stack of its layers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.epipolar import Rig
from splatdepth.models.blocks.bands import in_bands
from splatdepth.models.blocks.layers import as_maps, convolution, per_pixel, unit_length
from splatdepth.models.lite.candidates import Candidates
from splatdepth.ops.warp import WarpIndex, aggregate, correlate

_NEGLIGIBLE = 1e-5  # of probability. Most candidates have less, and are not read.


def boost(
    belief: Float[Tensor, "*pixel candidate"], evidence: Float[Tensor, "*pixel candidate"]
) -> Float[Tensor, "*pixel candidate"]:
    """Multiply two depth distributions, so that only candidates both favour stay likely.

    Works on log-probabilities: a product of several peaked distributions underflows.
    """
    return (belief + evidence).log_softmax(dim=-1)


@dataclass(frozen=True)
class EpipolarSamples:
    """Where a round's candidates land in the neighbours. All of the round's layers share it."""

    candidates: Candidates
    warp: WarpIndex
    seen_by: Float[Tensor, "view h w candidate"]
    """How many neighbours have the candidate in their picture."""
    rig: Rig

    @classmethod
    def from_candidates(cls, candidates: Candidates, rig: Rig) -> Self:
        warp = WarpIndex.from_candidates(rig, candidates.inverse_depth)
        each = (warp.index >= 0).float().chunk(rig.neighbours.shape[1], 3)
        return cls(candidates, warp, reduce(Tensor.add, each), rig)

    def similarity(
        self, keys: Float[Tensor, "view h w key"]
    ) -> Float[Tensor, "view h w candidate"]:
        """Each pixel's key against those at its candidates, averaged over the neighbours."""
        scores = correlate(keys, keys, self.warp)
        if scores.shape == self.seen_by.shape:
            return scores
        return scores.unflatten(3, (-1, self.seen_by.shape[3])).sum(3) / self.seen_by.clamp(min=1)

    def expectation(
        self,
        probability: Float[Tensor, "view h w candidate"],
        values: Float[Tensor, "view h w key"],
    ) -> Float[Tensor, "view h w key"]:
        """The values at each pixel's candidates, averaged over candidates and neighbours."""
        neighbours = self.warp.index.shape[3] // probability.shape[3]
        if neighbours > 1:
            probability = (probability / self.seen_by.clamp(min=1)).tile(neighbours)
        return aggregate(probability, values, self.warp)


@dataclass(frozen=True)
class Matching:
    """The state that passes from layer to layer."""

    features: Float[Tensor, "view width h w"]
    log_probability: Float[Tensor, "view h w candidate"]
    similarity: Float[Tensor, "view h w candidate"]


class EpipolarAttention(nn.Module):
    """One layer: score the candidates, refine the scores, boost, and read what was matched."""

    def __init__(self, width: int, key_width: int, refiner: nn.Module, *, boosts: bool) -> None:
        super().__init__()
        self.boosts = boosts
        # One projection gives queries, keys and values, so that even an untrained layer matches.
        self.key = convolution(width, key_width, 1)
        self.refiner = refiner
        self.update = convolution(key_width, width, 1)

    def forward(self, state: Matching, samples: EpipolarSamples) -> Matching:
        keys = per_pixel(in_bands(self._keys, state.features)[0])
        similarity = samples.similarity(keys)
        evidence = self.refiner(
            Matching(state.features, state.log_probability, similarity), samples
        )
        before = as_maps(state.log_probability)
        belief, likely = map(per_pixel, in_bands(self._believed, before, as_maps(evidence)))
        expected = samples.expectation(likely, keys)
        (features,) = in_bands(self._updated, state.features, as_maps(expected), as_maps(keys))
        return Matching(features, belief, similarity)

    def _keys(self, features: Tensor) -> list[Tensor]:
        return [as_maps(unit_length(per_pixel(self.key(features))))]

    def _believed(self, before: Tensor, evidence: Tensor) -> list[Tensor]:
        """The log of each candidate's probability, and that probability unless it is negligible."""
        before, evidence = per_pixel(before), per_pixel(evidence)
        belief = boost(before, evidence) if self.boosts else evidence.log_softmax(-1)
        return [
            as_maps(belief),
            as_maps(F.threshold(belief.detach().exp(), _NEGLIGIBLE, 0, inplace=True)),
        ]

    def _updated(self, features: Tensor, expected: Tensor, keys: Tensor) -> list[Tensor]:
        return [self.update((expected - keys).abs()).add_(features)]


class BoostingUnit(nn.Module):
    """One round's layers, starting from a belief that favours no candidate."""

    def __init__(self, layers: Iterable[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(
        self, features: Float[Tensor, "view width h w"], samples: EpipolarSamples
    ) -> Matching:
        nothing = torch.zeros((), device=features.device).expand_as(samples.seen_by)
        state = Matching(features, nothing, nothing)
        for layer in self.layers:
            state = layer(state, samples)
        return state
