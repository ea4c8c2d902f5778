"""How kernels are compiled and kept."""

import ast
import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, event
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.integer]
Kernel = Callable[..., Any]

# Not all of fastmath: kernels must still see NaN and infinity in order to skip them.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "nogil": True,
    "no_cfunc_wrapper": True,
}


@cache
def _imports(source: bytes) -> list[str]:
    """Every name at the top of a file that may be a module."""
    names = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names += [statement.module, *(f"{statement.module}.{a.name}" for a in statement.names)]
    return names


def _fingerprint(module: str) -> str:
    """A digest of a module and of all that it imports from its own package, however indirectly."""
    package, digest, reached = module.partition(".")[0], hashlib.sha256(), [module]
    for name in reached:
        source = Path(str(sys.modules[name].__file__)).read_bytes()
        digest.update(source)
        for other in _imports(source):
            if other.startswith(f"{package}.") and other in sys.modules and other not in reached:
                reached.append(other)
    return digest.hexdigest()[:16]


class _Cache(caching.FunctionCache):
    """Numba's own looks only at a kernel's file, but helpers and constants are compiled in too."""

    def __init__(self, function: Kernel) -> None:
        super().__init__(function)
        stamp = _fingerprint(function.__module__)
        name = f"{self._impl.filename_base}.{stamp}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without importing all that Numba can compile, which takes a quarter of a second."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Kernel, **options: Any) -> Kernel:
    """Compiled when it is first called, and kept on disk."""
    compiled: Any = numba.njit(function, **_OPTIONS, **options)
    with suppress(RuntimeError):  # no folder can be written to, so each run compiles
        compiled._cache = _Cache(function)
    return compiled


inlined: Callable[[Kernel], Kernel] = numba.njit(
    forceinline=True, no_cpython_wrapper=True, **_OPTIONS
)
"""A helper of kernels. Python cannot call it."""
part: Callable[[Kernel], Kernel] = numba.njit(inline="always", **_OPTIONS)
"""A large helper with one caller. It is compiled only there, and not once more by itself."""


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
