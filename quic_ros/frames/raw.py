"""Decode the fields of a sensor_msgs/Image."""

from typing import NamedTuple

import cv2
import numpy as np

from quic_ros.errors import FrameError
from quic_ros.frames.pixels import Data, Pixels, check_size


class _Layout(NamedTuple):
    channels: int
    conversion: int | None  # OpenCV's, to RGB
    depth: int = 1  # bytes per channel


_BY_DEPTH = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # OpenCV's four-letter names start at the first pixel, as ROS's do; its two-letter ones do not.
    "bayer_rggb": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGRBG2RGB),
}
_LAYOUTS = {
    **{
        f"{name}{8 * depth}": _Layout(*layout, depth)
        for name, layout in _BY_DEPTH.items()
        for depth in (1, 2)
    },
    **dict.fromkeys(("yuv422", "uyvy"), _Layout(2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _Layout(2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": _Layout(1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": _Layout(1, cv2.COLOR_YUV2RGB_NV21),
    # These name no colours; cv_bridge gives them to OpenCV's pictures, which are BGR.
    "8uc1": _Layout(*_BY_DEPTH["mono"]),
    "8uc3": _Layout(*_BY_DEPTH["bgr"]),
    "8uc4": _Layout(*_BY_DEPTH["bgra"]),
}


def decode_raw(
    data: Data, encoding: str, width: int, height: int, step: int, big_endian: bool = False
) -> Pixels:
    """RGB pixels [height, width, 3]. Unpadded rgb8 is not copied, but shares `data`."""
    name = encoding.lower()
    if name not in _LAYOUTS:
        raise FrameError(
            f"The encoding {encoding!r:.40} is not supported. Use a colour or grey picture, not "
            "depth: rgb8, bgr8, rgba8, bgra8, mono8, mono16, yuv422, yuv422_yuy2, nv12, nv21, "
            "bayer_* or 8UC3."
        )
    check_size(width, height)
    channels, conversion, depth = _LAYOUTS[name]
    planar = name.startswith("nv")  # Half as many rows of colour follow the rows of brightness.
    frame = f"{width}x{height} {encoding} frame"
    if ((planar or channels == 2) and width % 2) or (planar and height % 2):
        raise FrameError(f"A {frame} is malformed: that encoding needs an even size.")

    buffer = np.frombuffer(data, np.uint8)
    rows, row = height * 3 // 2 if planar else height, width * channels * depth
    if planar and step * height == row * rows == buffer.size:
        step = row  # Some drivers count the colour rows in the step, to keep step * height true.
    if step < row:
        raise FrameError(f"The step of a {frame} must be at least {row} bytes, but is {step}.")
    # A surplus of a byte for each row or more means that the rows are longer than `step` says.
    if not 0 <= buffer.size - step * rows < rows:
        raise FrameError(
            f"The data of a {frame} with step {step} must be {step * rows} bytes, but is "
            f"{'too short' if buffer.size < step * rows else 'too long'}: {buffer.size}."
        )

    # Of 16 bits, keep the upper 8.
    first = 0 if big_endian else depth - 1
    samples = buffer[: step * rows].reshape(rows, step)[:, first:row:depth]
    pixels = samples.reshape(rows, width, channels)
    if conversion is None:
        return np.ascontiguousarray(pixels)
    return np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)
