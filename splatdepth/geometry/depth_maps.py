"""Every view's depth, as it passes from matching to the field and on to the Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.cameras import take


@dataclass(frozen=True)
class DepthMaps:
    inverse_depth: Float[Tensor, "view 1 h w"]
    confidence_logit: Float[Tensor, "view 1 h w"]
    """The log odds that a depth is right to a pixel of parallax."""
    context: tuple[Float[Tensor, "view _ _ _"], ...] = ()
    """Any features that the model wants back when it makes Gaussians."""

    @property
    def confidence(self) -> Float[Tensor, "view 1 h w"]:
        return self.confidence_logit.sigmoid()

    def __getitem__(self, views: Sequence[int] | slice) -> Self:
        inverse_depth, logit, *context = (
            maps[views] if isinstance(views, slice) else take(maps, list(views))
            for maps in (self.inverse_depth, self.confidence_logit, *self.context)
        )
        return type(self)(inverse_depth, logit, tuple(context))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        fields = ((part.inverse_depth, part.confidence_logit, *part.context) for part in parts)
        inverse_depth, logit, *context = map(torch.cat, zip(*fields, strict=True))
        return cls(inverse_depth, logit, tuple(context))
