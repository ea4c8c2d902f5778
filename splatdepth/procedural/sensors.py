"""What real depth sensors make of exact depth: patterns, misalignment, noise and outliers."""

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from numpy.random import Generator
from torch import Tensor

from splatdepth.geometry.filters import blur, fill, local_maximum
from splatdepth.procedural.shapes import log_uniform

Image = Float[Tensor, "1 3 h w"]
Depth = Float[Tensor, "1 1 h w"]
Mask = Bool[Tensor, "1 1 h w"]


def _uniform(rng: Generator, like: Tensor) -> Depth:
    return torch.from_numpy(rng.random((1, 1, *like.shape[2:]), np.float32))


def smooth_noise(rng: Generator, like: Tensor, scale: float, channels: int = 1) -> Tensor:
    shape = (1, channels, *(int(side / scale) + 2 for side in like.shape[2:]))
    return F.interpolate(
        torch.from_numpy(rng.standard_normal(shape, np.float32)), like.shape[2:], mode="bicubic"
    )


def displaced(depth: Depth, shift: Float[Tensor, "1 2 h w"], mode: str) -> Depth:
    """Each pixel read from `shift` pixels away."""
    grid = F.affine_grid(torch.eye(2, 3)[None], list(depth.shape), align_corners=False)
    grid = grid + shift.permute(0, 2, 3, 1) * torch.tensor([2 / depth.shape[3], 2 / depth.shape[2]])
    return F.grid_sample(depth, grid, mode, padding_mode="border", align_corners=False)


def random_points(rng: Generator, image: Image) -> Mask:
    usual = rng.random() < 0.8
    return _uniform(rng, image) < (
        log_uniform(rng, 0.002, 0.014) if usual else log_uniform(rng, 1e-4, 0.6)
    )


def keypoints(rng: Generator, image: Image) -> Mask:
    """Gathered on texture, like those of structure from motion."""
    texture = (image - blur(image, 2)).square().sum(1, keepdim=True) + 1e-6
    return _uniform(rng, image) < texture / texture.mean() * log_uniform(rng, 0.002, 0.03)


def scan_lines(rng: Generator, image: Image) -> Mask:
    """A spinning LiDAR's gently curved lines, with returns missing in patches."""
    height, width = image.shape[2:]
    gap, stride = log_uniform(rng, 4, 22), rng.uniform(1, 4)
    x = np.arange(rng.random(), width, stride)
    rows = np.arange(rng.uniform(-gap, height / 4), height + gap, gap)[:, None]
    rows = rows + rng.normal(size=rows.shape) * gap * 0.12
    y = rows + x * rng.normal() * 0.04 + (x / width) ** 2 * rng.normal() * 4
    x = x + rng.random(rows.shape) * stride
    inside = (y >= 0) & (y < height) & (x < width)
    mask = torch.zeros(1, 1, height, width, dtype=torch.bool)
    mask[0, 0, y[inside].astype(int), x[inside].astype(int)] = True
    return mask & (smooth_noise(rng, image, 16) < rng.uniform(1, 3)) & (_uniform(rng, image) < 0.93)


def holes(rng: Generator, image: Image) -> Mask:
    """A dense map that has lost blobs or rectangles."""
    if rng.random() < 0.5:
        noise = smooth_noise(rng, image, log_uniform(rng, 14, 70))
        return noise > noise.quantile(rng.uniform(0.2, 0.55))
    mask, size = torch.ones_like(image[:, :1], dtype=torch.bool), np.array(image.shape[2:])
    for _ in range(rng.integers(1, 4)):
        extent = (size * rng.uniform(0.25, 0.75, 2)).astype(int)
        top, left = rng.integers(size - extent + 1)
        mask[..., top : top + extent[0], left : left + extent[1]] = False
    return mask


def lattice(rng: Generator, image: Image) -> Mask:
    """A small depth map under a large photo, as a phone gives."""
    pitch = rng.uniform(1.5, 9)
    rows, columns = (
        (torch.arange(side) + rng.uniform(0, pitch)) % pitch < 1 for side in image.shape[2:]
    )
    return (rows[:, None] & columns) & (smooth_noise(rng, image, 30) < rng.uniform(0.8, 4))


_PATTERNS = {random_points: 0.57, keypoints: 0.05, scan_lines: 0.1, holes: 0.24, lattice: 0.04}
OUTDOORS = 7.0  # metres of median depth, past which a LiDAR is the likelier sensor


def shade_recesses(rng: Generator, image: Image, depth: Depth) -> Image:
    """Darken what lies just behind something else, as ambient light does."""
    recess = (depth.log() - blur(depth.log(), int(rng.integers(2, 9)))).clamp(-0.02, 0.08)
    return (image * (1 - recess * rng.uniform(0, 3))).clamp(max=1)


def as_sensed(rng: Generator, depth: Depth) -> Depth:
    """Flatten the relief, and let edges swell, wander from the photo's and soften."""
    disparity = 1 / depth
    if rng.random() < 0.35:
        disparity = disparity + disparity.median() * log_uniform(rng, 0.2, 4)
    if rng.random() < 0.4:
        return 1 / disparity
    if rng.random() < 0.4:
        disparity = local_maximum(disparity, 1)
    shift = (
        smooth_noise(rng, depth, 60, 2) * rng.uniform(0, 1.8) + smooth_noise(rng, depth, 5, 2) * 0.4
    )
    disparity = displaced(disparity, shift, "bilinear")
    return 1 / disparity.lerp(blur(disparity, 1), rng.random())


def seen_past(rng: Generator, depth: Depth) -> Depth:
    """A scanner stands apart from the camera, and sees a little way behind near objects."""
    behind = local_maximum(depth, int(rng.integers(1, 5)))
    return behind.where((behind > 1.3 * depth) & (_uniform(rng, depth) < 0.25), depth)


def measure(rng: Generator, image: Image, depth: Depth, *, lidar: bool = False) -> Depth:
    """Sparse or holed depth, 0 where missing: in scan lines with `lidar`, or else any pattern."""
    pattern = list(_PATTERNS)[rng.choice(len(_PATTERNS), p=list(_PATTERNS.values()))]
    if lidar or (depth.median() > OUTDOORS and rng.random() < 0.35):
        pattern = scan_lines
    mask = pattern(rng, image)
    if pattern is scan_lines and rng.random() < 0.6:
        depth = seen_past(rng, depth)
    noise = torch.from_numpy(rng.standard_normal(depth.shape, np.float32))
    spread = log_uniform(rng, 0.002, 0.02) if rng.random() < 0.25 else 0
    wild = _uniform(rng, depth) < (log_uniform(rng, 0.003, 0.04) if rng.random() < 0.08 else 0)
    return depth * (noise * (spread + 0.5 * wild)).exp() * mask


def roughness(rng: Generator, depth: Depth) -> Depth:
    """Factors for depth that give smooth shapes the relief of clutter and foliage."""
    patches = smooth_noise(rng, depth, 40).clamp(0, 1.5) + 0.2
    relief = smooth_noise(rng, depth, log_uniform(rng, 3, 15))
    return (relief * patches * log_uniform(rng, 0.02, 0.2)).exp()


def with_gross_errors(rng: Generator, depth: Depth) -> Depth:
    """Some measurements too near or too far by a factor of 1.3 to 4: singly, or in small clumps.

    One fault often errs by one factor, so that its errors agree with each other. Where most pixels
    are measured, strays also turn up in the holes.
    """
    known, share = depth > 0, log_uniform(rng, 0.02, 0.12)
    size = rng.uniform(0.3, 1.4, depth.shape) if rng.random() < 0.4 else rng.uniform(0.35, 1.1)
    factor = torch.from_numpy(rng.choice([-1, 1], depth.shape) * size).float()
    if known.float().mean() < 0.3:
        return depth * (factor * (_uniform(rng, depth) < share)).exp()
    radius = int(rng.integers(4))
    seeds = _uniform(rng, depth) < share / 10 / (2 * radius + 1) ** 2
    factor = local_maximum(factor.where(seeds, -torch.inf), radius)
    strays = factor.isfinite() & (_uniform(rng, depth) < rng.uniform(0.3, 1.5))
    return (fill(depth, 4.0 * known) * factor.exp()).where(strays, depth)
