"""What the cameras alone say about which views to use."""

import math

import torch
from jaxtyping import Int64
from torch import Tensor

from splatdepth.geometry.cameras import Cameras


def spread_out(cameras: Cameras, count: int) -> list[int]:
    """So many views, each as far in place and direction as can be from those before it."""
    if len(cameras) == 2 <= count:  # without waiting for a GPU
        return [0, 1]
    positions = cameras.positions.cpu().double()
    positions = positions - positions.mean(0)
    size = positions.norm(dim=1).median().clamp(min=1e-30)
    places = torch.cat([positions / size, cameras.rotations[:, :, 2].cpu()], 1)
    chosen, distance = [0], torch.full((len(places),), math.inf)
    while len(chosen) < min(count, len(places)):
        distance = distance.minimum((places - places[chosen[-1]]).norm(dim=1))
        distance[chosen[-1]] = -1
        chosen.append(int(distance.argmax()))
    return chosen


def nearest_views(cameras: Cameras, among: Cameras, count: int) -> Int64[Tensor, "view nearest"]:
    """For each camera, those that stand nearest to it and look the same way, in order."""
    distance = (cameras.positions.cpu().double()[:, None] - among.positions.cpu()).norm(dim=2)
    facing = cameras.rotations[:, :, 2].cpu().double() @ among.rotations[:, :, 2].cpu().double().T
    return (distance / (distance.mean() + 1e-30) + 2 * (1 - facing)).argsort(1)[:, :count]
