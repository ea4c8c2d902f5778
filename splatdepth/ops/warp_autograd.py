"""Gradients for any kernel of warp-index attention.

Three quantities are tied together: a vector at each pixel, a weight for each of its samples, and
the maps that are sampled. A kernel computes any one from the other two. Correlation gives weights
and aggregation gives vectors, and the backward pass of each is the other two directions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatdepth.ops.memory import empty

Kernel = Callable[[str, Tensor, Tensor, Tensor, Tensor, Tensor | None], None]
_ROLES = ("vectors", "weights", "maps")


def _compute(
    kernel: Kernel, writes: str, shape: Sequence[int], known: dict[str, Tensor], *warp: Any
) -> Tensor:
    index, fraction = warp
    out = empty(*shape, device=index.device)
    out = out.zero_() if writes == "maps" else out
    vectors, weights, maps = (known.get(role, out).contiguous() for role in _ROLES)
    fraction = None if fraction is None else fraction.float().flatten(1, -2).contiguous()
    kernel(
        writes, vectors, weights.flatten(0, -2), maps, index.flatten(0, -2).contiguous(), fraction
    )
    return out


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernel: Kernel, given: str, values: Tensor, maps: Tensor, *warp: Any
    ) -> Tensor:
        ctx.save_for_backward(values, maps, *warp)
        ctx.kernel = kernel
        ctx.given = given
        ctx.writes = "weights" if given == "vectors" else "vectors"
        shape = warp[0].shape if given == "vectors" else (*values.shape[:-1], maps.shape[-1])
        return _compute(kernel, ctx.writes, shape, {given: values, "maps": maps}, *warp)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, maps, *warp = ctx.saved_tensors
        d_values = d_maps = None
        if ctx.needs_input_grad[2]:
            d_values = _compute(
                ctx.kernel, ctx.given, values.shape, {ctx.writes: grad, "maps": maps}, *warp
            )
        if ctx.needs_input_grad[3]:
            d_maps = _compute(
                ctx.kernel, "maps", maps.shape, {ctx.writes: grad, ctx.given: values}, *warp
            )
        return None, None, d_values, d_maps, None, None


@dataclass(frozen=True)
class WarpOperations:
    """`splatdepth.ops.warp`'s two functions, made from a kernel."""

    kernel: Kernel
    channel_multiple: int

    def correlate(
        self, query: Tensor, key: Tensor, index: Tensor, fraction: Tensor | None
    ) -> Tensor:
        return _Attend.apply(
            self.kernel, "vectors", self._padded(query), self._padded(key), index, fraction
        )

    def aggregate(
        self, weight: Tensor, value: Tensor, index: Tensor, fraction: Tensor | None
    ) -> Tensor:
        mixture = _Attend.apply(
            self.kernel, "weights", weight.float(), self._padded(value), index, fraction
        )
        return mixture[..., : value.shape[-1]] if mixture.shape[-1] > value.shape[-1] else mixture

    def _padded(self, features: Tensor) -> Tensor:
        missing = -features.shape[-1] % self.channel_multiple
        return F.pad(features.float(), (0, missing)) if missing else features.float()
