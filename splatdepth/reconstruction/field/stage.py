"""The stage as a whole."""

from dataclasses import dataclass, field

from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.models.interface import ReconstructionModel
from splatdepth.models.monocular.budget import Budget, Refinement
from splatdepth.models.planning.plan import Plan
from splatdepth.reconstruction.field.filling import FillingSettings, fill_unsure
from splatdepth.reconstruction.field.observations import ObservationSettings, observe


@dataclass(frozen=True)
class FieldSettings:
    observations: ObservationSettings = field(default_factory=ObservationSettings)
    filling: FillingSettings | None = field(default_factory=FillingSettings)
    """None fits no field."""


def fit_depth_field(
    first: DepthMaps,
    plan: Plan,
    model: ReconstructionModel,
    refinement: Refinement,
    budget: Budget,
    settings: FieldSettings,
) -> DepthMaps:
    """Better depth than the feed-forward answer, `first`."""
    maps = observe(first, plan, model, budget, settings.observations)
    if settings.filling:
        maps = fill_unsure(maps, plan.views, refinement, budget, settings.filling)
    return maps
