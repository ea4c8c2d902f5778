"""What makes real frames harder than traced ones, on which a network learns to trust every edge."""

from numpy.random import Generator

from splatdepth.procedural.sensors import Depth, Image, displaced, smooth_noise
from splatdepth.procedural.shapes import log_uniform


def cluttered(
    rng: Generator, image: Image, depth: Depth, other_image: Image, other_depth: Depth
) -> tuple[Image, Depth]:
    """With the nearer things of another scene standing in it."""
    other_depth = other_depth * depth.median() / other_depth.quantile(rng.uniform(0.1, 0.5))
    in_front = other_depth < depth
    return other_image.where(in_front, image), other_depth.where(in_front, depth)


def painted(rng: Generator, image: Image, depth: Depth, picture: Image) -> Image:
    """With another scene's edges, which are none of depth. The paint changes with distance."""
    log_depth, (height, width) = depth.log(), depth.shape[2:]
    phase = log_depth / log_depth.std().clamp(min=0.05) * rng.uniform(0.5, 3) + rng.uniform(0, 7)
    first = picture.roll(int(rng.integers(width)), 3)
    paint = first.where(phase.sin() < 0, first.flip(3).roll(int(rng.integers(height)), 2))
    cover = (2 * smooth_noise(rng, depth, 60) + rng.normal(0.5)).clamp(0, 1) * rng.uniform(0.3, 1)
    return (image * ((paint + 0.05) / (paint.mean() + 0.05)) ** cover).clamp(0, 1)


def misregistered(rng: Generator, depth: Depth) -> Depth:
    """With edges that stay sharp, but lie a few pixels from the photo's."""
    broad = smooth_noise(rng, depth, 80, 2) * rng.uniform(0, 2.5)
    ragged = smooth_noise(rng, depth, log_uniform(rng, 3, 12), 2) * rng.uniform(0, 1.25)
    return displaced(depth, broad + ragged, "nearest")
