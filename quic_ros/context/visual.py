"""A frame's visual context: the labels of its sources, filtered and merged."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from quic_ros.context.labels import Label, Recogniser, Sighting, merge
from quic_ros.context.matching import Matching
from quic_ros.context.outlook import Outlook
from quic_ros.frames import Frame
from quic_ros.models.siglip import Siglip


@dataclass(frozen=True)
class VisualContext:
    """Names the things in a frame. Use it from one thread at a time."""

    recognisers: Mapping[str, Recogniser]

    @classmethod
    def load(cls, sources: Sequence[str], matcher: Siglip) -> "VisualContext":
        """Each source is "matcher", or the name or path of a classifier, a detector or a CLIP."""
        return cls({source: _load(source, matcher) for source in dict.fromkeys(sources)})

    def extract(self, frame: Frame, outlook: Outlook) -> tuple[Label, ...]:
        """Best first. A name repeats for things in different directions."""
        return self.labels(
            {source: each.sight(frame, outlook) for source, each in self.recognisers.items()}
        )

    def labels(self, sightings: Mapping[str, Iterable[Sighting]]) -> tuple[Label, ...]:
        """The believable sightings of each source, merged."""
        return merge(
            {
                source: [x for x in own if x.confidence >= self.recognisers[source].threshold]
                for source, own in sightings.items()
            }
        )


def _load(source: str, matcher: Siglip) -> Recogniser:
    if source == "matcher":
        return Matching(matcher)
    from quic_ros.context.networks import load_network  # It imports torch.

    return load_network(source)
