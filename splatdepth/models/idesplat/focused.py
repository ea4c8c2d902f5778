"""The released network's Gaussian focused module: two chains, of plain and of shifted windows."""

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.models.blocks.focused import focus
from splatdepth.models.blocks.layers import Linear, as_maps, gelu, part_size, per_pixel, same_size
from splatdepth.models.blocks.precision import tolerates_bfloat16
from splatdepth.models.blocks.windows import Windows
from splatdepth.models.idesplat.epipolar import ConvolutionalFeedForward

WIDTH, SIDE, HEADS = 256, 16, 4
KEEP = (256, 256, 128, 128, 64, 64)


class FocusedLayer(nn.Module):
    def __init__(self, keep: int) -> None:
        super().__init__()
        self.keep = keep
        self.norm = nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.merge = (Linear(WIDTH, WIDTH) for _ in range(4))
        self.local = same_size(WIDTH, WIDTH, 5, groups=WIDTH)
        self.position_bias = nn.Parameter(0.02 * torch.randn((2 * SIDE - 1) ** 2, HEADS))
        self.feed_forward = ConvolutionalFeedForward(WIDTH)

    def _bias(self) -> Float[Tensor, "head token token"]:
        steps = torch.arange(SIDE, device=self.position_bias.device)
        place = (steps[:, None] * (2 * SIDE - 1) + steps).flatten()
        return self.position_bias.T[:, place[:, None] - place + 2 * SIDE * (SIDE - 1)]

    def forward(
        self,
        x: Float[Tensor, "1 h w width"],
        windows: Windows,
        mask: Float[Tensor, "window 1 token token"] | None,
        inherited: list[Tensor],
    ) -> tuple[Float[Tensor, "1 h w width"], list[Tensor]]:
        """Attention weights come and go as a list of groups of windows."""
        normed = self.norm(x)
        values = self.value(normed)
        query, key, value = (
            rearrange(windows.split(part), "1 n t (head c) -> n head t c", head=HEADS)
            for part in (self.query(normed) * (WIDTH // HEADS) ** -0.5, self.key(normed), values)
        )
        bias, size, weights, mixed = self._bias(), part_size(x, 2), [], []
        for group, first in enumerate(range(0, len(query), size)):
            part = slice(first, first + size)
            scores = (query[part] @ key[part].mT).add_(bias)
            if mask is not None:
                scores += mask[part]
            weights.append(focus(scores, inherited[group] if inherited else None, self.keep))
            mixed.append(weights[-1] @ value[part])
        attended = windows.join(rearrange(torch.cat(mixed), "n head t c -> 1 n t (head c)"))
        x = x + self.merge(attended + per_pixel(gelu(self.local(as_maps(values)))))
        return self.feed_forward(x), weights


def _mirror_to_windows(x: Tensor, axis: int) -> Tensor:
    """Quirk: the padding repeats the edge, and is treated as real content."""
    length = x.shape[axis]
    folded = torch.arange(length + -length % SIDE, device=x.device) % (2 * length)
    return x.index_select(axis, folded.minimum(2 * length - 1 - folded))


class GaussianFocusedModule(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(FocusedLayer(keep) for keep in KEEP)

    @tolerates_bfloat16
    def forward(self, maps: Float[Tensor, "view width h w"]) -> Float[Tensor, "view width h w"]:
        padded = _mirror_to_windows(_mirror_to_windows(per_pixel(maps), 1), 2)
        # Views do not interact, and one at a time their attention weights take less memory.
        views = [self._one_view(view) for view in padded.split(1)]
        return as_maps(torch.cat(views)[:, : maps.shape[2], : maps.shape[3]])

    def _one_view(self, x: Float[Tensor, "1 h w width"]) -> Float[Tensor, "1 h w width"]:
        tilings = [
            Windows(x.shape[1], x.shape[2], SIDE, SIDE, shifted) for shifted in (False, True)
        ]
        chains: list[list[Tensor]] = [[], []]
        mask = tilings[1].mask(x)[:, None]
        for index, layer in enumerate(self.layers):
            chain = index % 2
            # Quirk: the last shifted layer has no mask.
            x, chains[chain] = layer(
                x, tilings[chain], mask if index in (1, 3) else None, chains[chain]
            )
        return x
