"""Standing queries: when to look again at each camera, and what to say when that fails."""

import math
import time
from collections.abc import Sequence

from quic_ros.captioning import Scene, Watch
from quic_ros.msg import Caption
from quic_ros.nodes.refusal import RefusalError
from quic_ros.nodes.request import Chore

# A fault is announced once. These pass unannounced, since the next update will get past them.
_PASSING = (Caption.CANCELLED, Caption.LOADING, Caption.NO_FRAME)


class Vigil:
    """What one camera's standing queries have said so far."""

    def __init__(self) -> None:
        self.watch = Watch([])
        self.updated = -math.inf  # when an update last ended, by the monotonic clock
        self.announced: tuple[int, Sequence[str]] | None = None  # a fault, and to which queries


class Update(Chore):
    """One more look at a camera, which answers only the queries whose subject has changed."""

    standing = True

    def __init__(self, camera: str, queries: Sequence[str], vigil: Vigil) -> None:
        super().__init__(camera)
        self._queries, self._vigil = queries, vigil

    def run(self, scene: Scene) -> None:
        self._vigil.watch.queries = list(self._queries)
        changed = self._vigil.watch.update(scene, self.cancelled)
        self._vigil.updated, self._vigil.announced = time.monotonic(), None
        self.answer({}, changed)

    def fail(self, error: BaseException) -> None:
        status = RefusalError.of(error).status
        if status != Caption.CANCELLED:
            self._vigil.updated = time.monotonic()
        if status not in _PASSING and self._vigil.announced != (status, self._queries):
            self._vigil.announced = (status, self._queries)
            self._vigil.watch = Watch([])  # so that recovery is announced too
            self._ask(self._queries)
        super().fail(error)
