import numpy as np
import pytest

from benchmarks.watch import driven
from quic_ros.captioning import Watch
from quic_ros.errors import CancelledError
from quic_ros.frames import Frame
from test.miniature import SAMPLES

ROOM = Frame.open(SAMPLES / "interior.jpg").pixels
YARD = Frame.open(SAMPLES / "courtyard.jpg").pixels


@pytest.fixture
def news(captioner):
    return lambda watch, pixels: watch.update(captioner.look(Frame(pixels)))


def test_a_robot_that_only_turns_or_drives_stays_quiet(news):
    watch = Watch(["bed", "Cars", "Location"])
    assert [caption.found for caption in news(watch, ROOM)] == [True, False, True]
    assert news(watch, np.roll(ROOM, 300, axis=1)) == []
    assert news(watch, driven(ROOM, 0.15)) == []

    watch.queries = ["bed", "television"]
    assert [caption.query for caption in news(watch, ROOM)] == ["television"]


def test_a_subject_is_announced_when_it_comes_and_when_it_goes(news):
    empty = YARD.copy()
    empty[310:410, 20:150] = YARD[310:410, 170:300]  # paving where the dog lies
    watch = Watch(["Animals"])
    found = [[c.found for c in news(watch, pixels)] for pixels in (empty, YARD, YARD, empty)]
    assert found == [[False], [True], [], [False]]


def test_a_subject_that_clearly_changed_is_described_again(captioner, news):
    repainted = ROOM.copy()
    repainted[300:420, 425:545] = ROOM[300:420, 425:545, ::-1]  # a blue armchair
    watch = Watch(["armchair", "television"])
    news(watch, ROOM)
    with pytest.raises(CancelledError):  # which must not swallow the news
        watch.update(captioner.look(Frame(repainted)), lambda: True)
    (caption,) = news(watch, repainted)
    assert caption.query == "armchair"
    assert any(colour in caption.text for colour in ("blue", "teal", "turquoise"))
