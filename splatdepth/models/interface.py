"""What a reconstruction model is, and the forward pass that every one of them gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import overload

import torch
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.devices import device_of, plain_float32
from splatdepth.errors import InputError
from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.views import Views
from splatdepth.models.backdrop import BackdropSettings, backdrop
from splatdepth.models.planning.bounds import Bound, Limits, occupied_bounds, overlap_bounds
from splatdepth.models.planning.measurements import in_the_poses_unit
from splatdepth.models.planning.pairing import Pairing
from splatdepth.models.planning.plan import MIN_SIDE, STRIDE, Plan, PlanSettings
from splatdepth.models.planning.upright import Upright
from splatdepth.rendering.footprints import footprints, widened

MAX_VIEWS = 1000
_BACKDROP = BackdropSettings()


@dataclass(frozen=True)
class Prediction:
    gaussians: Gaussians
    """In the world of the cameras."""
    depth: Float[Tensor, "view height width"]
    confidence: Float[Tensor, "view height width"]


def check_view_count(count: int) -> None:
    if count < 2:
        raise InputError(f"depth needs at least 2 views from different places, not {count}")
    if count > MAX_VIEWS:
        raise InputError(f"{count} views are more than the limit of {MAX_VIEWS}. Select fewer.")


def check_views(views: Views) -> None:
    check_view_count(len(views))
    views.cameras.check()
    if min(views.images.shape[2:]) < MIN_SIDE:
        raise InputError(f"the photos must be at least {MIN_SIDE} pixels on each side")
    darkest, brightest = views.images.aminmax()
    if not (views.images.is_floating_point() and darkest >= 0 and brightest <= 1):
        raise InputError("the images must be floating point, finite and between 0 and 1")
    if views.mask is not None and views.mask.dtype != torch.bool:
        raise InputError(f"the mask must be boolean, not {views.mask.dtype}")
    if views.alpha is not None and not (0 <= views.alpha.min() <= views.alpha.max() <= 1 + 1e-4):
        raise InputError("alpha must be finite and between 0 and 1")
    if views.depth is not None and not (0 <= views.depth.min() <= views.depth.max() < torch.inf):
        raise InputError("measured depth must be finite and not negative. 0 marks what is missing.")


class ReconstructionModel(nn.Module):
    """Posed photos in, Gaussians out. A subclass writes `match` and `gaussians`."""

    verbatim = False
    """Whether its Gaussians are used as they come, with no backdrop and no floor on their size."""

    def match(self, plan: Plan) -> DepthMaps:
        """Each view's inverse depth and confidence, at the size of `plan.views`."""
        raise NotImplementedError

    def gaussians(self, plan: Plan, maps: DepthMaps) -> Gaussians:
        """As many for every pixel, by view, row and column. `maps` may have been refined."""
        raise NotImplementedError

    def match_all(self, plans: Sequence[Plan]) -> list[DepthMaps]:
        """For a batch of scenes with one size and one number of views."""
        return [self.match(plan) for plan in plans]

    def scout(self, plan: Plan) -> DepthMaps:
        """Rough depth at any size, from small photos and wide bounds, to plan by."""
        return self.match(plan)

    def resample(self, views: Views, size: tuple[int, int], limits: Limits) -> Views:
        """The photos as this network takes them, at about `size`."""
        return views.resized(*size)

    def plan(self, views: Views, limits: Limits, settings: PlanSettings) -> Plan:
        """Scouts only if the bounds, the partners or measured depth's unit need it."""
        photos, device = Upright.of(views, settings.upright), device_of(self)
        size = settings.matching_size(photos.views.cameras)
        views = self.resample(photos.views, size, limits).to(device)
        pairing = Pairing.by_distance(views.cameras)
        bounds, overlap = overlap_bounds(pairing.rig(views.cameras, 2), settings.bounds)
        if overlap.max() == 0 and not limits.complete:
            raise InputError(
                "the cameras look at nothing in common: with no overlap there is no depth"
            )
        if not limits.complete or len(views) > 3 or views.depth is not None:
            small = views.resized(*views.cameras.size_within(settings.scouting_pixels, STRIDE))
            with torch.no_grad():
                rough = self.scout(Plan(replace(small, depth=None), pairing, bounds))
            bounds = occupied_bounds(rough, settings.bounds)
            views = in_the_poses_unit(
                views, rough.inverse_depth, rough.confidence, settings.measurements
            )
            if len(views) > 3:
                pairing = Pairing.by_overlap(views.cameras, rough.inverse_depth, settings.pairing)
        return Plan(views, pairing, limits.applied_to(bounds), limits, photos)

    def assemble(
        self,
        plan: Plan,
        maps: DepthMaps,
        behind: BackdropSettings | None = _BACKDROP,
        shares: Float[Tensor, "view 1 h w"] | None = None,
    ) -> Gaussians:
        """The Gaussians of the pixels that show something, and then a backdrop.

        `shares` is how much of each pixel's light they are to block, if not all.
        """
        views, maps = plan.views, replace(maps, inverse_depth=plan.limits.clamp(maps.inverse_depth))
        gaussians = self.gaussians(plan, maps)
        each, surplus = divmod(len(gaussians), views.images[:, 0].numel())
        if surplus:
            raise InputError(f"{type(self).__name__}.gaussians must give as many for every pixel")
        for plane in (views.mask, views.alpha):
            if plane is not None:
                shares = plane[:, None] * (1.0 if shares is None else shares)
        if shares is not None:
            shares = shares.flatten().repeat_interleave(each)
            gaussians = gaussians[shares > 0].thinned(shares[shares > 0])
        if self.verbatim:
            return gaussians
        if behind and views.alpha is None:
            layer = backdrop(views, maps.inverse_depth, gaussians.harmonics.shape[1], behind)
            gaussians = Gaussians.concatenate([gaussians, layer])
        pixels = footprints(gaussians.means, views.cameras)
        return widened(gaussians, pixels, plan.photo_cameras.width / views.cameras.width)

    @overload
    def forward(
        self, views: Views, *, near: Bound = None, far: Bound = None, size: int | None = None
    ) -> Prediction: ...

    @overload
    def forward(
        self,
        views: Sequence[Views],
        *,
        near: Bound = None,
        far: Bound = None,
        size: int | None = None,
    ) -> list[Prediction]: ...

    @plain_float32()
    def forward(
        self,
        views: Views | Sequence[Views],
        *,
        near: Bound = None,
        far: Bound = None,
        size: int | None = None,
    ) -> Prediction | list[Prediction]:
        """One scene, or a list of scenes with one size and number of views. Differentiable.

        The keywords are those of `reconstruct`. Results are on the model's device.
        """
        scenes = [views] if isinstance(views, Views) else list(views)
        if len({scene.images.shape for scene in scenes}) != 1:
            raise InputError("a batch needs scenes with one size and one number of views")
        plans, origins, predictions = [], [], []
        for scene in scenes:
            check_views(scene)
            origins.append(scene.cameras.centre)
            centred = scene.centred_on(origins[-1]).to(device_of(self))
            plans.append(self.plan(centred, Limits.of(near, far, len(scene)), PlanSettings(size)))
        for plan, maps, origin in zip(plans, self.match_all(plans), origins, strict=True):
            inverse_depth, confidence = plan.at_photos(maps).unbind(1)
            gaussians = self.assemble(plan, maps).translated(origin)
            predictions.append(Prediction(gaussians, 1 / inverse_depth, confidence))
        return predictions[0] if isinstance(views, Views) else predictions
