"""Sweeps along straight neighbours, as a scan of logarithmic depth in plain tensor operations.

Without diagonal edges each line is a chain, and the message that a pixel passes on is a
linear-fractional function of the one that it received. Such functions are 3 x 3 matrices on
(information, precision, 1), and compose by multiplying, in any grouping.

Small axes come first here, so that every operation runs along whole lines of pixels.
"""

import torch
from jaxtyping import Float
from torch import Tensor

Steps = Float[Tensor, "3 3 _ _ _"]


def _product(later: Steps, earlier: Float[Tensor, "3 column _ _ _"]) -> Tensor:
    """Scaled so that the last entry is 1, which keeps long products within float32."""
    product = (later[:, :, None] * earlier).sum(1)
    return product / product[2:, -1:]


def _scan(steps: Steps, start: Float[Tensor, "3 1 1 _ _"]) -> Float[Tensor, "3 1 _ _ _"]:
    """`start`, and what each step in turn makes of it. Pairs of steps give every second result."""
    count = steps.shape[2]
    if count == 0:
        return start
    first, second = steps[:, :, ::2], steps[:, :, 1::2]
    pairs = _product(second, first[:, :, : count // 2]) if count > 1 else second
    even = _scan(pairs, start)
    odd = _product(first, even[:, :, : first.shape[2]])
    if count % 2:
        return torch.stack([even, odd], 3).flatten(2, 3)
    return torch.cat([torch.stack([even[:, :, :-1], odd], 3).flatten(2, 3), even[:, :, -1:]], 2)


def _pass_along(
    heard: Float[Tensor, "2 position image line"],
    old: Float[Tensor, "2 position image line"],
    edges: Float[Tensor, "3 position image line"],
) -> Float[Tensor, "2 position image line"]:
    """New messages from each position to the next. `heard` is all that comes from off the chain."""
    (information, precision), (weight, difference, damping) = heard[:, :-1], edges[:, 1:]
    kept_information, kept_precision = damping * old[:, 1:]
    # Over the common denominator weight + precision + the arriving precision:
    fresh, total, zero = (1 - damping) * weight, weight + precision, torch.zeros_like(weight)
    shifted = information.addcmul(precision, difference)
    entries = [
        *(fresh, fresh * difference + kept_information, fresh * shifted + kept_information * total),
        *(zero, fresh + kept_precision, fresh * precision + kept_precision * total),
        *(zero, zero + 1, total),
    ]
    start = torch.cat([old[:, :1], torch.ones_like(old[:1, :1])])
    return _scan(torch.stack(entries).unflatten(0, (3, 3)), start[:, None])[:2, 0]


def sweep_straight(
    evidence: Tensor, messages: Tensor, weight: Tensor, difference: Tensor, damping: Tensor
) -> Tensor:
    """See `splatdepth.ops.propagation.sweep_straight`."""
    slots = list(messages.permute(4, 3, 0, 1, 2))
    own, weight, difference, damping = (
        values.permute(3, 0, 1, 2) for values in (evidence, weight, difference, damping)
    )
    for k in range(4):
        heard = own + slots[k - 1] + slots[k - 3]
        edges = torch.stack([weight[k], difference[k], damping[k]])
        axis = 3 - k % 2
        chain = [values.movedim(axis, 1) for values in (heard, slots[k], edges)]
        passed = _pass_along(*chain) if k < 2 else _pass_along(*(x.flip(1) for x in chain)).flip(1)
        slots[k] = passed.movedim(1, axis)
    return torch.stack(slots).permute(2, 3, 4, 1, 0)
