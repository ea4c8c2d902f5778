"""A photo and sparse or holed depth in, dense depth and confidence out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import numpy as np
import torch
from torch import Tensor, nn

from splatdepth.completion.confidence import confidence
from splatdepth.completion.field import refine_completion
from splatdepth.completion.inputs import Array, Observation, observe, observe_each
from splatdepth.completion.judging import judge_measurements
from splatdepth.completion.propagation import propagate
from splatdepth.completion.reduction import choose_reduction
from splatdepth.completion.settings import DEFAULTS, Settings
from splatdepth.devices import choose_device, has_bfloat16, plain_float32
from splatdepth.geometry.scans import Calibration
from splatdepth.models.blocks.precision import mixed_precision
from splatdepth.models.completion.gbpn import GBPN
from splatdepth.models.completion.judge import Judge, shipped_judge
from splatdepth.models.loading import prepare_model
from splatdepth.models.monocular.budget import Refinement

Calibrations = Calibration | str | Path


@dataclass(frozen=True)
class Completion[Map: (np.ndarray, Tensor)]:
    depth: Map
    """[height, width], in the unit of the input."""
    confidence: Map
    """[height, width]: the chance that the depth is within 5% of the truth."""
    overruled: Map
    """[height, width]: True where a measurement was judged wrong, and replaced."""


def complete_batch(
    seen: Observation,
    network: GBPN,
    judge: Judge,
    reduction: int,
    refinement: Refinement | None,
    settings: Settings,
) -> Completion[Tensor]:
    """The stages in order. The maps are [view, height, width]."""
    believed = judge_measurements(seen, judge, settings.judge) if settings.judge else seen
    dense = propagate(believed, network, reduction)
    depth, chance = dense.depth, confidence(dense, network.config.calibration)
    if refinement:
        depth = refine_completion(believed, dense, chance, network, refinement, settings.field)
    if settings.keep_measurements or (refinement and network.config.keeps_measurements):
        depth = seen.measured.where(believed.measured > 0, depth)
    overruled = (seen.measured > 0) & (believed.measured == 0)
    return Completion(depth[:, 0], chance[:, 0], overruled[:, 0])


@dataclass(frozen=True)
class Completer:
    """A network on its device, and the caller's choices."""

    network: GBPN
    device: torch.device
    refinement: Refinement | None
    settings: Settings

    @classmethod
    def prepare(
        cls,
        model: str | Path | nn.Module = "completion",
        refine: bool | Refinement = False,
        keep_measurements: bool = False,
        device: str | torch.device | None = None,
        settings: Settings = DEFAULTS,
    ) -> "Completer":
        chosen = choose_device(device)
        network = prepare_model(model, GBPN, chosen)
        if keep_measurements:
            settings = settings.keeping_measurements()
        if not network.config.keeps_measurements:  # as in the paper, it weighs them by itself
            settings = replace(settings, judge=None)
        return cls(network, chosen, Refinement() if refine is True else refine or None, settings)

    @property
    def batch_pixels(self) -> int:
        """The most in one batch, though a frame may have more. A refinement takes one frame."""
        sizes = self.settings.size
        return (
            0 if self.refinement else sizes.cpu_batch if self.device.type == "cpu" else sizes.batch
        )

    @plain_float32()
    @torch.no_grad()
    def __call__(self, frames: Sequence[Observation]) -> list[Completion[Tensor]]:
        results = []
        for batch, reduction in self._batches(frames):
            seen, judge = Observation.concatenate(batch).to(self.device), shipped_judge(self.device)
            with mixed_precision(self._suits_bfloat16(seen.measured[0].numel() // reduction**2)):
                maps = complete_batch(
                    seen, self.network, judge, reduction, self.refinement, self.settings
                )
            results += [Completion(*each) for each in zip(*vars(maps).values(), strict=True)]
        return results

    def _suits_bfloat16(self, pixels: int) -> bool:
        least = self.settings.size.bfloat16_from
        large = least is not None and pixels >= least
        return large and self.device.type == "cpu" and has_bfloat16(self.device)

    def _batches(self, frames: Iterable[Observation]) -> Iterator[tuple[list[Observation], int]]:
        """Runs of frames that share a size and a reduction."""
        gap, sizes = self.network.config.largest_gap, self.settings.size

        def kind(frame: Observation) -> tuple[torch.Size, int]:
            return frame.measured.shape, int(choose_reduction(frame.measured, gap, sizes))

        for (shape, reduction), alike in groupby(frames, kind):
            run = list(alike)
            count = max(self.batch_pixels // shape.numel(), 1)
            yield from ((run[at : at + count], reduction) for at in range(0, len(run), count))


def like(depth: Array, result: Completion[Tensor]) -> Completion[Any]:
    """As arrays if `depth` is one, and otherwise on its device."""
    if isinstance(depth, Tensor):
        return Completion(*(values.to(depth.device) for values in vars(result).values()))
    return Completion(*(values.numpy(force=True) for values in vars(result).values()))


class _Options(TypedDict, total=False):
    intrinsics: Array | Sequence[Array] | None
    calibration: Calibrations | Sequence[Calibrations] | None
    model: str | Path | nn.Module
    refine: bool | Refinement
    keep_measurements: bool
    device: str | torch.device | None
    settings: Settings


@overload
def complete[Map: (np.ndarray, Tensor)](
    image: Array, depth: Map, **options: Unpack[_Options]
) -> Completion[Map]: ...
@overload
def complete[Map: (np.ndarray, Tensor)](
    image: Sequence[Array], depth: Sequence[Map], **options: Unpack[_Options]
) -> list[Completion[Map]]: ...
@plain_float32()
def complete(
    image: Array | Sequence[Array],
    depth: Array | Sequence[Array],
    *,
    intrinsics: Array | Sequence[Array] | None = None,
    calibration: Calibrations | Sequence[Calibrations] | None = None,
    model: str | Path | nn.Module = "completion",
    refine: bool | Refinement = False,
    keep_measurements: bool = False,
    device: str | torch.device | None = None,
    settings: Settings = DEFAULTS,
) -> Completion[Any] | list[Completion[Any]]:
    """Fill in a depth map, in which 0, NaN and infinity mean missing.

    The answer is arrays if `depth` is an array, and otherwise tensors on its device. Lists of
    images and depths give a list, and run in batches.

    Args:
        intrinsics: The image's 3 x 3 matrix, which the shipped model does not need.
        calibration: Makes `depth` a LiDAR scan of [point, 3]. It is matrices, or KITTI's file.
        refine: Spends a few seconds on a neural depth field, which helps most in large gaps.
        keep_measurements: Believe them all, even those that the others contradict.
    """
    completer = Completer.prepare(model, refine, keep_measurements, device, settings)
    options = completer.network.config.rays, completer.settings.scan
    if not isinstance(depth, list | tuple):
        one: Any = image, depth, intrinsics, calibration, *options
        return like(one[1], completer([observe(*one)])[0])
    frames = observe_each(image, depth, intrinsics, calibration, *options)
    return list(map(like, depth, completer(frames)))
