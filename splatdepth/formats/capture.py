"""Captures on disk: photos, and a file that gives their cameras."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from tqdm import tqdm

from splatdepth.errors import InputError
from splatdepth.formats.images import fit_photo, read_photo
from splatdepth.formats.nerfstudio import FILE_NAME, Frame, read_transforms
from splatdepth.geometry.cameras import Cameras, Selection, same_shape, selected_indices
from splatdepth.geometry.resampling import undistort
from splatdepth.geometry.views import Views

MAX_PIXELS = 500_000_000
"""Over all the photos that are loaded at once. They take 12 bytes each."""


def _stack(cameras: list[Cameras], source: Path) -> Cameras:
    if len(sizes := {f"{camera.width} x {camera.height}" for camera in cameras}) > 1:
        raise InputError(
            f"{source}: the photos have different sizes ({', '.join(sorted(sizes))}). "
            "Select views of one size."
        )
    return Cameras.concatenate(cameras)


def _fit_to_photo(frame: Frame) -> tuple[Cameras, bool]:
    """The camera at the size of its photo, and whether it describes the photo turned upright."""
    stated = frame.camera.height, frame.camera.width
    (height, width), upright = fit_photo(frame.photo, stated)
    if not same_shape((height, width), stated):
        raise InputError(
            f"{frame.photo} is {width} x {height}, but its camera is for {stated[1]} x {stated[0]}"
        )
    return frame.camera.resized(height, width), upright


@dataclass(frozen=True)
class Capture:
    """A capture whose photos have not been read yet."""

    path: Path
    frames: list[Frame]
    files: tuple[Path, ...]
    """Everything that belongs to it, including frames that were not selected."""

    @classmethod
    def open(cls, path: str | Path, selection: Selection | None = None) -> Self:
        path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
        frames = read_transforms(path)
        files = (path, *(file for frame in frames for file in (frame.photo, *frame.companions)))
        chosen = selected_indices(slice(None) if selection is None else selection, len(frames))
        if not chosen:
            raise InputError(f"{path}: no frames were selected")
        Cameras.concatenate([frames[index].camera for index in chosen]).check(
            [f"{path}: frame {index}" for index in chosen]
        )
        return cls(path, [frames[index] for index in chosen], files)

    def cameras(self) -> Cameras:
        """At the size that the file states. The photos need not exist."""
        return _stack([frame.camera for frame in self.frames], self.path)

    def views(self) -> Views:
        fits = [_fit_to_photo(frame) for frame in self.frames]
        cameras = _stack([camera for camera, _ in fits], self.path)
        if (pixels := len(cameras) * cameras.height * cameras.width) > MAX_PIXELS:
            raise InputError(
                f"{self.path}: {pixels / 1e6:.0f} megapixels of photos are more than the limit of "
                f"{MAX_PIXELS / 1e6:.0f}. Select fewer views."
            )
        images = torch.empty(len(cameras), 3, cameras.height, cameras.width)

        def read(index: int) -> None:
            frame, (camera, upright) = self.frames[index], fits[index]
            images[index] = undistort(
                read_photo(frame.photo, upright=upright), camera, frame.distortion
            )

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(tqdm(pool.map(read, range(len(cameras))), "reading", len(cameras), delay=2))
        return Views(images, cameras, tuple(file.absolute() for file in self.files))


def load_views(path: str | Path, *, select: Selection | None = None) -> Views:
    """Read a nerfstudio capture: a transforms.json, or the folder that holds one.

    `select` reads only some frames. Lens distortion is removed.
    """
    return Capture.open(path, select).views()
