"""The boundary-value correction: the least change to some controls that makes them end exactly on a state."""

import numpy as np

from ..arrays import Floats
from .vehicle import Vehicle, subdivided_controls

PIECES = 16  # the least number of pieces into which the controls are divided, each with its own correction (tuned)
ROUNDS = 12  # the most iterations (tuned)
TOLERANCE = 1e-7  # in the vehicle's metric: the error at the end that counts as none
DIFFERENCE_STEP = 1e-6  # the step of the forward differences, in scaled controls
PENALTY_GROWTH = 10.0  # the factor on the penalty after each iteration (tuned)
MAX_CORRECTION = 3  # in scaled controls: a larger correction has diverged (tuned)
DURATION_SCALE = 0.5  # of the mean duration: the change of a duration that costs as much as a full control (tuned)
FIRST_PENALTY = 100  # seconds, before division by the number of constraints and the durations' scale (tuned)


def corrected(vehicle: Vehicle, start: Floats, controls: Floats, end: Floats) -> Floats | None:
    """Return controls that lead from `start` exactly to `end`, or None if the iteration does not converge.

    An augmented Lagrangian minimises the squared changes to the given controls and to their durations. The result may
    break the vehicle's limits, or hit something.
    """
    if not len(controls):
        return None
    controls = subdivided_controls(controls, controls[:, 0].sum() / PIECES)
    target = vehicle.embed(end)
    scales = np.append(DURATION_SCALE * controls[:, 0].mean(), vehicle.control_limits)
    perturbations = np.vstack([np.zeros(controls.size), DIFFERENCE_STEP * np.eye(controls.size)])
    corrections = np.zeros(controls.size)
    multipliers = np.zeros(len(target))
    penalty = FIRST_PENALTY / (target.size * scales[0])
    for _ in range(ROUNDS):
        trials = controls + (corrections + perturbations).reshape(-1, *controls.shape) * scales
        errors = vehicle.embed(vehicle.simulate(start, trials)[:, -1]) - target
        error = errors[0]
        jacobian = (errors[1:] - errors[0]).T / DIFFERENCE_STEP
        if np.abs(error).max() < TOLERANCE:
            return trials[0] if (trials[0, :, 0] > 0).all() else None
        # The minimum of the linearised Lagrangian lies in the Jacobian's row space, so the system is a small one.
        offset = error - jacobian @ corrections + multipliers / penalty
        multipliers = np.linalg.solve(jacobian @ jacobian.T + np.eye(len(error)) / penalty, offset)
        corrections, penalty = -jacobian.T @ multipliers, PENALTY_GROWTH * penalty
        if np.abs(corrections).max() > MAX_CORRECTION:
            break
    return None
