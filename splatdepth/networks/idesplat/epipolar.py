"""The released network's candidates, warp indices and epipolar attention."""

import torch
import torch.nn.functional as F
from einops import einsum
from jaxtyping import Float, Int64
from torch import Tensor, nn

from splatdepth.geometry.cameras import Cameras, pixel_rays
from splatdepth.geometry.epipolar import Rig
from splatdepth.networks.idesplat.unet import SimilarityUNet
from splatdepth.networks.layers import as_maps, per_pixel, same_size
from splatdepth.ops.warp import WarpIndex, aggregate, correlate

EPSILON = 1e-10


def nearest_cameras(cameras: Cameras) -> Int64[Tensor, "view neighbour"]:
    """All other views if there are at most two, and otherwise the two nearest."""
    count, positions = len(cameras), cameras.positions
    distance = (positions[:, None] - positions).norm(dim=-1) * (count > 3)
    return distance.fill_diagonal_(-1).argsort(dim=1, stable=True)[:, 1:3].contiguous()


@torch.no_grad()
def nearest_pixels(candidates: Float[Tensor, "view #h #w candidate"], rig: Rig) -> WarpIndex:
    """Indices for every pair of a view and a neighbour, view by view.

    Quirks: a view's own intrinsics serve for its neighbours too, and pixel centres are integers.
    """
    cameras, dtype = rig.cameras, candidates.dtype
    height, width, poses = cameras.height, cameras.width, cameras.camera_to_world
    to_pixels = (
        cameras.intrinsics[:, None] @ (poses[rig.neighbours].inverse() @ poses[:, None])[:, :, :3]
    ).to(dtype)
    shifted = cameras.intrinsics.clone()
    shifted[:, :2, 2] += 0.5
    far = einsum(
        to_pixels[..., :3],
        pixel_rays(shifted, height, width, dtype),
        "v n i j, v j h w -> v n i h w",
    )
    index = torch.empty(
        *rig.neighbours.shape,
        height,
        width,
        candidates.shape[3],
        dtype=torch.int32,
        device=far.device,
    )
    for view, inverse_depth in enumerate(candidates):
        for slot, neighbour in enumerate(rig.neighbours[view]):
            epipole = to_pixels[view, slot, :, 3, None, None, None]
            x, y, z = torch.addcmul(far[view, slot, ..., None], epipole, inverse_depth)
            x, y = x.div_(z), y.div_(z)
            inside = (
                (z > 1e-3 * inverse_depth)
                & (x >= 0)
                & (x <= width - 1)
                & (y >= 0)
                & (y <= height - 1)
            )
            texel = x.round_().add_(y.round_(), alpha=width).int().add_(neighbour * height * width)
            torch.where(inside, texel, texel.new_tensor(-1), out=index[view, slot])
    return WarpIndex(index.flatten(0, 1), None, (len(cameras), height, width))


def boost(
    belief: Float[Tensor, "*pixel candidate"], evidence: Float[Tensor, "*pixel candidate"]
) -> Float[Tensor, "*pixel candidate"]:
    """Quirk: boosting works on plain probabilities, with a floor that the sum leaves out."""
    product = belief * evidence
    return (product + EPSILON).div_(product.sum(-1, keepdim=True) + EPSILON)


class ConvolutionalFeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.spread = same_size(2 * width, 2 * width, 5, groups=2 * width)

    def forward(self, x: Float[Tensor, "view h w width"]) -> Float[Tensor, "view h w width"]:
        y = F.gelu(self.fc1(self.norm(x)))
        return self.fc2(per_pixel(F.gelu(self.spread(as_maps(y)))).add_(y)).add_(x)


class EpipolarLayer(nn.Module):
    def __init__(self, width: int, candidates: int, unet_width: int, levels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))
        self.key_code, self.value_code, self.score_code = (
            nn.Parameter(0.02 * torch.randn(candidates)) for _ in range(3)
        )
        self.unet = SimilarityUNet(1 + candidates, unet_width, levels, candidates)
        self.feed_forward = ConvolutionalFeedForward(width)

    def forward(
        self,
        x: Float[Tensor, "view h w width"],
        hint: Float[Tensor, "view h w 1"],
        warp: WarpIndex,
        belief: Float[Tensor, "pair h w candidate"] | None,
    ) -> tuple[Float[Tensor, "view h w width"], Float[Tensor, "pair h w candidate"]]:
        """New features, and each pair's probabilities. Quirk: invalid samples are not masked."""
        views, normed = len(x), self.norm(x)
        query = self.query(normed).mul_(x.shape[3] ** -0.5)
        if len(warp.index) > views:
            query, hint = (
                each.repeat_interleave(len(warp.index) // views, 0) for each in (query, hint)
            )
        scores = correlate(query, self.key(normed), warp)
        scores = scores.addcmul_(query.sum(-1, keepdim=True), self.key_code).add_(self.score_code)
        probability = per_pixel(self.unet(as_maps(torch.cat([hint, scores], -1)), views)).softmax(
            -1
        )
        if belief is not None:
            probability = boost(belief, probability)
        read = (
            aggregate(probability, self.value(normed), warp)
            + probability @ self.value_code[:, None]
        )
        return self.feed_forward(self.merge(over_neighbours(read, views)).add_(x)), probability


def over_neighbours(
    pairs: Float[Tensor, "pair h w channel"], views: int
) -> Float[Tensor, "view h w channel"]:
    return pairs if len(pairs) == views else pairs.unflatten(0, (views, -1)).mean(1)
