"""Refining a completed depth map by a neural depth field that is fitted to the measurements."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.completion.inputs import Observation
from splatdepth.completion.propagation import Propagated, propagate
from splatdepth.completion.settings import FieldSettings
from splatdepth.models.blocks.layers import upsample
from splatdepth.models.completion.gbpn import GBPN
from splatdepth.models.monocular.budget import Budget, Refinement
from splatdepth.models.monocular.depth_field import fitted_field
from splatdepth.models.monocular.inpainting import inpaint

Map = Float[Tensor, "1 1 h w"]


def refine_completion(
    seen: Observation,
    first: Propagated,
    chance: Map,
    network: GBPN,
    refinement: Refinement,
    settings: FieldSettings,
) -> Map:
    """Better dense depth than the first, which is right with the given `chance`."""
    size, known = seen.measured.shape[2:], first.measured > 0
    sure = -first.measured.where(known, 1).log()
    budget = Budget(refinement)
    field = fitted_field(first.photo, sure, known.float(), refinement, budget, settings.fitting)
    # What the field leaves over at the measurements is completed like depth, so holes show no seam.
    leftover = Observation(first.photo, first.measured * field.exp(), seen.rays)
    field = field - propagate(leftover, network, 1).depth.log()

    own = -first.answers[-1].depth.log()
    precision = settings.network * F.interpolate(chance, own.shape[2:], mode="area").square()
    terms = torch.cat([sure, own], 1), torch.cat([settings.measured * known, precision], 1)
    nearness = inpaint(field, *terms, first.photo, settings.inpainting)
    return upsample((-nearness).exp(), size, first.reduction)
