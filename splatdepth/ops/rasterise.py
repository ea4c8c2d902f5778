"""Splatting 3D Gaussians into a picture, as gsplat's classic mode does."""

from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.ops.cpu import rasterise as cpu
from splatdepth.ops.cpu.runtime import has_kernel
from splatdepth.ops.reference import rasterise as reference


def rasterise(gaussians: Gaussians, camera: Cameras, near: float) -> Float[Tensor, "5 height width"]:
    """Red, green, blue, depth and 1, each blended front to back, as one camera sees them.

    Gaussians whose centre is not deeper than `near` are left out. Gradients reach the Gaussians
    but not the camera.
    """
    backend = cpu if has_kernel(gaussians.scales) else reference
    return backend.rasterise(gaussians, camera, near)
