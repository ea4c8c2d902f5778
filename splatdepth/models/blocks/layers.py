"""Convolutional building blocks.

Feature maps are [view, channel, height, width] with channels last in memory, so that convolutions
and the per-pixel operations can share them without a copy. No layer normalises over an image,
which keeps results independent of image size.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.models.blocks.precision import tolerates_bfloat16
from splatdepth.ops.maps import add_enlarged, convolve_3x3

LEAK = 0.1


def per_pixel(maps: Float[Tensor, "view channel h w"]) -> Float[Tensor, "view h w channel"]:
    return maps.permute(0, 2, 3, 1)


def as_maps(pixels: Float[Tensor, "view h w channel"]) -> Float[Tensor, "view channel h w"]:
    return pixels.permute(0, 3, 1, 2)


def stack_cues(*cues: Float[Tensor, "view _ h w"]) -> Float[Tensor, "view cue h w"]:
    """Join a few planes into an input for a convolution. No gradient returns through them."""
    return torch.cat([cue.detach() for cue in cues], 1).contiguous(
        memory_format=torch.channels_last
    )


def squash(values: Float[Tensor, "*any"]) -> Float[Tensor, "*any"]:
    """Compress unbounded differences for a network: linear near 0, logarithmic far from it."""
    return (values.abs() + 1).log() * values.sign()  # ONNX has no copysign


def unit_length(vectors: Float[Tensor, "*any channel"]) -> Float[Tensor, "*any channel"]:
    return vectors * (torch.linalg.vector_norm(vectors, dim=-1, keepdim=True) + 1e-4).reciprocal()


def rectify(x: Float[Tensor, "*any"]) -> Float[Tensor, "*any"]:
    """In place. It leaks, because a branch behind a plain ReLU can be switched off for good."""
    return F.leaky_relu_(x, LEAK)


def gelu(x: Float[Tensor, "*any"]) -> Float[Tensor, "*any"]:
    """In place."""
    return torch.ops.aten.gelu_(x)


def upsample(
    coarse: Float[Tensor, "view channel _ _"], size: Sequence[int], factor: int = 2
) -> Float[Tensor, "view channel h w"]:
    """Enlarge exactly, then crop what halving an odd size had added."""
    if factor == 1:
        return coarse
    return F.interpolate(coarse, scale_factor=factor, mode="bilinear")[..., : size[0], : size[1]]


class Convolution(nn.Conv2d):
    def forward(self, x: Float[Tensor, "view _ _ _"]) -> Float[Tensor, "view _ _ _"]:
        usual = self.stride == self.padding == self.dilation == (1, 1) and self.groups == 1
        if usual and self.kernel_size == (3, 3) and self.padding_mode == "zeros":
            return convolve_3x3(x, self.weight, self.bias)
        return super().forward(x)


def convolution(
    inputs: int, outputs: int, size: int = 3, *, stride: int = 1, dilation: int = 1, gain: float = 1
) -> nn.Conv2d:
    """A convolution that starts out scaling its input's variance by about `gain` squared."""
    layer = Convolution(inputs, outputs, size, stride, dilation * ((size - 1) // 2), dilation)
    nn.init.normal_(layer.weight, std=gain * (inputs * size**2) ** -0.5)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return layer


def rectified(inputs: int, outputs: int, size: int = 3, *, stride: int = 1) -> nn.Sequential:
    layer = convolution(inputs, outputs, size, stride=stride, gain=1.3)
    return nn.Sequential(layer, nn.LeakyReLU(LEAK, inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(rectified(width, width), convolution(width, width, gain=0.3))

    def forward(self, x: Float[Tensor, "view width h w"]) -> Float[Tensor, "view width h w"]:
        return self.body(x).add_(x)


class ChannelNorm(nn.Module):
    """Normalises each pixel by itself, so that deep levels cannot grow to drown the skips."""

    def forward(self, x: Float[Tensor, "view width h w"]) -> Float[Tensor, "view width h w"]:
        return as_maps(F.layer_norm(per_pixel(x), x.shape[1:2]))


class Merge(nn.Module):
    """Add coarse features to those at twice their resolution, and mix the two."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow = convolution(coarse, fine, 1, gain=0.5)
        self.mix = convolution(fine, fine)

    def forward(
        self, coarse: Float[Tensor, "view coarse _ _"], fine: Float[Tensor, "view fine h w"]
    ) -> Float[Tensor, "view fine h w"]:
        return self.mix(add_enlarged(fine, self.narrow(coarse), leak=LEAK))


class UNet(nn.Module):
    """A U-Net whose first level has the width and resolution of its input and output."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(rectified(fine, coarse, stride=2), Residual(coarse), ChannelNorm())
            for fine, coarse in pairwise(widths)
        )
        self.up = nn.ModuleList(Merge(coarse, fine) for fine, coarse in pairwise(widths))

    @tolerates_bfloat16
    def forward(self, x: Float[Tensor, "view width h w"]) -> Float[Tensor, "view width h w"]:
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for up in reversed(self.up):
            x = up(x, skips.pop())
        return x


def use_channels_last(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)


def same_size(inputs: int, outputs: int, size: int = 3, **options: Any) -> nn.Conv2d:
    """A padded convolution with torch's own initialisation, as published networks use."""
    return Convolution(inputs, outputs, size, padding=size // 2, **options)


def linear(
    x: Float[Tensor, "*token inputs"],
    weight: Float[Tensor, "outputs inputs"],
    bias: Float[Tensor, " outputs"] | None = None,
) -> Float[Tensor, "*token outputs"]:
    """On a CPU, a 1 x 1 convolution. Torch gives those to oneDNN, and matrix products to MKL,
    which runs at half the speed on AMD's processors."""
    if not x.is_cpu:
        return F.linear(x, weight, bias)
    mapped = F.conv2d(as_maps(x.reshape(1, -1, 1, x.shape[-1])), weight[:, :, None, None], bias)
    return per_pixel(mapped).reshape(*x.shape[:-1], len(weight))


class Linear(nn.Linear):
    def forward(self, x: Float[Tensor, "*token inputs"]) -> Float[Tensor, "*token outputs"]:
        return linear(x, self.weight, self.bias)


def resize_corners(
    maps: Float[Tensor, "view channel _ _"], size: Sequence[int]
) -> Float[Tensor, "view channel h w"]:
    """Bilinear resizing that pins the corner pixels' centres, as published networks use."""
    if maps.shape[2:] == tuple(size):
        return maps
    return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=True)


def part_size(like: Tensor, on_cpu: int) -> int:
    """How much of an axis to work on at once: what fits a CPU's cache, or all of it on a GPU."""
    return on_cpu if like.is_cpu and not torch.compiler.is_exporting() else 2**31
