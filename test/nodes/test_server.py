"""The topic, the service and the action: every query gets exactly one answer."""

import math
import random

import pytest
from action_msgs.msg import GoalStatus
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import String

from quic_ros import srv
from quic_ros.msg import Caption
from test.miniature import CAPTIONS
from test.nodes.harness import Camera, packed, raw

PARAMETERS = {"queue_size": 4, "stale_after": 60.0}
FURNITURE, WEATHER = CAPTIONS["interior", "Furniture"], CAPTIONS["interior", "Weather"]


@pytest.fixture(scope="module", autouse=True)
def camera(shared):
    message = raw("interior", "room")
    message.header.stamp.sec = 1234
    with Camera(shared, message) as camera:
        shared.answer()
        yield camera


def test_a_query_on_the_topic_is_answered_on_both_topics(robot):
    robot.queries.publish(String(data="Furniture"))
    [caption], [text] = robot.wait(lambda: robot.captions), robot.wait(lambda: robot.texts)
    assert (caption.status, caption.reason, caption.standing) == (Caption.OK, "", False)
    assert (caption.query, caption.text, text.data) == ("Furniture", FURNITURE, FURNITURE)
    assert (caption.header.frame_id, caption.header.stamp.sec) == ("room", 1234)
    assert caption.camera == "default"
    assert caption.latency > 0
    assert math.isnan(caption.yaw)
    assert math.isnan(caption.elevation)


def test_the_service_answers_in_order_and_publishes_the_same_answers(robot):
    captions = robot.describe("Weather", "Furniture", "Weather")
    assert [caption.text for caption in captions] == [WEATHER, FURNITURE, WEATHER]
    assert len({caption.id for caption in captions}) == 3
    assert [(each.id, each.text) for each in robot.hush()] == [(c.id, c.text) for c in captions]


def test_a_request_without_queries_gets_a_general_description(robot):
    [caption] = robot.describe()
    assert (caption.status, caption.query) == (Caption.OK, "")


@pytest.mark.parametrize(("sample", "query"), CAPTIONS)
def test_the_compiled_miniature_captions_each_picture_that_a_request_brings(robot, sample, query):
    [caption] = robot.describe(query, image=raw(sample, "own"))
    assert (caption.text, caption.header.frame_id) == (CAPTIONS[sample, query], "own")


def test_a_picture_in_a_request_does_not_replace_the_cameras(robot):
    [own] = robot.describe("Weather", compressed_image=packed("city"))
    assert own.text == CAPTIONS["city", "Weather"]
    assert robot.describe("Weather")[0].text == WEATHER


def test_a_bad_query_does_not_spoil_the_good_ones(robot):
    good, bad, other = robot.describe("Furniture", "x" * 2_000_000, "Weather")
    assert (good.text, other.text) == (FURNITURE, WEATHER)
    assert (bad.status, bad.found, bad.text) == (Caption.BAD_QUERY, False, "")
    assert bad.reason
    assert len(bad.query) < 2_000_000


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"camera": "rear"}, "no camera 'rear'; choose from default"),
        ({"sector_yaw": 90.0, "sector_width": 45.0}, "radians"),
        ({"sector_yaw": math.nan, "sector_width": 1.0}, "radians"),
        ({"sector_yaw": 1.0}, "sector_width"),
        ({"image": raw("city"), "compressed_image": packed("city")}, "not both"),
    ],
)
def test_a_senseless_request_is_refused_by_name(robot, fields, cause):
    [caption] = robot.describe("Furniture", **fields)
    assert caption.status == Caption.BAD_QUERY
    assert cause in caption.reason


def test_what_proves_bad_only_on_the_scene_spares_the_rest_too(robot):
    clash, good = robot.describe("chairs on the left", "Weather", sector_yaw=0.0, sector_width=2.0)
    assert (clash.status, good.status) == (Caption.BAD_QUERY, Caption.OK)
    good, survey = robot.describe("Weather", survey=True)
    assert (good.text, survey.status, survey.query) == (WEATHER, Caption.BAD_QUERY, "")
    assert "paper" in survey.reason


def test_too_many_queries_are_refused_as_one(robot):
    [caption] = robot.describe(*["Furniture"] * 5000)
    assert caption.status == Caption.BAD_QUERY
    assert "5000 queries" in caption.reason


def test_the_action_streams_text_that_grows_into_the_answer(robot):
    heard = []
    unseen = packed("interior", "png")  # A repeated query is answered whole, from memory.
    goal = robot.goal(
        "Furniture", compressed_image=unseen, feedback=lambda m: heard.append(m.feedback)
    )
    outcome = robot.result(goal.get_result_async())
    [caption] = outcome.result.captions
    assert (outcome.status, caption.text) == (GoalStatus.STATUS_SUCCEEDED, FURNITURE)
    robot.wait(lambda: heard)
    assert {(each.id, each.query) for each in heard} == {(caption.id, "Furniture")}
    assert all(FURNITURE.startswith(each.text) for each in heard)


def test_a_goal_that_fails_is_aborted_with_its_reason(robot):
    outcome = robot.result(robot.goal("Furniture", camera="rear").get_result_async())
    assert outcome.status == GoalStatus.STATUS_ABORTED
    assert outcome.result.captions[0].status == Caption.BAD_QUERY


def test_cancelling_stops_a_running_goal_and_a_waiting_one(robot):
    let_go = robot.events("let go")
    running, waiting = robot.hold(), robot.goal("Weather")
    for goal in (waiting, running):
        robot.result(goal.cancel_goal_async())
        outcome = robot.result(goal.get_result_async())
        assert outcome.status == GoalStatus.STATUS_CANCELED
        assert [caption.status for caption in outcome.result.captions] == [Caption.CANCELLED]
    assert robot.describe("Furniture")[0].text == FURNITURE
    assert robot.events("let go") == let_go + 1
    assert [caption.query for caption in robot.hush()] == ["Weather", "hold", "Furniture"]


def test_overflow_is_answered_busy_while_inference_runs(robot):
    robot.hold()
    for _ in range(200):
        robot.queries.publish(String(data="Furniture"))
    robot.wait(lambda: len(robot.captions) == 197)
    assert {caption.status for caption in robot.captions} == {Caption.BUSY}
    assert robot.diagnosis("queries", "full").level == DiagnosticStatus.WARN
    assert robot.figures("queries")["queue"] == "4"
    robot.release()
    robot.wait(lambda: len(robot.captions) == 201)
    answers = robot.hush()
    assert [caption.text for caption in answers[-3:]] == [FURNITURE] * 3
    assert len({caption.id for caption in answers}) == len(answers) == 201


@pytest.mark.parametrize(("query", "cause"), [("break", "its device"), ("crash", "illegal memory")])
def test_the_query_after_a_failure_in_the_runtime_works(robot, query, cause):
    [failed] = robot.describe(query)
    assert failed.status == Caption.FAILED
    assert cause in failed.reason
    assert robot.diagnosis("queries", cause).level == DiagnosticStatus.ERROR
    assert robot.describe("Furniture")[0].text == FURNITURE
    assert robot.wait(lambda: robot.texts)[0].data == FURNITURE


def test_any_mix_of_calls_and_cancels_gets_one_answer_for_each_query(robot):
    rng = random.Random(0)
    asked, futures = [], []
    for number in range(60):
        queries = [f"thing {number} {index}" for index in range(rng.randint(1, 3))]
        way = rng.choice(["topic", "service", "action", "cancel"])
        if way == "topic":
            for query in queries:
                robot.queries.publish(String(data=query))
        elif way == "service":
            futures.append(robot.service.call_async(srv.Describe.Request(queries=queries)))
        else:
            goal = robot.goal(*queries)
            futures += [goal.cancel_goal_async()] if way == "cancel" else []
            futures.append(goal.get_result_async())
        asked += queries
    robot.wait(lambda: all(each.done() for each in futures) and len(robot.captions) >= len(asked))
    assert sorted(caption.query for caption in robot.hush()) == sorted(asked)


def test_repeated_bytes_are_decoded_once_and_new_ones_only_when_asked(robot, camera):
    def let_frames_pass():
        frames = int(robot.figures("camera default")["frames"])
        robot.wait(lambda: int(robot.figures("camera default")["frames"]) > frames + 2)

    robot.describe("Furniture")
    decoded, original = robot.events("decode"), camera.message
    camera.message = raw("interior", "same bytes")
    assert robot.about("same bytes", "Weather").text == WEATHER
    camera.message = raw("city", "other bytes")
    let_frames_pass()
    assert robot.events("decode") == decoded
    assert robot.describe("Weather")[0].text == CAPTIONS["city", "Weather"]
    assert robot.events("decode") == decoded + 1
    camera.message = original
    robot.about("room")


def test_diagnostics_give_the_frame_rate_latency_and_runtime(robot):
    [caption] = robot.describe("Furniture")
    assert float(robot.figures("queries")["latency (s)"]) == pytest.approx(
        caption.latency, abs=1e-3
    )
    assert 0 < float(robot.figures("camera default")["rate (Hz)"]) < 20
    assert robot.figures("models")["runtime"] == "cpu"
