"""Local work on large maps, a band of rows at a time.

A band's intermediate values stay in a CPU's cache. Those of a whole map also come fresh from the
operating system each time, which can take as long as the arithmetic.
"""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.ops.memory import empty

BAND_VALUES = 3_000_000  # of all inputs together


def _whole(band: Tensor, height: int) -> Tensor:
    views, channels, _, width = band.shape
    if band.stride(1) == 1:
        return empty(views, height, width, channels, dtype=band.dtype).permute(0, 3, 1, 2)
    return empty(views, channels, height, width, dtype=band.dtype)


def in_bands(
    function: Callable[..., Sequence[Tensor]],
    *maps: Float[Tensor, "view _ #h #w"],
    reach: int | None = 0,
) -> Sequence[Float[Tensor, "view _ h w"]]:
    """`function(*maps)`, whose outputs depend on inputs at most `reach` rows away.

    It runs whole if that is None, and wherever bands gain nothing: on a GPU, and with gradients.
    """
    if (
        reach is None
        or not maps[0].is_cpu
        or torch.is_grad_enabled()
        or torch.compiler.is_exporting()
    ):
        return function(*maps)
    height = max(x.shape[2] for x in maps)
    rows = max(BAND_VALUES // sum(x[:, :, 0].numel() for x in maps), 16 * reach, 1)
    if height < 2 * rows:
        return function(*maps)
    outputs: list[Tensor] = []
    for top in range(0, height, rows):
        first, last = max(top - reach, 0), top + rows + reach
        bands = function(*(x[:, :, first:last] if x.shape[2] > 1 else x for x in maps))
        outputs = outputs or [_whole(band, height) for band in bands]
        for output, band in zip(outputs, bands, strict=True):
            output[:, :, top : top + rows] = band[:, :, top - first :][:, :, :rows]
    return outputs
