"""The stage as a whole."""

from dataclasses import dataclass, field, replace

from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.models.interface import ReconstructionModel
from splatdepth.models.monocular.budget import Budget, Refinement
from splatdepth.models.planning.plan import Plan
from splatdepth.reconstruction.field.consistency import reconcile, seen_by_both
from splatdepth.reconstruction.field.filling import FillingSettings, fill_unsure
from splatdepth.reconstruction.field.observations import ObservationSettings, observe


@dataclass(frozen=True)
class FieldSettings:
    observations: ObservationSettings = field(default_factory=ObservationSettings)
    filling: FillingSettings | None = field(default_factory=FillingSettings)
    """None fits no field."""
    reconciling_rounds: int = 3
    """More would make the views agree better still, and blur their depth edges."""
    hidden: float = 1.05
    """How much farther than the other view's surface a point is when it lies behind it."""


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
    rig = plan.pairing.rig(plan.views.cameras, 1)
    seen = seen_by_both(first.inverse_depth, rig, settings.hidden)
    return replace(
        maps, inverse_depth=reconcile(maps.inverse_depth, rig, seen, settings.reconciling_rounds)
    )
