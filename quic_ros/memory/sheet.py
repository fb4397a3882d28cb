"""Matches as a contact sheet."""

import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from quic_ros.memory import times
from quic_ros.memory.match import THUMBNAIL, Match

_COLUMNS = 5
_GAP, _LINE = 12, 20  # pixels
_WIDTH, _HEIGHT = THUMBNAIL + _GAP, THUMBNAIL + 4 * _LINE
_TITLE = 2 * _LINE


def whereabouts(match: Match) -> str:
    """Its recording or camera, and its pose."""
    parts = [Path(match.source).name, match.camera]
    if match.offset is not None:
        parts.append(f"at {match.offset:.1f} s")
    if pose := match.pose:
        parts.append(f"({pose.position[0]:.2f}, {pose.position[1]:.2f}) in {pose.frame}")
    return " ".join(filter(None, parts))


def contact_sheet(results: Sequence[tuple[str, Sequence[Match]]]) -> Image.Image:
    """Each query above its matches' thumbnails."""
    columns = min(_COLUMNS, max(1, *(len(matches) for _, matches in results)))
    heights = [_TITLE + -(-len(matches) // columns) * _HEIGHT for _, matches in results]
    sheet = Image.new("RGB", (_GAP + columns * _WIDTH, sum(heights)), "#16181d")
    draw, large, small = ImageDraw.Draw(sheet), *map(ImageFont.load_default, (20, 14))
    for row, (query, matches) in enumerate(results):
        top, found = sum(heights[:row]), any(match.confident for match in matches)
        draw.text(
            (_GAP, top + 8), query + ("" if found else ": no confident match"), "white", large
        )
        for index, match in enumerate(matches):
            x, y = _GAP + index % columns * _WIDTH, top + _TITLE + index // columns * _HEIGHT
            sheet.paste(Image.open(io.BytesIO(match.thumbnail)), (x, y))
            lines = (
                f"{index + 1}. {match.score:.0%}, {match.bearing.spoken}",
                times.show(match.stamp),
            )
            for line, text in enumerate((*lines, whereabouts(match))):
                while small.getlength(text) > THUMBNAIL:
                    text = f"...{text[4:]}"
                colour = "#ffd23f" if match.confident and not line else "#b8bec9"
                draw.text((x, y + THUMBNAIL + 4 + line * _LINE), text, colour, small)
    return sheet
