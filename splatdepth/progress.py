"""Progress bars. They go to a terminal only, and SPLATDEPTH_PROGRESS=0 turns them off."""

import os
from collections.abc import Iterable

from tqdm import tqdm


def track[Item](
    items: Iterable[Item], activity: str, total: float | None = None, *, shown: bool = True
) -> "tqdm[Item]":
    """The items, under a bar that appears if they take more than a moment."""
    hidden = not shown or os.environ.get("SPLATDEPTH_PROGRESS") == "0"
    return tqdm(items, activity, total, leave=False, delay=1, disable=hidden or None)
