"""Tell from a thumbnail whether a frame shows anything, and whether it fits its camera.

A false alarm blinds a working robot, so each test asks for clear evidence. benchmarks/frames.py
counts the mistakes in both directions.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from quic_ros.errors import FrameError
from quic_ros.frames.pixels import Pixels
from quic_ros.sphere import PRESETS, Camera
from quic_ros.sphere.bearings import Floats
from quic_ros.sphere.lenses import Equirectangular, Fisheye, Lens, Pinhole

WIDTH, HEIGHT = 256, 128  # of the thumbnail, whatever the frame's shape
_BLACK = 10  # of 255
_LAYOUTS = {  # presets that stand for a layout of circles, and the settings to suggest for it
    "dual_fisheye": "two fisheye circles. Set camera to dual_fisheye, gear360, insta360",
    "theta_s": "two fisheye circles above a black band. Set camera to theta_s",
    "fisheye": "one fisheye circle. Set camera to fisheye, fisheye_up",
}
_PANORAMA = "an equirectangular panorama. Set camera to equirectangular"
_PHOTOGRAPH = "an ordinary photograph. Set camera to pinhole"


def inspect(thumbnail: Pixels, width: int, height: int, camera: Camera) -> None:
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY).astype(np.float32)
    aspect = width / height
    _check_light(grey, camera, aspect)
    if cause := _misfit(grey, camera, aspect):
        raise FrameError(
            f"The camera setting is {camera.name}, but this {width}x{height} frame looks like "
            f"{cause} or a camera file; `quic preview` shows the result."
        )
    if not _has_shape(camera, aspect):
        raise FrameError(
            f"The camera setting is {camera.name}, whose frames are {camera.aspect:.2f} times as "
            f"wide as high, but this one is {width}x{height}. Set camera to another preset, or to "
            "a camera file for this size."
        )


def _check_light(grey: Floats, camera: Camera, aspect: float) -> None:
    fields = [_distance((lens,), aspect) < 0.85 for lens in camera.lenses]
    fields = [field for field in fields if field.any()] or [np.ones(grey.shape, bool)]
    black = [_peak(grey[field]) < _BLACK for field in fields]
    if all(black):
        raise FrameError("The frame is black. Is the camera covered, or are the lights off?")
    if any(black) and np.median(grey[fields[black.index(False)]]) > 4 * _BLACK:
        raise FrameError(f"Lens {black.index(True) + 1} of the camera is black. Is it covered?")
    # A hand or a cloth lets light through, but leaves no edges.
    edges = np.abs(grey - cv2.blur(grey, (5, 5)))
    if max(_peak(edges[field]) for field in fields) < 1.5:
        raise FrameError("The frame is blank. Is the camera covered, or facing a bare surface?")


def _misfit(grey: Floats, camera: Camera, aspect: float) -> str | None:
    """What the frame looks like, if that is not what the camera gives."""
    lens = camera.lenses[0]
    if isinstance(lens, Pinhole) and camera.aspect:
        return None  # It was calibrated on its own frames.
    circles = isinstance(lens, Fisheye) and _has_shape(camera, aspect)
    if circles and _ringed(grey, camera, aspect):
        return None
    for name, layout in _LAYOUTS.items():
        preset = PRESETS[name]
        if _has_shape(preset, aspect) and _ringed(grey, preset, aspect):
            # A camera file may well draw its own circles smaller than they are.
            return None if circles and len(preset.lenses) == len(camera.lenses) else layout

    joined, unpolar = _sphere_signs(grey)
    panorama = 1 <= aspect <= 2.2 and joined > 0.3 and unpolar < 0.1
    if isinstance(lens, Equirectangular):
        doubtful = abs(aspect - 2) > 0.05 or (joined < 0.4 and unpolar > 0.15)
        return _PHOTOGRAPH if doubtful and not panorama else None
    if panorama and abs(aspect - 2) <= 0.05:
        return _PANORAMA
    if isinstance(lens, Fisheye) and camera.name in PRESETS:
        distance = _distance(camera.lenses, aspect)
        inside, outside = grey[distance < 0.85], grey[distance > 1.1]
        lit = outside.size and np.median(outside) > max(2 * _BLACK, float(np.median(inside)) / 2)
        if lit and outside.std() > _BLACK:
            return _PANORAMA if unpolar < 0.1 and abs(aspect - 2) <= 0.05 else _PHOTOGRAPH
    return None


def _sphere_signs(grey: Floats) -> tuple[float, float]:
    """How well the sides join (1 at best), and how unlike poles the top and bottom are."""
    left, right = np.diff(grey[:, 0]), np.diff(grey[:, -1])
    joined = left @ right / np.sqrt((left @ left + 20) * (right @ right + 20))
    step = np.abs(grey[:, 0] - grey[:, -1]).mean()
    usual_step = np.abs(grey[:, [0, -1]] - grey[:, [2, -3]]).mean() + 1
    # Next to a pole a row is one spot, drawn out: it changes far less along than across.
    along = np.abs(np.diff(grey[[0, -1]])).mean()
    across = np.abs(grey[[0, -1]] - grey[[1, -2]]).mean() + 0.5
    equator = np.abs(np.diff(grey[HEIGHT // 4 : -HEIGHT // 4])).mean() + 0.1
    return float(joined), float(along / across * along / equator * max(1, step / usual_step))


def _ringed(grey: Floats, camera: Camera, aspect: float) -> bool:
    """Whether it gets dark just outside the camera's circles.

    Row by row, since a panorama may be black around its poles.
    """
    distance = _distance(camera.lenses, aspect)
    rings = (distance > 0.7) & (distance < 0.92), (distance > 1.08) & (distance < 1.4)
    rows = rings[0].any(axis=1) & rings[1].any(axis=1)
    inside, outside = ((grey * ring).sum(axis=1)[rows] / ring.sum(axis=1)[rows] for ring in rings)
    return bool(rows.any() and np.mean(inside > 3 * outside + 2) > 0.6)


@lru_cache(maxsize=32)
def _distance(lenses: tuple[Lens, ...], aspect: float) -> NDArray[np.float32]:
    """Of each thumbnail pixel from the nearest circle's centre, in radii; 0 without circles."""
    x, y = (np.arange(WIDTH) + 0.5) / WIDTH, (np.arange(HEIGHT)[:, None] + 0.5) / HEIGHT
    distances = []
    for lens in lenses:
        if isinstance(lens, Fisheye):
            wide, high = lens.scale(aspect)
            angle = np.hypot((x - lens.centre[0]) / wide, (y - lens.centre[1]) / high)
            distances.append(angle / lens.reach)
    return np.asarray(np.min(distances or np.zeros((1, HEIGHT, WIDTH)), axis=0), np.float32)


def _has_shape(camera: Camera, aspect: float) -> bool:
    return camera.aspect is None or abs(aspect / camera.aspect - 1) < 0.02


def _peak(values: Floats) -> float:
    """The largest value, but for a few hot pixels."""
    rank = max(0, values.size - 8)
    return float(np.partition(values, rank)[rank])
