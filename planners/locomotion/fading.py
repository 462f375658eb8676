"""Fade the difference between a start pose and the gait, without a halt in a movement that is closing it already."""

import numpy as np

from ..arrays import Floats
from ..motion.timing import CARRY_OVER_SECONDS, carry_over, minimum_jerk

NO_OVERSHOOT = 2.5  # a quintic overshoots once it lasts longer than this times the offset over the rate


def inertialised(times: Floats, offsets: Floats, rates: Floats, duration: float, goes_on: bool) -> Floats:
    """Return the (times, n) terms that begin with some offsets and rates, and are gone after `duration` seconds.

    A rate dies away quickly by itself. With `goes_on`, one that is closing its offset carries on instead, along one
    quintic that ends early enough not to overshoot (after Bollo, 2018). A body that is half way up thus keeps rising.
    """
    terms = np.outer(1 - minimum_jerk(times / duration), offsets) + np.outer(carry_over(times), rates)
    if goes_on and (closing := offsets * rates < 0).any():
        spans = np.clip(-NO_OVERSHOOT * offsets[closing] / rates[closing], min(CARRY_OVER_SECONDS, duration), duration)
        u = np.minimum(times[:, None] / spans, 1)
        carried = times[:, None] * (1 - u) ** 2 * (1 - u) * (1 + 3 * u)
        terms[:, closing] = (1 - minimum_jerk(u)) * offsets[closing] + carried * rates[closing]
    return terms
