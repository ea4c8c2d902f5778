"""The loop: draw one view, compare, and step."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.photometry import psnr
from splatdepth.models.monocular.budget import Budget
from splatdepth.ops.rasterise import rasterise
from splatdepth.progress import track
from splatdepth.reconstruction.fit.corrections import Exposures, Poses
from splatdepth.reconstruction.fit.free import FreeGaussians
from splatdepth.reconstruction.fit.settings import FitSettings, MoveSettings
from splatdepth.reconstruction.fit.targets import Targets
from splatdepth.reconstruction.placing import Placed
from splatdepth.reconstruction.survey import Survey
from splatdepth.rendering.footprints import footprints, widened

Watcher = Callable[[Gaussians], object]
_NEAR = 0.02  # of the typical distance
_TIMED_STEPS, _WATCH_SECONDS, _SHARE_OF_TIME = (4, 16), 2, 0.95

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitted:
    gaussians: Gaussians
    cameras: Cameras
    """With their poses corrected."""


class Fit:
    def __init__(self, gaussians: Gaussians, targets: Targets, settings: FitSettings) -> None:
        self.settings, self.cameras = settings, targets.views.cameras
        height, width = self.cameras.size_within(settings.pixels, 1)
        self.full = targets.resized(height, width).to(gaussians.means.device)
        self.half = self.full.resized(height // 2, width // 2) if settings.half_size else self.full
        cameras = self.full.views.cameras
        self.free = FreeGaussians.of(
            gaussians, footprints(gaussians.means, cameras), settings.degree
        )
        self.first_count = len(gaussians)
        self.distance = self.free.footprints.median().item() * cameras.focal_lengths.mean().item()
        self.exposures = Exposures(self.full.views, settings.exposure)
        self.poses = Poses(cameras, self.distance, settings.poses)
        self.psnr = gaussians.means.new_zeros(())

    def step(self, number: int, view: int, done: float) -> None:
        """`done` is the share of the schedule that has passed."""
        settings = self.settings
        targets = self.half if done < settings.half_size else self.full
        camera = self.poses.corrected(targets.views.cameras, [view])
        photo = self.exposures.corrected(targets.views, view)
        gaussians, pixels = self.free.gaussians(), self.full.views.images[0, 0].numel()
        leaves = [values.detach().requires_grad_() for values in vars(gaussians).values()]
        with torch.enable_grad():
            drawn = rasterise(Gaussians(*leaves), camera, _NEAR * self.distance, inverse_depth=True)
            loss = targets.loss(view, drawn, photo, done, settings.loss) * pixels
            grads = Gaussians(*torch.autograd.grad(loss, leaves))
        picture = targets.picture(drawn.detach())
        sample = psnr(picture[:, ::4, ::4], photo[:, ::4, ::4])
        self.psnr = self.psnr.lerp(sample, max(1 / (number + 1), 0.05))
        self.exposures.learn(targets.views, view, picture)
        if settings.poses.rate and done > settings.poses.start and not self.poses.settled[view]:
            offsets = gaussians.means - camera.positions.to(gaussians.means)
            self.poses.learn(view, offsets, grads.means, done)
        self.free.step(gaussians, grads, settings.rates(number, done), settings)
        if moves := settings.moves:
            self._move(number, done, moves)

    def _move(self, number: int, done: float, moves: MoveSettings) -> None:
        if number % moves.every or not number:
            return
        self.free.shorten(self.settings.longest)
        places = self.full.views.cameras.positions
        self.free.keep_clear(places, moves.clear_within * self.distance, moves.widest_there)
        if number >= len(self.cameras) and done < moves.until:  # once every photo has had its say
            growth = (self.settings.gaussians - self.first_count) * min(done / moves.grown_by, 1)
            count = self.first_count + round(growth)
            self.free = self.free.moved_to_the_error(count, self.settings.faint, moves)

    def result(self) -> Fitted:
        """A copy, which later steps leave alone."""
        gaussians, cameras = self.free.gaussians(), self.full.views.cameras
        gaussians = gaussians[gaussians.opacities > self.settings.faint]
        if self.cameras.width > cameras.width:
            pixels = footprints(gaussians.means, cameras)
            gaussians = widened(gaussians, pixels, self.cameras.width / cameras.width, least=0)
        return Fitted(gaussians, self.poses.corrected(self.cameras, list(range(len(cameras)))))


def _shuffled(count: int) -> Iterator[int]:
    random = torch.Generator().manual_seed(0)
    while True:
        yield from torch.randperm(count, generator=random).tolist()


def fit_to_photos(
    placed: Placed,
    survey: Survey,
    settings: FitSettings | None,
    budget: Budget,
    watch: Watcher | None = None,
) -> Fitted:
    """`watch` is shown the Gaussians every few seconds, and once more if the fit is interrupted."""
    if settings is None:
        return Fitted(placed.gaussians, survey.views.cameras)
    matched = dict(zip(survey.keys, survey.plan.at_photos(placed.maps), strict=True))
    fit = Fit(placed.gaussians, Targets(survey.views, matched, survey.blank), settings)
    until, began = _SHARE_OF_TIME if settings.on_the_clock else math.inf, []
    bar, watched = track(budget.progress(settings.steps, until), "fitting", settings.steps), 0.0
    try:
        for number, (done, view) in enumerate(zip(bar, _shuffled(len(survey.views)), strict=False)):
            if watch and time.monotonic() - watched > _WATCH_SECONDS:
                watch(fit.result().gaussians.translated(survey.origin))
                watched = time.monotonic()
            fit.step(number, view, done)
            if number in _TIMED_STEPS:
                began.append(time.monotonic())
            if number == _TIMED_STEPS[1]:
                seconds = settings.effort * (began[1] - began[0]) / (number - _TIMED_STEPS[0])
                _log.info("fitting to %d photos will take about %.0f s", len(survey.views), seconds)
            if number % 10 == 0 and not bar.disable:
                bar.set_postfix_str(f"{fit.psnr:.1f} dB", refresh=False)
    except KeyboardInterrupt:
        if watch:
            watch(fit.result().gaussians.translated(survey.origin))
        raise
    return fit.result()
