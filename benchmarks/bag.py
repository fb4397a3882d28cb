"""Make a bag of the walk in DATA/video, with made-up odometry; then index it and search it.

python -m benchmarks.bag DATA SHEET.jpg
"""

import argparse
import tempfile
import time
from pathlib import Path

from quic_ros.cli.main import main as quic
from quic_ros.frames import recording
from test.memory.recordings import write_bag

PHRASES = ("prison cell bars", "a person", "a window", "a giraffe")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sheet")
    args = parser.parse_args()
    samples = recording.thinned(recording.video(next(args.data.glob("video/equirect*"))), 1)
    pictures = [sample.decode() for sample in samples]
    with tempfile.TemporaryDirectory() as folder:
        bag = write_bag(Path(folder) / "walk", pictures, poses="tf")
        for command in (["index", str(bag)],) * 2 + (["search", *PHRASES, "--sheet", args.sheet],):
            start = time.perf_counter()
            quic([*command, "--store", f"{folder}/store"])
            print(
                f"quic {command[0]} of {len(pictures)} frames: {time.perf_counter() - start:.1f} s"
            )


if __name__ == "__main__":
    main()
