"""How a kernel's tasks are shared among threads.

Kernels are plain loops over a run of tasks. Numba's parallel loops take three times as long to
compile, so there is only one, here, and it calls back into Python. Its threads are torch's own,
which would otherwise spin on the cores while ours worked.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numba
import torch
from torch.utils.data import get_worker_info

from splatdepth.ops.cpu.runtime import Kernel, kernel

_importing_process = os.getpid()


@partial(kernel, parallel=True)
def _each_thread(callback: Callable[[int], None], threads: int) -> None:
    for thread in numba.prange(threads):
        callback(thread)


class _Pool:
    """It has one callback for good: each is in a cycle, which would keep a job's arrays alive."""

    def __init__(self) -> None:
        # Where Numba finds neither OpenMP nor TBB, as on macOS, it aborts if two threads enter.
        self._lock = threading.Lock()
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_ssize_t)(self._work)
        self._jobs: list[Callable[[], None]] = []
        self._outcomes: list[BaseException | None] = []

    def _work(self, thread: int) -> None:
        try:
            self._outcomes[thread] = self._jobs[thread]()
        except BaseException as failure:  # ctypes would print it and carry on
            self._outcomes[thread] = failure

    def run(self, jobs: list[Callable[[], None]]) -> None:
        with self._lock:
            # An outcome stays so if Ctrl-C comes as the callback begins, where nothing catches it.
            self._jobs, self._outcomes = jobs, [KeyboardInterrupt()] * len(jobs)
            torch_threads, numba_threads = torch.get_num_threads(), numba.get_num_threads()
            numba.set_num_threads(min(torch_threads, numba.config.NUMBA_NUM_THREADS))
            try:
                _each_thread(self._callback, len(jobs))
            finally:
                self._jobs = []
                numba.set_num_threads(numba_threads)
                # Numba shares torch's OpenMP runtime, and sets its thread count when it starts.
                if torch.get_num_threads() != torch_threads:
                    torch.set_num_threads(torch_threads)
            for failure in filter(None, self._outcomes):
                raise failure


_pool = _Pool()


def launch(loop: Kernel, tasks: int, *arguments: Any) -> None:
    """Call `loop(first, stop, *arguments)` for a run of tasks on each of torch's threads.

    Tensors arrive as arrays. Those that it writes to must be contiguous already.
    """
    arrays, threads = [_as_array(value) for value in arguments], min(torch.get_num_threads(), tasks)
    # The pool's threads do not survive a fork, and Numba kills a child that asks for them.
    if threads < 2 or os.getpid() != _importing_process or get_worker_info() is not None:
        loop(0, tasks, *arrays)
        return
    loop(0, 0, *arrays)  # compiles it, where Ctrl-C can stop that
    runs = pairwise(thread * tasks // threads for thread in range(threads + 1))
    _pool.run([partial(loop, *run, *arrays) for run in runs])


def _as_array(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_array, value))
    return value.detach().contiguous().numpy() if isinstance(value, torch.Tensor) else value
