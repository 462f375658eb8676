"""Names for array types, and runs of indices. Docstrings give the shapes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]


def index_runs(indices: Ints, gap: float = 1) -> list[Ints]:
    """Split rising indices wherever two neighbours are more than a gap apart."""
    return np.split(indices, np.flatnonzero(np.diff(indices) > gap) + 1) if len(indices) else []
