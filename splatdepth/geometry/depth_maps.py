"""Every view's depth, as it passes from matching to refinement and on to the Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor


@dataclass(frozen=True)
class DepthMaps:
    inverse_depth: Float[Tensor, "view 1 h w"]
    confidence_logit: Float[Tensor, "view 1 h w"]
    context: Float[Tensor, "view width _ _"]
    """The first round's features, which tell the Gaussian head about the surroundings."""

    def __getitem__(self, views: Sequence[int] | slice) -> Self:
        return type(self)(*(maps[views] for maps in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))
