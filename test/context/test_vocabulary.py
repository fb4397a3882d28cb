import pytest

from quic_ros.context.vocabulary import BACKGROUNDS, SYNONYMS, canonical


def test_no_name_has_two_meanings():
    names = [name for names in SYNONYMS.values() for name in names] + list(BACKGROUNDS)
    assert len(names) == len(set(names)) > 300


@pytest.mark.parametrize(
    ("category", "name"),
    [
        ("couch", "sofa"),
        ("studio couch, day bed", "sofa"),
        ("Dining_Table", "table"),
        ("plane, carpenter's plane, woodworking plane", "tool"),
        ("hot dog", "hot dog"),
        ("sea lion", "sea lion"),
        ("Sealyham terrier, Sealyham", "sealyham terrier"),
    ],
)
def test_a_models_category_gets_our_name_or_keeps_its_own(category, name):
    assert canonical(category) == name
