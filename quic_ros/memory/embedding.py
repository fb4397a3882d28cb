"""What is kept of a frame's outlook: its views, and a summary of its cells."""

import math
import struct
from dataclasses import dataclass

import numpy as np

from quic_ros.context.outlook import Outlook
from quic_ros.errors import FrameError
from quic_ros.runtime.graph import Array
from quic_ros.sphere import Bearing

MAX_VIEWS = 32
_PATCHES = 128
_LOCAL = 0.5  # the weight of a cell's direction beside its vector, in clustering
_NEARBY = math.cos(math.radians(25))
_SHARPNESS = 150  # how strongly the best patches pull a bearing, per unit of cosine
_SHAPE = struct.Struct("<HH")  # rows and width, ahead of packed vectors


@dataclass(frozen=True, eq=False)
class Patches:
    """Each stands for some neighbouring cells that look alike: all would outweigh the JPEG."""

    rows: Array  # of `_row`

    @classmethod
    def of(cls, cells: Array, directions: Array) -> "Patches":
        """By Ward's clustering, merging many mutually nearest pairs in each round."""
        points = np.hstack([cells, _LOCAL * directions]).astype(np.float32)
        sizes = np.ones(len(points), np.float32)
        while (surplus := len(points) - _PATCHES) > 0:
            products = points @ points.T
            squares = products.diagonal()
            costs = (squares + squares[:, None] - 2 * products) / (1 / sizes + 1 / sizes[:, None])
            np.fill_diagonal(costs, np.inf)
            nearest, every = costs.argmin(axis=1), np.arange(len(points))
            ours = np.flatnonzero((nearest[nearest] == every) & (every < nearest))
            ours = ours[np.argsort(costs[ours, nearest[ours]])][: min(surplus, 1 + len(every) // 8)]
            theirs = nearest[ours]
            sizes[ours] += sizes[theirs]
            points[ours] += (points[theirs] - points[ours]) * (sizes[theirs] / sizes[ours])[:, None]
            points, sizes = np.delete(points, theirs, axis=0), np.delete(sizes, theirs)
        return cls.quantised(points[:, :-3], points[:, -3:])

    @classmethod
    def quantised(cls, vectors: Array, directions: Array) -> "Patches":
        rows = np.empty(len(vectors), _row(vectors.shape[1]))
        rows["direction"] = _unit(directions)
        rows["scale"] = np.abs(vectors).max(axis=1) / 127
        rows["code"] = np.rint(vectors / rows["scale"][:, None])
        return cls(rows)

    @classmethod
    def unpack(cls, data: bytes) -> "Patches":
        count, width = _SHAPE.unpack_from(data)
        return cls(np.frombuffer(data, _row(width), count, _SHAPE.size))

    def pack(self) -> bytes:
        return _SHAPE.pack(*self.rows["code"].shape) + self.rows.tobytes()

    @property
    def vectors(self) -> Array:
        return np.asarray(self.rows["code"] * self.rows["scale"][:, None])

    def match(self, queries: Array) -> Array:
        """[queries, patches]"""
        # Not a matrix product, whose threads would spin beside the captioner's.
        codes = self.rows["code"].astype(np.float32)
        return np.asarray(np.einsum("qw,pw->qp", queries, codes) * self.rows["scale"])

    def locate(self, scores: Array) -> Bearing:
        """Where one row of `match` peaks."""
        directions, top = self.rows["direction"], scores.argmax()
        pull = np.exp(_SHARPNESS * (scores - scores[top])) * (
            directions @ directions[top] > _NEARBY
        )
        return Bearing.of(pull @ directions)

    def novelty(self, other: "Patches") -> float:
        """One less the cosine of the patch, in either frame, least like any in the other."""
        likeness = _unit(self.vectors) @ _unit(other.vectors).T
        return float(1 - min(likeness.max(axis=0).min(), likeness.max(axis=1).min()))


@dataclass(frozen=True, eq=False)
class Embedding:
    """The index finds frames by their views; patches then score them, and give the bearing."""

    views: Array  # float16 [views, width]
    patches: Patches

    def __post_init__(self) -> None:
        numbers = self.views, self.patches.rows["scale"], self.patches.rows["direction"]
        if not all(part.size and np.isfinite(part).all() for part in numbers):
            raise FrameError("A frame's embedding is empty, or holds numbers that are not finite.")
        if len(self.views) > MAX_VIEWS:
            raise FrameError(f"A frame has {len(self.views)} views; the limit is {MAX_VIEWS}.")

    @classmethod
    def of(cls, outlook: Outlook) -> "Embedding":
        return cls(outlook.vectors.astype("<f2"), Patches.of(outlook.cells, outlook.directions))

    @classmethod
    def unpack(cls, data: bytes) -> "Embedding":
        try:
            count, width = _SHAPE.unpack_from(data)
            views = np.frombuffer(data, "<f2", count * width, _SHAPE.size).reshape(count, width)
            return cls(views, Patches.unpack(bytes(data)[_SHAPE.size + views.nbytes :]))
        except (struct.error, ValueError) as error:
            raise FrameError(f"A frame's embedding is cut short: {error}.") from error

    def pack(self) -> bytes:
        """As bytes, for a message."""
        return _SHAPE.pack(*self.views.shape) + self.views.tobytes() + self.patches.pack()


def _row(width: int) -> np.dtype[np.void]:
    return np.dtype([("direction", "<f4", 3), ("scale", "<f4"), ("code", "i1", width)])


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
