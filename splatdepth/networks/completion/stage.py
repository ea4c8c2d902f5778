"""One stage of GBPN: build a random field from the photo, and solve it."""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.filters import blur, fill, local_maximum, surface_slope
from splatdepth.networks.belief_propagation import (
    BeliefPropagation,
    Beliefs,
    EdgePrior,
    PropagationConfig,
    colour_contrast,
    confidence_logit,
    data_term,
    positive,
)
from splatdepth.networks.completion.construction import ConstructionNetwork, Pyramid
from splatdepth.networks.completion.plane_fit import PlaneFit
from splatdepth.networks.layers import convolution, per_pixel, squash, stack_cues, upsample

UNIT = 0.02  # a small difference of log depth


@dataclass(frozen=True)
class StageConfig:
    widths: tuple[int, ...]
    """Of the construction network, from the stage's own resolution down."""
    stride: int = 1
    """1 for the photo's resolution, or 2 for half of it."""
    attention_stride: int | None = 4
    """Levels this coarse and coarser use attention as well as convolution. None for no level."""
    sees_depth: bool = False
    """Whether the network sees the measurements, and adds data terms between them. The paper's
    does not."""
    plane_cells: tuple[int, ...] = ()
    """The cell size of each plane fit."""
    propagation: PropagationConfig | None = field(default_factory=PropagationConfig)
    """None is the paper's baseline: a regressed map, scaled and shifted to fit the measurements."""

    def __post_init__(self) -> None:
        if self.stride not in (1, 2) or (self.plane_cells and not self.sees_depth):
            raise ValueError("a stage's stride must be 1 or 2, and plane fits need sees_depth")


@dataclass(frozen=True)
class StageResult:
    beliefs: Beliefs
    """Over log depth."""
    confidence_logit: Float[Tensor, "view 1 h w"]
    pyramid: Pyramid


def fit_affine(
    relative: Float[Tensor, "view 1 h w"],
    measured: Float[Tensor, "view 1 h w"],
    weight: Float[Tensor, "view 1 h w"],
) -> Float[Tensor, "view 1 h w"]:
    def mean(values: Tensor) -> Tensor:
        return (values * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True)

    centred = relative - mean(relative)
    return mean(measured) + centred * mean(centred * measured) / (mean(centred.square()) + 1e-8)


class Stage(nn.Module):
    def __init__(self, config: StageConfig, photo_width: int, earlier: "Stage | None") -> None:
        super().__init__()
        self.config, width = config, config.widths[0]
        self.from_photo = convolution(photo_width, width, 2 + config.stride, stride=config.stride)
        cues = 3 * (config.sees_depth or bool(earlier)) + bool(earlier) + 4 * config.sees_depth
        self.from_cues = convolution(cues, width) if cues else None
        earlier_widths = earlier.construction.widths if earlier else {}
        self.construction: ConstructionNetwork = ConstructionNetwork(
            config.widths, config.stride, config.attention_stride, earlier_widths
        )
        self.planes = nn.ModuleList(PlaneFit(width, cell) for cell in config.plane_cells)
        self.head = convolution(width, 3 + 3 * config.sees_depth + len(self.planes), gain=0.1)
        self.continues = bool(earlier) and _same_graph(
            config, earlier.config if earlier else config
        )
        self.propagation = None
        if config.propagation:
            self.propagation = BeliefPropagation(
                width, config.propagation, continues=self.continues
            )

    def forward(
        self,
        photo: Float[Tensor, "view channel height width"],
        images: Float[Tensor, "view 3 height width"],
        measured: Float[Tensor, "view 1 height width"],
        known: Float[Tensor, "view 1 height width"],
        earlier: StageResult | None,
    ) -> StageResult:
        """`measured` is log depth where `known` is 1, and 0 elsewhere."""
        stride = self.config.stride
        if stride > 1:
            images, measured, share = (F.avg_pool2d(x, stride) for x in (images, measured, known))
            measured, known = measured / share.clamp(min=1e-3), share.sign()
        guess, rivals, slope = _first_guess(measured, known, earlier)

        cues = [guess, squash(surface_slope(guess) * (4 / UNIT))] if self.from_cues else []
        if earlier:
            cues.append(_resized(earlier.confidence_logit.detach(), guess).sigmoid() * 2 - 1)
        if self.config.sees_depth:
            nearby = guess if earlier else blur(guess, 2)
            cues += [
                2 * known,
                2 * known * squash((measured - nearby) / UNIT),
                squash((rivals - guess) / UNIT),
            ]
        hidden = self.from_photo(photo)
        if self.from_cues:
            hidden += self.from_cues(stack_cues(*cues))
        pyramid = self.construction(hidden.relu_(), earlier.pyramid if earlier else {})
        features = pyramid[stride].relu()
        residual, shift, trust, others = (
            self.head(features).float().contiguous().tensor_split([1, 2, 3], 1)
        )
        if self.propagation is None:
            return StageResult(
                Beliefs(fit_affine(shift, measured, known), positive(trust)), residual, pyramid
            )

        # With no network's say, the faintest pull towards the guess still keeps 0 / 0 away.
        means, logits = [guess], torch.full_like(guess, -12)
        if self.config.sees_depth:
            planes = [
                fit(features, images, measured.where(known > 0, guess), known)
                for fit in self.planes
            ]
            means = [guess + 4 * UNIT * shift, rivals, *(plane.value for plane in planes)]
            starts = [torch.full_like(guess, start) for start in (-2 if earlier else -6, -6, -6)]
            starts += [-6 - 0.5 * plane.log_variance.detach() for plane in planes]
            logits = 4 * (others / 2).tanh() + torch.cat(starts, 1)
            slope = planes[0].slope if planes else slope
        precision = torch.cat(
            [known * positive(3 + 5 * (trust / 3 + 0.2).tanh()), positive(logits)], 1
        )
        evidence = data_term(torch.cat([measured, *means], 1), precision)
        prior = EdgePrior(
            colour_contrast(images),
            guess.new_full((len(guess), 1, 1, 1), UNIT / 2),
            per_pixel(slope),
        )
        beliefs = self.propagation(
            features, evidence, prior, earlier.beliefs if earlier and self.continues else None
        )
        return StageResult(beliefs, confidence_logit(beliefs, residual), pyramid)


def _same_graph(a: StageConfig, b: StageConfig) -> bool:
    """Whether messages can be carried from one stage to the other."""
    if a.propagation is None or b.propagation is None:
        return False
    return (a.stride, a.propagation.non_local_edges) == (b.stride, b.propagation.non_local_edges)


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return maps if maps.shape[2:] == like.shape[2:] else upsample(maps, like.shape[2:])


def _first_guess(
    measured: Float[Tensor, "view 1 h w"],
    known: Float[Tensor, "view 1 h w"],
    earlier: StageResult | None,
) -> tuple[Float[Tensor, "view 1 h w"], Float[Tensor, "view 2 h w"], Float[Tensor, "view 2 h w"]]:
    """Log depth everywhere, the farthest and nearest values around each pixel, and the slope."""
    guess = earlier.beliefs.mean if earlier else fill(measured, 4 * known)
    fixed = guess.detach()
    rivals = local_maximum(torch.cat([fixed, -fixed], 1), 3 if earlier else 6)
    rivals[:, 1].neg_()
    slope = blur(surface_slope(fixed).clamp(-UNIT, UNIT), 1) * (guess.shape[3] / known.shape[3])
    return _resized(guess, known), _resized(rivals, known), _resized(slope, known) * bool(earlier)
