"""Spoken captions: the voice, what to say and when, and where the sound goes."""

from quic_ros.speech.agenda import Agenda
from quic_ros.speech.options import Options
from quic_ros.speech.output import Alsa, Output
from quic_ros.speech.remark import Part, Remark, Urgency
from quic_ros.speech.speaker import Speaker
from quic_ros.speech.voice import SpeechError, Voice

__all__ = [
    "Agenda",
    "Alsa",
    "Options",
    "Output",
    "Part",
    "Remark",
    "Speaker",
    "SpeechError",
    "Urgency",
    "Voice",
]
