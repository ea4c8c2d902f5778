"""SIFT features, the choice of pairs, and their matches."""

from collections.abc import Collection, Sequence

import pycolmap

from splatdepth.posing.child.progress import batches
from splatdepth.posing.job import Job
from splatdepth.posing.settings import SETTINGS

Pair = tuple[str, str]
"""Two pictures' names, in order."""


def find_features(job: Job) -> None:
    pycolmap.Database.open(job.database).close()
    extraction = pycolmap.FeatureExtractionOptions(num_threads=job.threads, use_gpu=False)
    extraction.sift.max_num_features = SETTINGS.features
    extraction.sift.peak_threshold = SETTINGS.contrast
    for lens in job.calibrations:
        side = max(lens.height, lens.width)
        extraction.sift.first_octave = -1 if side < SETTINGS.small_side else 0
        reader = pycolmap.ImageReaderOptions(default_focal_length_factor=lens.focal)
        if not lens.guessed:
            reader.camera_params = f"{lens.pixels},{lens.width / 2},{lens.height / 2},0"
        if job.masks.exists():
            reader.mask_path = job.masks
        # Numbered first, since threads finish in any order and the result depends on the numbers.
        single = pycolmap.CameraMode.SINGLE
        pycolmap.import_images(job.database, job.pictures, single, lens.names, reader)
        for names in batches(lens.names, 8 * job.threads, "finding features"):
            pycolmap.extract_features(job.database, job.pictures, names, single, reader, extraction)


def match(job: Job, pairs: Collection[Pair]) -> None:
    matching = pycolmap.FeatureMatchingOptions(num_threads=job.threads, use_gpu=False)
    verification = pycolmap.TwoViewGeometryOptions()
    verification.ransac.random_seed = 0
    listed = pycolmap.ImportedPairingOptions(match_list_path=job.folder / "pairs.txt")
    for batch in batches(sorted(pairs), 100 * job.threads, "matching"):
        listed.match_list_path.write_text("".join(f"{a} {b}\n" for a, b in batch))
        pycolmap.match_image_pairs(job.database, matching, listed, verification)


def _within(names: Sequence[str], reach: int) -> set[Pair]:
    return {(a, b) for i, a in enumerate(names) for b in names[i + 1 : i + 1 + reach]}


def first_pairs(job: Job) -> set[Pair]:
    """Pictures far apart in time that match are often look-alikes, so those wait for poses."""
    return _within(job.names, SETTINGS.reach)


def rescuing_pairs(job: Job, lost: Collection[str]) -> set[Pair]:
    """More chances for pictures that could not be posed. Photos may be out of order."""
    names = job.names
    pairs = {(a, b) for a, b in _within(names, SETTINGS.longer_reach) if a in lost or b in lost}
    if not job.is_video:
        stride = len(names) // SETTINGS.strangers + 1
        for place, a in enumerate(sorted(lost)):
            pairs |= {(min(a, b), max(a, b)) for b in names[place % stride :: stride] if b != a}
    return pairs
