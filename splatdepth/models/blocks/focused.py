"""The Gaussian focused module: window attention that narrows to the keys that keep mattering."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.models.blocks.layers import as_maps, part_size, per_pixel
from splatdepth.models.blocks.precision import tolerates_bfloat16
from splatdepth.models.blocks.windows import Windows

_FLOOR = 1e-10


def _strongest(weights: Float[Tensor, "*query key"], keep: int) -> Float[Tensor, "*query key"]:
    """1 for each query's strongest keys, and 0 for the others."""
    if weights.is_cpu and weights.dtype == torch.float32:
        # NumPy's sort is several times as fast as torch's selection. Ties for last place all stay.
        return weights.clone().ge_(torch.from_numpy(np.sort(weights.numpy())[..., -keep, None]))
    return torch.zeros_like(weights).scatter_(-1, weights.topk(keep, sorted=False).indices, 1)


def focus(
    scores: Float[Tensor, "*query key"], inherited: Float[Tensor, "*query key"] | None, keep: int
) -> Float[Tensor, "*query key"]:
    """Multiply attention by the last layer's, and keep only each query's strongest keys.

    A key that was dropped once has weight zero from then on.
    """
    if inherited is None:
        weights = scores.softmax(-1)
    else:
        alive = inherited.detach().sign()
        floor = _FLOOR * alive
        weights = floor.addcmul_(alive.sub_(1).mul_(1e4).add_(scores).softmax(-1), inherited)
        weights = weights / (weights.sum(-1, keepdim=True) + _FLOOR)
    if keep >= weights.shape[-1]:
        return weights
    return weights * _strongest(weights.detach(), keep)


class FocusedLayer(nn.Module):
    def __init__(self, width: int, tokens: int, keep: int) -> None:
        super().__init__()
        self.keep = keep
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.position_bias = nn.Parameter(0.02 * torch.randn(tokens, tokens))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(
        self,
        x: Float[Tensor, "window token width"],
        inherited: Float[Tensor, "window token token"] | None,
    ) -> tuple[Float[Tensor, "window token width"], Float[Tensor, "window token token"]]:
        query, key, value = self.attend(x).chunk(3, -1)
        scores = torch.baddbmm(self.position_bias, query, key.mT, alpha=x.shape[-1] ** -0.5)
        weights = focus(scores, inherited, self.keep)
        x = x + self.merge(weights @ value)
        return x + self.feed_forward(x), weights


class GaussianFocusedModule(nn.Module):
    def __init__(self, width: int, window: int, keep: Sequence[int]) -> None:
        """`keep` lists how many of a window's keys each layer leaves."""
        super().__init__()
        self.window = window
        self.layers = nn.ModuleList(FocusedLayer(width, window**2, count) for count in keep)

    @tolerates_bfloat16
    def forward(self, maps: Float[Tensor, "view width h w"]) -> Float[Tensor, "view width h w"]:
        side, (height, width) = self.window, maps.shape[2:]
        padded = per_pixel(F.pad(maps, (0, -width % side, 0, -height % side), mode="replicate"))
        windows = Windows(padded.shape[1], padded.shape[2], side, side)
        tokens = windows.split(padded).flatten(0, 1)
        x = torch.cat([*map(self._attend, tokens.split(part_size(tokens, 64)))])
        return as_maps(windows.join(x.unflatten(0, (len(maps), -1)))[:, :height, :width])

    def _attend(
        self, x: Float[Tensor, "window token width"]
    ) -> Float[Tensor, "window token width"]:
        weights = None
        for layer in self.layers:
            x, weights = layer(x, weights)
        return x
