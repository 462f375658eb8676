#!/usr/bin/env python3
"""Work on Waypose. Each command sets up what it needs under .venvs/, and needs only Python."""

import argparse
import os
import subprocess
import sys

from environments import BLENDERS, FOLDER, ROOT, environment, pip
from zips import PLATFORMS, build_zip


def pytest_options(arguments: list[str], on_windows: bool) -> list[str]:
    """Return the options that go before the user's own, which can therefore override them."""
    options = ["-p", "tools.few_collections"]
    if on_windows:
        return [*options, "-p", "tools.narrow_integers"]
    if any(argument.partition("::")[0].endswith(".py") for argument in arguments):
        return options  # for a file or a test, starting more Blenders would cost about as much as it saves
    # Neighbouring tests share fixtures and fitted bodies, and work stealing keeps them on one worker.
    return [*options, "-p", "tools.side_by_side", "--numprocesses=auto", "--dist=worksteal"]


def pytest_variables() -> dict[str, str]:
    """Return the environment variables of a test run."""
    variables = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1", **os.environ}  # idle threads spin
    # The tests start dozens of Pythons, and each would compile SciPy and numba anew where bytecode is not written,
    # as in many containers. So it is written, but only into our own folder.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    variables.setdefault("PYTHONPYCACHEPREFIX", str(FOLDER / "bytecode"))
    return variables


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blender", choices=BLENDERS, help="which bpy to use (default: the first that can run here)")
    parser.add_argument("--windows", action="store_true", help="demo, test or python with Windows' bpy, under Wine")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="plan the sample shot, and write a .blend and a picture into output/")
    commands.add_parser("test", help="run the tests, on all cores unless a file is named; other arguments go to pytest")
    commands.add_parser("lint", help="run ruff and mypy")
    commands.add_parser("bench", help="run the benchmarks, or those named")
    commands.add_parser("python", help="run the environment's Python with the other arguments", add_help=False)
    build = commands.add_parser("build", help="make extension zips in dist/")
    build.add_argument("--platform", choices=PLATFORMS, action="append", help="default: all")
    build.add_argument("--python", action="append", help="of the Blender to install into (default: 3.11 and 3.13)")
    options, rest = parser.parse_known_args()
    if rest and options.command in ("lint", "build"):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if options.windows and (options.command not in ("demo", "test", "python") or options.blender == "5"):
        parser.error("--windows goes with demo, test or python, on Blender 4.5")

    python = str(environment("lint" if options.command == "lint" else "4.5" if options.windows else options.blender))
    start = [python, "tools/windows.py"] if options.windows else [python]
    if options.command == "build":
        for version in options.python or BLENDERS.values():
            for platform in options.platform or [p for p, known in PLATFORMS.items() if known.has(version)]:
                print("Built", build_zip(python, platform, version).relative_to(ROOT))
        return 0
    if options.command == "bench":
        pip(python, "install", "--editable", f"{ROOT}[bpy,bench]")
    if options.command == "lint":
        # mypy needs the package to be in a folder of its own name.
        (ROOT / ".links").mkdir(exist_ok=True)
        if not (ROOT / ".links/waypose").is_symlink():
            (ROOT / ".links/waypose").symlink_to("..", target_is_directory=True)
    steps = {
        "demo": [["-m", "waypose.cli", "demo", "--output", "output", *rest]],
        "test": [["-m", "pytest", *pytest_options(rest, options.windows), *rest]],
        "lint": [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]],
        "bench": [["benchmarks/run.py", *rest]],
        "python": [rest],
    }
    variables = pytest_variables() if options.command == "test" else None
    return max(subprocess.call([*start, *step], cwd=ROOT, env=variables) for step in steps[options.command])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"This failed: {' '.join(map(str, error.cmd))}")
