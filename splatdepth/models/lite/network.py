"""`lite`: the whole pipeline, small enough for a laptop."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.errors import InputError
from splatdepth.geometry.cameras import take
from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.views import Views
from splatdepth.models.blocks.layers import use_channels_last
from splatdepth.models.interface import ReconstructionModel
from splatdepth.models.lite.candidates import candidates_needed
from splatdepth.models.lite.cascade import Round, RoundConfig
from splatdepth.models.lite.encoder import Encoder
from splatdepth.models.lite.gaussian_head import GaussianHead, HeadConfig
from splatdepth.models.lite.propagation import DepthEstimate
from splatdepth.models.planning.pairing import Group, Pairing
from splatdepth.models.planning.plan import STRIDE, Plan
from splatdepth.ops.cuda.graphs import graphed
from splatdepth.progress import track

GROUP_PIXELS = 620_000
"""Views are matched so many pixels at a time, so that memory stays bounded."""


@dataclass(frozen=True)
class LiteConfig:
    encoder_widths: tuple[int, ...]
    """From full size down, halving each time."""
    rounds: tuple[RoundConfig, ...]
    """At a quarter, half and full size. Fewer than three serve to pre-train, or as an ablation."""
    head: HeadConfig | None = None
    neighbours: int = 2


class Lite(ReconstructionModel):
    def __init__(self, config: LiteConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config.encoder_widths, len(config.rounds))
        coarser = [None, *(each.field_widths[0] for each in config.rounds)]
        self.rounds = nn.ModuleList(
            map(Round, config.rounds, config.encoder_widths[2::-1], coarser)
        )
        self.head = (
            GaussianHead(config.head, config.rounds[0].field_widths[0]) if config.head else None
        )
        use_channels_last(self)

    def estimate(
        self,
        images: Float[Tensor, "view 3 height width"],
        rig: Rig,
        bounds: Float[Tensor, "view 2"],
        rounds: int = 3,
        measured: Float[Tensor, "view 1 height width"] | None = None,
        candidates: int | None = None,
    ) -> list[DepthEstimate]:
        """Each round's estimate, searching between each view's bounds on inverse depth.

        `measured` is depth from elsewhere, and 0 where there is none. `candidates` is how many the
        first round tries, if not the most.
        """
        estimates: list[DepthEstimate] = []
        for features, one_round in zip(self.encoder(images, rounds), self.rounds, strict=False):
            coarser = estimates[-1] if estimates else None
            estimates.append(
                one_round(features, images, rig, bounds, coarser, measured, candidates)
            )
        return estimates

    def scout(self, plan: Plan) -> DepthMaps:
        return self._run(plan, 1, self._groups(plan, "scouting"))

    def match(self, plan: Plan) -> DepthMaps:
        return self._run(plan, 3, self._groups(plan, "matching"), plan.views.images.shape[2:])

    def match_all(self, plans: Sequence[Plan]) -> list[DepthMaps]:
        """As one set of views, in which none has a partner from another scene."""
        kinds = {(plan.views.images.shape, self._candidates(plan)) for plan in plans}
        if len(kinds) > 1 or len(plans) == 1:
            return super().match_all(plans)
        views, count = Views.concatenate([plan.views for plan in plans]), len(plans[0].views)
        pairing = Pairing.side_by_side([plan.pairing for plan in plans])
        joined = Plan(views, pairing, torch.cat([plan.bounds for plan in plans]))
        maps = self._run(joined, 3, pairing.groups(len(views)), views.images.shape[2:])
        return [maps[first : first + count] for first in range(0, len(views), count)]

    def gaussians(self, plan: Plan, maps: DepthMaps) -> Gaussians:
        if self.head is None:
            raise InputError("this model is a pre-training stage, and has no Gaussian head")
        images, cameras, parts = plan.views.images, plan.views.cameras, {}
        pixels = cameras.height * cameras.width
        for group in self._groups(plan, "making Gaussians"):
            rig = plan.pairing.rig(cameras, self.config.neighbours, group.views)
            made = graphed(self, self.head, take(images, group.views), maps[group.views], rig)
            if group.views[: group.own] == [*range(len(images))]:
                return made
            for place, view in enumerate(group.views[: group.own]):
                parts[view] = made[place * pixels : (place + 1) * pixels]
        return Gaussians.concatenate([parts[view] for view in sorted(parts)])

    def _depth(self, *inputs: Any) -> DepthMaps:
        return final_maps(self.estimate(*inputs))

    def _candidates(self, plan: Plan) -> int | None:
        """Training always takes the most, so that any scenes make a batch."""
        if self.training:
            return None
        cameras = plan.views.cameras
        cameras = cameras.resized(cameras.height // STRIDE, cameras.width // STRIDE)
        rig = plan.pairing.rig(cameras, self.config.neighbours)
        return candidates_needed(plan.bounds, rig, STRIDE)

    def _groups(self, plan: Plan, activity: str) -> Iterable[Group]:
        size = max(GROUP_PIXELS // plan.views.images[0, 0].numel(), self.config.neighbours + 1)
        groups = list(plan.pairing.groups(size))
        return track(groups, activity, shown=len(groups) > 1)

    def _run(
        self, plan: Plan, rounds: int, groups: Iterable[Group], size: Sequence[int] | None = None
    ) -> DepthMaps:
        parts, order, count = [], [], self._candidates(plan)
        for group in groups:
            views = plan.views[group.views]
            rig = plan.pairing.rig(plan.views.cameras, self.config.neighbours, group.views)
            measured = None if views.depth is None else views.depth[:, None]
            bounds = take(plan.bounds, group.views)
            maps = graphed(self, self._depth, views.images, rig, bounds, rounds, measured, count)
            parts.append(maps[: group.own])
            order += group.views[: group.own]
        maps = DepthMaps.concatenate(parts)[torch.tensor(order).argsort().tolist()]
        if size is None or maps.inverse_depth.shape[2:] == size:
            return maps
        small = maps.inverse_depth, maps.confidence_logit  # from a network with fewer rounds
        inverse_depth, logit = (F.interpolate(x, tuple(size), mode="bilinear") for x in small)
        return replace(maps, inverse_depth=inverse_depth, confidence_logit=logit)


def final_maps(estimates: list[DepthEstimate]) -> DepthMaps:
    last = estimates[-1]
    return DepthMaps(last.inverse_depth, last.confidence_logit, (estimates[0].features,))
