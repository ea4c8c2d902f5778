"""Photos as networks take them."""

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.constants import constant
from splatdepth.geometry.filters import blur
from splatdepth.models.blocks.layers import stack_cues

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalise_photo(images: Float[Tensor, "view 3 h w"]) -> Float[Tensor, "view 4 h w"]:
    """For our networks: centred colour, and local contrast, which ignores exposure."""
    grey = images.mean(1, keepdim=True)
    detail = grey - blur(grey, 2)
    contrast = detail * torch.rsqrt(blur(detail.square(), 2) + 1e-4)
    return stack_cues((images - 0.45) * 4, contrast)


def standardise(images: Float[Tensor, "view 3 h w"]) -> Float[Tensor, "view 3 h w"]:
    """For published networks, which were trained on ImageNet's statistics."""
    mean, deviation = constant(_IMAGENET, images)[..., None, None]
    return (images - mean) / deviation
