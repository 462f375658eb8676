"""What enabling costs, and how long the first plan takes without and with compiled kernels."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

PROGRAM = """
import os, sys, time, bpy
began = time.perf_counter()
import waypose
waypose.register()
enabled = time.perf_counter() - began
import scenes
scenes.new_file()
armature = scenes.character(sys.argv[1] or None)
scenes.floor(), scenes.bookcase()
began = time.perf_counter()
waypose.api.reach(armature, scenes.SHELF)
print(f"RESULT enabling {enabled:.3f} s, first plan {time.perf_counter() - began:.1f} s", flush=True)
os._exit(0)
"""


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"WAYPOSE_CACHE": cache, "PYTHONPATH": os.pathsep.join(sys.path)}
        # As after installing a zip, the first run has no bytecode, and leaves it for the later ones.
        variables |= {"PYTHONPYCACHEPREFIX": f"{cache}/bytecode", "PYTHONDONTWRITEBYTECODE": ""}
        for label in ("very first run", *["later run"] * 3):
            output = subprocess.check_output([sys.executable, "-c", PROGRAM, str(rig or "")], env=variables, text=True)
            yield f"{label}: {output.partition('RESULT ')[2].strip()}; says that it compiles: {'Compiling' in output}"
