"""A frame's visual context: the labels of its sources, filtered and merged."""

from collections.abc import Sequence

import numpy as np

from quic_ros.context.labels import Label
from quic_ros.context.outlook import Outlook, phrase
from quic_ros.context.vocabulary import BACKGROUNDS, THINGS
from quic_ros.errors import ModelError
from quic_ros.frames import Frame
from quic_ros.models.siglip import Siglip
from quic_ros.runtime import cache
from quic_ros.runtime.graph import Array
from quic_ros.sphere import Bearing


class VisualContext:
    def __init__(self, vectors: Array) -> None:
        self._vectors = vectors

    @classmethod
    def load(cls, sources: Sequence[str], matcher: Siglip) -> "VisualContext":
        if list(sources) != ["matcher"]:
            raise ModelError("The only source of visual context is matcher.")
        phrases = [phrase(name) for name in THINGS + BACKGROUNDS]
        key = cache.digest(phrases, matcher.embed_phrases(["which model is this?"]).tobytes())
        folder = cache.obtain(
            "vocabulary", key, lambda to: np.save(to / "vectors", matcher.embed_phrases(phrases))
        )
        return cls(np.load(folder / "vectors.npy"))

    def extract(self, frame: Frame, outlook: Outlook) -> tuple[Label, ...]:
        """Best first."""
        shares = np.exp(150 * (outlook.cells @ self._vectors.T).astype(float))
        shares /= shares.sum(axis=1, keepdims=True)
        labels = (
            Label(
                name, float(share.max()), Bearing.of(outlook.directions[share.argmax()]), "matcher"
            )
            for name, share in zip(THINGS, shares.T, strict=False)
            if share.max() > 0.7
        )
        return tuple(sorted(labels, key=lambda label: -label.confidence))
