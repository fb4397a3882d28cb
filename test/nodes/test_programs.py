"""The ways in: the demo, the doctor and the launch file."""

import json
import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from sensor_msgs.msg import Image

from quic_ros import srv
from quic_ros.cli.doctor import LIBRARIES
from quic_ros.nodes.sandbox import stay_on_loopback
from test.miniature import CAPTIONS
from test.nodes.harness import LOADING_TIME, ROOT, Camera, packed, raw

pytestmark = pytest.mark.usefixtures("scratch_cache")
launching = pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")),
    reason="launch_ros and ros2 have no wheels; source a ROS to test the launch file",
)


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        text=True,
        timeout=LOADING_TIME,
        env=os.environ | environment,
    )


def demo(parameters):
    words = (word for k, v in parameters.items() for word in ("-p", f"{k}:={json.dumps(v)}"))
    return python("-m", "quic_ros.nodes.demo", *words)


def ros2(robot, command, log=None):
    def interruptible():  # A shell's background job ignores SIGINT, and launch would inherit that.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    child = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, preexec_fn=interruptible
    )
    robot.children.append(child)
    return child


def doctor(*arguments, **environment):
    main = "import sys; from quic_ros.cli.main import main; sys.exit(main())"
    done = python("-c", main, "doctor", *arguments, **environment)
    assert "Traceback" not in done.stderr
    lines = [line.split(maxsplit=2) for line in done.stdout.splitlines()]
    return done.returncode, {subject: (mark, message) for mark, subject, message in lines}


def test_the_demo_prints_three_answers_and_exits(miniature):
    done = demo(miniature)
    assert done.returncode == 0, done.stderr
    assert CAPTIONS["interior", "Furniture"] in done.stdout
    assert done.stdout.count(", asked ") == 3


def test_the_demo_fails_with_the_cause_when_the_model_does_not_load(miniature, tmp_path):
    done = demo(miniature | {"model": str(tmp_path)})
    assert done.returncode == 1
    assert str(tmp_path) in done.stderr.partition("The demo failed.")[2]


def test_the_doctor_checks_as_many_libraries_as_are_required():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    assert len(set(LIBRARIES)) == sum(line[:1].isalpha() for line in lines)


def test_the_doctor_finds_a_working_camera_by_itself(bare):
    with (
        Camera(bare, packed("city"), "theta/image/compressed"),
        Camera(bare, None, "z/annotated", Image),
    ):
        _, found = doctor()
    assert found.keys() == {"Python", "GPU", "TensorRT", "Engines", "ROS", "Camera"}
    assert [found[subject][0] for subject in ("Python", "ROS", "Camera")] == ["ok"] * 3
    assert f"{bare.namespace}/theta/image/compressed" in found["Camera"][1]


def test_the_doctor_names_the_right_topic_and_the_missing_engines(bare):
    with Camera(bare, raw("city"), "theta/image_raw"):
        status, found = doctor("--image", "/camera/image", QUIC_CACHE=str(bare.folder / "none"))
    assert (status, found["Camera"][0]) == (1, "FAIL")
    assert f"Try image:={bare.namespace}/theta/image_raw" in found["Camera"][1]
    assert "quic compile" in found["Engines"][1]


def test_the_doctor_outlives_a_broken_ros():
    stay_on_loopback()
    status, found = doctor(RMW_IMPLEMENTATION="rmw_missing_cpp")
    assert (status, found["ROS"][0]) == (1, "FAIL")


@launching
def test_launch_arguments_override_the_parameters_only_when_given(bare, miniature, monkeypatch):
    monkeypatch.setenv("AMENT_PREFIX_PATH", sys.prefix, prepend=os.pathsep)
    file = bare.folder / "robot.yaml"
    mine = {"runtime": "cpu", "method": "check", "queue_size": 3}
    file.write_text(json.dumps({"/quic/captioner": {"ros__parameters": mine}}))
    command = ["ros2", "launch", "quic_ros", "captioner.launch.py", f"params_file:={file}"]
    command += [f"model:={miniature['model']}", "method:=paper", "image:=/theta/compressed"]
    launch = ros2(bare, command)
    bare.service = bare.node.create_client(srv.Describe, "/quic/describe")
    with Camera(bare, packed("city"), "/theta/compressed"):
        bare.wait(lambda: bare.describe("Weather")[0].text, LOADING_TIME)
        assert bare.describe("Weather")[0].text == CAPTIONS["city", "Weather"]
    client = bare.node.create_client(GetParameters, "/quic/captioner/get_parameters")
    values = bare.call(client, GetParameters.Request(names=[*mine])).values
    assert [*map(parameter_value_to_python, values)] == ["cpu", "paper", 3]
    launch.send_signal(signal.SIGINT)
    assert launch.wait(20) == 0


@launching
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["search.launch.py"], {"captioner", "search"}),
        (["search.launch.py", "record:=false"], {"search"}),
        (["captioner.launch.py", "captioner:=false", "speak:=true"], {"speaker"}),
    ],
)
def test_launch_starts_the_nodes_that_were_asked_for(bare, monkeypatch, arguments, expected):
    monkeypatch.setenv("AMENT_PREFIX_PATH", sys.prefix, prepend=os.pathsep)
    (file := bare.folder / "robot.yaml").write_text("/**: {ros__parameters: {device: 'null'}}")
    unloadable = [f"{name}:={bare.folder}" for name in ("store", "matcher")]
    command = ["ros2", "launch", "quic_ros", *arguments, *unloadable, f"params_file:={file}"]
    with (bare.folder / "log").open("wb") as log:
        ros2(bare, command, log)
    nodes = {(name, "/quic") for name in expected}
    bare.wait(lambda: nodes <= set(bare.node.get_node_names_and_namespaces()))
    assert bare.log.count("process started") == len(expected)
    for name, parameter, value in (
        ("captioner", "model", "none"),
        ("search", "store", bare.folder),
    ):
        if name in expected:
            client = bare.node.create_client(GetParameters, f"/quic/{name}/get_parameters")
            [given] = bare.call(client, GetParameters.Request(names=[parameter])).values
            assert given.string_value == str(value)
