"""The CPU rasteriser: project, bin into tiles, sort and blend."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.ops.cpu.compositing import draw, draw_backward
from splatdepth.ops.cpu.projection import SPLAT_FIELDS, project, project_backward
from splatdepth.ops.cpu.runtime import launch
from splatdepth.ops.cpu.tiles import TILE, bin_splats


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, lens: Tensor, height: int, width: int, *gaussians: Tensor) -> Tensor:
        splats = torch.empty(len(gaussians[0]), SPLAT_FIELDS, dtype=torch.float32)
        boxes = torch.empty(len(splats), 4, dtype=torch.int32)
        image = splats.new_empty(5, height, width)
        launch(project, *gaussians, lens, splats, boxes)
        ctx.tiles = launch(bin_splats, splats, boxes, -(-height // TILE), -(-width // TILE))
        launch(draw, *ctx.tiles, splats, boxes, image)
        ctx.save_for_backward(lens, splats, boxes, image, *gaussians)
        return image

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_image: Tensor) -> tuple[Tensor | None, ...]:
        lens, splats, boxes, image, *gaussians = ctx.saved_tensors
        d_entries = splats.new_empty(len(ctx.tiles[0]), SPLAT_FIELDS)
        d_splats = torch.zeros_like(splats)
        launch(draw_backward, *ctx.tiles, splats, boxes, image, d_image, d_entries, d_splats)
        grads = [values.new_zeros(values.shape) for values in gaussians]
        launch(project_backward, *gaussians, lens, splats, d_splats, *grads)
        return None, None, None, *grads


def rasterise(gaussians: Gaussians, camera: Cameras, near: float) -> Tensor:
    """See `splatdepth.ops.rasterise.rasterise`."""
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics[0].tolist()
    optics = [[fx, fy, near], [cx, cy, 0], [camera.width, camera.height, 0]]
    lens = torch.tensor(camera.camera_to_world[0, :3].T.tolist() + optics, dtype=torch.float64)
    shape = gaussians.means, gaussians.wxyz, gaussians.scales
    appearance = gaussians.opacities, gaussians.harmonics
    return _Rasterise.apply(lens, camera.height, camera.width, *shape, *appearance)
