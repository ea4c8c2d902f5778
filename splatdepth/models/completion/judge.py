"""How well the other measurements predict each one, given the photo.

This is the cavity's question in belief propagation. GBPN's own cavities cannot answer it in one
pass, because its network lays out the field after it has seen the measurement in question.
All shapes follow from the picture's size alone, so that the judge can be exported.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, product
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from splatdepth.formats.weights import read_weights
from splatdepth.geometry.filters import box_sum, coarser_fill, even_sized
from splatdepth.models.blocks.layers import part_size, squash

SHIPPED = Path(__file__).with_suffix(".safetensors")
NEAREST = 16
_REACH = 6  # cells to each side, among which the nearest are sought
_WINDOW = sorted(product(range(-_REACH, _REACH + 1), repeat=2), key=lambda step: math.hypot(*step))
_RING = _WINDOW[1:9]
_RING_LEVELS = 3  # coarser than the window, so that a clump of strays is not its own only witness
_PIXELS_PER_SUSPECT, _MOST_SUSPECTS = 48, 16384
_SURFACE_WEIGHT = 0.2  # of one measurement, so that the surface is a mean of several
_CUES, _WIDTH = 16, 24

Depth = Float[Tensor, "view 1 h w"]


@dataclass(frozen=True)
class Hearing:
    """The measurements that stand out most, and what their neighbours say of them."""

    pixel: Int[Tensor, "view suspect"]
    """Counted along rows."""
    measured: Bool[Tensor, "view suspect"]
    """False for the places that are left over when there are few measurements."""
    spacing: Float[Tensor, "view suspect"]
    """The mean distance to the nearest witnesses, in pixels."""
    cues: Float[Tensor, "view suspect witness cue"]
    """The first is how much farther the witness is, in log depth. All are 0 for an absent one."""


def _read(maps: Tensor, pixel: Tensor) -> Tensor:
    """One-channel maps, at any number of each view's pixels."""
    return maps.flatten(1).gather(1, pixel.flatten(1)).view(pixel.shape)


def _suspects(log_depth: Depth, known: Bool[Tensor, "view 1 h w"]) -> Int[Tensor, "view suspect"]:
    """The measurements farthest from a smooth surface through all. The rest go unquestioned."""
    pixels = known[0].numel()
    if torch.compiler.is_exporting():
        places = torch.arange(pixels, device=known.device)
    else:
        places = known.any(0).flatten().nonzero()[:, 0]
    count = min(math.ceil(pixels / _PIXELS_PER_SUSPECT), _MOST_SUSPECTS, len(places))
    surface = coarser_fill(log_depth, known.float().mul_(_SURFACE_WEIGHT))
    surface, log_depth, known = (x.flatten(1)[:, places] for x in (surface, log_depth, known))
    distance = (log_depth - _SURFACE_WEIGHT * surface).abs().where(known, -1)
    return places[distance.topk(count, sorted=False).indices]


def _halved(cells: Tensor) -> Tensor:
    cells = even_sized(cells)
    cells = torch.maximum(cells[:, :, ::2], cells[:, :, 1::2])
    return torch.maximum(cells[..., ::2], cells[..., 1::2])


def _witnesses(
    known: Bool[Tensor, "view 1 h w"], suspect: Int[Tensor, "view suspect"]
) -> Int[Tensor, "view suspect witness"]:
    """The pixels of the nearest measurements, and of a ring of farther ones. -1 for none.

    Each cell of a pyramid names one measurement in it, and each suspect searches the finest level
    whose window holds enough. So the work is the same for any density.
    """
    height, width = known.shape[2:]
    numbers = torch.arange(1, height * width + 1, dtype=torch.int32, device=known.device)
    levels = [numbers.view(height, width).where(known, 0)]
    while max(levels[-1].shape[2:]) > 2:
        levels.append(_halved(levels[-1]))
    levels = [F.pad(cells, (_REACH,) * 4) for cells in levels]
    table = torch.cat([cells.flatten(1) for cells in levels], 1)
    crowds = [box_sum((cells > 0).byte(), _REACH).flatten(1) for cells in levels]

    def each_level(values: list[int]) -> Tensor:
        return suspect.new_tensor(values)

    starts = each_level([0, *accumulate(cells[0].numel() for cells in levels[:-1])])
    strides = each_level([cells.shape[3] for cells in levels])
    sides = each_level([2**level for level in range(len(levels))])
    y, x = suspect[..., None] // width, suspect[..., None] % width
    homes = starts + (y // sides + _REACH) * strides + x // sides + _REACH

    def around(level: Tensor, steps: list[tuple[int, ...]]) -> Tensor:
        level, (down, right) = level.clamp(max=len(levels) - 1), suspect.new_tensor(steps).T
        return _read(table, homes.gather(2, level) + down * strides[level] + right) - 1

    crowd = _read(torch.cat(crowds, 1), homes).float().clamp(max=NEAREST + 1)
    level = crowd.argmax(2, keepdim=True)  # the first, where several have enough
    window = around(level, _WINDOW)
    window = window.where(window != suspect[..., None], -1)
    closeness = torch.linspace(2, 1, len(_WINDOW), device=known.device) * (window >= 0)
    nearest = window.gather(2, closeness.topk(NEAREST).indices)
    return torch.cat([nearest, around(level + _RING_LEVELS, _RING)], 2).long()


def _colour_cues(
    photo: Float[Tensor, "view 3 h w"], own: Tensor, halfway: Tensor, witness: Tensor
) -> list[Tensor]:
    here, between, there = (
        torch.stack([_read(channel, pixel) for channel in photo.unbind(1)])
        for pixel in (own, halfway, witness)
    )
    pairs = (here, there), (here, between), (between, there)
    contrast, *halves = (((a - b).abs().sum(0) + 0.03).log() for a, b in pairs)
    return [contrast - contrast.mean(2, keepdim=True), *(x / 2 + 1 for x in (contrast, *halves))]


def hear(photo: Float[Tensor, "view 3 h w"], depth: Depth) -> Hearing:
    """`depth` is 0 where it is missing."""
    known, width = depth > 0, depth.shape[3]
    log_depth = depth.where(known, 1).log_()
    suspect = _suspects(log_depth, known)
    own, witness = suspect[..., None], _witnesses(known, suspect)
    present = witness >= 0
    witness = witness.where(present, own)
    down, right = witness // width - own // width, witness % width - own % width
    distance = (down * down + right * right + 0.25).sqrt()
    spacing = distance[..., :NEAREST].mean(2, keepdim=True)
    step = _read(log_depth, witness) - _read(log_depth, own)
    agreement, say = (-step.abs() / 0.15).exp(), present / (distance / spacing + 0.1).square()
    backing = (say * agreement).sum(2, keepdim=True) / (say.sum(2, keepdim=True) + 1e-6)
    cues = [
        *(step.clamp(-3, 3), squash(step * 10) / 2, agreement, agreement.square().square()),
        ((backing + 0.01).log() / 2 + 1).expand_as(step),
        *(down / distance, right / distance, 2 * (down / distance).square() - 1),
        *((distance / spacing).log(), (spacing / distance).clamp(max=4), distance.log() - 2),
        *_colour_cues(photo, own, own + down // 2 * width + right // 2, witness),
        torch.ones_like(step),
    ]
    stacked = torch.stack(cues).mul_(present).movedim(0, 3)
    return Hearing(suspect, _read(known, suspect), spacing[..., 0], stacked)


def _pooled(witnesses: Float[Tensor, "*suspect witness width"]) -> Tensor:
    return torch.cat([2 * witnesses.mean(-2), witnesses.amax(-2)], -1)


class Judge(nn.Module):
    """Weighs each witness by itself, then again in the light of all the others."""

    def __init__(self) -> None:
        super().__init__()
        self.alone = nn.Sequential(nn.Linear(_CUES, _WIDTH), nn.ReLU(inplace=True))
        self.again, self.together = nn.Linear(_WIDTH, _WIDTH), nn.Linear(2 * _WIDTH, _WIDTH)
        self.log_ratio = nn.Sequential(
            nn.Linear(2 * _WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, 1)
        )

    def forward(self, cues: Float[Tensor, "*suspect witness cue"]) -> Float[Tensor, "*suspect"]:
        """The log of how much likelier these cues are for a wrong measurement than a right one."""
        parts = cues.flatten(0, -3).split(part_size(cues, 512))
        return torch.cat([*map(self._weigh, parts)]).view(cues.shape[:-2])

    def _weigh(self, cues: Float[Tensor, "suspect witness cue"]) -> Float[Tensor, " suspect"]:
        alone = self.alone(cues)
        weighed = self.again(alone).add_(self.together(_pooled(alone))[..., None, :]).relu_()
        return self.log_ratio(_pooled(weighed))[..., 0]


@cache
def shipped_judge(device: torch.device) -> Judge:
    """It reads nothing of GBPN's, so it serves any completion weights."""
    with torch.random.fork_rng(devices=[]):  # initialising must not disturb the caller's seed
        judge = Judge()
    judge.load_state_dict(read_weights(SHIPPED).tensors, assign=True)
    return judge.to(device).requires_grad_(False)
