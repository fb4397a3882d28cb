"""Ask about two sample panoramas, and search them, through real nodes. This is `make demo`.

Arguments go to the captioner, as in: python -m quic_ros.nodes.demo -p runtime:=torch
With --console, the nodes then keep running behind the operator's page, until Ctrl-C.
"""

import math
import signal
import sys
import tempfile
from pathlib import Path

from rcl_interfaces.srv import GetParameters
from std_msgs.msg import String

from quic_ros.errors import QuicError
from quic_ros.msg import Caption
from quic_ros.nodes.sandbox import Sandbox
from quic_ros.srv import Describe, Search

SAMPLES = Path(__file__).parents[1] / "samples"
QUESTIONS = (("interior", "Furniture"), ("interior", "Cars"), ("city", "Buildings"))
PHRASES = ("Where did I last see a bed?", "a yellow school bus")
_CONSOLE = """
To look, ask and search in a browser, run this and open the address that it prints:
  .venv/bin/python -m quic_ros.nodes.demo --console
On a robot: ros2 launch quic_ros captioner.launch.py image:=TOPIC search:=true console:=true"""


def demonstrate(sandbox: Sandbox, store: str, arguments: list[str]) -> None:
    sentences: list[String] = []
    sandbox.node.create_subscription(String, "caption_text", sentences.append, 10)
    cameras = list(dict(QUESTIONS))
    for camera in cameras:
        names = ["-r", f"__node:={camera}_player", "-r", f"image:={camera}/image"]
        sandbox.start("player", {"files": [str(SAMPLES / f"{camera}.jpg")], "rate": 2.0}, names)
    sandbox.start(
        "captioner", {"cameras": cameras, "stale_after": 30.0, "keyframe_period": 60.0}, arguments
    )

    for part in ("models", *(f"camera {camera}" for camera in cameras)):
        sandbox.ready(part, math.inf)
    recording = _record(sandbox, store)

    client = sandbox.node.create_client(Describe, "describe")
    for camera, query in QUESTIONS:
        request = Describe.Request(camera=camera, queries=[query])
        [answer] = sandbox.call(client, request, timeout=600).captions
        if answer.status != Caption.OK:
            raise QuicError(answer.reason)
        sentence = sandbox.wait(lambda: sentences).pop()
        print(f"\n{SAMPLES / camera}.jpg, asked {query!r}:\n  {sentence.data}")
        print(f"  ({_figures(answer)})", flush=True)
    if recording:
        _search(sandbox)
    else:
        print("\nThe paper's method embeds nothing, so there is nothing to search.")


def _record(sandbox: Sandbox, store: str) -> bool:
    """Start the search node with the captioner's matcher, if that has one."""
    client = sandbox.node.create_client(GetParameters, "captioner/get_parameters")
    values = sandbox.call(client, GetParameters.Request(names=["method", "matcher", "runtime"]))
    method, matcher, runtime = (value.string_value for value in values.values)
    if method == "paper":
        return False
    sandbox.start(
        "search", {"store": store, "matcher": matcher, "runtime": runtime}, ["--log-level", "error"]
    )
    for part in ("search", "recording"):
        sandbox.ready(part, math.inf)
    return True


def _search(sandbox: Sandbox) -> None:
    def stored() -> bool:
        sandbox.ready("recording")
        counts = {each.key: each.value for each in sandbox.health["recording"].values}
        return int(counts["stored"]) >= len(dict(QUESTIONS))

    sandbox.wait(stored, 600)
    client = sandbox.node.create_client(Search, "search")
    for phrase in PHRASES:
        answer = sandbox.call(client, Search.Request(phrase=phrase, k=1), timeout=600)
        if answer.status != Search.Response.OK:
            raise QuicError(answer.reason)
        print(f"\nSearching what was seen for {phrase!r}:")
        if answer.found:
            [match] = answer.matches
            print(f"  In {match.camera}.jpg, {match.direction} (probability {match.score:.2f}).")
        else:
            print("  No confident match.")


def _figures(answer: Caption) -> str:
    figures = [f"{answer.latency:.2f} s"]
    if not math.isnan(answer.confidence):
        figures.append(f"in view with probability {answer.confidence:.2f}")
    if not math.isnan(answer.yaw):
        figures.append(f"yaw {math.degrees(answer.yaw):+.0f}°")
    return ", ".join(figures)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory() as store, Sandbox() as sandbox:
            demonstrate(sandbox, store, [word for word in sys.argv[1:] if word != "--console"])
            if "--console" in sys.argv:
                sandbox.start("console")
                sandbox.wait(lambda: None, math.inf)
        print(_CONSOLE)
    except QuicError as error:
        print(f"The demo failed. {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
