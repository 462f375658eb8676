"""Whole-body IK: move postures to the nearby minima of a `PostureCost` that keep clear of the scenery."""

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import length, transposed
from ..progress import Progress
from .linearise import build_barriers, free_coordinates, perturbed, relevant_proximities, values_and_jacobian
from .posture_cost import PostureCost

# Metres in an adult that the skin moves in one step; a longer step could jump through a board (tuned).
LONGEST_STEP = 0.13
CLEARANCE_WEIGHT = 10.0  # per metre in an adult below the preferred clearance (tuned)
CONVERGED = 0.008  # of the cost: a smaller change ends the iteration (tuned)
MIN_LEVER_ARM = 0.15  # metres in an adult, so that every coordinate is damped (tuned)
FIRST_DAMPING = 0.5  # per squared metre of skin travel (tuned)
LAST_ROUNDS = 4  # rounds at the end in which the damping only rises (tuned)
DAMPING_FALL = 0.7  # the factor on the damping after a step that lowered the cost (tuned)
DAMPING_RISE = 3.0  # the factor after any other step (tuned)
ACTIVE_SET_PASSES = 3  # times that a step is solved, each with the barriers that the last would violate (tuned)


def solve_postures(posture_cost: PostureCost, seeds: Floats, rounds: int, progress: Progress) -> Floats:
    """Run damped Gauss-Newton on (n, dimensions) seeds at once, and return the best that each reached, valid or not.

    A step that raises the cost is kept, and only shortens the next. It has usually just slid off the curved set of
    postures that touch the target, which the next step corrects, and undoing it would stall the search.
    """
    space = posture_cost.space
    free = free_coordinates(space, with_legwork=posture_cost.trunk.needs_legwork)
    lever_arms = np.maximum(space.coordinates.lever_arms[free] / space.size, MIN_LEVER_ARM)
    best, trial = seeds.copy(), seeds.copy()
    costs, damping = np.full(len(seeds), np.inf), np.full(len(seeds), FIRST_DAMPING)
    active = np.arange(len(seeds))
    for done in range(rounds):
        progress.tick()
        postures, frames = perturbed(space, trial[active], free)
        residuals, jacobian = values_and_jacobian(posture_cost.residuals(postures, frames))
        linearised = build_barriers(
            space, postures, frames, relevant_proximities(space, frames[:, :1]), CLEARANCE_WEIGHT
        )
        cost = (residuals**2).sum(axis=1) + linearised.cost()
        better = cost < costs[active]
        converged = np.abs(costs[active] - cost) < CONVERGED * cost + 1e-4
        best[active[better]], costs[active[better]] = trial[active[better]], cost[better]
        if converged.all():
            break
        # The last steps are short, so that the result is exact.
        damping[active] *= np.where(better & (done < rounds - LAST_ROUNDS), DAMPING_FALL, DAMPING_RISE)
        hessian = transposed(jacobian) @ jacobian + damping[active, None, None] * np.diag(lever_arms**2)
        gradient = (residuals[:, None] @ jacobian)[:, 0]
        step = np.zeros_like(gradient)
        for _ in range(ACTIVE_SET_PASSES):
            barrier_hessian, barrier_gradient = linearised.quadratic(step)
            step = -np.linalg.solve(hessian + barrier_hessian, (gradient + barrier_gradient)[..., None])[..., 0]
        trial[np.ix_(active, free)] += step / np.maximum(1, length(step * lever_arms) / LONGEST_STEP)[:, None]
        trial = space.coordinates.clamp(trial)
        active = active[~converged]
    return best
