"""What a caller may choose about refinement, and the clock that holds it to that."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from splatdepth.errors import InputError
from splatdepth.progress import track


@dataclass(frozen=True)
class Refinement:
    """Pass one as `refine`, in place of True, to change its defaults."""

    steps: int | None = None
    """Of fitting the field. The same steps and seed give the same answer."""
    seconds: float | None = None
    """Cuts the work short to fit this time. The answer then depends on the machine."""
    estimator: str | Path | nn.Module | None = None
    """dinov2-small, monocular, depth-anything-v2-small, a hub name, a folder or a file. None takes
    the first, or the second if that cannot be downloaded."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.steps is None or self.steps >= 1) or not (
            self.seconds is None or self.seconds > 0
        ):
            raise InputError("a refinement's steps and seconds must be positive")


class Budget:
    def __init__(self, settings: Refinement) -> None:
        self.began, self.seconds = time.monotonic(), settings.seconds or math.inf

    @property
    def spent(self) -> float:
        """As a share of the time that was given. Always 0 if none was."""
        return (time.monotonic() - self.began) / self.seconds

    def progress(self, count: int, until: float) -> Iterator[float]:
        """The progress before each step, from 0 to 1, ending early at a share of the time."""
        start = self.spent
        for step in range(count):
            if self.spent >= until:
                return
            yield max(step / count, (self.spent - start) / (until - start))

    def steps(self, count: int, until: float, activity: str) -> Iterator[float]:
        """That, under a progress bar."""
        yield from track(self.progress(count, until), activity, count)
