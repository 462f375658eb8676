"""The boundary-value correction: the least change to some controls with which they end exactly on a state."""

import numpy as np

from ..arrays import Floats
from .vehicle import Vehicle, divided

PIECES = 16  # at least, each with a correction of its own
ROUNDS, EXACT = 12, 1e-7  # the latter in the vehicle's metric
NUDGE, STIFFENING = 1e-6, 10.0


def corrected(vehicle: Vehicle, start: Floats, controls: Floats, end: Floats) -> Floats | None:
    """Minimise the squared corrections by an augmented Lagrangian. None if it does not converge.

    The result may break the vehicle's limits, or hit something.
    """
    if not len(controls):
        return None
    controls, wanted = divided(controls, controls[:, 0].sum() / PIECES), vehicle.embed(end)
    scales = np.append(0.5 * controls[:, 0].mean(), vehicle.most)
    probes = np.vstack([np.zeros(controls.size), NUDGE * np.eye(controls.size)])
    amounts, multipliers, penalty = np.zeros(controls.size), np.zeros(len(wanted)), 100 / (wanted.size * scales[0])
    for _ in range(ROUNDS):
        trials = controls + (amounts + probes).reshape(-1, *controls.shape) * scales
        misses = vehicle.embed(vehicle.roll(start, trials)[:, -1]) - wanted
        miss, slopes = misses[0], (misses[1:] - misses[0]).T / NUDGE
        if np.abs(miss).max() < EXACT:
            return trials[0] if (trials[0, :, 0] > 0).all() else None
        # The minimum of the linearised Lagrangian lies in the span of the slopes, so the system is a small one.
        offset = miss - slopes @ amounts + multipliers / penalty
        multipliers = np.linalg.solve(slopes @ slopes.T + np.eye(len(miss)) / penalty, offset)
        amounts, penalty = -slopes.T @ multipliers, STIFFENING * penalty
        if np.abs(amounts).max() > 3:
            break
    return None
