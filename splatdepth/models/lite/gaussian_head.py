"""Everything about a pixel's Gaussian that its depth does not settle."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from einops import einsum, rearrange
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import blur, fill, surface_slope
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.unprojection import linear_harmonics, pixel_width, surface_discs, unproject
from splatdepth.models.blocks.agreement import cross_view_agreement
from splatdepth.models.blocks.bands import in_bands
from splatdepth.models.blocks.focused import GaussianFocusedModule
from splatdepth.models.blocks.layers import (
    LEAK,
    Residual,
    as_maps,
    convolution,
    rectified,
    rectify,
    squash,
    stack_cues,
)
from splatdepth.models.blocks.precision import tolerates_bfloat16
from splatdepth.ops.maps import add_enlarged

MIN_TURN = 0.15
"""Radians. Views closer than this say little about colour from elsewhere, so it is damped."""
_CUES = 16
_OUTPUTS = (1, 3, 1, 3, 1, 3)  # opacity, scales, depth, colour, sharpening, change with direction


@dataclass(frozen=True)
class HeadConfig:
    width: int = 16
    focused_width: int = 32
    window: int = 8
    keep: tuple[int, ...] = (32, 16)
    least_width: float = 0.0
    """The smallest deviation of a Gaussian, in pixels."""
    detail_width: int = 0
    """Of a branch at half size, which also moves Gaussians sideways. 0 for none."""


def _viewing_directions(depth: Float[Tensor, "view 1 h w"], rig: Rig) -> tuple[Tensor, Tensor]:
    """In the world: each point's direction, and the gradient that is 1 at its nearest neighbour."""
    points = rig.rays * depth
    own, other = (
        x * x.square().sum(1, keepdim=True).rsqrt()
        for x in (points, points - rig.baselines[:, 0, :, None, None])
    )
    turn = other - own
    gradient = turn / (turn.square().sum(1, keepdim=True) + MIN_TURN**2)
    rotations = rig.cameras.rotations.float()
    own, gradient = (einsum(rotations, x, "v i j, v j h w -> v i h w") for x in (own, gradient))
    return own, gradient


class DetailBranch(nn.Module):
    """Sees further than the stem's 3 x 3 pixels, and finer than the tokens."""

    def __init__(self, fine: int, width: int, coarse: int) -> None:
        super().__init__()
        self.down = convolution(fine, width, 4, stride=2)
        self.from_cues = convolution(6, width, gain=0.5)
        self.from_tokens = convolution(coarse, width, 1, gain=0.3)
        self.body = Residual(width)
        self.up = convolution(width, 4 * fine, 1, gain=0.05)

    @tolerates_bfloat16
    def forward(
        self,
        fine: Float[Tensor, "view fine height width"],
        cues: Float[Tensor, "view 6 h w"],
        tokens: Float[Tensor, "view coarse _ _"],
    ) -> Float[Tensor, "view fine height width"]:
        half = self.down(fine).add_(self.from_cues(cues))
        half = add_enlarged(half, self.from_tokens(tokens), leak=LEAK)
        # A pixel shuffle. Reordering the weights lets it copy whole pixels.
        weight, bias = (
            rearrange(x, "(c ab) ... -> (ab c) ...", ab=4) for x in self.up.parameters()
        )
        blocks = F.conv2d(rectify(self.body(half)), weight, bias)
        return as_maps(rearrange(blocks, "v (a b c) h w -> v (h a) (w b) c", a=2, b=2))


def _wider_cues(
    images: Float[Tensor, "view 3 height width"], contrast: Tensor, shared: Tensor
) -> Float[Tensor, "view 6 h w"]:
    """Colour, and how the neighbour's exposure differs, carried on to what it does not see."""
    images, contrast, shared = (F.avg_pool2d(x, 2) for x in (images, contrast * shared, shared))
    exposure = fill(contrast / (shared + 1e-4), shared / 8 + 1e-6)
    return stack_cues(4 * images - 2, squash(20 * exposure))


class GaussianHead(nn.Module):
    """Starts from translucent discs of the pixels' own colour, and learns to depart from them."""

    def __init__(self, config: HeadConfig, coarse_width: int) -> None:
        super().__init__()
        self.least_width = config.least_width
        self.stem = rectified(_CUES, config.width)
        self.to_tokens = convolution(config.width, config.focused_width, 4, stride=4)
        self.to_tokens.padding = (0, 0)
        self.from_depth = convolution(coarse_width, config.focused_width, 1, gain=0.3)
        self.focused = GaussianFocusedModule(config.focused_width, config.window, config.keep)
        self.from_tokens = convolution(config.focused_width, config.width, gain=0.5)
        self.detail = None
        if config.detail_width:
            self.detail = DetailBranch(config.width, config.detail_width, config.focused_width)
        self.head = convolution(config.width, sum(_OUTPUTS) + 2 * bool(self.detail), gain=0.02)

    def _predict(self, cues: list[Tensor], wider: Tensor | None, coarse: Tensor) -> Tensor:
        """All that is learned, as `_OUTPUTS` and then any sideways move."""
        (fine,) = in_bands(lambda *band: [self.stem(stack_cues(*band))], *cues, reach=1)
        tokens = self.focused(self.to_tokens(fine) + self.from_depth(coarse))
        if self.detail:
            fine = self.detail(fine, wider, tokens).add_(fine)
        fine = add_enlarged(fine, self.from_tokens(tokens), 4, LEAK)
        return in_bands(lambda band: [self.head(band).contiguous()], fine, reach=1)[0]

    def forward(
        self,
        images: Float[Tensor, "view 3 h w"],
        maps: DepthMaps,
        rig: Rig,
    ) -> Gaussians:
        """Gradients reach the depth only by way of where the Gaussians are placed."""
        inverse_depth = maps.inverse_depth.detach()
        confidence = maps.confidence_logit.detach().sigmoid()
        step = rig.pixel_step(inverse_depth)
        agreement = cross_view_agreement(
            inverse_depth, step, torch.cat([confidence, images], 1), rig
        )
        contrast = (agreement.there[:, 1:] - images) * agreement.seen
        detail = images - blur(images, 1)
        cues = [
            5 * detail,
            squash(8 * contrast),
            2 * confidence - 1,
            agreement.there[:, :1],
            agreement.seen,
            squash(agreement.gap),
            3 * agreement.log_distance,
            squash((inverse_depth - blur(inverse_depth, 1)) / step * 4),
            squash(surface_slope(inverse_depth) / step * 4).abs(),
            squash(inverse_depth / step) / 3,
            4 * images.mean(1, keepdim=True) - 2,
        ]
        shared = confidence * agreement.there[:, :1] / (1 + agreement.gap.square())
        wider = _wider_cues(images, contrast, shared) if self.detail else None
        outputs = self._predict(cues, wider, maps.context[0].detach())
        sizes = [*_OUTPUTS, outputs.shape[1] - sum(_OUTPUTS)]
        opacity, scales, nudge, tint, sharpen, change, sideways = outputs.split(sizes, 1)

        rays = rig.rays
        if self.detail:
            focal = rig.cameras.focal_lengths.float()[..., None, None]
            rays = rays + F.pad(sideways / focal, (0, 0, 0, 0, 0, 1))
        depth = 1 / torch.addcmul(maps.inverse_depth, nudge, step).maximum(inverse_depth / 2)
        wxyz, stretch = surface_discs(inverse_depth, rig.cameras)
        shape = torch.cat([stretch, torch.ones_like(stretch), torch.full_like(stretch, 0.5)], 1)
        widths = 0.45 * shape * F.hardtanh(scales, -2, 2).exp()
        if self.least_width:  # a soft floor, under which gradients still flow
            widths = (widths.square().square() + self.least_width**4).sqrt().sqrt()
        colour = images + 0.1 * tint + detail * (0.5 + sharpen)
        return unproject(
            rig.cameras,
            rays * depth,
            wxyz=wxyz,
            scales=widths * pixel_width(depth, rig.cameras),
            opacities=(2 * opacity).sigmoid(),
            harmonics=linear_harmonics(
                colour, 0.2 * change, *_viewing_directions(1 / inverse_depth, rig)
            ),
        )
