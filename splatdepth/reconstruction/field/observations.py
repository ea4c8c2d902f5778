"""Sampled observations of depth: the photos matched again at other scales, and mirrored."""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F

from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.models.interface import ReconstructionModel
from splatdepth.models.monocular.budget import Budget
from splatdepth.models.planning.plan import STRIDE, Plan
from splatdepth.progress import track

_SHARE_OF_TIME = 0.45


@dataclass(frozen=True)
class ObservationSettings:
    samples: tuple[tuple[float, bool], ...] = ((1.5, True),)
    """Scales and mirrors. A large copy resolves thin things. Small ones blur depth edges, and
    further ones cost more time than they gain."""
    most_pixels: int = 850_000
    """No copy is enlarged past this, for the memory that it takes."""
    sharpness: float = 2.0
    """The power that makes a weight of an observation's odds of being right and its number of
    pixels. Right means within one of its own pixels, so a large copy is the more precise."""


def observe(
    first: DepthMaps,
    plan: Plan,
    model: ReconstructionModel,
    budget: Budget,
    settings: ObservationSettings,
) -> DepthMaps:
    """At each pixel, the mean of all observations by their precision."""
    size = plan.views.images.shape[2:]
    mean, log_weight = first.inverse_depth, settings.sharpness * first.confidence_logit
    logit, taken = first.confidence_logit, {(size, False)}
    for scale, mirrored in track(settings.samples, "observing"):
        if budget.spent >= _SHARE_OF_TIME:
            break
        scale = min(scale, max(settings.most_pixels / size.numel(), 1) ** 0.5)
        height, width = (max(round(side * scale / STRIDE), 4) * STRIDE for side in size)
        sample = model.resample(plan.views, (height, width), plan.limits)
        if (sample.images.shape[2:], mirrored) in taken:  # some networks know only one size
            continue
        taken.add((sample.images.shape[2:], mirrored))
        seen = model.match(replace(plan, views=sample.mirrored() if mirrored else sample))
        maps = torch.cat([seen.inverse_depth, seen.confidence_logit], 1)
        maps = F.interpolate(maps.flip(3) if mirrored else maps, size, mode="bilinear")
        inverse_depth, odds = maps.split(1, 1)
        own = settings.sharpness * (odds + 2 * math.log(sample.cameras.width / size[1]))
        log_weight = log_weight.logaddexp(own)
        mean = mean.lerp(inverse_depth, (own - log_weight).exp())
        logit = logit.lerp(odds, 1 / len(taken))
    return replace(first, inverse_depth=mean, confidence_logit=logit)
