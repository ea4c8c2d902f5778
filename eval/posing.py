"""How well and how fast captures are posed, with their own poses thrown away.

    python eval/posing.py CAPTURE ... [--rooms 6]

A capture's vertical is taken to be the axis of its given frame that is nearest to the one found,
so the tilt means something only where that frame is level. A video has no truth, and is timed.
"""

import os
import random
import shutil
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import torch
import tyro
from scipy.spatial.transform import Rotation

from splatdepth.formats.capture import Capture
from splatdepth.formats.images import write_picture
from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.views import Views
from splatdepth.procedural.scenes import generate_scene
from splatdepth.procedural.worlds import room

FIRST_ROOM = 100  # the vertical's thresholds were chosen on rooms 0 to 23


def timed(path: Path) -> tuple[Capture, str]:
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    capture = Capture.open(path)
    return capture, f"{time.perf_counter() - wall:.1f} s ({sum(os.times()[:4]) - cpu:.1f} of CPU)"


def score(folder: Path, truth: Cameras) -> str:
    capture, seconds = timed(folder)
    found = Cameras.concatenate([frame.camera for frame in capture.frames])
    given = truth[[int(frame.photo.stem) for frame in capture.frames]]
    turns = Rotation.from_matrix((given.rotations @ found.rotations.mT).numpy())
    error = torch.tensor((turns * turns.mean().inv()).magnitude()).rad2deg()
    tilt = torch.tensor(turns.mean().apply([0, -1, 0])).abs().max().acos().rad2deg()
    focal = (found.focal_lengths / given.focal_lengths).median()
    return (
        f"{len(found)} of {len(truth)} posed, rotations {error.median():.2f} degrees off (worst "
        f"{error.max():.2f}), focal length x {focal:.3f}, tilt {tilt:.1f} degrees, {seconds}"
    )


def rooms_through_one_lens() -> Iterator[tuple[int, Views]]:
    """A quarter of procedural scenes move the principal point in each view, as no camera does."""
    for seed in count(FIRST_ROOM):
        views = generate_scene(seed, views=8, height=360, width=480, kind=room).views
        if (views.cameras.intrinsics == views.cameras.intrinsics[0]).all():
            yield seed, views


def results(captures: tuple[Path, ...], rooms: int, shuffled: bool) -> Iterator[str]:
    for path in captures:
        if path.is_file():
            capture, seconds = timed(path)
            yield f"{path.name}: {len(capture.frames)} posed, {seconds}"
            continue
        with tempfile.TemporaryDirectory() as folder:
            order = list(range(len((capture := Capture.open(path)).frames)))
            if shuffled:
                random.Random(0).shuffle(order)
            for index, photo in enumerate(capture.frames[place].photo for place in order):
                shutil.copy(photo, Path(folder, f"{index}{photo.suffix}"))
            yield f"{path.name}: {score(Path(folder), capture.cameras()[order])}"
    for seed, views in islice(rooms_through_one_lens(), rooms):
        with tempfile.TemporaryDirectory() as folder:
            for index, image in enumerate(views.images):
                write_picture(image, Path(folder, f"{index}.png"))
            yield f"room {seed}: {score(Path(folder), views.cameras)}"


def main(captures: tuple[Path, ...] = (), /, rooms: int = 0, shuffled: bool = False) -> None:
    for line in results(captures, rooms, shuffled):
        print(line, flush=True)


if __name__ == "__main__":
    tyro.cli(main)
