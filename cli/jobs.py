"""A job is one shot with one seed. It and its outcome are plain data, which any process can be sent."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from ..planners.errors import PlanError
from ..shots import files

SUCCESS, REFUSED, BAD_INPUT, BROKEN = range(4)  # exit codes
OK, FAULTY, CRASHED, UNWRITABLE = "ok", "faulty", "crashed", "unwritable"  # statuses, beside those of `PlanError`


@cache
def version() -> str:
    manifest = Path(__file__).parents[1] / "blender_manifest.toml"
    return str(tomllib.loads(manifest.read_text())["version"]) if manifest.exists() else metadata.version("waypose")


def state_of(path: Path) -> list[int]:
    """Return a file's size and date, by which a change to it is noticed. A missing file has neither."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return []
    return [status.st_size, status.st_mtime_ns]


@dataclass(frozen=True)
class ShotJob:
    name: str  # for messages
    document: dict[str, Any]  # of a shot file, with the seed and the outputs of this job
    source: str  # the shot file, from whose folder the scene is found
    folder: str  # for the outputs
    allows_scripts: bool = False
    only_checks: bool = False
    review: dict[str, Any] | None = None  # for `waypose check`, whose source is the scene: characters, frames, as_json

    @property
    def shot(self) -> files.ShotFile:
        return files.from_document(self.document)


@dataclass(frozen=True)
class JobOutcome:
    status: str
    reason: str = ""
    written: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # about the steps, for one who runs a single job
    inputs: dict[str, list[int]] = field(default_factory=dict)  # the files that were read, each with its `state_of`
    was_done: bool = False  # by an earlier run

    @classmethod
    def of(cls, refusal: PlanError) -> "JobOutcome":
        return cls(refusal.status, str(refusal))

    @property
    def code(self) -> int:
        codes = {OK: SUCCESS, "bad_input": BAD_INPUT, "unsupported_rig": BAD_INPUT, CRASHED: BROKEN, UNWRITABLE: BROKEN}
        return codes.get(self.status, REFUSED)
