import math
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from quic_ros.context.labels import Label
from quic_ros.errors import DiskFullError, StoreError
from quic_ros.frames import Frame
from quic_ros.memory import Identity, Limits, SearchOptions, Store, Writer
from quic_ros.memory.panorama import Panorama
from quic_ros.memory.pose import SECOND
from quic_ros.sphere import Bearing
from test.memory.toy import MATCHER, OTHER, keyframe, room

ALL = SearchOptions(k=200, collapse=False)
ENDLESS = """
import dataclasses, itertools, sys
from quic_ros.memory import Writer, index, sql, writer
from test.memory.toy import MATCHER, keyframe
index.BLOCK = sql.BLOCK = writer.BLOCK = 128
made = keyframe(red=0)
with Writer(sys.argv[1], MATCHER.identity) as store:
    for stamp in itertools.count(int(sys.argv[2])):
        print(store.add(dataclasses.replace(made, stamp=stamp)), flush=True)
"""


def test_a_killed_writer_loses_no_committed_frame_and_frees_the_store(tmp_path, small_blocks):
    for attempt, count in enumerate((5, 122, 40)):
        command = [sys.executable, "-c", ENDLESS, tmp_path, str(attempt * 10**6)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]
        ) as run:
            try:
                frames = [int(run.stdout.readline()) for _ in range(count)]
                with Store(tmp_path, MATCHER) as beside:
                    assert beside.search("red")[0].confident
                with pytest.raises(StoreError, match="Another process is writing"):
                    Writer(tmp_path)
            finally:
                run.kill()
            frames += map(int, run.stdout.read().split())
        with Store(tmp_path, MATCHER) as store:
            assert all(store.panorama(frame) for frame in frames)
            assert store.search("red")[0].confident


def test_a_frame_is_not_stored_twice_and_an_id_is_never_reused(writer, store):
    assert writer.add(keyframe(1)) == writer.add(keyframe(1)) == len(store) == 1
    writer.forget(0, SECOND)
    assert writer.add(keyframe(2)) == 2


def test_the_files_are_private(writer):
    writer.add(keyframe())
    paths = [writer.folder, *writer.folder.iterdir()]
    assert len(paths) > 3
    assert not [path for path in paths if path.stat().st_mode & 0o077]


def test_a_forgotten_range_leaves_no_trace_in_any_file(writer, store):
    secret = replace(
        keyframe(2, labels=[Label("xylophon", 1, Bearing(0, 0), "a")], red=0), source="quokka.mp4"
    )
    writer.add(keyframe(1, blue=0))
    writer.caption(writer.add(secret), "A zzyzx.")
    writer.add(keyframe(3, green=0))
    red = secret.embedding.cells.record["mean"].tobytes()
    traces = [secret.jpeg[-900:-860], red, b"xylophon", b"zzyzx", b"quokka"]

    def left():
        data = b"".join(path.read_bytes() for path in writer.folder.iterdir())
        return [trace for trace in traces if trace in data]

    assert store.search("red")[0].confident
    assert left() == traces
    assert writer.forget(2 * SECOND, 2 * SECOND) == 1
    assert left() == []
    assert sorted(match.stamp // SECOND for match in store.search("red", ALL)) == [1, 3]


@pytest.mark.parametrize(("days", "expected"), [(0, 2), (30, 2), (7, 1)])
def test_old_frames_go_only_past_a_limit_that_was_set(tmp_path, monkeypatch, days, expected):
    with monkeypatch.context() as past, Writer(tmp_path, MATCHER.identity) as writer:
        past.setattr(time, "time", lambda: time.time_ns() / 1e9 - 10 * 86400)
        writer.add(keyframe(1))
    with Writer(tmp_path, MATCHER.identity, Limits(days=days)) as writer:
        writer.add(keyframe(2))
    with Store(tmp_path, MATCHER) as store:
        assert len(store) == expected


def test_a_size_limit_drops_the_oldest_and_bounds_the_file(tmp_path):
    heavy = replace(keyframe(), jpeg=np.random.default_rng(0).bytes(100_000))
    with Writer(tmp_path, MATCHER.identity, Limits(gigabytes=0.001)) as writer:
        for stamp in range(30):
            writer.add(replace(heavy, stamp=stamp))
    with Store(tmp_path, MATCHER) as store:
        stamps = sorted(match.stamp for match in store.search("red", ALL))
    assert len(stamps) >= 6
    assert stamps == list(range(30 - len(stamps), 30))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.2e6


def test_a_nearly_full_disk_stops_recording_but_not_forgetting(writer, store):
    writer.add(keyframe(1))
    writer.close()
    with Writer(writer.folder, MATCHER.identity, Limits(reserve=1e9)) as full:
        with pytest.raises(DiskFullError, match="Recording has stopped"):
            full.add(keyframe(2))
        assert len(store) == full.forget(0, 9 * SECOND) == 1


@pytest.mark.parametrize("model", [OTHER.identity, Identity("colours", (0.6, 0.8))])
def test_another_model_is_refused_with_the_command_that_converts(writer, model):
    with pytest.raises(StoreError, match=f"quic reembed --store {writer.folder}"):
        writer.add(replace(keyframe(), model=model))
    with pytest.raises(StoreError, match="quic reembed"):
        Store(writer.folder, replace(MATCHER, identity=model))


def test_reembedding_resumes_and_no_search_mixes_two_models(writer, store):
    for second, colour in enumerate(("red", "green", "blue")):
        writer.add(keyframe(second, **{colour: 50}))

    class Interrupted(type(OTHER.model)):
        calls = 0

        def embed_pictures(self, pixels):
            self.calls += 1
            if self.calls == 2:
                raise KeyboardInterrupt
            return super().embed_pictures(pixels)

    with pytest.raises(KeyboardInterrupt):
        writer.reembed(replace(OTHER, model=Interrupted(shift=1)))
    with pytest.raises(StoreError, match="half re-embedded"):
        Store(writer.folder, OTHER)
    assert writer.reembed(OTHER) == 2
    with pytest.raises(StoreError, match="embedded with shifted"):
        store.search("red")
    with Store(writer.folder, OTHER) as converted:
        matches = [converted.search(colour)[0] for colour in ("red", "green", "blue")]
    assert [match.id for match in matches] == [1, 2, 3]
    assert [math.degrees(match.bearing.yaw) for match in matches] == pytest.approx([50] * 3, abs=12)


def test_a_stored_panorama_knows_where_its_camera_was_blind():
    stored = Panorama(keyframe(frame=Frame(room(), "pinhole")).jpeg)
    bearings = [Bearing(0, 0), Bearing(0.5, 0), Bearing(0.8, 0), Bearing(0, 0.6), Bearing(3, 0)]
    assert stored.sees([b.vector for b in bearings]).tolist() == [True, True, False, False, False]
