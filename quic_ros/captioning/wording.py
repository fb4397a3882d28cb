"""What a captioner is asked, and how its drafts become one clean sentence."""

import re
from collections.abc import Sequence

from quic_ros.captioning.query import Query, is_plural
from quic_ros.captioning.topics import Topic
from quic_ros.context.outlook import phrase
from quic_ros.models.writer import SENTENCE_END, Draft

_PICTURE = r"(?:th(?:e|is) )?(?:image|picture|photo|photograph|frame|scene)"
_SIDE = r"(?:(?:far|top|bottom|upper|lower)[ -])?(?:left|right)(?:[ -]hand)?(?: (?:side|corner))?"
# A view's left and its centre mean nothing to the robot, and neither does "the image".
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (rf"^{_PICTURE} (?:features|shows|depicts|displays|contains|captures|is of)\b", "There is"),
        (r"^This is an? (?:[\w-]+ ){0,2}(?:image|picture|photo|photograph|view) of\b", "This is"),
        (
            rf",? ?\b(?:located |positioned |placed |visible )?(?:on|to|at|in|towards) the (?:{_SIDE}|cent(?:er|re)|middle|top|bottom|foreground|background) of {_PICTURE}\b,?",
            "",
        ),
        (rf",? ?\b(?:on|to|at|in) the {_SIDE} of the room\b,?", ""),
        (rf"\b(?:on|to|at|in) the {_SIDE} of\b", "beside"),
        (
            rf",? ?\b(?:on|to|at|in) (?:the|its|their) {_SIDE}(?: and (?:the )?{_SIDE})?s?\b(?! (?:wall|side))",
            "",
        ),
        (rf"\bthe {_SIDE} wall\b", "the wall"),
        (
            r",? ?\b(?:visible |shown |depicted |seen )?(?:in|of) th(?:e|is) (?:image|picture|photo|scene)\b(?! frame),?",
            "",
        ),
        (r"\s+", " "),
    )
]
_DANGLING = r"(?:\s+(?:an?|the|and|or|with|of|in|on|at|to|by|is|are|that|which|its|for|from))+$"
_THERE = r"^there (?:is|are) "


def phrases(topic: Topic) -> list[str]:
    return [phrase(noun) for noun in (topic.noun, *topic.examples)]


def presence_question(topic: Topic) -> str:
    return f"Can you see any {topic.noun} in this picture? Answer yes or no."


def instruction(topic: Topic) -> str:
    return topic.ask or f"Describe the {topic.noun} in one sentence."


def absence(query: Query) -> str:
    noun = query.topic.noun
    where = " in that direction" if query.sector else ""
    return f"No {noun} {'are' if is_plural(noun) else 'is'} visible{where}."


def tidy(text: str) -> str:
    """Take out what is about the picture and not the place. Also for text that is still coming."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = text.strip(" ,")
    return text[:1].upper() + text[1:]


def sentence(draft: Draft) -> str:
    """The draft's first sentence, whole and without repeats; empty if it has no words."""
    text = draft.text.strip().partition("\n")[0]
    if end := SENTENCE_END.search(text):
        text = text[: end.end()]
    elif not draft.complete:
        # Back to the end of the last clause, or failing that of the last whole word.
        cut = re.fullmatch(r"(.{12,})(?:,| and | with | that | which ).*", text)
        text = re.sub(_DANGLING, "", cut[1] if cut else text.rpartition(" ")[0] or text)
    items = tidy(text).rstrip(" .,;:").split(", ")
    kept = [
        item
        for index, item in enumerate(items)
        if not any(earlier.endswith(item.removeprefix("and ")) for earlier in items[:index])
    ]
    text = ", ".join(kept)
    return text if not text or text.endswith(("!", "?", '."')) else f"{text}."


def continued(text: str) -> str:
    """A sentence as it reads after a comma."""
    return text if text[1:2].isupper() or text.startswith("I ") else text[:1].lower() + text[1:]


def distinct(sentences: Sequence[str]) -> list[int]:
    """The indices of the sentences that say something which no earlier one does."""
    words = [set(re.findall(r"\w{3,}", re.sub(_THERE, "", s.lower()))) for s in sentences]
    return [
        index
        for index, own in enumerate(words)
        if not index or len(own - set().union(*words[:index])) > len(own) / 3
    ]


def joined(sentences: Sequence[str]) -> str:
    """Several places' sentences as one."""
    first, *rest = sentences
    for more in rest:
        first = f"{first.removesuffix('.')}, and {continued(more)}"
    return first
