"""How speech sounds. Each field is also a ROS parameter, and a flag of `quic say`."""

from dataclasses import dataclass, field

from quic_ros.errors import QuicError

_DIRECTIONS = ("words", "clock")
_RATES = (0.5, 3.0)


@dataclass(frozen=True)
class Options:
    voice: str = field(
        default="en_US-ljspeech-medium",
        metadata={"description": "A Piper voice's name, or the path of its .onnx file."},
    )
    rate: float = field(
        default=1.0,
        metadata={"description": "The pace of speech; more is faster.", "range": _RATES},
    )
    direction: str = field(
        default="words",
        metadata={
            "description": "Say directions in words, or as clock positions.",
            "choices": _DIRECTIONS,
        },
    )

    def __post_init__(self) -> None:
        if not _RATES[0] <= self.rate <= _RATES[1]:
            raise QuicError(f"rate is {self.rate}; give {_RATES[0]} to {_RATES[1]}.")
        if self.direction not in _DIRECTIONS:
            raise QuicError(f"direction is {self.direction!r}; give {' or '.join(_DIRECTIONS)}.")
