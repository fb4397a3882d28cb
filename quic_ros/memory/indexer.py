"""Put pictures, folders, videos and bags into a store."""

import hashlib
import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from quic_ros.context.outlook import Outlook, anchor
from quic_ros.context.visual import VisualContext
from quic_ros.errors import FrameError, ModelError, QuicError, StoreError
from quic_ros.frames import Frame, recording
from quic_ros.frames.bag import Bag, bag_files
from quic_ros.frames.recording import PICTURES, VIDEOS, Sample
from quic_ros.memory.keyframe import Keyframe
from quic_ros.memory.matcher import Matcher
from quic_ros.memory.recorder import changed
from quic_ros.memory.route import Route
from quic_ros.memory.writer import Writer
from quic_ros.sphere import Camera

_ENDS = 1 << 20  # bytes from each end of a file, by which it is recognised
_log = logging.getLogger(__name__)


def recordings(paths: Iterable[Path]) -> list[Path]:
    """Each file and bag, with those in any folder. Hidden files and other kinds are left out."""
    found = []
    for path in paths:
        if not path.exists():
            raise QuicError(f"There is no file or folder {path}.")
        if not path.is_dir() or bag_files(path):
            found.append(path)
            continue
        found += recordings(
            entry
            for entry in sorted(path.iterdir())
            if not entry.name.startswith(".")
            if (entry.is_dir() and not entry.is_symlink())
            or bag_files(entry)
            or (entry.is_file() and entry.suffix.lower() in PICTURES | VIDEOS)
        )
    return found


@dataclass
class Tally:
    added: int = 0  # frames
    captioned: int = 0
    known: int = 0  # pictures, videos and topics that had been read before
    failed: list[Path] = field(default_factory=list)  # wholly or in part


@dataclass
class Indexer:
    """Notes its progress in the store after every frame, and carries on from there."""

    writer: Writer
    matcher: Matcher
    context: VisualContext
    camera: Camera
    every: float = 1.0  # seconds between the frames that are looked at
    topics: Sequence[str] = ()  # of bags; by default, all their cameras
    pose: str = ""  # as Route takes it
    queries: Sequence[str] = ()  # to caption each stored frame with
    describe: Callable[[Frame, Sequence[str]], Iterable[str]] = lambda _frame, _queries: ()
    tally: Tally = field(default_factory=Tally)

    def index(self, paths: Sequence[Path]) -> Tally:
        """A recording that cannot be read is named in the log, and what was readable is kept."""
        for path in tqdm(paths, "Indexing", unit="file", disable=len(paths) < 2):
            try:
                self._read(path)
            except (StoreError, ModelError):
                raise
            except (QuicError, OSError) as error:
                _log.warning("%s", error if path.name in str(error) else f"{path}: {error}")
                self.tally.failed.append(path)
        return self.tally

    def _read(self, path: Path) -> None:
        files = bag_files(path)
        name = _fingerprint(files or [path])
        if not files:
            read = recording.video if path.suffix.lower() in VIDEOS else recording.picture
            self._store(path, name, "", read(path), lambda: None)
            return
        with closing(Bag(path)) as bag:
            if not (topics := self.topics or bag.cameras()):
                bag.check()
                raise FrameError(f"{path} has no image topic.")
            # A route takes a pass over the bag, which one that was read before is spared.
            route, faults = cache(partial(Route, bag, name[:12], self.pose)), []
            for topic in topics:
                try:
                    self._store(path, name + topic, topic, bag.samples(topic), route)
                except FrameError as error:
                    faults.append(str(error))
            if faults:
                raise FrameError(" ".join(dict.fromkeys(faults)))

    def _store(
        self,
        path: Path,
        name: str,
        topic: str,
        samples: Iterator[Sample],
        read_route: Callable[[], Route | None],
    ) -> None:
        reading, captioning = _digest(name), _digest(name, *self.queries)
        read, captioned = self.writer.position(reading), self.writer.position(captioning)
        if captioned == math.inf:
            self.tally.known += 1
            return
        route = read_route()
        kept, seen, fault, damaged = None, False, "", False
        samples = recording.thinned(samples, self.every)
        for sample in tqdm(samples, topic or path.name, unit="frame", leave=False, delay=2):
            # The last frame that was kept is looked at again, to compare the next ones with.
            if (position := sample.offset or 0.0) < captioned:
                continue
            frame = None
            try:
                frame = Frame(sample.decode(), self.camera)
                frame.check()
            except FrameError as error:
                where = "" if sample.offset is None else f" {topic} at {position:.1f} s:"
                fault, damaged = fault or f"{path}:{where} {error}", damaged or frame is None
                continue
            outlook, seen = Outlook(frame, self.matcher.model, anchor(frame)), True
            keyframe = replace(
                Keyframe.of(frame, outlook, self.matcher.identity, (), sample.stamp, topic),
                pose=route.at(sample.stamp) if route else None,
                source=os.path.abspath(path),  # noqa: PTH100 (a link keeps its own name)
                offset=sample.offset,
            )
            stored = self.writer.find(keyframe)
            if kept and not stored and not changed(kept, keyframe):
                continue
            kept = keyframe
            if not stored and position > read:  # An earlier one was forgotten, and stays so.
                labels = self.context.extract(frame, outlook)
                stored = self.writer.add(replace(keyframe, labels=labels))
                self.tally.added += 1
            if stored and self.queries and position > captioned:
                for text in self.describe(frame, self.queries):
                    self.writer.caption(stored, text)
                self.tally.captioned += 1
            self.writer.note(reading, max(read, position))
            self.writer.note(captioning, position if self.queries else max(read, position))
        if fault and (damaged or not seen):
            raise FrameError(fault)
        if fault:
            _log.warning("Some frames were left out. %s", fault)
        self.writer.note(reading, math.inf)
        self.writer.note(captioning, math.inf)


def _fingerprint(files: Sequence[Path]) -> str:
    """The same wherever a recording is copied to."""
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        with path.open("rb") as file:
            # A picture is read whole: two in a raw format may differ only in the middle.
            digest.update(
                b"%d " % size + file.read(-1 if path.suffix.lower() in PICTURES else _ENDS)
            )
            file.seek(max(0, size - _ENDS))
            digest.update(file.read(_ENDS))
    return digest.hexdigest()


def _digest(*parts: str) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()[:16]
