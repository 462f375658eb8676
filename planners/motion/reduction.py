"""Describe densely sampled curves by a few cubic pieces."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from ..arrays import Floats, Ints


def fewest_knots(times: Floats, values: Floats, tolerance: float) -> tuple[Ints, Floats]:
    """The samples through which Hermite cubics pass within a distance of all (n, width) values, and their slopes.

    The worst piece is split until all fit. Then each knot that the others have made needless is dropped.
    """
    slopes = np.gradient(values, times, axis=0, edge_order=2 if len(times) > 2 else 1)

    def misses(knots: list[int]) -> Floats:
        curve = CubicHermiteSpline(times[knots], values[knots], slopes[knots])
        return np.linalg.norm(curve(times) - values, axis=1)

    knots = [0, len(times) - 1]
    while (errors := misses(knots)).max() > tolerance + 1e-12:
        knots = sorted([*knots, int(errors.argmax())])
    for knot in knots[1:-1]:
        if misses(others := [other for other in knots if other != knot]).max() <= tolerance:
            knots = others
    return np.array(knots), slopes[knots]
