"""Resample a frame's pixels through its camera's lenses, without aliasing."""

import math
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from quic_ros.frames.pixels import Pixels
from quic_ros.sphere.bearings import Floats, Rotation, View
from quic_ros.sphere.camera import PRESETS, Camera
from quic_ros.sphere.lenses import Equirectangular, Lens

_SPHERE = Equirectangular()
_FEATHER = math.radians(5)  # of difference in margin, over which one lens fades into the next
_CELL = math.radians(2.5)  # Over this angle a round lens is linear to a fraction of a pixel.


class Sampler:
    """Keeps a pyramid of the pixels, each level half as wide as the last, built when needed."""

    def __init__(self, pixels: Pixels, camera: Camera) -> None:
        self._camera = camera
        self._levels = {0: pixels}
        self._aspect = pixels.shape[1] / pixels.shape[0]
        self._stitched = isinstance(camera.lenses[0], Equirectangular)

    def reduced(self, factor: float) -> Pixels:
        """The smallest level that is reduced by no more than `factor`."""
        wanted = int(math.log2(max(1, min(factor, *self._levels[0].shape[:2]))))
        for level in range(len(self._levels), wanted + 1):
            above = self._levels[level - 1]
            size = above.shape[1] // 2, above.shape[0] // 2
            self._levels[level] = _pixels(cv2.resize(above, size, interpolation=cv2.INTER_AREA))
        return self._levels[wanted]

    def thumbnail(self, width: int, height: int) -> Pixels:
        rows, columns, _ = self._levels[0].shape
        level = self.reduced(min(columns / width, rows / height))
        return _pixels(cv2.resize(level, (width, height), interpolation=cv2.INTER_AREA))

    def view(self, view: View, size: int) -> Pixels:
        density = size / 2 / math.tan(view.fov / 2)
        if self._stitched:
            lens = self._camera.lenses[0]
            x, y = _view_points(self._camera.pose(lens).T @ view.rotation.matrix, view.fov, size)
            picture = self._read(lens, x, y, density)
        else:
            picture = self._blend(
                lambda x, y: view.directions(2 * x - 1, 2 * y - 1), size, size, density
            )
        if self._camera.mask:
            picture = self._mask(picture, *_view_points(view.rotation.matrix, view.fov, size))
        return picture

    def panorama(self, width: int, height: int) -> Pixels:
        density = min(width / math.tau, height / math.pi)
        if self._stitched:
            x, y = _panorama_points(self._camera, width, height)
            picture = self._read(self._camera.lenses[0], x, y, density)
        else:
            picture = self._blend(
                lambda x, y: _SPHERE.unproject(x, y, 2)[0], width, height, density
            )
        if self._camera.mask:
            picture = self._mask(picture, *np.meshgrid(*_middles(width, height)))
        return picture

    def along(self, directions: Floats, density: float) -> Pixels:
        """The colour in each direction [height, width, 3], for `density` pixels a radian."""
        picture = self._paint(directions, lambda values: values, density)
        return _keep(picture, ~self._camera.hides(directions)) if self._camera.mask else picture

    def _mask(self, picture: Pixels, x: Floats, y: Floats) -> Pixels:
        return _keep(picture, _remap(_unmasked(self._camera), x, y, cv2.INTER_NEAREST, wraps=True))

    def _blend(
        self,
        directions: Callable[[Floats, Floats], Floats],
        width: int,
        height: int,
        density: float,
    ) -> Pixels:
        """Project only a coarse grid of directions, and interpolate between its points."""
        cell = min(16, max(1, round(_CELL * density)))  # pixels
        columns, rows = -(-width // cell) + 2, -(-height // cell) + 2
        x = (np.arange(columns, dtype=np.float32) - 0.5) * (cell / width)
        y = (np.arange(rows, dtype=np.float32)[:, None] - 0.5) * (cell / height)

        def refine(values: Floats) -> Floats:
            fine = cv2.resize(values, (columns * cell, rows * cell))
            return np.asarray(fine[cell : cell + height, cell : cell + width], np.float32)

        return self._paint(directions(x, y).astype(np.float32), refine, density)

    def _paint(
        self, directions: Floats, refine: Callable[[Floats], Floats], density: float
    ) -> Pixels:
        """Give each direction to the lens that has it farthest from its rim."""
        projected = self._camera.project(directions, self._aspect)
        best = np.max([margin for _, _, margin in projected], axis=0)
        picture, painted = None, best
        for lens, (x, y, margin) in zip(self._camera.lenses, projected, strict=True):
            if not (margin > np.maximum(best - _FEATHER / 2, -_CELL)).any():
                continue
            layer = self._read(lens, refine(x), refine(y), density)
            if picture is None:
                picture, painted = layer, margin
            else:
                weight = np.clip(refine(0.5 + (margin - painted) / _FEATHER), 0, 1)
                picture = _pixels(cv2.blendLinear(layer, picture, weight, 1 - weight))
                painted = np.maximum(painted, margin)
        if picture is None:
            return np.zeros((*refine(best).shape, 3), np.uint8)
        return picture if best.min() >= 0 else _keep(picture, refine(best) >= 0)

    def _read(self, lens: Lens, x: Floats, y: Floats, density: float) -> Pixels:
        height, width, _ = self._levels[0].shape
        wide, high = lens.scale(self._aspect)
        shrink = max(wide * width, high * height) / density
        # Bilinear reading itself averages enough for steps of up to 1.4 pixels.
        level = self.reduced(shrink * math.sqrt(2))
        interpolation = cv2.INTER_CUBIC if shrink < 0.5 else cv2.INTER_LINEAR
        return _remap(level, x, y, interpolation, self._stitched)


def _remap(source: Pixels, x: Floats, y: Floats, interpolation: int, wraps: bool) -> Pixels:
    height, width = source.shape[:2]
    columns = (x * width - 0.5).astype(np.float32, copy=False)
    rows = (y * height - 0.5).astype(np.float32, copy=False)
    if wraps:  # OpenCV wraps both ways, but one pole must not show in the other.
        edge = int(interpolation == cv2.INTER_CUBIC and height > 2)
        np.clip(rows, edge, height - 1 - edge, out=rows)
    border = cv2.BORDER_WRAP if wraps else cv2.BORDER_REPLICATE
    return _pixels(cv2.remap(source, columns, rows, interpolation, borderMode=border))


def _view_points(pose: Floats, fov: float, size: int) -> tuple[Floats, Floats]:
    """Where the pixels of a view in this pose lie in an equirectangular picture."""
    # Yaw only shifts the columns. The rest depends on where "up" is, as the view sees it.
    forward, left, up = (round(float(part), 6) + 0.0 for part in pose[2])
    tilt = Rotation(math.atan2(left, up), math.atan2(-forward, math.hypot(left, up)))
    turn = pose @ tilt.matrix.T
    x, y = _tilted_points(tilt, fov, size)
    return x - math.atan2(turn[1, 0], turn[0, 0]) / math.tau, y


@lru_cache(maxsize=24)  # 0.4 MB each at 224 pixels, and 2 MB at 512
def _tilted_points(tilt: Rotation, fov: float, size: int) -> tuple[Floats, Floats]:
    x, y = _middles(size, size)
    reach = 2 * math.tan(fov / 2)
    left, up = (0.5 - x) * reach, (0.5 - y) * reach
    # Only their direction counts here, so the rays are left unnormalised, one plane an axis.
    rays = np.stack([a + b * left + c * up for a, b, c in tilt.matrix.tolist()])
    return _SPHERE.project(np.moveaxis(rays, 0, -1), 2)[:2]


@lru_cache(maxsize=4)
def _panorama_points(camera: Camera, width: int, height: int) -> tuple[Floats, Floats]:
    return camera.project(_SPHERE.unproject(*_middles(width, height), 2)[0], 2)[0][:2]


@lru_cache(maxsize=8)
def _unmasked(camera: Camera) -> Pixels:
    """An equirectangular picture that is 0 where the body mask hides the scene."""
    directions, _ = PRESETS["equirectangular"].unproject(1440, 720)
    return (~camera.hides(directions)).astype(np.uint8)


def _middles(width: int, height: int) -> tuple[Floats, Floats]:
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)
    return (x[None] + 0.5) / width, (y[:, None] + 0.5) / height


def _keep(picture: Pixels, where: Pixels | NDArray[np.bool_]) -> Pixels:
    return _pixels(cv2.copyTo(picture, where.view(np.uint8)))


def _pixels(result: cv2.typing.MatLike) -> Pixels:
    return np.asarray(result, np.uint8)
