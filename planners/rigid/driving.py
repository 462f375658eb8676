"""Turn a car's path into one that a driver would take: with few reversals, and with the wheel turned gradually.

A path here is an (n, 2) array of pieces, as in `reeds_shepp`: each is a signed length and a curvature.
"""

from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Floats
from ..progress import Progress
from ..repeatable import exp
from . import reeds_shepp
from .car import ArcSteering, Car

STEERING_COST = 0.08  # turning radii that it costs to turn the wheel from straight to full lock; tuned
WIDENINGS = [1, 1, 1, 2, 4]  # factors on the turning radius of a shortcut, of which one is drawn; tuned
SECOND_WORD_ODDS = 0.25  # the probability that a shortcut takes the second-cheapest word; tuned
KNOT_SPACING = 0.09  # turning radii between two changes of curvature in a smooth path; tuned
MOST_KNOTS = 260  # in a smooth path; tuned
ROUNDS = 12  # of smoothing, each of which ties the path more tightly where it was blocked; tuned
NEWTON_STEPS = 6  # in each round; tuned
FIRST_TIE = 0.35  # the weight that at first ties each pose to the given path; tuned
GOAL_WEIGHT = 3000  # the weight that ties the last pose to the goal; tuned
MARGIN_SHARE = 0.5  # of the margin, which the smooth path must keep; tuned
GOAL_TOLERANCE = 1e-4  # turning radii or radians by which it may miss the goal; the miss is then spread over it; tuned
ROW_SPACING = 0.02  # turning radii between the rows of a segment, at most; tuned
STOP_TO_STEER = 0.3  # of full lock: at a greater jump of the curvature, the car stops to steer; tuned


def pieces_of(car: Car, controls: Floats) -> Floats:
    """Return the path along which some controls take a car from its start."""
    start = car.states[0]
    rows = car.subdivided(car.states[0], controls)
    states = np.vstack([start, car.simulate(start, rows)])
    lengths = rows[:, 0] * (states[1:, 3] + states[:-1, 3]) / 2
    is_moving = np.abs(lengths) > 1e-9 * car.radius
    curvatures = (np.diff(states[:, 2])[is_moving] / lengths[is_moving]).clip(-1 / car.radius, 1 / car.radius)
    return _merged(np.column_stack([lengths[is_moving], curvatures]), car.radius)


def reversals(pieces: Floats) -> int:
    """Return how often a path changes between forward and reverse."""
    return int((pieces[1:, 0] * pieces[:-1, 0] < 0).sum())


def cost_of(pieces: Floats, radius: float) -> float:
    """Return a path's cost in metres: its length, with extra for reversing, for cusps and for steering."""
    lengths = pieces[:, 0]
    cusps = reversals(pieces)
    steering = STEERING_COST * radius * np.abs(np.diff(pieces[:, 1], prepend=0, append=0)).sum()
    return float(
        np.where(lengths < 0, -reeds_shepp.REVERSE_COST * lengths, lengths).sum()
        + radius * (reeds_shepp.CUSP_COST * cusps + steering)
    )


def shortened(car: Car, pieces: Floats, attempts: int, rng: np.random.Generator, progress: Progress) -> Floats:
    """Return a path in which random stretches are replaced by cheaper, free Reeds-Shepp words.

    Every other attempt goes by way of a random pose near the path, which lets a cusp move.
    """
    steering = ArcSteering(car)
    radius = car.radius
    start = car.states[0]
    cost = cost_of(pieces, radius)
    for attempt in range(attempts if len(pieces) else 0):
        if attempt % 16 == 0:
            progress.tick()
        arc_lengths = np.append(0, np.abs(pieces[:, 0]).cumsum())
        cuts = np.sort(rng.uniform(-0.15, 1.15, 3).clip(0, 1)) * arc_lengths[-1]
        bounds = np.union1d(arc_lengths, cuts)
        own = pieces[np.searchsorted(arc_lengths, bounds[:-1], side="right") - 1]
        own[:, 0] = np.copysign(np.diff(bounds), own[:, 0])
        first, middle, last = np.searchsorted(bounds, cuts)
        stops = reeds_shepp.poses_along(start, own)[[first, middle, last] if attempt % 2 else [first, last]]
        stops[1:-1] += rng.normal(size=3) * rng.random() ** 2 * (0.5 * radius, 0.5 * radius, 0.5)
        widening = float(rng.choice(WIDENINGS))
        words = []
        for a, b in pairwise(stops):
            words.append(
                steering.words[steering.cheapest_words(a, b, widening)[int(rng.random() < SECOND_WORD_ODDS)]].copy()
            )
        trial = _merged(np.vstack([own[:first], *words, own[last:]]), radius)
        is_cheaper = (lower := cost_of(trial, radius)) < cost - 1e-3 * radius
        if is_cheaper and all(steering.free_length(a, word)[1] for a, word in zip(stops, words, strict=False)):
            pieces, cost = trial, lower
    return pieces


def smoothed(car: Car, pieces: Floats, goal: Floats, progress: Progress) -> Floats | None:
    """Return a path of short pieces whose curvature changes little, or None if no free one is found.

    The path is tied to the given one as tightly as the obstacles demand, and ends at the `goal` state.
    """
    radius = car.radius
    start = car.states[0]
    space = car.space.loosened(MARGIN_SHARE)
    given = reeds_shepp.split(pieces, max(KNOT_SPACING * radius, np.abs(pieces[:, 0]).sum() / MOST_KNOTS))
    wanted = reeds_shepp.poses_along(start, given)[1:]
    wanted[-1] = *goal[:2], goal[2] + reeds_shepp.TAU * np.rint((wanted[-1, 2] - goal[2]) / reeds_shepp.TAU)
    ties = np.full(len(given), FIRST_TIE)
    own = given
    for _ in range(ROUNDS):
        progress.tick()
        own = _optimised(start, own, given, wanted, ties, radius)
        poses = reeds_shepp.poses_along(start, own)
        is_exact = np.abs((poses[-1] - wanted[-1]) / (radius, radius, 1)).max() < GOAL_TOLERANCE
        fine = np.ceil(np.abs(own[:, 0]).max() / (reeds_shepp.ARC_STEP * radius)).astype(int)
        blocked = space.blocked(car.poses(reeds_shepp.poses_along(start, np.repeat(own / (fine, 1), fine, axis=0))))
        if is_exact and not blocked:
            return own
        ties *= np.where(maximum_filter1d(np.bincount(np.array(blocked, int) // fine, minlength=len(own)), 5), 3, 1)
    return None


def _optimised(start: Floats, pieces: Floats, given: Floats, wanted: Floats, ties: Floats, radius: float) -> Floats:
    """Return pieces whose lengths and curvatures are optimised by Gauss-Newton steps, in turning radii.

    The cost has the changes of curvature, the stretching of the `given` lengths, and each pose's distance from the
    `wanted` one, weighted by `ties`. A curvature that reaches full lock is held there.
    """
    count = len(pieces)
    units = np.array([radius, 1 / radius])
    lengths = np.abs(given[:, 0]) / radius
    is_onward = given[1:, 0] * given[:-1, 0] > 0
    gaps = (lengths[1:] + lengths[:-1]).clip(KNOT_SPACING) / 2
    changes = np.diff(np.eye(count), axis=0) * (np.where(is_onward, 0.2, 0.01) / np.sqrt(gaps))[:, None]
    stiffness = np.zeros((2 * count, 2 * count))
    stiffness[count:, count:] = changes.T @ changes + np.diag(0.02 * lengths)
    stretching = np.append(1 / lengths, np.zeros(count))
    weights = np.outer(ties * np.sqrt(lengths), (1, 1, 0.6))
    weights[-1] = GOAL_WEIGHT
    usual, x = (given / units).T.ravel(), (pieces / units).T.ravel()
    for _ in range(NEWTON_STEPS):
        signed_lengths, curvatures = x[:count], x[count:]
        poses = reeds_shepp.poses_along(start, np.column_stack([signed_lengths, curvatures]) * units)
        places = (poses[:, 0] + 1j * poses[:, 1]) / radius
        swings = 1j * (places[1:, None] - (places[1:] + places[:-1]) / 2)
        moves = np.hstack([exp(0.5j * (poses[1:, 2] + poses[:-1, 2])) + curvatures * swings, signed_lengths * swings])
        turns = np.broadcast_to(np.append(curvatures, signed_lengths), moves.shape)
        jacobian = np.stack([moves.real, moves.imag, turns], axis=1) * np.tile(np.tri(count), 2)[:, None]
        jacobian = (jacobian * weights[..., None]).reshape(-1, 2 * count)
        residuals = ((poses[1:] - wanted) / (radius, radius, 1) * weights).ravel()
        hessian = jacobian.T @ jacobian + stiffness + np.diag(stretching + 1e-4)
        gradient = jacobian.T @ residuals + stiffness @ x + stretching * (x - usual)
        ends = np.sort(
            [np.append(0.2 * usual[:count], -np.ones(count)), np.append(4 * usual[:count], np.ones(count))], 0
        )
        step = np.zeros_like(x)
        free = np.ones(len(x), bool)
        while True:
            step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], (gradient + hessian @ (step * ~free))[free])
            held = np.clip(x + step, *ends) - x
            if not (is_over := free & (np.abs(held - step) > 1e-12)).any():
                break
            step = held
            free = free & ~is_over
        x = x + step
    return x.reshape(2, -1).T * units


def segments_of(car: Car, pieces: Floats, goal: Floats, is_smooth: bool) -> list[Floats]:
    """Cut a path into segments from stop to stop. Each row is a pose, the curvature and the signed metres rolled.

    The car stops at each cusp. On a path that is not smooth it also stops wherever the curvature jumps.
    """
    fine = reeds_shepp.split(
        pieces, np.minimum(ROW_SPACING * car.radius, np.abs(pieces[:, 0]) / (1 if is_smooth else 8))
    )
    poses = reeds_shepp.poses_along(car.states[0], fine)
    rolled = np.append(0, fine[:, 0].cumsum())
    miss = goal[:3] - poses[-1]
    arc_lengths = np.append(0, np.abs(fine[:, 0]).cumsum())
    poses += np.outer(
        arc_lengths / arc_lengths[-1], miss - (0, 0, reeds_shepp.TAU * np.rint(miss[2] / reeds_shepp.TAU))
    )
    stops = fine[1:, 0] * fine[:-1, 0] < 0
    if not is_smooth:
        stops |= np.abs(np.diff(fine[:, 1])) * car.radius > STOP_TO_STEER
    line = car.poses(poses)
    segments = []
    line[:, 5] -= car.ends[0, 5]
    for first, last in pairwise([0, *(np.flatnonzero(stops) + 1), len(fine)]):
        own = fine[first:last, 1]
        curvatures = (np.append(own[0], own) + np.append(own, own[-1])) / 2
        segments.append(np.column_stack([line[first : last + 1], curvatures, rolled[first : last + 1]]))
    return segments


def _merged(pieces: Floats, radius: float) -> Floats:
    """Return a path without empty pieces, and with neighbours of the same curvature as one.

    That also undoes driving forward and back along the same arc.
    """
    pieces = pieces[~(np.abs(pieces[:, 0]) < 1e-7 * radius)]
    firsts = np.flatnonzero(np.abs(np.diff(pieces[:, 1], prepend=np.inf)) > 1e-7 / radius)
    if len(firsts) == len(pieces):
        return pieces
    return _merged(np.column_stack([np.add.reduceat(pieces[:, 0], firsts), pieces[firsts, 1]]), radius)
