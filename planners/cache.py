"""Where compiled kernels are kept between runs.

Numba's own cache writes beside the source, breaks when one source is imported under two package names, misses
changes in a callee's file, fails for good on a damaged file, and has paths that Windows finds too long. So the
kernels are kept in a user folder, each in a file with a short name and a checksum.
"""

import hashlib
import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

VARIABLE = "WAYPOSE_CACHE"  # the environment variable that names the cache's root
# Kernels are compiled a group at a time, when first needed. Each part of a group names a function in `warm_up`,
# which a child process of its own runs.
GROUPS = {"motion": ("geometry", "body"), "crowd": ("routes", "steering"), "rigid": ("geometry", "sweeps", "driving")}
# Seconds after which an unused folder is deleted; other Blender versions share the root (tuned).
UNUSED_SECONDS = 30 * 24 * 3600
# Hex digits in a name or a checksum. Windows allows 260 characters in a path, and Blender's folder takes half.
DIGITS = 16

_root: Path | None = None
_filled: set[Path] = set()  # the lists of kernels whose files this process has found intact


def use_root(folder: Path) -> None:
    """Keep the cache under this folder. For the kernels, this must come before the first one is called."""
    global _root
    _root = folder


def root() -> Path:
    """Return the folder under which everything is cached. The environment variable overrides `use_root`."""
    if os.environ.get(VARIABLE):
        return Path(os.environ[VARIABLE])
    if _root is not None:
        return _root
    usual = "Library/Caches" if sys.platform == "darwin" else ".cache"
    base = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME") or Path.home() / usual
    return Path(base) / "waypose"


@cache
def folder() -> Path:
    """Return the folder for this package name, these kernels, this Python and this processor.

    The folder is created if need be, and a temporary one is used if that fails. Kernel folders that have long been
    unused are deleted.
    """
    import numba
    from numba.core.registry import cpu_target

    processor = cpu_target.target_context.codegen().magic_tuple()  # its system, its model and its instructions
    name = f"kernels-{_digest(repr((__name__, sys.version, numba.__version__, processor, _sources())).encode())}"
    path = root() / name
    try:
        path.mkdir(parents=True, exist_ok=True)
        os.utime(path)
    except OSError:
        path = Path(tempfile.mkdtemp(prefix="waypose-"), name)
        path.mkdir()
    with suppress(OSError):  # another process may be removing the same
        for other in path.parent.glob("kernels-*"):
            if time.time() - other.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    return path


def load(key: str) -> bytes | None:
    """Return what was saved under a key, or None if that is missing or damaged."""
    return _read(_file_of(key))


def save(key: str, data: bytes) -> None:
    """Keep some data under a key. If the disk refuses it, the next run will only have to make it again."""
    _write(_file_of(key), data)


def is_filled(group: str = "motion") -> bool:
    """Tell whether a group of kernels has been compiled, and all its files are still whole."""
    listing = folder() / f"{group}-complete"
    if listing not in _filled:
        names = (_read(listing) or b"").decode().split()
        if names and all(_read(folder() / name) for name in names):
            _filled.add(listing)
    return listing in _filled


def mark_filled(group: str) -> None:
    """Record that a group of kernels is compiled, by listing the intact files that the folder now holds."""
    listing = folder() / f"{group}-complete"
    _write(listing, " ".join(path.name for path in folder().glob("*.bin") if _read(path)).encode())
    _filled.add(listing)


def _sources() -> list[str]:
    """Return a checksum of each file that holds kernels, or named tuples in a folder with kernels."""
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))}
    compiled = [path for path, source in sources.items() if any(m in source for m in (b"@kernel", b"@inner", b"njit"))]
    folders = {path.parent for path in compiled}
    return [
        _digest(source)
        for path, source in sources.items()
        if path in compiled or (b"NamedTuple" in source and path.parent in folders)
    ]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGITS]


def _file_of(key: str) -> Path:
    return folder() / f"{_digest(key.encode())}.bin"


def _read(path: Path) -> bytes | None:
    """Return the data in a cache file, or None if the file is missing or fails its checksum."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, data = stored[:DIGITS], stored[DIGITS:]
    return data if checksum == _digest(data).encode() else None


def _write(path: Path, data: bytes) -> None:
    """Write a checksum and data atomically, since other processes may be reading or writing the same file."""
    draft = path.with_name(f"{os.urandom(DIGITS // 2).hex()}.tmp")
    with suppress(OSError):
        try:
            draft.write_bytes(_digest(data).encode() + data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
