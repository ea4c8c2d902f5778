"""How kernels are compiled, and how tensors reach them."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba.core import event
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.integer]
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Not all of fastmath: kernels must still see NaN and infinity in order to skip them.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}

threaded: Decorator = numba.njit(parallel=True, cache=True, **_OPTIONS)
serial: Decorator = numba.njit(cache=True, **_OPTIONS)
inlined: Decorator = numba.njit(forceinline=True, **_OPTIONS)
prange: Any = numba.prange


class _CompileNotice(event.Listener):
    """Explains the wait that the first run after installing has."""

    told = False

    def on_start(self, compilation: Any) -> None:
        if not self.told and compilation.data["dispatcher"].py_func.__module__.startswith(
            "splatdepth"
        ):
            self.told = True
            logging.getLogger("splatdepth").info("compiling CPU kernels, which later runs reuse")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def launch(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """Run a kernel on as many threads as torch uses. Outputs must be contiguous already."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    try:
        return kernel(*map(_as_array, arguments))
    finally:
        # Numba shares torch's OpenMP runtime, and overwrites its thread count when it starts.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)


def _as_array(value: Any) -> Any:
    return value.detach().contiguous().numpy() if isinstance(value, torch.Tensor) else value
