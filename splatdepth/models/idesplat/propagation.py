"""Belief propagation on top of the released network's depth: the full system."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import blur, surface_slope
from splatdepth.models.blocks.agreement import cross_view_agreement
from splatdepth.models.blocks.belief_propagation import (
    BeliefPropagation,
    EdgePrior,
    PropagationConfig,
    colour_contrast,
    data_term,
    positive,
)
from splatdepth.models.blocks.layers import (
    UNet,
    convolution,
    per_pixel,
    rectify,
    resize_corners,
    squash,
    stack_cues,
)

_WIDTHS = (32, 48, 64, 96)


class PropagationStage(nn.Module):
    """A gate that starts at zero leaves a released checkpoint's output unchanged at first."""

    def __init__(self, config: PropagationConfig) -> None:
        super().__init__()
        self.from_cues = convolution(4, _WIDTHS[0])
        self.body = UNet(_WIDTHS)
        self.trust = convolution(_WIDTHS[0], 1, gain=0.1)
        self.propagation = BeliefPropagation(_WIDTHS[0], config)
        self.gate = convolution(_WIDTHS[0], 1, gain=0)

    def forward(
        self,
        features: Float[Tensor, "view 32 _ _"],
        inverse_depth: Float[Tensor, "view 1 h w"],
        confidence: Float[Tensor, "view 1 h w"],
        images: Float[Tensor, "view 3 h w"],
        rig: Rig,
    ) -> Float[Tensor, "view 1 h w"]:
        step = rig.pixel_step(inverse_depth)
        agreement = cross_view_agreement(inverse_depth, step, confidence, rig)
        cues = stack_cues(confidence, agreement.seen, agreement.there, squash(agreement.gap))
        hidden = self.body(
            rectify(self.from_cues(cues) + resize_corners(features, images.shape[2:]))
        )
        sure = (confidence.detach() * agreement.seen / (1 + agreement.gap.square()) + 1e-2).log()
        evidence = data_term(inverse_depth, positive(self.trust(hidden) + sure))
        slope = per_pixel(blur(surface_slope(inverse_depth.detach()), 2))
        beliefs = self.propagation(
            hidden,
            evidence,
            EdgePrior(
                colour_contrast(images, self.propagation.config.neighbours),
                per_pixel(step) / 8,
                slope,
            ),
        )
        return torch.addcmul(inverse_depth, self.gate(hidden), beliefs.mean - inverse_depth)
