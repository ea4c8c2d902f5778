"""Putting poses on trial: do the rays through matched keypoints meet?

Two views test the turn between them and the direction of their baseline. It takes a third to
test its length, which is all that is wrong when two poses along a straight path are swapped.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int64, Shaped
from torch import Tensor

from splatdepth.geometry.views import Views
from splatdepth.reconstruction.evidence.keypoints import Keypoints, KeypointSettings, match

Pair = tuple[int, int]
Poses = Float[Tensor, "view 4 4"]

_SAMPLES = 48  # of a trial's points. With one number for all, the trials are one tensor.
_PARTNERS = 4  # a view's best, among which its trials of three are made


@dataclass(frozen=True)
class Trials:
    """Each is some points that were found in all of three views. A pair repeats its second."""

    views: Int64[Tensor, "trial 3"]
    rays: Float[Tensor, "trial 3 sample xyz"]
    """Of length 1, in each camera's own frame."""
    points: Int64[Tensor, " trial"]
    """How many there were before sampling."""
    pixel: Float[Tensor, " trial"]
    """The angle of one pixel of the copies that were searched."""

    def __len__(self) -> int:
        return len(self.views)

    def __getitem__(self, chosen: Bool[Tensor, " trial"]) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def __add__(self, more: Self) -> Self:
        both = zip(vars(self).values(), vars(more).values(), strict=True)
        return type(self)(*map(torch.cat, both))

    def pairs(self) -> Self:
        return self[self.views[:, 1] == self.views[:, 2]]

    def triples(self) -> Self:
        return self[self.views[:, 1] != self.views[:, 2]]

    def involve(self, views: Iterable[int]) -> Bool[Tensor, " trial"]:
        return torch.isin(self.views, torch.tensor(list(views), dtype=torch.long)).any(1)

    def total(self, values: Shaped[Tensor, " trial"], count: int) -> Float[Tensor, " view"]:
        """For each of `count` views, the sum of the values of its trials, weighted by points."""
        weights = (values * self.points).double()[:, None].repeat(1, 3)
        weights[:, 2] *= self.views[:, 1] != self.views[:, 2]
        return weights.new_zeros(count).index_add_(0, self.views.flatten(), weights.flatten())

    def misfits(self, poses: Poses) -> Float[Tensor, "trial sample"]:
        """The angle by which the other views miss each point, at its best depth in the first."""
        first, others, baselines, inverse_distance = self._triangulated(poses)
        return _angle(first - inverse_distance * baselines, others).amax(1)

    def directions_from(
        self, place: Float[Tensor, " xyz"], poses: Poses
    ) -> tuple[Float[Tensor, "trial sample xyz"], Float[Tensor, "trial sample"]]:
        """Where each point lies from a place in the world, and the angle to its first ray."""
        first, _, _, inverse_distance = (x[:, 0] for x in self._triangulated(poses))
        directions = first - inverse_distance * (place - poses[self.views[:, :1], :3, 3])
        return directions, _angle(directions, first)

    def _triangulated(self, poses: Poses) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        first, others = self._in_the_world(poses).split([1, 2], 1)
        positions = poses[self.views, None, :3, 3]
        baselines = positions[:, 1:] - positions[:, :1]
        # Seen from another view, the point lies along `first - baseline * inverse distance`.
        gap, slope = torch.linalg.cross(others, first), torch.linalg.cross(others, baselines)
        above, below = ((x * slope).sum((1, 3), keepdim=True) for x in (gap, slope))
        return first, others, baselines, (above / below).nan_to_num(0, 0, 0).clamp(min=0)

    def parallaxes(self, poses: Poses) -> Float[Tensor, "trial sample"]:
        """How far each point is from where the turn alone would put it, as an angle."""
        rays = self._in_the_world(poses)
        return _angle(rays[:, 0], rays[:, 1])

    def baselines(self, poses: Poses) -> Float[Tensor, " trial"]:
        """From the first view to the second."""
        return (poses[self.views[:, 1], :3, 3] - poses[self.views[:, 0], :3, 3]).norm(dim=1)

    def of_the_axes(self) -> Self:
        """The trials of the guess that the cameras all look at one point."""
        return replace(self, rays=self.rays.new_tensor([0, 0, 1]).expand(len(self), 3, 1, 3))

    def _in_the_world(self, poses: Poses) -> Float[Tensor, "trial 3 sample xyz"]:
        return self.rays @ poses[self.views, :3, :3].mT


def _angle(a: Float[Tensor, "*#ray 3"], b: Float[Tensor, "*#ray 3"]) -> Float[Tensor, "*ray"]:
    return torch.atan2(torch.linalg.cross(a, b).norm(dim=-1), (a * b).sum(-1))


class Look:
    """The photos' keypoints at one level of detail. Each is searched when it is first needed."""

    def __init__(self, views: Views, settings: KeypointSettings) -> None:
        self._views, self._settings = views, settings
        self._size = views.cameras.height, views.cameras.width
        self._pixel = max(1, math.sqrt(math.prod(self._size) / settings.pixels))
        self._found: dict[int, Keypoints] = {}

    def keypoints(self, view: int) -> Keypoints:
        if view not in self._found:
            mask = self._views.mask
            grey = self._small_copy(self._views.images[view])
            usable = None if mask is None else self._small_copy(mask[view, None]) > 0.999
            self._found[view] = Keypoints.find(grey, usable, self._size, self._settings)
        return self._found[view]

    def trials(self, pairs: Iterable[Pair]) -> Trials:
        """Of those pairs that share enough points, and of each view with its best partners."""
        found = list(self._tracks(pairs))
        pixels = torch.empty(len(found), 3, _SAMPLES, dtype=torch.complex64)
        for trial, (members, tracks) in enumerate(found):
            samples = tracks[:, torch.arange(_SAMPLES) * tracks.shape[1] // _SAMPLES]
            for member, view in enumerate(members):
                pixels[trial, member] = self.keypoints(view).positions[samples[member]]
        views = torch.tensor([members for members, _ in found], dtype=torch.long).view(-1, 3)
        cameras = self._views.cameras.to("cpu")
        focal = cameras.focal_lengths[views, None].double()
        slopes = (torch.view_as_real(pixels) - cameras.principal_points[views, None]) / focal
        return Trials(
            views,
            F.normalize(F.pad(slopes, (0, 1), value=1), dim=-1),
            torch.tensor([tracks.shape[1] for _, tracks in found], dtype=torch.long),
            self._pixel / focal.mean((1, 2, 3)),
        )

    def _small_copy(self, maps: Float[Tensor, "channel _ _"] | Bool[Tensor, "1 _ _"]) -> Tensor:
        """The mean of the channels, on the CPU, less than twice as large as the copy to search."""
        grey = maps.float().sum(0, keepdim=True) / len(maps)
        if (factor := int(self._pixel)) > 1:
            size = [max(side // factor, 1) for side in self._size]
            grey = F.interpolate(grey[None], size, mode="bilinear", antialias=True)[0]
        return grey[0].cpu()

    def _tracks(
        self, pairs: Iterable[Pair]
    ) -> Iterator[tuple[tuple[int, int, int], Int64[Tensor, "3 point"]]]:
        """Three views, and the keypoint of each that shows each point."""
        links: dict[int, dict[int, Tensor]] = defaultdict(dict)
        for a, b in sorted({(min(pair), max(pair)) for pair in pairs}):
            if (matches := self._match(a, b)).shape[1] >= self._settings.fewest:
                links[a][b], links[b][a] = matches, matches.flip(0)
                yield (a, b, b), matches[[0, 1, 1]]
        tried = set()
        for view, linked in links.items():
            best = sorted(linked, key=lambda other: -linked[other].shape[1])[:_PARTNERS]
            for a, b in combinations(best, 2):
                if (members := frozenset((view, a, b))) not in tried:
                    in_b = torch.full(self.keypoints(view).positions.shape, -1)
                    onward = in_b.index_put_((linked[b][0],), linked[b][1])[linked[a][0]]
                    tracks = torch.cat([linked[a], onward[None]])[:, onward >= 0]
                    if tracks.shape[1] >= self._settings.fewest:
                        tried.add(members)
                        yield (view, a, b), tracks

    def _match(self, a: int, b: int) -> Int64[Tensor, "2 match"]:
        """Without what keeps its place in the picture, unless most of the picture does.

        A watermark, or the wall behind a turntable, says nothing about the poses.
        """
        here, there = self.keypoints(a), self.keypoints(b)
        matches = match(here, there, math.sqrt(math.prod(self._size)), self._settings)
        moved = (here.positions[matches[0]] - there.positions[matches[1]]).abs() > self._pixel / 2
        return matches if 2 * (~moved).sum() > len(here.positions) else matches[:, moved]
