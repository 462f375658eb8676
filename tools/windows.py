"""Run Windows' Python and Blender 4.5 under Wine, with this checkout as `waypose`: `windows.py [PYTHON ARGUMENTS]`.

`dev.py --windows` calls this. The first run installs 2.5 GB under .venvs/windows: Python from conda-forge, and the
Windows wheels of what pyproject.toml lists.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path, PureWindowsPath

from environments import BLENDERS, FOLDER, ROOT, pip

HOME = FOLDER / "windows"
PYTHON, VERSION = HOME / "python", BLENDERS["4.5"]
PROGRAMS = {"wine": "On Debian or Ubuntu: sudo apt-get install wine wine64", "micromamba": "It is conda-forge's client"}
# No dialog may wait for a click, and NumPy needs functions of Microsoft's C library that Wine's own lacks.
LIBRARY_RULES = "winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d;ucrtbase=n,b"


def on_drive(path: Path | str) -> str:
    """Return a path as Wine's programs see it."""
    return str(PureWindowsPath("Z:", Path(path).absolute()))


def install() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [
        *project["dependencies"],
        *extras["bpy"],
        *extras["test"],
        "colorama",
    ]  # pip judges markers by this system
    stamp, digest = HOME / "installed", hashlib.sha256(repr((wanted, ROOT)).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Setting up {HOME.relative_to(ROOT)}. The first time, this takes a few minutes and 2.5 GB.", flush=True)
    shutil.rmtree(HOME, ignore_errors=True)
    create = ["micromamba", "create", "--yes", "--quiet", "--platform=win-64", "--channel=conda-forge"]
    subprocess.check_call([*create, f"--prefix={PYTHON}", f"python={VERSION}"])
    shutil.rmtree(PYTHON / "lib", ignore_errors=True)  # made for Linux, and Wine would take it for Python's Lib
    foreign = ["--platform=win_amd64", f"--python-version={VERSION}", "--only-binary=:all:", "--no-compile"]
    pip(sys.executable, "install", *foreign, f"--target={PYTHON / 'Lib/site-packages'}", *wanted)
    (PYTHON / "Lib/site-packages/waypose").symlink_to(ROOT, target_is_directory=True)
    stamp.write_text(digest)


def run(arguments: list[str]) -> int:
    variables = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "PYTHONPATH")} | {
        "WINEPREFIX": str(HOME / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": LIBRARY_RULES,
        "WINEPATH": ";".join(map(on_drive, (PYTHON, PYTHON / "Library/bin"))),
        "PYTHONPYCACHEPREFIX": on_drive(HOME / "bytecode"),  # apart from that of this system's Python
    }
    variables.pop("WAYPOSE_CACHE", None)  # so that Windows' own place for it is tried
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}  # it takes nothing else
    with subprocess.Popen(["wine", PYTHON / "python.exe", *arguments], env=variables, **pipes) as process:
        process.stdin.close()
        while data := process.stdout.read1():
            sys.stdout.buffer.write(data)
            sys.stdout.flush()
    return process.returncode


if __name__ == "__main__":
    for program, advice in PROGRAMS.items():
        if not shutil.which(program):
            sys.exit(f"Running as on Windows needs `{program}`, which is not installed. {advice}.")
    install()
    sys.exit(run(sys.argv[1:]))
