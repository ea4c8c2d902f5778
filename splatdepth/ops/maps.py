"""Work on feature maps, whose forward pass has kernels on a CPU. Torch does the backward pass."""

from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.ops.cpu import enlarge, winograd
from splatdepth.ops.cpu.simd import LANES, WIDE

_LEAST_PRODUCTS = 4_000_000  # for each tap of a filter. Fewer do not repay preparing it.


def _suits_kernels(maps: Tensor) -> bool:
    traced = torch.compiler.is_exporting() or torch.compiler.is_compiling()
    plain = maps.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return maps.is_cpu and plain and not traced and maps.shape[1] >= LANES


def _as_maps(pixels: Tensor) -> Tensor:
    """Detached, since a function's result may be changed in place only if it is no view."""
    return pixels.permute(0, 3, 1, 2).detach()


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(maps, weight)
        return _as_maps(winograd.convolve(maps.permute(0, 2, 3, 1), weight, bias))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (maps, weight), ones = ctx.saved_tensors, (1, 1)
        geometry = ones, ones, ones, False, (0, 0), 1  # stride, padding, dilation, and the defaults
        return torch.ops.aten.convolution_backward(
            grad, maps, weight, [len(weight)], *geometry, ctx.needs_input_grad
        )


def convolve_3x3(
    maps: Float[Tensor, "view inputs h w"],
    weight: Float[Tensor, "outputs _ 3 3"],
    bias: Float[Tensor, " outputs"] | None,
) -> Float[Tensor, "view outputs h w"]:
    """Padded with zeros."""
    fits = _suits_kernels(maps) and maps.shape[1] == weight.shape[1]
    if fits and maps.shape[1:].numel() * max(len(weight), WIDE) >= _LEAST_PRODUCTS:
        return _Convolve.apply(maps, weight, bias)
    return F.conv2d(maps, weight, bias, padding=1)


class _AddEnlarged(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fine: Tensor, coarse: Tensor, factor: int, leak: float) -> Tensor:
        pixels = fine.permute(0, 2, 3, 1), coarse.permute(0, 2, 3, 1)
        total = _as_maps(enlarge.add_enlarged(*pixels, factor, leak))
        ctx.coarse, ctx.factor, ctx.leak = coarse.shape, factor, leak
        ctx.save_for_backward(None if leak == 1 else total)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if (total := ctx.saved_tensors[0]) is not None:
            grad = torch.ops.aten.leaky_relu_backward(grad, total, ctx.leak, True)
        size = [side * ctx.factor for side in ctx.coarse[2:]]
        uncropped = F.pad(grad, (0, size[1] - grad.shape[3], 0, size[0] - grad.shape[2]))
        d_coarse = torch.ops.aten.upsample_bilinear2d_backward(uncropped, size, ctx.coarse, False)
        return grad, d_coarse, None, None


def add_enlarged(
    fine: Float[Tensor, "view channel h w"],
    coarse: Float[Tensor, "view channel _ _"],
    factor: int = 2,
    leak: float = 1,
) -> Float[Tensor, "view channel h w"]:
    """Enlarge `coarse` bilinearly, add it to `fine`, and scale negative sums by `leak`."""
    views, channels, height, width = fine.shape
    if coarse.shape != (views, channels, -(-height // factor), -(-width // factor)):
        raise ValueError(f"maps of {coarse.shape} are not 1/{factor} of {fine.shape}")
    if _suits_kernels(fine):
        return _AddEnlarged.apply(fine, coarse, factor, leak)
    return plain_add_enlarged(fine, coarse, factor, leak)


def plain_add_enlarged(fine: Tensor, coarse: Tensor, factor: int, leak: float) -> Tensor:
    enlarged = F.interpolate(coarse, scale_factor=factor, mode="bilinear")
    total = enlarged[..., : fine.shape[2], : fine.shape[3]].add_(fine)
    return total if leak == 1 else F.leaky_relu_(total, leak)
