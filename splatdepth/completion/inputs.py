"""Users' photos and depth maps, checked and brought to one layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.completion.scan import project_scan
from splatdepth.completion.settings import ScanSettings
from splatdepth.errors import InputError
from splatdepth.formats.calibrations import read_calibration
from splatdepth.formats.depth_maps import MAX_PIXELS, same_view
from splatdepth.formats.point_clouds import MAX_POINTS
from splatdepth.geometry.cameras import pixel_rays
from splatdepth.geometry.intrinsics import intrinsics_fault
from splatdepth.geometry.scans import Calibration
from splatdepth.ops.memory import empty

Array = np.ndarray | Tensor
_SCAN_COLUMNS = 8  # at most. Anything wider is a depth map.


@dataclass(frozen=True)
class Observation:
    """Photos and their measurements, at one size."""

    photo: Float[Tensor, "view 3 h w"]
    measured: Float[Tensor, "view 1 h w"]
    """0 where there is none."""
    rays: Float[Tensor, "view 3 _ _"] | None = None
    """For a network that sees them."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(torch.cat(maps) for maps in columns if maps[0] is not None))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(maps.to(device) for maps in vars(self).values() if maps is not None))


def _as_tensor(name: str, values: Array) -> Tensor:
    if not isinstance(values, Array):
        raise InputError(
            f"the {name} must be a NumPy array or a tensor, not {type(values).__name__}"
        )
    if np.prod(sorted(values.shape)[-2:]) > MAX_PIXELS:
        raise InputError(f"the {name} has more than {MAX_PIXELS // 10**6} megapixels")
    if isinstance(values, Tensor):
        return values.detach()
    if values.dtype.kind not in "uif":
        raise InputError(f"the {name} must hold numbers, not {values.dtype}")
    native = np.ma.filled(values, 0).astype(values.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(native)


def checked_image(image: Array) -> Float[Tensor, "1 3 height width"]:
    """Grey, RGB or RGBA, with channels first or last, as 8 or 16 bits or as floats in [0, 1]."""
    values = _as_tensor("image", image)
    values = values[..., None] if values.ndim == 2 else values
    if values.ndim == 3 and values.shape[2] in (1, 3, 4):
        values = values.permute(2, 0, 1)
    if values.ndim != 3 or len(values) not in (1, 3, 4) or values.numel() == 0:
        raise InputError(f"the image must be [height, width, 3], not {list(image.shape)}")
    white = {torch.uint8: 255, torch.uint16: 65535}.get(values.dtype, 1)
    values = empty(*values[:3].shape, device=values.device).copy_(values[:3]).div_(white)
    darkest, brightest = values.aminmax()
    if not (darkest >= 0 and brightest <= 1):
        raise InputError("the image must be uint8, uint16, or finite and between 0 and 1")
    return values.expand(1, 3, -1, -1)


def checked_depth(depth: Array) -> Float[Tensor, "1 1 height width"]:
    """As float32, with 0 for everything that is missing."""
    values = _as_tensor("depth", depth)
    values = values.squeeze((0, 2)) if values.ndim == 3 else values
    if values.ndim != 2:
        raise InputError(
            f"the depth must be [height, width], not {list(depth.shape)}. "
            "A colourised picture of depth cannot be used."
        )
    values = values.float().nan_to_num(0, 0, 0)
    if (values < 0).any():
        scan = values.shape[1] <= _SCAN_COLUMNS < len(values)
        remedy = "A scan needs a calibration." if scan else "Mark missing ones with 0 or NaN."
        raise InputError(f"the depth has negative values. {remedy}")
    if not values.any():
        raise InputError("the depth has no valid point: every value is 0, NaN or infinite")
    return values[None, None]


def at_one_size(
    image: Float[Tensor, "1 3 _ _"], depth: Float[Tensor, "1 1 _ _"]
) -> tuple[Float[Tensor, "1 3 h w"], Float[Tensor, "1 1 h w"]]:
    """Both at the larger one's size. A small map's values become points at its pixels' centres."""
    (height, width), (rows, columns) = image.shape[2:], depth.shape[2:]
    if (height, width) == (rows, columns):
        return image, depth
    if not same_view((height, width), (rows, columns)):
        raise InputError(
            f"the image is {width} x {height} and the depth {columns} x {rows}, "
            "which differ by more than a scale factor"
        )
    if rows > height or columns > width:
        return F.interpolate(image, (rows, columns), mode="bilinear"), depth
    y, x = (
        ((torch.arange(count, device=depth.device) + 0.5) * (side / count)).long()
        for count, side in ((rows, height), (columns, width))
    )
    spread = depth.new_zeros(1, 1, height, width)
    spread[0, 0, y[:, None], x] = depth[0, 0]
    return image, spread


def checked_intrinsics(
    camera: Array | Calibration, height: int, width: int
) -> Float[Tensor, "1 3 3"]:
    """With pixel centres at +0.5, where a scan's calibration has them at whole numbers."""
    matrix = camera.intrinsics if isinstance(camera, Calibration) else camera
    if fault := intrinsics_fault(matrix, height, width):
        raise InputError(f"the intrinsics {fault}")
    values = torch.as_tensor(matrix).detach().to("cpu", torch.float32, copy=True)
    if isinstance(camera, Calibration):
        values[:2, 2] += 0.5
    return values[None]


def checked_scan(scan: Array) -> Float[np.ndarray, "point 3"]:
    """Columns past the third, such as reflectance, are passed over."""
    if not (isinstance(scan, Array) and scan.ndim == 2 and 3 <= scan.shape[1] <= _SCAN_COLUMNS):
        found = list(scan.shape) if isinstance(scan, Array) else type(scan).__name__
        raise InputError(f"with a calibration, the depth must be a scan of [point, 3], not {found}")
    if len(scan) > MAX_POINTS:
        raise InputError(f"the scan has more than {MAX_POINTS:,} points")
    return _as_tensor("scan", scan[:, :3]).cpu().double().numpy()


def observe(
    image: Array,
    depth: Array,
    intrinsics: Array | None,
    calibration: Calibration | str | Path | None,
    needs_rays: bool,
    settings: ScanSettings,
) -> Observation:
    """One frame. With a calibration, `depth` is a scan."""
    photo, camera = checked_image(image), intrinsics if calibration is None else calibration
    height, width = photo.shape[2:]
    if calibration is not None and intrinsics is not None:
        raise InputError("a calibration holds the intrinsics already. Give only the calibration.")
    if isinstance(camera, str | Path):
        camera = read_calibration(Path(camera))
    matrix = None if camera is None else checked_intrinsics(camera, height, width)
    if isinstance(camera, Calibration):
        depth = project_scan(checked_scan(depth), camera, height, width, settings)
    measured = checked_depth(depth)
    photo, measured = at_one_size(photo.to(measured.device), measured)
    if not needs_rays:
        return Observation(photo, measured)
    if matrix is None:
        raise InputError("this model needs the camera's intrinsics")
    return Observation(photo, measured, pixel_rays(matrix, height, width))


def observe_each(
    images: Array | Sequence[Array],
    depths: Sequence[Array],
    intrinsics: Any,
    calibration: Any,
    needs_rays: bool,
    settings: ScanSettings,
) -> list[Observation]:
    """The intrinsics and the calibration are one for all frames, or a list with one for each."""
    if not isinstance(images, list | tuple):
        raise InputError("the depths are a list, so the images must be a list too")
    columns = {"images": images, "depths": depths}
    for name, given in (("intrinsics", intrinsics), ("calibrations", calibration)):
        several = isinstance(given, list | tuple) and not all(np.shape(x) == (3,) for x in given)
        columns[name] = given if several else [given] * len(depths)
    for name, column in columns.items():
        if len(column) != len(depths):
            raise InputError(f"there are {len(column)} {name} for {len(depths)} depths")
    frames = []
    for index, (image, depth, matrix, each) in enumerate(zip(*columns.values(), strict=True)):
        with naming(f"frame {index}"):
            frames.append(observe(image, depth, matrix, each, needs_rays, settings))
    return frames


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Say which frame or file an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error
