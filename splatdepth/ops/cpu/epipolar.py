"""Warp indices of candidates along epipolar lines, with no positions stored on the way."""

import numpy as np
import torch
from torch import Tensor

from splatdepth.geometry.epipolar import Rig
from splatdepth.ops.cpu.runtime import Floats, Integers, kernel
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.memory import empty

_ZERO, _HALF = np.float32(0), np.float32(0.5)


@kernel
def _index(
    first: int,
    stop: int,
    far: Floats,
    epipole: Floats,
    depths: Floats,
    neighbours: Integers,
    index: Integers,
    fraction: Floats,
) -> None:
    _, height, width, partners, candidates = index.shape
    last_x, last_y = np.float32(width - 1), np.float32(height - 1)
    for line in range(first, stop):
        view, y = divmod(line, height)
        for x in range(width):
            row, column = min(y, depths.shape[1] - 1), min(x, depths.shape[2] - 1)
            for n in range(partners):
                fx, fy, fz = far[0, view, y, x, n], far[1, view, y, x, n], far[2, view, y, x, n]
                ex, ey, ez = epipole[0, view, n], epipole[1, view, n], epipole[2, view, n]
                start = neighbours[view, n] * height * width
                for k in range(candidates):
                    nearness = depths[view, row, column, k]
                    z = fz + ez * nearness
                    u, v = (fx + ex * nearness) / z - _HALF, (fy + ey * nearness) / z - _HALF
                    seen = z > 0 and -_HALF <= u <= last_x + _HALF and -_HALF <= v <= last_y + _HALF
                    u = min(max(u, _ZERO), last_x) if seen else _ZERO
                    v = min(max(v, _ZERO), last_y) if seen else _ZERO
                    left, top = min(int(u), width - 2), min(int(v), height - 2)
                    index[view, y, x, n, k] = start + top * width + left if seen else -1
                    fraction[0, view, y, x, n, k] = u - np.float32(left)
                    fraction[1, view, y, x, n, k] = v - np.float32(top)


def index_candidates(rig: Rig, inverse_depth: Tensor) -> tuple[Tensor, Tensor]:
    """The index and fraction of `splatdepth.ops.warp.WarpIndex.from_candidates`."""
    far, epipole = rig.lines
    shape = (*far.shape[1:5], inverse_depth.shape[3])
    index, fraction = empty(*shape, dtype=torch.int32), empty(2, *shape)
    lines = far[..., 0], epipole[:, :, 0, 0, :, 0]
    launch(_index, shape[0] * shape[1], *lines, inverse_depth, rig.neighbours, index, fraction)
    return index.flatten(-2), fraction.flatten(-2)
