"""A picture by which to judge a camera setting."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from quic_ros.frames.frame import Frame
from quic_ros.frames.pixels import Pixels
from quic_ros.sphere import View

_SCALE = 4  # pixels a degree
_VIEWS = {  # yaw and elevation, in degrees
    "left": (90, 0),
    "ahead": (0, 0),
    "right": (-90, 0),
    "behind": (180, 0),
    "up": (0, 90),
    "down": (0, -90),
}


def preview(frame: Frame) -> Pixels:
    """The panorama under a grid of bearings in degrees, above the six faces of a cube."""
    width, height = 360 * _SCALE, 180 * _SCALE
    side = width // len(_VIEWS)
    views = [View(math.radians(yaw), math.radians(up), math.pi / 2) for yaw, up in _VIEWS.values()]
    faces = np.concatenate(frame.views(views, side), axis=1)
    picture = Image.fromarray(np.vstack([frame.panorama(width, height), faces]))
    draw, font = ImageDraw.Draw(picture, "RGBA"), ImageFont.load_default(16)

    def label(x: int, y: int, text: str) -> None:
        draw.text((x + 4, y + 2), text, "yellow", font, stroke_width=2, stroke_fill="black")

    for elevation in range(-60, 90, 30):
        y = (90 - elevation) * _SCALE
        draw.line((0, y, width, y), (255, 255, 0, 70 if elevation else 255))
        label(0, y, f"{elevation:+}°" if elevation else "horizon")
    names = {yaw: name for name, (yaw, up) in _VIEWS.items() if up == 0}
    for yaw in range(180, -180, -30):
        x = (180 - yaw) * _SCALE
        draw.line((x, 0, x, height), (255, 255, 0, 160 if yaw in names else 70))
        label(x, 0, f"{yaw}° {names.get(yaw, '')}")
    for index, name in enumerate(_VIEWS):
        draw.rectangle((index * side, height, (index + 1) * side, height + side), outline="white")
        label(index * side, height, name)
    return np.asarray(picture)
