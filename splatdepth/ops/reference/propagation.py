"""Four serial sweeps of Gaussian belief propagation, one line of pixels at a time."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.ops.grid import NEIGHBOURS, SWEEPS


def pass_message(
    sender: Float[Tensor, "*pixel 2 edge"],
    weight: Float[Tensor, "*pixel edge"],
    difference: Float[Tensor, "*pixel edge"],
) -> Float[Tensor, "*pixel 2 edge"]:
    """Carry a Gaussian over an edge: add its difference to the mean, 1 / weight to the variance.

    In information form, a sender that knows nothing sends zeros rather than 0 / 0.
    """
    information, precision = sender.unbind(-2)
    gain = weight / (weight + precision)
    return torch.stack([gain * (information + precision * difference), gain * precision], -2)


def _sweep(
    evidence: Tensor, messages: Tensor, weight: Tensor, difference: Tensor, damping: Tensor, k: int
) -> Tensor:
    axis = 2 - k % 2
    outgoing = list(SWEEPS[k])
    incoming = [7 - direction for direction in outgoing]
    evidences, weights, differences, dampings = (
        values.unbind(axis)
        for values in (evidence, weight[..., incoming], difference[..., incoming], damping[..., k])
    )
    lines = list(messages.unbind(axis))
    length = lines[0].shape[1]
    # For each receiver along a line, where its three senders are along the line before.
    across = torch.tensor([NEIGHBOURS[direction][k % 2] for direction in outgoing])
    source = (torch.arange(length)[:, None, None] - across).to(messages.device)
    exists = (source >= 0) & (source < length)
    source = (source + 1).expand(len(messages), -1, 2, -1)

    order = range(len(lines)) if k < 2 else range(len(lines))[::-1]
    for sender, receiver in pairwise(order):
        belief = evidences[sender] + lines[sender].sum(-1)
        cavity = F.pad(belief[..., None] - lines[sender][..., outgoing], (0, 0, 0, 0, 1, 1))
        fresh = pass_message(cavity.gather(1, source), weights[receiver], differences[receiver])
        old = lines[receiver][..., incoming]
        damped = fresh.lerp(old, dampings[receiver][..., None, None])
        lines[receiver] = lines[receiver].clone()
        lines[receiver][..., incoming] = damped.where(exists, old)
    return torch.stack(lines, axis)


def sweep(
    evidence: Tensor, messages: Tensor, weight: Tensor, difference: Tensor, damping: Tensor
) -> Tensor:
    """See `splatdepth.ops.propagation.sweep`."""
    for k in range(len(SWEEPS)):
        messages = _sweep(evidence, messages, weight, difference, damping, k)
    return messages
