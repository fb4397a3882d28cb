"""Starting, stopping, and everything that can go wrong then."""

import signal

import pytest
from action_msgs.msg import GoalStatus
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition

from quic_ros import srv
from quic_ros.msg import Caption
from test.miniature import CAPTIONS
from test.nodes.harness import Camera, pixels, raw

FURNITURE = CAPTIONS["interior", "Furniture"]


def test_deactivating_stops_work_and_activating_resumes_it(robot):
    with Camera(robot, raw("interior")) as camera:
        assert robot.state() == "active"
        robot.answer()
        robot.hush()
        running, waiting = robot.hold(), robot.goal("Furniture")
        assert robot.transition("deactivate")
        for goal in (running, waiting):
            [caption] = robot.result(goal.get_result_async()).result.captions
            assert caption.status == Caption.CANCELLED
        robot.wait(lambda: robot.events("let go") and not camera.publisher.get_subscription_count())
        [refused] = robot.describe("Weather")
        assert refused.status == Caption.FAILED
        assert f"ros2 lifecycle set {robot.namespace}/captioner activate" in refused.reason
        assert [caption.query for caption in robot.hush()] == ["Furniture", "hold", "Weather"]
        assert robot.transition("activate")
        assert robot.answer().text == FURNITURE


def test_cleaning_up_frees_the_model_and_lets_its_settings_change(robot):
    assert "clean up" in robot.set("image", "elsewhere").reason
    assert robot.transition("deactivate")
    assert robot.transition("cleanup")
    robot.wait(lambda: "models are freed" in robot.log and robot.events("close"))
    assert robot.set("camera", "no such lens").successful
    assert not robot.transition("configure")
    assert "no such lens" in robot.log
    assert robot.set("camera", "equirectangular").successful
    assert robot.set("image", "elsewhere").successful
    assert robot.transition("configure")
    assert robot.transition("activate")
    with Camera(robot, raw("interior"), "elsewhere"):
        assert robot.answer().text == FURNITURE


def test_an_impossible_transition_is_refused_and_the_node_goes_on(robot):
    assert not robot.transition(number=Transition.TRANSITION_CONFIGURE)
    assert robot.state() == "active"


def test_without_autostart_nothing_loads_until_it_is_configured(bare, miniature):
    bare.launch(miniature | {"autostart": False}, ready=False)
    assert bare.state() == "unconfigured"
    assert "configure, then activate" in bare.describe("Furniture")[0].reason
    assert not bare.events("load")


def test_a_query_during_loading_is_told_so_and_a_signal_still_ends_the_node(bare, miniature):
    (bare.folder / "slow").touch()
    bare.launch(miniature, ready=False)
    assert bare.describe("Furniture")[0].status == Caption.LOADING
    assert bare.diagnosis("models", "loading").level == DiagnosticStatus.WARN
    bare.captioner.send_signal(signal.SIGINT)
    assert bare.captioner.wait(10) == 0
    assert "Traceback" not in bare.log


def test_a_model_that_does_not_load_is_the_answer_to_every_query(bare, miniature):
    (empty := bare.folder / "empty").mkdir()
    bare.launch(miniature | {"model": str(empty)}, ready=False)
    failed = bare.answer(until=lambda caption: caption.status != Caption.LOADING)
    assert failed.status == Caption.FAILED
    assert str(empty) in failed.reason
    assert bare.diagnosis("models", str(empty)).level == DiagnosticStatus.ERROR
    assert "Traceback" not in bare.log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_mid_caption_answers_what_is_owed_and_exits_cleanly(bare, miniature, number):
    bare.launch(miniature).connect()
    small = raw(pixels("city")[::8, ::8])  # A large one could delay the request for the result.
    outcome = bare.goal("hang", image=small).get_result_async()
    call = bare.service.call_async(srv.Describe.Request(queries=["Weather"], image=small))
    bare.wait(lambda: bare.events("held") and bare.figures("queries")["queue"] == "2")
    bare.captioner.send_signal(number)
    bare.captioner.send_signal(number)  # as from both the terminal and launch
    assert bare.captioner.wait(10) == 0
    assert bare.result(outcome).status == GoalStatus.STATUS_ABORTED
    assert bare.result(call).captions[0].status == Caption.CANCELLED
    answers = [(caption.query, caption.status) for caption in bare.captions]
    assert answers == [("Weather", Caption.CANCELLED), ("hang", Caption.CANCELLED)]
    assert "Traceback" not in bare.log


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"method": "guess"}, "choose from check, paper"),
        ({"threshold": 7.0}, "threshold"),
        ({"queue_size": "many"}, "queue_size"),
        ({"camera": "gopro"}, "The presets are"),
        ({"image": "no spaces"}, "topic name"),
        ({"cameras": ["/front/image"]}, "front.image"),
    ],
)
def test_a_bad_setting_ends_the_node_with_its_cause_and_no_traceback(bare, parameters, cause):
    assert bare.launch(parameters, ready=False).captioner.wait(60) == 1
    assert cause in bare.log
    assert "Traceback" not in bare.log
