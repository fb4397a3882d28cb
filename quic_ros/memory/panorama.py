"""A frame of any camera as one equirectangular JPEG, and back."""

import base64
import io
import math
import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from quic_ros.frames import Frame, Pixels, decode_compressed
from quic_ros.sphere import PRESETS, Camera
from quic_ros.sphere.bearings import angles

_WIDEST = 2048
_ROWS = 90  # of the map of what the camera saw, which travels as the JPEG's comment


def to_jpeg(pixels: Pixels, comment: bytes = b"") -> bytes:
    packed = io.BytesIO()
    Image.fromarray(pixels).save(packed, "JPEG", quality=85, comment=comment)
    return packed.getvalue()


def encode(frame: Frame) -> bytes:
    """Yaw 0 is at its centre column, and it is black where the camera saw nothing."""
    aspect = frame.width / frame.height
    density = frame.camera.lenses[0].scale(aspect)[0] * frame.width  # pixels per radian
    height = max(1, round(min(_WIDEST, math.tau * density) / 2))
    return to_jpeg(frame.panorama(2 * height, height), _coverage(frame.camera, aspect))


class Panorama(Frame):
    """A stored frame, which still knows in which directions its camera saw nothing."""

    def __init__(self, jpeg: bytes) -> None:
        super().__init__(decode_compressed(jpeg, "jpeg"))
        self._seen = np.ones((_ROWS, 2 * _ROWS), bool)
        if comment := Image.open(io.BytesIO(jpeg)).info.get("comment"):
            self._seen.flat = np.frombuffer(zlib.decompress(base64.b64decode(comment)), bool)

    def sees(self, directions: ArrayLike) -> NDArray[np.bool_]:
        yaw, elevation = angles(np.asarray(directions, float))
        rows = ((0.5 - elevation / math.pi) * _ROWS).astype(int).clip(0, _ROWS - 1)
        columns = ((1 - yaw / math.pi) * _ROWS).astype(int) % (2 * _ROWS)
        return self._seen[rows, columns]


@lru_cache(maxsize=16)
def _coverage(camera: Camera, aspect: float) -> bytes:
    seen = camera.sees(PRESETS["equirectangular"].unproject(2 * _ROWS, _ROWS)[0], aspect)
    return b"" if seen.all() else base64.b64encode(zlib.compress(seen.tobytes()))
