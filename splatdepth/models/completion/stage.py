"""One stage of GBPN: build a random field from the photo, and solve it."""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.geometry.filters import blur, surface_slope
from splatdepth.models.blocks.bands import in_bands
from splatdepth.models.blocks.belief_propagation import (
    BeliefPropagation,
    Beliefs,
    EdgePrior,
    PropagationConfig,
    colour_contrast,
    confidence_logit,
    data_term,
    positive,
)
from splatdepth.models.blocks.layers import (
    LEAK,
    convolution,
    per_pixel,
    rectify,
    squash,
    stack_cues,
)
from splatdepth.models.completion.construction import ConstructionNetwork, Pyramid
from splatdepth.models.completion.guess import UNIT, Guess
from splatdepth.models.completion.plane_fit import PlaneFit, Planes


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
        self.continues = earlier is not None and _same_graph(config, earlier.config)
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
        if earlier:
            guess = Guess.from_earlier_stage(
                earlier.beliefs.mean, earlier.confidence_logit, known.shape[2:]
            )
        else:
            guess = Guess.from_measurements(measured, known)

        cues = self._cues(guess, measured, known) if self.from_cues else []
        (hidden,) = (
            self._stem(photo, *cues) if stride > 1 else in_bands(self._stem, photo, *cues, reach=1)
        )
        pyramid = self.construction(hidden, earlier.pyramid if earlier else {})
        del cues, hidden
        features = F.leaky_relu(pyramid[stride], LEAK)
        outputs = self.head(features).contiguous()
        residual, shift, trust, weights = outputs.tensor_split([1, 2, 3], 1)
        if self.propagation is None:
            fitted = Beliefs(fit_affine(shift, measured, known), positive(trust))
            return StageResult(fitted, residual, pyramid)

        filled = measured.where(known > 0, guess.log_depth)
        planes = [fit(features, images, filled, known) for fit in self.planes]
        evidence = data_term(measured, known * positive(3 + 5 * (trust / 3 + 0.2).tanh()))
        evidence += self._between_measurements(guess, planes, shift, weights)
        slope = per_pixel(planes[0].slope if planes else guess.slope)
        contrast = colour_contrast(images, self.propagation.config.neighbours)
        prior = EdgePrior(contrast, slope.new_full((len(slope), 1, 1, 1), UNIT / 2), slope)
        messages = earlier.beliefs if earlier and self.continues else None
        beliefs = self.propagation(features, evidence, prior, messages)
        return StageResult(beliefs, confidence_logit(beliefs, residual), pyramid)

    def _stem(self, photo: Tensor, *cues: Tensor) -> list[Float[Tensor, "view width h w"]]:
        hidden = self.from_photo(photo)
        return [
            rectify(hidden.add_(self.from_cues(stack_cues(*cues))) if self.from_cues else hidden)
        ]

    def _cues(
        self,
        guess: Guess,
        measured: Float[Tensor, "view 1 h w"],
        known: Float[Tensor, "view 1 h w"],
    ) -> list[Float[Tensor, "view _ h w"]]:
        log_depth = guess.log_depth
        cues = [log_depth, squash(surface_slope(log_depth) * (4 / UNIT))]
        if guess.confidence is not None:
            cues.append(2 * guess.confidence - 1)
        if self.config.sees_depth:
            # An interpolation passes through the measurements, so only its blur shows an outlier.
            expected = blur(log_depth, 2) if guess.confidence is None else log_depth
            surprise = squash((measured - expected) / UNIT)
            cues += [2 * known, 2 * known * surprise, squash((guess.rivals - log_depth) / UNIT)]
        return cues

    def _between_measurements(
        self,
        guess: Guess,
        planes: list[Planes],
        shift: Float[Tensor, "view 1 h w"],
        weights: Float[Tensor, "view term h w"],
    ) -> Float[Tensor, "view h w 2"]:
        """Data terms for every pixel. All start weak, and the network can raise each 50-fold."""
        log_depth = guess.log_depth
        if not self.config.sees_depth:  # the faintest pull, only to keep 0 / 0 away
            return data_term(log_depth, positive(torch.full_like(log_depth, -12)))
        means = [log_depth + 4 * UNIT * shift, guess.rivals, *(plane.value for plane in planes)]
        own = -6 if guess.confidence is None else -2
        starts = [torch.full_like(log_depth, own), torch.full_like(guess.rivals, -6)]
        starts += [-6 - 0.5 * plane.log_variance.detach() for plane in planes]
        return data_term(
            torch.cat(means, 1), positive(4 * (weights / 2).tanh() + torch.cat(starts, 1))
        )


def _same_graph(a: StageConfig, b: StageConfig) -> bool:
    """Whether messages can be carried from one stage to the other."""
    if a.propagation is None or b.propagation is None:
        return False
    return (a.stride, a.propagation.non_local_edges) == (b.stride, b.propagation.non_local_edges)
