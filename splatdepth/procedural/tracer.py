"""Pictures of procedural worlds: first find what each pixel sees, then light and shade it."""

from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float

from splatdepth.geometry.filters import blur
from splatdepth.ops.cpu.runtime import Floats, Integers
from splatdepth.procedural.rays import Doubles, cast
from splatdepth.procedural.shading import shade
from splatdepth.procedural.shadows import Shadows, clutter, expose, lamp_cameras
from splatdepth.procedural.shapes import World
from splatdepth.procedural.textures import texture_bank

Chosen = Bool[np.ndarray, " shape"] | None


def _halved(image: Floats) -> Floats:
    rows = image[::2] + image[1::2]
    return np.divide(rows[:, ::2] + rows[:, 1::2], 4, dtype=np.float32)


class Tracer:
    """Pictures of one world."""

    def __init__(self, world: World) -> None:
        self.world = world
        shapes = np.array(world.shapes)
        self.kinds, self.centres = shapes[:, 0].astype(np.int64), shapes[:, 1:4]
        self.sizes, self.rotations = shapes[:, 4:7].copy(), shapes[:, 7:].reshape(-1, 3, 3)
        self.materials = np.array(world.materials)
        signs = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, 8)
        self.corners = self.rotations @ (self.sizes[..., None] * signs) + self.centres[..., None]

    def clearance(self, point: Float[np.ndarray, "3"]) -> float:
        """The distance from a point to the nearest shape's bounding box."""
        outside = (abs(self._in_shape_frames(point)) - self.sizes).clip(min=0)
        return float(np.linalg.norm(outside, axis=1).min())

    def depth(
        self, pose: Doubles, intrinsics: Doubles, height: int, width: int
    ) -> Float[np.ndarray, "height width"]:
        """Exact z-depth at the pixels' centres; infinite where there is nothing."""
        return self._trace(pose, intrinsics, height, width)[1]

    def radiance(
        self, pose: Doubles, intrinsics: Doubles, height: int, width: int
    ) -> Float[np.ndarray, "height width 3"]:
        """Linear colour, from 2 x 2 rays a pixel."""
        fine = np.diag([2.0, 2.0, 1.0]) @ intrinsics
        image, owner = self._shaded(pose, fine, 2 * height, 2 * width)
        image = _halved(image)
        if self.world.polish:
            floor = _halved((owner == self.world.floor).astype(np.float32))
            image += floor[..., None] * self._reflection(pose, intrinsics, height, width)
        return image

    def _shaded(
        self, pose: Doubles, intrinsics: Doubles, height: int, width: int, skip: Chosen = None
    ) -> tuple[Floats, Integers]:
        rays, depth, owner = self._trace(pose, intrinsics, height, width, skip)
        exposure = np.ones((height, width, 2), np.float32)
        if self._shadows:
            frames = self.centres.copy(), self.sizes, self.rotations.copy()
            expose(self.kinds, *rays, *frames, depth, owner, *self._shadows, exposure)
        image = np.zeros((height, width, 3), np.float32)
        lights = self._in_shape_frames(self.world.light)
        optics = (float(intrinsics[0, 0]), float(self.world.ambient), float(self.world.reach))
        surfaces = (self.sizes, lights, self.materials, texture_bank())
        shade(self.kinds, *rays, *surfaces, depth, owner, optics, exposure, image)
        return image, owner

    def _reflection(self, pose: Doubles, intrinsics: Doubles, height: int, width: int) -> Floats:
        """What the floor mirrors: a coarse picture from below it, strongest at grazing angles."""
        below, rows, columns = np.diag([1.0, -1, 1, 1]) @ pose, height // 3 + 1, width // 2 + 1
        coarse = np.diag([columns / width, rows / height, 1]) @ intrinsics
        image, _ = self._shaded(below, coarse, rows, columns, self.corners[:, 1].min(1) > -0.03)
        mirrored = blur(torch.from_numpy(image).permute(2, 0, 1)[None], 1)
        mirrored = F.interpolate(mirrored, (height, width), mode="bilinear")[0].permute(1, 2, 0)
        y, x = np.mgrid[:height, :width]
        rays = np.stack([x, y, np.ones_like(x)], -1) @ (pose[:3, :3] @ np.linalg.inv(intrinsics)).T
        grazing = 1 - abs(rays[..., 1:2]) / np.linalg.norm(rays, axis=-1, keepdims=True)
        return mirrored.numpy() * self.world.polish * (0.1 + grazing**3)

    @cached_property
    def _shadows(self) -> Shadows | None:
        if self.world.shadowed is None:
            return None
        low, high = np.array(self.world.shadowed, np.float64)
        shining = self.materials[:, 9] > 0.5
        poses, intrinsics, side = lamp_cameras(self.world.light, low, high)
        maps = np.stack([self._trace(pose, intrinsics, side, side, shining)[1] for pose in poses])
        centres, sizes, rotations = (
            x[~shining] for x in (self.centres, self.sizes, self.rotations)
        )
        volumes = clutter(centres, sizes, rotations, self.kinds[~shining], low, high)
        projections = intrinsics @ np.linalg.inv(poses)[:, :3]
        return Shadows(*volumes, projections, float(intrinsics[0, 0]), maps)

    def _in_shape_frames(self, point: Doubles) -> Doubles:
        return np.einsum("sij,si->sj", self.rotations, point - self.centres, order="C")

    def _trace(
        self, pose: Doubles, intrinsics: Doubles, height: int, width: int, skip: Chosen = None
    ) -> tuple[tuple[Doubles, Doubles], Floats, Integers]:
        to_local = self.rotations.transpose(0, 2, 1) @ (pose[:3, :3] @ np.linalg.inv(intrinsics))
        rays = self._in_shape_frames(pose[:3, 3]) / self.sizes, to_local / self.sizes[..., None]

        corners = intrinsics @ pose[:3, :3].T @ (self.corners - pose[:3, 3:])
        ahead = corners[:, 2] > 1e-6
        xy = corners[:, :2] / corners[:, 2:].clip(min=1e-6)
        boxes = np.concatenate([xy.min(2), xy.max(2) + 1], 1)
        boxes[~ahead.all(1)] = 0, 0, width, height
        before = corners[:, :2] < 0
        past = corners[:, :2] > corners[:, 2:] * [[width], [height]]
        boxes[~ahead.any(1) | before.all(2).any(1) | past.all(2).any(1)] = 0
        if skip is not None:
            boxes[skip] = 0
        boxes = boxes.clip(0, [width, height] * 2).astype(np.int64)

        depth = np.full((height, width), np.inf, np.float32)
        owner = np.full((height, width), -1, np.int32)
        cast(self.kinds, *rays, boxes, self.materials, texture_bank(), depth, owner)
        return rays, depth, owner
