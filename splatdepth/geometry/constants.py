"""Small tensors of fixed values."""

from functools import cache
from typing import Any

import torch
from torch import Tensor


def constant(values: tuple[Any, ...], like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """On the device of `like`, and by default of its type. It is shared, so never write to it.

    A GPU gets each only once: a copy waits for all queued work, and no CUDA graph can hold one.
    """
    make = _kept if like.is_cuda else _made
    return make(values, dtype or like.dtype, like.device)


def _made(values: tuple[Any, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=dtype, device=device)


_kept = cache(torch.inference_mode(False)(_made))
