"""Options that several commands share."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

import tyro

_Group = TypeVar("_Group")
Flattened = Annotated[_Group, tyro.conf.arg(name="")]


@dataclass(frozen=True)
class Cluster:
    device: str | None = None
    """A torch device, such as cpu or cuda:1. A GPU if there is one, when left out."""
    devices: int | None = None
    """Processes on each machine. Taken from torchrun or SLURM, or else 1."""
    nodes: int | None = None
    """Machines. Taken from torchrun or SLURM, or else 1."""
