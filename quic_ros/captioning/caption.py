"""What a query is answered with."""

from dataclasses import dataclass

from quic_ros.captioning.wording import continued
from quic_ros.context import Label
from quic_ros.sphere import Bearing


@dataclass(frozen=True)
class Region:
    """One place where the query's subject is."""

    bearing: Bearing
    size: float  # angular diameter, radians
    score: float  # the probability that the subject is here
    text: str = ""  # the part of the caption that is about this place, if it covers several


@dataclass(frozen=True)
class Caption:
    """The answer to one query."""

    query: str
    text: str  # without the direction
    found: bool
    confidence: float  # the probability that the subject is in view; NaN if nothing checked it
    regions: tuple[Region, ...] = ()  # best first; none for the whole scene, or when not found
    visual_context: tuple[Label, ...] = ()  # of the whole frame, where it was extracted

    @property
    def bearing(self) -> Bearing | None:
        return self.regions[0].bearing if self.regions else None

    @property
    def spoken(self) -> str:
        """The text as a person would say it, direction first."""
        if self.bearing is None:
            return self.text
        parts = [(region.bearing, region.text) for region in self.regions if region.text]
        said = "; ".join(
            f"{bearing.spoken}, {continued(text).removesuffix('.')}"
            for bearing, text in parts or [(self.bearing, self.text)]
        )
        return f"{said[0].upper()}{said[1:]}."
