import pytest

from quic_ros.captioning import Caption, Region, wording
from quic_ros.models.writer import Draft
from quic_ros.sphere import Bearing


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        ("a sofa next to a lamp", "A sofa next to a lamp."),
        ("There is a sofa. It is red.", "There is a sofa."),
        ("This is St. Peter's, 1.5 km away.", "This is St. Peter's, 1.5 km away."),
        ("The image features a red sofa.", "There is a red sofa."),
        ("There is a bed on the left side of the image.", "There is a bed."),
        ("There is a bed on the right, and a desk.", "There is a bed, and a desk."),
        ("On the left, there is a desk.", "There is a desk."),
        ("There is a lamp to the left of the bed.", "There is a lamp beside the bed."),
        ("There are two lamps, one on the left and one on the right.", "There are two lamps."),
        (
            "There is a painting on the right wall in the picture.",
            "There is a painting on the wall.",
        ),
        ("There is a chair, a table, a chair, and a table.", "There is a chair and a table."),
        ("There is a lamp, creating a warm glow.", "There is a lamp."),
        (
            "There is a pyramid with a wide base and a wide base.",
            "There is a pyramid with a wide base.",
        ),
        ("There is a tree and a tree house.", "There is a tree and a tree house."),
        ("There is a small, red cup, and a small, blue jug.",) * 2,
        (" \n", ""),
    ],
)
def test_a_draft_becomes_one_sentence_about_the_place(draft, expected):
    assert wording.sentence(Draft(draft, complete=True)) == expected


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        ("There is a bed, a desk, a lamp, and a", "There is a bed, a desk and a lamp."),
        ("There is a black television mounted on the wa", "There is a black television."),
    ],
)
def test_a_draft_that_was_cut_off_ends_at_its_last_whole_clause(draft, expected):
    assert wording.sentence(Draft(draft, complete=False)) == expected


def test_a_long_sentence_ends_at_the_last_clause_within_its_budget():
    draft = Draft("There is a large, green bed with two pillows and a blanket in a room.", True)
    assert wording.sentence(draft, 10) == "There is a large, green bed with two pillows."


def test_what_a_sign_reads_is_left_out():
    draft = Draft('There is a street with a sign that reads "No Par', complete=False)
    assert wording.sentence(wording.unquoted(draft)) == "There is a street with a sign."


def test_a_second_place_that_says_the_same_is_dropped():
    sentences = ["There is a tall green tree.", "There is a green tree.", "There is a palm."]
    assert wording.distinct(sentences) == [0, 2]


def test_each_place_is_spoken_with_its_own_direction():
    parts = ["There is a bed.", "There is a desk."]
    regions = [
        Region(Bearing(yaw, 0), 1, 1, part) for yaw, part in zip((2.4, 0), parts, strict=True)
    ]
    caption = Caption("Furniture", wording.joined(parts), True, 1, tuple(regions))
    assert caption.text == "There is a bed, and a desk."
    assert caption.spoken == "Behind you on the left, there is a bed; ahead, there is a desk."
