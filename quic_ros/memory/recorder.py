"""Which keyframes are worth keeping, and which of them each caption belongs to."""

import math

from cachetools import LRUCache

from quic_ros.memory.keyframe import Keyframe
from quic_ros.memory.panorama import differ
from quic_ros.memory.writer import Writer

_MOVED = 0.5  # metres
_TURNED = math.radians(45)
_NOVEL = 0.18  # a ball 8° wide gives about 0.23, and a slight shake 0.15
_REMEMBERED = 1024  # frames, and frames' worth of captions that wait for theirs


def changed(kept: Keyframe, new: Keyframe) -> bool:
    """Whether the robot has moved or turned, or anything has come or gone, since a kept frame."""
    before, now = kept.pose, new.pose
    if now is not None:
        if before is None or (before.frame, before.run) != (now.frame, now.run):
            return True
        turn = abs(math.remainder(now.yaw - before.yaw, math.tau))
        if math.dist(before.position, now.position) >= _MOVED or turn >= _TURNED:
            return True
    # Pixels rule out sensor noise, which sways cells; cells rule out a mere turn or shake.
    moved = differ(kept.jpeg, new.jpeg)
    return moved and new.embedding.cells.novelty(kept.embedding.cells) >= _NOVEL


class Recorder:
    """Takes each camera's keyframes in order, and their captions at any time."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._kept: dict[str, tuple[Keyframe, int]] = {}
        self._frames: LRUCache[tuple[str, int], int] = LRUCache(_REMEMBERED)
        self._waiting: LRUCache[tuple[str, int], list[str]] = LRUCache(_REMEMBERED)

    def offer(self, keyframe: Keyframe) -> bool:
        """Store it if it has changed, and say whether it had."""
        kept = self._kept.get(keyframe.camera)
        # The kept frame stands for this one only until it expires or is forgotten.
        if kept and self._writer.find(kept[0]) and not changed(kept[0], keyframe):
            self._pair(keyframe, kept[1])
            return False
        self._kept[keyframe.camera] = keyframe, (frame := self._writer.add(keyframe))
        self._pair(keyframe, frame)
        return True

    def caption(self, camera: str, stamp: int, text: str) -> None:
        """Attach it to the frame with this stamp, or to the stored one that stands for it."""
        if frame := self._frames.get((camera, stamp)):
            self._writer.caption(frame, text)
        elif text not in (waiting := self._waiting.setdefault((camera, stamp), [])):
            waiting.append(text)

    def _pair(self, keyframe: Keyframe, frame: int) -> None:
        self._frames[keyframe.camera, keyframe.stamp] = frame
        for text in self._waiting.pop((keyframe.camera, keyframe.stamp), []):
            self._writer.caption(frame, text)
