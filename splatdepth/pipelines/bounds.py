"""The range of depths to search, when the user gives none."""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.overlap import choose_neighbours, overlap_bounds
from splatdepth.geometry.views import Views
from splatdepth.networks.lite import COARSEST_STRIDE, Lite

Bound = float | Sequence[float] | Tensor | None

SCOUTING_PIXELS = 160 * 160
OUTLIERS = 0.01  # share of the confident depths that is ignored at each end
MARGINS = (0.8, 1.2)  # factors on the least and greatest inverse depth


@torch.no_grad()
def scout_bounds(model: Lite, views: Views) -> Float[Tensor, "view 2"]:
    """Match small copies over every depth at which they overlap, and see which are occupied."""
    rig = Rig(views.cameras, choose_neighbours(views.cameras, model.config.neighbours))
    wide, overlap = overlap_bounds(rig)
    if overlap.max() == 0:
        raise InputError("the cameras look at nothing in common, so depth cannot be triangulated")
    views = views.resized(*views.cameras.size_within(SCOUTING_PIXELS, COARSEST_STRIDE))
    (estimate,) = model(views.images, Rig(views.cameras, rig.neighbours), wide, rounds=1)
    inverse_depth, order = estimate.inverse_depth.flatten(1).sort()
    weight = estimate.confidence_logit.flatten(1).sigmoid().square().gather(1, order).cumsum(1)
    levels = weight[:, -1:] * weight.new_tensor([OUTLIERS, 1 - OUTLIERS])
    occupied = inverse_depth.gather(1, torch.searchsorted(weight, levels))
    return occupied * occupied.new_tensor(MARGINS)


def _per_view(name: str, bound: Bound, count: int) -> Float[Tensor, " view"] | None:
    if bound is None:
        return None
    values = torch.as_tensor(bound, dtype=torch.float32, device="cpu").flatten()
    if len(values) not in (1, count):
        raise InputError(f"{name} needs one number, or one for each of the {count} views")
    if not (values > 0).all() or (name == "near" and values.isinf().any()):
        raise InputError(f"{name} must be a positive depth, not {values.tolist()}")
    return values.expand(count)


def choose_bounds(
    scout: Callable[[], Tensor], count: int, near: Bound, far: Bound
) -> Float[Tensor, "view 2"]:
    """Each view's least and greatest inverse depth: the user's where given, or else scouted."""
    nears, fars = _per_view("near", near, count), _per_view("far", far, count)
    if nears is not None and fars is not None:
        if (nears >= fars).any():
            raise InputError("near must be less than far")
        return torch.stack([1 / fars, 1 / nears], 1)
    least, greatest = scout().cpu().unbind(1)
    if nears is not None:
        greatest = 1 / nears
        least = least.minimum(greatest / 2)
    if fars is not None:
        least = 1 / fars
        greatest = greatest.maximum(least * 2)
    return torch.stack([least, greatest], 1)
