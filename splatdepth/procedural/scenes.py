"""Photographs of a procedural world along a short camera path, with exact depth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from numpy.random import Generator
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.views import Views
from splatdepth.procedural.rays import Doubles
from splatdepth.procedural.shapes import Rotation, Vector, World, log_uniform, turn
from splatdepth.procedural.tracer import Tracer
from splatdepth.procedural.worlds import SKY_DISTANCE, Viewpoint, random_world

_PROBE = 16  # side of the tiny depth maps that a camera path is checked with
MIN_COVISIBLE = 0.25

WorldMaker = Callable[[Generator], tuple[World, Viewpoint]]


@dataclass(frozen=True)
class ProceduralScene:
    views: Views
    """The two ends of the path come first, then views between them."""
    depth: Float[Tensor, "view height width"]


def _pose(rotation: Rotation, position: Vector) -> Doubles:
    return np.vstack([np.column_stack([rotation, position]), [0, 0, 0, 1]])


def _intrinsics(focal: float, height: int, width: int) -> Doubles:
    focal *= np.sqrt(height * width)
    return np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])


def _propose_path(rng: Generator, start: Viewpoint, distance: float, count: int) -> list[Doubles]:
    """Walk forward, step sideways or circle the subject, which is `distance` away."""
    forward = not start.orbits and rng.random() < 0.45
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.4 else rng.choice([0, np.pi])
    direction = np.array([np.cos(angle), np.sin(angle), rng.normal() * 0.25])
    if forward:
        direction = direction * rng.uniform(0, 0.8) + [0, 0, 1]
        length, tracking = log_uniform(rng, 0.06, 0.55), rng.uniform(0, 1)
    elif start.orbits or rng.random() < 0.4:
        length, tracking = rng.uniform(0.12, 0.7), rng.uniform(0.85, 1.05)
        direction[2] += length / 2
    else:
        length, tracking = log_uniform(rng, 0.04, 0.35), rng.uniform(0, 1)
    move = direction / np.linalg.norm(direction) * length * distance
    drift = rng.normal(size=3) * [0.04, start.pan, 0.04] / start.focal * log_uniform(rng, 0.2, 2)

    poses = []
    for time in (0, 1, *rng.uniform(0.1, 0.9, max(count - 2, 0))):
        offset = move * time + rng.normal(size=3) * length * distance * 0.2 * time * (1 - time)
        x, y, z = np.array([0, 0, distance]) - offset
        pitch = -tracking * np.arctan2(y, np.hypot(x, z)) + drift[0] * time
        yaw = tracking * np.arctan2(x, z) + drift[1] * time
        rotation = start.rotation @ turn(1, yaw) @ turn(0, pitch) @ turn(2, drift[2] * time)
        poses.append(_pose(rotation, start.position + start.rotation @ offset))
    return poses


def _is_usable(tracer: Tracer, poses: list[Doubles], probe: Doubles) -> bool:
    """Whether no camera is up against something, and the path's ends see enough in common."""
    first, last = (tracer.depth(pose, probe, _PROBE, _PROBE) for pose in poses[:2])
    baseline = np.linalg.norm(poses[0][:3, 3] - poses[1][:3, 3])
    depths = np.stack([first, last])
    if not np.isfinite(depths).all() or np.quantile(depths, 0.03) < 0.45 * baseline:
        return False
    if min(tracer.clearance(pose[:3, 3]) for pose in poses) < 0.25:
        return False
    y, x = np.mgrid[:_PROBE, :_PROBE].reshape(2, -1) + 0.5
    points = np.linalg.solve(probe, np.stack([x, y, np.ones_like(x)])) * first.ravel()
    relative = np.linalg.solve(poses[1], poses[0])
    u, v, z = probe @ (relative[:3, :3] @ points + relative[:3, 3:])
    inside = (np.minimum(u, v) > 0) & (np.maximum(u, v) < _PROBE * z)
    there = last[(v / z)[inside].astype(int), (u / z)[inside].astype(int)]
    return bool((abs(there / z[inside] - 1) < 0.1).sum() > MIN_COVISIBLE * _PROBE**2)


def stage_scene(
    rng: Generator, count: int, texture: float, kind: WorldMaker
) -> tuple[Tracer, list[Doubles], float]:
    """A world to trace, the poses of a usable path through it, and a focal length in sides."""
    while True:
        world, start = kind(rng)
        world.materials = [
            each._replace(contrast=each.contrast * texture) for each in world.materials
        ]
        tracer, probe = Tracer(world), _intrinsics(start.focal, _PROBE, _PROBE)
        depth = tracer.depth(_pose(start.rotation, start.position), probe, _PROBE, _PROBE)
        distance = float(np.quantile(depth[3:-3, 3:-3].clip(max=SKY_DISTANCE), 0.4))
        for _ in range(4 if 1 < distance < SKY_DISTANCE / 4 else 0):
            poses = _propose_path(rng, start, distance, count)
            if _is_usable(tracer, poses, probe):
                return tracer, poses[:count], start.focal


def develop(
    rng: Generator, radiance: Float[np.ndarray, "view height width 3"], times: Doubles
) -> Float[Tensor, "view 3 height width"]:
    """What a camera does to light: exposure that drifts along the path, softness, tone, noise."""
    drift = (rng.normal() + 0.2 * rng.normal(size=3)) * log_uniform(rng, 0.01, 0.35)
    gain = log_uniform(rng, 0.1, 0.55) / radiance.mean() * np.exp(np.outer(times - 0.5, drift))
    images = torch.from_numpy(radiance * gain[:, None, None].astype(np.float32)).permute(0, 3, 1, 2)
    images = images.contiguous().clamp(1e-6, 1) ** rng.uniform(0.42, 0.7)
    soft = F.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    images = images.lerp(soft, rng.uniform(-0.6, 0.7))
    noise = torch.from_numpy(rng.standard_normal(images.shape, np.float32))
    return (images + noise * log_uniform(rng, 0.001, 0.012)).clamp(0, 1).mul(255).round() / 255


def generate_scene(
    seed: int | Sequence[int],
    *,
    views: int = 3,
    height: int = 128,
    width: int = 128,
    zoom: float = 1.0,
    texture: float = 1.0,
    kind: WorldMaker = random_world,
) -> ProceduralScene:
    """The scene with this seed. The same arguments always give the same scene.

    `zoom` lengthens the lens, so that a small picture has the detail of a crop from a large one.
    `texture` scales the contrast of every material's pattern.
    """
    rng = np.random.default_rng(seed)
    tracer, path, focal = stage_scene(rng, views, texture, kind)
    poses = np.stack(path)
    intrinsics = np.stack([_intrinsics(focal * zoom, height, width)] * views)
    if rng.random() < 0.25:
        intrinsics[:, :2, :2] *= np.exp(rng.normal(size=(views, 1, 1)) * 0.05)
        intrinsics[:, :2, 2] *= 1 + rng.normal(size=(views, 2)) * 0.06
    shots = [(*camera, height, width) for camera in zip(poses, intrinsics, strict=True)]
    depth = np.stack([tracer.depth(*shot) for shot in shots]).clip(max=2 * SKY_DISTANCE)
    travelled = np.linalg.norm(poses[:, :3, 3] - poses[0, :3, 3], axis=1)
    radiance = np.stack([tracer.radiance(*shot) for shot in shots])
    images = develop(rng, radiance, travelled / max(travelled.max(), 1e-9))
    cameras = Cameras(torch.from_numpy(poses), torch.from_numpy(intrinsics), height, width)
    return ProceduralScene(Views(images.contiguous(), cameras), torch.from_numpy(depth))
