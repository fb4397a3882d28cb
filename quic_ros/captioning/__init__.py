"""Queries about a frame, and their truthful answers."""

from quic_ros.captioning.caption import Caption, Region
from quic_ros.captioning.captioner import Captioner
from quic_ros.captioning.options import Options
from quic_ros.captioning.query import Query
from quic_ros.captioning.scene import Scene
from quic_ros.captioning.topics import TOPICS
from quic_ros.captioning.watch import Watch

__all__ = ["TOPICS", "Caption", "Captioner", "Options", "Query", "Region", "Scene", "Watch"]
