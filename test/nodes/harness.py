"""A robot's side of the captioner, over real DDS: cameras, clients and listeners."""

import io
import sys
import threading
from array import array
from functools import cache, partial
from pathlib import Path

import numpy as np
from lifecycle_msgs.srv import ChangeState, GetState
from PIL import Image as Picture
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

from quic_ros import action, msg, srv
from quic_ros.nodes.demo import SAMPLES
from quic_ros.nodes.sandbox import Sandbox

ROOT = Path(__file__).parents[2]
DEEP = QoSProfile(depth=1000)
LOADING_TIME = 1800  # seconds; a first start downloads and compiles


@cache
def pixels(sample):
    return np.asarray(Picture.open(SAMPLES / f"{sample}.jpg"))


def raw(picture, frame_id="", **changes):
    """An rgb8 message of a sample, by name, or of pixels."""
    picture = pixels(picture) if isinstance(picture, str) else picture
    height, width, _ = picture.shape
    fields = {"height": height, "width": width, "step": 3 * width, "encoding": "rgb8"}
    message = Image(**fields | {"data": array("B", picture.tobytes())} | changes)
    message.header.frame_id = frame_id
    return message


def packed(sample, kind="jpeg", frame_id=""):
    file = io.BytesIO()
    Picture.fromarray(pixels(sample)).save(file, kind, quality=95, compress_level=1)
    message = CompressedImage(format=kind, data=array("B", file.getvalue()))
    message.header.frame_id = frame_id
    return message


class Camera:
    """Publishes its message ten times a second, unless that is None."""

    def __init__(self, robot, message, topic="image", kind=None, qos=1):
        self.robot, self.message = robot, message
        self.publisher = robot.node.create_publisher(kind or type(message), topic, qos)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._thread.join()
        topic = self.publisher.topic_name
        self.robot.node.destroy_publisher(self.publisher)
        self.robot.wait(lambda: not self.robot.node.count_publishers(topic))

    def _repeat(self):
        while True:
            if (message := self.message) is not None:
                self.publisher.publish(message)
            if self._closed.wait(0.1):
                return


class SafeActionClient(ActionClient):
    """rclpy drops a response that beats the sending thread's note of its request."""

    def __init__(self, *arguments):
        self._sending = threading.Lock()
        super().__init__(*arguments)
        for name in ("send_goal_async", "_get_result_async", "_cancel_goal_async", "take_data"):
            setattr(self, name, partial(self._alone, getattr(self, name)))

    def _alone(self, method, *arguments):
        with self._sending:
            return method(*arguments)


class Robot(Sandbox):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.captions = self.listen(msg.Caption, "caption")
        self.texts = self.listen(String, "caption_text")
        self.queries = self.node.create_publisher(String, "query", DEEP)
        self.service = self.node.create_client(srv.Describe, "describe", qos_profile=DEEP)
        self.action = SafeActionClient(self.node, action.Describe, "describe_stream")
        self._clients = {}

    def __exit__(self, *_):
        self.action.destroy()
        super().__exit__()

    def launch(self, parameters, arguments=(), ready=True):
        """Start a captioner whose models obey the queries and files that troubled.py lists."""
        program = [sys.executable, str(Path(__file__).with_name("troubled.py")), str(self.folder)]
        with (self.folder / "log").open("ab") as log:
            self.captioner = self.start(program, parameters, arguments, log)
        if ready:
            self.ready("models", LOADING_TIME)
        return self

    def connect(self):
        """Wait until nothing that is sent either way can be missed."""
        self.wait(self.action.server_is_ready)
        self.wait(self.queries.get_subscription_count)
        self.wait(lambda: self.describe("x" * 100_000) and self.captions)
        self.hush()
        return self

    def hush(self):
        """Forget every answer so far, those still on their way too."""
        [last] = self.describe("x" * 100_000)
        self.wait(lambda: last.id in [caption.id for caption in self.captions])
        earlier = [caption for caption in self.captions if caption.id != last.id]
        self.captions.clear()
        self.texts.clear()
        return earlier

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def events(self, name):
        """How often troubled.py has seen `name` happen."""
        return self.log.count(f"<{name}>")

    def listen(self, kind, topic, qos=DEEP):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def describe(self, *queries, **fields):
        return self.call(
            self.service, srv.Describe.Request(queries=queries, **fields), 300
        ).captions

    def answer(self, query="Furniture", until=lambda caption: caption.status == 0, **fields):
        """Ask until the answer is as awaited, since frames and queries race each other."""
        answers = []
        try:
            self.wait(lambda: answers.extend(self.describe(query, **fields)) or until(answers[-1]))
        except Exception as error:
            raise AssertionError(f"The last answer: {answers[-1:]}") from error
        return answers[-1]

    def about(self, frame_id, query="Furniture", **fields):
        return self.answer(query, lambda caption: caption.header.frame_id == frame_id, **fields)

    def goal(self, *queries, feedback=None, **fields):
        goal = action.Describe.Goal(queries=queries, **fields)
        return self.result(self.action.send_goal_async(goal, feedback))

    def hold(self):
        """Occupy the worker until `release` or a cancel, and return the goal that does."""
        (self.folder / "released").unlink(missing_ok=True)
        before = self.events("held")
        goal = self.goal("hold")
        self.wait(lambda: self.events("held") > before)
        return goal

    def release(self):
        (self.folder / "released").touch()

    def diagnosis(self, part, containing):
        def status():
            found = self.health.get(part)
            return found if found and containing in found.message else None

        self.health.pop(part, None)
        return self.wait(status)

    def figures(self, part):
        return {each.key: each.value for each in self.diagnosis(part, "").values}

    def ask(self, kind, name, **fields):
        """Call one of the captioner's standard services."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, f"captioner/{name}")
        return self.call(self._clients[name], kind.Request(**fields))

    def set(self, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.ask(SetParameters, "set_parameters", parameters=[parameter]).results[0]

    def get(self, name):
        [value] = self.ask(GetParameters, "get_parameters", names=[name]).values
        return parameter_value_to_python(value)

    def transition(self, label="", number=0):
        transition = ChangeState.Request().transition
        transition.label, transition.id = label, number
        return self.ask(ChangeState, "change_state", transition=transition).success

    def state(self):
        return self.ask(GetState, "get_state").current_state.label
