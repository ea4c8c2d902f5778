"""Which trials the poses pass and fail as they stand, and whose fault that is."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from splatdepth.reconstruction.evidence.trials import Poses, Trials


@dataclass(frozen=True)
class FitSettings:
    tolerances: tuple[float, float] = (math.radians(2), math.radians(5))
    """The least and greatest misfit that is allowed. A phone's tracker is off by up to 0.5."""
    leeway: float = 8
    """Between those, the misfit allowed over that of the capture's better trials."""
    enough: float = 0.25
    """The share of a trial's points that must fit. The others may be on something that moved."""
    convincing: int = 70
    """Points that can speak against a pose. Wallpaper and rows of windows give 45 false ones."""
    outvoted: tuple[float, float] = (0.67, 0.9)
    """The share of its points that must speak against a view, and against a whole capture."""
    disputes: int = 3
    """Failed trials between two groups that part them. A repeated pattern can fake one or two."""

    alike: float = math.radians(22)
    """Between cameras' directions, within which sharp photos of one thing are sure to match."""
    aimed: float = math.radians(15)
    """By which cameras' axes may miss each other, and still be pointed at one object."""

    least_parallax: float = 0.8
    """In pixels of the copies. Under a pure rotation, nine points in ten seem to have under 0.6."""
    evident: float = 4
    """So many times that, and times its misfit, and a point's parallax is no accident."""
    near_shares: tuple[float, float] = (0.15, 0.03)
    """Of a pair's points, that give depth if they have the least parallax, or evident parallax."""
    farthest: tuple[float, float] = (3, 30)
    """Baseline over the scene's distance, past which photos cannot match without evident parallax,
    and past which they cannot match at all."""


@dataclass(frozen=True)
class Fit:
    """A trial can be neither passed nor failed, when its matches may be false."""

    trials: Trials
    poses: Poses
    settings: FitSettings

    @cached_property
    def passed(self) -> Bool[Tensor, " trial"]:
        """Rough poses are all rough. A wrong one stands out from the rest of its capture."""
        if len(self.trials) == 0:
            return torch.zeros(0, dtype=torch.bool)
        better = self._misfits.median(1).values.quantile(0.2)
        tolerance = (self.settings.leeway * better).clamp(*self.settings.tolerances)
        fitting = (self._misfits < tolerance).float().mean(1)
        return (fitting >= self.settings.enough) & ~self._too_far_apart()

    @cached_property
    def failed(self) -> Bool[Tensor, " trial"]:
        """Photos from two sides of an object are excused, since it may look the same from both."""
        axes = self.poses[self.trials.views, :3, 2]
        apart = (axes @ axes.mT).amin((1, 2)) < math.cos(self.settings.alike)
        aimed = self.trials.of_the_axes().misfits(self.poses)[:, 0] < self.settings.aimed
        return ~self.passed & ~(apart & aimed) & (self.trials.points >= self.settings.convincing)

    def shows_no_depth(self) -> bool:
        least = self.settings.least_parallax * self.trials.pixel[:, None]
        many, few = self.settings.near_shares
        deep = (self._parallaxes > least).float().mean(1) > many
        deep |= self._evident.float().mean(1) > few
        return bool(not deep.any() and (self.trials.points >= self.settings.convincing).any())

    def fails_as_a_whole(self) -> bool:
        against, support = (self.trials.points[x].sum() for x in (self.failed, self.passed))
        return bool(against > self.settings.outvoted[1] * (against + support))

    def contradicted(self) -> list[int]:
        """The views that fail most of their trials, against views that pass some.

        The worst goes first, and its word against the others goes with it.
        """
        trials, count = self.trials, len(self.poses)
        contradicted: list[int] = []
        while True:
            heard = ~trials.involve(contradicted)
            support, against = (trials.total(x & heard, count) for x in (self.passed, self.failed))
            believed = self.failed & heard & (support[trials.views] > 0).any(1)
            share = trials.total(believed, count) / (support + against).clamp(min=1)
            if share.max() <= self.settings.outvoted[0]:
                return contradicted
            contradicted.append(int(share.argmax()))

    def estranged(self) -> list[int]:
        """Groups that agree among themselves, and with a larger one in none of their trials."""
        if self.failed.sum() < self.settings.disputes:
            return []
        from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

        links, count = self.trials.views[self.passed, :2].T, len(self.poses)
        graph = coo_array((torch.ones(links.shape[1]), tuple(links)), (count, count))
        groups = torch.from_numpy(csgraph.connected_components(graph, directed=False)[1]).long()
        sizes = groups.bincount()
        standing = sizes - torch.arange(len(sizes)) / count  # the first wins a tie
        first, second = groups[self.trials.views[self.failed, :2]].T
        lesser = first.where(standing[first] < standing[second], second)[first != second]
        condemned = (lesser.bincount(minlength=len(sizes)) >= self.settings.disputes) & (sizes > 1)
        return condemned[groups].nonzero()[:, 0].tolist()

    @cached_property
    def _misfits(self) -> Float[Tensor, "trial sample"]:
        return self.trials.misfits(self.poses)

    @cached_property
    def _parallaxes(self) -> Float[Tensor, "trial sample"]:
        return self.trials.parallaxes(self.poses)

    @cached_property
    def _evident(self) -> Bool[Tensor, "trial sample"]:
        noise = self._misfits.maximum(self.settings.least_parallax * self.trials.pixel[:, None])
        return self._parallaxes > self.settings.evident * noise

    def _too_far_apart(self) -> Bool[Tensor, " trial"]:
        """A camera that strayed far off fits its matches, if they are all put at infinity."""
        baselines = self.trials.baselines(self.poses)
        distance = (baselines[:, None] / self._parallaxes)[self._evident].median()
        evident = self._evident.float().mean(1) >= self.settings.enough
        return baselines > distance * baselines.new_tensor(self.settings.farthest)[evident.long()]
