"""Bilinear enlarging, a sum and a leaky rectifier, in one pass over the result."""

import numpy as np
from jaxtyping import Float
from torch import Tensor

from splatdepth.ops.cpu.runtime import Floats, inlined, kernel
from splatdepth.ops.cpu.simd import LANES, if_less, load, store
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.memory import empty


@inlined
def _between(fine: int, step: float, length: int) -> tuple[int, int, np.float32]:
    """The coarse pixels on either side of a fine one, and the second's share."""
    place = max((fine + 0.5) * step - 0.5, 0.0)
    return int(place), min(int(place) + 1, length - 1), np.float32(place - int(place))


@kernel
def _add(
    first: int, stop: int, fine: Floats, coarse: Floats, step: float, leak: float, out: Floats
) -> None:
    (_, height, width, channels), (_, rows, columns, _) = fine.shape, coarse.shape
    for line in range(first, stop):
        view, y = divmod(line, height)
        top, bottom, down = _between(y, step, rows)
        top, bottom = (view * rows + top) * columns, (view * rows + bottom) * columns
        for x in range(width):
            left, right, across = _between(x, step, columns)
            for block in range(0, channels, LANES):
                channel = min(block, channels - LANES)
                upper = load(coarse, (top + left) * channels + channel)
                lower = load(coarse, (bottom + left) * channels + channel)
                upper += across * (load(coarse, (top + right) * channels + channel) - upper)
                lower += across * (load(coarse, (bottom + right) * channels + channel) - lower)
                at = (line * width + x) * channels + channel
                value = load(fine, at) + upper + down * (lower - upper)
                store(out, at, if_less(value, 0, leak * value, value))


def add_enlarged(
    fine: Float[Tensor, "view h w channel"],
    coarse: Float[Tensor, "view _ _ channel"],
    factor: int,
    leak: float,
) -> Float[Tensor, "view h w channel"]:
    """It needs at least `LANES` channels, and `coarse` must cover `fine`."""
    out = empty(*fine.shape)
    launch(_add, len(fine) * fine.shape[1], fine, coarse, 1 / factor, float(leak), out)
    return out
