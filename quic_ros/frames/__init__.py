"""Pixels from messages and files, and the views that a camera's lenses give of them."""

from quic_ros.frames.compressed import decode_compressed
from quic_ros.frames.frame import Frame, redraw
from quic_ros.frames.h264 import H264Stream, is_video
from quic_ros.frames.pixels import Pixels
from quic_ros.frames.raw import decode_raw

__all__ = ["Frame", "H264Stream", "Pixels", "decode_compressed", "decode_raw", "is_video", "redraw"]
