"""Virtual environments with the real `bpy`. Each Blender release is built for one Python."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".venvs"
BLENDERS = {"4.5": "3.11", "5": "3.13"}
LIBRARIES = "libx11-6 libxi6 libxrender1 libxfixes3 libxxf86vm1 libxkbcommon0 libsm6 libgl1 libegl1"


def environment(name: str | None) -> Path:
    """The Python of an environment: for a key of `BLENDERS`, for "lint", or with None for any Blender."""
    chosen = name if name in BLENDERS else next((key for key in BLENDERS if _installed(BLENDERS[key])), "4.5")
    name = name or chosen
    # The stubs that mypy reads are kept apart from the real module.
    folder, extras = FOLDER / name, "lint" if name == "lint" else "bpy,test"
    stamp, wanted = (
        folder / "installed",
        hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest(),
    )
    python = _python_in(folder)
    if not (stamp.exists() and python.exists() and stamp.read_text() == wanted):
        print(f"Setting up {folder.relative_to(ROOT)}. The first time, this downloads up to 500 MB.", flush=True)
        base = _installed(BLENDERS[chosen]) or _downloaded(BLENDERS[chosen])
        subprocess.check_call([base, "-m", "venv", "--clear", str(folder)])
        pip(python, "install", "--no-compile", "--editable", f"{ROOT}[{extras}]")  # little of it is ever imported
        if name != "lint":
            _require_bpy(python)
        stamp.write_text(wanted)
    return python


def pip(python: Path | str, *arguments: str) -> None:
    subprocess.check_call([str(python), "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments])


def _python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _installed(version: str) -> str | None:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    commands = [[sys.executable], [f"python{version}"], ["py", f"-{version}"]]
    commands += [[str(path)] for path in sorted(pyenv.glob(f"{version}.*/bin/python"), reverse=True)]
    question = "import sys, ensurepip; print('%d.%d' % sys.version_info[:2], sys.executable)"
    for command in commands:
        if shutil.which(command[0]):
            answer = subprocess.run([*command, "-c", question], capture_output=True, text=True).stdout.strip()
            if answer.startswith(version + " "):
                return answer.partition(" ")[2]
    return None


def _downloaded(version: str) -> str:
    """Have uv fetch a Python into our own folder."""
    print(f"Python {version} is not installed, so it is being fetched.", flush=True)
    subprocess.check_call([sys.executable, "-m", "venv", str(FOLDER / "uv")])
    python = _python_in(FOLDER / "uv")
    pip(python, "install", "uv")
    uv, variables = (
        [str(python), "-m", "uv", "python"],
        {**os.environ, "UV_PYTHON_INSTALL_DIR": str(FOLDER / "python")},
    )
    if subprocess.call([*uv, "install", "--no-bin", version], env=variables):
        sys.exit(f"Could not fetch Python {version}, which this Blender needs. Install it, and run this again.")
    return subprocess.check_output([*uv, "find", "--no-project", version], env=variables, text=True).strip()


def _require_bpy(python: Path) -> None:
    result = subprocess.run([str(python), "-c", "import bpy, os; os._exit(0)"], capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{result.stderr}\nBlender cannot be loaded. On Debian or Ubuntu: sudo apt-get install {LIBRARIES}")
