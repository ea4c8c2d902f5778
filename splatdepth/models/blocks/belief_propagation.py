"""Gaussian belief propagation on a random field whose edges a network lays out."""

import math
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.constants import constant
from splatdepth.models.blocks.bands import in_bands
from splatdepth.models.blocks.layers import as_maps, convolution, per_pixel, stack_cues
from splatdepth.ops.grid import NEIGHBOURS, STRAIGHT
from splatdepth.ops.propagation import pass_non_local, sweep, sweep_straight, widen

_ALL = tuple(range(len(NEIGHBOURS)))
_DIAGONAL = tuple(float(down != 0 and right != 0) for down, right in NEIGHBOURS)


@dataclass(frozen=True)
class PropagationConfig:
    rounds: int = 2
    non_local_edges: int = 2
    non_local_steps: int = 1
    """Parallel steps over the non-local edges, after each round's sweeps."""
    diagonals: bool = True
    """8 neighbours rather than 4."""
    dynamic: bool = True
    """New edges for every round. Otherwise all rounds share one field."""

    @property
    def neighbours(self) -> tuple[int, ...]:
        """Which of `NEIGHBOURS` have an edge, in the order that edges and messages are stored."""
        return _ALL if self.diagonals else STRAIGHT


@dataclass(frozen=True)
class EdgePrior:
    """What is known about the edges before the network has its say."""

    contrast: Float[Tensor, "view h w neighbour"]
    """The colour difference across each local edge."""
    unit: Float[Tensor, "view #h #w 1"]
    """The size of a small difference between neighbours."""
    slope: Float[Tensor, "view h w 2"]
    """The expected change per pixel, rightwards and downwards."""


def positive(logits: Float[Tensor, "*any"]) -> Float[Tensor, "*any"]:
    """Precisions span many orders of magnitude, but no more than float32 sums can hold."""
    return F.hardtanh(logits, -12, 8).exp()


def data_term(
    mean: Float[Tensor, "view term h w"], precision: Float[Tensor, "view term h w"]
) -> Float[Tensor, "view h w 2"]:
    """The product of several Gaussians at each pixel, in information form."""
    return torch.stack([(mean * precision).sum(1), precision.sum(1)], -1)


def colour_contrast(
    images: Float[Tensor, "view colour h w"], neighbours: tuple[int, ...] = _ALL
) -> Float[Tensor, "view h w neighbour"]:
    """The distance in colour from each pixel to its neighbours."""
    return per_pixel(in_bands(partial(_contrast, neighbours), images, reach=1)[0])


def _contrast(neighbours: tuple[int, ...], images: Tensor) -> list[Tensor]:
    padded, planes = F.pad(images, (2, 2, 2, 2), mode="replicate"), {}

    def moved(maps: Tensor, down: int, right: int) -> Tensor:
        """Less a border of one pixel."""
        return maps[..., 1 + down : down - 1 or None, 1 + right : right - 1 or None]

    for k in (k for k in neighbours if k < 4):  # their opposites are the same edges, moved
        change = moved(padded, *NEIGHBOURS[k]) - moved(padded, 0, 0)
        distance = (change * change).sum(1).clamp(min=1e-5).sqrt()
        planes[k], planes[7 - k] = moved(distance, 0, 0), moved(distance, *NEIGHBOURS[7 - k])
    return [stack_cues(*(planes[k][:, None] for k in neighbours))]


def _some_outputs(layer: nn.Module, features: Tensor, used: Tensor) -> Float[Tensor, "view h w _"]:
    weight, bias = (values.index_select(0, used) for values in layer.parameters())
    return per_pixel(F.conv2d(features, weight, bias))


class LocalEdges(nn.Module):
    """One round's weights, expected differences and damping, towards the given neighbours."""

    def __init__(self, width: int, *, damped: bool, neighbours: tuple[int, ...]) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.weight = convolution(width, 8, 1, gain=0.1)
        self.difference = convolution(width, 8, 1, gain=0.01)
        self.damping = convolution(width, 4, 1, gain=0.1) if damped else None
        self.edge_stop = nn.Parameter(torch.ones(()))
        self.follow_slope = nn.Parameter(-torch.tensor(NEIGHBOURS).flip(1).T.float())
        # Diagonal edges close short loops, which count evidence twice, so they start weak.
        self.weight.bias = nn.Parameter(1 - 4 * torch.tensor(_DIAGONAL))

    def forward(
        self, features: Float[Tensor, "view width h w"], prior: EdgePrior
    ) -> tuple[
        Float[Tensor, "view h w neighbour"],
        Float[Tensor, "view h w neighbour"],
        Float[Tensor, "view h w 4"] | None,
    ]:
        edges = in_bands(self._edges, features, *map(as_maps, vars(prior).values()))
        weight, difference, *damping = map(per_pixel, edges)
        return weight, difference, damping[0] if damping else None

    def _edges(self, features: Tensor, *prior: Tensor) -> list[Tensor]:
        contrast, unit, slope = map(per_pixel, prior)
        used = constant(self.neighbours, features, torch.int64)
        logits, change = (_some_outputs(x, features, used) for x in (self.weight, self.difference))
        weight = positive(logits.addcmul(contrast, -12 * self.edge_stop))
        difference = (slope @ self.follow_slope.index_select(1, used)).addcmul(change, unit)
        damping = [(self.damping(features) - 1).sigmoid()] if self.damping else []
        return [as_maps(weight), as_maps(difference), *damping]


class NonLocalEdges(nn.Module):
    """One round's one-way edges from learned offsets. They start on a ring around the pixel."""

    def __init__(self, width: int, count: int, turn: float) -> None:
        super().__init__()
        self.head = convolution(width, 5 * count, 1, gain=0.05)
        angles = 2 * math.pi * (torch.arange(count) + turn) / count
        start = [0.8 * angles.cos(), 0.8 * angles.sin(), *torch.tensor([[-3.0], [0], [-1]])]
        self.head.bias = nn.Parameter(torch.stack(torch.broadcast_tensors(*start), 1).flatten())

    def forward(
        self, features: Float[Tensor, "view width h w"], prior: EdgePrior
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The offset, weight, difference and damping of each edge."""
        edges = per_pixel(self.head(features)).unflatten(3, (-1, 5))
        offset, (weight, difference, damping) = 4 * edges[..., :2], edges[..., 2:].unbind(-1)
        planar = offset[..., 0] * prior.slope[..., :1] + offset[..., 1] * prior.slope[..., 1:]
        return offset, positive(weight), difference * prior.unit - planar, damping.sigmoid()


@dataclass(frozen=True)
class Beliefs:
    """Each pixel's Gaussian, and the messages that a later stage may go on from."""

    mean: Float[Tensor, "view 1 h w"]
    precision: Float[Tensor, "view 1 h w"]
    local: Float[Tensor, "view h w 2 neighbour"] | None = None
    non_local: Float[Tensor, "view h w 2 edge"] | None = None


class BeliefPropagation(nn.Module):
    """Rounds of four serial sweeps and then parallel non-local steps.

    First messages are undamped, since there is nothing to damp them with.
    """

    def __init__(self, width: int, config: PropagationConfig, *, continues: bool = False) -> None:
        """`continues` says that it will be handed an earlier stage's messages."""
        super().__init__()
        self.config = config
        fields = range(config.rounds if config.dynamic else 1)
        self.local = nn.ModuleList(
            LocalEdges(
                width,
                damped=index > 0 or continues or not config.dynamic,
                neighbours=config.neighbours,
            )
            for index in fields
        )
        self.non_local = nn.ModuleList(
            NonLocalEdges(width, config.non_local_edges, turn=index / config.rounds)
            for index in fields
            if config.non_local_edges
        )

    def forward(
        self,
        features: Float[Tensor, "view width h w"],
        evidence: Float[Tensor, "view h w 2"],
        prior: EdgePrior,
        earlier: Beliefs | None = None,
    ) -> Beliefs:
        local, non_local = (earlier.local, earlier.non_local) if earlier else (None, None)
        if local is not None and local.shape[-1] != len(self.config.neighbours):
            straight = constant(STRAIGHT, local, torch.int64)
            local = widen(local, 0) if self.config.diagonals else local.index_select(-1, straight)
        belief = heard = evidence if non_local is None else evidence + non_local.sum(-1)
        pass_on = sweep if self.config.diagonals else sweep_straight
        for index in range(self.config.rounds):
            weight, difference, damping = self.local[index % len(self.local)](features, prior)
            if local is None:
                local = weight.new_zeros(()).expand(*evidence.shape, weight.shape[3])
                damping = weight.new_zeros(*weight.shape[:3], 4)
            local = pass_on(heard, local, weight, difference, damping)
            if not self.non_local and index < self.config.rounds - 1:
                continue
            nearby = local.sum(-1)
            belief = heard + nearby
            if not self.non_local:
                continue
            *links, damping = self.non_local[index % len(self.local)](features, prior)
            for _ in range(self.config.non_local_steps):
                fresh = pass_non_local(belief, *links)
                non_local = (
                    fresh if non_local is None else fresh.lerp(non_local, damping[..., None, :])
                )
                heard = evidence + non_local.sum(-1)
                belief = heard + nearby
        information, precision = belief[:, None].unbind(-1)
        precision = precision.clamp(min=1e-12)
        return Beliefs(information / precision, precision, local, non_local)


def confidence_logit(
    beliefs: Beliefs, residual: Float[Tensor, "view 1 h w"]
) -> Float[Tensor, "view 1 h w"]:
    """On a graph with loops the precision ranks errors but is no variance, so it is corrected."""
    return 2 * residual + 0.3 * beliefs.precision.detach().log()
