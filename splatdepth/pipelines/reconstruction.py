"""Posed photos in, a Gaussian scene out."""

import logging
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F

from splatdepth.errors import InputError
from splatdepth.geometry.backdrop import backdrop
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.overlap import choose_neighbours
from splatdepth.geometry.views import Views
from splatdepth.networks.lite import COARSEST_STRIDE, Lite
from splatdepth.pipelines.bounds import Bound, choose_bounds
from splatdepth.pipelines.models import Model, choose_device, prepare_model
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
    if min(views.images.shape[2:]) < MIN_SIDE:
        raise InputError(f"the photos must be at least {MIN_SIDE} pixels on each side")
    darkest, brightest = views.images.aminmax()
    if not (views.images.is_floating_point() and darkest >= 0 and brightest <= 1):
        raise InputError("the images must be floating point, finite and between 0 and 1")


def _working_views(views: Views, origin: torch.Tensor) -> Views:
    """At a size that the network takes, and moved to where float32 is precise."""
    poses = views.cameras.camera_to_world.double().clone()
    poses[:, :3, 3] -= origin
    cameras = replace(views.cameras, camera_to_world=poses, intrinsics=views.cameras.intrinsics.double())
    size = cameras.size_within(min(PIXELS_PER_VIEW, PIXELS_IN_ALL // len(views)), COARSEST_STRIDE)
    _log.info("matching %d views at %d x %d", len(views), size[1], size[0])
    return Views(views.images.float(), cameras).resized(*size)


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
    if left out.
    """
    _check(views)
    chosen = choose_device(device)
    network = prepare_model(model, Lite, chosen)
    if network.head is None:
        raise InputError(f"{model} is a pre-training stage, and has no Gaussian head")
    neighbours = choose_neighbours(views.cameras, network.config.neighbours)
    origin = views.cameras.positions.double().mean(0)
    working = _working_views(views, origin).to(chosen)
    rig = Rig(working.cameras, neighbours.to(chosen))
    bounds = choose_bounds(network, working, rig, near, far)
    fars, nears = (1 / bounds).unbind(1)
    _log.info("searching depths from %.4g to %.4g", nears.min(), fars.max())

    estimates = network(working.images, rig, bounds)
    pixels, final = network.head(working.images, estimates, rig), estimates[-1]
    behind = backdrop(working.images, final.inverse_depth, rig.cameras, pixels.harmonics.shape[1])
    gaussians = Gaussians.concatenate([pixels, behind]).translated(origin.to(chosen))
    maps = torch.cat([final.inverse_depth, final.confidence_logit.sigmoid()], 1)
    maps = F.interpolate(maps, views.images.shape[2:], mode="bilinear")
    return Scene(gaussians, views, 1 / maps[:, 0], maps[:, 1], nears, fars)
