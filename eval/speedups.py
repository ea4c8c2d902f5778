"""Time this checkout turn about with another, through Python and as whole commands. For Linux.

Inputs are procedural scenes that no model was trained on. Every timing has a process of its own.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import tyro
from features import random_idesplat, write_capture, write_frame
from tabulate import tabulate

import splatdepth

HERE = Path(__file__).resolve().parent
Figures = dict[str, float]


def _python(code: Path, *words: object, **variables: str) -> str:
    environment = os.environ | variables | {"PYTHONPATH": str(code.resolve())}
    command = [sys.executable, "-P", *map(str, words)]
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _api(kind: str, folder: Path, code: Path) -> Figures:
    return json.loads(_python(code, HERE / "speedup_jobs.py", kind, folder).splitlines()[-1])


def _command(words: list[object], code: Path, *, first: bool = False) -> Figures:
    """With `first`, no kernel has been compiled yet. OUT stands for a new folder."""
    with tempfile.TemporaryDirectory() as name:
        began = time.perf_counter()
        cache = {"NUMBA_CACHE_DIR": f"{name}/kernels"} if first else {}
        _python(code, *(re.sub("^OUT", name, str(word)) for word in words), **cache)
        return {"seconds": time.perf_counter() - began}


def write_inputs(root: Path) -> None:
    write_capture(pair := root / "pair", 2, 256, 256)
    write_capture(root / "large", 2, 576, 1024)
    write_frame(root / "nyu", 228, 304, 500)
    write_frame(root / "kitti", 352, 1216, 20_000)
    splatdepth.save_model(random_idesplat(), pair / "idesplat.safetensors")
    gaussians = splatdepth.reconstruct(splatdepth.load_views(pair)).gaussians
    splatdepth.save_gaussians(gaussians[: 2 * 256 * 256], pair / "scene.ply")


def _jobs(root: Path) -> Iterator[tuple[str, Callable[[Path], Figures]]]:
    pair, nyu, ours = root / "pair", root / "nyu", ["-m", "splatdepth"]
    yield "`lite`, a 256x256 pair", partial(_api, "lite", pair)
    yield "`lite`, a 1024x576 pair", partial(_api, "lite", root / "large")
    yield "`--refine`, a 256x256 pair", partial(_api, "refine", pair)
    yield "IDESplat, a 256x256 pair", partial(_api, "idesplat", pair)
    yield "Render and backward, 131,072 Gaussians at 256x256", partial(_api, "render", pair)
    yield "Complete 304x228", partial(_api, "complete", nyu)
    yield "Complete 1216x352", partial(_api, "complete", root / "kitti")
    yield "Command: `import torch` alone", partial(_command, ["-c", "import torch"])
    words = [*ours, "reconstruct", pair, "--out", "OUT/scene"]
    yield "Command: `reconstruct`, a 256x256 pair", partial(_command, words)
    words = [*ours, "complete", nyu / "photo.png", nyu / "depth.npy", "--out", "OUT/dense.npy"]
    yield "Command: `complete`, 304x228", partial(_command, words)
    yield (
        "Command: the first `demo`",
        partial(_command, [*ours, "demo", "--out", "OUT/demo"], first=True),
    )


def main(baseline: Path, /, only: str = "", turns: int = 3) -> None:
    """
    Args:
        baseline: A checkout of another version, whose dependencies are installed here.
        only: A pattern that picks rows.
        turns: Each figure is the median of so many.
    """
    rows = []
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        for label, job in _jobs(Path(name)):
            if re.search(only, label):
                runs = [(job(HERE.parent), job(baseline)) for _ in range(turns)]
                new, old = (
                    {key: median(run[key] for run in side) for key in side[0]}
                    for side in zip(*runs, strict=True)
                )
                times = [new["seconds"], old["seconds"], old["seconds"] / new["seconds"]]
                rows.append([label, *times, new.get("gigabytes"), old.get("gigabytes")])
    headers = ["Job", "Seconds", "Baseline's", "Speed-up", "Peak GB", "Baseline's"]
    print(tabulate(rows, headers, "github", ".3g"))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
