"""The photometric loss and its gradient in one pass, over bands of rows that stay in the cache.

A band is worked on as flat planes with a margin of zeros, so a blur is a sum of shifted lanes.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatdepth.ops.cpu.runtime import Floats, inlined, kernel, part
from splatdepth.ops.cpu.simd import WIDE, Lanes, broadcast_wide, if_less, load_wide, store, total
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.cpu.vectors import aligned_zeros
from splatdepth.ops.structure import CONTRAST_FLOOR, LUMINANCE_FLOOR, RADIUS, WINDOW

_BAND = 48  # rows


@inlined
def _blur(planes: Floats, at: int, step: int) -> Lanes:
    blurred = WINDOW[RADIUS] * load_wide(planes, at)
    for k in range(1, RADIUS + 1):
        pair = load_wide(planes, at - k * step) + load_wide(planes, at + k * step)
        blurred += WINDOW[RADIUS + k] * pair
    return blurred


@part
def _band(picture: Floats, photo: Floats, top: int, structure: float, grad: Floats) -> float:
    """One channel's summed loss over the rows from `top`. Writes its gradient there."""
    height, width = picture.shape
    pitch, rows = (width + RADIUS + WIDE - 1) // WIDE * WIDE, min(_BAND, height - top)
    size = (rows + 4 * RADIUS + 2) * pitch
    # Planes: the picture, the photo, 1 inside them, and three of derivatives. `line` has four rows.
    planes, line = aligned_zeros(6 * size), aligned_zeros(4 * (pitch + 2 * WIDE))
    origin, span = (2 * RADIUS + 1 - top) * pitch, pitch + 2 * WIDE
    for row in range(max(top - 2 * RADIUS, 0), min(top + rows + 2 * RADIUS, height)):
        for column in range(width):
            at = np.uintp(origin + row * pitch + column)
            planes[at], planes[at + np.uintp(size)] = picture[row, column], photo[row, column]
            planes[at + np.uintp(2 * size)] = 1

    loss = broadcast_wide(0)
    for row in range(max(top - RADIUS, 0), min(top + rows + RADIUS, height)):
        first = origin + row * pitch
        for column in range(0, pitch, WIDE):
            mean_x = mean_y = squares = product = broadcast_wide(0)
            for k in range(len(WINDOW)):
                place = first + column + (k - RADIUS) * pitch
                x, y = load_wide(planes, place), load_wide(planes, place + size)
                share_x, share_y = WINDOW[k] * x, WINDOW[k] * y
                mean_x, mean_y = mean_x + share_x, mean_y + share_y
                squares, product = squares + share_x * x + share_y * y, product + share_x * y
            for field, values in enumerate((mean_x, mean_y, squares, product)):
                store(line, field * span + WIDE + column, values)
        for column in range(0, pitch, WIDE):
            mean_x, mean_y = _blur(line, WIDE + column, 1), _blur(line, span + WIDE + column, 1)
            squares = _blur(line, 2 * span + WIDE + column, 1)
            product = _blur(line, 3 * span + WIDE + column, 1)
            mean_squares, mean_product = mean_x * mean_x + mean_y * mean_y, mean_x * mean_y
            inside = load_wide(planes, 2 * size + first + column)
            over_light = inside / (mean_squares + LUMINANCE_FLOOR)
            over_spread = inside / (squares - mean_squares + CONTRAST_FLOOR)
            luminance = (2 * mean_product + LUMINANCE_FLOOR) * over_light
            contrast = (2 * (product - mean_product) + CONTRAST_FLOOR) * over_spread
            similarity = luminance * contrast
            by_product, by_squares = luminance * over_spread, similarity * over_spread
            by_mean = mean_y * (contrast * over_light - by_product)
            by_mean += mean_x * (by_squares - similarity * over_light)
            for field, values in enumerate((by_mean, by_squares, by_product)):
                store(planes, (3 + field) * size + first + column, values)
            if top <= row < top + rows:
                loss += structure * (inside - similarity)

    for row in range(top, top + rows):
        first = origin + row * pitch
        for field in range(3):
            for column in range(0, pitch, WIDE):
                blurred = _blur(planes, (3 + field) * size + first + column, pitch)
                store(line, field * span + WIDE + column, blurred)
        for column in range(0, pitch, WIDE):
            x, y = load_wide(planes, first + column), load_wide(planes, size + first + column)
            by_pixel = _blur(line, WIDE + column, 1) - x * _blur(line, span + WIDE + column, 1)
            by_pixel += y * _blur(line, 2 * span + WIDE + column, 1)
            sign = if_less(y, x, 1 - structure, if_less(x, y, structure - 1, 0))
            loss += sign * (x - y)
            store(line, 3 * span + WIDE + column, sign - 2 * structure * by_pixel)
        for column in range(width):
            grad[row, column] = line[np.uintp(3 * span + WIDE + column)]
    return total(loss)


@kernel
def _loss(
    first: int,
    stop: int,
    picture: Floats,
    photo: Floats,
    structure: float,
    grad: Floats,
    sums: Floats,
) -> None:
    for task in range(first, stop):
        channel, top = task % 3, task // 3 * _BAND
        sums[task] = _band(picture[channel], photo[channel], top, structure, grad[channel])


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, picture: Tensor, photo: Tensor, structure: float) -> Tensor:
        ctx.grad = picture.new_empty(picture.shape)
        sums = picture.new_empty(3 * -(-picture.shape[1] // _BAND))
        launch(_loss, len(sums), picture, photo, np.float32(structure), ctx.grad, sums)
        return sums.sum() / picture.numel()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.grad * (d_loss / ctx.grad.numel()), None, None


def photometric_loss(picture: Tensor, photo: Tensor, structure: float) -> Tensor:
    """See `splatdepth.ops.photometric.photometric_loss`."""
    if picture.shape != photo.shape or len(picture) != 3:
        raise ValueError(f"pictures of {picture.shape} and {photo.shape} cannot be compared")
    return _Loss.apply(picture.float(), photo.float(), structure)
