"""Erase the frames of a time range from a store, for good."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--store", type=Path, required=True, metavar="DIR")
    add("--since", required=True, metavar="TIME", help="Such as 2026-03-01T14:30 or 2h; 0 for all.")
    add("--until", required=True, metavar="TIME", help="Such as now. Both ends are included.")


def run(args: argparse.Namespace) -> int:
    from quic_ros.memory import Writer, times

    since, until = times.parse(args.since), times.parse(args.until, end=True)
    with Writer(args.store) as writer:
        print(f"Frames forgotten: {writer.forget(since, until)}.")
    return 0
