"""Frames for footage that has no cameras, by structure from motion."""

import logging
import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

from splatdepth.errors import InputError
from splatdepth.formats.focal_lengths import FILM_RANGE, from_film, to_film
from splatdepth.formats.footage import Footage, Shot, SmallShot
from splatdepth.formats.frame_reading import read_views
from splatdepth.formats.frames import PosedPhoto
from splatdepth.formats.layouts import colmap
from splatdepth.geometry import vertical
from splatdepth.geometry.cameras import Cameras
from splatdepth.posing import process
from splatdepth.posing.job import Calibration, Job
from splatdepth.posing.levelling import World, find_subject, surface_normals
from splatdepth.posing.settings import SETTINGS

_log = logging.getLogger(__name__)


def _write_pictures(small_shots: Iterable[SmallShot], job: Job) -> dict[str, Shot]:
    """Under names that keep their order."""
    shots: dict[str, Shot] = {}
    job.pictures.mkdir()
    job.masks.mkdir()
    for small in small_shots:
        name = f"{len(shots):05}.jpg"
        small.grey.save(job.pictures / name, quality=98)
        kept = small.kept or Image.new("L", small.grey.size, 255)  # COLMAP wants all or none
        kept.save(job.masks / f"{name}.png", compress_level=1)
        shots[name] = small.shot
    return shots


def _calibrations(shots: dict[str, Shot], film: float | None) -> list[Calibration]:
    """One for each folder, size and lens."""
    groups = defaultdict(list)
    for name, shot in shots.items():
        groups[shot.file.parent, shot.size, shot.optics].append(name)
    calibrations = []
    for (_, size, optics), names in groups.items():
        focal = from_film(film, size) if film else optics.focal
        small = shots[names[0]].small_size
        guessed = not film and (not focal or optics.doubtful)
        calibrations.append(Calibration(names, *small, focal or SETTINGS.usual_focal, guessed))
    return calibrations


def _with_shots(job: Job, shots: dict[str, Shot], film: float | None) -> Job:
    calibrations = _calibrations(shots, film)
    needed = 3 if any(lens.guessed for lens in calibrations) else SETTINGS.calibrating
    return replace(job, calibrations=calibrations, hold_focal=len(shots) < needed)


def _mention_guess(job: Job, posed: dict[str, PosedPhoto], source: Path) -> None:
    guessed = [name for lens in job.calibrations if lens.guessed for name in lens.names]
    if not (cameras := [posed[name].camera for name in guessed if name in posed]):
        return
    size = cameras[0].height, cameras[0].width
    focal = cameras[0].focal_lengths[0, 0].item() / max(size)
    film = f"{to_film(focal, size):.0f} mm"
    held = any(math.isclose(focal, lens.focal) for lens in job.calibrations)
    if len(posed) >= SETTINGS.calibrating and not held:
        _log.info("no sure focal length is stated, and posing found %s (35 mm equivalent)", film)
    else:
        _log.warning(
            "%s states no sure focal length, and its views are too few or too alike to find it. %s "
            "is a guess, so the scene may be stretched. Give the 35 mm equivalent with --focal.",
            source,
            film,
        )


def _level_world(frames: Collection[PosedPhoto]) -> World:
    """Its vertical is found from pictures of the commonest size, which are all one way up."""
    sizes = [(frame.camera.height, frame.camera.width) for frame in frames]
    usual = Counter(sizes).most_common(1)[0][0]
    alike = [x for x, size in zip(frames, sizes, strict=True) if size == usual]
    some = alike[:: math.ceil(len(alike) / vertical.Settings.photos)]
    views = read_views([PosedPhoto(x.photo, x.camera, x.lens) for x in some], math.inf)
    cameras = [frame.camera for frame in frames]
    points = [frame.points for frame in frames if frame.points is not None]
    up = vertical.estimate_up(views.cameras, views.images, surface_normals(torch.cat(points)))
    return World.around(find_subject(cameras, points), up, Cameras.concatenate(cameras))


def _placed(small: PosedPhoto, shot: Shot, world: World) -> PosedPhoto:
    return PosedPhoto(
        shot.file,
        world.cameras(small.camera).resized(*shot.size),
        small.lens,
        shot.instant,
        upright=True,
        points=None if small.points is None else world.points(small.points),
        mask=shot.mask,
    )


def pose(footage: Footage, focal: float | None = None) -> Sequence[PosedPhoto | Path]:
    """A frame for each photo or keyframe, in order, or its file where it could not be posed.

    `focal` is a 35 mm equivalent, and overrules what the files say.
    """
    if focal is not None and not FILM_RANGE[0] <= focal <= FILM_RANGE[1]:
        raise InputError(
            f"the focal length is a 35 mm equivalent, from {FILM_RANGE[0]} to {FILM_RANGE[1]}, "
            f"not {focal:g}. A phone's main camera has about 26."
        )
    process.require_colmap(footage.source)
    with tempfile.TemporaryDirectory(prefix="splatdepth-") as folder:
        job = Job(Path(folder), [], footage.is_video, torch.get_num_threads())
        shots = _write_pictures(footage.read_small(), job)
        job = _with_shots(job, shots, focal)
        _log.info("posing %d pictures with COLMAP", len(shots))
        process.run(job, footage.source)
        if not job.model.exists():
            raise InputError(
                f"{footage.source}: the photos could not be posed. They must overlap, show some "
                "texture, and be taken from different places: turning on the spot gives no depth."
            )
        posed = {frame.photo.name: frame for frame in colmap.read_model(job.model, job.pictures)}
        world = _level_world(posed.values())
    _mention_guess(job, posed, footage.source)
    return [
        _placed(posed[name], x, world) if name in posed else x.file for name, x in shots.items()
    ]
