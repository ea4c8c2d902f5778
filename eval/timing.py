"""Time each job through Python and as a whole command, turn about with another checkout. For Linux.

Every timing has a process of its own. captures.py times whole captures, and exports.py exports.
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
from tabulate import tabulate
from timing_inputs import write_inputs

HERE = Path(__file__).resolve().parent
Figures = dict[str, float]
Job = Callable[[Path], Figures]
"""It is given the checkout to run."""


def _python(code: Path, *words: object, **variables: str) -> str:
    environment = os.environ | variables | {"PYTHONPATH": str(code.resolve())}
    command = [sys.executable, "-P", *map(str, words)]
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _api(kind: str, folder: Path, code: Path) -> Figures:
    return json.loads(_python(code, HERE / "timing_jobs.py", kind, folder).splitlines()[-1])


def _command(words: list[object], code: Path, *, first: bool = False) -> Figures:
    """With `first`, no kernel has been compiled yet. OUT stands for a new folder."""
    with tempfile.TemporaryDirectory() as name:
        began = time.perf_counter()
        cache = {"NUMBA_CACHE_DIR": f"{name}/kernels"} if first else {}
        _python(code, *(re.sub("^OUT", name, str(word)) for word in words), **cache)
        return {"seconds": time.perf_counter() - began}


def _in_python(root: Path) -> Iterator[tuple[str, Job]]:
    for label, kind, folder in (
        ("`lite`, a 256x256 pair", "lite", "pair"),
        ("`lite`, a 1024x576 pair", "lite", "large"),
        ("`lite`, a 256x256 pair, refined", "refine", "pair"),
        ("IDESplat, a 256x256 pair", "idesplat", "pair"),
        ("Render with backward, 131,072 Gaussians at 256x256", "render", "pair"),
        ("Complete 304x228", "complete", "nyu"),
        ("Complete 304x228, refined", "complete-refined", "nyu"),
        ("Complete 1216x352", "complete", "kitti"),
        ("Complete 4000x3000", "complete", "phone"),
    ):
        yield label, partial(_api, kind, root / folder)


def _commands(root: Path) -> Iterator[tuple[str, Job]]:
    def complete(frame: str) -> list[object]:
        files = root / frame / "photo.png", root / frame / "depth.npy"
        return ["complete", *files, "--out", "OUT/dense.npy"]

    yield "Command: `import torch` alone", partial(_command, ["-c", "import torch"])
    for label, words in (
        ("`--help`", ["--help"]),
        ("`reconstruct`, a 256x256 pair", ["reconstruct", root / "pair", "--out", "OUT/scene"]),
        ("`reconstruct`, a 1024x576 pair", ["reconstruct", root / "large", "--out", "OUT/scene"]),
        ("`complete`, 304x228", complete("nyu")),
        ("`complete`, 1216x352", complete("kitti")),
        ("the first `demo`", ["demo", "--out", "OUT/demo"]),
    ):
        job = partial(_command, ["-m", "splatdepth", *words], first="first" in label)
        yield f"Command: {label}", job


def main(baseline: Path | None = None, /, only: str = "", turns: int = 3) -> None:
    """
    Args:
        baseline: A checkout of another version, whose dependencies are installed here.
        only: A pattern that picks rows.
        turns: Each figure is the median of so many.
    """
    rows, checkouts = [], [HERE.parent, *([baseline] if baseline else [])]
    with tempfile.TemporaryDirectory() as name:
        write_inputs(root := Path(name))
        for label, job in (*_in_python(root), *_commands(root)):
            if not re.search(only, label):
                continue
            runs = [[job(checkout) for checkout in checkouts] for _ in range(turns)]
            ours, *theirs = (
                {key: median(run[key] for run in side) for key in side[0]}
                for side in zip(*runs, strict=True)
            )
            rows.append({"Job": label} | ours)
            for other in theirs:
                rows[-1] |= {f"Baseline's {key}": value for key, value in other.items()}
                rows[-1]["Speed-up"] = other["seconds"] / ours["seconds"]
    print(tabulate(rows, "keys", "github", ".3g"))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
