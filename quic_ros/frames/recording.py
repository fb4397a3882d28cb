"""Picture and video files as timed pixels."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from quic_ros.errors import FrameError
from quic_ros.frames.compressed import read_picture
from quic_ros.frames.pixels import Pixels, check_size

if TYPE_CHECKING:
    import av

PICTURES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEOS = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
_CONTAINERS = {"format_whitelist": "avi,matroska,mov"}  # a playlist would open its addresses


@dataclass(frozen=True)
class Sample:
    """A frame of a recording, not decoded yet."""

    stamp: int  # nanoseconds since 1970
    offset: float | None  # seconds into the recording; None for a picture
    decode: Callable[[], Pixels]


def picture(path: Path) -> Iterator[Sample]:
    """Stamped by its EXIF data, or else by the file's date."""
    pixels, stamp = read_picture(path), path.stat().st_mtime_ns
    with suppress(KeyError, ValueError, TypeError, OverflowError), Image.open(path) as image:
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        day = tags[ExifTags.Base.DateTimeOriginal].replace(":", "-", 2)
        stamp = _stamp(day + tags.get(ExifTags.Base.OffsetTimeOriginal, ""))
    yield Sample(stamp, None, lambda: pixels)


def video(path: Path) -> Iterator[Sample]:
    """Every frame that can be read; if any cannot, FrameError follows the last.

    It starts at its creation time, or else ends at the file's date.
    """
    import av

    fault, reached = "", None
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_CONTAINERS) as movie:
            if not movie.streams.video:
                raise FrameError(f"{path} holds no video.")
            stream, length = movie.streams.video[0], (movie.duration or 0) / av.time_base
            check_size(stream.width or 1, stream.height or 1)
            start = path.stat().st_mtime_ns - round(length * 1e9)
            with suppress(KeyError, ValueError):
                start = _stamp(movie.metadata["creation_time"].replace("Z", "+00:00"))
            first, packets, ended = None, 0, 0.0
            for packet in movie.demux(*movie.streams.video, *movie.streams.audio):
                if packet.pts is not None and packet.time_base:
                    ended = max(
                        ended, float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    )
                if packet.stream is not stream:
                    continue
                packets += packet.size > 0
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError as error:
                    fault, frames = fault or str(error.strerror), []
                for frame in frames:
                    if frame.is_corrupt or frame.time is None:
                        fault = fault or "a frame is corrupt"
                        continue
                    first = frame.time if first is None else first
                    reached = frame.time - first
                    yield Sample(start + round(reached * 1e9), reached, partial(_pixels, frame))
            if packets < stream.frames - 1 if stream.frames else ended < length - 1:
                fault = fault or "it ends early"
    except av.FFmpegError as error:
        fault = str(error.strerror)
    if reached is None:
        raise FrameError(f"{path} is damaged, or is not a video: {fault or 'it has no frames'}.")
    if fault:
        raise FrameError(f"{path} is damaged: {fault}. It was read up to {reached:.1f} s.")


def thinned(samples: Iterator[Sample], every: float) -> Iterator[Sample]:
    """The first sample in each period of `every` seconds."""
    previous = -math.inf
    for sample in samples:
        if (period := ((sample.offset or 0) + 1e-6) // every) > previous:
            previous = period
            yield sample


def _pixels(frame: "av.VideoFrame") -> Pixels:
    pixels = np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
    return np.rot90(pixels, round(frame.rotation / 90))


def _stamp(text: str) -> int:
    moment = datetime.fromisoformat(text)
    if not 1970 <= moment.year <= 2200:
        raise ValueError("the camera's clock was not set")
    return round(moment.timestamp() * 1e6) * 1000
