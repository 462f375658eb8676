"""Random inputs for the tests of the mathematics."""

import numpy as np
from hypothesis import strategies as st

from waypose.planners.geometry import rotations

generators = st.integers(0, 2**32).map(np.random.default_rng)


def turns(rng, count=50):
    """Return (count, 3, 3) rotations that are drawn uniformly."""
    return rotations.from_quaternion(rng.normal(size=(count, 4)))
