"""Pinhole cameras: OpenCV axes, intrinsics in pixels, pixel centres at +0.5."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.constants import constant

Selection = int | slice | Sequence[int] | Tensor


def selected_indices(selection: Selection, count: int) -> list[int]:
    """The positions that an index, a slice, a list of indices or a mask picks out of `count`."""
    if isinstance(selection, slice):
        return list(range(count)[selection])
    chosen = torch.as_tensor(selection).reshape(-1)
    if chosen.dtype == torch.bool:
        if len(chosen) != count:
            raise InputError(f"a mask of {len(chosen)} values cannot select among {count} views")
        chosen = chosen.nonzero()[:, 0]
    indices = chosen.tolist()
    for index in indices:
        if not -count <= index < count:
            raise InputError(f"there is no view {index}: the views are numbered 0 to {count - 1}")
    return [index % count for index in indices]


def take(values: Tensor, indices: list[int]) -> Tensor:
    """A copy of these rows. A run of them is sliced, since a list must first be sent to a GPU."""
    if indices and indices == list(range(indices[0], indices[-1] + 1)):
        return values[indices[0] : indices[-1] + 1].clone()
    return values[indices]


def has_float64(device: torch.device | str) -> bool:
    return torch.device(device).type != "mps"


def size_within(size: Sequence[int], pixels: int, multiple: int = 1) -> tuple[int, int]:
    """A height and width, shrunk to about so many pixels and rounded to a multiple."""
    scale = min(1, (pixels / (size[0] * size[1])) ** 0.5) / multiple
    height, width = (max(round(side * scale), 4) * multiple for side in size)
    return height, width


def same_shape(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether one (height, width) is the other times a factor, with each side rounded."""
    return abs(a[0] * b[1] - a[1] * b[0]) < max(*a, *b)


def swap_opengl_and_opencv(
    camera_to_world: Float[Tensor, "*pose row 4"],
) -> Float[Tensor, "*pose row 4"]:
    """OpenGL's camera has y up and z backward, where OpenCV's has y down and z forward."""
    return camera_to_world * camera_to_world.new_tensor([1, -1, -1, 1])


def pixel_rays(
    intrinsics: Float[Tensor, "view 3 3"],
    height: int,
    width: int,
    dtype: torch.dtype = torch.float32,
) -> Float[Tensor, "view 3 height width"]:
    """The point at depth 1 behind each pixel's centre, in the camera's own frame."""
    rows = intrinsics.to(dtype)
    x, y = (
        (torch.arange(size, device=rows.device) + 0.5 - rows[:, i, 2:]) / rows[:, i, i : i + 1]
        for i, size in enumerate((width, height))
    )
    return torch.stack(torch.broadcast_tensors(x[:, None], y[:, :, None], x.new_ones(())), 1)


@dataclass(frozen=True)
class Cameras:
    """Cameras that share an image size. Float64 poses keep far-off world origins exact."""

    camera_to_world: Float[Tensor, "view 4 4"]
    intrinsics: Float[Tensor, "view 3 3"]
    height: int
    width: int

    def __len__(self) -> int:
        return len(self.camera_to_world)

    def __getitem__(self, selection: Selection) -> Self:
        indices = selected_indices(selection, len(self))
        poses, intrinsics = (take(x, indices) for x in (self.camera_to_world, self.intrinsics))
        return replace(self, camera_to_world=poses, intrinsics=intrinsics)

    __iter__ = None  # indexing past the end is an InputError, which would not end a loop

    @property
    def positions(self) -> Float[Tensor, "view 3"]:
        return self.camera_to_world[:, :3, 3]

    @property
    def centre(self) -> Float[Tensor, "3"]:
        """Their mean position, in float64 and on the CPU."""
        return self.positions.cpu().double().mean(0)

    @property
    def rotations(self) -> Float[Tensor, "view 3 3"]:
        return self.camera_to_world[:, :3, :3]

    @property
    def focal_lengths(self) -> Float[Tensor, "view 2"]:
        return self.intrinsics.diagonal(dim1=1, dim2=2)[:, :2]

    @property
    def principal_points(self) -> Float[Tensor, "view 2"]:
        return self.intrinsics[:, :2, 2]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join cameras, which take the first part's image size."""
        poses = torch.cat([part.camera_to_world for part in parts])
        intrinsics = torch.cat([part.intrinsics for part in parts])
        return cls(poses, intrinsics, parts[0].height, parts[0].width)

    def to(self, device: torch.device | str) -> Self:
        dtype = None if has_float64(device) else torch.float32
        poses = self.camera_to_world.to(device, dtype)
        intrinsics = self.intrinsics.to(device, dtype)
        return replace(self, camera_to_world=poses, intrinsics=intrinsics)

    def translated(self, offset: Float[Tensor, "3"]) -> Self:
        poses = self.camera_to_world.cpu().double().clone()
        poses[:, :3, 3] += offset
        moved = replace(self, camera_to_world=poses, intrinsics=self.intrinsics.cpu().double())
        return moved.to(self.camera_to_world.device)

    def resized(self, height: int, width: int) -> Self:
        """The cameras of the same pictures, resampled to another size."""
        scale = constant((width / self.width, height / self.height, 1), self.intrinsics)
        intrinsics = self.intrinsics * scale[:, None]
        return replace(self, intrinsics=intrinsics, height=height, width=width)

    def size_within(self, pixels: int, multiple: int) -> tuple[int, int]:
        return size_within((self.height, self.width), pixels, multiple)

    def size_covering(self, height: int, width: int) -> tuple[int, int]:
        """The least size of these pictures' shape from which one of this size can be cut."""
        if same_shape((self.height, self.width), (height, width)):
            return height, width
        scale = max(height / self.height, width / self.width)
        return round(self.height * scale), round(self.width * scale)

    def cropped_to(self, height: int, width: int) -> Self:
        """The cameras of the largest centred parts with this shape, at this size."""
        rows, columns = self.size_covering(height, width)
        left, top = (width - columns) // 2, (height - rows) // 2
        return self.resized(rows, columns).padded(
            left, width - columns - left, top, height - rows - top
        )

    def padded(self, left: int, right: int, top: int, bottom: int) -> Self:
        """The cameras of the same pictures, with pixels added around them."""
        intrinsics = self.intrinsics.clone()
        intrinsics[:, :2, 2] += constant((left, top), intrinsics)
        height, width = self.height + top + bottom, self.width + left + right
        return replace(self, intrinsics=intrinsics, height=height, width=width)

    def turned(self, quarters: int) -> Self:
        """The cameras of the same pictures, turned anticlockwise by so many quarters."""
        if quarters % 4 == 0:
            return self
        roll = self.camera_to_world.new_tensor(
            [[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
        )
        to_pixels = self.intrinsics.new_tensor([[0, 1, 0], [-1, 0, self.width], [0, 0, 1]])
        intrinsics = to_pixels @ self.intrinsics @ roll[:3, :3].to(self.intrinsics)
        once = type(self)(self.camera_to_world @ roll, intrinsics, self.width, self.height)
        return once.turned(quarters - 1)

    def rays(self) -> Float[Tensor, "view 3 height width"]:
        return pixel_rays(self.intrinsics, self.height, self.width)

    def check(self, names: Sequence[str] | None = None) -> None:
        """Refuse cameras that are not finite, rigid pinholes."""
        rotations = self.rotations.cpu().double().nan_to_num()
        skew = (rotations.mT @ rotations - torch.eye(3)).abs().amax((1, 2))
        faults = {
            "a pose that is not finite": ~self.camera_to_world.isfinite().all((1, 2)),
            "intrinsics that are not finite": ~self.intrinsics.isfinite().all((1, 2)),
            "a focal length that is not positive": (self.focal_lengths <= 0).any(1),
            "a pose that is not a rotation and a translation": skew > 1e-2,
            "a mirrored pose": rotations.det() < 0,
        }
        for fault, affected in faults.items():
            for view in affected.nonzero()[:1, 0].tolist():
                raise InputError(f"{names[view] if names else f'camera {view}'} has {fault}")
