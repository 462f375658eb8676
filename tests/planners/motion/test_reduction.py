"""Key reduction stays within its tolerance."""

import numpy as np
from hypothesis import given
from randoms import generators
from scipy.interpolate import CubicHermiteSpline

from waypose.planners.geometry import rotations
from waypose.planners.motion.reduction import CurveBundle, fewest_pieces
from waypose.planners.progress import Progress

TIMES = np.arange(60.0)
NOWHERE = np.zeros(len(TIMES), bool)


def bundle_of(values, required=NOWHERE, **options):
    return CurveBundle(values, np.ones(values.shape), np.full(len(values), 0.01), required, **options)


def played(values, pieces):
    found = values.copy()
    for first, last, slopes in zip(pieces.firsts, pieces.lasts, pieces.slopes, strict=True):
        found[first:last] = CubicHermiteSpline([first, last], values[[first, last]], slopes)(TIMES[first:last])
    return found


@given(generators)
def test_few_knots_stay_within_their_tolerance(rng):
    values = np.sin(np.outer(TIMES, rng.uniform(0.02, 0.15, 3)))
    (pieces,) = fewest_pieces([bundle_of(values)], NOWHERE, Progress())
    assert len(pieces.knots) < 10 and (pieces.knots[0], pieces.knots[-1]) == (0, 59)
    assert rotations.length(played(values, pieces) - values).max() <= 0.01 + 1e-9


def test_a_slow_curve_takes_some_of_the_knots_of_a_fast_one():
    bundles = [bundle_of(np.sin(pace * TIMES)[:, None], TIMES == 31) for pace in (0.4, 0.13)]
    fast, slow = fewest_pieces(bundles, TIMES == 31, Progress())
    assert {0, 31, 59} < set(slow.knots) < set(fast.knots)


def test_a_corner_takes_one_knot_if_its_pieces_may_be_broken():
    values = 0.2 * np.abs(TIMES - 20)[:, None]
    (broken,) = fewest_pieces([bundle_of(values, has_corners=True)], NOWHERE, Progress())
    (smooth,) = fewest_pieces([bundle_of(values)], NOWHERE, Progress())
    assert broken.knots.tolist() == [0, 20, 59] and np.abs(played(values, broken) - values).max() < 1e-3
    assert len(smooth.knots) > 3 and not smooth.is_broken.any()
