"""DINOv2 ViT-S/14."""

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from splatdepth.models.blocks.layers import Linear
from splatdepth.models.blocks.photos import standardise
from splatdepth.models.blocks.precision import tolerates_bfloat16

PATCH, WIDTH, HEADS, GRID = 14, 384, 6, 37
TAPS = (2, 5, 8, 11)


def in_patches(images: Float[Tensor, "view 3 _ _"], count: int) -> Float[Tensor, "view 3 h w"]:
    """As the transformer takes them, resized to about so many patches."""
    pixels = (images[0, 0].numel() / count) ** 0.5
    size = [max(round(side / pixels), 1) * PATCH for side in images.shape[2:]]
    return standardise(F.interpolate(images, size, mode="bicubic", antialias=True))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.qkv, self.merge = Linear(WIDTH, 3 * WIDTH), Linear(WIDTH, WIDTH)
        self.fc1, self.fc2 = Linear(WIDTH, 4 * WIDTH), Linear(4 * WIDTH, WIDTH)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Float[Tensor, "view token width"]) -> Float[Tensor, "view token width"]:
        qkv = rearrange(self.qkv(self.norm1(x)), "v t (part h c) -> part v h t c", part=3, h=HEADS)
        attended = rearrange(F.scaled_dot_product_attention(*qkv), "v h t c -> v t (h c)")
        x = x.addcmul(self.scale1, self.merge(attended))
        return x.addcmul(self.scale2, self.fc2(F.gelu(self.fc1(self.norm2(x)))))


class VisionTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, 1 + GRID**2, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(TAPS[-1] + 1))
        self.norm = nn.LayerNorm(WIDTH, 1e-6)

    def _positions(self, rows: int, columns: int) -> Float[Tensor, "1 width rows columns"]:
        table = rearrange(self.pos_embed[:, 1:], "1 (h w) c -> 1 c h w", h=GRID)
        if rows == columns == GRID:
            return table
        # DINOv2 resamples by these factors. Asking for the size instead gives other numbers.
        factors = (rows + 0.1) / GRID, (columns + 0.1) / GRID
        return F.interpolate(table, scale_factor=factors, mode="bicubic")

    @tolerates_bfloat16
    def forward(self, images: Float[Tensor, "view 3 height width"]) -> list[Tensor]:
        """The four tapped blocks' patch tokens, as maps."""
        patches = self.patches(images)
        views, _, rows, columns = patches.shape
        first = (self.cls_token + self.pos_embed[:, :1]).expand(views, -1, -1)
        x = torch.cat([first, (patches + self._positions(rows, columns)).flatten(2).mT], 1)
        taps = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in TAPS:
                taps.append(rearrange(self.norm(x[:, 1:]), "v (h w) c -> v c h w", h=rows))
        return taps
