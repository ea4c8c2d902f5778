"""The network's dense depth, worked out at a reduced size."""

from dataclasses import dataclass

import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.completion.inputs import Observation
from splatdepth.models.blocks.layers import upsample
from splatdepth.models.completion.gbpn import GBPN, DenseDepth
from splatdepth.ops.cuda.graphs import graphed


@dataclass(frozen=True)
class Propagated:
    depth: Float[Tensor, "view 1 height width"]
    """At the observation's size, with the measurements in it if the network keeps them."""
    reduction: int
    photo: Float[Tensor, "view 3 h w"]
    measured: Float[Tensor, "view 1 h w"]
    """With the photo, what the network was given, at the reduced size."""
    answers: list[DenseDepth]
    """Of each of its stages, at the reduced size."""


def _shrink(maps: Tensor, factor: int) -> Tensor:
    return (
        F.avg_pool2d(maps, factor, ceil_mode=True, count_include_pad=False) if factor > 1 else maps
    )


def propagate(seen: Observation, network: GBPN, reduction: int) -> Propagated:
    measured = seen.measured
    small = _shrink(measured, reduction) / _shrink(measured.sign(), reduction).clamp(min=1e-9)
    rays = None if seen.rays is None else F.interpolate(seen.rays, small.shape[2:], mode="bilinear")
    photo = _shrink(seen.photo, reduction)
    answers = graphed(network, network, photo, small, rays)
    depth = upsample(answers[-1].depth, measured.shape[2:], reduction)
    if network.config.keeps_measurements:
        depth = measured.where(measured > 0, depth)
    return Propagated(depth, reduction, photo, small, answers)
