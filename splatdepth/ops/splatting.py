"""What every rasteriser shares: the constants of gsplat's classic mode, and the colour basis."""

from typing import Any

from splatdepth.geometry.unprojection import DEGREE_0, DEGREE_1

DILATION = 0.3
"""Square pixels added to the variance of every projected Gaussian."""
MIN_ALPHA, MAX_ALPHA, MIN_TRANSMITTANCE = 1 / 255, 0.999, 1e-4
FRUSTUM_MARGIN = 0.15
"""Image sides beyond the picture, past which perspective no longer stretches a Gaussian."""


def fill_harmonic_basis(x: Any, y: Any, z: Any, basis: Any, count: int) -> None:
    """Write the first `count` real spherical harmonics of a unit vector into `basis`.

    Plain arithmetic, so that it serves tensors, compiled floats and complex numbers alike.
    """
    basis[0] = DEGREE_0 + 0 * x
    if count > 1:
        basis[1], basis[2], basis[3] = -DEGREE_1 * y, DEGREE_1 * z, -DEGREE_1 * x
    if count > 4:
        cosine, sine, zz = x * x - y * y, 2 * x * y, z * z
        basis[4], basis[8] = 0.5462742152960396 * sine, 0.5462742152960396 * cosine
        basis[5], basis[7] = -1.0925484305920792 * z * y, -1.0925484305920792 * z * x
        basis[6] = 0.31539156525252005 * (3 * zz - 1)
        if count > 9:
            basis[9] = -0.5900435899266435 * (x * sine + y * cosine)
            basis[15] = -0.5900435899266435 * (x * cosine - y * sine)
            basis[10], basis[14] = 1.445305721320277 * z * sine, 1.445305721320277 * z * cosine
            band = 0.4570457994644658 * (1 - 5 * zz)
            basis[11], basis[13] = band * y, band * x
            basis[12] = 0.3731763325901154 * z * (5 * zz - 3)
