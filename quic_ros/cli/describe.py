"""Answer queries about pictures."""

import argparse
import json
import math
import sys
from pathlib import Path

from PIL import Image

from quic_ros.captioning import Caption, Captioner, Query
from quic_ros.captioning.plot import annotate
from quic_ros.cli import flags
from quic_ros.errors import FrameError, QuicError
from quic_ros.frames import Frame
from quic_ros.sphere import Camera, Sector


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument(
        "-q", "--query", action="append", default=[], help="A topic, a thing or a question."
    )
    parser.add_argument("--survey", action="store_true", help="Describe every topic present.")
    parser.add_argument(
        "--sector",
        nargs=2,
        type=float,
        metavar=("YAW", "WIDTH"),
        help="Look only there. In degrees; yaw grows to the left.",
    )
    flags.add_camera(parser)
    parser.add_argument("--json", action="store_true", help="Print one JSON object a line.")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="Draw the answers on one picture."
    )
    flags.add_options(parser)


def run(args: argparse.Namespace) -> int:
    # Refuse what can be refused before the models load.
    queries = [Query.parse(text).text for text in args.query or [""] * (not args.survey)]
    camera = Camera.load(args.camera)
    sector = args.sector and Sector(*map(math.radians, args.sector))
    if args.plot:
        _check_plot(args.plot, args.images)

    captioner, failed = None, False
    for image in args.images:
        try:
            frame = Frame.open(image, camera)
            captioner = captioner or Captioner.load(flags.read_options(args))
            scene = captioner.look(frame)
        except FrameError as error:
            named = Path(image).name in str(error)
            print(f"quic: {error}" if named else f"quic: {image}: {error}", file=sys.stderr)
            failed = True
            continue
        captions = scene.describe_all(queries, sector)
        captions += scene.survey(sector) if args.survey else []
        for caption in captions:
            source = f"{image}: " * (len(args.images) > 1)
            line = f"{source}{caption.query or 'Scene'}: {caption.spoken}"
            print(_as_json(image, caption) if args.json else line, flush=True)
        if args.plot:
            Image.fromarray(annotate(frame, captions)).save(args.plot)
    return int(failed)


def _check_plot(plot: Path, images: list[str]) -> None:
    if len(images) > 1:
        raise QuicError("--plot draws one picture; give one IMAGE.")
    if plot.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise QuicError(f"--plot writes .png, .jpg or .webp, not {plot.name}.")
    if plot.exists() and plot.samefile(images[0]):
        raise QuicError(f"The plot would overwrite {plot}. Give it another name.")


def _as_json(image: str, caption: Caption) -> str:
    bearing = caption.bearing
    return json.dumps(
        {
            "image": image,
            "query": caption.query,
            "text": caption.text,
            "found": caption.found,
            "confidence": None if math.isnan(caption.confidence) else caption.confidence,
            "yaw": bearing and bearing.yaw,
            "elevation": bearing and bearing.elevation,
            "regions": [
                {
                    "yaw": r.bearing.yaw,
                    "elevation": r.bearing.elevation,
                    "size": r.size,
                    "score": r.score,
                }
                for r in caption.regions
            ],
        }
    )
