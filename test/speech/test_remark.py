import math
import random

import pytest

from quic_ros.speech import Part, Remark
from quic_ros.speech.remark import clock
from quic_ros.sphere import Bearing

LEFT, BEHIND = Bearing(math.pi / 2, 0), Bearing(math.pi, 0)


@pytest.mark.parametrize(
    ("yaw", "elevation", "position"),
    [
        (0, 0, "twelve o'clock"),
        (14, 0, "twelve o'clock"),
        (90, 0, "nine o'clock"),
        (-60, 40, "two o'clock high"),
        (179, -50, "six o'clock low"),
        (-179, 0, "six o'clock"),
        (30, 80, "overhead"),
    ],
)
def test_the_clock_runs_to_the_right(yaw, elevation, position):
    assert clock(Bearing(math.radians(yaw), math.radians(elevation))) == position


def test_each_part_is_said_after_its_own_direction_and_from_there():
    remark = Remark((Part("There is a sofa.", LEFT), Part("There is a bed.", BEHIND)))
    assert list(remark.phrases("words")) == [
        ("on your left,", LEFT, True),
        ("There is a sofa.", LEFT, False),
        ("behind you,", BEHIND, True),
        ("There is a bed.", BEHIND, False),
    ]
    assert next(remark.phrases("clock")).words == "nine o'clock,"


def test_a_long_opening_is_broken_where_a_person_would_pause():
    remark = Remark((Part("The weather is sunny with a clear blue sky above the towers."),))
    assert next(remark.phrases("words")).words == "The weather is sunny"


@pytest.mark.parametrize("seed", range(20))
def test_phrases_are_short_and_lose_no_word(seed):
    chance = random.Random(seed)
    vocabulary = ["sofa", "with", "red,", "1.5", "é", "end."]
    words = chance.choices(vocabulary, [30, 2, 1, 3, 3, 1], k=chance.randrange(1, 80))
    phrases = [each.words.split() for each in Remark((Part(" ".join(words)),)).phrases("words")]
    assert [word for phrase in phrases for word in phrase] == words
    assert len(phrases[0]) <= 8
    assert max(map(len, phrases)) <= 17
