"""A robot that records what it sees, in rooms whose contents are known."""

import subprocess
import sys
import threading
from contextlib import contextmanager

from quic_ros import srv
from test.memory.toy import room
from test.nodes.harness import DEEP, LOADING_TIME, Robot, raw

PROGRAM = [sys.executable, "-m", "test.nodes.colourful"]
SEEING = {"method": "check", "context": "none", "keyframe_period": 0.2, "keyframe_share": 1.0}


def view(frame_id="", second=0, **things):
    message = raw(room(**things), frame_id)
    message.header.stamp.sec = second
    return message


class Explorer(Robot):
    def __init__(self, folder):
        super().__init__(folder)
        self.store = folder / "store"
        self.finder = self.node.create_client(srv.Search, "search", qos_profile=DEEP)

    def run(self, name, parameters, arguments=()) -> subprocess.Popen:
        with (self.folder / "log").open("ab") as log:
            return self.start([*PROGRAM, str(self.folder), name], parameters, arguments, log)

    def see(self, parameters):
        self.captioner = self.run("captioner", parameters | SEEING)
        self.ready("models", LOADING_TIME)
        return self.connect()

    def remember(self, **parameters):
        return self.run("search", {"store": str(self.store), "reserve_gigabytes": 0.0} | parameters)

    def search(self, phrase="", **fields):
        return self.call(self.finder, srv.Search.Request(phrase=phrase, **fields))

    def find(self, phrase, until=lambda match: True, **fields):
        """The first confident match, once there is one as awaited."""

        def found():
            matches = self.search(phrase, **fields).matches
            return next((match for match in matches if match.confident and until(match)), None)

        return self.wait(found)

    def count(self, part, name):
        return int(self.figures(part)[name])

    @contextmanager
    def flag(self, name):
        (self.folder / name).touch()
        try:
            yield
        finally:
            (self.folder / name).unlink()

    @contextmanager
    def hearing(self, kind, topic):
        heard = []
        subscription = self.node.create_subscription(kind, topic, heard.append, DEEP)
        try:
            yield heard
        finally:
            gone = threading.Event()  # The executor may be about to read from it.
            self._executor.create_task(
                lambda: (self.node.destroy_subscription(subscription), gone.set())
            )
            gone.wait()
