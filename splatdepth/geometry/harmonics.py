"""Real spherical harmonics, with the signs that 3DGS files use."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

DEGREE_0, DEGREE_1 = 0.28209479177387814, 0.4886025119029199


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


def harmonic_basis(
    directions: Float[Tensor, "*batch 3"], count: int
) -> Float[Tensor, "*batch count"]:
    basis: list[Any] = [None] * count
    x, y, z = directions.unbind(-1)
    fill_harmonic_basis(x, y, z, basis, count)
    return torch.stack(basis, -1)


def harmonics_rotation(
    turn: Float[Tensor, "*batch 3 3"], count: int
) -> Float[Tensor, "*batch count count"]:
    """The matrix that takes the coefficients of f(d) to those of f(turn d).

    Each band maps to itself, so a fit at a few dozen directions is exact.
    """
    probes = torch.randn(64, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    probes = probes / probes.norm(dim=1, keepdim=True)
    turned = harmonic_basis(probes @ turn.cpu().double().mT, count)
    return (harmonic_basis(probes, count).pinverse() @ turned).to(turn)
