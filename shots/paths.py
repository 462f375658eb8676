"""Find the files that a shot names, and write files whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import unquote

from . import values
from .values import bad

DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")  # on Windows, these names are no files
DRAFT = ".waypose-"  # begins the name of the folder that a file is written in, before it takes its place
LONGEST_NAME = 150  # bytes, which leaves room for a character's name in what file systems allow


def _slashed(name: str, what: str) -> PurePosixPath:
    """Return a path with forward slashes, and refuse one that has a control character."""
    if re.search(r"[\x00-\x1f]", name):
        raise bad(
            f"The {what} {values.quoted(name)} has a control character in it. In double quotes a backslash begins "
            "an escape, so write a path with forward slashes, or in single quotes."
        )
    return PurePosixPath(name.replace("\\", "/"))


def find(name: str, folder: Path, what: str) -> Path:
    """Return the existing file at a path from a folder. The path may have either kind of slash, and any letter case."""
    wanted, found = _slashed(name, what), folder
    if PureWindowsPath(name).drive:
        if os.name != "nt":
            raise bad(f"The {what} '{name}' is on a Windows drive. Give its path from the shot file's folder.")
        wanted = PurePosixPath(Path(name).anchor, *Path(name).parts[1:])
    for part in wanted.parts:
        if not os.path.exists(found / part):  # noqa: PTH110  (this one does not raise for a name that is too long)
            there = sorted(path.name for path in found.iterdir()) if found.is_dir() else []
            alike = [other for other in there if other.casefold() == part.casefold()]
            if len(alike) != 1:
                raise bad(f"The {what} '{name}' was not found: '{found}' has no '{part}'.{values.hint(part, there)}")
            part = alike[0]
        found /= part
    if not found.is_file():
        raise bad(f"The {what} '{name}' is not a file.")
    return found.resolve()


def relative(path: Path, folder: Path) -> str:
    """Return a path from a folder, with forward slashes. On another drive it stays whole."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.as_posix()


def parts_of(path: Path, kinds: Iterable[str] = ("buffers", "images")) -> list[Path]:
    """Return the files in which a .gltf keeps some kinds of its data. Any other file, or a damaged one, has none."""
    try:
        document = json.loads(path.read_bytes()) if path.suffix.lower() == ".gltf" else {}
        uris = [one["uri"] for kind in kinds for one in document.get(kind, ()) if "uri" in one]
        return [path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")]
    except (OSError, ValueError, TypeError, AttributeError):
        return []


def output_name(name: str) -> str:
    """Return an output's name with forward slashes, if it stays inside its folder and every system allows it."""
    path = _slashed(name, "output")
    if path.is_absolute() or PureWindowsPath(name).drive or ".." in path.parts:
        raise bad(
            f"The output '{name}' leads outside the output folder. Give a plain name, and choose the folder apart."
        )
    for part in path.parts:
        if re.search(r'[<>:"|?*]', part) or DEVICES.fullmatch(part) or len(part.encode()) > LONGEST_NAME:
            raise bad(f"The output {values.quoted(name)} is too long, or is not a file name that every system allows.")
    return str(path)


def output_path(folder: Path, name: str, inputs: Iterable[Path]) -> Path:
    """Return where an output goes. Refuse one that a link leads out of the folder, a folder, or an input."""
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise bad(f"The output '{name}' leads outside the output folder, through a link.")
    if path.is_dir():
        raise bad(f"The output '{name}' is a folder. Choose another name.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise bad(f"The output '{name}' would overwrite an input. Choose another name, or another output folder.")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path to write to. If the block succeeds, the draft takes the place of `path` in one step."""
    with drafting(path.parent) as scratch:
        draft = scratch / (path.stem + path.suffix.lower())
        yield draft
        draft.replace(path)


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Make a scratch folder inside a folder, and remove it after the block.

    It inherits the folder's rights. Those of `tempfile` are for the owner alone, and on Windows a file that was
    written there keeps them when it is moved out.
    """
    scratch = folder / f"{DRAFT}{os.urandom(4).hex()}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
