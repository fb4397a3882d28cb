import math
import random

import pytest

from quic_ros.context.labels import Label, Sighting, merge
from quic_ros.sphere import Bearing


def seen(name, confidence, yaw, radius=10):
    return Sighting(name, confidence, Bearing(math.radians(yaw), 0), math.radians(radius))


def test_a_thing_in_overlapping_views_is_one_label_across_the_seam_too():
    labels = merge({"a": [seen("chair", 0.7, 178), seen("chair", 0.9, -177)]})
    assert labels == (Label("chair", 0.9, Bearing(math.radians(-177), 0), "a"),)


def test_two_chairs_in_different_directions_stay_two():
    assert len(merge({"a": [seen("chair", 0.7, 0), seen("chair", 0.9, 25)]})) == 2


def test_different_things_in_one_direction_stay_apart():
    labels = merge({"a": [seen("table", 0.7, 0)], "b": [seen("cup", 0.9, 0)]})
    assert [label.name for label in labels] == ["cup", "table"]


def test_sources_that_agree_give_the_best_confidence_and_the_sharpest_bearing():
    (label,) = merge({"vague": [seen("sofa", 0.9, 0, 40)], "sharp": [seen("sofa", 0.6, 20)]})
    assert (label.confidence, label.source) == (0.9, "vague")
    assert label.bearing.yaw == pytest.approx(math.radians(20))


@pytest.mark.parametrize("radius", [5, 40])
def test_another_source_never_joins_two_chairs_into_one(radius):
    chairs = [seen("chair", 0.8, -8), seen("chair", 0.8, 8)]
    assert len(merge({"a": [seen("chair", 0.99, 0, radius)], "b": chairs})) == 2


@pytest.mark.parametrize("seed", range(20))
def test_merging_keeps_each_names_best_and_ignores_order_and_repeats(seed):
    rng = random.Random(seed)
    sightings = {
        source: [
            seen(rng.choice("xyz"), rng.random(), rng.uniform(-180, 180), rng.uniform(1, 40))
            for _ in range(15)
        ]
        for source in "ab"
    }
    labels = merge(sightings)
    assert [x.confidence for x in labels] == sorted((x.confidence for x in labels), reverse=True)
    for name in "xyz":
        best = max(x.confidence for own in sightings.values() for x in own if x.name == name)
        assert next(x.confidence for x in labels if x.name == name) == best
    assert labels == merge({source: 2 * sightings[source][::-1] for source in "ba"})
