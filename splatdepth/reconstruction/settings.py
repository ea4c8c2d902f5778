"""Everything that a reconstruction can be told, and what each quality tells it."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from splatdepth.errors import InputError
from splatdepth.models.backdrop import BackdropSettings
from splatdepth.models.monocular.settings import LOOKS, FittingSettings
from splatdepth.models.planning.plan import PlanSettings
from splatdepth.reconstruction.blank import BlankSettings
from splatdepth.reconstruction.field.filling import FillingSettings
from splatdepth.reconstruction.field.stage import FieldSettings
from splatdepth.reconstruction.fit.settings import POLISH, FitSettings, MoveSettings
from splatdepth.reconstruction.fuse import FuseSettings
from splatdepth.reconstruction.placing import PlacingSettings
from splatdepth.reconstruction.shell import ShellSettings
from splatdepth.reconstruction.survey import SurveySettings

Quality = Literal["draft", "standard", "best"]
FEWEST_GAUSSIANS, MOST_GAUSSIANS = 1000, 20_000_000


@dataclass(frozen=True)
class _Effort:
    """What a quality spends on a capture of `_USUAL_VIEWS` photos."""

    key_pixels: int
    steps: int
    gaussians: int
    pixels: int
    degree: int


_EFFORTS = {
    "draft": _Effort(30_000, 340, 60_000, 250_000, 1),
    "standard": _Effort(56_000, 1150, 130_000, 600_000, 1),
    "best": _Effort(100_000, 3200, 260_000, 2_000_000, 2),
}
_FEW_VIEWS, _USUAL_VIEWS, _USUAL_KEYS, _MOST_KEYS = 20, 90, 24, 96
_BLANK_WALLS = FillingSettings(
    FittingSettings(LOOKS[:2], steps=26, rate=1, first_prediction=0.1), matched=1, assurance=0.3
)
"""A whole capture's field is fitted closely, since the views must agree on its answer."""


@dataclass(frozen=True)
class ReconstructionSettings:
    """As it comes, one forward pass over any number of views. An ablation is a changed field."""

    survey: SurveySettings = field(default_factory=SurveySettings)
    depth_field: FieldSettings = field(default_factory=FieldSettings)
    placing: PlacingSettings = field(default_factory=PlacingSettings)
    fit: FitSettings | None = None

    @classmethod
    def one_pass(cls, *, refined: bool = False) -> Self:
        """For a pair, and for the papers' benchmarks. A depth field is followed by a short fit."""
        return cls(fit=replace(POLISH, steps=10) if refined else None)

    @classmethod
    def for_capture(
        cls,
        views: int,
        quality: Quality = "standard",
        gaussians: int | None = None,
        *,
        refined: bool = False,
        pixels: float = math.inf,
    ) -> Self:
        """What `reconstruct` uses for so many views, with so many pixels in all."""
        if quality not in _EFFORTS:
            raise InputError(f"quality is one of {', '.join(_EFFORTS)}, not {quality!r}")
        if gaussians is not None and not FEWEST_GAUSSIANS <= gaussians <= MOST_GAUSSIANS:
            raise InputError(f"gaussians must be from {FEWEST_GAUSSIANS:,} to {MOST_GAUSSIANS:,}")
        if views <= 2 and gaussians is None:
            return cls(fit=POLISH) if quality == "best" else cls.one_pass(refined=refined)
        effort, more = _EFFORTS[quality], math.sqrt(max(views / _USUAL_VIEWS, 1))
        budget = gaussians or round(min(effort.gaussians * more, max(pixels / 3, FEWEST_GAUSSIANS)))
        steps = min(round(effort.steps * more**2), effort.steps * views // _FEW_VIEWS)
        shell = ShellSettings(min(ShellSettings.count, budget // 20))
        backdrop = BackdropSettings(most_views=3) if budget >= 50_000 else None
        keys = min(round(_USUAL_KEYS * more**2), _MOST_KEYS)
        matched = min(effort.key_pixels * max(_USUAL_KEYS // views, 1), PlanSettings.pixels)
        return cls(
            SurveySettings(
                key_views=keys, blank=BlankSettings(), plan=PlanSettings(pixels=matched)
            ),
            FieldSettings(filling=_BLANK_WALLS),
            placing=PlacingSettings(FuseSettings(budget * 3 // 4), shell=shell, backdrop=backdrop),
            fit=FitSettings(
                steps,
                budget - shell.count,
                effort.pixels,
                effort.degree,
                moves=MoveSettings(25 if views < 25 else 50),
            ),
        )

    def changed(self, size: int | None, check: bool) -> Self:
        """By the keywords of `reconstruct`."""
        survey = self.survey if check else replace(self.survey, checks=None)
        return replace(
            self,
            survey=replace(
                survey, plan=replace(survey.plan, size=survey.plan.size if size is None else size)
            ),
        )
