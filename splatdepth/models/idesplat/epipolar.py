"""The released network's candidates, warp indices and epipolar attention."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import torch
from jaxtyping import Float, Int32, Int64
from torch import Tensor, nn

from splatdepth.geometry.cameras import Cameras, pixel_rays
from splatdepth.geometry.epipolar import Rig
from splatdepth.models.blocks.layers import Linear, as_maps, gelu, part_size, per_pixel, same_size
from splatdepth.models.idesplat.unet import SimilarityUNet
from splatdepth.ops.warp import WarpIndex, aggregate, correlate

EPSILON = 1e-10


def nearest_cameras(cameras: Cameras) -> Int64[Tensor, "view neighbour"]:
    """All other views if there are at most two, and otherwise the two nearest."""
    count, positions = len(cameras), cameras.positions
    distance = (positions[:, None] - positions).norm(dim=-1) * (count > 3)
    return distance.fill_diagonal_(-1).argsort(dim=1, stable=True)[:, 1:3].contiguous()


@dataclass(frozen=True)
class Window:
    """Evenly spaced candidates of inverse depth. Only their two ends are stored."""

    low: Float[Tensor, "view h w 1"]
    high: Float[Tensor, "view h w 1"]
    count: int

    @property
    def steps(self) -> Float[Tensor, " candidate"]:
        return torch.linspace(0, 1, self.count, dtype=self.low.dtype, device=self.low.device)

    def moments(self, probabilities: Iterable[Tensor]) -> Float[Tensor, "view h w 3"]:
        """The sums of each view's probabilities times 1, the step, and its square."""
        powers = torch.stack([self.steps**power for power in range(3)], 1)
        return torch.cat([probability @ powers for probability in probabilities])

    def mean(self, moments: Float[Tensor, "view h w 3"]) -> Float[Tensor, "view h w 1"]:
        # Quirk: boosted probabilities sum to a little more than 1.
        return self.low * moments[..., :1] + (self.high - self.low) * moments[..., 1:2]


def _texels(
    far: Float[Tensor, "3 pixel 1"],
    epipole: Float[Tensor, "3 1 1"],
    inverse_depth: Float[Tensor, "pixel candidate"],
    cameras: Cameras,
    first: Int64[Tensor, ""],
) -> Int32[Tensor, "pixel candidate"]:
    x, y, z = torch.addcmul(far, epipole, inverse_depth)
    x, y = x.div_(z), y.div_(z)
    margin = x.minimum(y).minimum(cameras.width - 1 - x).minimum(cameras.height - 1 - y)
    inside = (margin >= 0) & (z > 1e-3 * inverse_depth)
    return (
        x.round_().add_(y.round_(), alpha=cameras.width).int().add_(first + 1).mul_(inside).sub_(1)
    )


@torch.no_grad()
def nearest_pixels(window: Window, rig: Rig) -> list[WarpIndex]:
    """Indices for every pair of a view and a neighbour, view by view.

    Quirks: a view's own intrinsics serve for its neighbours too, and pixel centres are integers.
    """
    cameras, steps = rig.cameras, window.steps
    height, width, poses = cameras.height, cameras.width, cameras.camera_to_world
    relative = poses[rig.neighbours].inverse() @ poses[:, None]
    to_pixels = (cameras.intrinsics[:, None] @ relative[:, :, :3]).to(steps)
    shifted = cameras.intrinsics.clone()
    shifted[:, :2, 2] += 0.5
    rays = pixel_rays(shifted, height, width, steps.dtype).flatten(2)
    index = steps.new_empty(*rig.neighbours.shape, height * width, len(steps), dtype=torch.int32)
    low, span = window.low.flatten(1, 2), (window.high - window.low).flatten(1, 2)
    size = part_size(steps, 2**17 // len(steps))
    for view, slot, start in product(
        *map(range, rig.neighbours.shape), range(0, height * width, size)
    ):
        part, (turn, epipole) = slice(start, start + size), to_pixels[view, slot].split([3, 1], 1)
        candidates = torch.addcmul(low[view, part], span[view, part], steps)
        far, first = turn @ rays[view, :, part], rig.neighbours[view, slot] * height * width
        index[view, slot, part] = _texels(
            far[..., None], epipole[..., None], candidates, cameras, first
        )
    pairs = index.view(-1, 1, height, width, len(steps))
    return [WarpIndex(pair, None, (len(cameras), height, width)) for pair in pairs]


def boost(
    belief: Float[Tensor, "*pixel candidate"], evidence: Float[Tensor, "*pixel candidate"]
) -> Float[Tensor, "*pixel candidate"]:
    """Quirk: boosting works on plain probabilities, with a floor that the sum leaves out."""
    joint = belief * evidence
    total = joint.sum(-1, keepdim=True) + EPSILON
    return joint.add_(EPSILON).div_(total)


class ConvolutionalFeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = Linear(width, 2 * width), Linear(2 * width, width)
        self.spread = same_size(2 * width, 2 * width, 5, groups=2 * width)

    def forward(self, x: Float[Tensor, "view h w width"]) -> Float[Tensor, "view h w width"]:
        y = gelu(self.fc1(self.norm(x)))
        return self.fc2(per_pixel(gelu(self.spread(as_maps(y)))).add_(y)).add_(x)


class EpipolarLayer(nn.Module):
    def __init__(self, width: int, candidates: int, unet_width: int, levels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.merge = (Linear(width, width) for _ in range(4))
        self.key_code, self.value_code, self.score_code = (
            nn.Parameter(0.02 * torch.randn(candidates)) for _ in range(3)
        )
        self.unet = SimilarityUNet(1 + candidates, unet_width, levels, candidates)
        self.feed_forward = ConvolutionalFeedForward(width)

    def forward(
        self,
        x: Float[Tensor, "view h w width"],
        hint: Float[Tensor, "view h w 1"],
        warps: list[WarpIndex],
        beliefs: list[Tensor],
    ) -> tuple[Float[Tensor, "view h w width"], list[Tensor]]:
        """New features, and each pair's probabilities. Quirk: invalid samples are not masked.

        Cost volumes are the largest tensors, so they are made and used one pair at a time.
        """
        normed = self.norm(x)
        probabilities = [
            per_pixel(each).softmax(-1)
            for each in self.unet(self._scores(normed, hint, warps), len(x))
        ]
        for pair, belief in enumerate(beliefs):
            probabilities[pair] = boost(belief, probabilities[pair])
        read = over_neighbours(self._read(self.value(normed), probabilities, warps), len(x))
        views = [self.feed_forward(self.merge(read.pop(0)).add_(view)) for view in x.split(1)]
        return torch.cat(views), probabilities

    def _scores(self, normed: Tensor, hint: Tensor, warps: list[WarpIndex]) -> Iterator[Tensor]:
        key = self.key(normed)
        for pair, warp in enumerate(warps):
            view = pair * len(normed) // len(warps)
            query = self.query(normed[view, None]).mul_(normed.shape[3] ** -0.5)
            scores = correlate(query, key, warp).addcmul_(
                query.sum(-1, keepdim=True), self.key_code
            )
            yield as_maps(torch.cat([hint[view, None], scores.add_(self.score_code)], -1))

    def _read(
        self, value: Tensor, probabilities: list[Tensor], warps: list[WarpIndex]
    ) -> list[Tensor]:
        return [
            aggregate(probability, value, warp) + probability @ self.value_code[:, None]
            for probability, warp in zip(probabilities, warps, strict=True)
        ]


def over_neighbours(pairs: list[Tensor], views: int) -> list[Tensor]:
    """Each view's mean over its pairs."""
    count = len(pairs) // views
    if count == 1:
        return pairs
    return [
        torch.stack(pairs[first : first + count]).mean(0) for first in range(0, len(pairs), count)
    ]
