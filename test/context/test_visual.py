"""With the real matcher. The yaws, in degrees, were read off the sample's columns."""

import math
import subprocess
import sys

import numpy as np
import pytest

from quic_ros.context import VisualContext, matching
from quic_ros.frames import Frame
from quic_ros.sphere import Sector

TELEVISION, ARMCHAIR, DESK_CHAIR, BED = (45, 84), (-9, 28), (68, 104), (-180, -37)


def within(label, span):
    start, end = span
    sector = Sector(math.radians((start + end) / 2), math.radians(end - start))
    return bool(sector.contains(label.bearing.yaw))


def named(labels, name):
    return sorted((x for x in labels if x.name == name), key=lambda x: x.bearing.yaw)


@pytest.fixture(scope="module")
def context(matcher):
    return VisualContext.load(["matcher"], matcher)


def test_a_bedroom_has_one_television_one_bed_and_two_chairs_where_they_stand(context, interior):
    labels = context.extract(*interior)
    things = [x for name in ("television", "bed", "chair") for x in named(labels, name)]
    spans = TELEVISION, BED, ARMCHAIR, DESK_CHAIR
    assert all(within(label, span) for label, span in zip(things, spans, strict=True))
    assert not {"car", "tree", "person", "building", "wall", "floor"} & {x.name for x in labels}
    assert all(0.5 <= x.confidence <= 1 and x.source == "matcher" for x in labels)


def test_a_car_park_has_a_crane_overhead_and_no_furniture(context, look, samples):
    labels = context.extract(*look(Frame.open(samples / "city.jpg")))
    assert named(labels, "crane")[0].bearing.elevation > math.radians(25)
    assert not {"bed", "chair", "television", "sofa"} & {x.name for x in labels}


def test_a_thing_turned_onto_the_seam_is_one_label_behind(context, look, interior):
    pixels = interior[0].pixels
    turned = Frame(np.roll(pixels, -round(pixels.shape[1] * 115 / 360), axis=1))
    (television,) = named(context.extract(*look(turned)), "television")
    assert within(television, np.add(TELEVISION, 115))


def test_a_blank_frame_has_no_labels(context, look):
    assert context.extract(*look(Frame(np.full((256, 512, 3), 128, np.uint8)))) == ()


def test_no_sources_give_no_labels(matcher, interior):
    assert VisualContext.load([], matcher).extract(*interior) == ()


def test_the_vocabulary_is_embedded_once_for_each_model(empty_cache):
    class Counting:
        def __init__(self, value):
            self.value, self.phrases = value, 0

        def embed_phrases(self, phrases):
            self.phrases += len(phrases)
            return np.full((len(phrases), 4), self.value)

    first, again, other = models = Counting(0.5), Counting(0.5), Counting(-0.5)
    for model in models:
        matching.Matching(model)
    assert first.phrases == other.phrases > 300
    assert again.phrases == 1


def test_the_matcher_alone_never_imports_torch(context):
    script = (
        "import sys; from quic_ros.context import VisualContext;"
        "from quic_ros.captioning import Options; from quic_ros.runtime import choose;"
        "from quic_ros.models.loading import Source, load_matcher;"
        "matcher = load_matcher(Source.find(Options().matcher), choose('cpu'));"
        "VisualContext.load(['matcher'], matcher); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
