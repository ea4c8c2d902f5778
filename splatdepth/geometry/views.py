"""Photos with their cameras."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.cameras import Cameras, Selection, selected_indices


@dataclass(frozen=True)
class Views:
    """RGB photos in [0, 1], and the cameras that took them. `views[[0, 5]]` selects some."""

    images: Float[Tensor, "view 3 height width"]
    cameras: Cameras
    sources: tuple[Path, ...] = ()
    """The files of the capture that these came from. Saving never overwrites them."""

    def __post_init__(self) -> None:
        expected = (len(self.cameras), 3, self.cameras.height, self.cameras.width)
        if self.images.shape != expected:
            raise InputError(f"the cameras need images of {expected}, not {(*self.images.shape,)}")

    def __len__(self) -> int:
        return len(self.cameras)

    def __getitem__(self, selection: Selection) -> Self:
        indices = selected_indices(selection, len(self))
        return replace(self, images=self.images[indices], cameras=self.cameras[indices])

    __iter__ = None  # as for Cameras

    def to(self, device: torch.device | str) -> Self:
        return replace(self, images=self.images.to(device), cameras=self.cameras.to(device))

    def mirrored(self) -> Self:
        """The same views of the mirror-image world."""
        flip = self.cameras.camera_to_world.new_tensor([-1, 1, 1, 1])
        intrinsics = self.cameras.intrinsics.clone()
        intrinsics[:, 0, 2] = self.cameras.width - intrinsics[:, 0, 2]
        poses = flip[:, None] * self.cameras.camera_to_world * flip
        return type(self)(
            self.images.flip(3), replace(self.cameras, camera_to_world=poses, intrinsics=intrinsics)
        )

    def resized(self, height: int, width: int) -> Self:
        if (height, width) == self.images.shape[2:]:
            return self
        images = F.interpolate(self.images, (height, width), mode="bicubic", antialias=True)
        return replace(self, images=images.clamp(0, 1), cameras=self.cameras.resized(height, width))
