"""Photos in, and pictures out."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import ExifTags, Image, ImageCms, PngImagePlugin
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.formats.colours import Colours
from splatdepth.geometry.cameras import same_shape

MEGAPIXELS = 178
"""In one picture. Pillow decodes no more."""

_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap width and height
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TO_STORED = _TO_UPRIGHT | {6: _TO_UPRIGHT[8], 8: _TO_UPRIGHT[6]}
_DECODED_UPRIGHT = ("TIFF", "HEIF")  # every other decoder gives the pixels as they are stored
_PROFILE_MODES = {"GRAY": "L", "CMYK": "CMYK"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    colour: Float[Tensor, "3 height width"]
    """sRGB in [0, 1], premultiplied: what is transparent is black."""
    alpha: Float[Tensor, "height width"] | None = None
    """None if the photo is opaque all over."""


@contextmanager
def open_image(path: Path, megapixels: float = MEGAPIXELS) -> Iterator[Image.Image]:
    """Open lazily. Whatever then goes wrong in decoding becomes an error that names the file."""
    if path.suffix.lower() in (".heic", ".heif"):
        import pillow_heif

        pillow_heif.register_heif_opener()
    try:
        with Image.open(path) as image:
            if image.width * image.height > megapixels * 1e6:
                raise InputError(
                    f"{path} is {image.width} x {image.height}, more than the limit of "
                    f"{megapixels:g} megapixels. Save it smaller."
                )
            yield image
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist") from error
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def read_exif(image: Image.Image) -> Image.Exif:
    # Asking a PNG for EXIF data that it has not announced would decode all of its pixels.
    return Image.Exif() if image.format == "PNG" and "exif" not in image.info else image.getexif()


def _orientation(image: Image.Image) -> int:
    """Ask before decoding, which clears a TIFF's tag. A HEIC's is set aside as it is opened."""
    tag = read_exif(image).get(ExifTags.Base.Orientation, 1)
    return image.info.get("original_orientation") or tag


def _turn(image: Image.Image, upright: bool) -> Image.Transpose | None:
    """What brings the decoder's pixels upright, or back to how they are stored."""
    if upright == (image.format in _DECODED_UPRIGHT):
        return None
    return (_TO_UPRIGHT if upright else _TO_STORED).get(_orientation(image))


def _swaps_sides(turn: Image.Transpose | None) -> bool:
    return turn in [_TO_UPRIGHT[orientation] for orientation in _SIDEWAYS]


def photo_size(path: Path, *, upright: bool = False) -> tuple[int, int]:
    """The height and width as stored, or after the EXIF rotation."""
    with open_image(path) as image:
        return image.size if _swaps_sides(_turn(image, upright)) else (image.height, image.width)


def fit_photo(path: Path, shape: Sequence[int]) -> tuple[tuple[int, int], bool]:
    """The photo's height and width, and whether it must be turned upright to have this shape."""
    if same_shape(stored := photo_size(path), shape):
        return stored, False
    shown = photo_size(path, upright=True)
    return shown, shown != stored


def read_photo_like(
    path: Path, shape: Sequence[int], megapixels: float = MEGAPIXELS
) -> Float[Tensor, "3 height width"]:
    """A photo that goes with a map of this shape, which may be as stored or as displayed."""
    with open_image(path, megapixels) as image:
        orientation, square = _orientation(image), image.height == image.width
    if orientation in (2, 3, 4) or (orientation in _SIDEWAYS and square):
        raise InputError(
            f"{path} has an EXIF rotation, and its shape does not tell whether the depth is turned "
            "too. Save the photo without the tag, the way up that the depth is."
        )
    return read_photo(path, upright=fit_photo(path, shape)[1])


def _decode(image: Image.Image, upright: bool, size: Sequence[int] | None) -> Image.Image:
    """In mode L, LA, RGB, RGBA or CMYK, or in F for 16-bit grey."""
    turn = _turn(image, upright)
    wanted = image.size
    if size is not None:
        wanted = (size[0], size[1]) if _swaps_sides(turn) else (size[1], size[0])
    # A JPEG decodes far faster at a half, quarter or eighth. The box leaves out what that pads.
    _, box = image.draft(None, wanted) or (None, None)
    if image.mode in ("I", "F"):
        raise OSError("it has 32-bit values of unknown range. Save it with 8 or 16.")
    if image.mode.startswith("I;16"):
        image = Image.fromarray(np.asarray(image, np.float32) / 65535)
    elif image.mode != "CMYK":
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        image = image.convert(f"{mode}A" if image.has_transparency_data else mode)
    image = image.resize(wanted, Image.Resampling.BICUBIC, box, reducing_gap=3)
    return image if turn is None else image.transpose(turn)


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes) -> ImageCms.ImageCmsTransform:
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    mode = _PROFILE_MODES.get(source.profile.xcolor_space.strip(), "RGB")
    return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")


def _numbered_colours(image: Image.Image, path: Path) -> Colours | None:
    """A HEIC's nclx box, or a PNG's cICP chunk, which Pillow skips."""
    if box := image.info.get("nclx_profile"):
        return Colours(box["transfer_characteristics"], box["color_primaries"])
    if image.format != "PNG":
        return None
    with path.open("rb") as file:
        file.seek(8)
        while (chunk := PngImagePlugin.ChunkStream(file).read())[0] not in (b"cICP", b"IDAT"):
            file.seek(chunk[2] + 4, io.SEEK_CUR)
        primaries, curve = file.read(2)
    return Colours(curve, primaries) if chunk[0] == b"cICP" else None


def _in_srgb(image: Image.Image, profile: bytes | Colours | None, path: Path) -> Image.Image:
    if isinstance(profile, Colours):
        return Image.fromarray(profile.to_ordinary(np.array(image.convert("RGB"), np.uint16) * 257))
    if profile:
        try:
            transform = _to_srgb(profile)
            if image.mode.startswith(transform.input_mode):  # editors leave stale ones behind
                return transform.apply(image.convert(transform.input_mode))
        except (OSError, ImageCms.PyCMSError):
            _log.warning("%s has a damaged colour profile, so it is read as sRGB", path)
    return image.convert("RGB")


def _fractions(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.asarray(image, np.float32) / 255)


def read_photo_and_alpha(path: Path, *, upright: bool, size: Sequence[int] | None = None) -> Photo:
    """`upright` applies the EXIF orientation. A small `size`, as height and width, reads faster."""
    with open_image(path) as file:
        numbered = _numbered_colours(file, path)
        profile = (
            numbered if numbered and not numbered.are_ordinary else file.info.get("icc_profile")
        )
        image = _decode(file, upright, size)
    if image.mode == "F":
        return Photo(torch.from_numpy(np.asarray(image).clip(0, 1)).expand(3, -1, -1))
    colour = _fractions(_in_srgb(image, profile, path)).permute(2, 0, 1)
    if "A" not in image.mode or (alpha := _fractions(image.getchannel("A"))).min() == 1:
        return Photo(colour)
    return Photo(colour * alpha, alpha)


def read_photo(
    path: Path, *, upright: bool, size: Sequence[int] | None = None
) -> Float[Tensor, "3 height width"]:
    """sRGB in [0, 1], with transparency on black."""
    return read_photo_and_alpha(path, upright=upright, size=size).colour


def to_bytes(picture: Float[Tensor, "channel height width"]) -> UInt8[np.ndarray, "height width _"]:
    return (
        picture.clamp(0, 1).mul(255).round().byte().permute(1, 2, 0).contiguous().numpy(force=True)
    )


def write_picture(picture: Float[Tensor, "channel height width"], path: Path) -> None:
    """RGB, or RGBA that is not premultiplied."""
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(to_bytes(picture)).save(path, compress_level=2, quality=95)
