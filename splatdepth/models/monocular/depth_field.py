"""The neural depth field: a monocular estimator whose own weights are fitted to one scene.

All maps here are of nearness, the log of inverse depth.
"""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor
from torch.optim.adam import adam

from splatdepth.devices import has_bfloat16
from splatdepth.geometry.cameras import size_within
from splatdepth.models.blocks.precision import mixed_precision
from splatdepth.models.monocular.budget import Budget, Refinement
from splatdepth.models.monocular.loading import prepare_estimator
from splatdepth.models.monocular.looks import restore, take
from splatdepth.models.monocular.settings import FittingSettings, Look
from splatdepth.models.monocular.small import Estimator

Maps = Float[Tensor, "view 1 h w"]
_WARM_UP = 3  # steps
_SHARE_OF_TIME = 0.8
_ADAM: dict[str, Any] = {
    "beta1": 0.75,
    "beta2": 0.95,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


@dataclass(frozen=True)
class _Observation:
    view: int
    look: Look
    features: list[Tensor]
    first_prediction: Maps
    covered: Maps


def _mean(values: Maps, weight: Maps) -> Float[Tensor, "view 1 1 1"]:
    return (values * weight).sum((2, 3), keepdim=True) / (weight.sum((2, 3), keepdim=True) + 1e-9)


def aligned(nearness: Maps, sure: Maps, weight: Maps, settings: FittingSettings) -> Maps:
    """Moved and stretched to fit what is sure, since a photo tells neither distance nor relief."""
    known, count = weight, weight.sum((2, 3), keepdim=True).clamp(max=200)
    for _ in range(2):
        middle, level = _mean(nearness, known), _mean(sure, known)
        centred, prior = nearness.detach() - middle.detach(), settings.relief / (count + 1e-9)
        gain = (_mean(centred * (sure - level), known) + prior) / (_mean(centred**2, known) + prior)
        answer = level + gain.clamp(0.1, 3) * (nearness - middle)
        known = weight / ((answer.detach() - sure).abs() + 0.1)
    return answer


def _slopes(maps: Maps, weight: Maps, order: int, stride: int = 1) -> Float[Tensor, ""]:
    """The mean size of differences of that order, down and across."""
    maps, weight = maps[..., ::stride, ::stride], weight[..., ::stride, ::stride]
    sizes = (
        maps.diff(order, axis).abs() * weight.unfold(axis, order + 1, 1).amin(-1)
        for axis in (2, 3)
        if maps.shape[axis] > order
    )
    return sum((size.mean() for size in sizes), maps.new_zeros(()))


class _Adam:
    """torch's function, without its class, which takes a second or two to import the compiler."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.parameters = parameters
        self.state = [
            (torch.zeros_like(x), torch.zeros_like(x), x.new_zeros(())) for x in parameters
        ]

    def step(self, loss: Float[Tensor, ""], rate: float) -> None:
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()  # which lays each gradient out as its parameter is
        used = [
            (x, x.grad, *state)
            for x, state in zip(self.parameters, self.state, strict=True)
            if x.grad is not None
        ]
        values, grads, means, squares, steps = map(list, zip(*used, strict=True))
        with torch.no_grad():
            adam(values, grads, means, squares, [], steps, fused=True, lr=rate, **_ADAM)


class NeuralDepthField:
    """One copy of the estimator's head for all of a scene's photos, on features of its trunk."""

    @torch.no_grad()
    def __init__(
        self, estimator: Estimator, photos: Float[Tensor, "view 3 h w"], settings: FittingSettings
    ) -> None:
        self.settings, self.rate = settings, settings.rate * estimator.learning_rate
        self.head = copy.deepcopy(estimator.head).requires_grad_(True)
        self.size = size_within(photos.shape[2:], settings.pixels)
        photos = F.interpolate(
            photos, size_within(photos.shape[2:], 12 * settings.pixels), mode="area"
        )
        self.observations = []
        for view, photo in enumerate(photos.split(1)):
            for look in settings.looks:
                features = estimator.trunk(take(look, photo), look.scale)
                first, covered = restore(look, self.head(*features), self.size)
                self.observations.append(_Observation(view, look, features, first, covered))

    def _predict(self, seen: _Observation, size: Sequence[int]) -> tuple[Maps, Maps]:
        return restore(seen.look, self.head(*seen.features), size)

    def _loss(self, seen: _Observation, sure: Maps, weight: Maps) -> Float[Tensor, ""]:
        settings, (nearness, covered) = self.settings, self._predict(seen, self.size)
        error = aligned(nearness, sure, weight * covered, settings) - sure
        observed = _mean((error.square() + settings.small**2).sqrt(), weight * covered).sum()
        change = nearness - seen.first_prediction
        departure = _slopes(change, covered, 1, 2) + _slopes(change, covered, 1, 8)
        curvature = _slopes(nearness, covered * (1 - weight.clamp(max=1)), 2, 2)
        return observed + settings.first_prediction * departure + settings.smoothness * curvature

    @torch.enable_grad()
    def fit(self, sure: Maps, weight: Maps, progress: Iterable[float], seed: int) -> None:
        """To nearness that counts as much as `weight` says, at a rate that falls with progress."""
        total, weight = (F.interpolate(x, self.size, mode="area") for x in (sure * weight, weight))
        sure = total / (weight + 1e-9)
        weight = weight / (weight.amax((2, 3), keepdim=True) + 1e-9)
        optimiser = _Adam(list(self.head.parameters()))
        random, order = torch.Generator().manual_seed(seed), list[int]()
        for step, done in enumerate(progress, 1):
            order = order or torch.randperm(len(self.observations), generator=random).tolist()
            seen = self.observations[order.pop()]
            loss = self._loss(seen, sure[seen.view, None], weight[seen.view, None])
            optimiser.step(loss, self.rate * min(step / _WARM_UP, 1 - done))

    @torch.no_grad()
    def answer(self, sure: Maps, weight: Maps) -> Maps:
        """The mean over each photo's looks, in the size and the unit of `sure`."""
        size, count, means = sure.shape[2:], len(self.settings.looks), []
        for first in range(0, len(self.observations), count):
            looks = [self._predict(seen, size) for seen in self.observations[first : first + count]]
            nearness, covered = map(torch.cat, zip(*looks, strict=True))
            nearness = nearness - _mean(nearness - nearness[:1], covered)
            means.append((nearness * covered).sum(0) / covered.sum(0))
        return aligned(torch.stack(means), sure, weight, self.settings)


def fitted_field(
    photos: Float[Tensor, "view 3 h w"],
    sure: Maps,
    weight: Maps,
    refinement: Refinement,
    budget: Budget,
    settings: FittingSettings,
) -> Maps:
    """The answer at every pixel of a field that is fitted to nearness where it has `weight`."""
    estimator = prepare_estimator(refinement.estimator, photos.device)
    evidence = min(weight.sum().item() / settings.enough, 1)
    steps = refinement.steps or math.ceil(settings.steps * len(photos) ** 0.75 * evidence)
    with mixed_precision(has_bfloat16(photos.device)):
        field = NeuralDepthField(estimator, photos, settings)
        progress = budget.steps(steps, _SHARE_OF_TIME, "fitting the field")
        field.fit(sure, weight, progress, refinement.seed)
        return field.answer(sure, weight)
