"""Parse the command line and run one command."""

import argparse
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..planners.errors import PlanError

NO_BPY = (
    "waypose: cannot load Blender ({}).\n"
    "Install Waypose with its extra, as `waypose[bpy]`, on Python 3.11 for Blender 4.5 or 3.13 for Blender 5."
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("waypose", description="Planned character animation for Blender.")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "Plan reaches into a bookcase, and write waypose-demo.blend and waypose-demo.png."
    demo = commands.add_parser("demo", help=about, description=about)
    demo.add_argument("--output", type=Path, default=Path(), metavar="FOLDER", help="where to write (default: here)")
    demo.add_argument("--seed", type=int, default=0, help="another number gives other motion")
    demo.add_argument("--samples", type=int, default=12, help="per pixel of the picture (default: 12)")
    return parser


def main(arguments: Sequence[str]) -> int:
    """Gives the exit code: 0 for success, 1 for a refusal or a failure, and 2 for wrong usage."""
    try:
        options = _parser().parse_args(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        from .demo import write_demo
    except ImportError as error:
        print(NO_BPY.format(error), file=sys.stderr)
        return 1
    try:
        write_demo(options.output, options.seed, options.samples)
    except (PlanError, OSError) as error:
        print(f"waypose: {error}", file=sys.stderr)
        return 1
    return 0


def run() -> NoReturn:
    """The entry point. It skips Python's shutdown, in which the `bpy` module can hang."""
    try:
        code = main(sys.argv[1:])
    except (Exception, KeyboardInterrupt):
        traceback.print_exc()
        code = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
