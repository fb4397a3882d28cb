"""A frame as it is remembered."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from quic_ros.context.labels import Label
from quic_ros.context.outlook import Outlook
from quic_ros.frames import Frame
from quic_ros.memory import panorama
from quic_ros.memory.embedding import Embedding
from quic_ros.memory.matcher import Identity
from quic_ros.memory.pose import Pose


@dataclass(frozen=True, eq=False)
class Keyframe:
    stamp: int  # nanoseconds
    camera: str  # its name or its topic; empty for a picture or a video
    jpeg: bytes  # equirectangular, whatever the camera
    embedding: Embedding
    model: Identity  # what made the embedding
    labels: tuple[Label, ...] = ()
    pose: Pose | None = None
    source: str = ""  # the recording's path; empty for a live camera
    offset: float | None = None  # seconds into a video or a bag

    @classmethod
    def of(
        cls,
        frame: Frame,
        outlook: Outlook,
        model: Identity,
        labels: Sequence[Label],
        stamp: int,
        camera: str,
    ) -> "Keyframe":
        embedding = Embedding.of(outlook)
        return cls(stamp, camera, panorama.encode(frame), embedding, model, tuple(labels))

    @property
    def key(self) -> bytes:
        """The same for a frame that is stored a second time, from wherever."""
        # A picture's or a video's stamp may be the file's date, which a copy does not keep.
        moment = self.offset if self.source and not self.camera else self.stamp
        return hashlib.sha256(f"{self.camera} {moment} ".encode() + self.jpeg).digest()[:16]
