"""Message passing on a Gaussian Markov random field over pixels.

A Gaussian is held in information form, as the pair (precision x mean, precision), so that
multiplying Gaussians is adding them and zeros mean "nothing known".
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.constants import constant
from splatdepth.ops import scan
from splatdepth.ops.cpu import chains
from splatdepth.ops.dispatch import backend, has_kernels
from splatdepth.ops.grid import STRAIGHT
from splatdepth.ops.reference import propagation as reference


def sweep(
    evidence: Float[Tensor, "image height width 2"],
    messages: Float[Tensor, "image height width 2 8"],
    weight: Float[Tensor, "image height width 8"],
    difference: Float[Tensor, "image height width 8"],
    damping: Float[Tensor, "image height width 4"],
) -> Float[Tensor, "image height width 2 8"]:
    """Update the local messages by serial sweeps to the right, down, left and up.

    Messages and edges are stored at the receiver, in the order of `grid.NEIGHBOURS`. An edge says,
    with precision `weight` > 0, that the receiver exceeds that neighbour by `difference`. `damping`
    is the share of the old message that each sweep keeps.
    """
    return backend("propagation", evidence).sweep(evidence, messages, weight, difference, damping)


def sweep_straight(
    evidence: Float[Tensor, "image height width 2"],
    messages: Float[Tensor, "image height width 2 4"],
    weight: Float[Tensor, "image height width 4"],
    difference: Float[Tensor, "image height width 4"],
    damping: Float[Tensor, "image height width 4"],
) -> Float[Tensor, "image height width 2 4"]:
    """`sweep` on a grid without diagonal edges. The others are in the order of `grid.STRAIGHT`."""
    if not has_kernels(evidence):
        return scan.sweep_straight(evidence, messages, weight, difference, damping)
    run = chains.sweep_straight if evidence.is_cpu else with_empty_diagonals
    return run(evidence, messages, weight, difference, damping)


def widen(straight: Float[Tensor, "*pixel 4"], diagonal: float) -> Float[Tensor, "*pixel 8"]:
    wide = straight.new_full((*straight.shape[:-1], 8), diagonal)
    return wide.index_copy(-1, constant(STRAIGHT, straight, torch.int64), straight)


def with_empty_diagonals(
    evidence: Tensor, messages: Tensor, weight: Tensor, difference: Tensor, damping: Tensor
) -> Tensor:
    """`sweep_straight` by way of `sweep`, for which a GPU has a kernel."""
    wide = sweep(evidence, widen(messages, 0), widen(weight, 1e-18), widen(difference, 0), damping)
    return wide.index_select(-1, constant(STRAIGHT, wide, torch.int64))


def pass_non_local(
    belief: Float[Tensor, "image height width 2"],
    offset: Float[Tensor, "image height width edge 2"],
    weight: Float[Tensor, "image height width edge"],
    difference: Float[Tensor, "image height width edge"],
) -> Float[Tensor, "image height width 2 edge"]:
    """One-way messages to all pixels at once, from the beliefs `offset` (right, down) away."""
    _, height, width, _ = belief.shape
    rows, columns = (torch.arange(n, device=belief.device) + 0.5 for n in (height, width))
    centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)[:, :, None]
    grid = (centres + offset) * constant((2 / width, 2 / height), belief) - 1
    senders = F.grid_sample(belief.permute(0, 3, 1, 2), grid.flatten(2, 3), align_corners=False)
    senders = rearrange(senders, "n two h (w edge) -> n h w two edge", w=width)
    return reference.pass_message(senders, weight, difference)
