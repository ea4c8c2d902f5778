"""Camera paths for videos."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.rotations import matrix_to_quaternion, quaternion_to_matrix

STEADIED = 8
"""From so many cameras on, the path passes near them rather than through, to lose hand shake."""
ORBIT_SIZE, ORBIT_TILT = (720, 1280), math.radians(15)


def _spline(
    knots: Float[Tensor, " knot"],
    values: Float[Tensor, "knot channel"],
    at: Float[Tensor, " frame"],
) -> Float[Tensor, "frame channel"]:
    """Cubic Hermite pieces that meet without a change of speed. Two knots give a straight line."""
    (slopes,) = torch.gradient(values, spacing=[knots], dim=0)
    start = (torch.searchsorted(knots, at, right=True) - 1).clamp(0, len(knots) - 2)
    span = (knots[start + 1] - knots[start])[:, None]
    t, a, b = (at - knots[start])[:, None] / span, values[start], values[start + 1]
    bend = (1 - t) * (span * slopes[start] - (b - a)) - t * (span * slopes[start + 1] - (b - a))
    return a.lerp(b, t) + t * (1 - t) * bend


def fly_through(cameras: Cameras, frames: int) -> Cameras:
    """From the first camera through the others to the last and back, easing at both ends."""
    cameras = (cameras if len(cameras) > 1 else cameras[[0, 0]]).to("cpu")
    wxyz = matrix_to_quaternion(cameras.rotations)
    opposed = (wxyz[1:] * wxyz[:-1]).sum(1) < 0
    wxyz[1:] *= 1 - 2 * (opposed.cumsum(0)[:, None] % 2)  # the short way round
    states = torch.cat([cameras.positions, wxyz, cameras.intrinsics.flatten(1)], 1).double()
    if len(cameras) >= STEADIED:
        states[1:-1] = (states[:-2] + 2 * states[1:-1] + states[2:]) / 4

    # Time is shared out by distance and by angle, so that neither ever changes abruptly.
    moves = (part.diff(dim=0).norm(dim=1) for part in (states[:, :3], states[:, 3:7]))
    knots = F.pad(sum(x / (x.sum() + 1e-30) + 1e-3 for x in moves), (1, 0)).cumsum(0)  # type: ignore[arg-type]
    phase = torch.arange(frames, dtype=torch.float64) * (2 * math.pi / frames)
    states = _spline(knots, states, (1 - phase.cos()) / 2 * knots[-1])
    poses = torch.eye(4, dtype=torch.float64).repeat(frames, 1, 1)
    poses[:, :3, :3], poses[:, :3, 3] = quaternion_to_matrix(states[:, 3:7]), states[:, :3]
    return Cameras(poses, states[:, 7:].reshape(-1, 3, 3), cameras.height, cameras.width)


def orbit(gaussians: Gaussians, up: str, frames: int) -> Cameras:
    """Once round the bulk of a scene that came without cameras. `up` is an axis, such as -y."""
    points = gaussians.means[:: len(gaussians) // 10_000 + 1].cpu().double()
    centre = points.nanmedian(0).values
    radius = 2.5 * (points - centre).norm(dim=1).nanmedian().clamp(min=1e-9)
    side, sky, ahead = torch.eye(3, dtype=torch.float64).roll(1 - "xyz".index(up[-1]), 0)
    sky = -sky if up.startswith("-") else sky
    angle = torch.arange(frames, dtype=torch.float64)[:, None] * (2 * math.pi / frames)
    level = angle.cos() * ahead + angle.sin() * side
    forward, right = (
        math.cos(ORBIT_TILT) * level - math.sin(ORBIT_TILT) * sky,
        level.cross(sky[None], 1),
    )
    poses = torch.eye(4, dtype=torch.float64).repeat(frames, 1, 1)
    poses[:, :3] = torch.stack(
        [right, forward.cross(right, 1), forward, centre - radius * forward], 2
    )
    height, width = ORBIT_SIZE
    intrinsics = poses.new_tensor([[height, 0, width / 2], [0, height, height / 2], [0, 0, 1]])
    return Cameras(poses, intrinsics.expand(frames, 3, 3), height, width)
