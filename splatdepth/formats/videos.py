"""Videos in and out, by PyAV."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float, UInt8
from torch import Tensor

from splatdepth.errors import InputError
from splatdepth.formats.colours import Colours
from splatdepth.formats.images import MEGAPIXELS, to_bytes
from splatdepth.progress import track

FRAMES_PER_SECOND = 30
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm")
MAX_SECONDS = 3600

_BT709 = 1  # the number of its primaries, of its curve and of its matrix
# FFmpeg's flags bicubic, full_chroma_int and accurate_rnd. Without the last two, colour is
# repeated between its samples and rounded down.
_SCALING = 0x4 | 0x2000 | 0x40000
_FOCUS_SIDE = 512  # sharpness is judged on about so many pixels a side

Picture = UInt8[np.ndarray, "height width 3"]


@contextmanager
def _open_stream(path: Path) -> Iterator[Any]:
    import av  # slow to import, and only videos need it

    try:
        with av.open(str(path.absolute())) as container:
            if (stream := container.streams.best("video")) is None:
                raise InputError(f"{path} has no pictures in it")
            if stream.codec_context is None:
                raise InputError(f"{path} is in an unknown coding. Save it as H.264.")
            stream.codec_context.thread_type = "AUTO"
            yield stream
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist") from error
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be read as a video: {error.strerror}") from error


def _picture_times(path: Path) -> Float[np.ndarray, " picture"]:
    """From the packets, undecoded. A header's length may be absent, or may be the sound's."""
    too_long = InputError(f"{path} is longer than the limit of {MAX_SECONDS // 60} minutes")
    times, end = [], 0.0
    with _open_stream(path) as stream:
        if (stated := (stream.container.duration or 0) / 1e6) > MAX_SECONDS:
            raise too_long
        for packet in stream.container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is None:
                continue
            end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == stream.index and not packet.is_discard:
                times.append(float(stamp * packet.time_base))
                if times[-1] - times[0] > MAX_SECONDS:
                    raise too_long
    if not times or end < 0.9 * stated - 0.1:
        raise InputError(f"{path} is cut short, at {end:.1f} seconds of {stated:.1f}")
    return np.sort(times) - min(times)


def _sharpness(frame: Any) -> float:
    step = max(frame.height, frame.width) // _FOCUS_SIDE + 1
    grey = frame.to_ndarray(format="gray")
    # Lines are skipped, but not the pixels along them, since blur shows between neighbours.
    curvatures = (np.diff(lines[::step].astype(np.float32), 2) for lines in (grey, grey.T))
    return sum(float(np.square(curvature).mean()) for curvature in curvatures)


@dataclass(frozen=True)
class Video:
    """As it is shown, which for a phone's is often not as it is stored."""

    path: Path
    height: int
    width: int
    times: Float[np.ndarray, " picture"]
    """Of each picture, in seconds from the first. A picture's `instant` is its place here."""
    colours: Colours

    @classmethod
    def open(cls, path: Path) -> Self:
        times = _picture_times(path)
        with _open_stream(path) as stream:
            coder = stream.codec_context
            if coder.width * coder.height > MEGAPIXELS * 1e6:
                raise InputError(f"{path} has more than {MEGAPIXELS} megapixels in a picture")
            if (first := next(stream.container.decode(stream), None)) is None:
                raise InputError(f"{path} has no pictures in it")
            height, width = first.height, round(first.width * (stream.sample_aspect_ratio or 1))
            colours = Colours(coder.color_trc, coder.color_primaries)
        sideways = round(first.rotation / 90) % 2
        return cls(path, *((width, height) if sideways else (height, width)), times, colours)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def seconds(self) -> float:
        """With the last picture shown for as long as most are."""
        return float(self.times[-1] + np.median(np.diff(self.times))) if len(self) > 1 else 0.0

    def _frames(self) -> Iterator[tuple[int, Any]]:
        with _open_stream(self.path) as stream:
            frames = track(stream.container.decode(stream), "reading", len(self))
            yield from zip(range(len(self)), frames, strict=False)

    def _as_shown(self, frame: Any, size: Sequence[int] | None) -> Picture:
        quarters, size = round(frame.rotation / 90), size or (self.height, self.width)
        height, width = size[::-1] if quarters % 2 else size
        scaling: dict[str, Any] = {"height": height, "width": width, "interpolation": _SCALING}
        # PyAV 15, the last for macOS 13, takes every video for BT.601 in studio range unless the
        # two sides' matrices differ. RGB has none, so one that no video uses is named for it.
        scaling |= {"src_color_range": frame.color_range, "dst_colorspace": "FCC"}
        if self.colours.are_ordinary:
            picture = frame.to_ndarray(format="rgb24", **scaling)
        else:
            picture = self.colours.to_ordinary(frame.to_ndarray(format="rgb48le", **scaling))
        return np.rot90(picture, quarters).copy()

    def read(
        self, instants: Collection[int], size: Sequence[int] | None = None
    ) -> Iterator[tuple[int, Picture]]:
        """These pictures, each once and in order, with their instants. `size` is height, width."""
        wanted = set(instants)
        for instant, frame in self._frames():
            if instant in wanted:
                yield instant, self._as_shown(frame, size)
                wanted.remove(instant)
            if not wanted:
                return
        raise InputError(f"{self.path} is cut short: it ends before picture {min(wanted)}")

    def keyframes(
        self, count: int, size: Sequence[int] | None = None
    ) -> Iterator[tuple[int, Picture]]:
        """A sharp picture from each of so many equal stretches of time, with its instant."""
        stretches, phases = np.divmod(self.times * count / (self.seconds or 1) + 1e-3, 1)
        # Two picks from the far ends of their stretches would be twice too far apart to match.
        central = abs(phases - 0.5) <= 0.25
        for _, group in groupby(self._frames(), lambda item: stretches[item[0]]):
            instant, frame = max(group, key=lambda x: _sharpness(x[1]) if central[x[0]] else -1)
            yield instant, self._as_shown(frame, size)


def _even(picture: Float[Tensor, "3 height width"]) -> Picture:
    _, height, width = picture.shape
    return np.pad(to_bytes(picture), ((0, height % 2), (0, width % 2), (0, 0)), "edge")


def write_video(pictures: Iterable[Float[Tensor, "3 height width"]], path: Path) -> None:
    """H.264, which needs even sides: an odd last row or column is repeated.

    Raises OSError if the file could not be written whole.
    """
    import av

    frames = (av.VideoFrame.from_ndarray(_even(picture), "rgb24") for picture in pictures)
    if (first := next(frames, None)) is None:
        raise InputError(f"{path.name}: a video needs at least one picture")
    try:
        with av.open(str(path.absolute()), "w") as container:
            stream = container.add_stream("libx264", FRAMES_PER_SECOND, {"crf": "15"})
            coder = stream.codec_context
            coder.height, coder.width, coder.pix_fmt = first.height, first.width, "yuv420p"
            coder.color_primaries = coder.color_trc = coder.colorspace = _BT709
            coder.color_range = av.video.reformatter.ColorRange.MPEG
            for frame in chain([first], frames):
                coded = frame.reformat(
                    format="yuv420p",
                    dst_colorspace="ITU709",
                    dst_color_range="MPEG",
                    interpolation=_SCALING,
                )
                container.mux(stream.encode(coded))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror, path.name) from error
