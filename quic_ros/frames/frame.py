"""One picture from one camera, seen as directions around the robot."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from quic_ros.errors import FrameError
from quic_ros.frames import inspection
from quic_ros.frames.compressed import read_picture
from quic_ros.frames.pixels import Pixels, check_size
from quic_ros.frames.sampler import Sampler
from quic_ros.sphere import PRESETS, Camera, View
from quic_ros.sphere.lenses import Pinhole

_EQUIRECTANGULAR = PRESETS["equirectangular"]
_unproject = lru_cache(maxsize=2)(Camera.unproject)


class Frame:
    """RGB pixels, which must not change afterwards, and the camera that took them."""

    def __init__(self, pixels: Pixels, camera: Camera | str | Path = _EQUIRECTANGULAR) -> None:
        pixels = np.asarray(pixels)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise FrameError(
                f"A frame must be RGB uint8 [height, width, 3], not {pixels.dtype} "
                f"{list(pixels.shape)}."
            )
        self.height, self.width, _ = pixels.shape
        check_size(self.width, self.height)
        self.pixels = np.ascontiguousarray(pixels)
        self.camera = Camera.load(camera)
        self._sampler = Sampler(self.pixels, self.camera)

    @classmethod
    def open(cls, path: str | Path, camera: Camera | str | Path = _EQUIRECTANGULAR) -> "Frame":
        return cls(read_picture(Path(path)), camera)

    def check(self) -> None:
        """Raise FrameError if the camera is black or covered, or the pixels do not fit it."""
        size = inspection.WIDTH, inspection.HEIGHT
        inspection.inspect(self._sampler.thumbnail(*size), self.width, self.height, self.camera)

    def sees(self, directions: ArrayLike) -> NDArray[np.bool_]:
        """Whether a lens covers each unit vector [..., 3], and the body mask does not."""
        return self.camera.sees(np.asarray(directions, float), self.width / self.height)

    def views(self, views: Sequence[View], size: int) -> Pixels:
        """Pictures [len(views), size, size, 3], black where nothing is seen."""
        pictures = np.empty((len(views), size, size, 3), np.uint8)
        for index, view in enumerate(views):
            pictures[index] = self._sampler.view(view, size)
        return pictures

    def panorama(self, width: int, height: int, yaw: float = 0.0) -> Pixels:
        """An equirectangular picture with `yaw` at its centre column."""
        if self.camera != _EQUIRECTANGULAR:
            return _turn(self._sampler.panorama(width, height), yaw)
        if yaw == 0:  # From all the pixels, exactly as models are trained on panoramas.
            return _resize(self.pixels, width, height)
        level = self._sampler.reduced(1.1 * min(self.width / width, self.height / height))
        return _resize(_turn(level, yaw), width, height)

    def overview(self, size: int, yaw: float = 0.0) -> Pixels:
        """All that is seen, squashed into a square; centred on `yaw` if that goes all around."""
        if self.camera == _EQUIRECTANGULAR:
            return self.panorama(size, size, yaw)
        lens = self.camera.lenses[0]
        if isinstance(lens, Pinhole) and not lens.equidistant:
            picture = _resize(self.pixels, size, size)
            if self.camera.mask:
                picture[self.camera.hides(_unproject(self.camera, size, size)[0])] = 0
            _, left, up = self.camera.pose(lens)[2].round(6) + 0.0
            return np.rot90(picture, -round(math.atan2(left, up) / (math.pi / 2))).copy()
        middle, across, top, bottom = _extent(self.camera, self.width / self.height)
        height = round(size / max(bottom - top, 0.5))
        picture = self.panorama(2 * height, height, yaw if across == 1 else middle)
        side = int(height * (1 - across))
        rows = slice(int(top * height), math.ceil(bottom * height))
        return _resize(picture[rows, side : 2 * height - side], size, size)


def redraw(frame: Frame, camera: Camera | str | Path, width: int, height: int) -> Frame:
    """The frame that another camera would have taken from the same place."""
    camera = Camera.load(camera)
    check_size(width, height)
    directions, lit = _unproject(camera, width, height)
    density = camera.lenses[0].scale(width / height)[0] * width
    return Frame(frame._sampler.along(directions, density) * lit[..., None], camera)


@lru_cache(maxsize=8)
def _extent(camera: Camera, aspect: float) -> tuple[float, float, float, float]:
    """The middle yaw of what is seen; and its width, top and bottom as parts of a panorama."""
    seen = camera.sees(_EQUIRECTANGULAR.unproject(360, 180)[0], aspect)
    # A lens that sees past a pole sees a sliver of every column.
    columns = np.flatnonzero(seen.sum(axis=0) >= seen.sum(axis=0).max() / 4)
    rows = np.flatnonzero(seen.any(axis=1)) if seen.any() else np.arange(180)
    gaps = np.diff(columns, append=columns[0] + 360)
    width = 361 - gaps.max()
    middle = columns[gaps.argmax()] + 1 - width / 2
    return math.radians(180 - middle), width / 360, rows[0] / 180, (rows[-1] + 1) / 180


def _turn(panorama: Pixels, yaw: float) -> Pixels:
    return np.roll(panorama, round(yaw / math.tau * panorama.shape[1]), axis=1)


def _resize(pixels: Pixels, width: int, height: int) -> Pixels:
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))
