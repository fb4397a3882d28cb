"""Ask the captioner about two sample panoramas, through real nodes. This is `make demo`.

Arguments go to the captioner, as in: python -m quic_ros.nodes.demo -p runtime:=torch
"""

import math
import signal
import sys
from pathlib import Path

from std_msgs.msg import String

from quic_ros.errors import QuicError
from quic_ros.msg import Caption
from quic_ros.nodes.sandbox import Sandbox
from quic_ros.srv import Describe

SAMPLES = Path(__file__).parents[1] / "samples"
QUESTIONS = (("interior", "Furniture"), ("interior", "Cars"), ("city", "Buildings"))


def demonstrate(sandbox: Sandbox, arguments: list[str]) -> None:
    sentences: list[String] = []
    sandbox.node.create_subscription(String, "caption_text", sentences.append, 10)
    cameras = list(dict(QUESTIONS))
    for camera in cameras:
        names = ["-r", f"__node:={camera}_player", "-r", f"image:={camera}/image"]
        sandbox.start("player", {"files": [str(SAMPLES / f"{camera}.jpg")], "rate": 2.0}, names)
    sandbox.start("captioner", {"cameras": cameras, "stale_after": 30.0}, arguments)

    for part in ("models", *(f"camera {camera}" for camera in cameras)):
        sandbox.ready(part, math.inf)

    client = sandbox.node.create_client(Describe, "describe")
    for camera, query in QUESTIONS:
        request = Describe.Request(camera=camera, queries=[query])
        [answer] = sandbox.call(client, request, timeout=600).captions
        if answer.status != Caption.OK:
            raise QuicError(answer.reason)
        sentence = sandbox.wait(lambda: sentences).pop()
        print(f"\n{SAMPLES / camera}.jpg, asked {query!r}:\n  {sentence.data}")
        print(f"  ({_figures(answer)})", flush=True)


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
        with Sandbox() as sandbox:
            demonstrate(sandbox, sys.argv[1:])
    except QuicError as error:
        print(f"The demo failed. {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
