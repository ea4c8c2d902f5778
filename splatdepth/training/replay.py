"""Learning from each batch several times, since a GPU outruns the cores that make scenes."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from splatdepth.errors import InputError


@dataclass(frozen=True)
class Replay:
    uses: int = 1
    """Steps on each batch, which varies every time."""
    gap: int = 30
    """New batches between two uses of one. The device holds `gap` x (`uses` - 1) of them."""

    def __post_init__(self) -> None:
        if min(self.uses, self.gap) < 1:
            raise InputError("replay's uses and gap must be at least 1")

    def batches[Batch](
        self, step: int, made_from: Callable[[int], Iterable[Batch]]
    ) -> Iterator[Batch]:
        """For this step and all later ones. `made_from(n)` gives the batches from number n on."""
        span = self.gap * (self.uses - 1)
        oldest = max(step // self.uses - span, 0)
        fresh, kept = enumerate(made_from(oldest), oldest), dict[int, Batch]()
        for newest, use in (divmod(each, self.uses) for each in itertools.count(step)):
            while newest not in kept:
                number, kept[number] = next(fresh)
                kept.pop(number - span - 1, None)
            yield kept[(newest - use * self.gap) % (newest + 1)]
