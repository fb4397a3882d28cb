import random

import pytest

from quic_ros.speech import Agenda, Part, Remark, Urgency
from quic_ros.sphere import Bearing


class Clock:
    time = 0.0


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def agenda(clock):
    return Agenda(lambda: clock.time)


def direct(text, query="", yaw=0.0):
    return Remark((Part(text, Bearing(yaw, 0)),), Urgency.DIRECT, (query or text,))


def standing(text, query="", yaw=0.0):
    return Remark((Part(text, Bearing(yaw, 0)),), Urgency.STANDING, (query or text,))


def fault(text):
    return Remark((Part(text),), Urgency.FAULT, (text,))


def said(agenda, *offered):
    for remark in offered:
        agenda.offer(remark)
    texts = []
    while remark := agenda.begin():
        texts.append(remark.parts[0].text)
        agenda.end(heard=True)
    return texts


def under_way(agenda, remark):
    agenda.offer(remark)
    assert agenda.begin() == remark


@pytest.mark.parametrize("seed", range(10))
def test_after_any_burst_only_the_newest_of_the_most_urgent_waits(agenda, seed):
    kinds = random.Random(seed).choices([direct, standing], [seed, 30], k=50)
    newest = max(range(50), key=lambda n: (kinds[n] is direct, n))
    assert said(agenda, *(kind(str(n)) for n, kind in enumerate(kinds))) == [str(newest)]


@pytest.mark.parametrize(
    ("first", "second", "cut"),
    [
        (standing, direct, True),
        (standing, fault, True),
        (standing, standing, False),
        (direct, standing, False),
        (direct, direct, False),
        (fault, direct, False),
    ],
)
def test_only_a_standing_answer_is_interrupted_and_only_by_more(agenda, first, second, cut):
    under_way(agenda, first("one"))
    agenda.offer(second("two"))
    assert agenda.interrupted == cut


def test_a_caption_that_waited_too_long_is_dropped_but_a_fault_is_not(agenda, clock):
    agenda.offer(direct("sofa"))
    agenda.offer(fault("dead"))
    clock.time = 11
    assert said(agenda) == ["dead"]


def test_a_standing_answer_is_said_again_only_if_its_words_or_direction_changed(agenda, clock):
    assert said(agenda, standing("man", "People", 0.0))
    clock.time = 1000
    assert not said(agenda, standing("man", "People", 0.1))
    assert said(agenda, standing("man", "People", 1.5))
    assert said(agenda, standing("nobody", "People"))
    assert said(agenda, standing("man", "People", 1.5))


def test_an_answer_is_not_echoed_but_asking_again_later_is_answered(agenda, clock):
    under_way(agenda, direct("sofa"))
    agenda.offer(direct("sofa"))
    agenda.end(heard=True)
    assert not said(agenda, direct("sofa"))
    clock.time = 6
    assert said(agenda, direct("sofa")) == ["sofa"]


def test_a_change_that_was_undone_before_its_turn_is_never_said(agenda):
    said(agenda, standing("open", "door"))
    assert not said(agenda, standing("shut", "door"), standing("open", "door"))


def test_what_was_cut_off_does_not_count_as_said(agenda):
    under_way(agenda, standing("man"))
    agenda.end(heard=False)
    assert said(agenda, standing("man")) == ["man"]


def test_a_fault_that_is_over_before_its_turn_is_never_said(agenda):
    agenda.offer(fault("dead"))
    assert agenda.withdraw(("dead",))
    assert not said(agenda)


def test_the_last_remark_can_be_had_again_however_old(agenda, clock):
    assert agenda.again() is None
    said(agenda, standing("man"))
    clock.time = 1000
    agenda.again()
    assert said(agenda) == ["man"]
