"""Front-to-back blending of sorted splats, a tile at a time and eight pixels at once.

A tile is worked on in planes of its own. Their rows are longer than the tile, so that lanes which
run past its right edge land in padding. A pixel that has become opaque has transmittance 0.
"""

import numpy as np

from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, prange, serial, threaded
from splatdepth.ops.cpu.simd import (
    LANES,
    Lanes,
    broadcast,
    if_less,
    lane_numbers,
    load,
    prefetch,
    store,
    total,
)
from splatdepth.ops.cpu.tiles import TILE, sort_by_depth, splat_of
from splatdepth.ops.splatting import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE

_ROW = TILE + LANES
_PLANE = TILE * _ROW
_AHEAD = 8  # entries to prefetch
_HALF = np.float32(0.5)


@inlined
def _falloff(power: Lanes) -> Lanes:
    """exp(-power), to float32's precision wherever a splat is visible, and tiny beyond."""
    x = if_less(power, 7.0, power, 7.0) * 0.125 - 0.35
    square = x * x
    high = (1 / 24 - x * (1 / 120)) + square * (1 / 720 - x * (1 / 5040))
    root = (1 - x) + square * ((0.5 - x * (1 / 6)) + square * high)
    root *= root
    root *= root
    return root * root * 0.06081006262521797  # exp(-8 * 0.35)


@inlined
def _blend(opacity: float, falloff: Lanes, before: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """A splat's alpha, its weight in the pixel, and the transmittance after it."""
    alpha = opacity * falloff
    alpha = if_less(alpha, MIN_ALPHA, 0, if_less(alpha, MAX_ALPHA, alpha, MAX_ALPHA))
    weight = alpha * before
    after = before - weight
    return (
        alpha,
        if_less(MIN_TRANSMITTANCE, after, weight, 0),
        if_less(MIN_TRANSMITTANCE, after, after, 0),
    )


@inlined
def _window(
    entries: Integers, k: int, splats: Floats, boxes: Integers, left: int, top: int
) -> tuple[int, range, range]:
    """Entry k's splat, and the rows and runs of columns that it covers within the tile."""
    coming = splat_of(entries[min(k + _AHEAD, len(entries) - 1)])
    prefetch(splats, splats.shape[1] * coming)
    prefetch(splats, splats.shape[1] * coming + 9)
    prefetch(boxes, 4 * coming)
    i = np.uintp(splat_of(entries[k]))
    rows = range(max(boxes[i, 1] - top, 0), min(boxes[i, 3] - top, TILE))
    return i, rows, range(max(boxes[i, 0] - left, 0), min(boxes[i, 2] - left, TILE), LANES)  # type: ignore[return-value]


@inlined
def _corner(tile: int, image: Floats) -> tuple[int, int, int, int]:
    """A tile's left, top, width and height."""
    row, column = divmod(tile, -(-image.shape[2] // TILE))
    left, top = column * TILE, row * TILE
    return left, top, min(TILE, image.shape[2] - left), min(TILE, image.shape[1] - top)


@serial
def _draw_tile(
    tile: int, entries: Integers, splats: Floats, boxes: Integers, image: Floats
) -> None:
    left, top, width, height = _corner(tile, image)
    planes = np.zeros((6, TILE, _ROW), np.float32)  # the image's five, and transmittance
    planes[5] = 1
    sort_by_depth(entries)
    for k in range(len(entries)):
        i, rows, runs = _window(entries, k, splats, boxes, left, top)
        x, y = splats[i, 0] - np.float32(left) - _HALF, splats[i, 1] - np.float32(top) - _HALF
        a, b, c, opacity = splats[i, 2], splats[i, 3], splats[i, 4], splats[i, 5]
        values = (splats[i, 6], splats[i, 7], splats[i, 8], splats[i, 9], np.float32(1))
        for column in runs:
            dx = lane_numbers() + (np.float32(column) - x)
            square, cross = a * dx * dx, b * dx
            for row in rows:
                dy, at = broadcast(np.float32(row) - y), row * _ROW + column
                falloff = _falloff(square + dy * (cross + c * dy))
                _, weight, after = _blend(opacity, falloff, load(planes, 5 * _PLANE + at))
                store(planes, 5 * _PLANE + at, after)
                for plane in range(5):
                    place = plane * _PLANE + at
                    store(planes, place, load(planes, place) + weight * values[plane])
    for plane in range(5):
        for row in range(height):
            for column in range(width):
                image[plane, top + row, left + column] = planes[plane, row, column]


@serial
def _undraw_tile(
    tile: int,
    entries: Integers,
    splats: Floats,
    boxes: Integers,
    image: Floats,
    d_image: Floats,
    d_entries: Floats,
) -> None:
    """Replays the blend in the same order. What lies behind a splat is the total less the past."""
    left, top, width, height = _corner(tile, image)
    planes = np.zeros((7, TILE, _ROW), np.float32)  # five gradients, transmittance, what is behind
    for plane in range(5):
        for row in range(height):
            for column in range(width):
                planes[plane, row, column] = grad = d_image[plane, top + row, left + column]
                planes[5, row, column] = 1
                planes[6, row, column] += grad * image[plane, top + row, left + column]
    for k in range(len(entries)):
        i, rows, runs = _window(entries, k, splats, boxes, left, top)
        x, y = splats[i, 0] - np.float32(left) - _HALF, splats[i, 1] - np.float32(top) - _HALF
        a, b, c, opacity = splats[i, 2], splats[i, 3], splats[i, 4], splats[i, 5]
        red = green = blue = depth = broadcast(0)
        m = m_x = m_y = m_xx = m_xy = m_yy = broadcast(0)  # moments of the gradient by log alpha
        for column in runs:
            dx = lane_numbers() + (np.float32(column) - x)
            square, cross = a * dx * dx, b * dx
            for row in rows:
                dy, at = broadcast(np.float32(row) - y), row * _ROW + column
                falloff = _falloff(square + dy * (cross + c * dy))
                alpha, weight, after = _blend(opacity, falloff, load(planes, 5 * _PLANE + at))
                d_red, d_green = load(planes, at), load(planes, _PLANE + at)
                d_blue, d_depth = load(planes, 2 * _PLANE + at), load(planes, 3 * _PLANE + at)
                own = load(planes, 4 * _PLANE + at) + d_red * splats[i, 6] + d_green * splats[i, 7]
                own = weight * (own + d_blue * splats[i, 8] + d_depth * splats[i, 9])
                behind = load(planes, 6 * _PLANE + at) - own
                store(planes, 5 * _PLANE + at, after)
                store(planes, 6 * _PLANE + at, behind)

                red, green = red + weight * d_red, green + weight * d_green
                blue, depth = blue + weight * d_blue, depth + weight * d_depth
                d_log = own - behind * alpha / (1 - alpha)
                d_log = if_less(0, weight, if_less(alpha, MAX_ALPHA, d_log, 0), 0)
                by_x, by_y = d_log * dx, d_log * dy
                m, m_x, m_y = m + d_log, m_x + by_x, m_y + by_y
                m_xx, m_xy, m_yy = m_xx + by_x * dx, m_xy + by_x * dy, m_yy + by_y * dy
        grads = (2 * a * m_x + b * m_y, b * m_x + 2 * c * m_y, 0 - m_xx, 0 - m_xy, 0 - m_yy)
        for field, lanes in enumerate((*grads, m / opacity, red, green, blue, depth)):
            d_entries[k, field] = total(lanes)


@inlined
def _dealt(task: int, tiles: int) -> int:
    """Threads take runs of tasks. A prime stride deals busy and empty tiles evenly among them."""
    return np.intp(task) * 1_000_003 % tiles  # type: ignore[return-value]


@threaded
def draw(
    entries: Integers, starts: Integers, splats: Floats, boxes: Integers, image: Floats
) -> None:
    """Sort each tile's entries in place, and blend them into `image`."""
    for task in prange(len(starts) - 1):
        tile = _dealt(task, len(starts) - 1)
        _draw_tile(tile, entries[starts[tile] : starts[tile + 1]], splats, boxes, image)


@threaded
def draw_backward(
    entries: Integers,
    starts: Integers,
    splats: Floats,
    boxes: Integers,
    image: Floats,
    d_image: Floats,
    d_entries: Floats,
    d_splats: Floats,
) -> None:
    """Add to `d_splats`. Tiles write their own rows of `d_entries` first, so threads never race."""
    for task in prange(len(starts) - 1):
        tile = _dealt(task, len(starts) - 1)
        first, last = starts[tile], starts[tile + 1]
        _undraw_tile(
            tile, entries[first:last], splats, boxes, image, d_image, d_entries[first:last]
        )
    for k in range(len(entries)):
        prefetch(d_splats, d_splats.shape[1] * splat_of(entries[min(k + _AHEAD, len(entries) - 1)]))
        for field in range(d_splats.shape[1]):
            d_splats[np.uintp(splat_of(entries[k])), field] += d_entries[k, field]
