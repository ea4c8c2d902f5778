"""Where a pixel lands in other views, as a function of its inverse depth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
import torch.nn.functional as F
from einops import einsum, rearrange
from jaxtyping import Bool, Float, Int64
from torch import Tensor

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.constants import constant

MIN_PARALLAX = 8.0
"""Pixels of parallax credited to any scene, so that depth steps stay finite at an epipole."""


@dataclass(frozen=True)
class Rig:
    """Views and the neighbours that each is matched against, at one resolution.

    A batch of scenes is one rig in which no view has a neighbour from another scene. Only relative
    poses are used, so nothing here depends on the world's frame.
    """

    cameras: Cameras
    neighbours: Int64[Tensor, "view neighbour"]
    others: Cameras | None = None
    """The cameras that `neighbours` counts among, if they are not the views' own."""

    def resized(self, height: int, width: int) -> Self:
        others = self.others and self.others.resized(height, width)
        return type(self)(self.cameras.resized(height, width), self.neighbours, others)

    @cached_property
    def rays(self) -> Float[Tensor, "view 3 height width"]:
        return self.cameras.rays()

    @cached_property
    def baselines(self) -> Float[Tensor, "view neighbour 3"]:
        """The neighbours' positions in each view's own frame."""
        theirs = (self.others or self.cameras).positions[self.neighbours]
        return ((theirs - self.cameras.positions[:, None]) @ self.cameras.rotations).float()

    @cached_property
    def lines(self) -> tuple[Tensor, Tensor]:
        """A pixel lands at `far + inverse depth * epipole`, in homogeneous pixel coordinates."""
        others = self.others or self.cameras
        from_world = (others.intrinsics @ others.rotations.mT)[self.neighbours]
        to_pixels = (from_world @ self.cameras.rotations[:, None]).float()
        far = einsum(to_pixels, self.rays, "v n i j, v j h w -> i v h w n").contiguous()
        epipole = -einsum(to_pixels, self.baselines, "v n i j, v n j -> i v n")
        return far[..., None], epipole[:, :, None, None, :, None]

    def project(
        self,
        inverse_depth: Float[Tensor, "view #height #width candidate"],
    ) -> tuple[
        Float[Tensor, "2 view height width neighbour candidate"],
        Float[Tensor, "view height width neighbour candidate"],
    ]:
        """Pixel positions in the neighbours, and depth there over depth here.

        Points behind a neighbour have a ratio of 0 and a position that is not finite.
        """
        far, epipole = self.lines
        point = torch.addcmul(far, epipole, inverse_depth.detach()[:, :, :, None])
        ratio = point[2].clamp_(min=0)
        return point[:2].div_(ratio), ratio

    def follow(
        self, inverse_depth: Float[Tensor, "view 1 height width"]
    ) -> tuple[
        Float[Tensor, "2 view height width neighbour"],
        Float[Tensor, "view neighbour 1 height width"],
    ]:
        """`project` for one depth a pixel, and differentiable with respect to it."""
        far, epipole = self.lines
        point = torch.addcmul(far[..., 0], epipole[..., 0], inverse_depth[:, 0, :, :, None])
        ratio = point[2].clamp(min=1e-3)
        return point[:2] / ratio, ratio.permute(0, 3, 1, 2)[:, :, None]

    def contains(self, xy: Float[Tensor, "2 *point"]) -> Bool[Tensor, "*point"]:
        x, y = xy
        return (x >= 0) & (x <= self.cameras.width) & (y >= 0) & (y <= self.cameras.height)

    def look_up(
        self,
        maps: Float[Tensor, "other channel map_height map_width"],
        xy: Float[Tensor, "2 view height width neighbour"],
    ) -> Float[Tensor, "view neighbour channel height width"]:
        """Read the neighbours' maps at pixel positions."""
        return self.sample(maps[self.neighbours.flatten()], xy)

    def sample(
        self,
        maps: Float[Tensor, "pair channel map_height map_width"],
        xy: Float[Tensor, "2 view height width neighbour"],
    ) -> Float[Tensor, "view neighbour channel height width"]:
        """`look_up`, for maps that are already listed by view and neighbour."""
        scale = constant((2 / self.cameras.width, 2 / self.cameras.height), xy)
        grid = rearrange(xy, "xy v h w n -> (v n) h w xy").nan_to_num(0, 0, 0) * scale - 1
        values = F.grid_sample(maps, grid, padding_mode="border", align_corners=False)
        return values.unflatten(0, self.neighbours.shape)

    @cached_property
    def parallax(self) -> Float[Tensor, "view 1 height width"]:
        """How many pixels a point moves between views, per unit of inverse depth."""
        baseline = self.baselines[..., None, None]
        sideways = baseline[:, :, :2] - self.rays[:, None, :2] * baseline[:, :, 2:]
        pixels = sideways * self.cameras.focal_lengths.float()[:, None, :, None, None]
        return torch.hypot(*pixels.unbind(2)).mean(1, keepdim=True)

    def pixel_step(
        self, inverse_depth: Float[Tensor, "view 1 #height #width"], stride: int = 1
    ) -> Float[Tensor, "view 1 height width"]:
        """The change of inverse depth that moves a point by about one of this rig's pixels.

        Networks see depth only in this unit, which frees them from the scene's scale and the
        image's size. `stride` is the width of such a pixel in the photo.
        """
        typical = inverse_depth.detach().mean((2, 3), keepdim=True)
        return 1 / (self.parallax + MIN_PARALLAX / stride / typical)
