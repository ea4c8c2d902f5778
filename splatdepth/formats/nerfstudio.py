"""nerfstudio's transforms.json: OpenGL axes, with intrinsics for the file or for each frame."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from splatdepth.errors import InputError
from splatdepth.formats.settings import read_json
from splatdepth.geometry.cameras import Cameras

FILE_NAME = "transforms.json"
_FLIP_Y_AND_Z = torch.tensor([1.0, -1.0, -1.0, 1.0], dtype=torch.float64)
_LENSES = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")


@dataclass(frozen=True)
class Frame:
    photo: Path
    camera: Cameras
    """One camera, at the size that the file states."""
    distortion: tuple[float, ...]
    companions: tuple[Path, ...]
    """Its depth map and mask, if it names any."""


def _path(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")


def _frame(entry: dict[str, Any], folder: Path) -> Frame:
    lens = entry.get("camera_model") or "OPENCV"
    if lens.upper() not in _LENSES:
        raise InputError(f"camera_model {lens!r} is not a pinhole ({', '.join(_LENSES)})")
    if entry.get("is_fisheye") or entry.get("k4"):
        raise InputError("its lens is a fisheye. Undistort the photos first.")
    pose = torch.eye(4, dtype=torch.float64)
    matrix = torch.tensor(entry["transform_matrix"], dtype=torch.float64)
    if matrix.shape not in ((3, 4), (4, 4)) or matrix[3:, :3].abs().sum() > 1e-6:
        raise InputError("transform_matrix must be 4 x 4, by rows, with a last row of 0 0 0 1")
    pose[:3] = matrix[:3] * _FLIP_Y_AND_Z
    fx, fy, cx, cy, width, height = (
        float(entry[key]) for key in ("fl_x", "fl_y", "cx", "cy", "w", "h")
    )
    intrinsics = torch.tensor([[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]], dtype=torch.float64)
    # The list is in nerfstudio's order: k1, k2, k3, k4, p1, p2.
    k1, k2, k3, _, p1, p2 = entry.get("distortion_params") or (
        entry.get(key, 0) for key in ("k1", "k2", "k3", "k4", "p1", "p2")
    )
    distortion = tuple(map(float, (k1, k2, k3, p1, p2)))
    if not all(map(math.isfinite, (*distortion, width, height))) or min(width, height) < 1:
        raise InputError("its size must be positive, and its size and distortion finite")
    return Frame(
        _path(folder, entry["file_path"]),
        Cameras(pose[None], intrinsics, round(height), round(width)),
        distortion,
        tuple(
            _path(folder, entry[key]) for key in ("depth_file_path", "mask_path") if entry.get(key)
        ),
    )


def read_transforms(path: Path) -> list[Frame]:
    document = read_json(path)
    if not (isinstance(document.get("frames"), list) and document["frames"]):
        raise InputError(f'{path} has no list of "frames"')
    frames = []
    for index, entry in enumerate(document["frames"]):
        try:
            frames.append(_frame(document | entry, path.parent))
        except KeyError as error:
            raise InputError(f"{path}: frame {index} has no {error}") from error
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{path}: frame {index}: {error}") from error
    return frames


def write_transforms(cameras: Cameras, photos: Sequence[str], path: Path) -> None:
    frames = []
    for photo, pose, intrinsics in zip(
        photos, cameras.camera_to_world, cameras.intrinsics, strict=True
    ):
        (fx, _, cx), (_, fy, cy), _ = intrinsics.tolist()
        matrix = (pose.cpu() * _FLIP_Y_AND_Z).tolist()
        frames.append(
            {
                "file_path": photo,
                "fl_x": fx,
                "fl_y": fy,
                "cx": cx,
                "cy": cy,
                "transform_matrix": matrix,
            }
        )
    document = {
        "camera_model": "PINHOLE",
        "w": cameras.width,
        "h": cameras.height,
        "frames": frames,
    }
    path.write_text(json.dumps(document, indent=1))
