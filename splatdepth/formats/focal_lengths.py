"""A photo's focal length, in each of the forms that EXIF gives it. Here it is in longer sides."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

from splatdepth.formats.images import open_image, read_exif

FILM_RANGE = (5, 2000)
"""Of real lenses, as 35 mm equivalents. Cameras write 0 or 65535 for a length they do not know."""

_FILM_DIAGONAL = math.hypot(36, 24)
_MILLIMETRES = {2: 25.4, 3: 10, 4: 1, 5: 1e-3}  # in each FocalPlaneResolutionUnit
_SMALLEST_CAMERA = 4e6  # pixels
_FILM_IN_XMP = re.compile(rb"FocalLengthIn35mmFilm(?:=[\"']|>)(\d+)")


@dataclass(frozen=True)
class Optics:
    focal: float | None = None
    equipment: tuple[str, ...] = ()
    """Photos that differ in this were not taken through the same lens."""
    doubtful: bool = False
    """Whether `focal` rests on a size that an editor may have rewritten."""


def from_film(millimetres: float, size: Sequence[int]) -> float:
    """From a 35 mm equivalent, which gives the same angle across the diagonal."""
    return millimetres / _FILM_DIAGONAL * math.hypot(*size) / max(size)


def to_film(focal: float, size: Sequence[int]) -> float:
    return focal / from_film(1, size)


def _number(value: Any) -> float:
    """Or NaN, for a tag that is absent, 0 or no number."""
    try:
        return float(value) or math.nan
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan


def _from_sensor(tags: dict[int, Any], image: Image.Image) -> float:
    """The focal plane's resolution is that of the photo as taken, which may since have shrunk."""
    unit = _MILLIMETRES.get(tags.get(Tag.FocalPlaneResolutionUnit, 2), math.nan)
    pixels = _number(tags.get(Tag.FocalLength)) * _number(tags.get(Tag.FocalPlaneXResolution))
    width, height = (_number(tags.get(tag)) for tag in (Tag.ExifImageWidth, Tag.ExifImageHeight))
    width = width if width > 0 else image.width
    height = height if height > 0 else width * image.height / image.width
    return pixels / unit / max(width, height)


def read_optics(path: Path) -> Optics:
    with open_image(path) as image:
        exif = read_exif(image)
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        films = [tags.get(Tag.FocalLengthIn35mmFilm), *_FILM_IN_XMP.findall(_xmp(image))]
        forms = [*(from_film(_number(x), image.size) for x in films), _from_sensor(tags, image)]
    shortest, longest = (from_film(film, image.size) for film in FILM_RANGE)
    equipment = (Tag.Model, Tag.FocalLength, Tag.DigitalZoomRatio)
    focal = next((focal for focal in forms if shortest <= focal <= longest), None)
    edited = Tag.Software in tags or math.prod(image.size) < _SMALLEST_CAMERA
    rewritten = edited and not _number(tags.get(Tag.ExifImageWidth)) > max(image.size)
    doubtful = rewritten and focal is forms[-1]
    return Optics(focal, tuple(str(tags.get(tag)) for tag in equipment), doubtful)


def _xmp(image: Image.Image) -> bytes:
    packet = image.info.get("xmp")
    return packet if isinstance(packet, bytes) else b""
