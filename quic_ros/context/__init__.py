"""What is in view, and where, before anything is asked."""

from quic_ros.context.labels import Label
from quic_ros.context.visual import VisualContext

__all__ = ["Label", "VisualContext"]
