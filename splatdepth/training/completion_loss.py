"""Losses on a dense depth map and its confidence. The truth is 0 where it is unknown."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.constants import constant
from splatdepth.geometry.filters import fill
from splatdepth.models.completion.gbpn import DenseDepth, typical_depth

Depths = Float[Tensor, "frame 1 h w"]
TOLERANCE = 0.02  # of the typical depth: the expected error at which confidence is one half


def _mean(values: Depths, truth: Depths) -> Float[Tensor, " frame"]:
    valid = truth > 0
    return (values * valid).sum((1, 2, 3)) / valid.sum((1, 2, 3)).clamp(min=1)


def _weighed_by_confidence(cost: Depths, logit: Depths) -> Depths:
    """precision x cost - log precision, which is least where the precision is 1 / cost."""
    return logit.sigmoid() * cost + F.softplus(-logit)


def squared_loss(answer: DenseDepth, truth: Depths) -> Float[Tensor, ""]:
    return _mean((answer.depth - truth).square(), truth).mean()


def probabilistic_loss(answer: DenseDepth, truth: Depths, alpha: float) -> Float[Tensor, ""]:
    """GBPN's: squared and absolute error over the frame's largest, weighed by the precision."""
    error = (answer.depth - truth).abs() * (truth > 0)
    largest = error.detach().amax((2, 3), keepdim=True).clamp(min=1e-6)
    cost = (error.square() + alpha * error) / largest
    return _mean(_weighed_by_confidence(cost, answer.confidence_logit), truth).mean()


def error_ratios(answer: DenseDepth, sparse: Depths, truth: Depths) -> Float[Tensor, "2"]:
    """RMSE and MAE over those of plain interpolation, so that easy and hard frames count alike."""
    scale = typical_depth(sparse)

    def errors(depth: Depths) -> Tensor:
        error = (depth - truth).abs() / scale
        return torch.stack([(_mean(error.square(), truth) + 1e-8).sqrt(), _mean(error, truth)])

    floor = constant(((0.01,), (0.004,)), truth)
    return (errors(answer.depth) / (errors(fill(sparse, 4 * sparse.sign())) + floor)).mean(1)


def relative_loss(answer: DenseDepth, sparse: Depths, truth: Depths) -> Float[Tensor, ""]:
    """For frames of mixed scale and pattern. Low confidence does not excuse an error here."""
    error = (answer.depth.detach() - truth).abs() / (TOLERANCE * typical_depth(sparse))
    confidence = _mean(_weighed_by_confidence(1 + error, answer.confidence_logit), truth).mean()
    return error_ratios(answer, sparse, truth).sum() + 0.1 * confidence
