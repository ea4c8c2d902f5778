"""Photos in; pictures and videos out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import ExifTags, Image, ImageOps
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.geometry.cameras import same_shape

FRAMES_PER_SECOND = 30
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open lazily. Whatever then goes wrong in decoding becomes an error that names the file."""
    try:
        with Image.open(path) as image:
            yield image
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist") from error
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def _orientation(image: Image.Image) -> int:
    # Asking a PNG for EXIF data that it has not announced would decode all of its pixels.
    if image.format == "PNG" and "exif" not in image.info:
        return 1
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def fit_photo(path: Path, shape: Sequence[int]) -> tuple[tuple[int, int], bool]:
    """The photo's height and width, and whether it must be turned upright to have this shape."""
    with open_image(path) as image:
        stored, sideways = (image.height, image.width), _orientation(image) in _SIDEWAYS
    upright = sideways and not same_shape(stored, shape)
    return ((stored[1], stored[0]) if upright else stored), upright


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


def read_photo(path: Path, *, upright: bool) -> Float[Tensor, "3 height width"]:
    """RGB in [0, 1], with transparency on black. `upright` applies the EXIF orientation."""
    with open_image(path) as image:
        photo = ImageOps.exif_transpose(image) if upright else image
        if photo.mode.startswith("I;16"):
            return torch.from_numpy(np.asarray(photo, np.float32) / 65535).expand(3, -1, -1)
        if photo.mode in ("I", "F"):
            raise InputError(f"{path} has 32-bit values of unknown range. Save it with 8 or 16.")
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


def write_video(pictures: Iterable[Float[Tensor, "3 height width"]], path: Path) -> None:
    """H.264, which needs even sides: an odd last row or column is repeated."""
    import imageio.v2 as imageio  # slow to import, and only videos need it

    with imageio.get_writer(path, fps=FRAMES_PER_SECOND, quality=7, macro_block_size=2) as video:
        for picture in pictures:
            _, height, width = picture.shape
            video.append_data(
                np.pad(to_bytes(picture), ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            )
