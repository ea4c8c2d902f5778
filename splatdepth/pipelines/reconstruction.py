"""Posed photos in, a Gaussian scene out."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.backdrop import backdrop
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.overlap import choose_neighbours
from splatdepth.geometry.views import Views
from splatdepth.networks.idesplat.network import IDESplat
from splatdepth.networks.lite import COARSEST_STRIDE, Lite
from splatdepth.pipelines.bounds import Bound, choose_bounds, scout_bounds
from splatdepth.pipelines.models import RECONSTRUCTION, Model, choose_device, prepare_model
from splatdepth.pipelines.released import Prediction, predict_adapted, predict_untouched
from splatdepth.pipelines.scene import Scene

MAX_VIEWS = 64
MIN_SIDE = 16
PIXELS_PER_VIEW, PIXELS_IN_ALL = 600_000, 4_000_000
"""Larger photos are matched at a reduced size, which bounds time and memory."""

_log = logging.getLogger(__name__)


def check_view_count(count: int) -> None:
    if count < 2:
        raise InputError(f"depth needs at least 2 views from different places, not {count}")
    if count > MAX_VIEWS:
        raise InputError(f"{count} views are more than the limit of {MAX_VIEWS}. Select fewer.")


def _check(views: Views) -> None:
    check_view_count(len(views))
    views.cameras.check()
    choose_neighbours(views.cameras, 1)  # refuses views from one position
    if min(views.images.shape[2:]) < MIN_SIDE:
        raise InputError(f"the photos must be at least {MIN_SIDE} pixels on each side")
    darkest, brightest = views.images.aminmax()
    if not (views.images.is_floating_point() and darkest >= 0 and brightest <= 1):
        raise InputError("the images must be floating point, finite and between 0 and 1")


def _centred(views: Views, origin: Float[Tensor, "3"]) -> Views:
    """Moved to where float32 is precise."""
    poses = views.cameras.camera_to_world.double().clone()
    poses[:, :3, 3] -= origin
    cameras = replace(
        views.cameras, camera_to_world=poses, intrinsics=views.cameras.intrinsics.double()
    )
    return Views(views.images.float(), cameras)


def predict_lite(network: Lite, views: Views, near: Bound, far: Bound) -> Prediction:
    if network.head is None:
        raise InputError("this model is a pre-training stage, and has no Gaussian head")
    rig = Rig(views.cameras, choose_neighbours(views.cameras, network.config.neighbours))
    bounds = choose_bounds(lambda: scout_bounds(network, views), len(views), near, far).to(
        views.images.device
    )
    estimates = network(views.images, rig, bounds)
    # Later rounds may step outside estimated bounds, but not outside the user's.
    least, greatest = bounds[:, None, None, None].unbind(-1)
    held = estimates[-1].inverse_depth.clamp(
        least * (far is not None), None if near is None else greatest
    )
    final = replace(estimates[-1], inverse_depth=held)
    pixels = network.head(views.images, [*estimates[:-1], final], rig, moves_depth=True)
    behind = backdrop(views.images, final.inverse_depth, rig.cameras, pixels.harmonics.shape[1])
    maps = torch.cat([final.inverse_depth, final.confidence_logit.sigmoid()], 1)
    return Gaussians.concatenate([pixels, behind]), maps, bounds


def _predict(
    network: Lite | IDESplat, views: Views, near: Bound, far: Bound, device: torch.device
) -> Prediction:
    size = views.cameras.size_within(
        min(PIXELS_PER_VIEW, PIXELS_IN_ALL // len(views)), COARSEST_STRIDE
    )

    @cache  # IDESplat may need it twice, or not at all
    def working() -> Views:
        return views.resized(*size).to(device)

    if isinstance(network, Lite):
        _log.info("matching %d views at %d x %d", len(views), size[1], size[0])
        return predict_lite(network, working(), near, far)

    def scout() -> Tensor:
        return scout_bounds(prepare_model("lite", Lite, device), working())

    bounds = choose_bounds(scout, len(views), near, far).to(device)
    if near is not None and far is not None and network.config.takes(*views.images.shape[2:]):
        return predict_untouched(network, views.to(device), bounds)
    given = {"near_given": near is not None, "far_given": far is not None}
    return predict_adapted(network, working(), bounds, **given)


@torch.no_grad()
def reconstruct(
    views: Views,
    *,
    model: str | Path | Model = "lite",
    near: Bound = None,
    far: Bound = None,
    device: str | torch.device | None = None,
) -> Scene:
    """Gaussians, depth and confidence from two or more posed photos, in their own world frame.

    `near` and `far` bound the search for depth, as one number or one per view. They are estimated
    if left out. The work is done on `device`, and the results are on the device of `views`.
    """
    _check(views)
    chosen, home = choose_device(device), views.images.device
    network = prepare_model(model, RECONSTRUCTION, chosen)
    origin = views.cameras.positions.double().mean(0)
    gaussians, maps, bounds = _predict(network, _centred(views, origin), near, far, chosen)
    fars, nears = (1 / bounds).to(home).unbind(1)
    _log.info("searched depths from %.4g to %.4g", nears.min(), fars.max())
    maps = F.interpolate(maps.to(home), views.images.shape[2:], mode="bilinear")
    return Scene(
        gaussians.to(home).translated(origin), views, 1 / maps[:, 0], maps[:, 1], nears, fars
    )
