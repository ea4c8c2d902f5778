"""Camera paths for videos."""

import math

import torch

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.rotations import matrix_to_quaternion, quaternion_to_matrix


def fly_through(cameras: Cameras, frames: int) -> Cameras:
    """From the first camera through the others to the last and back, easing at both ends."""
    last = len(cameras) - 1
    phase = torch.arange(frames, dtype=torch.float64) * (2 * math.pi / frames)
    progress = (1 - phase.cos()) / 2 * last
    start = progress.long().clamp(max=max(last - 1, 0))
    a, b = cameras[start.tolist()], cameras[(start + 1).clamp(max=last).tolist()]
    share = (progress - start).to(a.camera_to_world)[:, None, None]

    begin, end = matrix_to_quaternion(a.rotations), matrix_to_quaternion(b.rotations)
    end = end.where((begin * end).sum(1, keepdim=True) >= 0, -end)  # the short way round
    poses = a.camera_to_world.lerp(b.camera_to_world, share)
    poses[:, :3, :3] = quaternion_to_matrix(begin.lerp(end, share[:, 0]))
    return Cameras(poses, a.intrinsics.lerp(b.intrinsics, share), cameras.height, cameras.width)
