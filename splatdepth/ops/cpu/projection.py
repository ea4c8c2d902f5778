"""From 3D Gaussians to 2D splats, and gradients back again, sixteen Gaussians at once.

A splat's alpha at (dx, dy) from its centre is exp(-(a (dx + shear dy)^2 + e dy^2 + level)). Unlike
an inverse covariance, this form loses no precision on a long, thin splat. Its record is: x, y, a,
shear, e, level; red, green, blue, depth; and the dy of its rightmost point.
"""

import inspect
from typing import NamedTuple

import numpy as np

from splatdepth.geometry.harmonics import harmonic_polynomials
from splatdepth.ops.cpu.runtime import Floats, inlined, kernel, part
from splatdepth.ops.cpu.simd import (
    WIDE,
    Lanes,
    any_less,
    broadcast_wide,
    gather,
    if_less,
    load_wide,
    root,
    scatter,
    store,
)
from splatdepth.ops.cpu.vectors import (
    Matrix,
    Triple,
    apply,
    apply_transposed,
    chunk,
    clamp,
    cross,
    dot,
    plus,
    scaled,
    times,
)
from splatdepth.ops.splatting import DILATION, FRUSTUM_MARGIN, MAX_POWER, MIN_ALPHA

RECORD = WIDE
"""Floats in a splat's record, or in its gradient's: one cache line."""
_basis = inlined(inspect.unwrap(harmonic_polynomials))  # from under any run-time shape checker
_STENCIL = ((0.25, 8 / 3), (-0.25, -8 / 3), (0.5, -1 / 3), (-0.5, 1 / 3))
"""Steps and weights that give a cubic's derivative exactly."""


class ImageAxis(NamedTuple):
    position: Lanes
    offset: Lanes
    """From the principal point."""
    held: Lanes
    """That offset, clamped to the margin around the picture."""
    along: Triple
    """The position's gradient in the world."""


@inlined
def _row(lens: Floats, row: int) -> Triple:
    """Rows are: the camera's three axes; its position, and what float32 lost of that;
    (focal length, principal point, size) for x and for y; and (near, 1 for inverse depth, 0)."""
    return broadcast_wide(lens[row, 0]), broadcast_wide(lens[row, 1]), broadcast_wide(lens[row, 2])


@inlined
def _triples(array: Floats, first: int, stride: int) -> Triple:
    x, y = gather(array, first, stride), gather(array, first + 1, stride)
    return x, y, gather(array, first + 2, stride)


@inlined
def _put(array: Floats, first: int, stride: int, values: tuple[Lanes, ...], kept: Lanes) -> None:
    """Lanes in which `kept` is not positive may hold anything, and are written as 0."""
    for field in range(len(values)):
        scatter(array, first + field, stride, if_less(0, kept, values[field], 0))


@inlined
def _offsets(means: Floats, i: int, lens: Floats) -> Triple:
    return plus(plus(_triples(means, 3 * i, 3), -1.0, _row(lens, 3)), -1.0, _row(lens, 4))


@inlined
def _own_axes(w: Lanes, xyz: Triple) -> Matrix:
    (x, y, z), s = xyz, 2 / (w * w + dot(xyz, xyz))
    return (
        (1 - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)),
        (s * (x * y - w * z), 1 - s * (x * x + z * z), s * (y * z + w * x)),
        (s * (x * z + w * y), s * (y * z - w * x), 1 - s * (x * x + y * y)),
    )


@inlined
def _image_axis(lens: Floats, axis: int, offset: Triple, depth: Lanes) -> ImageAxis:
    (focal, principal, size), direction = _row(lens, 5 + axis), _row(lens, axis)
    aside = focal * dot(direction, offset) / depth
    held = clamp(aside, -FRUSTUM_MARGIN * size - principal, (1 + FRUSTUM_MARGIN) * size - principal)
    along = scaled(1 / depth, plus(scaled(focal, direction), 0 - held, _row(lens, 2)))
    return ImageAxis(aside + principal, aside, held, along)


@inlined
def _falloff(u: Triple, v: Triple) -> tuple[Lanes, Lanes, Lanes, Triple]:
    """a, shear and e, and u + shear v. The covariance is that of (u.n, v.n) for a normal n."""
    e = 0.5 / (dot(v, v) + DILATION)
    shear = -2 * e * dot(u, v)
    rest = plus(u, shear, v)
    return 0.5 / (dot(rest, rest) + DILATION * (1 + shear * shear)), shear, e, rest


@inlined
def _level(opacity: Lanes) -> Lanes:
    """-log(opacity), by the series for atanh at its 16th root."""
    near_one = root(root(root(root(if_less(1, opacity, 1, opacity)))))
    z = (1 - near_one) / (1 + near_one)
    return z * (32 + z * z * (32 / 3 + z * z * (32 / 5 + z * z * (32 / 7))))


@inlined
def _colours(harmonics: Floats, i: int, offset: Triple) -> Triple:
    (x, y, z), count = scaled(1 / root(dot(offset, offset)), offset), harmonics.shape[1]
    basis, half = _basis(x, y, z), broadcast_wide(0.5)
    colour = (half, half, half)
    for k in range(count):
        colour = plus(colour, basis[k], _triples(harmonics, 3 * (i * count + k), 3 * count))
    return clamp(colour[0], 0, np.inf), clamp(colour[1], 0, np.inf), clamp(colour[2], 0, np.inf)


@part
def _project_chunk(
    gaussians: tuple[Floats, ...], lens: Floats, splats: Floats, boxes: Floats, task: int
) -> None:
    means, wxyz, scales, opacities, harmonics = gaussians
    count = len(means)
    first, stop = chunk(task, count)
    for start in range(first, stop, WIDE):
        i = min(start, count - WIDE)  # the last sixteen overlap those before
        offset, opacity = _offsets(means, i, lens), load_wide(opacities, i)
        depth = dot(_row(lens, 2), offset)
        shown = if_less(lens[7, 0], depth, if_less(MIN_ALPHA, opacity, 1, 0), 0)
        store(boxes, 2 * count + i, broadcast_wide(0))
        if not any_less(0, shown):
            continue
        x, y = _image_axis(lens, 0, offset, depth), _image_axis(lens, 1, offset, depth)
        axes = _own_axes(gather(wxyz, 4 * i, 4), _triples(wxyz, 4 * i + 1, 4))
        scale, level = _triples(scales, 3 * i, 3), _level(opacity)
        u, v = times(apply(axes, x.along), scale), times(apply(axes, y.along), scale)
        a, shear, e, _ = _falloff(u, v)

        variance, reach = dot(u, u) + DILATION, MAX_POWER - level
        half_width, half_height = root(2 * reach * variance), root(reach / e)
        left = clamp(x.position - half_width, 0, lens[5, 2])
        right = clamp(x.position + half_width, 0, lens[5, 2])
        top = clamp(y.position - half_height, 0, lens[6, 2])
        bottom = clamp(y.position + half_height, 0, lens[6, 2])
        shown = if_less(0, a * e, if_less(left, right, if_less(top, bottom, shown, 0), 0), 0)
        if not any_less(0, shown):
            continue
        for field, values in enumerate((left, top, right * shown, bottom, depth)):
            store(boxes, field * count + i, values)
        shape, lean = (
            (x.position, y.position, a, shear, e, level),
            dot(u, v) * half_width / variance,
        )
        blended = if_less(0, lens[7, 1], 1 / depth, depth)
        record = (*shape, *_colours(harmonics, i, offset), blended, lean)
        _put(splats, RECORD * i, RECORD, record, shown)


@inlined
def _colours_backward(
    harmonics: Floats, i: int, offset: Triple, d_colour: Triple, d_harmonics: Floats, kept: Lanes
) -> Triple:
    """Writes the coefficients' gradient and returns the mean's."""
    count, inverse = harmonics.shape[1], 1 / root(dot(offset, offset))
    x, y, z = unit = scaled(inverse, offset)
    basis, zero = _basis(x, y, z), broadcast_wide(0)
    d_unit = (zero, zero, zero)
    for k in range(count):
        at = 3 * (i * count + k)
        _put(d_harmonics, at, 3 * count, scaled(basis[k], d_colour), kept)
        if k > 0:
            d_basis = dot(_triples(harmonics, at, 3 * count), d_colour)
            for step, weight in _STENCIL:
                moved = (
                    _basis(x + step, y, z)[k],
                    _basis(x, y + step, z)[k],
                    _basis(x, y, z + step)[k],
                )
                d_unit = plus(d_unit, weight * d_basis, moved)
    return scaled(inverse, plus(d_unit, 0 - dot(d_unit, unit), unit))


@inlined
def _image_axis_backward(
    lens: Floats, axis: int, depth: Lanes, image: ImageAxis, d_position: Lanes, d_along: Triple
) -> Triple:
    """The mean's gradient."""
    forward, beyond = _row(lens, 2), image.offset - image.held
    d_position -= if_less(0, beyond * beyond, 0, dot(d_along, forward) / depth)
    d_depth = 0 - (d_position * image.offset + dot(d_along, image.along)) / depth
    return plus(scaled(d_position * lens[5 + axis, 0] / depth, _row(lens, axis)), d_depth, forward)


@part
def _unproject_chunk(
    gaussians: tuple[Floats, ...],
    lens: Floats,
    splats: Floats,
    sums: Floats,
    grads: tuple[Floats, ...],
    task: int,
) -> None:
    means, wxyz, scales, opacities, harmonics = gaussians
    d_means, d_wxyz, d_scales, d_opacities, d_harmonics = grads
    first, stop = chunk(task, len(means))
    for start in range(first, stop, WIDE):
        i = min(start, len(means) - WIDE)
        kept = gather(sums, RECORD * i + 10, RECORD)
        if not any_less(0, kept):
            for array in (d_means, d_wxyz, d_scales):
                array[i : i + WIDE] = 0
            d_opacities[i : i + WIDE] = d_harmonics[i : i + WIDE] = 0
            continue
        offset = _offsets(means, i, lens)
        depth = dot(_row(lens, 2), offset)
        x, y = _image_axis(lens, 0, offset, depth), _image_axis(lens, 1, offset, depth)
        w, xyz = gather(wxyz, 4 * i, 4), _triples(wxyz, 4 * i + 1, 4)
        axes, scale = _own_axes(w, xyz), _triples(scales, 3 * i, 3)
        own_x, own_y = apply(axes, x.along), apply(axes, y.along)
        v = times(own_y, scale)
        a, shear, e, rest = _falloff(times(own_x, scale), v)

        m, m_t, m_y = _triples(sums, RECORD * i, RECORD)
        m_tt, m_ty, m_yy = _triples(sums, RECORD * i + 3, RECORD)
        by_shear = 4 * a * e * m_ty
        d_u = plus(scaled(4 * a * a * m_tt, rest), by_shear, v)
        d_v = plus(plus(scaled(shear, d_u), by_shear, rest), 4 * e * e * m_yy, v)
        _put(d_scales, 3 * i, 3, plus(times(d_u, own_x), 1.0, times(d_v, own_y)), kept)
        store(d_opacities, i, if_less(0, kept, m / load_wide(opacities, i), 0))

        d_along_x = apply_transposed(axes, times(d_u, scale))
        d_along_y = apply_transposed(axes, times(d_v, scale))
        torque = plus(cross(d_along_x, x.along), 1.0, cross(d_along_y, y.along))
        torque = scaled(2 / (w * w + dot(xyz, xyz)), torque)
        _put(d_wxyz, 4 * i, 4, (0 - dot(torque, xyz), *plus(cross(torque, xyz), w, torque)), kept)

        red, green, blue = _triples(splats, RECORD * i + 6, RECORD)
        lit = if_less(0, red, 1, 0), if_less(0, green, 1, 0), if_less(0, blue, 1, 0)
        d_colour = times(_triples(sums, RECORD * i + 6, RECORD), lit)
        d_mean = _colours_backward(harmonics, i, offset, d_colour, d_harmonics, kept)
        d_depth = gather(sums, RECORD * i + 9, RECORD)
        d_depth = if_less(0, lens[7, 1], 0 - d_depth / (depth * depth), d_depth)
        d_mean = plus(d_mean, d_depth, _row(lens, 2))
        d_x, d_y = 2 * a * m_t, 2 * (a * shear * m_t + e * m_y)
        d_mean = plus(d_mean, 1.0, _image_axis_backward(lens, 0, depth, x, d_x, d_along_x))
        d_mean = plus(d_mean, 1.0, _image_axis_backward(lens, 1, depth, y, d_y, d_along_y))
        _put(d_means, 3 * i, 3, d_mean, kept)


@kernel
def project(
    first: int,
    stop: int,
    gaussians: tuple[Floats, ...],
    lens: Floats,
    splats: Floats,
    boxes: Floats,
) -> None:
    """Fill `splats`, and the rows of `boxes`: left, top, right, bottom and depth.

    `right` is 0 for a Gaussian that cannot be seen. There must be at least sixteen.
    """
    for task in range(first, stop):
        _project_chunk(gaussians, lens, splats, boxes, task)


@kernel
def project_backward(
    first: int,
    stop: int,
    gaussians: tuple[Floats, ...],
    lens: Floats,
    splats: Floats,
    sums: Floats,
    grads: tuple[Floats, ...],
) -> None:
    """Fill the Gaussians' gradients, from what `compositing.sum_by_splat` leaves."""
    for task in range(first, stop):
        _unproject_chunk(gaussians, lens, splats, sums, grads, task)
