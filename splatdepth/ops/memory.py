"""Room for large results.

Fresh memory costs a page fault for every 4 kB, which can take as long as the arithmetic that fills
it. On Linux, NumPy asks for huge pages for its large arrays, where torch does not.
"""

import math

import numpy as np
import torch
from torch import Tensor

_LINE, _LEAST = 64, 2**22  # bytes: of a cache line, and from which NumPy asks
_CPU = torch.device("cpu")


def empty(*shape: int, dtype: torch.dtype = torch.float32, device: torch.device = _CPU) -> Tensor:
    """Contiguous, and starting on a cache line."""
    size = math.prod(shape) * dtype.itemsize
    if device != _CPU or size < _LEAST:
        return torch.empty(shape, dtype=dtype, device=device)
    memory = np.empty(size + _LINE, np.uint8)
    first = -memory.ctypes.data % _LINE
    storage = torch.from_numpy(memory[first : first + size]).untyped_storage()
    # Not a view, which autograd would not let a kernel's caller change in place.
    return torch.empty(0, dtype=dtype, device=device).set_(storage).resize_(shape)
