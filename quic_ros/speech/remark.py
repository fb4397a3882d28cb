"""What is to be said: its words, in phrases, and where each phrase sounds from."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from quic_ros.sphere import Bearing

# Piper makes a whole phrase before any of it can sound, so the first is kept short.
_FIRST_WORDS, _MOST_WORDS, _FEWEST_WORDS = 7, 16, 3
_LONGEST_WORD = 40  # characters; a longer one is said in pieces
_JOINT = re.compile(
    "with|and|but|that|which|while|in|on|at|by|near|under|above|behind|beside|against|between|next"
)
_HOURS = "twelve one two three four five six seven eight nine ten eleven"


class Urgency(IntEnum):
    STANDING = 0
    DIRECT = 1
    FAULT = 2


class Phrase(NamedTuple):
    words: str
    bearing: Bearing | None
    opens: bool  # whether it begins a sentence about another place


@dataclass(frozen=True)
class Part:
    """A sentence about one place, or about none."""

    text: str
    bearing: Bearing | None = None


@dataclass(frozen=True)
class Remark:
    parts: tuple[Part, ...]
    urgency: Urgency = Urgency.DIRECT
    subject: tuple[str, ...] = ()  # A later remark on the same subject supersedes this one.

    @property
    def gist(self) -> tuple[tuple[str, str], ...]:
        """Equal for remarks that say the same."""
        return tuple((p.bearing.spoken if p.bearing else "", p.text) for p in self.parts)

    def phrases(self, direction: str) -> Iterator[Phrase]:
        """Each part's direction, in "words" or by the "clock", and then its text."""
        limit = _FIRST_WORDS
        for part in self.parts:
            text = part.text
            if part.bearing:
                text = f"{clock(part.bearing) if direction == 'clock' else part.bearing.spoken}, "
                text += part.text
            words, opens = re.findall(rf"\S{{1,{_LONGEST_WORD}}}", text), True
            while words:
                count = _breath(words, limit)
                yield Phrase(" ".join(words[:count]), part.bearing, opens)
                words, opens, limit = words[count:], False, _MOST_WORDS


def clock(bearing: Bearing) -> str:
    """Such as "two o'clock high". Twelve is ahead."""
    hour = _HOURS.split()[round(-bearing.yaw / math.tau * 12) % 12]
    # Only the height is taken from the words, so that both forms agree on it.
    height = Bearing(0.0, bearing.elevation).spoken
    suffix = {"ahead": "", "high up ahead": " high", "on the ground ahead": " low"}.get(height)
    return height if suffix is None else f"{hour} o'clock{suffix}"


def _breath(words: list[str], limit: int) -> int:
    """How many words to say in one go: up to a punctuation mark, or else where one would pause."""
    for count, word in enumerate(words[:limit], 1):
        if word[-1] in ",;:.!?":
            return count
    if len(words) <= limit + 1:
        return len(words)
    joints = (n for n in range(limit, _FEWEST_WORDS - 1, -1) if _JOINT.fullmatch(words[n]))
    return next(joints, min(limit, len(words) - _FEWEST_WORDS))
