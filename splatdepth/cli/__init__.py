"""The command line. Commands import the library only when they run, so that help is instant."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence

import tyro

from splatdepth.cli import eval_depth, eval_views
from splatdepth.cli.complete import complete
from splatdepth.cli.demo import demo
from splatdepth.cli.export import export
from splatdepth.cli.export_model import export_model
from splatdepth.cli.mesh import mesh
from splatdepth.cli.reconstruct import reconstruct
from splatdepth.cli.render import render
from splatdepth.cli.train import train
from splatdepth.cli.view import view
from splatdepth.errors import InputError

_DESCRIPTION = "Photos or a video in, a 3D Gaussian scene out. Also completes sparse depth."


def _commands() -> tyro.extras.SubcommandApp:
    commands, benchmarks = tyro.extras.SubcommandApp(), tyro.extras.SubcommandApp()
    for command in (demo, reconstruct, view, render, export, mesh, complete, export_model, train):
        commands.command(command)
    for of_views in (
        eval_views.re10k,
        eval_views.acid,
        eval_views.dtu,
        eval_views.dl3dv,
        eval_views.captures,
    ):
        benchmarks.command(of_views)
    for of_depth in (eval_depth.nyu, eval_depth.kitti, eval_depth.void, eval_depth.pairs):
        benchmarks.command(of_depth)
    commands.command(benchmarks, name="eval", help="Score a model on a benchmark.")
    return commands


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would report its own objects as leaked
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        # Imports make half a million lasting objects, which collections would walk time and again.
        gc.set_threshold(200_000)
        atexit.register(_skip_last_collection)
        # Large tensors come fresh from Linux each time, far faster in huge pages than in small.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    log = logging.getLogger("splatdepth")
    log.handlers = [logging.StreamHandler(sys.stdout)]
    log.setLevel(logging.INFO)
    for name in ("fabric.utilities", "pytorch.utilities", "pytorch.accelerators"):
        logging.getLogger(f"lightning.{name}").setLevel(logging.WARNING)  # banners and tips
    try:
        _commands().cli(prog="splatdepth", description=_DESCRIPTION, args=arguments)
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt:
        sys.exit(130)
