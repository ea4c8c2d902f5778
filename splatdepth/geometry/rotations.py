"""Quaternions, in the order w, x, y, z."""

import torch
from jaxtyping import Float
from torch import Tensor


def quaternion_to_matrix(wxyz: Float[Tensor, "*batch 4"]) -> Float[Tensor, "*batch 3 3"]:
    w, x, y, z = (wxyz / wxyz.norm(dim=-1, keepdim=True)).unbind(-1)
    entries = [
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    ]
    return 2 * torch.stack(entries, -1).unflatten(-1, (3, 3))


def matrix_to_quaternion(matrix: Float[Tensor, "*batch 3 3"]) -> Float[Tensor, "*batch 4"]:
    """Every row of the symmetric matrix below is a multiple of the answer. The longest is exact."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = matrix.flatten(-2).unbind(-1)
    entries = [
        *(1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        *(zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        *(xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        *(yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    ]
    rows = torch.stack(entries, -1).unflatten(-1, (4, 4))
    length, longest = rows.norm(dim=-1, keepdim=True).max(-2, keepdim=True)
    return (rows.take_along_dim(longest, -2) / length).squeeze(-2)


def left_multiplication(wxyz: Float[Tensor, "*batch 4"]) -> Float[Tensor, "*batch 4 4"]:
    """The matrix that takes a quaternion q to `wxyz` q: the rotation q, followed by this one."""
    w, x, y, z = wxyz.unbind(-1)
    entries = [w, -x, -y, -z, x, w, -z, y, y, z, w, -x, z, -y, x, w]
    return torch.stack(entries, -1).unflatten(-1, (4, 4))
