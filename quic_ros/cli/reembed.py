"""Convert a store to another matcher, from its stored panoramas."""

import argparse
from pathlib import Path

from quic_ros.cli import flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--store", type=Path, required=True, metavar="DIR")
    flags.add_options(parser, "matcher", "runtime")


def run(args: argparse.Namespace) -> int:
    from quic_ros.memory import Matcher, Writer

    with Writer(args.store) as writer:
        print(f"Frames embedded: {writer.reembed(Matcher.load(args.matcher, args.runtime))}.")
    return 0
