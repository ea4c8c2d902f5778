"""Direct supervision of each round, in pixels of parallax so that every scene counts alike."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.epipolar import Rig
from splatdepth.models.blocks.layers import per_pixel
from splatdepth.models.lite.propagation import DepthEstimate

UNSEEN_WEIGHT = 0.6  # of pixels that no neighbour has in its picture, whose depth is a guess


def _shrink(truth: Float[Tensor, "view 1 _ _"], stride: int) -> Float[Tensor, "view 1 h w"]:
    """The true value nearest each block's mean, since a mean across an edge is no surface."""
    if stride == 1:
        return truth
    blocks = F.pixel_unshuffle(truth, stride)
    nearest = (blocks - blocks.mean(1, keepdim=True)).abs().min(1, keepdim=True).indices
    return blocks.gather(1, nearest)


def _robust(error: Tensor) -> Tensor:
    return (0.3 + error).log() + 0.1 * error.clamp(max=30)


def round_loss(
    estimate: DepthEstimate, true_inverse_depth: Float[Tensor, "view 1 height width"], rig: Rig
) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
    """The loss, and the share of pixels that are right to a pixel at this resolution."""
    size = estimate.inverse_depth.shape[2:]
    stride, rig = true_inverse_depth.shape[2] // size[0], rig.resized(*size)
    truth = _shrink(true_inverse_depth, stride)
    step = rig.pixel_step(truth, stride)
    seen = rig.contains(rig.project(per_pixel(truth))[0]).any(3)[:, None, :, :, 0].float()

    offsets = (estimate.candidates.inverse_depth - per_pixel(truth)) / estimate.candidates.spacing
    closeness = (1 - offsets.abs()).clamp(min=0)
    target = closeness / closeness.sum(-1, keepdim=True).clamp(min=1)
    matching = -(target * estimate.log_probability).sum(-1)[:, None] * (0.25 + 0.75 * seen)

    error = (estimate.inverse_depth - truth).abs() / step
    matched = _robust((estimate.matched - truth).abs() / step) * seen
    depth = _robust(error) * (UNSEEN_WEIGHT + (1 - UNSEEN_WEIGHT) * seen)
    if estimate.guessed is not None:
        depth = depth + 0.5 * (1 + (estimate.guessed - truth).abs() / step).log()
    right = (error.detach() < 1).float()
    confidence = F.binary_cross_entropy_with_logits(estimate.confidence_logit, right)
    return torch.mean(0.5 * matching + 0.3 * matched + depth) + 0.3 * confidence, right.mean()
