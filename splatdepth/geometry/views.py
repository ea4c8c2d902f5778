"""Photos with their cameras."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.cameras import (
    Cameras,
    Selection,
    has_float64,
    selected_indices,
    swap_opengl_and_opencv,
)
from splatdepth.geometry.constants import constant
from splatdepth.geometry.resampling import resize_depth, resize_photos

Array = np.ndarray | Tensor


def _stacked(values: Array | Sequence[Array]) -> Tensor:
    try:
        return torch.stack(
            [x if isinstance(x, Tensor) else torch.tensor(np.array(x)) for x in values]
        )
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"the arrays must hold numbers, in one shape for all views: {error}"
        ) from error


@dataclass(frozen=True)
class Views:
    """RGB photos in [0, 1], and the cameras that took them. `views[[0, 5]]` selects some."""

    images: Float[Tensor, "view 3 height width"]
    cameras: Cameras
    sources: tuple[Path, ...] = ()
    """The files of the capture that these came from. Saving never overwrites them."""
    depth: Float[Tensor, "view height width"] | None = None
    """Measured z-depth, from a sensor or from triangulated points. 0 where there is none."""
    alpha: Float[Tensor, "view height width"] | None = None
    """How much of each pixel the scene covers. The rest is empty space, and black in `images`."""
    mask: Bool[Tensor, "view height width"] | None = None
    """False where a pixel is to be ignored."""

    def __post_init__(self) -> None:
        expected = (len(self.cameras), 3, self.cameras.height, self.cameras.width)
        if self.images.shape != expected:
            raise InputError(f"the cameras need images of {expected}, not {(*self.images.shape,)}")
        for name, maps in self._planes().items():
            if maps.shape != self.images[:, 0].shape:
                raise InputError(
                    f"{name} must be {(*self.images[:, 0].shape,)}, not {(*maps.shape,)}"
                )

    @classmethod
    def from_arrays(
        cls,
        images: Array | Sequence[Array],
        poses: Array | Sequence[Array],
        intrinsics: Array | Sequence[Array],
        *,
        axes: Literal["opencv", "opengl"],
        direction: Literal["camera_to_world", "world_to_camera"],
        depth: Array | Sequence[Array] | None = None,
    ) -> Self:
        """Views from NumPy arrays or tensors, whose convention must be named.

        Images are RGB with channels first or last, as uint8 or floats in [0, 1]. Poses are 4 x 4
        or 3 x 4. Intrinsics are one 3 x 3 matrix in pixels, or one for each view.
        """
        if axes not in ("opencv", "opengl") or direction not in (
            "camera_to_world",
            "world_to_camera",
        ):
            raise InputError(
                "axes is opencv or opengl, and direction camera_to_world or world_to_camera"
            )
        photos, given, matrices = map(_stacked, (images, poses, intrinsics))
        if (
            photos.ndim != 4
            or given.shape[1:] not in ((3, 4), (4, 4))
            or given[:, 3:, :3].abs().sum() > 1e-6
        ):
            raise InputError(
                "images must be [view, height, width, 3], and poses [view, 4, 4] by rows, "
                f"not {list(photos.shape)} and {list(given.shape)}"
            )
        if matrices.shape not in ((3, 3), (len(given), 3, 3)):
            raise InputError(
                f"intrinsics must be [3, 3] or [view, 3, 3], not {list(matrices.shape)}"
            )
        photos = photos.permute(0, 3, 1, 2) if photos.shape[3] == 3 else photos
        photos = photos / 255 if photos.dtype == torch.uint8 else photos.float()
        square = torch.eye(4, dtype=torch.float64).repeat(len(given), 1, 1)
        square[:, :3] = given[:, :3].cpu()
        square = torch.linalg.inv_ex(square).inverse if direction == "world_to_camera" else square
        square = swap_opengl_and_opencv(square) if axes == "opengl" else square
        cameras = Cameras(
            square, matrices.cpu().double().expand(len(given), 3, 3).clone(), *photos.shape[2:]
        )
        cameras.check()
        measured = None if depth is None else _stacked(depth).float().nan_to_num(0, 0, 0)
        return cls(photos.contiguous(), cameras, depth=measured).to(photos.device)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join views of one size. A plane that some lack is filled in as saying nothing."""
        planes: dict[str, Any] = {}
        for name, neutral in (("depth", 0.0), ("alpha", 1.0), ("mask", True)):
            if any(name in part._planes() for part in parts):
                blanks = (
                    torch.full(x.images[:, 0].shape, neutral, device=x.images.device) for x in parts
                )
                planes[name] = torch.cat(
                    [x._planes().get(name, blank) for x, blank in zip(parts, blanks, strict=True)]
                )
        cameras = Cameras.concatenate([part.cameras for part in parts])
        return cls(torch.cat([part.images for part in parts]), cameras, parts[0].sources, **planes)

    def __len__(self) -> int:
        return len(self.cameras)

    def __getitem__(self, selection: Selection) -> Self:
        indices = selected_indices(selection, len(self))
        return self._map(lambda maps: maps[indices], self.cameras[indices])

    __iter__ = None  # as for Cameras

    def to(self, device: torch.device | str) -> Self:
        if not has_float64(device) and len(self) > 1:
            positions = self.cameras.positions
            extent, rounding = (positions - positions[0]).abs().max(), positions.abs().max() / 2**24
            if 0 < extent < 1000 * rounding:
                raise InputError(
                    f"these poses are too far from the origin for {device}, which has no float64. "
                    "Keep the views on the CPU, and give the job the device."
                )
        return self._map(lambda maps: maps.to(device), self.cameras.to(device))

    def centred_on(self, origin: Float[Tensor, "3"]) -> Self:
        """In float32, and in a world that has been moved to where float32 is precise."""
        cameras = self.cameras.translated(-origin)
        return self._map(lambda maps: maps if maps.dtype == torch.bool else maps.float(), cameras)

    def mirrored(self) -> Self:
        """The same views of the mirror-image world."""
        flip = constant((-1, 1, 1, 1), self.cameras.camera_to_world)
        intrinsics = self.cameras.intrinsics.clone()
        intrinsics[:, 0, 2] = self.cameras.width - intrinsics[:, 0, 2]
        poses = flip[:, None] * self.cameras.camera_to_world * flip
        cameras = replace(self.cameras, camera_to_world=poses, intrinsics=intrinsics)
        return self._map(lambda maps: maps.flip(-1), cameras)

    def turned(self, quarters: int) -> Self:
        """The same views, with each picture turned anticlockwise and its camera rolled to match."""
        return self._map(lambda maps: maps.rot90(quarters, (-2, -1)), self.cameras.turned(quarters))

    def resized(self, height: int, width: int) -> Self:
        if (size := (height, width)) == self.images.shape[2:]:
            return self

        def averaged(maps: Tensor) -> Tensor:
            return F.interpolate(maps[:, None].float(), size, mode="bilinear", antialias=True)[:, 0]

        return replace(
            self,
            images=resize_photos(self.images, size),
            cameras=self.cameras.resized(*size),
            depth=None if self.depth is None else resize_depth(self.depth[:, None], size)[:, 0],
            alpha=None if self.alpha is None else averaged(self.alpha),
            mask=None if self.mask is None else averaged(self.mask) > 0.99,
        )

    def _planes(self) -> dict[str, Tensor]:
        planes = {"depth": self.depth, "alpha": self.alpha, "mask": self.mask}
        return {name: maps for name, maps in planes.items() if maps is not None}

    def _map(self, function: Callable[[Tensor], Tensor], cameras: Cameras) -> Self:
        planes: dict[str, Any] = {name: function(maps) for name, maps in self._planes().items()}
        return replace(self, images=function(self.images), cameras=cameras, **planes)
