"""Add pictures, folders, videos and bags to a store, for `quic search`."""

import argparse
import math
from dataclasses import replace
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from quic_ros.captioning import Captioner, Query
from quic_ros.cli import flags
from quic_ros.errors import QuicError
from quic_ros.sphere import Camera


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH")
    add("--store", type=Path, required=True, metavar="DIR", help="Made if it is not there.")
    flags.add_camera(parser)
    add(
        "--every",
        type=float,
        default=1.0,
        metavar="SECONDS",
        help="How often to look at a video or a bag. Default: %(default)s.",
    )
    add("--topic", action="append", default=[], help="An image topic of a bag; by default, all.")
    add("--pose", default="", metavar="TOPIC|FRAME", help="A pose topic, or the robot's TF frame.")
    add("--caption", action="store_true", help="Store a general caption with each frame.")
    add("-q", "--query", action="append", default=[], help="Store this query's caption too.")
    flags.add_options(parser)


def run(args: argparse.Namespace) -> int:
    from quic_ros.context.visual import VisualContext
    from quic_ros.memory import Matcher, Writer
    from quic_ros.memory.indexer import Indexer, recordings

    # Refuse what can be refused before the models load.
    options, camera = flags.read_options(args), Camera.load(args.camera)
    queries = [Query.parse(text).text for text in [""] * args.caption + args.query]
    if not 0 < args.every < math.inf:
        raise QuicError(f"--every is {args.every}; give more than 0 seconds.")
    if not (paths := recordings(args.paths)):
        raise QuicError(f"There is no picture, video or bag in {', '.join(map(str, args.paths))}.")

    captioner = Captioner.load(replace(options, context="none")) if queries else None
    if captioner and captioner.checker:
        matcher = Matcher.of(captioner.checker.matcher, options.matcher)
    else:
        matcher = Matcher.load(options.matcher, options.runtime)
    with Writer(args.store, matcher.identity) as writer, logging_redirect_tqdm():
        context = VisualContext.load(options.context_sources, matcher.model)
        indexer = Indexer(writer, matcher, context, camera, args.every, args.topic, args.pose)
        if captioner:
            indexer.queries = queries
            indexer.describe = lambda frame, asked: (
                answer.text for answer in captioner.look(frame).describe_all(asked) if answer.found
            )
        tally = indexer.index(paths)
    counts = {
        "Frames added": tally.added,
        "Frames captioned": tally.captioned,
        "Recordings read before": tally.known,
        "Recordings skipped, wholly or in part": len(tally.failed),
    }
    print(" ".join(f"{what}: {n}." for what, n in counts.items() if n or what == "Frames added"))
    return int(bool(tally.failed))
