"""Frames delivered, idle CPU and ROS's share of a query, with real nodes on one host.

python benchmarks/transport.py [--model NAME|PATH] [--method paper] [--seconds 10]

Overhead is a service call's round trip, less the same call on the library in this process.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from PIL import Image

from quic_ros import srv
from quic_ros.captioning import Captioner, Options
from quic_ros.frames import Frame
from quic_ros.nodes.demo import SAMPLES
from quic_ros.nodes.sandbox import Sandbox

PROFILE = {"FASTRTPS_DEFAULT_PROFILES_FILE": str(Path(__file__).parents[1] / "config/fastdds.xml")}
CAMERAS = {  # the player's parameters and environment
    "raw, 10 Hz, reliable": ({"rate": 10.0}, {}),
    "JPEG, 30 Hz, reliable": ({"rate": 30.0, "jpeg": True}, {}),
    "raw, 10 Hz, best effort": ({"rate": 10.0, "reliable": False}, {}),
    "JPEG, 30 Hz, best effort": ({"rate": 30.0, "jpeg": True, "reliable": False}, {}),
    "raw, 30 Hz, best effort, profile": ({"rate": 30.0, "reliable": False}, PROFILE),
    "JPEG, 30 Hz, best effort, profile": ({"rate": 30.0, "jpeg": True, "reliable": False}, PROFILE),
}


def reading(sandbox: Sandbox, pid: int) -> tuple[float, int, float]:
    """At the next diagnostics: the time, the frames so far, and the captioner's CPU seconds."""
    sandbox.health.pop("camera default", None)
    status = sandbox.wait(lambda: sandbox.health.get("camera default"))
    frames = next(int(each.value) for each in status.values if each.key == "frames")
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return time.monotonic(), frames, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def watch(sandbox: Sandbox, pid: int, seconds: int, name: str, rate: float) -> None:
    time.sleep(3)
    before = reading(sandbox, pid)
    time.sleep(seconds - 0.5)
    elapsed, frames, cpu = (b - a for a, b in zip(before, reading(sandbox, pid), strict=True))
    delivered = f"{frames:.0f} of {rate * elapsed:.0f}"
    print(f"| {name} | {delivered} | {cpu / elapsed:.1%} |", flush=True)


def median_ms(call: Callable[[], object], repeats: int = 50) -> float:
    times = []
    for _ in range(repeats + 1):
        time.sleep(0.037)  # out of step with the camera
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def round_trip_ms(sandbox: Sandbox) -> float:
    client = sandbox.node.create_client(srv.Describe, "describe")
    sandbox.wait(client.service_is_ready)

    def call() -> None:
        [caption] = client.call(srv.Describe.Request(queries=["Furniture"])).captions
        if caption.status != caption.OK:
            raise SystemExit(caption.reason)

    return median_ms(call)


def stop(player: subprocess.Popen[bytes]) -> None:
    player.terminate()
    player.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=Options.model)
    parser.add_argument("--method", default=Options.method)
    parser.add_argument("--seconds", type=int, default=10)
    args = parser.parse_args()
    models = {"model": args.model, "method": args.method}
    with tempfile.TemporaryDirectory() as folder, Sandbox() as sandbox:
        picture = f"{folder}/large.png"
        Image.open(SAMPLES / "interior.jpg").resize((3840, 1920)).save(picture, compress_level=1)
        pid = sandbox.start("captioner", models, ["--log-level", "fatal"]).pid
        sandbox.ready("models", 3600)
        print("| 3840x1920 camera | Frames | Idle CPU, of one core |\n|---|---|---|")
        watch(sandbox, pid, args.seconds, "none", 0)
        trips = {}
        for name, (parameters, environment) in CAMERAS.items():
            with patch.dict(os.environ, environment):
                player = sandbox.start("player", {"files": [picture], **parameters})
            sandbox.wait(lambda: sandbox.node.count_publishers(f"{sandbox.namespace}/image"))
            watch(sandbox, pid, args.seconds, name, parameters["rate"])
            if name.endswith("reliable"):
                trips[name] = round_trip_ms(sandbox)
            stop(player)
        scene = Captioner.load(Options(**models)).look(Frame.open(picture))
        alone = median_ms(lambda: scene.describe("Furniture"))
    print(f"\nThe library alone: {alone:.1f} ms for a repeated query.")
    for name, trip in trips.items():
        print(f"Overhead with {name}: {trip - alone:.1f} ms.")


if __name__ == "__main__":
    main()
