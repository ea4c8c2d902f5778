"""Poses the pictures of the job whose folder is the one argument."""

import sys
from dataclasses import replace
from pathlib import Path

import pycolmap

from splatdepth.posing.child.loops import close_loops, likely_loops
from splatdepth.posing.child.mapping import Model, find_poses, posed_images, turns_enough
from splatdepth.posing.child.matching import find_features, first_pairs, match, rescuing_pairs
from splatdepth.posing.job import Job


def pose(job: Job) -> Model | None:
    find_features(job)
    match(job, tried := first_pairs(job))
    model = find_poses(job)
    if rescuing := rescuing_pairs(job, job.names - posed_images(model).keys()) - tried:
        match(job, rescuing)
        model = find_poses(job, model)
    if model and not job.hold_focal and not turns_enough(job, model):
        model = find_poses(job := replace(job, hold_focal=True))
    if model is None:
        return None
    match(job, loops := likely_loops(job, model, tried | rescuing))
    return close_loops(job, model, loops)


def main(folder: Path) -> None:
    pycolmap.logging.minloglevel = pycolmap.logging.ERROR
    pycolmap.logging.logtostderr = True  # and not into files in the temporary folder
    pycolmap.set_random_seed(0)
    if model := pose(Job.load(folder)):
        model.write_binary(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
