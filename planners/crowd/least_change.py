"""The least smooth change of some signals that meets linear inequalities, each of which is on one key.

Smoothness ties each key only to the next two, so this is banded least squares, whose time is linear in the keys. The
inequalities are stiff one-sided springs, and a few passes find which of them are pressed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from ..arrays import Floats, Ints
from ..motion.banded import STENCILS

PASSES = 8  # nearly all problems need fewer
LIMIT = 0.01  # by which a bound on a signal gives, against a weight of one on a change of one
JOLT = 0.03  # likewise for a bound on its second difference, as a share of that bound
UNSETTLED = 1.3  # times that bound, past which the whole change is scaled down


@dataclass(frozen=True, eq=False)
class Inequalities:
    """Parallel arrays of inequalities: on a key, the change times some rates must be at least an amount."""

    keys: Ints
    rates: Floats  # (n, signals)
    amounts: Floats
    gives: Floats  # the shortfall that costs as much as a change of one on one key


def least_change(
    signals: Floats, weights: list[Floats], bounds: Floats, sharpest: Floats, inequalities: Inequalities
) -> Floats:
    """Return what to add to (keys, signals) values.

    `weights` are those of the squared change and of its first and second differences, each with a row for each.
    The changed values stay within (2, keys, signals) `bounds`, and their second differences within `sharpest`.
    """
    (count, width), order = signals.shape, np.argsort(inequalities.keys, kind="stable")
    keys, rates = inequalities.keys[order], (inequalities.rates / inequalities.gives[:, None])[order]
    amounts, (rows, columns) = (inequalities.amounts / inequalities.gives)[order], np.tril_indices(width)
    smoothness, change, before = np.zeros((3, count, width)), np.zeros((count, width)), list[Floats]()
    smoothness[0] = weights[0]
    for degree in (1, 2):
        _add_differences(smoothness, degree, weights[degree])
    for _ in range(PASSES):
        values, bends = signals + change, np.diff(signals + change, 2, axis=0)
        held, eased = values.clip(*bounds), bends.clip(-sharpest, sharpest)
        pressed, is_held, is_eased = now = [
            (rates * change[keys]).sum(axis=1) < amounts,
            held != values,
            eased != bends,
        ]
        if before and all(map(np.array_equal, before, now)):
            break
        bands, right, before = np.zeros((2 * width + 1, count, width)), is_held * (held - signals) / LIMIT**2, now
        own, (used, firsts) = rates[pressed], np.unique(keys[pressed], return_index=True)
        if len(used):
            bands[rows - columns, used[:, None], columns] = np.add.reduceat(own[:, rows] * own[:, columns], firsts)
            right[used] += np.add.reduceat(own * amounts[pressed, None], firsts)
        bands[::width] += smoothness
        bands[0] += is_held / LIMIT**2
        _add_differences(bands[::width], 2, stiffness := is_eased / (JOLT * sharpest) ** 2)
        for shift, factor in enumerate(STENCILS[2]):
            right[shift : shift + count - 2] += factor * stiffness * (eased - np.diff(signals, 2, axis=0))
        change = solveh_banded(bands.reshape(len(bands), -1), right.ravel(), lower=True).reshape(count, width)
    # Springs that contradict each other may leave the passes unsettled, and the change with a jolt in it.
    bends, added = np.diff(signals, 2, axis=0), np.diff(change, 2, axis=0)
    clearance = (UNSETTLED * sharpest - np.sign(added) * bends).clip(min=0.1 * sharpest)
    return change / max(float((np.abs(added) / clearance).max()), 1)


def _add_differences(bands: Floats, degree: int, weights: Floats) -> None:
    """Add weighted squares of differences to the (3, keys, signals) lower bands of each signal's matrix."""
    for i, a in enumerate(STENCILS[degree]):
        for j, b in enumerate(STENCILS[degree][i:]):
            bands[j, i : i + len(weights)] += a * b * weights
