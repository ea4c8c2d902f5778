"""The CPU rasteriser: project, bin into tiles, sort and blend."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.ops.cpu.compositing import ENDS, draw, draw_backward, sum_by_splat
from splatdepth.ops.cpu.projection import RECORD, project, project_backward
from splatdepth.ops.cpu.runtime import Floats
from splatdepth.ops.cpu.simd import WIDE
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.cpu.tiles import TILE, bin_splats
from splatdepth.ops.cpu.vectors import chunks


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, lens: Floats, height: int, width: int, *gaussians: Tensor) -> Tensor:
        means = gaussians[0]
        splats, boxes = means.new_empty(len(means), RECORD), means.new_empty(5, len(means))
        image = means.new_empty(5, height, width)
        launch(project, chunks(len(means)), gaussians, lens, splats, boxes)
        entries, starts = bin_splats(boxes.numpy(), -(-height // TILE), -(-width // TILE))
        ends = means.new_empty(len(starts) - 1, ENDS)
        ctx.lens, ctx.tiles = lens, (entries, starts, np.empty_like(entries), ends)
        launch(draw, len(ends), *ctx.tiles, splats, image)
        ctx.save_for_backward(splats, *gaussians)
        return image

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_image: Tensor) -> tuple[Tensor | None, ...]:
        splats, *gaussians = ctx.saved_tensors
        entries, _, covers, ends = ctx.tiles
        entry_sums, sums = splats.new_empty(len(entries), RECORD), torch.zeros_like(splats)
        launch(draw_backward, len(ends), *ctx.tiles, splats, d_image, entry_sums)
        sum_by_splat(entries, covers, entry_sums.numpy(), sums.numpy())
        grads = tuple(values.new_empty(values.shape) for values in gaussians)
        launch(project_backward, chunks(len(sums)), (*gaussians,), ctx.lens, splats, sums, grads)
        return None, None, None, *grads


def rasterise(
    gaussians: Gaussians, camera: Cameras, near: float, inverse_depth: bool = False
) -> Tensor:
    """See `splatdepth.ops.rasterise.rasterise`."""
    *axes, position = np.array(camera.camera_to_world[0, :3].T.tolist())
    if gaussians.means.dtype == torch.float64:
        offsets = (gaussians.means - torch.from_numpy(position)).float()
        gaussians, position = replace(gaussians, means=offsets), np.zeros(3)
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics[0].tolist()
    optics = [fx, cx, camera.width], [fy, cy, camera.height], [near, inverse_depth, 0]
    lens = np.array([*axes, position, position - position.astype(np.float32), *optics], np.float32)
    fields = [values.float() for values in vars(gaussians).values()]
    if len(gaussians) < WIDE:  # padded with invisible ones
        fields = [F.pad(x, (0, 0) * (x.ndim - 1) + (0, WIDE)) for x in fields]
    return _Rasterise.apply(lens, camera.height, camera.width, *fields)
