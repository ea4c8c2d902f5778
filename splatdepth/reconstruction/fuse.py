"""From key views' depth to Gaussians on the surface that they agree on, sampled to a budget."""

from dataclasses import dataclass

import torch

from splatdepth.geometry.filters import blur
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.unprojection import (
    constant_harmonics,
    pixel_width,
    surface_discs,
    unproject,
)
from splatdepth.geometry.views import Views
from splatdepth.reconstruction.consensus import Consensus, Maps


@dataclass(frozen=True)
class FuseSettings:
    count: int = 60_000
    """The most Gaussians to place."""
    unconfirmed: float = 0.1
    """The weight of a pixel that no view agrees with. What one photo alone shows is such."""
    blankness: float = 0.01
    """Added to each pixel's detail, so that plain surfaces get a few large Gaussians."""
    width: float = 0.7
    """A Gaussian's deviation, as a share of the distance between Gaussians."""
    widest: float = 4.0
    """The most, in pixels. A stray point in a sparse place would otherwise be a cloud."""
    thickness: float = 0.4
    opacity: float = 0.3
    """Mostly transparent, so that gradients reach whatever a wrong Gaussian hides."""


def _density(views: Views, consensus: Consensus, settings: FuseSettings) -> Maps:
    """How many Gaussians each pixel's patch of surface deserves, up to a factor."""
    images, maps = views.images, consensus.maps
    detail = blur((images - blur(images, 1)).abs().mean(1, keepdim=True), 1)
    # What is both blank and far away is left to the shell.
    nearness = (maps.inverse_depth / maps.inverse_depth.mean((2, 3), keepdim=True)).clamp(max=1)
    confirmed = maps.confidence * (detail + settings.blankness * nearness)
    return consensus.possible * (confirmed + settings.unconfirmed * detail)


def _discs(view: Views, inverse_depth: Maps, spacing: Maps, settings: FuseSettings) -> Gaussians:
    """One for each pixel, lying on the surface. `spacing` is in pixels."""
    cameras, depth, one = view.cameras, 1 / inverse_depth, torch.ones_like(spacing)
    wxyz, stretch = surface_discs(blur(inverse_depth, 1), cameras)
    widths = (settings.width * spacing).clamp(max=settings.widest) * pixel_width(depth, cameras)
    return unproject(
        cameras,
        cameras.rays() * depth,
        wxyz=wxyz,
        scales=widths * torch.cat([stretch.sqrt(), one, settings.thickness * one], 1),
        opacities=settings.opacity * one,
        harmonics=constant_harmonics(view.images),
    )


def fuse(views: Views, consensus: Consensus, settings: FuseSettings) -> Gaussians:
    """Discs on the surface, dense and small where the photos have detail."""
    density = _density(views, consensus, settings)
    # Each view that shows a surface draws its share of that surface's Gaussians.
    density *= settings.count / (density / consensus.copies).sum().clamp(min=1e-9)
    draws = torch.rand(density.shape, generator=torch.Generator().manual_seed(0))
    chosen = (draws.to(density.device) * consensus.copies < density).flatten()
    chosen = (chosen & (chosen.cumsum(0) <= settings.count)).view(len(views), -1)
    spacing = blur(density, 2).minimum(consensus.copies).rsqrt()
    return Gaussians.concatenate(
        [
            _discs(views[view], consensus.maps.inverse_depth[[view]], spacing[[view]], settings)[
                chosen[view]
            ]
            for view in range(len(views))
        ]
    )
