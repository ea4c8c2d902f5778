"""What every layout of capture is read into: photos that have not been opened, and cameras."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import ArrayLike
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.formats.folders import counting_order
from splatdepth.formats.lenses import Lens
from splatdepth.formats.text import read_numbers
from splatdepth.geometry.cameras import Cameras, swap_opengl_and_opencv
from splatdepth.geometry.rotations import quaternion_to_matrix

MAX_FRAMES = 100_000
MILLIMETRES = 1e-3


@dataclass(frozen=True)
class DepthFile:
    path: Path
    unit: float = MILLIMETRES
    """The length of a stored 1, in the unit of the poses."""
    confidence: Path | None = None
    """ARKit's three levels. Its lowest, 0, marks guesses."""
    size: tuple[int, int] | None = None
    """The height and width, if both files are bare values packed with LZFSE."""
    camera: Cameras | None = None
    """The sensor's own, if its pixels do not line up with the photo's. The file gives the size."""


@dataclass(frozen=True)
class PosedPhoto:
    photo: Path
    camera: Cameras
    """One camera, at the size that the capture states."""
    lens: Lens | None = None
    instant: int | None = None
    """The number of the picture, if `photo` is a video."""
    upright: bool = False
    """Whether the camera is known to describe the photo after its EXIF rotation."""
    depth: DepthFile | None = None
    points: Float[Tensor, "point 3"] | None = None
    """Triangulated points that the photo shows, in the world."""
    cloud: Path | None = None
    """A .ply of the whole scene's points, which does not say which of them the photo shows."""
    mask: Path | None = None
    """A picture that is black where the photo is to be ignored."""
    border: float = 0.0
    """How much to ignore along each edge, as a share of the longer side."""

    @property
    def files(self) -> list[Path]:
        measured = [self.depth.path, self.depth.confidence] if self.depth else []
        return [path for path in (self.photo, *measured, self.cloud, self.mask) if path]


def pinhole(
    pose: ArrayLike | Tensor,
    focal: tuple[float, float],
    principal: tuple[float, float],
    height: int,
    width: int,
    *,
    from_world: bool = False,
    opengl: bool = False,
) -> Cameras:
    """One camera from the top three rows of its pose, which `from_world` says to invert."""
    matrix = torch.eye(4, dtype=torch.float64)
    matrix[:3] = torch.as_tensor(pose, dtype=torch.float64)[:3]
    if from_world:
        matrix = torch.linalg.inv_ex(matrix).inverse  # a singular pose is named by Cameras.check
    # Rescaling a world by a 4 x 4 matrix scales the rotations too, which changes no ray.
    if 0 < (volume := abs(matrix[:3, :3].det().item())) < math.inf:
        matrix[:3, :3] /= math.cbrt(volume)
    matrix = swap_opengl_and_opencv(matrix) if opengl else matrix
    (fx, fy), (cx, cy) = focal, principal
    intrinsics = matrix.new_tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return Cameras(matrix[None], intrinsics[None], height, width)


def from_matrices(
    pose: ArrayLike | Tensor, intrinsics: Float[np.ndarray, "3 3"], height: int, width: int
) -> Cameras:
    """With the camera matrix as it was given, so that a mistake in it can be named."""
    camera = pinhole(pose, (1, 1), (0, 0), height, width)
    return replace(camera, intrinsics=torch.tensor(intrinsics, dtype=torch.float64)[None])


def pose_matrix(xyzw: ArrayLike, position: ArrayLike) -> Float[Tensor, "4 4"]:
    """From a quaternion with its real part last, as trackers write it."""
    x, y, z, w = np.array(xyzw, float)
    matrix = torch.eye(4, dtype=torch.float64)
    matrix[:3, :3] = quaternion_to_matrix(matrix.new_tensor([w, x, y, z]))
    matrix[:3, 3] = torch.from_numpy(np.array(position, float).reshape(3))
    return matrix


def read_pose(path: Path) -> Float[np.ndarray, "4 4"] | None:
    """A text file of one matrix. None if it is not finite, which is how trackers give up."""
    numbers = read_numbers(path)
    if not np.isfinite(numbers).all():
        return None
    if len(numbers) not in (12, 16) or abs(numbers[12:15]).sum() > 1e-6:
        raise InputError(f"{path} must hold a 4 x 4 matrix, by rows, with a last row of 0 0 0 1")
    return np.vstack([numbers[:12].reshape(3, 4), [0, 0, 0, 1]])


def brown(k1: float, k2: float, k3: float, k4: float, p1: float, p2: float) -> Lens | None:
    """Radial terms up to the eighth power, and tangential ones as OpenCV names them."""
    coefficients = (k1, k2, p1, p2, k3, k4)
    if not all(map(math.isfinite, coefficients)):
        raise InputError("its distortion must be finite")
    return Lens("BROWN", coefficients) if any(coefficients) else None


def read_each[Entry, Result](
    source: Path, entries: Sequence[Entry], read: Callable[[Entry], Result]
) -> list[Result]:
    """What `read` makes of each frame's entry. One that it fails on is named, with the cause."""
    if not len(entries):
        raise InputError(f"{source} has no frames")
    if len(entries) > MAX_FRAMES:
        raise InputError(f"{source} has {len(entries)} frames, more than the limit of {MAX_FRAMES}")
    results = []
    for index, entry in enumerate(entries):
        try:
            results.append(read(entry))
        except KeyError as error:
            raise InputError(f"{source}: frame {index} has no {error}") from error
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"{source}: frame {index}: {error}") from error
    return results


def in_name_order(source: Path, found: Sequence[PosedPhoto | Path]) -> list[PosedPhoto | Path]:
    """For files that give bare names, which two folders may share."""

    def photo(x: PosedPhoto | Path) -> Path:
        return x.photo if isinstance(x, PosedPhoto) else x

    ordered = sorted(found, key=lambda x: counting_order(photo(x).as_posix()))
    for first, second in pairwise(map(photo, ordered)):
        if first == second:
            raise InputError(f"{source} has two cameras for {first}. Give each photo its own name.")
    return ordered
