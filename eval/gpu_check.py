"""The whole check of a GPU: kernels, gsplat, models and the fit, for agreement, time and memory.

Exits with 1 if anything disagrees with the CPU or takes a slower path. `--device cpu` rehearses it.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import torch
import tyro
from kernels import (
    cost,
    measure_kernels,
    pixel_sized_gaussians,
    relative_difference,
    value_and_gradients,
)
from peers import measure_peers
from timing_inputs import random_idesplat
from torch import Tensor

import splatdepth
from splatdepth.benchmarks.measure import wait_for
from splatdepth.devices import choose_device
from splatdepth.formats.atomic import staged_file
from splatdepth.geometry.photometry import psnr
from splatdepth.ops import dispatch
from splatdepth.ops.cuda.building import gsplat_is_usable
from splatdepth.procedural.scenes import generate_scene
from splatdepth.reconstruction.settings import ReconstructionSettings

TOLERANCE = 5e-3  # of a whole tensor's norm: a splat at a threshold may fall either way
FIT_TOLERANCE_DB = 0.5
LIMITS_MS = {"lite, by name": 15, "propagation, 304x228, 13 rounds": 4}  # what an H100 should reach


def _renderers_difference(device: torch.device) -> float:
    gaussians, camera = pixel_sized_gaussians(128, 160, 2)

    def draw(*values: Tensor) -> Tensor:
        return splatdepth.render(splatdepth.Gaussians(*values), camera).rgb

    inputs = list(vars(gaussians).values())
    return relative_difference(
        value_and_gradients(draw, [x.to(device) for x in inputs]), value_and_gradients(draw, inputs)
    )


def _model_jobs(device: torch.device, shrink: int) -> dict[str, Callable[[], Tensor]]:
    """Each gives a depth map."""
    side, height, width = 256 // shrink, 228 // shrink, 304 // shrink
    views = generate_scene(1022, views=2, height=side, width=side).views.to(device)
    frame = generate_scene(1022, views=1, height=height, width=width)
    chance = torch.rand(height, width, generator=torch.Generator().manual_seed(0))
    photo = frame.views.images[0].to(device)
    sparse = (frame.depth[0] * (chance < 0.007 * shrink)).to(device)
    lite, idesplat = splatdepth.load_model("lite").to(device), random_idesplat().to(device)
    completion = splatdepth.load_model("completion").to(device)
    pair = partial(splatdepth.reconstruct, views, check=False, device=device)
    return {
        "completion, by name": lambda: splatdepth.complete(photo, sparse, device=device).depth,
        "lite": lambda: pair(model=lite).depth,
        "idesplat": lambda: pair(model=idesplat, near=0.5, far=100).depth,
        "completion": lambda: (
            splatdepth.complete(photo, sparse, model=completion, device=device).depth
        ),
    }


def _measure_models(device: torch.device, shrink: int) -> dict[str, dict[str, float]]:
    def plain(path: str) -> ModuleType:
        return import_module(f"splatdepth.ops.reference.{path.rpartition('.')[2]}")

    rows, on_cpu = {}, _model_jobs(torch.device("cpu"), shrink)
    for name, job in _model_jobs(device, shrink).items():
        rows[name] = cost(job, device, "kernel")
        rows[name]["difference"] = (job().cpu() / on_cpu[name]() - 1).abs().median().item()
        if "by name" not in name:
            with mock.patch.object(dispatch, "import_module", plain):
                rows[name] |= cost(job, device, "reference")
    return rows


def _measure_graphs(device: torch.device, shrink: int) -> dict[str, float]:
    """A model that is given by name runs as CUDA graphs, here captured on another scene."""
    side, own = 256 // shrink, splatdepth.load_model("lite").to(device)
    first, views = (
        generate_scene(seed, views=2, height=side, width=side).views.to(device) for seed in (7, 8)
    )
    pair = partial(splatdepth.reconstruct, check=False, device=device)
    row = cost(lambda: pair(first).depth, device, "kernel")
    found, expected = ([*vars(x.gaussians).values()] for x in (pair(views), pair(views, model=own)))
    return row | {"difference": relative_difference(found, expected)}


def _measure_fit(device: torch.device, shrink: int) -> dict[str, float]:
    """Rounding soon sends two fits different ways, so they are compared on a view held out."""
    views = generate_scene(1022, views=9, height=192 // shrink, width=256 // shrink).views
    usual = ReconstructionSettings.for_capture(8, "draft", 30_000 // shrink**2)
    assert usual.fit
    settings = replace(usual, fit=replace(usual.fit, steps=400 // shrink))

    def fitted(place: torch.device) -> tuple[float, float]:
        began = wait_for(place)
        scene = splatdepth.reconstruct(views[:8], settings=settings, check=False, device=place)
        seconds = wait_for(place) - began
        picture = splatdepth.render(scene.gaussians, views.cameras[8]).rgb[0]
        return psnr(picture, views.images[8]).item(), seconds

    expected, on_cpu = fitted(torch.device("cpu"))
    fitted(device)  # compiles
    found, seconds = fitted(device)
    return {"psnr": found, "seconds": seconds, "cpu_psnr": expected, "cpu_seconds": on_cpu}


def main(
    out: Path = Path("outputs/gpu_check.json"), device: str = "cuda", small: bool = False
) -> None:
    """
    Args:
        small: Tiny pictures, and without the tables that kernels.py and peers.py also give.
    """
    chosen, shrink = choose_device(device), 4 if small else 1
    on_cuda = chosen.type == "cuda"
    rows = ({} if small else measure_kernels(chosen)) | _measure_models(chosen, shrink)
    rows["lite, by name"] = _measure_graphs(chosen, shrink)
    rows["gsplat against the CPU renderer"] = {"difference": _renderers_difference(chosen)}
    rows["fit"] = fit = _measure_fit(chosen, shrink)
    failures = [
        f"{name} differs" for name, row in rows.items() if not row.get("difference", 0) < TOLERANCE
    ]
    if not fit["psnr"] > fit["cpu_psnr"] - FIT_TOLERANCE_DB:
        failures.append("the fit is worse than the CPU's")
    if on_cuda and (not gsplat_is_usable() or dispatch.report_detour.cache_info().currsize):
        failures.append("Triton or gsplat did not run")
    goals = {} if small else LIMITS_MS
    report: dict[str, Any] = {
        "device": torch.cuda.get_device_name(chosen) if on_cuda else chosen.type,
        "torch": torch.__version__,
        "failures": failures,
        "slower_than_the_h100_goal": [
            name for name, limit in goals.items() if rows[name]["kernel_ms"] > limit
        ],
        "measurements": rows,
        "peers": {} if small else measure_peers(chosen),
    }
    with staged_file(out) as staged:
        staged.write_text(json.dumps(report, indent=1))
    print(json.dumps(report, indent=1))
    sys.exit(bool(failures))


if __name__ == "__main__":
    try:
        tyro.cli(main, description=__doc__)
    except splatdepth.InputError as error:
        sys.exit(f"error: {error}")
