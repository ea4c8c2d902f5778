"""Belief propagation's serial sweeps, threaded over images.

Messages are updated in place. For the backward pass, the forward one leaves a trail of the values
that it overwrote, and each step is then undone in turn.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatdepth.ops.cpu.runtime import Floats, inlined, kernel, part
from splatdepth.ops.cpu.simd import load, prefetch, store, total
from splatdepth.ops.cpu.threads import launch
from splatdepth.ops.grid import SWEEPS, course
from splatdepth.ops.memory import empty

# Arrays are flat, and hold per pixel: evidence 2, messages 2 x 8, weight 8, difference 8,
# damping 4, and for each sweep a trail of 3 x 2. Unsigned indices skip Numba's test for negatives.
_at = np.uintp
_ONE = np.float32(1)
_AHEAD = 6  # pixels to prefetch: a walk down a column defeats the hardware's own guess
_course = inlined(course)


@inlined
def _belief(evidence: Floats, messages: Floats, pixel: int) -> tuple[float, float]:
    return (
        evidence[_at(2 * pixel)] + total(load(messages, 16 * pixel)),
        evidence[_at(2 * pixel + 1)] + total(load(messages, 16 * pixel + 8)),
    )


@part
def _sweep_image(
    field: tuple[Floats, ...],
    messages: Floats,
    trail: Floats | None,
    image: int,
    height: int,
    width: int,
) -> None:
    evidence, weight, difference, damping = field
    for k in range(4):
        start, onward, along, lines, length = _course(k, height, width)
        directions, step = SWEEPS[k], (4 * image + k) * height * width
        for line in range(lines - 1):
            for position in range(length):
                sender = image * height * width + start + line * onward + position * along
                coming = sender + onward + _AHEAD * along
                prefetch(messages, 16 * coming)
                prefetch(weight, 8 * coming)
                prefetch(difference, 8 * coming)
                prefetch(damping, 4 * coming)
                information, precision = _belief(evidence, messages, sender)
                for edge in range(3):
                    if not 0 <= position + edge - 1 < length:
                        continue
                    receiver, out = sender + onward + (edge - 1) * along, directions[edge]
                    slot, link = 16 * receiver + 7 - out, _at(8 * receiver + 7 - out)
                    # The sender leaves out what it heard from the receiver.
                    eta = information - messages[_at(16 * sender + out)]
                    lam = precision - messages[_at(16 * sender + 8 + out)]
                    keep = damping[_at(4 * receiver + k)]
                    gain = (_ONE - keep) * weight[link] / (weight[link] + lam)
                    old_eta, old_lam = messages[_at(slot)], messages[_at(slot + 8)]
                    if trail is not None:
                        mark = 6 * (step + line * length + position) + 2 * edge
                        trail[_at(mark)], trail[_at(mark + 1)] = old_eta, old_lam
                    messages[_at(slot)] = keep * old_eta + gain * (eta + lam * difference[link])
                    messages[_at(slot + 8)] = keep * old_lam + gain * lam


@part
def _unsweep_image(
    field: tuple[Floats, ...],
    messages: Floats,
    trail: Floats,
    grads: tuple[Floats, ...],
    image: int,
    height: int,
    width: int,
) -> None:
    evidence, weight, difference, damping = field
    d_evidence, d_messages, d_weight, d_difference, d_damping = grads
    for k in range(3, -1, -1):
        start, onward, along, lines, length = _course(k, height, width)
        directions, step = SWEEPS[k], (4 * image + k) * height * width
        for line in range(lines - 2, -1, -1):
            for position in range(length):
                sender = image * height * width + start + line * onward + position * along
                coming = sender + _AHEAD * along
                prefetch(messages, 16 * coming)
                prefetch(d_messages, 16 * coming)
                for values in (weight, difference, d_weight, d_difference):
                    prefetch(values, 8 * (coming + onward))
                information, precision = _belief(evidence, messages, sender)
                d_information = d_precision = np.float32(0)
                for edge in range(3):
                    if not 0 <= position + edge - 1 < length:
                        continue
                    receiver, out = sender + onward + (edge - 1) * along, directions[edge]
                    slot, link = 16 * receiver + 7 - out, _at(8 * receiver + 7 - out)
                    mark = 6 * (step + line * length + position) + 2 * edge
                    old_eta, old_lam = trail[_at(mark)], trail[_at(mark + 1)]
                    messages[_at(slot)], messages[_at(slot + 8)] = old_eta, old_lam

                    lam = precision - messages[_at(16 * sender + 8 + out)]
                    shifted = information - messages[_at(16 * sender + out)]
                    shifted += lam * difference[link]
                    inverse = _ONE / (weight[link] + lam)
                    gain, keep = weight[link] * inverse, damping[_at(4 * receiver + k)]

                    d_eta, d_lam = d_messages[_at(slot)], d_messages[_at(slot + 8)]
                    d_messages[_at(slot)], d_messages[_at(slot + 8)] = keep * d_eta, keep * d_lam
                    d_keep = d_eta * (old_eta - gain * shifted) + d_lam * (old_lam - gain * lam)
                    d_damping[_at(4 * receiver + k)] += d_keep
                    d_eta, d_lam = (_ONE - keep) * d_eta, (_ONE - keep) * d_lam
                    d_gain = d_eta * shifted + d_lam * lam
                    d_weight[link] += d_gain * lam * inverse * inverse
                    d_difference[link] += d_eta * gain * lam
                    d_lam = gain * (d_lam + d_eta * difference[link] - d_gain * inverse)
                    d_eta *= gain
                    d_messages[_at(16 * sender + out)] -= d_eta
                    d_messages[_at(16 * sender + 8 + out)] -= d_lam
                    d_information += d_eta
                    d_precision += d_lam
                d_evidence[_at(2 * sender)] += d_information
                d_evidence[_at(2 * sender + 1)] += d_precision
                slots = 16 * sender
                store(d_messages, slots, load(d_messages, slots) + d_information)
                store(d_messages, slots + 8, load(d_messages, slots + 8) + d_precision)


@kernel
def _sweep(
    first: int,
    stop: int,
    field: tuple[Floats, ...],
    messages: Floats,
    trail: Floats | None,
    height: int,
    width: int,
) -> None:
    for image in range(first, stop):
        _sweep_image(field, messages, trail, image, height, width)


@kernel
def _unsweep(
    first: int,
    stop: int,
    field: tuple[Floats, ...],
    messages: Floats,
    trail: Floats,
    grads: tuple[Floats, ...],
    height: int,
    width: int,
) -> None:
    for image in range(first, stop):
        _unsweep_image(field, messages, trail, grads, image, height, width)


def _flat(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.flatten() for tensor in tensors)


def _copy(tensor: Tensor) -> Tensor:
    return empty(*tensor.shape).copy_(tensor)


class _Sweep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, messages: Tensor, *field: Tensor) -> Tensor:
        messages, grid = _copy(messages), messages.shape[:3]
        trail = messages.new_empty(grid.numel() * 4 * 6) if any(ctx.needs_input_grad) else None
        launch(_sweep, grid[0], _flat(*field), messages.view(-1), trail, *grid[1:])
        ctx.save_for_backward(messages, trail, *field)
        return messages

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        messages, trail, *field = ctx.saved_tensors
        d_messages = _copy(grad)
        d_evidence, *d_edges = (values.new_zeros(values.shape) for values in field)
        grads = _flat(d_evidence, d_messages, *d_edges)
        messages, (images, *size) = _copy(messages).view(-1), grad.shape[:3]
        launch(_unsweep, images, _flat(*field), messages, trail, grads, *size)
        return d_messages, d_evidence, *d_edges


def sweep(
    evidence: Tensor, messages: Tensor, weight: Tensor, difference: Tensor, damping: Tensor
) -> Tensor:
    """See `splatdepth.ops.propagation.sweep`. Tensors on another device are copied."""
    here = (values.cpu() for values in (messages, evidence, weight, difference, damping))
    return _Sweep.apply(*here).to(messages.device)
