"""Depth maps as 16-bit PNG, TIFF, .npy, PFM or EXR. Values keep the unit they are stored in."""

from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np
from jaxtyping import Float, Num
from PIL import Image

from splatdepth.errors import InputError
from splatdepth.formats.images import open_image
from splatdepth.formats.text import read_numbers
from splatdepth.geometry.cameras import same_shape

SUFFIXES = (".png", ".tif", ".tiff", ".npy", ".pfm", ".exr")
MAX_PIXELS = 64_000_000
PNG_TOLERANCE = 0.005  # the relative change that rounding to whole numbers may make
NO_RETURN = 65535  # in 16 bits, some sensors mark missing depth with this and others with 0
_BACKGROUND = 1e10  # Blender's depth where a ray meets nothing, unless its floats end sooner
_STRETCH = 0.005  # ScanNet's photos, 1296 x 968, are 0.4% wider than its depth of 640 x 480


def same_view(photo: Sequence[int], depth: Sequence[int]) -> bool:
    """Whether a map of one (height, width) can be stretched over a photo of the other."""
    wide, tall = photo[1] * depth[0], photo[0] * depth[1]
    return same_shape(photo, depth) or abs(wide - tall) < _STRETCH * tall


def _refuse_too_many(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise ValueError(f"it has more than {MAX_PIXELS // 10**6} megapixels")


def open_npy(path: Path) -> np.ndarray:
    """Mapped, so that its shape can be judged before any of it is read."""
    try:
        with np.errstate(over="raise"):  # a header may state any size
            return np.lib.format.open_memmap(path, "r")
    except (ArithmeticError, OSError, SyntaxError, TokenError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as an array: {error}") from error


def _read_exr(path: Path) -> np.ndarray:
    """The channel named Z or depth, or else the only one, or else that of a grey picture."""
    import OpenEXR

    if not OpenEXR.isOpenExrFile(str(path)):
        raise ValueError("it is not an OpenEXR file" if path.exists() else "it does not exist")
    for part in OpenEXR.File(str(path), header_only=True).parts:
        first, last = part.header["dataWindow"]
        _refuse_too_many(int(np.prod(last.astype(float) - first + 1)))
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    if not channels:
        raise ValueError("it is cut short or damaged")
    planes = {name.lower(): channel.pixels for name, channel in channels.items()}
    named = [x for name, x in planes.items() if name == "z" or "depth" in name]
    depth, *others = named or [x for name, x in planes.items() if name != "a"]
    if not all(np.array_equal(depth, other, equal_nan=True) for other in others):
        raise ValueError(f"its channels {', '.join(channels)} differ, and none alone is named Z")
    return np.where(depth >= np.float32(65504 if depth.itemsize == 2 else _BACKGROUND), 0, depth)


def _read_values(path: Path) -> np.ndarray:
    match path.suffix.lower():
        case ".png" | ".pfm":
            with open_image(path, MAX_PIXELS / 1e6) as image:
                return np.asarray(image.convert("RGB") if image.mode == "P" else image)
        case ".npy":
            _refuse_too_many((values := open_npy(path)).size)
            return values
        case ".tif" | ".tiff":
            import tifffile

            with tifffile.TiffFile(path) as file:
                _refuse_too_many(file.series[0].size)
                return file.asarray()
        case ".exr":
            return _read_exr(path)
    raise InputError(f"{path}: depth must be in one of {', '.join(SUFFIXES)}")


def read_depth(path: Path) -> Num[np.ndarray, "height width"]:
    """What a format marks as missing becomes 0."""
    try:
        values = _read_values(path)
    except InputError:
        raise
    except (OSError, LookupError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read as a depth map: {error}") from error
    if values.ndim == 3 and 1 in (values.shape[0], values.shape[2]):
        values = values[0] if values.shape[0] == 1 else values[..., 0]
    if values.ndim != 2 or values.dtype.kind not in "uif" or not values.size:
        raise InputError(
            f"{path} holds {values.dtype} values in the shape {list(values.shape)}. If it is a "
            "colourised picture of depth, give the one-channel file of the depths themselves."
        )
    sixteen_bits = values.dtype.kind == "u" and values.itemsize == 2
    return np.where(values == NO_RETURN, 0, values) if sixteen_bits else values


def read_packed(path: Path, size: tuple[int, int], kind: type) -> Num[np.ndarray, "height width"]:
    """Bare values of one type, row by row, compressed with Apple's LZFSE."""
    import imagecodecs

    try:
        _refuse_too_many(count := size[0] * size[1])
        room = (count + 1) * np.dtype(kind).itemsize  # so that a longer file shows as one
        data = imagecodecs.lzfse_decode(path.read_bytes(), out=room)
        return np.frombuffer(data, kind).reshape(size)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a depth map: {error}") from error


def _write_png(whole: Float[np.ndarray, "height width"], path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(whole.astype(np.uint16)).save(path, compress_level=2)


def write_depth(depth: Float[np.ndarray, "height width"], path: Path) -> None:
    """Refuses a PNG that would clip or round away what it is given."""
    path.parent.mkdir(exist_ok=True)
    match path.suffix.lower():
        case ".png":
            whole = depth.round()
            if whole.max() >= NO_RETURN or (abs(whole - depth) > PNG_TOLERANCE * depth).any():
                raise InputError(
                    f"{path.name}: a PNG holds whole numbers up to 65534, which cannot keep depths "
                    f"from {depth.min():.4g} to {depth.max():.4g}. Write .npy, .tiff or .pfm."
                )
            _write_png(whole, path)
        case ".npy":
            with path.open("wb") as file:
                np.save(file, depth)
        case ".pfm":
            Image.fromarray(depth.astype(np.float32)).save(path)
        case ".exr":
            import OpenEXR

            OpenEXR.File({}, {"Z": np.ascontiguousarray(depth, np.float32)}).write(str(path))
        case _:
            import tifffile

            tifffile.imwrite(path, depth)


def write_confidence(confidence: Float[np.ndarray, "height width"], path: Path) -> None:
    """From 0 to 1, or in a PNG from 0 to 65535."""
    if path.suffix.lower() == ".png":
        _write_png((confidence * 65535).round(), path)
    else:
        write_depth(confidence, path)


def read_intrinsics(path: Path) -> Float[np.ndarray, "3 3"]:
    """The camera matrix by rows: 3 x 3, or the corner of a 3 x 4 or 4 x 4 one."""
    numbers = read_numbers(path)
    if len(numbers) not in (9, 12, 16):
        raise InputError(
            f"{path} does not hold a 3 x 3 camera matrix, or a 4 x 4 one: it has "
            f"{len(numbers)} numbers"
        )
    return numbers.reshape(-1, 3 if len(numbers) == 9 else 4)[:3, :3]
