"""Finding the views that cannot be right, and the mistakes that spoil a whole capture.

The evidence is keypoint matches, which owe nothing to the poses. Every view gets a glance, and
the few in doubt a closer look. A lack of evidence, as on a blank wall, counts against no view.
"""

import math
from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.intrinsics import intrinsics_fault
from splatdepth.geometry.views import Views
from splatdepth.reconstruction.evidence.appearance import AppearanceSettings, looks_unrelated
from splatdepth.reconstruction.evidence.fit import Fit, FitSettings
from splatdepth.reconstruction.evidence.keypoints import KeypointSettings
from splatdepth.reconstruction.evidence.mistakes import MistakeSettings, find_mistake
from splatdepth.reconstruction.evidence.partners import Partners
from splatdepth.reconstruction.evidence.trials import Look, Poses, Trials

_THUMBNAIL = 64  # pixels to a side


@dataclass(frozen=True)
class CheckSettings:
    glance: KeypointSettings = field(default=KeypointSettings(pixels=168**2, most=340))
    """For every view. It finds dozens of matches between photos 30 degrees apart."""
    closer_look: KeypointSettings = field(default=KeypointSettings(320**2, most=1000, scales=4))
    """For views in doubt, at about four times the cost."""
    most_doubted: int = 12
    """Views that get the closer look, and mistakes that are named. It bounds the cost."""
    fit: FitSettings = field(default=FitSettings())
    mistakes: MistakeSettings = field(default=MistakeSettings())
    appearance: AppearanceSettings = field(default=AppearanceSettings())
    suspicion: float = 1.4
    """What stands for `mistakes.clearer` at a glance, which sees less and decides nothing."""

    black: float = 0.04
    """A photo with nothing brighter was taken with the cap on, or never decoded."""
    flat: float = 1 / 255
    """The range of a picture of one colour. The barest wall has more shading than that."""


@dataclass(frozen=True)
class _Verdict:
    refusal: str | None = None
    left_out: dict[int, str] = field(default_factory=dict)


@torch.no_grad()
def judge_views(views: Views, settings: CheckSettings) -> dict[int, str]:
    """The views that cannot be right, each with the reason.

    Raises `InputError` if the capture is wrong as a whole, or if fewer than two views remain.
    """
    for view, matrix in enumerate(views.cameras.intrinsics.cpu()):
        if fault := intrinsics_fault(matrix, views.cameras.height, views.cameras.width):
            raise _refusal(views, f"the intrinsics of view {view} {fault}")
    thumbnails = _thumbnails(views)
    left_out = _blank_views(views, thumbnails, settings)
    if len(shown := [view for view in range(len(views)) if view not in left_out]) >= 2:
        poses = views.cameras.camera_to_world.cpu().double()
        verdict = _examine(views, thumbnails, poses, shown, settings)
        if verdict.refusal:
            raise _refusal(views, verdict.refusal)
        left_out = dict(sorted((left_out | verdict.left_out).items()))
    if len(views) - len(left_out) < 2:
        reasons = "; ".join(f"view {view}: {left_out[view]}" for view in list(left_out)[:3])
        raise _refusal(views, f"fewer than two views can be used ({reasons})")
    return left_out


def _refusal(views: Views, cause: str) -> InputError:
    source = f"{views.sources[0]}: " if views.sources else ""
    override = "If the views are right, pass --no-check (check=False)."
    return InputError(f"{source}{cause.removesuffix('.')}. {override}")


def _thumbnails(views: Views) -> Float[Tensor, "view 3 side side"]:
    """From a sample of the pixels, so that they cost the same at any size."""
    rows, columns = (max(1, side // (2 * _THUMBNAIL)) for side in views.images.shape[2:])
    samples = (image[:, ::rows, ::columns].cpu().float() for image in views.images)
    return torch.stack([F.adaptive_avg_pool2d(sample, _THUMBNAIL) for sample in samples])


def _blank_views(
    views: Views, thumbnails: Float[Tensor, "view 3 _ _"], settings: CheckSettings
) -> dict[int, str]:
    darkest, brightest = thumbnails.flatten(2).aminmax(dim=2)
    black = brightest.amax(1) < settings.black
    flat = (brightest - darkest).amax(1) < settings.flat
    return {
        view: "its photo is black" if black[view] else "its photo is all of one colour"
        for view in (black | flat).nonzero()[:, 0].tolist()
        if views.alpha is None or views.alpha[view].min() > 0  # or it rightly shows empty space
    }


def _examine(
    views: Views, thumbnails: Tensor, poses: Poses, shown: list[int], settings: CheckSettings
) -> _Verdict:
    partners = Partners.of(poses, thumbnails, shown)
    glance, pairs = Look(views, settings.glance), partners.for_a_glance()
    trials = glance.trials(pairs)
    if not (doubted := _doubted(trials, poses, partners.views, settings)):
        return _Verdict()
    again = [pair for pair in pairs if doubted.intersection(pair)]
    again += [pair for view in doubted for pair in partners.for_a_closer_look(view)]
    trials = trials[~trials.involve(doubted)] + Look(views, settings.closer_look).trials(again)

    unmatched = doubted.difference(trials.views.flatten().tolist())
    strangers = _strangers(unmatched, poses, partners, glance, trials.pairs(), settings)
    if len(trials) == 0:
        return _Verdict("the photos do not overlap" if strangers == doubted else None)
    verdict = _weigh(trials, poses, settings)
    heard = trials[~trials.involve(verdict.left_out)].pairs()
    passed = heard[Fit(heard, poses, settings.fit).passed]
    strangers |= {
        view
        for view in unmatched - strangers
        if looks_unrelated(view, views, thumbnails, passed, poses, settings.appearance)
    }
    reasons = dict.fromkeys(strangers, "its photo has nothing in common with its neighbours")
    return replace(verdict, left_out=verdict.left_out | reasons)


def _doubted(trials: Trials, poses: Poses, views: list[int], settings: CheckSettings) -> set[int]:
    """Those that a hasty verdict rests on, and then those that no match bears out."""
    hasty = replace(
        settings,
        fit=replace(settings.fit, convincing=0),
        mistakes=replace(settings.mistakes, clearer=settings.suspicion),
    )
    verdict, pairs = _weigh(trials, poses, hasty), trials.pairs()
    doubted = list(verdict.left_out)
    if verdict.refusal:
        widest = pairs.parallaxes(poses).median(1).values.argsort(descending=True, stable=True)
        doubted += pairs.views[widest].flatten().tolist()
    borne_out = set(pairs.views[Fit(pairs, poses, settings.fit).passed].flatten().tolist())
    doubted += [view for view in views if view not in borne_out]
    return set(list(dict.fromkeys(doubted))[: settings.most_doubted])


def _weigh(trials: Trials, poses: Poses, settings: CheckSettings) -> _Verdict:
    """Mistakes that have a name come first. What is left must be wrong by far more to count."""
    left_out: dict[int, str] = {}
    for _ in range(settings.most_doubted):
        if not (mistake := find_mistake(trials, poses, settings.mistakes)):
            break
        if not mistake.views:
            return _Verdict(mistake.description)
        left_out |= dict.fromkeys(mistake.views, mistake.description)
        trials = trials[~trials.involve(mistake.views)]
    pairs = Fit(trials.pairs(), poses, settings.fit)
    if pairs.shows_no_depth():
        return _Verdict(
            "the photos differ by a pure rotation, or all in them is too far away to give depth"
        )
    if pairs.fails_as_a_whole():
        return _Verdict("the poses or intrinsics do not fit the photos, in any usual convention")
    estranged = pairs.estranged()
    left_out |= dict.fromkeys(estranged, "its pose is in another frame than most of the others")
    trials = trials[~trials.involve(estranged)]
    contradicted = Fit(trials.pairs(), poses, settings.fit).contradicted()
    triples = trials[~trials.involve(contradicted)].triples()
    contradicted += Fit(triples, poses, settings.fit).contradicted()
    return _Verdict(None, left_out | dict.fromkeys(contradicted, "its pose does not fit its photo"))


def _strangers(
    unmatched: set[int],
    poses: Poses,
    partners: Partners,
    glance: Look,
    pairs: Trials,
    settings: CheckSettings,
) -> set[int]:
    """Views that ought to have matched: sharp, beside a good view, and as near as some that did."""
    spans = partners.distances[*pairs.views[:, :2].T][pairs.points >= settings.fit.convincing]
    reach = max(spans.tolist(), default=0) if len(pairs) else math.inf
    sharp = {view for view in unmatched if glance.keypoints(view).is_sharp(settings.glance)}
    good = sharp.union(pairs.views.flatten().tolist())
    return {
        view
        for view in sharp
        if (nearest := int(partners.by_pose[view, 0])) in good
        and poses[view, :3, 2] @ poses[nearest, :3, 2] > math.cos(settings.fit.alike)
        and partners.distances[view, nearest] <= reach
    }
