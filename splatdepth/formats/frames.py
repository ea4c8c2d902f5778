"""What every layout of capture is read into: photos that have not been opened, and cameras."""

from dataclasses import dataclass
from pathlib import Path

import torch
from jaxtyping import Float
from numpy.typing import ArrayLike
from torch import Tensor

from splatdepth.formats.lenses import Lens
from splatdepth.geometry.cameras import Cameras

MAX_FRAMES = 100_000


@dataclass(frozen=True)
class Frame:
    photo: Path
    camera: Cameras
    """One camera, at the size that the capture states."""
    lens: Lens | None = None
    instant: int | None = None
    """The number of the picture, if `photo` is a video."""
    upright: bool = False
    """Whether the camera is known to describe the photo after its EXIF rotation."""
    depth: Path | None = None
    depth_unit: float = 1.0
    points: Float[Tensor, "point 3"] | None = None
    """Triangulated points that the photo shows, in the world."""
    mask: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.photo, self.depth, self.mask) if path]


def pinhole(
    pose: ArrayLike | Tensor,
    focal: tuple[float, float],
    principal: tuple[float, float],
    height: int,
    width: int,
    *,
    from_world: bool = False,
) -> Cameras:
    """One camera from the top three rows of its pose, which `from_world` says to invert."""
    matrix = torch.eye(4, dtype=torch.float64)
    matrix[:3] = torch.as_tensor(pose, dtype=torch.float64)[:3]
    if from_world:
        matrix = torch.linalg.inv_ex(matrix).inverse  # a singular pose is named by Cameras.check
    (fx, fy), (cx, cy) = focal, principal
    intrinsics = matrix.new_tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return Cameras(matrix[None], intrinsics[None], height, width)
