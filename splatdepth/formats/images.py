"""Photos in, and pictures out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import ExifTags, Image, ImageOps
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.cameras import same_shape

_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open lazily. Whatever then goes wrong in decoding becomes an error that names the file."""
    if path.suffix.lower() in (".heic", ".heif"):
        import pillow_heif

        pillow_heif.register_heif_opener()
    try:
        with Image.open(path) as image:
            yield image
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist") from error
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def _orientation(image: Image.Image) -> int:
    # Asking a PNG for EXIF data that it has not announced would decode all of its pixels.
    if image.format == "PNG" and "exif" not in image.info:
        return 1
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def photo_size(path: Path, *, upright: bool = False) -> tuple[int, int]:
    """The height and width as stored, or after the EXIF rotation."""
    with open_image(path) as image:
        turned = upright and _orientation(image) in _SIDEWAYS
        return image.size if turned else (image.height, image.width)


def fit_photo(path: Path, shape: Sequence[int]) -> tuple[tuple[int, int], bool]:
    """The photo's height and width, and whether it must be turned upright to have this shape."""
    if same_shape(stored := photo_size(path), shape):
        return stored, False
    shown = photo_size(path, upright=True)
    return shown, shown != stored


def read_photo_like(path: Path, shape: Sequence[int]) -> Float[Tensor, "3 height width"]:
    """A photo that goes with a map of this shape, which may be as stored or as displayed."""
    with open_image(path) as image:
        orientation, square = _orientation(image), image.height == image.width
    if orientation in (2, 3, 4) or (orientation in _SIDEWAYS and square):
        raise InputError(
            f"{path} has an EXIF rotation, and its shape does not tell whether the depth is turned "
            "too. Save the photo without the tag, the way up that the depth is."
        )
    return read_photo(path, upright=fit_photo(path, shape)[1])


def read_photo(path: Path, *, upright: bool, shrink: float = 1) -> Float[Tensor, "3 height width"]:
    """RGB in [0, 1], with transparency on black. `upright` applies the EXIF orientation.

    A caller that will `shrink` the photo by a factor may get it partly shrunk, which is faster.
    """
    with open_image(path) as image:
        for factor in (8, 4, 2):  # sides that do not divide would shift the picture
            if factor <= shrink and image.width % factor == image.height % factor == 0:
                image.draft(None, (image.width // factor, image.height // factor))
                break
        photo = ImageOps.exif_transpose(image) if upright else image
        if photo.mode.startswith("I;16"):
            return torch.from_numpy(np.asarray(photo, np.float32) / 65535).expand(3, -1, -1)
        if photo.mode in ("I", "F"):
            raise OSError("it has 32-bit values of unknown range. Save it with 8 or 16.")
        mode = "RGBA" if photo.has_transparency_data else "RGB"
        values = torch.from_numpy(np.array(photo.convert(mode))).permute(2, 0, 1) / 255
    return values[:3] * values[3] if mode == "RGBA" else values


def to_bytes(picture: Float[Tensor, "3 height width"]) -> UInt8[np.ndarray, "height width 3"]:
    return (
        picture.clamp(0, 1).mul(255).round().byte().permute(1, 2, 0).contiguous().numpy(force=True)
    )


def write_picture(picture: Float[Tensor, "3 height width"], path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(to_bytes(picture)).save(path, compress_level=2, quality=95)
