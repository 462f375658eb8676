"""A job is one shot with one seed. It and its outcome are plain data, which any process can be sent."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypedDict

from ..planners.errors import PlanError
from ..shots import files

# The exit codes.
SUCCESS = 0
REFUSED = 1
BAD_INPUT = 2
BROKEN = 3

# The statuses that a job can end with, beside those of `PlanError`.
OK = "ok"
FAULTY = "faulty"  # `waypose check` found something
CRASHED = "crashed"
UNWRITABLE = "unwritable"


@cache
def version() -> str:
    """Return the version of Waypose, from the extension's manifest or from the installed package."""
    manifest = Path(__file__).parents[1] / "blender_manifest.toml"
    return str(tomllib.loads(manifest.read_text())["version"]) if manifest.exists() else metadata.version("waypose")


def state_of(path: Path) -> list[int]:
    """Return a file's size and date, by which a change to it is noticed. A missing file has neither."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return []
    return [status.st_size, status.st_mtime_ns]


class CheckOptions(TypedDict):
    """The options of `waypose check`. They are a dictionary because a job is sent as JSON."""

    characters: list[str]  # if there are none, all that are animated are checked
    frames: list[int] | None  # the first and the last
    as_json: bool


@dataclass(frozen=True)
class ShotJob:
    """One shot with one seed, and where its outputs go."""

    name: str  # for messages
    document: dict[str, Any]  # of a shot file, with the seed and the outputs of this job
    source: str  # the shot file, from whose folder the scene is found
    folder: str  # for the outputs
    allows_scripts: bool = False
    only_checks: bool = False  # the input is read and checked, and nothing is planned or written
    review: CheckOptions | None = None  # for `waypose check`, whose source is the scene

    @property
    def shot(self) -> files.ShotFile:
        """The shot file that the job's document describes."""
        return files.from_document(self.document)


@dataclass(frozen=True)
class JobOutcome:
    """How a job ended, and what it read and wrote."""

    status: str
    reason: str = ""
    written: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # about the steps, for one who runs a single job
    inputs: dict[str, list[int]] = field(default_factory=dict)  # the files that were read, each with its `state_of`
    was_done: bool = False  # by an earlier run

    @classmethod
    def of(cls, refusal: PlanError) -> "JobOutcome":
        """Return the outcome of a job that was refused."""
        return cls(refusal.status, str(refusal))

    @property
    def code(self) -> int:
        """The exit code for this outcome."""
        codes = {OK: SUCCESS, "bad_input": BAD_INPUT, "unsupported_rig": BAD_INPUT, CRASHED: BROKEN, UNWRITABLE: BROKEN}
        return codes.get(self.status, REFUSED)
