"""The pictures of one frame that a captioner is shown, each encoded once."""

import math

import numpy as np
from cachetools import LRUCache

from quic_ros.context.outlook import Peak
from quic_ros.frames import Frame
from quic_ros.models.writer import Writer
from quic_ros.runtime.graph import Array
from quic_ros.sphere import Sector, View
from quic_ros.sphere.bearings import angles

_STEP = math.radians(10)  # views snap to this grid, so that nearby subjects share one
_FOVS = [math.radians(fov) for fov in (55, 70, 85)]
_MARGIN = math.radians(10)  # shown beyond each edge of a sector, for things that straddle it
_WIDEST = math.radians(110)  # of a perspective view


class Sights:
    def __init__(self, frame: Frame, writer: Writer, turn: float) -> None:
        self._frame = frame
        self._writer = writer
        self._turn = turn
        self._seen: LRUCache[tuple[View | None, Sector | None], object] = LRUCache(maxsize=32)

    def view_of(self, peak: Peak) -> View:
        """A view that holds the peak's subject with some surroundings."""
        yaw = self._turn + _STEP * round((peak.bearing.yaw - self._turn) % math.tau / _STEP)
        fov = next((fov for fov in _FOVS if fov >= 1.3 * peak.size), _FOVS[-1])
        return View(yaw, _STEP * round(peak.bearing.elevation / _STEP), fov)

    def get(self, view: View | None, sector: Sector | None) -> object:
        """The sight of a view, or of the whole scene, with nothing from outside the sector."""
        if (view, sector) not in self._seen:
            self._seen[view, sector] = self._writer.see(self.picture(view, sector))
        return self._seen[view, sector]

    def picture(self, view: View | None, sector: Sector | None) -> Array:
        size = self._writer.image_size
        if sector is None:
            return (
                self._frame.views([view], size)[0]
                if view
                else self._frame.overview(size, self._turn)
            )
        if view is None and sector.width > _WIDEST:
            width = round(size * math.tau / sector.width)
            start = (width - size) // 2
            return self._frame.panorama(width, size, sector.yaw)[:, start : start + size]
        view = view or View(sector.yaw, 0.0, max(sector.width, _FOVS[0]))
        centres = (2 * np.arange(size) + 1) / size - 1
        yaws, _ = angles(view.directions(*np.meshgrid(centres, centres)))
        inside = Sector(sector.yaw, sector.width + 2 * _MARGIN).contains(yaws)
        return np.asarray(self._frame.views([view], size)[0] * inside[..., None])
