"""Show what the captioner sees through a camera setting, to check it by eye."""

import argparse
import sys
from pathlib import Path

from quic_ros.cli import flags
from quic_ros.errors import FrameError, QuicError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path, help="one frame, as the camera gives it")
    flags.add_camera(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .png or .jpg")


def run(args: argparse.Namespace) -> int:
    from PIL import Image

    from quic_ros.frames import Frame
    from quic_ros.frames.preview import preview

    frame = Frame.open(args.image, args.camera)
    if args.out.exists() and args.out.samefile(args.image):
        raise QuicError(f"The preview would overwrite {args.image}. Give --out another name.")
    try:
        frame.check()
    except FrameError as error:  # A wrong setting is just what a preview should show.
        print(f"The captioner would refuse this frame. {error}", file=sys.stderr)
    try:
        Image.fromarray(preview(frame)).save(args.out)
    except (OSError, ValueError) as error:
        raise QuicError(f"Cannot write {args.out}: {error}.") from error
    print(f"Wrote {args.out}")
    return 0
