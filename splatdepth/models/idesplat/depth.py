"""The released network's three rounds of depth estimation."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.epipolar import Rig
from splatdepth.models.blocks.layers import (
    as_maps,
    gelu,
    linear,
    per_pixel,
    resize_corners,
    same_size,
)
from splatdepth.models.idesplat import epipolar
from splatdepth.ops.maps import convolve_3x3

# Width, candidates, U-Net width and levels, and the window's radius as a share of the range.
ROUNDS = ((256, 257, 32, 3, 1.0), (64, 129, 16, 4, 1 / 8), (32, 65, 8, 5, 1 / 32))


class UpBlock(nn.Module):
    """Doubles the resolution and halves the width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(width, width // 2, 2, 2)
        self.mix = same_size(width // 2, width // 2)

    def forward(
        self, x: Float[Tensor, "view _ _ _"], then: Float[Tensor, "out half"] | None = None
    ) -> Tensor:
        """`then` is a per-pixel matrix to apply after. It is folded into the last convolution."""
        x = gelu(self.enlarge(x))
        if then is None:
            return self.mix(x)
        weight = torch.einsum("om,mihw->oihw", then, self.mix.weight)
        assert self.mix.bias is not None
        weight = weight.contiguous(memory_format=torch.channels_last)
        return convolve_3x3(x, weight, then @ self.mix.bias)


class Fuse(nn.Module):
    """A 1 x 1 convolution over parts that are never concatenated.

    Each part is narrowed first and enlarged after, which gives the same result far more cheaply.
    """

    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.widths = list(widths)
        self.weight = nn.Parameter(nn.Linear(sum(widths), outputs).weight.detach())
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(
        self, size: Sequence[int], *parts: Tensor | tuple[UpBlock, Tensor]
    ) -> Float[Tensor, "view outputs h w"]:
        total = self.bias[:, None, None]
        for weight, part in zip(self.weight.split(self.widths, 1), parts, strict=True):
            if isinstance(part, tuple):
                narrow = part[0](part[1], weight)
            elif part.shape[2] > size[0]:
                narrow = as_maps(linear(per_pixel(resize_corners(part, size)), weight))
            else:
                narrow = resize_corners(as_maps(linear(per_pixel(part), weight)), size)
            total = narrow.add_(total)
        return total


class RoundResult(NamedTuple):
    features: Float[Tensor, "view width h w"]
    inverse_depth: Float[Tensor, "view 1 h w"]
    window: epipolar.Window
    probabilities: list[Tensor]
    """One for each view."""
    moments: Float[Tensor, "view h w 3"]


class Round(nn.Module):
    def __init__(self, index: int, *, boosts: bool) -> None:
        super().__init__()
        width, self.count, unet_width, levels, self.radius = ROUNDS[index]
        self.boosts = boosts
        self.layers = nn.ModuleList(
            epipolar.EpipolarLayer(width, self.count, unet_width, levels) for _ in range(2)
        )

    def forward(
        self,
        features: Float[Tensor, "view width h w"],
        guess: Float[Tensor, "view 1 _ _"],
        bounds: Float[Tensor, "view 2"],
        rig: Rig,
    ) -> RoundResult:
        """`guess` is the monocular cue in the first round, and later the last round's answer."""
        hint = per_pixel(resize_corners(guess, features.shape[2:]))
        low, high = bounds[:, None, None].split(1, -1)
        if self.radius < 1:  # a window that meets a bound is shortened, not slid along
            reach = self.radius * (high - low)
            low, high = low.maximum(hint - reach), high.minimum(hint + reach)
        window = epipolar.Window(low.expand_as(hint), high.expand_as(hint), self.count)
        warps = epipolar.nearest_pixels(window, rig.resized(*features.shape[2:]))
        x = per_pixel(features)
        pairs: list[Tensor] = []
        for layer in self.layers:
            x, pairs = layer(x, hint, warps, pairs if self.boosts else [])
            probabilities = epipolar.over_neighbours(pairs, len(x))
            moments = window.moments(probabilities)
            hint = window.mean(moments)
        return RoundResult(as_maps(x), as_maps(hint), window, probabilities, moments)
