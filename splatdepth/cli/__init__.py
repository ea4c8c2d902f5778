"""The command line. Commands import the library only when they run, so that help is instant."""

import logging
import sys
from collections.abc import Sequence

import tyro

from splatdepth.cli.demo import demo
from splatdepth.cli.reconstruct import reconstruct
from splatdepth.cli.render import render
from splatdepth.cli.train import train
from splatdepth.errors import InputError

_COMMANDS = (demo, reconstruct, render, train)


def main(arguments: Sequence[str] | None = None) -> None:
    log = logging.getLogger("splatdepth")
    log.handlers = [logging.StreamHandler(sys.stdout)]
    log.setLevel(logging.INFO)
    try:
        tyro.extras.subcommand_cli_from_dict(
            {command.__name__: command for command in _COMMANDS},
            prog="splatdepth",
            description="A few photos in, a 3D Gaussian scene out.",
            args=arguments,
        )
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt:
        sys.exit(130)
