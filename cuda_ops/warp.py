"""Warp-index correlation, gathering and scattering. A program takes a block of pixels."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_TILE = 1024  # pixels x channels in a program


@triton.jit
def _block(pixels: int, channels: int, PIXELS: tl.constexpr, CHANNELS: tl.constexpr) -> Any:
    pixel = tl.program_id(0).to(tl.int64) * PIXELS + tl.arange(0, PIXELS)[:, None]
    channel = tl.arange(0, CHANNELS)[None, :]
    return pixel, channel, pixel < pixels, (pixel < pixels) & (channel < channels)


@triton.jit
def _tap(
    fraction: tl.tensor,
    at: tl.tensor,
    count: tl.tensor,
    valid: tl.tensor,
    width: int,
    TAP: tl.constexpr,
    TAPS: tl.constexpr,
) -> Any:
    """A tap's distance in texels from the sample's index, and its bilinear share."""
    share = valid.to(tl.float32)
    if TAPS == 4:
        right, down = tl.load(fraction + at, valid, 0.0), tl.load(fraction + count + at, valid, 0.0)
        share *= (right if TAP % 2 else 1 - right) * (down if TAP // 2 else 1 - down)
    return TAP % 2 + TAP // 2 * width, share


@triton.jit
def warp_kernel(
    vectors: tl.tensor,
    weights: tl.tensor,
    maps: tl.tensor,
    index: tl.tensor,
    fraction: tl.tensor,
    pixels: int,
    samples: int,
    channels: int,
    width: int,
    WRITES: tl.constexpr,
    TAPS: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Any two of `vectors`, `weights` and `maps` give the third, which `WRITES` names."""
    pixel, channel, exists, inside = _block(pixels, channels, PIXELS, CHANNELS)
    count = tl.full([], samples, tl.int64) * pixels
    vector = tl.zeros([PIXELS, CHANNELS], tl.float32)
    if WRITES != "vectors":
        vector = tl.load(vectors + pixel * channels + channel, inside, 0.0)
    for sample in range(samples):
        at = pixel * samples + sample
        corner = tl.load(index + at, exists, -1).to(tl.int64)
        read = tl.zeros([PIXELS, CHANNELS], tl.float32)
        for tap in tl.static_range(TAPS):
            step, share = _tap(fraction, at, count, corner >= 0, width, tap, TAPS)
            texels, used = maps + (corner + step) * channels + channel, inside & (corner >= 0)
            if WRITES == "maps":
                value = vector * share * tl.load(weights + at, exists, 0.0)
                tl.atomic_add(texels, value, used, sem="relaxed")
            else:
                read += share * tl.load(texels, used, 0.0)
        if WRITES == "weights":
            tl.store(weights + at, tl.sum(vector * read, 1, keep_dims=True), exists)
        if WRITES == "vectors":
            vector += read * tl.load(weights + at, exists, 0.0)
    if WRITES == "vectors":
        tl.store(vectors + pixel * channels + channel, vector, inside)


def run(
    writes: str,
    vectors: Tensor,
    weights: Tensor,
    maps: Tensor,
    index: Tensor,
    fraction: Tensor | None,
) -> None:
    """Fill "vectors" or "weights", or add to "maps"."""
    (pixels, samples), (_, _, width, channels) = index.shape, maps.shape
    padded = triton.next_power_of_2(channels)
    block = max(_TILE // padded, 1)
    with torch.cuda.device_of(maps):
        warp_kernel[(triton.cdiv(pixels, block),)](
            vectors,
            weights,
            maps,
            index,
            weights if fraction is None else fraction,
            pixels,
            samples,
            channels,
            width,
            WRITES=writes,
            TAPS=1 if fraction is None else 4,
            PIXELS=block,
            CHANNELS=padded,
        )
