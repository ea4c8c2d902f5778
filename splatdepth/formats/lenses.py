"""Lens distortion, in any of COLMAP's models."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.errors import InputError

_KNOTS = 129  # to a side. Distortion is smooth, so it is computed here and interpolated.


def colmap_camera(model: str | int) -> Any:
    """A pycolmap camera of this model, with a focal length of 1 and all else 0."""
    import pycolmap  # only distorted or unposed photos need it

    for name, kind in pycolmap.CameraModelId.__members__.items():
        if model in (name, kind.value) and name not in ("INVALID", "EQUIRECTANGULAR"):
            return pycolmap.Camera.create_from_model_id(0, kind, 1.0, 0, 0)
    raise InputError(f"the camera model {model} is not a pinhole or a fisheye")


@dataclass(frozen=True)
class Lens:
    model: str
    coefficients: tuple[float, ...]
    """The model's parameters after its focal lengths and principal point."""

    def distort(self, slopes: Float[Tensor, "1 2 h w"]) -> Float[Tensor, "1 2 h w"]:
        """Where rays on a regular grid land, in focal lengths from the principal point."""
        camera = colmap_camera(self.model)
        camera.params = [
            *camera.params[: len(camera.params) - len(self.coefficients)],
            *self.coefficients,
        ]
        knots = F.interpolate(slopes, (_KNOTS, _KNOTS), mode="bilinear", align_corners=True)
        rays = F.pad(knots[0].flatten(1).T, (0, 1), value=1).double().numpy()
        landed = (
            torch.from_numpy(camera.img_from_cam(rays)).T.float().view_as(knots[0]).nan_to_num()
        )
        shift = landed[None] - knots
        return slopes + F.interpolate(shift, slopes.shape[2:], mode="bilinear", align_corners=True)
