"""What a phrase, labels or an example picture asks for, and the odds that a frame shows it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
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


@dataclass(frozen=True)
class Odds:
    """Log-odds from a frame's evidence, fitted by benchmarks/search.py."""

    patch: float  # per unit of cosine, of the best patch
    view: float  # and of the best view
    size: float  # per unit of the logarithm of the number of frames
    bias: float

    def of(self, patch: Array, view: Array, frames: int) -> Array:
        return self.patch * patch + self.view * view + self.size * math.log(frames) + self.bias


PHRASE = Odds(100, 50, -0.5, -16)
PICTURE = Odds(0, 30, -0.3, -23)


@dataclass(frozen=True)
class Wanted:
    """One or more things, all of which a frame should show."""

    vectors: Array  # [things, width]
    words: Sequence[Sequence[str]]  # of each thing, to find in labels and captions
    odds: Odds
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
        vectors = model.embed_phrases([phrase(thing) for thing in things])
        return cls(vectors, [content_words(thing) for thing in things], PHRASE, any(latest))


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
