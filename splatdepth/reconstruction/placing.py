"""From depth to Gaussians: one for each pixel of a few views, or fused from many."""

import math
from dataclasses import dataclass, field

from splatdepth.errors import InputError
from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.views import Views
from splatdepth.models.backdrop import BackdropSettings, backdrop
from splatdepth.models.interface import ReconstructionModel
from splatdepth.models.planning.plan import Plan
from splatdepth.reconstruction.consensus import ConsensusSettings, find_consensus
from splatdepth.reconstruction.fuse import FuseSettings, fuse
from splatdepth.reconstruction.shell import ShellSettings, shell


@dataclass(frozen=True)
class PlacingSettings:
    fuse: FuseSettings | None = None
    """None gives each pixel its own Gaussian."""
    consensus: ConsensusSettings = field(default_factory=ConsensusSettings)
    shell: ShellSettings | None = field(default_factory=ShellSettings)
    backdrop: BackdropSettings | None = field(default_factory=BackdropSettings)
    one_sided: float = math.radians(50)
    """The angle between cameras up to which fused views get a backdrop close behind the surfaces.
    Past it, one camera's backdrop would stand in another's way."""
    disputed: float | None = 0.5
    """Pixels of parallax between the field's depth and the first, from which both get a Gaussian.
    Two photos seldom settle such a dispute, and a new view is nearer the truth with both."""


@dataclass(frozen=True)
class Placed:
    gaussians: Gaussians
    maps: DepthMaps
    """The depth that they stand on. Where views were fused, its confidence is their consensus."""


def _surroundings(views: Views, maps: DepthMaps, settings: PlacingSettings) -> list[Gaussians]:
    """What shows where no surface was found. Transparent photos say that nothing does."""
    forward = views.cameras.rotations[:, :, 2]
    one_sided = (forward @ forward.T).min() > math.cos(settings.one_sided)
    if views.alpha is not None:
        return []
    layers = [shell(views, maps, settings.shell)] if settings.shell else []
    if one_sided and settings.backdrop:
        layers.append(backdrop(views, maps.inverse_depth, 1, settings.backdrop))
    return layers


def place_gaussians(
    model: ReconstructionModel,
    plan: Plan,
    maps: DepthMaps,
    first: DepthMaps,
    settings: PlacingSettings,
) -> Placed:
    """`first` is the feed-forward depth, which is `maps` itself unless a field was fitted."""
    if settings.fuse:
        consensus = find_consensus(plan, maps, settings.consensus)
        surfaces, maps = fuse(plan.views, consensus, settings.fuse), consensus.maps
        if not len(surfaces):
            raise InputError(
                "the photos show no surface: all of it is transparent, masked or blank"
            )
        around = _surroundings(plan.views, maps, settings)
        return Placed(Gaussians.concatenate([surfaces, *around]), maps)
    if maps is first or settings.disputed is None:
        return Placed(model.assemble(plan, maps, settings.backdrop), maps)
    step = plan.pairing.rig(plan.views.cameras, 1).pixel_step(maps.inverse_depth)
    rival = 0.5 * ((maps.inverse_depth - first.inverse_depth).abs() > settings.disputed * step)
    layers = (
        model.assemble(plan, maps, None, 1 - rival),
        model.assemble(plan, first, settings.backdrop, rival),
    )
    return Placed(Gaussians.concatenate(layers), maps)
