"""Belief propagation between what is known of depth and a neural depth field's answer.

The field is a data term at every pixel, and its slopes and steps are what the edges expect.
"""

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.models.blocks.belief_propagation import colour_contrast, data_term
from splatdepth.models.monocular.settings import InpaintingSettings
from splatdepth.ops.propagation import sweep

Maps = Float[Tensor, "view 1 h w"]


def inpaint(
    field: Maps,
    known: Float[Tensor, "view term h w"],
    precision: Float[Tensor, "view term h w"],
    photos: Float[Tensor, "view 3 h w"],
    settings: InpaintingSettings,
) -> Maps:
    """All in nearness. It solves for the departure from the field, which edges keep even."""
    evidence = data_term(known - field, precision) + field.new_tensor([0, 1])
    steps = colour_contrast(field)
    weakening = settings.colour * colour_contrast(photos) + settings.step * steps
    edges = settings.edge * (-weakening).exp() + 1e-4
    messages, even = edges.new_zeros(*evidence.shape, 8), torch.zeros_like(edges)
    for _ in range(settings.rounds):
        messages = sweep(evidence, messages, edges, even, even[..., :4])
    information, weight = (evidence + messages.sum(-1))[:, None].unbind(-1)
    return field + information / weight
