"""Truthful, directed captions for a robot's 360° camera."""

import pkgutil

# From a checkout, this folder would hide the generated quic_ros.msg, srv and action.
__path__ = pkgutil.extend_path(__path__, __name__)
