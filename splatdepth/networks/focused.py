"""The Gaussian focused module: window attention that narrows to the keys that keep mattering."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.networks.layers import as_maps, per_pixel


def focus(
    scores: Float[Tensor, "*query key"], inherited: Float[Tensor, "*query key"] | None, keep: int
) -> Float[Tensor, "*query key"]:
    """Multiply attention by the last layer's, and keep only each query's strongest keys.

    A key that was dropped once has weight zero from then on.
    """
    weights = scores.softmax(-1)
    if inherited is not None:
        weights = weights * inherited
        weights = weights / (weights.sum(-1, keepdim=True) + 1e-10)
    if keep >= weights.shape[-1]:
        return weights
    weakest = weights.detach().topk(keep, sorted=False).values.amin(-1, keepdim=True)
    return weights * (weights >= weakest)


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

    def forward(self, maps: Float[Tensor, "view width h w"]) -> Float[Tensor, "view width h w"]:
        side, (views, _, height, width) = self.window, maps.shape
        padded = per_pixel(F.pad(maps, (0, -width % side, 0, -height % side), mode="replicate"))
        sizes = {"v": views, "h": padded.shape[1] // side, "a": side, "b": side}
        x, weights = rearrange(padded, "v (h a) (w b) c -> (v h w) (a b) c", **sizes), None
        for layer in self.layers:
            x, weights = layer(x, weights)
        x = rearrange(x, "(v h w) (a b) c -> v (h a) (w b) c", **sizes)
        return as_maps(x[:, :height, :width])
