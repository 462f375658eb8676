"""Type aliases for arrays, and helpers for runs of indices. Shapes are given in docstrings and comments."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]


def index_runs(indices: Ints, gap: float = 1) -> list[Ints]:
    """Split ascending indices into runs, wherever two neighbours are more than `gap` apart."""
    return np.split(indices, np.flatnonzero(np.diff(indices) > gap) + 1) if len(indices) else []


def runs(flags: Bools, bridged: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the first and the last index of each run of true flags. A run goes on across up to `bridged` false ones."""
    for run in index_runs(np.flatnonzero(flags), bridged + 1):
        yield int(run[0]), int(run[-1])
