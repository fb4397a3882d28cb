"""The embedding model, and how a store tells it from any other."""

from dataclasses import dataclass

import numpy as np

from quic_ros.models.loading import load_matcher
from quic_ros.models.siglip import Siglip
from quic_ros.models.source import Source
from quic_ros.runtime import choose

_PROBE = "a red mug on a wooden table"  # part of the store's format
_SAME = 0.995  # runtimes and precisions agree more closely than this


@dataclass(frozen=True)
class Identity:
    """A model's name, and its vector for one phrase: the same on any runtime, exported or not."""

    name: str
    probe: tuple[float, ...]

    def matches(self, other: "Identity") -> bool:
        alike = (self.name, len(self.probe)) == (other.name, len(other.probe))
        return alike and float(np.dot(self.probe, other.probe)) > _SAME


@dataclass(frozen=True)
class Matcher:
    model: Siglip
    identity: Identity

    @classmethod
    def load(cls, name: str, runtime: str = "auto") -> "Matcher":
        source = Source.find(name)
        return cls.of(load_matcher(source, choose(runtime)), name)

    @classmethod
    def of(cls, model: Siglip, name: str) -> "Matcher":
        """For a model that is loaded already, and the name or path that it was loaded by."""
        probe = tuple(model.embed_phrases([_PROBE])[0].tolist())
        return cls(model, Identity(Source.find(name).name, probe))
