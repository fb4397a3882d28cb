"""Nodes as child processes on a private, loopback ROS domain, and a node to talk to them."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import IO, Any, TypeVar

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.client import Client
from rclpy.executors import SingleThreadedExecutor
from rclpy.task import Future

from quic_ros.errors import QuicError

T = TypeVar("T")

_DOMAINS = range(215, 233)  # valid on Linux, and seldom chosen by people


def stay_on_loopback() -> None:
    """Keep this process's next ROS context, and its children's, away from any robot."""
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    os.environ["ROS_DOMAIN_ID"] = str(random.SystemRandom().choice(_DOMAINS))
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if not find_spec("rclpy.event_handler"):  # Humble; later releases warn about this one.
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


class Sandbox:
    """Its node spins on a thread. Leaving the `with` block stops every child."""

    def __init__(self) -> None:
        stay_on_loopback()
        self.namespace = f"/sandbox_{os.urandom(4).hex()}"
        self.children: list[subprocess.Popen[bytes]] = []
        self.health: dict[str, DiagnosticStatus] = {}  # the children's newest, by part
        self._context = rclpy.Context()
        self._context.init(args=[])
        self.node = rclpy.create_node("client", namespace=self.namespace, context=self._context)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note_health, 10)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._open = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        for child in self.children:
            child.send_signal(signal.SIGINT)
        for child in self.children:
            try:
                child.wait(10)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
        self._open = False
        self._executor.wake()
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def start(
        self,
        program: str | Sequence[str],
        parameters: Mapping[str, object] | None = None,
        arguments: Sequence[str] = (),
        log: IO[bytes] | None = None,
    ) -> subprocess.Popen[bytes]:
        """Run one of our nodes by name, or a command. `arguments` follow --ros-args."""
        if isinstance(program, str):
            program = [sys.executable, "-m", f"quic_ros.nodes.{program}"]
        command = [*program, "--ros-args", "-r", f"__ns:={self.namespace}"]
        for name, value in (parameters or {}).items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        self.children.append(subprocess.Popen([*command, *arguments], stdout=log, stderr=log))
        return self.children[-1]

    def wait(self, condition: Callable[[], T | None], timeout: float = 30) -> T:
        """The condition's first true value. Raises QuicError if a child fails meanwhile."""
        end = time.monotonic() + timeout
        while not (value := condition()):
            if failed := [child for child in self.children if child.poll()]:
                raise QuicError(f"A node ended with status {failed[0].returncode}.")
            if time.monotonic() > end:
                raise QuicError(f"The nodes did not respond within {timeout:g} s.")
            time.sleep(0.005)
        return value

    def ready(self, part: str, timeout: float = 30) -> None:
        """Wait until a part of a node stops warning, and raise QuicError if it has failed."""
        waiting = DiagnosticStatus(level=DiagnosticStatus.WARN)
        self.wait(lambda: self.health.get(part, waiting).level != waiting.level, timeout)
        if self.health[part].level != DiagnosticStatus.OK:
            raise QuicError(self.health[part].message)

    def result(self, future: Future, timeout: float = 30) -> Any:  # noqa: ANN401
        self.wait(future.done, timeout)
        return future.result()

    def call(self, client: Client, request: object, timeout: float = 30) -> Any:  # noqa: ANN401
        self.wait(client.service_is_ready, timeout)
        return self.result(client.call_async(request), timeout)

    def _note_health(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if status.name.startswith(self.namespace):
                self.health[status.name.partition(": ")[2]] = status

    def _spin(self) -> None:
        while self._open:
            self._executor.spin_once(1.0)
