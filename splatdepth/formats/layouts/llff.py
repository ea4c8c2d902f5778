"""LLFF's poses_bounds.npy: a row for each photo, with axes down, right and backward."""

from pathlib import Path

import numpy as np

from splatdepth.errors import InputError
from splatdepth.formats.folders import photos_in
from splatdepth.formats.frames import Frame, pinhole

FILE_NAME = "poses_bounds.npy"


def read_poses_bounds(path: Path) -> list[Frame]:
    try:
        rows = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if rows.shape[1:] != (17,) or rows.dtype.kind != "f" or not np.isfinite(rows[:, :15]).all():
        raise InputError(f"{path} must hold 17 finite numbers for each photo")
    # The rows carry no names. LLFF pairs them with the photos in plain alphabetical order.
    photos = sorted(photos_in(path.with_name("images")))
    if len(photos) != len(rows):
        raise InputError(f"{path} has {len(rows)} poses, but there are {len(photos)} photos")
    frames = []
    for photo, row in zip(photos, rows, strict=True):
        down, right, back, position, (height, width, focal) = row[:15].reshape(3, 5).T
        pose, centre = np.stack([right, down, -back, position], 1), (width / 2, height / 2)
        frames.append(Frame(photo, pinhole(pose, (focal, focal), centre, int(height), int(width))))
    return frames
