"""Belief propagation's sweeps without diagonals, where each row and column is a chain.

Chains do not touch, so threads share them, and a few advance together to hide each step's latency.
A sweep writes one message of the four and reads two others, so undoing it needs no trail.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatdepth.ops.cpu.runtime import Floats, inlined, kernel
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.grid import course
from splatdepth.ops.memory import empty

# Arrays are flat, and hold per pixel: evidence 2, messages 2 x 4, and 4 of each edge's values.
_at = np.uintp  # unsigned indices skip Numba's test for negatives
_ONE = np.float32(1)
_ABREAST = (4, 128)  # rows, and columns, to a task
_course = inlined(course)


@inlined
def _bundle(task: int, k: int, height: int, width: int) -> tuple[int, range, int, int]:
    """The first chain's first pixel, the others' offsets from it, the step on, and the length."""
    start, onward, along, length, chains = _course(k, height, width)
    abreast = _ABREAST[k % 2]
    image, bundle = divmod(task, -(-chains // abreast))
    offsets = range(bundle * abreast * along, min((bundle + 1) * abreast, chains) * along, along)
    return image * height * width + start, offsets, onward, length


@inlined
def _cavity(evidence: Floats, messages: Floats, pixel: int, k: int, part: int) -> float:
    """The sender's information or precision, without what it heard from the receiver."""
    at = 8 * pixel + 4 * part
    aside = messages[_at(at + (k + 1 & 3))] + messages[_at(at + (k + 3 & 3))]
    return evidence[_at(2 * pixel + part)] + aside + messages[_at(at + k)]


@inlined
def _sent(
    evidence: Floats, messages: Floats, sender: int, k: int, difference: float
) -> tuple[float, float]:
    """The cavity's information and precision, with the edge's difference added to its mean."""
    lam = _cavity(evidence, messages, sender, k, 1)
    return _cavity(evidence, messages, sender, k, 0) + lam * difference, lam


@kernel
def _sweep(
    first: int,
    stop: int,
    k: int,
    size: tuple[int, int],
    field: tuple[Floats, ...],
    messages: Floats,
) -> None:
    evidence, weight, difference, damping = field
    for task in range(first, stop):
        start, offsets, onward, length = _bundle(task, k, *size)
        for step in range(length - 1):
            for offset in offsets:
                sender = start + step * onward + offset
                link, slot = _at(4 * (sender + onward) + k), 8 * (sender + onward) + k
                eta, lam = _sent(evidence, messages, sender, k, difference[link])
                keep = damping[link]
                gain = (_ONE - keep) * weight[link] / (weight[link] + lam)
                messages[_at(slot)] = keep * messages[_at(slot)] + gain * eta
                messages[_at(slot + 4)] = keep * messages[_at(slot + 4)] + gain * lam


@kernel
def _unsweep(
    first: int,
    stop: int,
    k: int,
    size: tuple[int, int],
    field: tuple[Floats, ...],
    messages: Floats,
    old: Floats,
    grads: tuple[Floats, ...],
) -> None:
    evidence, weight, difference, damping = field
    d_messages, d_evidence, d_weight, d_difference, d_damping = grads
    for task in range(first, stop):
        start, offsets, onward, length = _bundle(task, k, *size)
        for step in range(length - 2, -1, -1):
            for offset in offsets:
                sender = start + step * onward + offset
                link, slot = _at(4 * (sender + onward) + k), 8 * (sender + onward) + k
                eta, lam = _sent(evidence, messages, sender, k, difference[link])
                inverse = _ONE / (weight[link] + lam)
                gain, keep = weight[link] * inverse, damping[link]
                old_eta, old_lam = old[_at(slot)], old[_at(slot + 4)]
                messages[_at(slot)], messages[_at(slot + 4)] = old_eta, old_lam

                d_eta, d_lam = d_messages[_at(slot)], d_messages[_at(slot + 4)]
                d_messages[_at(slot)], d_messages[_at(slot + 4)] = keep * d_eta, keep * d_lam
                d_damping[link] = d_eta * (old_eta - gain * eta) + d_lam * (old_lam - gain * lam)
                d_eta, d_lam = (_ONE - keep) * d_eta, (_ONE - keep) * d_lam
                d_gain = d_eta * eta + d_lam * lam
                d_weight[link] = d_gain * lam * inverse * inverse
                d_difference[link] = d_eta * gain * lam
                d_cavity = (
                    gain * d_eta,
                    gain * (d_lam + d_eta * difference[link] - d_gain * inverse),
                )
                for part in range(2):
                    d_evidence[_at(2 * sender + part)] += d_cavity[part]
                    for heard in (k, k + 1 & 3, k + 3 & 3):
                        d_messages[_at(8 * sender + 4 * part + heard)] += d_cavity[part]


def _along_chains(loop: Any, k: int, messages: Tensor, field: Any, *others: Any) -> None:
    images, *size = messages.shape[:3]
    tasks = images * -(-size[k % 2] // _ABREAST[k % 2])
    launch(loop, tasks, k, (*size,), (*(x.flatten() for x in field),), messages.view(-1), *others)


class _Sweep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, old: Tensor, *field: Tensor) -> Tensor:
        messages = empty(*old.shape).copy_(old)
        for k in range(4):
            _along_chains(_sweep, k, messages, field)
        ctx.save_for_backward(old, messages, *field)
        return messages

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        old, messages, *field = ctx.saved_tensors
        grads = grad.clone(memory_format=torch.contiguous_format), *map(torch.zeros_like, field)
        messages, old = messages.clone(), old.flatten()
        flat = tuple(x.view(-1) for x in grads)
        for k in reversed(range(4)):
            _along_chains(_unsweep, k, messages, field, old, flat)
        return grads


def sweep_straight(
    evidence: Tensor, messages: Tensor, weight: Tensor, difference: Tensor, damping: Tensor
) -> Tensor:
    """See `splatdepth.ops.propagation.sweep_straight`."""
    return _Sweep.apply(
        messages, *(x.contiguous() for x in (evidence, weight, difference, damping))
    )
