"""Splatting through gsplat."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.ops.reference.rasterise import colours
from splatdepth.ops.splatting import DILATION


def rasterise(
    gaussians: Gaussians, cameras: Cameras, near: float, inverse_depth: bool = False
) -> Float[Tensor, "scene 5 height width"]:
    """See `splatdepth.ops.rasterise.rasterise_each`."""
    from gsplat import rasterization

    def by_scene(values: Tensor) -> Tensor:
        return values.unflatten(0, (len(cameras), -1))

    # With the camera at the origin, float32 serves however far away the world's origin is.
    world_to_camera = F.pad(cameras.rotations.mT.float(), (0, 1, 0, 1))
    world_to_camera[:, 3, 3].fill_(1)
    offsets = (by_scene(gaussians.means) - cameras.positions[:, None]).float()
    values, degree = gaussians.harmonics, math.isqrt(gaussians.harmonics.shape[1]) - 1
    if inverse_depth:  # which gsplat blends only as a fourth colour
        depths = (offsets * world_to_camera[:, 2:3, :3]).sum(2).clamp(min=near).view(-1, 1)
        values = torch.cat([colours(gaussians, offsets.flatten(0, 1)), 1 / depths], 1)
    colour_and_depth, alpha, _ = rasterization(
        means=offsets,
        quats=by_scene(gaussians.wxyz),
        scales=by_scene(gaussians.scales),
        opacities=by_scene(gaussians.opacities),
        colors=by_scene(values),
        viewmats=world_to_camera[:, None],
        Ks=cameras.intrinsics.float()[:, None],
        width=cameras.width,
        height=cameras.height,
        near_plane=near,
        eps2d=DILATION,
        sh_degree=None if inverse_depth else degree,
        packed=False,
        render_mode="RGB" if inverse_depth else "RGB+D",
    )
    return torch.cat([colour_and_depth[:, 0], alpha[:, 0]], -1).permute(0, 3, 1, 2)
