"""Letting large tensors reuse each other's memory.

glibc maps every block of over 32 MB afresh, and faulting its pages in costs more than most of what
is then computed on them: a third of the time of a large reconstruction.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from malloc.h
_RECYCLING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}
"""Where glibc's own adjustment settles in a program that frees large blocks."""


@contextmanager
def recycling_memory(enabled: bool = True) -> Iterator[None]:
    """Keep freed memory in the process until the end, and then hand it back to the system."""
    if not enabled or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in _RECYCLING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
