"""Photos in, a 3D Gaussian scene out.

Names are imported on first use, so that the command line starts without waiting for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from splatdepth.completion.cloud import point_cloud as point_cloud
    from splatdepth.completion.pipeline import Completion as Completion
    from splatdepth.completion.pipeline import complete as complete
    from splatdepth.errors import InputError as InputError
    from splatdepth.formats.capture import load_views as load_views
    from splatdepth.formats.scenes import load_gaussians as load_gaussians
    from splatdepth.formats.scenes import save_gaussians as save_gaussians
    from splatdepth.geometry.cameras import Cameras as Cameras
    from splatdepth.geometry.depth_maps import DepthMaps as DepthMaps
    from splatdepth.geometry.gaussians import Gaussians as Gaussians
    from splatdepth.geometry.scans import Calibration as Calibration
    from splatdepth.geometry.views import Views as Views
    from splatdepth.models.interface import Prediction as Prediction
    from splatdepth.models.interface import ReconstructionModel as ReconstructionModel
    from splatdepth.models.loading import load_model as load_model
    from splatdepth.models.loading import save_model as save_model
    from splatdepth.models.monocular.budget import Refinement as Refinement
    from splatdepth.models.planning.plan import Plan as Plan
    from splatdepth.reconstruction.pipeline import reconstruct as reconstruct
    from splatdepth.reconstruction.scene import Scene as Scene
    from splatdepth.reconstruction.settings import ReconstructionSettings as ReconstructionSettings
    from splatdepth.rendering.renderer import Frames as Frames
    from splatdepth.rendering.renderer import render as render

_HOMES = {
    "Calibration": "geometry.scans",
    "Cameras": "geometry.cameras",
    "Completion": "completion.pipeline",
    "DepthMaps": "geometry.depth_maps",
    "Frames": "rendering.renderer",
    "Gaussians": "geometry.gaussians",
    "InputError": "errors",
    "Plan": "models.planning.plan",
    "Prediction": "models.interface",
    "ReconstructionModel": "models.interface",
    "ReconstructionSettings": "reconstruction.settings",
    "Refinement": "models.monocular.budget",
    "Scene": "reconstruction.scene",
    "Views": "geometry.views",
    "complete": "completion.pipeline",
    "load_gaussians": "formats.scenes",
    "load_model": "models.loading",
    "load_views": "formats.capture",
    "point_cloud": "completion.cloud",
    "reconstruct": "reconstruction.pipeline",
    "render": "rendering.renderer",
    "save_gaussians": "formats.scenes",
    "save_model": "models.loading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'splatdepth' has no attribute {name!r}")
    return getattr(import_module(f"splatdepth.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
