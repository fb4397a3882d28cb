"""Directions around the robot, and windows onto them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]


def wrap(angles: ArrayLike) -> Floats:
    """The same angles, within -pi..pi."""
    return np.asarray(np.add(angles, math.pi) % math.tau - math.pi)


def vectors(yaw: ArrayLike, elevation: ArrayLike) -> Floats:
    """Unit vectors [..., 3] for angles that broadcast together."""
    level = np.cos(elevation)
    parts = np.broadcast_arrays(level * np.cos(yaw), level * np.sin(yaw), np.sin(elevation))
    return np.stack(parts, axis=-1)


def angles(directions: Floats) -> tuple[Floats, Floats]:
    """The yaw and elevation of vectors [..., 3] of any length."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return np.arctan2(y, x), np.arctan2(z, np.sqrt(x * x + y * y))


@dataclass(frozen=True)
class Rotation:
    """As in URDF: roll about x, then pitch about y (positive looks down), then yaw about z."""

    roll: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0

    @property
    def matrix(self) -> Floats:
        """Its columns are the turned frame's forward, left and up."""
        cr, cp, cy = math.cos(self.roll), math.cos(self.pitch), math.cos(self.yaw)
        sr, sp, sy = math.sin(self.roll), math.sin(self.pitch), math.sin(self.yaw)
        return np.array(
            [
                [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
                [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
                [-sp, cp * sr, cp * cr],
            ]
        )


@dataclass(frozen=True)
class Bearing:
    """A direction. Yaw grows to the left, and elevation above the horizon."""

    yaw: float
    elevation: float

    @classmethod
    def of(cls, vector: ArrayLike) -> "Bearing":
        yaw, elevation = angles(np.asarray(vector, dtype=float))
        return cls(float(yaw), float(elevation))

    @property
    def vector(self) -> Floats:
        return vectors(self.yaw, self.elevation)

    def angle_to(self, other: "Bearing") -> float:
        a, b = self.vector, other.vector
        return 2 * math.atan2(math.dist(a, b), math.dist(a, -b))

    @property
    def spoken(self) -> str:
        """As one would say it to the robot's driver, such as "behind you on the left"."""
        yaw, elevation = math.degrees(wrap(self.yaw)), math.degrees(self.elevation)
        if elevation > 65:
            return "overhead"
        if elevation < -75:
            return "directly below you"
        side = "left" if yaw > 0 else "right"
        if abs(yaw) <= 20:
            around = "ahead"
        elif abs(yaw) <= 67.5:
            around = f"ahead on the {side}"
        elif abs(yaw) <= 112.5:
            around = f"on your {side}"
        elif abs(yaw) <= 160:
            around = f"behind you on the {side}"
        else:
            around = "behind you"
        if elevation > 35:
            return f"high up {around}"
        return f"on the ground {around}" if elevation < -45 else around


@dataclass(frozen=True)
class Sector:
    """The yaws within half of `width` on either side of `yaw`."""

    yaw: float
    width: float

    def contains(self, yaws: ArrayLike) -> NDArray[np.bool_]:
        # The allowance keeps an edge inside, whichever way its radians were rounded.
        return np.abs(wrap(np.asarray(yaws) - self.yaw)) <= self.width / 2 + 1e-6


@dataclass(frozen=True)
class View:
    """An upright, square perspective view; `fov` is from edge to edge."""

    yaw: float
    elevation: float
    fov: float

    @property
    def rotation(self) -> Rotation:
        return Rotation(pitch=-self.elevation, yaw=self.yaw)

    def directions(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Unit vectors [..., 3] through points in -1..1, x to the right and y down."""
        reach = math.tan(self.fov / 2)
        left, up = np.broadcast_arrays(np.multiply(x, -reach), np.multiply(y, -reach))
        forward = 1 / np.sqrt(1 + left * left + up * up)
        rays: Floats = np.stack([forward, left * forward, up * forward], axis=-1)
        return rays @ self.rotation.matrix.T
