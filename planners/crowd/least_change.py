"""Find the smallest smooth change of some signals that meets linear inequalities, each of which is on one key.

Smoothness ties each key only to the next two, so this is banded least squares, whose time is linear in the number of
keys. The inequalities are stiff one-sided penalties, and a few active-set passes find which of them are violated.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from ..arrays import Floats, Ints
from ..motion.banded import STENCILS

PASSES = 12  # of the active set at most; nearly all problems need far fewer; tuned
FREE_PASSES = 7  # after these a bound that is active stays so, which ends any cycle; tuned
BOUND_TOLERANCE = 0.01  # the violation of a signal's bound that costs as much as a change of 1; tuned
ACCELERATION_TOLERANCE = 0.03  # the same for the bound on its second difference, as a share of that bound; tuned
MOST_EXCESS = 1.3  # times that bound, past which the whole change is scaled down; tuned


@dataclass(frozen=True, eq=False)
class Inequalities:
    """Linear inequalities on a change of some signals, as arrays with one entry for each inequality.

    On its key, the dot product of the change with its `rates` must be at least its amount.
    """

    keys: Ints
    rates: Floats  # (n, signals)
    amounts: Floats
    tolerances: Floats  # the shortfall that costs as much as a change of 1 on one key


def least_change(
    signals: Floats, weights: list[Floats], bounds: Floats, most_bends: Floats, inequalities: Inequalities
) -> Floats:
    """Return what to add to (keys, signals) values so that they meet some inequalities.

    `weights` has three arrays: the weights of the squared change, of its squared first differences and of its squared
    second differences. The changed values stay within the (2, keys, signals) `bounds`, and their second differences
    within `most_bends`, but for the tolerances above.
    """
    count, width = signals.shape
    order = np.argsort(inequalities.keys, kind="stable")
    keys = inequalities.keys[order]
    rates = (inequalities.rates / inequalities.tolerances[:, None])[order]
    amounts = (inequalities.amounts / inequalities.tolerances)[order]
    rows, columns = np.tril_indices(width)
    smoothness = np.zeros((3, count, width))
    change = np.zeros((count, width))
    last_set = list[Floats]()
    smoothness[0] = weights[0]
    for degree in (1, 2):
        _add_differences(smoothness, degree, weights[degree])
    clamped, is_clamped = signals, np.zeros(signals.shape, bool)
    for number in range(PASSES):
        values = signals + change
        bends = np.diff(signals + change, 2, axis=0)
        stays = is_clamped & (number >= FREE_PASSES)
        clamped = np.where(stays, clamped, values.clip(*bounds))
        clamped_bends = bends.clip(-most_bends, most_bends)
        is_active = (rates * change[keys]).sum(axis=1) < amounts
        is_clamped = stays | (clamped != values)
        is_bend_clamped = clamped_bends != bends
        active_set = [is_active, is_clamped, is_bend_clamped]
        if last_set and all(map(np.array_equal, last_set, active_set)):
            break
        bands = np.zeros((2 * width + 1, count, width))
        right = is_clamped * (clamped - signals) / BOUND_TOLERANCE**2
        last_set = active_set
        own = rates[is_active]
        used, firsts = np.unique(keys[is_active], return_index=True)
        if len(used):
            bands[rows - columns, used[:, None], columns] = np.add.reduceat(own[:, rows] * own[:, columns], firsts)
            right[used] += np.add.reduceat(own * amounts[is_active, None], firsts)
        bands[::width] += smoothness
        bands[0] += is_clamped / BOUND_TOLERANCE**2
        _add_differences(bands[::width], 2, stiffness := is_bend_clamped / (ACCELERATION_TOLERANCE * most_bends) ** 2)
        for shift, factor in enumerate(STENCILS[2]):
            right[shift : shift + count - 2] += factor * stiffness * (clamped_bends - np.diff(signals, 2, axis=0))
        change = solveh_banded(bands.reshape(len(bands), -1), right.ravel(), lower=True).reshape(count, width)
    # Inequalities that contradict each other may leave the active set unsettled, and a jolt in the change.
    bends, added = np.diff(signals, 2, axis=0), np.diff(change, 2, axis=0)
    headroom = (MOST_EXCESS * most_bends - np.sign(added) * bends).clip(min=0.1 * most_bends)
    return change / max(float((np.abs(added) / headroom).max()), 1)


def _add_differences(bands: Floats, degree: int, weights: Floats) -> None:
    """Add weighted squares of differences to the (3, keys, signals) lower bands of each signal's matrix."""
    for i, a in enumerate(STENCILS[degree]):
        for j, b in enumerate(STENCILS[degree][i:]):
            bands[j, i : i + len(weights)] += a * b * weights
