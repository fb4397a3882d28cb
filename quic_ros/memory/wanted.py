"""What a phrase, labels or an example picture asks for, and the odds that a frame shows it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from quic_ros.context.outlook import phrase
from quic_ros.errors import QueryError
from quic_ros.frames import Frame, Pixels
from quic_ros.models.siglip import Siglip
from quic_ros.runtime.graph import Array

LONGEST = 200  # characters
MOST_LABELS = 16
_QUESTION = re.compile(
    r"(?:(?:where|when) (?:did|have) (?:i|you|we|the robot) (?P<last>last )?(?:seen?|leave|put)"
    r"|where(?:'s| is| are| was| were)|(?:have|did) you seen?|show me|find|look for) "
)
_SMALL_WORD = re.compile(
    r"an?|the|my|y?our|some|of|on|in|at|to|by|with|and|or|is|are|there|from|for|near|next|beside"
    r"|above|below|under|over|behind"
)


_FEWEST = 10  # scenes: a single room holds as many look-alikes of what belongs in it
# The weights of `signs`, fitted by benchmarks/search.py.
PHRASE = (74.94, 17.15, -1.51, -3.89, -2.05)
PICTURE = (-3.96, 55.12, 0.0, -3.29, -38.43)


def signs(cell: ArrayLike, view: ArrayLike, words: ArrayLike, scenes: ArrayLike) -> Array:
    """The evidence [..., 5] in the cosines of a frame's best cell and best view.

    A longer phrase reaches higher cosines, there or not. So does the best of more scenes, by
    chance: the maximum of n normal draws grows with the root of log n.
    """
    length, chance = np.log(np.maximum(words, 1)), np.sqrt(np.log(np.maximum(scenes, _FEWEST)))
    return np.stack(np.broadcast_arrays(cell, view, length, chance, 1), axis=-1)


@dataclass(frozen=True)
class Wanted:
    """One or more things, all of which a frame should show."""

    vectors: Array  # [things, width]
    words: Sequence[Sequence[str]]  # of each thing, to find in labels and captions
    weights: Sequence[float]
    latest: bool = False  # whether the wording asks for the last sighting

    @classmethod
    def of(cls, query: str | Sequence[str] | Pixels, model: Siglip) -> "Wanted":
        if isinstance(query, np.ndarray):
            size = (model.image_size, model.image_size)
            picture = Image.fromarray(Frame(query).pixels).resize(size, Image.Resampling.BICUBIC)
            return cls(model.embed_pictures(np.array(picture)[None])[0], [()], PICTURE)
        texts = [query] if isinstance(query, str) else list(query)
        if not 1 <= len(texts) <= MOST_LABELS:
            raise QueryError(f"There are {len(texts)} labels; give 1 to {MOST_LABELS}.")
        things, latest = zip(*map(understand, texts), strict=True)
        # The bare words rank frames better, and the sentence tells present from absent better.
        forms = model.embed_phrases([form for thing in things for form in (thing, phrase(thing))])
        vectors = forms[::2] + forms[1::2]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return cls(vectors, [content_words(thing) for thing in things], PHRASE, any(latest))

    def log_odds(self, cell: Array, view: Array, scenes: float) -> Array:
        """That each thing is in a frame with these best cosines, in a store of so many."""
        return np.asarray(signs(cell, view, [*map(len, self.words)], scenes) @ self.weights)


def understand(text: str) -> tuple[str, bool]:
    """The thing that a phrase or a question is about, and whether it asks for its last sighting."""
    if len(text) > LONGEST:
        raise QueryError(f"The phrase has {len(text)} characters; the limit is {LONGEST}.")
    thing = " ".join(text.lower().replace("\u2019", "'").split()).strip("?!. ")
    if re.search("[\0-\x1f\ud800-\udfff]", thing) or not re.search(r"[^\W_]", thing):
        raise QueryError(f"The phrase {text!r} is not words.")
    if question := _QUESTION.match(thing):
        thing = thing[question.end() :]
    return re.sub(r"^(?:an?|the|my|our) ", "", thing), bool(question and question["last"])


def content_words(text: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"[^\W_]+", text.lower()))
    return [word for word in words if not _SMALL_WORD.fullmatch(word)]
