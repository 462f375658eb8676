"""The scenes and captures that some benchmarks need. They are not ours, and are kept beside the repository."""

import importlib
import sys
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"
MISSING = "skipped: it needs the third-party data in ../shared"


def load(*names: str) -> list[Any]:
    """Return some modules of the acceptance cases, or none if those are not there."""
    if not (SHARED / "acceptance").is_dir():
        return []
    sys.dont_write_bytecode = True
    sys.path.insert(1, str(SHARED / "acceptance"))  # before our tests, some of whose files have the same names
    return [importlib.import_module(name) for name in names]
