"""Each pixel's chance of being within 5% of the truth.

The network's own confidence only ranks absolute errors. A logistic regression, whose coefficients
are kept with the weights, turns it and a few other signs of trouble into that chance.
"""

from functools import partial

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.completion.propagation import Propagated
from splatdepth.geometry.filters import blur, fill, local_maximum
from splatdepth.models.blocks.bands import in_bands
from splatdepth.models.blocks.layers import squash, upsample
from splatdepth.models.completion.gbpn import typical_depth

TOLERANCE = 0.05


def _in_tolerances(difference: Tensor) -> Tensor:
    return (difference.abs() / TOLERANCE + 0.1).log()


def _detail(maps: Tensor) -> Tensor:
    return (maps - blur(maps, 1)).abs()


def signs_of_trouble(dense: Propagated) -> list[Float[Tensor, "view 1 h w"]]:
    """The first is always 1. None depends on the unit of length."""
    first, last, known = dense.answers[0], dense.answers[-1], dense.measured > 0
    depth = (last.depth / typical_depth(dense.measured)).log()
    measured = (dense.measured / typical_depth(dense.measured)).where(known, 1).log()
    rows, columns = (torch.arange(side, device=depth.device) for side in depth.shape[2:])
    place = torch.stack(torch.meshgrid(rows, columns, indexing="ij")).expand(len(depth), -1, -1, -1)
    around = fill(torch.cat([measured, measured.square(), place], 1), 4.0 * known)
    mean, square, centre = around.split([1, 1, 2], 1)
    near = local_maximum(torch.cat([depth, -depth], 1), 1)
    cells = F.avg_pool2d(known.float(), 8, ceil_mode=True, count_include_pad=False)
    density = upsample(blur(cells, 2), depth.shape[2:], 8)
    offset = centre - place
    return [
        torch.ones_like(depth),
        squash(last.confidence_logit),
        squash(depth),
        (density + 1e-3).log() / 2 + 2,
        # A trail between two surfaces, and an edge that may be misplaced.
        _in_tolerances(near.sum(1, keepdim=True)),
        _in_tolerances(local_maximum(near, 3).sum(1, keepdim=True)),
        # A bend here, and bends all around. Distant ground is as steep as a trail, but has none.
        _in_tolerances(depth - blur(depth, 2)),
        _in_tolerances(4 * blur(_detail(depth), 4)),
        _in_tolerances((last.depth / first.depth).log()),
        _in_tolerances(depth - mean),
        _in_tolerances((square - mean.square()).clamp(min=1e-4).sqrt()),
        # All measurements lie to one side. If they lie below, this may be the sky.
        (offset.square().sum(1, keepdim=True) + 1).log() / 2,
        squash(offset[:, :1]) / 2,
        (blur(_detail(dense.photo.mean(1, keepdim=True)), 2) + 0.003).log() + 4,
    ]


def _quadratic(form: Float[Tensor, "sign sign"], *signs: Tensor) -> list[Tensor]:
    joined = torch.cat(signs, 1).flatten(2)
    return [(form.expand(len(joined), -1, -1) @ joined * joined).sum(1).view_as(signs[0])]


def confidence(
    dense: Propagated, calibration: tuple[tuple[float, ...], ...]
) -> Float[Tensor, "view 1 height width"]:
    """`calibration` is a quadratic form in the signs. Without one, the network's own confidence."""
    logit = dense.answers[-1].confidence_logit
    if calibration:
        form = logit.new_tensor(calibration)
        (logit,) = in_bands(partial(_quadratic, form), *signs_of_trouble(dense))
    return upsample(logit.sigmoid(), dense.depth.shape[2:], dense.reduction)
