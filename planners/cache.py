"""Where compiled kernels are kept between runs.

Numba's own cache writes beside the source, breaks when one source is imported under two package names, and
misses changes in a callee's file. A user folder named after the package and the kernel sources avoids all three.
"""

import hashlib
import os
import shutil
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

VARIABLE = "WAYPOSE_CACHE"
# Kernels are compiled a group at a time, when first needed. Each part is a function of `warm_up`, and a process.
GROUPS = {"motion": ("geometry", "body"), "crowd": ("routes", "steering"), "rigid": ("geometry", "sweeps", "driving")}
UNUSED_SECONDS = 30 * 24 * 3600  # other Blender versions share the root, so only long-idle folders go

_root: Path | None = None


def use_root(folder: Path) -> None:
    """Keep kernels under this folder. Has effect only before the first kernel is defined."""
    global _root
    _root = folder


def root() -> Path:
    if os.environ.get(VARIABLE):
        return Path(os.environ[VARIABLE])
    if _root is not None:
        return _root
    usual = "Library/Caches" if sys.platform == "darwin" else ".cache"
    base = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME") or Path.home() / usual
    return Path(base) / "waypose"


@cache
def folder() -> Path:
    """The folder for this package name, these kernel sources and this Python. It exists and is writable."""
    from importlib.metadata import version

    here = Path(__file__).parent
    digest = hashlib.sha256(f"{__name__} {here} {sys.version} {version('numba')}".encode())
    sources = {path: path.read_bytes() for path in sorted(here.rglob("*.py"))}
    compiled = [path for path, source in sources.items() if any(m in source for m in (b"@kernel", b"@inner", b"njit"))]
    for path, source in sources.items():  # the tuples that kernels take are defined beside them
        if path in compiled or (b"NamedTuple" in source and any(path.parent == other.parent for other in compiled)):
            digest.update(source + str(path.stat().st_mtime).encode())  # numba also goes by the time
    wanted = root() / f"kernels-{digest.hexdigest()[:16]}"
    try:
        wanted.mkdir(parents=True, exist_ok=True)
        os.utime(wanted)
        for other in wanted.parent.glob("kernels-*"):
            if time.time() - other.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    except OSError:
        return Path(tempfile.mkdtemp(prefix="waypose-"))
    return wanted


def is_filled(group: str = "motion") -> bool:
    return (folder() / f"{group}-complete").exists()


def mark_filled(group: str) -> None:
    (folder() / f"{group}-complete").touch()
