"""The matcher as a source of visual context: a frame's embedded cells against the vocabulary."""

import math
from collections.abc import Iterator

import numpy as np

from quic_ros.context.labels import FAINT, Sighting
from quic_ros.context.outlook import Outlook, phrase
from quic_ros.context.vocabulary import BACKGROUNDS, SYNONYMS, THINGS
from quic_ros.frames import Frame
from quic_ros.models.siglip import Siglip
from quic_ros.runtime import cache
from quic_ros.runtime.graph import Array
from quic_ros.sphere import Bearing

_SHARPNESS = 100  # of the softmax, per unit of cosine
_BLUR = math.radians(4)
_BODY = 0.4  # a thing's cells have at least this part of its best cell's share
_LINK, _CORE = (math.cos(math.radians(angle)) for angle in (15, 25))
_SLACK = math.radians(8)  # about a cell


class Matching:
    """Runs no image model. A confidence is a thing's share of its best cell, among all things."""

    threshold = 0.5

    def __init__(self, matcher: Siglip) -> None:
        groups = [*SYNONYMS.values(), *((name,) for name in BACKGROUNDS)]
        phrases = [phrase(name) for names in groups for name in names]
        # A model is known by what it computes, which also tells runtimes and precisions apart.
        key = cache.digest(phrases, matcher.embed_phrases(["which model is this?"]).tobytes())
        folder = cache.obtain(
            "vocabulary", key, lambda to: np.save(to / "vectors", matcher.embed_phrases(phrases))
        )
        self._vectors = np.load(folder / "vectors.npy")
        self._starts = np.cumsum([0, *map(len, groups[:-1])])

    def sight(self, frame: Frame, outlook: Outlook) -> list[Sighting]:
        cosines = np.maximum.reduceat(outlook.cells @ self._vectors.T, self._starts, axis=1)
        # A lone cell of blank floor can echo something else in its view. The overlapping views
        # and its neighbours outvote it.
        nearness = outlook.directions @ outlook.directions.T
        votes = np.exp(np.maximum((nearness - 1) / _BLUR**2, -30))  # subnormals are slow
        cosines = votes @ cosines / votes.sum(axis=1, keepdims=True)
        shares = np.exp(_SHARPNESS * (cosines - cosines.max(axis=1, keepdims=True)))
        shares = (shares / shares.sum(axis=1, keepdims=True)).T[: len(THINGS)]  # [things, cells]
        sightings = []
        for thing in np.flatnonzero(shares.max(axis=1) >= FAINT):
            share = shares[thing]
            if share.max() < self.threshold:  # will not be believed, so is not worth outlining
                bearing = Bearing.of(outlook.directions[share.argmax()])
                sightings.append(Sighting(THINGS[thing], float(share.max()), bearing, _SLACK))
                continue
            cells = np.flatnonzero(share >= _BODY * share.max())
            for patch in _patches(outlook.directions[cells]):
                body = cells[patch]
                sightings.append(_sighting(THINGS[thing], share[body], outlook.directions[body]))
        return sightings


def _patches(directions: Array) -> Iterator[Array]:
    """A mask for each group of directions that touch."""
    links = directions @ directions.T > _LINK
    left = np.ones(len(directions), bool)
    while left.any():
        patch = links[left.argmax()]
        while (grown := links[patch].any(axis=0)).sum() > patch.sum():
            patch = grown
        left &= ~patch
        yield patch


def _sighting(name: str, shares: Array, directions: Array) -> Sighting:
    # Only the cells near the best: a hedge all around has no middle.
    core = directions @ directions[shares.argmax()] > _CORE
    bearing = Bearing.of(shares[core] ** 2 @ directions[core])
    spread = np.arccos(np.clip(directions[core] @ bearing.vector, -1, 1)).mean()
    return Sighting(name, float(shares.max()), bearing, float(spread) + _SLACK)
