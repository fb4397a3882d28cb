"""A named thing in a direction."""

from dataclasses import dataclass

from quic_ros.sphere import Bearing


@dataclass(frozen=True)
class Label:
    """One thing in view."""

    name: str
    confidence: float
    bearing: Bearing
    source: str  # as it was named to VisualContext.load
