"""Progress bars. They go to a terminal only, and SPLATDEPTH_PROGRESS=0 turns them off."""

import os
import threading
from collections.abc import Iterable

from tqdm import tqdm


class _Bar(tqdm):
    _lock = threading.RLock()  # tqdm's own starts a process, to look after a semaphore


def track[Item](
    items: Iterable[Item], activity: str, total: float | None = None, *, shown: bool = True
) -> "tqdm[Item]":
    """The items, under a bar that appears if they take more than a moment."""
    hidden = not shown or os.environ.get("SPLATDEPTH_PROGRESS") == "0"
    return _Bar(items, activity, total, leave=False, delay=1, disable=hidden or None)
