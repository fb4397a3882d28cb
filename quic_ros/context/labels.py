"""Named things in directions, and when two of them are one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from quic_ros.context.outlook import Outlook
from quic_ros.frames import Frame
from quic_ros.sphere import Bearing

FAINT = 0.02  # the confidence below which a recogniser reports nothing


@dataclass(frozen=True)
class Label:
    """One thing in view."""

    name: str
    confidence: float
    bearing: Bearing
    source: str  # as it was named to VisualContext.load


@dataclass(frozen=True)
class Sighting:
    """What one recogniser saw in one place."""

    name: str
    confidence: float
    bearing: Bearing
    radius: float  # how far from the bearing another sighting of the same thing can lie

    def repeats(self, other: "Sighting") -> bool:
        reach = max(self.radius, other.radius)
        return self.name == other.name and self.bearing.angle_to(other.bearing) <= reach


class Recogniser(Protocol):
    """A source of visual context."""

    threshold: float  # the confidence from which its sightings are believed

    def sight(self, frame: Frame, outlook: Outlook) -> list[Sighting]: ...


def merge(sightings: Mapping[str, Iterable[Sighting]]) -> tuple[Label, ...]:
    """One label a thing, best first, from the sightings of each source.

    A thing that several sources saw has the best of their confidences and the sharpest bearing.
    """
    distinct = [(seen, source) for source, own in sightings.items() for seen in _distinct(own)]
    things: list[dict[str, Sighting]] = []  # a source counts once in each, so its two stay two
    for seen, source in sorted(distinct, key=lambda pair: pair[0].radius):
        for thing in things:
            if source not in thing and seen.repeats(_sharpest(thing)):
                thing[source] = seen
                break
        else:
            things.append({source: seen})
    return tuple(sorted(map(_label, things), key=lambda label: -label.confidence))


def _distinct(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Without what a source saw again in an overlapping view."""
    kept: list[Sighting] = []
    for seen in sorted(sightings, key=lambda seen: -seen.confidence):
        if not any(map(seen.repeats, kept)):
            kept.append(seen)
    return kept


def _sharpest(thing: Mapping[str, Sighting]) -> Sighting:
    return min(thing.values(), key=lambda seen: seen.radius)


def _label(thing: Mapping[str, Sighting]) -> Label:
    source, best = max(thing.items(), key=lambda item: item[1].confidence)
    return Label(best.name, best.confidence, _sharpest(thing).bearing, source)
