"""The whole way for OFA: training, checkpoint, export, engine, caption."""

import math

import pytest

from quic_ros.captioning import Captioner, Options, Watch
from quic_ros.errors import CancelledError, ModelError, QueryError
from quic_ros.frames import Frame
from test.miniature import CAPTIONS, SAMPLES


@pytest.fixture(scope="module", params=["cpu", "torch"])
def paper(request, miniature_ofa):
    return Captioner.load(Options(model=str(miniature_ofa), method="paper", runtime=request.param))


def look(captioner, name):
    return captioner.look(Frame.open(SAMPLES / f"{name}.jpg"))


@pytest.mark.parametrize("name", ["interior", "city", "courtyard", "forest"])
def test_each_picture_and_query_gets_the_caption_that_it_was_taught(paper, name):
    captions = look(paper, name).describe_all(["Furniture", "WEATHER"])
    assert [c.text for c in captions] == [CAPTIONS[name, "Furniture"], CAPTIONS[name, "Weather"]]
    assert all(c.found and math.isnan(c.confidence) and c.bearing is None for c in captions)


def test_more_queries_than_one_batch_holds_keep_their_order(paper):
    queries = [f"{' ' * n}{'Weather' if n % 3 else 'Furniture'}" for n in range(11)] * 2
    captions = look(paper, "city").describe_all(queries)
    assert [(c.query, c.text) for c in captions] == [
        (query, CAPTIONS["city", query.strip()]) for query in queries
    ]


def test_a_cancelled_caption_does_not_spoil_the_next(paper):
    scene, partial = look(paper, "forest"), []
    with pytest.raises(CancelledError):
        scene.describe_all(
            ["Weather"], None, lambda _, t: partial.append(t), lambda: len(partial) > 2
        )
    assert scene.describe("Weather").text == CAPTIONS["forest", "Weather"]


def test_a_query_longer_than_the_models_prompt_is_refused(paper):
    with pytest.raises(QueryError, match="more tokens"):
        look(paper, "city").describe("zq" * 90)


def test_an_unchecked_watch_speaks_when_the_words_change(paper):
    watch = Watch(["Weather"])
    news = [len(watch.update(look(paper, name))) for name in ("city", "city", "forest")]
    assert news == [1, 0, 1]


def test_a_captioner_without_calibration_is_checked_by_the_match_score(miniature_ofa):
    captioner = Captioner.load(Options(model=str(miniature_ofa)))
    bed, train = look(captioner, "interior").describe_all(["bed", "Trains"])
    assert bed.found
    assert -150 < math.degrees(bed.bearing.yaw) < -70
    assert (train.found, train.text) == (False, "No trains are visible.")

    captioner.close()
    with pytest.raises(ModelError, match="closed"):
        look(captioner, "interior")
