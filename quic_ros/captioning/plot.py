"""A panorama with its captions and their regions drawn on it."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from quic_ros.captioning.caption import Caption, Region
from quic_ros.frames import Frame, Pixels
from quic_ros.sphere import View
from quic_ros.sphere.bearings import angles

_WIDTH, _HEIGHT = 1536, 768
_LINE = 28  # pixels
_COLOURS = ("#ffd23f", "#3bceff", "#ff6b9d", "#7dff6b", "#ff9a3c", "#c79bff")


def annotate(frame: Frame, captions: Sequence[Caption]) -> Pixels:
    """Numbered outlines on the panorama, above a line of text for each caption."""
    lines = [
        (index, line)
        for index, caption in enumerate(captions)
        for line in textwrap.wrap(
            f"{index + 1}  {caption.query or 'Scene'}: {caption.spoken}",
            150,
            subsequent_indent="     ",
        )
    ]
    picture = Image.new("RGB", (_WIDTH, _HEIGHT + _LINE * len(lines) + _LINE // 2), "#16181d")
    picture.paste(Image.fromarray(frame.panorama(_WIDTH, _HEIGHT)))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(19)
    colours = [
        _COLOURS[index % len(_COLOURS)] if caption.found else "#9aa0aa"
        for index, caption in enumerate(captions)
    ]
    for index, caption in enumerate(captions):
        for rank, region in enumerate(caption.regions):
            for piece in _outline(region):
                draw.line(piece, colours[index], 2 if rank else 4, "curve")
            x, y = _pixel(region.bearing.yaw, region.bearing.elevation)
            draw.ellipse((x - 14, y - 14, x + 14, y + 14), colours[index], "black")
            draw.text((x, y), str(index + 1), "black", font, "mm")
    for row, (index, line) in enumerate(lines):
        draw.text((12, _HEIGHT + _LINE * row + 10), line, colours[index], font)
    return np.asarray(picture)


def _pixel(yaw: float, elevation: float) -> tuple[float, float]:
    # Image columns grow to the right, yaw to the left (REP-103).
    return (0.5 - yaw / math.tau) * _WIDTH, (0.5 - elevation / math.pi) * _HEIGHT


def _outline(region: Region) -> list[list[tuple[float, float]]]:
    """The region's circle on the sphere, in pieces that do not cross the seam."""
    around = np.linspace(0, math.tau, 181)
    view = View(region.bearing.yaw, region.bearing.elevation, region.size)
    yaws, elevations = angles(view.directions(np.cos(around), np.sin(around)))
    jumps = np.flatnonzero(np.abs(np.diff(yaws)) > math.pi) + 1
    pieces = np.split(np.column_stack([yaws, elevations]), jumps)
    return [[_pixel(*point) for point in piece] for piece in pieces]
