"""SigLIP 2, which puts pictures, their parts and phrases in one space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from quic_ros.runtime.graph import Array, Program

CELLS = 7  # along each side of a picture
BATCH = 10


@dataclass(frozen=True)
class Settings:
    image_size: int
    tokens: int


class Siglip:
    """Its vectors have unit length, so their product is a cosine."""

    def __init__(self, program: Program) -> None:
        settings = Settings(**program.assets.settings)
        self.image_size = settings.image_size
        self._program = program
        self._tokenizer = tokenizer = program.assets.tokenizer
        tokenizer.encode_special_tokens = True
        tokenizer.enable_truncation(settings.tokens)
        pad = (tokenizer.padding or {"pad_id": tokenizer.token_to_id("</s>")})["pad_id"]
        tokenizer.enable_padding(length=settings.tokens, pad_id=pad)
        self._phrases: LRUCache[str, Array] = LRUCache(maxsize=4096)

    def embed_pictures(self, pixels: Array) -> tuple[Array, Array]:
        """The vectors of whole pictures [n, width], and of their cells [n, CELLS², width]."""
        vectors = self._run("images", pixels)
        return vectors[:, 0], vectors[:, 1:]

    def embed_phrases(self, phrases: Sequence[str]) -> Array:
        """[len(phrases), width]"""
        known = {phrase: self._phrases[phrase] for phrase in phrases if phrase in self._phrases}
        if new := [phrase for phrase in dict.fromkeys(phrases) if phrase not in known]:
            tokens = [self._tokenizer.encode(phrase.lower()).ids for phrase in new]
            words = self._program.assets.tables["words"][tokens]
            known.update(zip(new, self._run("texts", words), strict=True))
            self._phrases.update(known)
        return np.stack([known[phrase] for phrase in phrases])

    def _run(self, graph: str, inputs: Array) -> Array:
        engine = self._program.engines[graph]
        batches = (inputs[at : at + BATCH] for at in range(0, len(inputs), BATCH))
        return np.concatenate([engine(batch)[0] for batch in batches])
