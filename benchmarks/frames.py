"""Time decoding and sampling; with a data folder, also count the mistakes of `Frame.check`."""

import argparse
import io
import math
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

import quic_ros
from quic_ros.errors import FrameError
from quic_ros.frames import Frame, Pixels, decode_compressed, decode_raw, redraw
from quic_ros.sphere import PRESETS, View
from quic_ros.sphere.bearings import Rotation

RINGS = [
    (8, 0, 80),
    (12, -10, 50),
    (5, -55, 70),
    (4, 50, 90),
    (1, -90, 90),
]  # count, elevation, fov
RANDOM = np.random.default_rng(0)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def one_frame(source: Frame) -> list[float]:
    frame, yaw = Frame(source.pixels, source.camera), RANDOM.uniform(-3, 3)
    layout = [
        View(yaw + math.tau * index / count, math.radians(elevation), math.radians(fov))
        for count, elevation, fov in RINGS
        for index in range(count)
    ]
    close = [View(*RANDOM.uniform((-3, -1, 0.9), (3, 1, 1.5))) for _ in range(3)]
    return [
        milliseconds(frame.check),
        milliseconds(lambda: frame.views(layout, 224)),
        milliseconds(lambda: frame.views(close, 512)),
        milliseconds(lambda: frame.overview(512, yaw)),
    ]


def time_frames() -> None:
    sample = Frame.open(Path(quic_ros.__file__).parent / "samples" / "courtyard.jpg")
    print("| Frame | Check | 30 views, 224 px | 3 views, 512 px | Overview |\n" + "|---" * 5 + "|")
    for camera, width, height in [
        ("equirectangular", 1024, 512),
        ("equirectangular", 3840, 1920),
        ("insta360", 3840, 1920),
        ("fisheye_up", 1440, 1440),
    ]:
        frame = redraw(sample, camera, width, height)
        medians = np.median([one_frame(frame) for _ in range(15)], axis=0)
        print(f"| `{camera}` {width}x{height} |", *(f"{ms:.1f} ms |" for ms in medians))

    pixels, jpeg = sample.panorama(3840, 1920), io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=90)
    for name, decode in {
        "bgr8": lambda: decode_raw(pixels.data, "bgr8", 3840, 1920, 3 * 3840),
        "JPEG": lambda: decode_compressed(jpeg.getvalue(), "jpeg"),
    }.items():
        median = statistics.median(milliseconds(decode) for _ in range(9))
        print(f"Decoding 3840x1920 {name}: {median:.1f} ms")


def panoramas(data: Path) -> Iterator[Pixels]:
    for pattern in ("panoramas*/*.jpg", "quic360/indoor/**/*.jpg", "fisheye/*stitched.jpg"):
        yield from (Frame.open(path).pixels for path in sorted(data.glob(pattern)))
    for path in data.glob("video/equirect*"):
        with av.open(str(path)) as video:
            frames = enumerate(video.decode(video=0))
            yield from (np.array(frame.to_image()) for index, frame in frames if index % 25 == 0)


def cases(data: Path) -> Iterator[tuple[str, Frame]]:
    for pixels in panoramas(data):
        yield "pass: panorama", Frame(pixels)
        small = np.asarray(cv2.resize(pixels, (512, 256), interpolation=cv2.INTER_AREA), np.uint8)
        for shift in RANDOM.integers(512, size=8):
            yield "pass: panorama, turned", Frame(np.roll(small, shift, axis=1))
        tilted = replace(PRESETS["equirectangular"], mounting=Rotation(*RANDOM.uniform(-3, 3, 3)))
        yield "pass: panorama, tilted", Frame(redraw(Frame(small), tilted, 512, 256).pixels)
        patched = small.copy()
        patched[: RANDOM.integers(64)] = patched[-RANDOM.integers(8, 86) :] = 0
        yield "pass: panorama, black poles", Frame(patched)
        yield "pass: panorama, an eighth as bright", Frame(small // 8)
        yield "refuse: panorama as dual_fisheye", Frame(small, "dual_fisheye")
        yield "refuse: panorama as pinhole", Frame(small, "pinhole")
        for camera, size in [("insta360", (512, 256)), ("fisheye_up", (256, 256))]:
            drawn = redraw(Frame(small), camera, *size)
            yield "pass: redrawn fisheye", drawn
            yield "refuse: redrawn fisheye as equirectangular", Frame(drawn.pixels)
    for path in sorted(data.glob("fisheye/*.jpg")):
        if "stitched" not in path.name:
            own = "theta_s" if "theta" in path.name else "dual_fisheye"
            yield "pass: fisheye", Frame.open(path, "fisheye" if "single" in path.name else own)
            yield "refuse: fisheye as equirectangular", Frame.open(path)
    for path in sorted(data.glob("coco/**/*.jpg")):
        photo = Frame.open(path, "pinhole")
        yield "pass: photograph", photo
        yield "refuse: photograph as equirectangular", Frame(photo.pixels)
        yield "refuse: photograph as fisheye", Frame(photo.pixels, "fisheye")
        rows = min(photo.height, photo.width // 2)
        crop = photo.pixels[(photo.height - rows) // 2 :][:rows, : 2 * rows]
        yield "refuse: 2:1 photograph as equirectangular", Frame(crop)


def count_refusals(data: Path) -> None:
    seen, refused = Counter[str](), Counter[str]()
    for kind, frame in cases(data):
        seen[kind] += 1
        try:
            frame.check()
        except FrameError:
            refused[kind] += 1
    for kind in sorted(seen):
        print(f"Should {kind}: refused {refused[kind]} of {seen[kind]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the benchmark data folder")
    arguments = parser.parse_args()
    time_frames()
    if arguments.data:
        count_refusals(arguments.data)
