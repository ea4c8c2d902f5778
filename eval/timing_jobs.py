"""Time one job through the public API, which every release has. timing.py runs this."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import splatdepth

SECONDS = 3  # a job is repeated for so long, and at least twice


def _render_and_backward(folder: Path) -> Callable[[], object]:
    views = splatdepth.load_views(folder)
    fields = vars(splatdepth.load_gaussians(folder / "scene.ply")).values()

    def job() -> None:
        gaussians = splatdepth.Gaussians(*(x.detach().requires_grad_() for x in fields))
        splatdepth.render(gaussians, views.cameras[0]).rgb.square().sum().backward()

    return job


def prepare(kind: str, folder: Path) -> Callable[[], object]:
    if kind.startswith("complete"):
        photo, depth = np.array(Image.open(folder / "photo.png")), np.load(folder / "depth.npy")
        return partial(splatdepth.complete, photo, depth, refine=kind != "complete")
    if kind == "render":
        return _render_and_backward(folder)
    job = partial(splatdepth.reconstruct, splatdepth.load_views(folder), refine=kind == "refine")
    if kind == "idesplat":
        return partial(job, model=folder / "idesplat.safetensors", near=0.5, far=100)
    return job


if __name__ == "__main__":
    job, times = prepare(sys.argv[1], Path(sys.argv[2])), list[float]()
    job()
    while len(times) < 2 or sum(times) < SECONDS:
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    # getrusage would count the parent process's peak too.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6
    print(json.dumps({"seconds": statistics.median(times), "peak GB": peak}))
