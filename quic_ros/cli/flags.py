"""Flags that several commands share."""

import argparse
from dataclasses import fields

from quic_ros.captioning.options import Options


def add_options(parser: argparse.ArgumentParser, *names: str, of: type = Options) -> None:
    """A flag for each named field of a dataclass of options, or for all."""
    for option in fields(of):
        if option.name in names or not names:
            default = " Default: %(default)s." if option.default else ""
            parser.add_argument(
                f"--{option.name}",
                type=type(option.default),
                default=option.default,
                choices=option.metadata.get("choices"),
                help=option.metadata["description"] + default,
            )


def read_options(args: argparse.Namespace) -> Options:
    return Options(**{f.name: getattr(args, f.name) for f in fields(Options) if f.name in args})


def add_camera(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--camera",
        default="equirectangular",
        metavar="PRESET|FILE",
        help="What took the pictures. Default: %(default)s.",
    )
