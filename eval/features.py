"""Time each feature through the Python API and as a whole command, with its peak memory.

Inputs are procedural scenes that no model was trained on. Every row runs in a process of its own.
"""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tyro
from PIL import Image

import splatdepth
from splatdepth.benchmarks.depth_metrics import linear_interpolation
from splatdepth.benchmarks.measure import median_milliseconds, peak_megabytes
from splatdepth.devices import choose_device
from splatdepth.formats.images import write_picture
from splatdepth.formats.layouts.nerfstudio import write_transforms
from splatdepth.models.blocks.precision import mixed_precision
from splatdepth.models.idesplat.network import IDESplat, IDESplatConfig
from splatdepth.models.loading import save_model
from splatdepth.procedural.scenes import generate_scene
from splatdepth.training.order import Share
from splatdepth.training.recipe import read_recipe

Job = Callable[[], object]
Row = tuple[Any, ...]
"""A label, a folder, a function that prepares a job from it, and the words of a command."""

CAPTURES = {
    "2 views at 256x256": (2, 256, 256),
    "4 views at 640x480": (4, 480, 640),
    "24 views at 640x480": (24, 480, 640),
    "24 views at 160x120": (24, 120, 160),
    "240 views at 160x120": (240, 120, 160),
}
FRAMES = {
    "304x228": (228, 304, 500),
    "1216x352": (352, 1216, 20_000),
    "2000x1500": (1500, 2000, 49_152),
    "4000x3000": (3000, 4000, 49_152),
}


def write_capture(folder: Path, views: int, height: int, width: int) -> None:
    scene = generate_scene(1022, views=views, height=height, width=width)
    names = [f"images/{i}.png" for i in range(views)]
    folder.mkdir()
    for name, image in zip(names, scene.views.images, strict=True):
        write_picture(image, folder / name)
    write_transforms(scene.views.cameras, names, folder / "transforms.json")
    case = {"cases": [{"context": [0, 1], "target": [views - 1]}]}
    (folder / "index.json").write_text(json.dumps({folder.name: case}))


def write_frame(folder: Path, height: int, width: int, points: int) -> None:
    folder.mkdir()
    scene = generate_scene(1022, views=1, height=min(height, 750), width=min(width, 1000))
    depth = torch.nn.functional.interpolate(scene.depth[None], (height, width))[0, 0]
    write_picture(scene.views.resized(height, width).images[0], folder / "photo.png")
    np.save(folder / "depth.npy", depth * (torch.rand_like(depth) < points / depth.numel()))


def random_idesplat() -> IDESplat:
    """Time does not depend on what the weights have learned."""
    torch.manual_seed(0)
    return IDESplat(IDESplatConfig()).eval().requires_grad_(False)


def _training_step(_: Path) -> Job:
    recipe = read_recipe(Path(__file__).parents[1] / "configs/lite.yaml")
    model, batch = recipe.task.build_model(), recipe.task.batches(0, Share(0, 1))[0]
    model, batch = model.to(choose_device(None)), batch.to(choose_device(None))
    return lambda: recipe.task.losses(model, batch)[0]["loss"].backward()


def _completion(folder: Path, **options: Any) -> Job:
    photo, depth = np.array(Image.open(folder / "photo.png")), np.load(folder / "depth.npy")
    return partial(splatdepth.complete, photo, depth, **options)


def _interpolation(folder: Path) -> Job:
    return partial(linear_interpolation, np.load(folder / "depth.npy"))


def _loading(folder: Path) -> Job:
    return partial(splatdepth.load_views, folder)


def _reconstruction(folder: Path, bfloat16: bool = False, **options: Any) -> Job:
    job = partial(splatdepth.reconstruct, splatdepth.load_views(folder), **options)
    return mixed_precision(bfloat16)(job)


def _rendering(folder: Path) -> Job:
    gaussians = splatdepth.load_gaussians(folder / "out/scene.ply").to(choose_device(None))
    return partial(splatdepth.render, gaussians, splatdepth.load_views(folder, select=0).cameras)


def _saving(folder: Path, name: str) -> Job:
    gaussians = splatdepth.load_gaussians(folder / "out/scene.ply")
    return partial(splatdepth.save_gaussians, gaussians, folder / name)


def _generation(_: Path) -> Job:
    seeds = iter(range(10**6))
    return lambda: generate_scene(next(seeds), views=3)


def _api(prepare: Callable[[Path], Job], folder: Path) -> dict[str, float]:
    device = choose_device(None)
    milliseconds = median_milliseconds(prepare(folder), device)
    return {"api_ms": milliseconds, "api_peak_mb": peak_megabytes(device)}


def _measure(
    folder: Path, prepare: Callable[[Path], Job] | None, *command: object
) -> dict[str, float]:
    row = {}
    if prepare:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            row = pool.submit(_api, prepare, folder).result()
    if command:
        began, words = time.perf_counter(), [sys.executable, "-m", "splatdepth", *map(str, command)]
        subprocess.run(words, check=True, capture_output=True)
        row["command_s"] = time.perf_counter() - began
    return row


def _completion_rows(root: Path) -> Iterator[Row]:
    for number, (label, shape) in enumerate(FRAMES.items()):
        write_frame(folder := root / label, *shape)
        command = (
            "complete",
            folder / "photo.png",
            folder / "depth.npy",
            "--out",
            folder / "a.npy",
        )
        yield f"complete, {label}", folder, _completion, *command
        if number < 2:
            yield f"linear interpolation, {label}", folder, _interpolation
            yield f"complete and refine, {label}", folder, partial(_completion, refine=True)


def _small_capture_rows(folder: Path) -> Iterator[Row]:
    out, weights = ("--out", folder / "other"), folder / "idesplat.safetensors"
    yield (
        "refine, a pair",
        folder,
        partial(_reconstruction, refine=True),
        "reconstruct",
        folder,
        "--refine",
        *out,
    )
    if torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported():
        yield "lite in bfloat16, a pair", folder, partial(_reconstruction, bfloat16=True)
    save_model(random_idesplat(), weights)
    published = partial(_reconstruction, model=weights, near=0.5, far=100)
    options = ("--model", weights, "--near", 0.5, "--far", 100, *out)
    yield "idesplat, a pair", folder, published, "reconstruct", folder, *options
    index = ("--index", folder / "index.json", "--out", folder / "scores", "--no-lpips")
    yield "evaluate, one case", folder, None, "eval", "captures", folder.parent, *index


def _capture_rows(root: Path, wanted: str) -> Iterator[Row]:
    for number, (label, shape) in enumerate(CAPTURES.items()):
        if number > 1 and not re.search(wanted, f"lite, {label}"):
            continue  # tracing a long capture takes a while
        write_capture(folder := root / label, *shape)
        if number > 1:
            yield f"lite, {label}", folder, _reconstruction
            continue
        yield f"load, {label}", folder, _loading
        yield (
            f"lite, {label}",
            folder,
            _reconstruction,
            "reconstruct",
            folder,
            "--out",
            folder / "out",
        )
        video = ("render", folder / "out", "--out", folder / "a.mp4", "--frames", 60)
        yield f"render a frame, or a video of 60, {label}", folder, _rendering, *video
        for name in ("a.ply", "a.compressed.ply", "a.splat"):
            yield f"save {name}, {label}", folder, partial(_saving, name=name)
        if number == 0:
            yield from _small_capture_rows(folder)


def main(only: str = "") -> None:
    """`only` is a pattern that picks rows. Those that render or save need `lite`'s before them."""
    print(f"{torch.get_num_threads()} threads of {os.cpu_count()} cores, on {choose_device(None)}")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        others: list[Row] = [
            ("a procedural scene, 3 views at 128x128", root, _generation),
            ("a training step of lite, without its update", root, _training_step),
            ("--help", root, None, "--help"),
        ]
        for label, *task in chain(others, _completion_rows(root), _capture_rows(root, only)):
            if re.search(only, label):
                figures = (f"{key} {value:.5g}" for key, value in _measure(*task).items())
                print(f"{label:56}", *figures, sep="  ", flush=True)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
