"""Sparse Adam in one pass. Sixteen rows of any width are a whole number of sets of lanes."""

import numpy as np
from torch import Tensor

from splatdepth.ops.cpu.runtime import Floats, kernel
from splatdepth.ops.cpu.simd import WIDE, any_less, if_less, load_wide, pick, root, store
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.cpu.vectors import chunk, chunks
from splatdepth.ops.reference import adam as reference


@kernel
def _step(
    first: int,
    stop: int,
    values: Floats,
    grad: Floats,
    moments: Floats,
    row_rates: Floats,
    pattern: Floats,
    constants: Floats,
) -> None:
    (count, width), size = values.shape, values.size
    beta_1, beta_2, floor = constants[0], constants[1], constants[2]
    for task in range(first, stop):
        start, end = chunk(task, count)
        for row in range(start, min(end, count - WIDE + 1), WIDE):
            rates = load_wide(row_rates, row)
            if not any_less(0, rates):
                continue
            for offset in range(0, WIDE * width, WIDE):
                at, rate = row * width + offset, pick(rates, load_wide(pattern, offset))
                change, mean = load_wide(grad, at), load_wide(moments, at)
                square = load_wide(moments, size + at)
                mean += if_less(0, rate, 1 - beta_1, 0) * (change - mean)
                square += if_less(0, rate, 1 - beta_2, 0) * (change * change - square)
                store(moments, at, mean)
                store(moments, size + at, square)
                rate *= load_wide(pattern, WIDE * width + offset)
                store(values, at, load_wide(values, at) - rate * mean / (root(square) + floor))


def sparse_adam(
    values: Tensor,
    grad: Tensor,
    moments: Tensor,
    row_rates: Tensor,
    column_rates: Tensor,
    betas: tuple[float, float],
    floor: float,
) -> None:
    """See `splatdepth.ops.adam.sparse_adam`."""
    # For each element of sixteen rows: its row, and its column's rate.
    pattern = np.stack(np.meshgrid(np.arange(WIDE), column_rates.numpy(), indexing="ij"))
    launch(
        _step,
        chunks(len(values)),
        values,
        grad,
        moments,
        row_rates,
        pattern.astype(np.float32),
        np.array([*betas, floor], np.float32),
    )
    if left := len(values) % WIDE:
        rest = values[-left:], grad[-left:], moments[:, -left:], row_rates[-left:]
        reference.sparse_adam(*rest, column_rates, betas, floor)
