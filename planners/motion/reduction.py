"""Describe densely sampled curves by a few cubic pieces."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from ..arrays import Floats, Ints


def fewest_knots(times: Floats, values: Floats, tolerance: float) -> tuple[Ints, Floats]:
    """Choose a few samples through which cubic Hermite pieces fit all (n, width) values within a tolerance.

    Return the indices of those knots, and the slopes at them. The worst piece is split until all fit. Then each knot
    that the others have made needless is dropped.
    """
    slopes = np.gradient(values, times, axis=0, edge_order=2 if len(times) > 2 else 1)

    def errors_with(knots: list[int]) -> Floats:
        curve = CubicHermiteSpline(times[knots], values[knots], slopes[knots])
        return np.linalg.norm(curve(times) - values, axis=1)

    knots = [0, len(times) - 1]
    while (errors := errors_with(knots)).max() > tolerance + 1e-12:
        knots = sorted([*knots, int(errors.argmax())])
    for knot in knots[1:-1]:
        if errors_with(others := [other for other in knots if other != knot]).max() <= tolerance:
            knots = others
    return np.array(knots), slopes[knots]
