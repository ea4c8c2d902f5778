"""Depth where matching is unsure, from one neural depth field for all of a scene's views."""

from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import size_within
from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.geometry.filters import blur, fill, local_maximum
from splatdepth.geometry.views import Views
from splatdepth.models.monocular.budget import Budget, Refinement
from splatdepth.models.monocular.depth_field import fitted_field
from splatdepth.models.monocular.inpainting import inpaint
from splatdepth.models.monocular.settings import LOOKS, FittingSettings, InpaintingSettings


@dataclass(frozen=True)
class FillingSettings:
    fitting: FittingSettings = field(
        default=FittingSettings(LOOKS[:1], steps=6, rate=0.3, first_prediction=0.5)
    )
    """Brief, and held near the first prediction. A closer fit to a pair's matches is no better in
    new views."""
    inpainting: InpaintingSettings = field(default=InpaintingSettings())
    strictness: float = 4.0
    """The power of confidence by which a match counts as sure. The field is fitted to those."""
    leftover: float = 0.1
    """The weight of a sure match in spreading what the field leaves over. At 1 it would copy the
    matches' noise into the field."""
    matched: float = 4.0
    """A match's precision over the field's, at even odds. It grows as the odds' square."""
    edges: float = 300.0
    """What a match gains beside a step in log depth, for each square of it, if those around it are
    sure. An edge is unsure by a pixel or two, and the field blurs it by far more."""
    cells: int = 400
    """In a picture. The estimators place an edge to within about one."""
    assurance: float = 0.0
    """The least confidence of any pixel afterwards. Fusing asks for some, and then tests it against
    the other views."""


def _at_sure_edges(maps: DepthMaps, cells: int) -> Float[Tensor, "view 1 h w"]:
    """The step in log depth within a cell of each pixel, times the confidence around it."""
    size = maps.inverse_depth.shape[2:]
    height, width = size_within(size, cells)
    around = blur(F.interpolate(maps.confidence, (height, width), mode="area"), 1)
    nearness = fill(maps.inverse_depth.log(), 4 * maps.confidence)  # a wrong patch has edges too
    nearness = F.interpolate(nearness, (2 * height, 2 * width), mode="area")
    steps = local_maximum(torch.cat([nearness, -nearness], 1), 1).sum(1, keepdim=True)
    around, steps = (F.interpolate(x, size, mode="bilinear") for x in (around, steps))
    return around * steps


def fill_unsure(
    maps: DepthMaps, views: Views, refinement: Refinement, budget: Budget, settings: FillingSettings
) -> DepthMaps:
    nearness, sure = maps.inverse_depth.log(), maps.confidence**settings.strictness
    measured = 0 * sure if views.depth is None else views.depth[:, None].sign()
    sure = sure.maximum(measured)  # which matching has already taken into its depth
    for plane in (views.mask, views.alpha):
        sure = sure if plane is None else sure * plane[:, None]
    answer = fitted_field(views.images, nearness, sure, refinement, budget, settings.fitting)
    answer = answer + fill(nearness - answer, settings.leftover * sure + 1e-7)
    precision = settings.matched * (2 * (maps.confidence_logit + 5 * measured).clamp(max=5)).exp()
    precision = precision + settings.edges * _at_sure_edges(maps, settings.cells).square()
    nearness = inpaint(answer, nearness, precision, views.images, settings.inpainting)
    floor = nearness.new_tensor(settings.assurance).logit()
    return replace(
        maps, inverse_depth=nearness.exp(), confidence_logit=maps.confidence_logit.maximum(floor)
    )
