import pytest

from quic_ros.memory import Store, Writer
from test.memory.toy import MATCHER


@pytest.fixture
def writer(tmp_path):
    with Writer(tmp_path / "store", MATCHER.identity) as writer:
        yield writer


@pytest.fixture
def store(writer):
    with Store(writer.folder, MATCHER) as store:
        yield store


@pytest.fixture
def small_blocks(monkeypatch):
    """Segments of 128 frames, which is just enough for them to be compressed."""
    for module in ("sql", "index", "writer"):
        monkeypatch.setattr(f"quic_ros.memory.{module}.BLOCK", 128)
