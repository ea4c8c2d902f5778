"""How much of each pixel's Gaussian to keep, when many views show the same surfaces."""

import torch
from jaxtyping import Float, Int64
from torch import Tensor

from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.overlap import spread_out
from splatdepth.geometry.pairing import Pairing
from splatdepth.geometry.views import Views

WITNESSES = 10  # other views that a pixel is compared with
KEY_VIEWS = 32  # of more, the others add only what these do not show
SAME_SURFACE, IN_FRONT, ELSEWHERE = 0.03, 0.05, 0.15  # differences of log depth
OUTVOTED = 0.7  # the margin of confidence by which a floater must lose
COLOUR_TOLERANCE = 0.15


def choose_witnesses(
    views: Views, pairing: Pairing
) -> tuple[Int64[Tensor, "view witness"], Float[Tensor, " view"]]:
    """Each view's witnesses, most of them key views, and each view's precedence."""
    is_key = torch.zeros(len(views), dtype=torch.bool)
    is_key[spread_out(views.cameras, KEY_VIEWS)] = True
    cost = (pairing.cost + 3 * ~is_key).scatter(1, pairing.neighbours(WITNESSES // 3), -1e9)
    witnesses = Pairing(cost).neighbours(WITNESSES)
    return witnesses.to(views.images.device), (is_key + 1e-3).to(views.images.device)


def share_to_keep(
    maps: DepthMaps,
    views: Views,
    view: int,
    witnesses: Int64[Tensor, " witness"],
    precedence: Float[Tensor, " view"],
    layers: int,
) -> Float[Tensor, " pixel"]:
    """A factor on opacity, which falls as other photos show another colour where the pixel lands.

    It is 0 for a floater that other views see through, and for a surface that `layers` of them show
    better: with a surer depth, or with smaller pixels.
    """
    others, rig = witnesses.tolist(), Rig(views.cameras[view], witnesses[None], views.cameras)
    inverse_depth, own = maps.inverse_depth[[view]], maps.confidence_logit[view].sigmoid()
    xy, ratio = rig.follow(inverse_depth)
    theirs = (
        maps.inverse_depth[others],
        maps.confidence_logit[others].sigmoid(),
        views.images[others],
    )
    surface, confidence, colour = rig.sample(torch.cat(theirs, 1), xy)[0].split([1, 1, 3], 1)
    ahead = (inverse_depth / (surface * ratio[0])).log_()
    visible = rig.contains(xy)[0].permute(2, 0, 1)[:, None] & (ahead > -SAME_SURFACE)

    votes = (
        confidence * visible * ((ahead > IN_FRONT).float() - (ahead < SAME_SURFACE).float())
    ).sum(0)
    focal = views.cameras.focal_lengths.float().mean(1)
    merit = focal.square() * precedence
    advantage = (merit[others] / merit[view])[:, None, None, None] / ratio[0].square()
    copies = (visible & (ahead < ELSEWHERE) & (confidence * advantage > own)).sum(0)
    unlike = ((colour - views.images[view]).abs_().mean(1, keepdim=True) * visible).sum(0)
    share = (-(unlike / (visible.sum(0) + 1) / COLOUR_TOLERANCE).square()).exp()
    return (share * (votes < own + OUTVOTED) * (copies < layers)).flatten()
