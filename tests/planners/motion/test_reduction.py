"""Key reduction stays within its tolerance."""

import numpy as np
from hypothesis import given
from randoms import generators
from scipy.interpolate import CubicHermiteSpline

from waypose.planners.geometry import rotations
from waypose.planners.motion.reduction import fewest_knots


@given(generators)
def test_few_knots_stay_within_their_tolerance(rng):
    times = np.arange(60.0)
    values = np.sin(np.outer(times, rng.uniform(0.02, 0.15, 3)))
    knots, slopes = fewest_knots(times, values, 0.01)
    assert len(knots) < 10 and (knots[0], knots[-1]) == (0, 59)
    assert (
        rotations.length(CubicHermiteSpline(times[knots], values[knots], slopes)(times) - values).max() <= 0.01 + 1e-9
    )
