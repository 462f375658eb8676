"""Build extension zips. The wheels are large, so there is one zip for each platform and Python."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from environments import ROOT, pip

SOURCES = ("__init__.py", "api.py", "LICENSE", "addon", "cli", "operators", "planners", "shots", "ui")
# By Python: the numpy that Blender ships, which the wheels must accept, and the Blender versions.
TARGETS = {"3.11": ("==1.26.4", "4.5.0", "5.1.0"), "3.13": ("==2.3.4", "5.1.0", None)}
OTHER_TARGET = ("", "5.1.0", None)  # a Linux distribution's own Blender may have a newer Python
WHEELS = ("scipy>=1.15", "numba>=0.62,<0.69", "threadpoolctl>=3.5", "tomli-w>=1", "tqdm>=4.60")


class Platform(NamedTuple):
    tags: tuple[str, ...]
    pythons: tuple[str, ...] = ()  # if Blender and numba exist for only these

    def has(self, python: str) -> bool:
        return not self.pythons or python in self.pythons


PLATFORMS = {
    "linux-x64": Platform(("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64")),
    "windows-x64": Platform(("win_amd64",)),
    "windows-arm64": Platform(("win_arm64",), ("3.13",)),
    "macos-arm64": Platform(("macosx_12_0_arm64",)),
    "macos-x64": Platform(("macosx_11_0_x86_64",), ("3.11",)),
}


def build_zip(python: str, platform: str, version: str) -> Path:
    """Build and validate with Blender's own tool, which `python` has as part of `bpy`."""
    numpy, oldest, too_new = TARGETS.get(version, OTHER_TARGET)
    manifest = (ROOT / "blender_manifest.toml").read_text().partition("\n#")[0]
    release = re.search(r'^version = "(.*)"', manifest, re.MULTILINE)[1]
    blender = f"blender-{oldest[:-2]}" if version in TARGETS else f"python-{version}"
    output = ROOT / "dist" / f"waypose-{release}-{blender}-{platform}.zip"
    output.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        stage = Path(scratch)
        for name in SOURCES:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, stage / name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, stage)
        wanted = [f"--platform={tag}" for tag in PLATFORMS[platform].tags]
        wanted += ["--only-binary=:all:", f"--python-version={version}", f"--dest={stage / 'wheels'}"]
        pip(python, "download", *wanted, *WHEELS, f"numpy{numpy}")
        for wheel in stage.glob("wheels/numpy-*"):  # all extensions share their wheels, so ours would replace Blender's
            wheel.unlink()
        fields = {
            "platforms": [platform],
            "wheels": sorted(f"./wheels/{path.name}" for path in stage.glob("wheels/*")),
        }
        fields |= {"blender_version_max": too_new} if too_new else {}
        manifest = re.sub(r"(?m)^blender_version_min = .*", f'blender_version_min = "{oldest}"', manifest)
        added = "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
        (stage / "blender_manifest.toml").write_text(added + manifest)  # at the end they would be in its last table
        _blender_ext(python, "build", f"--source-dir={stage}", f"--output-filepath={output}")
    _blender_ext(python, "validate", str(output))
    return output


def _blender_ext(python: str, *arguments: str) -> None:
    tool = next(Path(python).parents[1].glob("**/bl_pkg/cli/blender_ext.py"))
    result = subprocess.run([python, str(tool), *arguments], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)
