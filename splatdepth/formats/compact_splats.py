"""The small, lossy files of web viewers: .splat, and PlayCanvas's compressed .ply."""

import math
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from jaxtyping import Float
from numpy.lib.recfunctions import structured_to_unstructured
from plyfile import PlyData
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.harmonics import DEGREE_0

SPLAT = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("wxyz", "u1", 4)])
_CHUNK = 256  # Gaussians that share bounds
_WORD = (11, 10, 11)


def write_compact(
    gaussians: Gaussians, path: Path, kind: Literal["splat", "ply_compressed"]
) -> None:
    from gsplat import export_splats  # slow to import

    if gaussians.means.dtype == torch.float64:
        raise InputError(
            f"{path.name}: the scene is too far from the origin for this format's precision. "
            "Save a plain .ply."
        )
    if not (gaussians.opacities > 1 / 255).any():
        raise InputError(f"{path.name}: there are no visible Gaussians to save")
    means, wxyz, scales, opacities, harmonics = (x.detach().cpu() for x in vars(gaussians).values())
    logs, logits = scales.clamp(min=1e-37).log(), opacities.logit(1e-7)
    export_splats(means, logs, wxyz, logits, harmonics[:, :1], harmonics[:, 1:], kind, str(path))


def read_splat(path: Path) -> Gaussians:
    if path.stat().st_size % SPLAT.itemsize:
        raise InputError(f"{path} is not a whole .splat file")
    records = np.fromfile(path, SPLAT)
    means, scales, rgba, wxyz = (
        torch.from_numpy(records[name].astype(np.float32))
        for name in ("mean", "scale", "rgba", "wxyz")
    )
    if not (scales >= 0).all():
        raise InputError(f"{path} is no .splat file: some of its scales are negative or NaN")
    colours = (rgba[:, None, :3] / 255 - 0.5) / DEGREE_0
    return Gaussians(means, wxyz / 128 - 1, scales, rgba[:, 3] / 255, colours)


def _fractions(words: np.ndarray, bits: tuple[int, ...]) -> Float[Tensor, "gaussian field"]:
    """Fields of so many bits, the first highest, each as a share of its greatest value."""
    fields = [(words >> sum(bits[i + 1 :]) & (2**n - 1)) / (2**n - 1) for i, n in enumerate(bits)]
    return torch.from_numpy(np.stack(fields, 1)).float()


def _rotations(words: np.ndarray) -> Float[Tensor, "gaussian 4"]:
    """Two bits name the largest component, which follows from the other three."""
    others = (_fractions(words, (10, 10, 10)) - 0.5) * math.sqrt(2)
    largest = (1 - others.square().sum(1)).clamp(min=0).sqrt()
    is_largest = torch.from_numpy((words >> 30)[:, None] == np.arange(4))
    wxyz = torch.empty(len(words), 4)
    wxyz[is_largest], wxyz[~is_largest] = largest, others.flatten()
    return wxyz


def read_compressed(ply: PlyData) -> Gaussians:
    vertex, chunks = ply["vertex"].data, ply["chunk"].data
    owner = np.arange(len(vertex)) // _CHUNK

    def within_bounds(fractions: Tensor, names: list[str]) -> Tensor:
        low, high = (
            torch.from_numpy(np.stack([chunks[f"{end}_{name}"] for name in names], 1)[owner])
            for end in ("min", "max")
        )
        return low.lerp(high, fractions)

    colours, opacities = _fractions(vertex["packed_color"], (8,) * 4).split([3, 1], 1)
    if "min_r" in chunks.dtype.names:  # early files have no bounds on colour
        colours = within_bounds(colours, [*"rgb"])
    harmonics = ((colours - 0.5) / DEGREE_0)[:, None]
    if "sh" in ply and ply["sh"].properties:
        levels = torch.from_numpy(structured_to_unstructured(ply["sh"].data, np.float32))
        rest = ((levels + 0.5) / 32 - 4).unflatten(1, (3, -1)).mT
        harmonics = torch.cat([harmonics, rest], 1)
    scales = within_bounds(_fractions(vertex["packed_scale"], _WORD), [f"scale_{x}" for x in "xyz"])
    means = within_bounds(_fractions(vertex["packed_position"], _WORD), [*"xyz"])
    rotations = _rotations(vertex["packed_rotation"])
    return Gaussians(means, rotations, scales.exp(), opacities[:, 0], harmonics)
