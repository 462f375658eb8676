"""Settle postures into the most comfortable ones nearby that meet their goals and keep clear."""

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import length, transposed
from ..progress import Progress
from .comfort import PostureCost
from .linearise import barriers, free_coordinates, nearby, nudged, split

LONGEST_STEP = 0.13  # metres of skin in an adult; longer steps could jump through a board
CAUTION = 10.0
SETTLED = 0.008  # of the cost


def settle(comfort: PostureCost, seeds: Floats, rounds: int, progress: Progress) -> Floats:
    """Gauss-Newton on each of (n, dimensions) seeds at once. Gives the best that each reached, valid or not.

    A step that makes things worse is kept, and only shortens the next. It has usually just slid off the curved
    set of postures that touch the target, which the next step mends, and undoing it would stall the search.
    """
    space, free = comfort.space, free_coordinates(comfort.space)
    levers = np.maximum(space.coordinates.levers[free] / space.size, 0.15)
    best, trial = seeds.copy(), seeds.copy()
    costs, damping = np.full(len(seeds), np.inf), np.full(len(seeds), 0.5)
    busy = np.arange(len(seeds))
    for done in range(rounds):
        progress.tick()
        probes, frames = nudged(space, trial[busy], free)
        residuals, jacobian = split(comfort.residuals(probes, frames))
        walls = barriers(space, probes, frames, nearby(space, frames[:, :1]), CAUTION)
        cost = (residuals**2).sum(axis=1) + walls.cost()
        better, settled = cost < costs[busy], np.abs(costs[busy] - cost) < SETTLED * cost + 1e-4
        best[busy[better]], costs[busy[better]] = trial[busy[better]], cost[better]
        if settled.all():
            break
        # The last steps are short, so that the result is exact.
        damping[busy] *= np.where(better & (done < rounds - 4), 0.7, 3.0)
        hessian = transposed(jacobian) @ jacobian + damping[busy, None, None] * np.diag(levers**2)
        gradient = (residuals[:, None] @ jacobian)[:, 0]
        step = np.zeros_like(gradient)
        for _ in range(3):
            wall_hessian, wall_gradient = walls.quadratic(step)
            step = -np.linalg.solve(hessian + wall_hessian, (gradient + wall_gradient)[..., None])[..., 0]
        trial[np.ix_(busy, free)] += step / np.maximum(1, length(step * levers) / LONGEST_STEP)[:, None]
        trial, busy = space.coordinates.clamp(trial), busy[~settled]
    return best
