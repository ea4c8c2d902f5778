"""Videos in and out."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Float, UInt8
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.formats.images import to_bytes

FRAMES_PER_SECOND = 30
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm")
MAX_SECONDS = 3600


def _decode(path: Path) -> Iterator:
    """A description of the video, and then its pictures' bytes."""
    import imageio_ffmpeg

    try:
        yield from imageio_ffmpeg.read_frames(str(path.absolute()))
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read as a video") from error


@dataclass(frozen=True)
class Video:
    """As it is shown, which for a phone's is often not as it is stored."""

    path: Path
    height: int
    width: int
    rate: float
    seconds: float

    @classmethod
    def open(cls, path: Path) -> Self:
        with closing(_decode(path)) as stream:  # type: ignore[type-var]
            facts = next(stream)
        if facts["duration"] > MAX_SECONDS:
            raise InputError(f"{path} is longer than the limit of {MAX_SECONDS // 60} minutes")
        width, height = facts["size"]
        return cls(path, height, width, facts["fps"], facts["duration"])

    def __len__(self) -> int:
        """Exact for a steady rate, and otherwise an estimate."""
        return round(self.rate * self.seconds)

    def pictures(self) -> Iterator[UInt8[np.ndarray, "height width 3"]]:
        count = 0
        with closing(_decode(self.path)) as stream:  # type: ignore[type-var]
            next(stream)
            for data in stream:
                count += 1
                yield np.frombuffer(data, np.uint8).reshape(self.height, self.width, 3)
        if count < 0.9 * len(self) - 2:
            raise InputError(f"{self.path} is cut short, at picture {count} of {len(self)}")


def write_video(pictures: Iterable[Float[Tensor, "3 height width"]], path: Path) -> None:
    """H.264, which needs even sides: an odd last row or column is repeated."""
    import imageio.v2 as imageio  # slow to import, and only videos need it

    with imageio.get_writer(path, fps=FRAMES_PER_SECOND, quality=7, macro_block_size=2) as video:
        for picture in pictures:
            _, height, width = picture.shape
            video.append_data(
                np.pad(to_bytes(picture), ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            )
