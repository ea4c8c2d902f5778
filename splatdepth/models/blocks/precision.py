"""Mixed precision that leaves geometry and propagation in float32.

Autocast is never on for a whole network, where it would also round poses and messages. Only blocks
that are marked as tolerant enter it, and they hand back float32.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, cast

import torch
from torch import Tensor, nn

_reduced = ContextVar("reduced", default=False)


@contextmanager
def mixed_precision(enabled: bool = True) -> Iterator[None]:
    """Run the tolerant blocks of any network in bfloat16."""
    token = _reduced.set(enabled)
    try:
        yield
    finally:
        _reduced.reset(token)


def _as_float32(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item.float() for key, item in value.items()}
    return value.float() if isinstance(value, Tensor) else type(value)(map(_as_float32, value))


def tolerates_bfloat16[Forward: Callable[..., Any]](forward: Forward) -> Forward:
    @wraps(forward)
    def run(module: nn.Module, first: Tensor, *others: Any) -> Any:
        if not _reduced.get():
            return forward(module, first, *others)
        # A caller's own autocast would keep the cache alive, with weights that have since changed.
        with torch.autocast(first.device.type, torch.bfloat16, cache_enabled=False):
            return _as_float32(forward(module, first, *others))

    return cast(Forward, run)
