"""From 3D Gaussians to 2D splats, and gradients back again.

A splat is a row of: centre x and y; the a, b, c of its falloff exp(-(a x^2 + b x y + c y^2));
opacity; red, green, blue; depth. Its box is the pixels that it reaches: left, top, right, bottom.
"""

import inspect
import math
from typing import NamedTuple

import numpy as np

from splatdepth.geometry.harmonics import fill_harmonic_basis
from splatdepth.ops.cpu.runtime import Floats, Integers, inlined, prange, serial, threaded
from splatdepth.ops.splatting import DILATION, FRUSTUM_MARGIN, MIN_ALPHA

SPLAT_FIELDS = 10
_CHUNK = 2048  # Gaussians to a task
_PROBE = 1e-20
_basis = inlined(inspect.unwrap(fill_harmonic_basis))  # from under any run-time shape checker
Triple = tuple[float, float, float]
Matrix = tuple[Triple, Triple, Triple]


class Camera(NamedTuple):
    axes: Matrix
    """The camera's x, y and z axes in the world."""
    position: Triple
    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    near: float


@inlined
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _mix(s: float, a: Triple, t: float, b: Triple) -> Triple:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@inlined
def _times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def _apply(rows: Matrix, v: Triple) -> Triple:
    return _dot(rows[0], v), _dot(rows[1], v), _dot(rows[2], v)


@inlined
def _apply_transposed(rows: Matrix, v: Triple) -> Triple:
    return _mix(1.0, _mix(v[0], rows[0], v[1], rows[1]), v[2], rows[2])


@inlined
def _row(array: Floats, i: int) -> Triple:
    return np.float64(array[i, 0]), np.float64(array[i, 1]), np.float64(array[i, 2])


@inlined
def _own_axes(wxyz: Floats, i: int) -> Matrix:
    (w, x, y), z = _row(wxyz, i), float(wxyz[i, 3])
    s = 2 / (w * w + x * x + y * y + z * z)
    return (
        (1 - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)),
        (s * (x * y - w * z), 1 - s * (x * x + z * z), s * (y * z + w * x)),
        (s * (x * z + w * y), s * (y * z - w * x), 1 - s * (x * x + y * y)),
    )


@inlined
def _image_axis(
    camera: Camera, axis: int, point: Triple, focal: float, principal: float, size: int
) -> tuple[float, float, Triple]:
    """Along one image axis: the position, its clamped offset, and its gradient in the world."""
    inverse = 1 / point[2]
    position = focal * point[axis] * inverse + principal
    held = min(max(position, -FRUSTUM_MARGIN * size), (1 + FRUSTUM_MARGIN) * size) - principal
    return position, held, _mix(focal * inverse, camera.axes[axis], -held * inverse, camera.axes[2])


@inlined
def _channel(harmonics: Floats, i: int, channel: int, basis: Floats) -> float:
    value = 0.5
    for k in range(harmonics.shape[1]):
        value += basis[k] * harmonics[i, k, channel]
    return value


@serial
def _project_chunk(
    gaussians: tuple[Floats, ...], camera: Camera, splats: Floats, boxes: Integers, first: int
) -> None:
    means, wxyz, scales, opacities, harmonics = gaussians
    basis = np.empty(16)
    for i in range(first, min(first + _CHUNK, len(means))):
        boxes[i, 0] = boxes[i, 1] = boxes[i, 2] = boxes[i, 3] = 0
        offset = _mix(1.0, _row(means, i), -1.0, camera.position)
        point = _apply(camera.axes, offset)
        if not (point[2] > camera.near and opacities[i] > MIN_ALPHA):
            continue
        x, _, along_x = _image_axis(camera, 0, point, camera.fx, camera.cx, camera.width)
        y, _, along_y = _image_axis(camera, 1, point, camera.fy, camera.cy, camera.height)
        axes, scale = _own_axes(wxyz, i), _row(scales, i)
        u, v = _times(_apply(axes, along_x), scale), _times(_apply(axes, along_y), scale)
        xx, xy, yy = _dot(u, u) + DILATION, _dot(u, v), _dot(v, v) + DILATION

        reach = 2 * math.log(np.float32(opacities[i] / MIN_ALPHA))
        half_width, half_height = math.sqrt(reach * xx), math.sqrt(reach * yy)
        left, right = max(x - half_width + 0.5, 0.0), min(x + half_width + 0.5, camera.width)
        top, bottom = max(y - half_height + 0.5, 0.0), min(y + half_height + 0.5, camera.height)
        inverse = 1 / (xx * yy - xy * xy)
        if not (left < right and top < bottom and inverse > 0):
            continue
        boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3] = left, top, right, bottom
        splats[i, 0], splats[i, 1], splats[i, 5], splats[i, 9] = x, y, opacities[i], point[2]
        splats[i, 2], splats[i, 3], splats[i, 4] = yy * inverse / 2, -xy * inverse, xx * inverse / 2

        unit = _mix(1 / math.sqrt(_dot(offset, offset)), offset, 0.0, offset)
        _basis(unit[0], unit[1], unit[2], basis, harmonics.shape[1])
        for channel in range(3):
            splats[i, 6 + channel] = max(_channel(harmonics, i, channel, basis), 0.0)


@inlined
def _colour_backward(
    harmonics: Floats,
    i: int,
    offset: Triple,
    d_colour: Triple,
    d_harmonics: Floats,
    basis: Floats,
) -> Triple:
    """Writes the coefficients' gradient and returns the mean's.

    The basis is a polynomial, so a tiny imaginary step gives its derivative exactly.
    """
    count, inverse = harmonics.shape[1], 1 / math.sqrt(_dot(offset, offset))
    unit = _mix(inverse, offset, 0.0, offset)
    d_x = d_y = d_z = 0.0
    for axis in range(3 if count > 1 else 1):
        x, y, z = (_PROBE * (axis == 0), _PROBE * (axis == 1), _PROBE * (axis == 2))
        _basis(complex(unit[0], x), complex(unit[1], y), complex(unit[2], z), basis, count)
        change = 0.0
        for k in range(count):
            for channel in range(3):
                d_harmonics[i, k, channel] = basis[k].real * d_colour[channel]
                change += basis[k].imag * harmonics[i, k, channel] * d_colour[channel]
        d_x, d_y, d_z = d_y, d_z, change / _PROBE
    d_unit = (d_x, d_y, d_z)
    return _mix(inverse, d_unit, -inverse * _dot(d_unit, unit), unit)


@inlined
def _rotation_backward(wxyz: Floats, i: int, torque: Triple, d_wxyz: Floats) -> None:
    """`torque` is the gradient by a small turn about the world's axes."""
    (w, x, y), z, (a, b, c) = _row(wxyz, i), wxyz[i, 3], torque
    s = 2 / (w * w + x * x + y * y + z * z)
    d_wxyz[i, 0], d_wxyz[i, 1] = -s * (a * x + b * y + c * z), s * (a * w + b * z - c * y)
    d_wxyz[i, 2], d_wxyz[i, 3] = s * (b * w + c * x - a * z), s * (c * w + a * y - b * x)


@inlined
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _image_axis_backward(
    camera: Camera,
    axis: int,
    depth: float,
    focal: float,
    offsets: tuple[float, float],
    along: Triple,
    d_position: float,
    d_along: Triple,
) -> Triple:
    """The mean's gradient. `offsets` are the true and the clamped one from the principal point."""
    offset, held = offsets
    if offset == held:
        d_position -= _dot(d_along, camera.axes[2]) / depth
    d_depth = -(d_position * offset + _dot(d_along, along)) / depth
    return _mix(d_position * focal / depth, camera.axes[axis], d_depth, camera.axes[2])


@serial
def _unproject_chunk(
    gaussians: tuple[Floats, ...],
    camera: Camera,
    splats: Floats,
    d_splats: Floats,
    grads: tuple[Floats, ...],
    first: int,
) -> None:
    means, wxyz, scales, _, harmonics = gaussians
    d_means, d_wxyz, d_scales, d_opacities, d_harmonics = grads
    basis = np.empty(16, np.complex128)
    for i in range(first, min(first + _CHUNK, len(means))):
        touched = False
        for field in range(SPLAT_FIELDS):
            touched |= d_splats[i, field] != 0
        if not touched:
            continue
        offset = _mix(1.0, _row(means, i), -1.0, camera.position)
        point = _apply(camera.axes, offset)
        x, held_x, along_x = _image_axis(camera, 0, point, camera.fx, camera.cx, camera.width)
        y, held_y, along_y = _image_axis(camera, 1, point, camera.fy, camera.cy, camera.height)
        axes, scale = _own_axes(wxyz, i), _row(scales, i)
        own_x, own_y = _apply(axes, along_x), _apply(axes, along_y)
        u, v = _times(own_x, scale), _times(own_y, scale)

        # Through the inverse of the covariance, whose entries are p, q, q and r.
        p, q, r = 2.0 * splats[i, 2], 1.0 * splats[i, 3], 2.0 * splats[i, 4]
        d_p, d_q, d_r = d_splats[i, 2] / 2, d_splats[i, 3], d_splats[i, 4] / 2
        d_xx = -(p * p * d_p + p * q * d_q + q * q * d_r)
        d_xy = -(2 * p * q * d_p + (p * r + q * q) * d_q + 2 * q * r * d_r)
        d_yy = -(q * q * d_p + q * r * d_q + r * r * d_r)
        d_u, d_v = _mix(2 * d_xx, u, d_xy, v), _mix(d_xy, u, 2 * d_yy, v)

        d_along_x = _apply_transposed(axes, _times(d_u, scale))
        d_along_y = _apply_transposed(axes, _times(d_v, scale))
        torque = _mix(1.0, _cross(d_along_x, along_x), 1.0, _cross(d_along_y, along_y))
        _rotation_backward(wxyz, i, torque, d_wxyz)

        d_x, d_y, depth = d_splats[i, 0], d_splats[i, 1], point[2]
        offsets_x, offsets_y = (x - camera.cx, held_x), (y - camera.cy, held_y)
        by_x = _image_axis_backward(camera, 0, depth, camera.fx, offsets_x, along_x, d_x, d_along_x)
        by_y = _image_axis_backward(camera, 1, depth, camera.fy, offsets_y, along_y, d_y, d_along_y)
        d_colour = (
            d_splats[i, 6] * (splats[i, 6] > 0),
            d_splats[i, 7] * (splats[i, 7] > 0),
            d_splats[i, 8] * (splats[i, 8] > 0),
        )
        by_colour = _colour_backward(harmonics, i, offset, d_colour, d_harmonics, basis)
        d_opacities[i] = d_splats[i, 5]
        for k in range(3):
            d_means[i, k] = by_x[k] + by_y[k] + by_colour[k] + d_splats[i, 9] * camera.axes[2][k]
            d_scales[i, k] = d_u[k] * own_x[k] + d_v[k] * own_y[k]


@threaded
def project(
    means: Floats,
    wxyz: Floats,
    scales: Floats,
    opacities: Floats,
    harmonics: Floats,
    lens: Floats,
    splats: Floats,
    boxes: Integers,
) -> None:
    """Fill `splats` and `boxes`. A Gaussian that cannot be seen gets an empty box."""
    for chunk in prange(-(-len(means) // _CHUNK)):
        gaussians = (means, wxyz, scales, opacities, harmonics)
        _project_chunk(gaussians, _camera(lens), splats, boxes, np.intp(chunk) * _CHUNK)


@threaded
def project_backward(
    means: Floats,
    wxyz: Floats,
    scales: Floats,
    opacities: Floats,
    harmonics: Floats,
    lens: Floats,
    splats: Floats,
    d_splats: Floats,
    d_means: Floats,
    d_wxyz: Floats,
    d_scales: Floats,
    d_opacities: Floats,
    d_harmonics: Floats,
) -> None:
    """Fill the Gaussians' gradients, which must start at zero."""
    for chunk in prange(-(-len(means) // _CHUNK)):
        gaussians = (means, wxyz, scales, opacities, harmonics)
        grads = (d_means, d_wxyz, d_scales, d_opacities, d_harmonics)
        _unproject_chunk(gaussians, _camera(lens), splats, d_splats, grads, np.intp(chunk) * _CHUNK)


@serial
def _camera(lens: Floats) -> Camera:
    """Unpack rows of: three axes; position; (fx, fy, near); (cx, cy, 0); (width, height, 0)."""
    axes = (_row(lens, 0), _row(lens, 1), _row(lens, 2))
    (fx, fy, near), (cx, cy, _), (width, height, _) = _row(lens, 4), _row(lens, 5), _row(lens, 6)
    return Camera(axes, _row(lens, 3), fx, fy, cx, cy, int(width), int(height), near)
