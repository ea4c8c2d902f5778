"""Time each feature through the Python API and as a whole command, with its peak memory.

Inputs are procedural scenes that no model was trained on. Every row runs in a process of its own.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
import tyro

import splatdepth
from splatdepth.evaluation.depth_metrics import linear_interpolation
from splatdepth.evaluation.measure import median_milliseconds, peak_megabytes
from splatdepth.formats.images import write_picture
from splatdepth.formats.layouts.nerfstudio import write_transforms
from splatdepth.networks.idesplat.network import IDESplat, IDESplatConfig
from splatdepth.pipelines.models import choose_device, save_model
from splatdepth.procedural.scenes import generate_scene

CAPTURES = {
    "2 views at 256x256": (2, 256, 256),
    "4 views at 640x480": (4, 480, 640),
}
FRAMES = {
    "304x228": (228, 304, 500),
    "1216x352": (352, 1216, 20_000),
    "2000x1500": (1500, 2000, 49_152),
    "4000x3000": (3000, 4000, 49_152),
}


def write_capture(folder: Path, views: int, height: int, width: int) -> None:
    scene = generate_scene(1022, views=views, height=height, width=width)
    names = [f"{i}.png" for i in range(views)]
    for name, image in zip(names, scene.views.images, strict=True):
        write_picture(image, folder / name)
    write_transforms(scene.views.cameras, names, folder / "transforms.json")


def write_frame(folder: Path, height: int, width: int, points: int) -> None:
    scene = generate_scene(1022, views=1, height=min(height, 750), width=min(width, 1000))
    depth = torch.nn.functional.interpolate(scene.depth[None], (height, width))[0, 0]
    write_picture(scene.views.resized(height, width).images[0], folder / "photo.png")
    np.save(folder / "depth.npy", depth * (torch.rand_like(depth) < points / depth.numel()))


def random_idesplat() -> IDESplat:
    """Time does not depend on what the weights have learned."""
    torch.manual_seed(0)
    return IDESplat(IDESplatConfig()).eval().requires_grad_(False)


def _job(kind: str, folder: Path) -> Callable[[], object]:
    if kind in ("complete", "interpolate"):
        from PIL import Image

        photo, depth = np.array(Image.open(folder / "photo.png")), np.load(folder / "depth.npy")
        return (
            partial(splatdepth.complete, photo, depth)
            if kind == "complete"
            else partial(linear_interpolation, depth)
        )
    if kind == "generate":
        seeds = iter(range(10**6))
        return lambda: generate_scene(next(seeds), views=3)
    views = splatdepth.load_views(folder)
    if kind == "idesplat":
        return partial(
            splatdepth.reconstruct, views, model=folder / "idesplat.safetensors", near=0.5, far=100
        )
    if kind == "render":
        gaussians = splatdepth.load_gaussians(folder / "out/scene.ply").to(choose_device(None))
        return partial(splatdepth.render, gaussians, views.cameras[0])
    return partial(splatdepth.reconstruct, views)


def _api(kind: str, folder: Path) -> dict[str, float]:
    device = choose_device(None)
    return {
        "api_ms": median_milliseconds(_job(kind, folder), device),
        "api_peak_mb": peak_megabytes(device),
    }


def _row(kind: str | None, folder: Path, *command: object) -> dict[str, float]:
    row = {}
    if kind:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            row = pool.submit(_api, kind, folder).result()
    if command:
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "splatdepth", *map(str, command)],
            check=True,
            capture_output=True,
        )
        row["command_s"] = time.perf_counter() - began
    return row


def _rows(root: Path) -> Iterator[tuple[str, dict[str, float]]]:
    for label, shape in FRAMES.items():
        write_frame(folder := root / label, *shape)
        files = (folder / "photo.png", folder / "depth.npy", "--out", folder / "dense.npy")
        yield f"complete, {label}", _row("complete", folder, "complete", *files)
    yield "linear interpolation, 1216x352", _row("interpolate", root / "1216x352")
    for label, shape in CAPTURES.items():
        write_capture(folder := root / label, *shape)
        yield f"lite, {label}", _row("lite", folder, "reconstruct", folder, "--out", folder / "out")
    folder = root / next(iter(CAPTURES))
    video = ("render", folder / "out", "--out", folder / "a.mp4")
    yield "render the first: a frame, or a video of 120", _row("render", folder, *video)
    save_model(random_idesplat(), weights := folder / "idesplat.safetensors")
    options = ("--model", weights, "--near", 0.5, "--far", 100, "--out", folder / "out")
    yield "idesplat, 2 views at 256x256", _row("idesplat", folder, "reconstruct", folder, *options)
    yield "a procedural scene, 3 views at 128x128", _row("generate", folder)
    yield "--help", _row(None, folder, "--help")


def main() -> None:
    print(f"{torch.get_num_threads()} threads of {os.cpu_count()} cores, on {choose_device(None)}")
    with tempfile.TemporaryDirectory() as name:
        for label, row in _rows(Path(name)):
            print(
                f"{label:46}",
                *(f"{key} {value:.5g}" for key, value in row.items()),
                sep="  ",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
