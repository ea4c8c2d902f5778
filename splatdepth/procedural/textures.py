"""A bank of tiling textures, each a zero-mean variation of log colour."""

from collections.abc import Callable
from functools import cache

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

SIZE, LEVELS, COUNT = 256, 8, 96
Texture = Float[np.ndarray, "size size 3"]


def _tints(rng: Generator, count: int) -> Float[np.ndarray, "count 3"]:
    return rng.normal(size=(count, 1)) + rng.uniform(0.05, 0.7) * rng.normal(size=(count, 3))


def fractal_noise(rng: Generator, stretch: float = 1.0) -> Texture:
    """Noise with a power-law spectrum, like stone, cloud or, when stretched, wood."""
    frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None] * stretch, np.fft.rfftfreq(SIZE))
    spectrum = np.fft.rfft2(rng.normal(size=(3, SIZE, SIZE)))
    fields = np.fft.irfft2(spectrum / (frequency + 1 / SIZE) ** rng.uniform(0.8, 1.7))
    texture = np.moveaxis(fields, 0, -1) @ _tints(rng, 3)
    return (texture - texture.mean((0, 1))) / texture.std()


def grain(rng: Generator) -> Texture:
    return fractal_noise(rng, stretch=rng.uniform(4, 20))


def blotches(rng: Generator) -> Texture:
    return np.tanh(rng.uniform(3, 12) * (fractal_noise(rng) - rng.uniform(0, 1)))


def dead_leaves(rng: Generator) -> Texture:
    """Overlapping shapes of power-law sizes, which have the edge statistics of photos."""
    texture, count = np.zeros((SIZE, SIZE, 3)), int(np.exp(rng.uniform(3, 7)))
    boxes = rng.random() < 0.4
    radii = np.sort(rng.uniform(2.5, 6) / np.sqrt(rng.uniform(0.005, 1, count)))[::-1]
    for radius, tint in zip(radii, _tints(rng, count), strict=True):
        steps = np.arange(-int(radius), int(radius) + 1)
        angle = 0 if boxes else rng.uniform(0, np.pi)
        turned = (steps + 1j * steps[:, None]) * np.exp(1j * angle) / radius
        u, v = (turned.real, turned.imag)[:: rng.choice([-1, 1])]
        v = v * rng.uniform(1, 4)
        rows, columns = np.nonzero((np.maximum(abs(u), abs(v)) if boxes else np.hypot(u, v)) < 1)
        top, left = rng.integers(SIZE, size=2)
        texture[(top + rows) % SIZE, (left + columns) % SIZE] = tint
    return texture + rng.uniform(0, 0.5) * fractal_noise(rng)


def masonry(rng: Generator) -> Texture:
    """Bricks, tiles, planks or windows: patterns that repeat and so mislead a matcher."""
    height, width = 2 ** rng.integers(3, 6), 2 ** rng.integers(4, 9)
    y, x = np.mgrid[:SIZE, :SIZE]
    x = (x + y // height * rng.choice([0, int(width) // 2, int(width) // 3])) % SIZE
    texture = rng.uniform(0.1, 1) * _tints(rng, SIZE * 32)[y // height * SIZE + x // width]
    joint = rng.integers(1, height // 3 + 1)
    texture[(y % height < joint) | (x % width < joint)] = 2 * _tints(rng, 1)
    return texture + rng.uniform(0.1, 0.6) * grain(rng)


_KINDS: tuple[Callable[[Generator], Texture], ...] = (
    fractal_noise,
    grain,
    blotches,
    dead_leaves,
    dead_leaves,
    masonry,
)


def random_texture(rng: Generator, *, smooth: bool = False) -> int:
    """An index into the bank. Smooth ones are plain fractal noise."""
    index = int(rng.integers(COUNT))
    return index - index % len(_KINDS) if smooth else index


@cache
def texture_bank() -> Float[np.ndarray, "texture texel 3"]:
    """Every texture with its mipmaps, finest first, flattened one after another."""
    rng, bank = np.random.default_rng(0), []
    for index in range(COUNT):
        texture = _KINDS[index % len(_KINDS)](rng)
        levels = [((texture - texture.mean((0, 1))) / texture.std()).astype(np.float32)]
        while len(levels) < LEVELS:
            half = len(levels[-1]) // 2
            levels.append(levels[-1].reshape(half, 2, half, 2, 3).mean((1, 3)))
        bank.append(np.concatenate([level.reshape(-1, 3) for level in levels]))
    return np.stack(bank)
