"""Install an extension zip into a scratch Blender, and run a script there: `try_zip.py ZIP SCRIPT [ARGUMENTS]`.

Run it with a Python that has `bpy`. The checkout and that Python's own scipy and numba are hidden from the script,
so that it works only if the zip is complete.
"""

import os
import runpy
import subprocess
import sys
import sysconfig
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

BLENDERS_OWN = (
    "bpy",
    "numpy",
    "requests",
    "urllib3",
    "idna",
    "certifi",
    "charset_normalizer",
    "zstandard",
    "attr",
    "cattr",
    "typing_ext",
)


def inside(archive: str, script: str) -> None:
    import bpy

    installed = bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    if installed != {"FINISHED"}:
        raise RuntimeError(f"Blender did not install {archive}")
    cache = import_module("bl_ext.user_default.waypose.planners.cache")
    if cache.VARIABLE not in os.environ and not cache.root().is_relative_to(os.environ["BLENDER_USER_RESOURCES"]):
        raise RuntimeError(f"Once enabled, the extension keeps its cache outside its own folder, in {cache.root()}")
    sys.argv = ["blender", "--", *sys.argv[4:]]
    runpy.run_path(script, run_name="__main__")


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        packages, user = Path(scratch, "packages"), Path(scratch, "user")
        packages.mkdir(), user.mkdir()
        for path in Path(sysconfig.get_path("purelib")).iterdir():
            if path.name.startswith(BLENDERS_OWN):
                (packages / path.name).symlink_to(path)
        variables = os.environ | {"BLENDER_USER_RESOURCES": str(user), "PYTHONPATH": str(packages)}
        return subprocess.call([sys.executable, "-S", "-P", __file__, "--inside", *sys.argv[1:]], env=variables)


if __name__ == "__main__":
    if sys.argv[1] != "--inside":
        sys.exit(main())
    code = 0
    try:
        inside(*sys.argv[2:4])
    except BaseException:
        traceback.print_exc()
        code = 1
    sys.stdout.flush()
    os._exit(code)  # bpy can hang while Python shuts down
