"""Options that several commands share."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import tyro

from splatdepth.errors import InputError

if TYPE_CHECKING:
    from splatdepth.models.monocular.budget import Refinement

_Group = TypeVar("_Group")
Flattened = Annotated[_Group, tyro.conf.arg(name="")]
Axis = Literal["x", "y", "z", "-x", "-y", "-z"]


def check_folder(out: Path, files: Collection[str]) -> None:
    """Refuse an output that is none of these kinds of file, and does not look like a folder."""
    if out.suffix.lower() not in files and out.suffix[1:2].isalpha() and not out.is_dir():
        raise InputError(f"{out}: use a folder, or one of {', '.join(files)}")


@dataclass(frozen=True)
class Refining:
    refine: bool = False
    """Spend some seconds on fitting a neural depth field to the scene, for accuracy."""
    refine_steps: int | None = None
    """Steps of fitting the field. Implies --refine, as do the options below."""
    refine_seconds: float | None = None
    """Cut each refinement short to fit this time."""
    estimator: str | None = None
    """Its network: dinov2-small, monocular, depth-anything-v2-small, a hub name or a path."""

    def settings(self) -> "Refinement | bool":
        from splatdepth.models.monocular.budget import Refinement

        chosen = Refinement(self.refine_steps, self.refine_seconds, self.estimator)
        return self != Refining() and chosen
