"""What to say next, so that speech never falls behind the scene."""

import math
import time
from collections.abc import Callable

from cachetools import LRUCache

from quic_ros.speech.remark import Remark, Urgency

STALE = 10.0  # seconds that a caption may wait for its turn
ECHO = 5.0  # seconds after an answer within which the same answer is a repeat


class Agenda:
    """At most one caption waits. Faults wait until they are said or over. Not thread-safe."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self.current: Remark | None = None
        self.last: Remark | None = None  # the one that was last begun
        self.spoken = self.dropped = 0
        self._now = now
        self._faults: dict[tuple[str, ...], Remark] = {}
        self._waiting: Remark | None = None
        self._deadline = 0.0
        self._said: LRUCache[tuple[str, ...], tuple[Remark, float]] = LRUCache(1000)

    @property
    def interrupted(self) -> bool:
        """Whether the current remark must stop at once."""
        return self.current is None or (self.current.urgency == Urgency.STANDING and self.pressed)

    @property
    def pressed(self) -> bool:
        """Whether the current remark should end with its present sentence."""
        return bool(self._faults or (self._waiting and self._waiting.urgency > Urgency.STANDING))

    def offer(self, remark: Remark) -> None:
        if remark.urgency == Urgency.FAULT:
            self._faults[remark.subject] = remark
            return
        waiting = self._waiting
        if self._repeats(remark):
            self.dropped += 1
            if waiting and waiting.subject == remark.subject and waiting.urgency <= remark.urgency:
                self._wait(None)  # Things are again as they were last said to be.
        elif waiting and waiting.urgency > remark.urgency:
            self.dropped += 1
        else:
            self._wait(remark)

    def withdraw(self, subject: tuple[str, ...]) -> bool:
        """A fault is over. True if it had not been said yet."""
        return self._faults.pop(subject, None) is not None

    def again(self) -> Remark | None:
        """Say the last remark once more, from its start."""
        if self.last:
            self.current = None
            self._wait(Remark(self.last.parts, Urgency.DIRECT, self.last.subject))
        return self.last

    def clear(self) -> None:
        """Fall silent. Faults are kept for whoever listens next."""
        self.current = None
        self._wait(None)

    def begin(self) -> Remark | None:
        """The next remark, which is `current` until `end`."""
        if self._now() > self._deadline:
            self._wait(None)
        if self._faults:
            self.current = self._faults.pop(next(iter(self._faults)))
            self._said.clear()  # What is seen after a fault is news.
        else:
            self.current, self._waiting = self._waiting, None
        self.last = self.current or self.last
        return self.current

    def end(self, heard: bool) -> None:
        if self.current and heard:
            self._said[self.current.subject] = (self.current, self._now())
            self.spoken += 1
        elif self.current:  # Half of it may have been heard, so what was said before is void.
            self._said.pop(self.current.subject, None)
        self.current = None

    def _wait(self, remark: Remark | None) -> None:
        self.dropped += self._waiting is not None
        self._waiting, self._deadline = remark, self._now() + STALE

    def _repeats(self, remark: Remark) -> bool:
        if self.current and self.current.subject == remark.subject and not self.interrupted:
            return self.current.gist == remark.gist and self.current.urgency >= remark.urgency
        said, when = self._said.get(remark.subject, (None, -math.inf))
        # Someone who asks again later is owed an answer, even the same one.
        recent = remark.urgency == Urgency.STANDING or self._now() - when < ECHO
        return said is not None and said.gist == remark.gist and recent
