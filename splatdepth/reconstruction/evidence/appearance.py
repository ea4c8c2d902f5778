"""Whether a photo shows what other views say that it must. A blurred one matches no keypoint."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.filters import blur
from splatdepth.geometry.views import Views
from splatdepth.reconstruction.evidence.trials import Poses, Trials


@dataclass(frozen=True)
class AppearanceSettings:
    alike: float = math.radians(25)
    """Between two rays to a point, within which it is seldom hidden from one of them."""
    fewest: int = 40
    """Points that can speak against a photo."""
    contrast: float = 0.04
    """The spread of brightness that the points must have. Less is swamped by shading and noise."""
    unrelated: float = 0.35
    """The correlation of brightness below which the photo is of something else."""


def _brightness(
    thumbnail: Float[Tensor, "3 _ _"], views: Views, view: int, rays: Float[Tensor, "point 3"]
) -> Float[Tensor, " point"]:
    """NaN outside the photo, and where it is masked."""
    cameras = views.cameras[view].to("cpu")
    pixels = rays.double() @ cameras.intrinsics[0].double().T
    places = 2 * pixels[:, :2] / pixels[:, 2:] / torch.tensor([cameras.width, cameras.height]) - 1
    grid, shown = places.float()[None, None], (places.abs() < 1).all(1) & (rays[:, 2] > 0)
    if views.mask is not None:
        mask = views.mask[view, None, None].cpu().float()
        shown &= F.grid_sample(mask, grid, "nearest", align_corners=False).flatten() > 0
    grey = blur(thumbnail.mean(0)[None, None], 1)
    return F.grid_sample(grey, grid, "bilinear", "border", False).flatten().where(shown, math.nan)


def looks_unrelated(
    view: int,
    views: Views,
    thumbnails: Float[Tensor, "view 3 _ _"],
    passed: Trials,
    poses: Poses,
    settings: AppearanceSettings,
) -> bool:
    """Judged at the points of the trials that others passed. One that bears it out acquits it."""
    directions, offsets = passed.directions_from(poses[view, :3, 3], poses)
    correlations = []
    for source in passed.views[:, 0].unique().tolist():
        own = passed.views[:, 0] == source
        rays = directions[own].flatten(0, 1) @ poses[view, :3, :3]
        here = _brightness(thumbnails[view], views, view, rays)
        there = _brightness(thumbnails[source], views, source, passed.rays[own, 0].flatten(0, 1))
        both = torch.stack([here, there])[
            :, here.isfinite() & (offsets[own].flatten() < settings.alike)
        ]
        both = both[:, both[1].isfinite()].unique(dim=1) if both.numel() else both
        if both.shape[1] >= settings.fewest and both.std(1).min() > settings.contrast:
            correlations.append(both.corrcoef()[0, 1].item())
    return max(correlations, default=1) < settings.unrelated
