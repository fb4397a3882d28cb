"""A matcher that can be stopped in the middle of a frame, which takes a second on a CPU."""

from collections.abc import Callable, Sequence

import numpy as np

from quic_ros.models.siglip import BATCH, Siglip
from quic_ros.runtime.graph import Array


class Interruptible(Siglip):
    def __init__(self, matcher: Siglip, go_on: Callable[[], None]) -> None:
        """`go_on` is called before each batch of pictures, and may raise."""
        self.image_size, self._matcher, self._go_on = matcher.image_size, matcher, go_on

    def embed_phrases(self, phrases: Sequence[str]) -> Array:
        return self._matcher.embed_phrases(phrases)

    def embed_pictures(self, pixels: Array) -> tuple[Array, Array]:
        batches = []
        for start in range(0, len(pixels), BATCH):
            self._go_on()
            batches.append(self._matcher.embed_pictures(pixels[start : start + BATCH]))
        vectors, cells = zip(*batches, strict=True)
        return np.concatenate(vectors), np.concatenate(cells)
