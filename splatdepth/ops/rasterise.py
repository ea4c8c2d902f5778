"""Splatting 3D Gaussians into a picture, as gsplat's classic mode does."""

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.ops.cpu import rasterise as cpu
from splatdepth.ops.cuda import rasterise as cuda
from splatdepth.ops.cuda.building import gsplat_is_usable
from splatdepth.ops.dispatch import report_detour
from splatdepth.ops.reference import rasterise as reference


def rasterise(
    gaussians: Gaussians, camera: Cameras, near: float, inverse_depth: bool = False
) -> Float[Tensor, "5 height width"]:
    """Red, green, blue, depth and 1, each blended front to back, as one camera sees them.

    Gaussians whose centre is not deeper than `near` are left out. Gradients reach the Gaussians
    but not the camera. With `inverse_depth` that is blended in place of depth, so that a little of
    a far background changes it only a little.
    """
    device = gaussians.means.device
    if gaussians.scales.dtype == torch.float64:
        return reference.rasterise(gaussians, camera, near, inverse_depth)
    if _suits_gsplat(gaussians):
        return cuda.rasterise(gaussians, camera, near, inverse_depth)[0]
    if device.type != "cpu":
        report_detour(f"gsplat cannot run on this {device.type} device: rendering on the CPU")
    return cpu.rasterise(gaussians.to("cpu"), camera, near, inverse_depth).to(device)


def rasterise_each(
    gaussians: Gaussians, cameras: Cameras, near: float
) -> Float[Tensor, "scene 5 height width"]:
    """A scene for each camera. They have as many Gaussians each, and lie one after another."""
    if _suits_gsplat(gaussians):
        return cuda.rasterise(gaussians, cameras, near)
    scenes = zip(*(values.chunk(len(cameras)) for values in vars(gaussians).values()), strict=True)
    return torch.stack([rasterise(Gaussians(*x), cameras[i], near) for i, x in enumerate(scenes)])


def _suits_gsplat(gaussians: Gaussians) -> bool:
    scales = gaussians.scales
    return (
        scales.is_cuda and scales.dtype != torch.float64 and len(scales) > 0 and gsplat_is_usable()
    )
