"""Between image messages and pixels."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from quic_ros.frames import Frame, H264Stream, Pixels, decode_compressed, decode_raw, is_video
from quic_ros.sphere import Camera


@dataclass(frozen=True)
class Shot:
    """A frame that is not decoded yet. Shots with the same bytes and camera are equal."""

    camera: Camera
    content: object
    decode: Callable[[], Pixels] = field(compare=False)
    header: Header = field(compare=False)

    @classmethod
    def of(
        cls, message: Image | CompressedImage, camera: Camera, stream: H264Stream | None = None
    ) -> "Shot":
        """An H.264 packet must have been pushed to `stream`; without one it stands alone."""
        if isinstance(message, Image):
            layout = (message.encoding, message.width, message.height, message.step)
            fields = (message.data, *layout, bool(message.is_bigendian))
            return cls(camera, fields, partial(decode_raw, *fields), message.header)
        if not is_video(message.format):
            packed = (message.data, message.format)
            return cls(camera, packed, partial(decode_compressed, *packed), message.header)
        if stream is None:
            stream = H264Stream()
            stream.push(message.data)
        # A packet's bytes do not determine its picture, so only the same packet is equal.
        return cls(camera, _Identity(message), stream.snapshot(), message.header)

    def frame(self) -> Frame:
        return Frame(self.decode(), self.camera)


@dataclass(frozen=True)
class _Identity:
    of: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.of is other.of


def calibrated(camera: Camera, info: CameraInfo, rectified: bool) -> Camera:
    """`camera`, mounted and masked as it is, with the lens that `info` describes."""
    k = np.reshape(info.p, (3, 4))[:, :3].copy() if rectified else np.reshape(info.k, (3, 3)).copy()
    k[:2, 2] -= (info.roi.x_offset, info.roi.y_offset)
    size = (info.roi.width or info.width, info.roi.height or info.height)
    distortion = () if rectified else (info.d, info.distortion_model)
    lens = Camera.pinhole(*size, k, *distortion)
    return replace(lens, mounting=camera.mounting, mask=camera.mask)


def to_image(pixels: Pixels) -> Image:
    height, width, _ = pixels.shape
    # Given bytes, Humble checks each of them, for seconds.
    data = array("B", pixels.tobytes())
    return Image(height=height, width=width, encoding="rgb8", step=3 * width, data=data)
