"""Observations of one photo at other scales, positions and angles."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.models.monocular.settings import Look

Warped = tuple[Float[Tensor, "view channel h w"], Float[Tensor, "1 1 h w"]]


def take(
    look: Look, photos: Float[Tensor, "view channel h w"]
) -> Float[Tensor, "view channel h w"]:
    return _warped(photos, _to_photo(look, photos.shape[2:]), photos.shape[2:])[0]


def restore(look: Look, maps: Float[Tensor, "view channel _ _"], size: Sequence[int]) -> Warped:
    """Maps over a look, in the photo's own frame, and which of its pixels they cover."""
    return _warped(maps, _to_photo(look, size).inverse(), size)


def _to_photo(look: Look, size: Sequence[int]) -> Float[Tensor, "3 3"]:
    """Between coordinates that run from -1 to 1."""
    angle, aspect, flip = math.radians(look.degrees), size[1] / size[0], 1 - 2 * look.mirrored
    cos, sin = look.crop * math.cos(angle), look.crop * math.sin(angle)
    x, y = ((1 - look.crop) * place for place in look.position)
    return torch.tensor([[flip * cos, -sin / aspect, x], [flip * sin * aspect, cos, y], [0, 0, 1]])


def _warped(
    maps: Float[Tensor, "view channel _ _"], matrix: Float[Tensor, "3 3"], size: Sequence[int]
) -> Warped:
    grid = F.affine_grid(matrix[None, :2].to(maps), [1, 1, *size], align_corners=False)
    read = F.grid_sample(maps, grid.expand(len(maps), -1, -1, -1), "bilinear", "border", False)
    return read, (grid.abs().amax(3)[:, None] <= 1).float()
