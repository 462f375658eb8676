"""Make a car's way one that a driver would take: with few reversals, and with the wheel turned gradually."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Floats
from ..progress import Progress
from ..repeatable import exp
from . import reeds_shepp
from .car import ArcSteering, Car

STEERING = 0.08  # turning radii that it costs to turn the wheel from straight to full lock
KNOT, MOST_KNOTS = 0.09, 260  # turning radii between changes of the curvature
ROUNDS, STEPS = 12, 6
GIVE = 0.5  # of the margin, which the smooth way must keep
EXACT = 1e-4  # turning radii by which it may miss before that is spread over it


def pieces_of(car: Car, controls: Floats) -> Floats:
    """The way that some controls take from the start."""
    start, rows = car.states[0], car.finely(car.states[0], controls)
    states = np.vstack([start, car.roll(start, rows)])
    paths = rows[:, 0] * (states[1:, 3] + states[:-1, 3]) / 2
    moves = np.abs(paths) > 1e-9 * car.radius
    curvatures = (np.diff(states[:, 2])[moves] / paths[moves]).clip(-1 / car.radius, 1 / car.radius)
    return _merged(np.column_stack([paths[moves], curvatures]), car.radius)


def reversals(pieces: Floats) -> int:
    return int((pieces[1:, 0] * pieces[:-1, 0] < 0).sum())


def cost_of(pieces: Floats, radius: float) -> float:
    """In metres."""
    paths, cusps = pieces[:, 0], reversals(pieces)
    steering = STEERING * radius * np.abs(np.diff(pieces[:, 1], prepend=0, append=0)).sum()
    return float(
        np.where(paths < 0, -reeds_shepp.REVERSE_COST * paths, paths).sum()
        + radius * (reeds_shepp.CUSP_COST * cusps + steering)
    )


def shortened(car: Car, pieces: Floats, attempts: int, rng: np.random.Generator, progress: Progress) -> Floats:
    """Replace random stretches by the closed form: directly, or by way of a pose near the way, which moves a cusp."""
    form, radius, start = ArcSteering(car), car.radius, car.states[0]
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
        widening, words = float(rng.choice([1, 1, 1, 2, 4])), []
        for a, b in pairwise(stops):
            words.append(form.words[form.paths(a, b, widening)[int(rng.random() < 0.25)]].copy())
        trial = _merged(np.vstack([own[:first], *words, own[last:]]), radius)
        is_cheaper = (lower := cost_of(trial, radius)) < cost - 1e-3 * radius
        if is_cheaper and all(form.free_way(a, word)[1] for a, word in zip(stops, words, strict=False)):
            pieces, cost = trial, lower
    return pieces


def rounded(car: Car, pieces: Floats, goal: Floats, progress: Progress) -> Floats | None:
    """Short pieces whose curvature changes little, tied to the given way as tightly as the obstacles demand."""
    radius, start, space = car.radius, car.states[0], car.space.loosened(GIVE)
    given = reeds_shepp.split(pieces, max(KNOT * radius, np.abs(pieces[:, 0]).sum() / MOST_KNOTS))
    wanted = reeds_shepp.poses_along(start, given)[1:]
    wanted[-1] = *goal[:2], goal[2] + reeds_shepp.TAU * np.rint((wanted[-1, 2] - goal[2]) / reeds_shepp.TAU)
    ties, own = np.full(len(given), 0.35), given
    for _ in range(ROUNDS):
        progress.tick()
        own = _settled(start, own, given, wanted, ties, radius)
        poses = reeds_shepp.poses_along(start, own)
        is_exact = np.abs((poses[-1] - wanted[-1]) / (radius, radius, 1)).max() < EXACT
        fine = np.ceil(np.abs(own[:, 0]).max() / (reeds_shepp.ARC_STEP * radius)).astype(int)
        blocked = space.blocked(car.poses(reeds_shepp.poses_along(start, np.repeat(own / (fine, 1), fine, axis=0))))
        if is_exact and not blocked:
            return own
        ties *= np.where(maximum_filter1d(np.bincount(np.array(blocked, int) // fine, minlength=len(own)), 5), 3, 1)
    return None


def _settled(start: Floats, pieces: Floats, given: Floats, wanted: Floats, ties: Floats, radius: float) -> Floats:
    """Gauss-Newton on each piece's curvature and length, in turning radii. Those at full lock are held there."""
    count, units = len(pieces), np.array([radius, 1 / radius])
    lengths, is_onward = np.abs(given[:, 0]) / radius, given[1:, 0] * given[:-1, 0] > 0
    gaps = (lengths[1:] + lengths[:-1]).clip(KNOT) / 2
    changes = np.diff(np.eye(count), axis=0) * (np.where(is_onward, 0.2, 0.01) / np.sqrt(gaps))[:, None]
    stiffness = np.zeros((2 * count, 2 * count))
    stiffness[count:, count:] = changes.T @ changes + np.diag(0.02 * lengths)
    stretching = np.append(1 / lengths, np.zeros(count))
    weights = np.outer(ties * np.sqrt(lengths), (1, 1, 0.6))
    weights[-1] = 3000
    usual, x = (given / units).T.ravel(), (pieces / units).T.ravel()
    for _ in range(STEPS):
        paths, curvatures = x[:count], x[count:]
        poses = reeds_shepp.poses_along(start, np.column_stack([paths, curvatures]) * units)
        places = (poses[:, 0] + 1j * poses[:, 1]) / radius
        swings = 1j * (places[1:, None] - (places[1:] + places[:-1]) / 2)
        moves = np.hstack([exp(0.5j * (poses[1:, 2] + poses[:-1, 2])) + curvatures * swings, paths * swings])
        turns = np.broadcast_to(np.append(curvatures, paths), moves.shape)
        slopes = np.stack([moves.real, moves.imag, turns], axis=1) * np.tile(np.tri(count), 2)[:, None]
        slopes = (slopes * weights[..., None]).reshape(-1, 2 * count)
        misses = ((poses[1:] - wanted) / (radius, radius, 1) * weights).ravel()
        hessian = slopes.T @ slopes + stiffness + np.diag(stretching + 1e-4)
        gradient = slopes.T @ misses + stiffness @ x + stretching * (x - usual)
        ends = np.sort(
            [np.append(0.2 * usual[:count], -np.ones(count)), np.append(4 * usual[:count], np.ones(count))], 0
        )
        step, free = np.zeros_like(x), np.ones(len(x), bool)
        while True:
            step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], (gradient + hessian @ (step * ~free))[free])
            held = np.clip(x + step, *ends) - x
            if not (is_over := free & (np.abs(held - step) > 1e-12)).any():
                break
            step, free = held, free & ~is_over
        x = x + step
    return x.reshape(2, -1).T * units


def legs_of(car: Car, pieces: Floats, goal: Floats, is_smooth: bool) -> list[Floats]:
    """From stop to stop: rows of a pose, the curvature, and the metres rolled. A way that is not smooth has more."""
    fine = reeds_shepp.split(pieces, np.minimum(0.02 * car.radius, np.abs(pieces[:, 0]) / (1 if is_smooth else 8)))
    poses, rolled = reeds_shepp.poses_along(car.states[0], fine), np.append(0, fine[:, 0].cumsum())
    miss, arc_lengths = goal[:3] - poses[-1], np.append(0, np.abs(fine[:, 0]).cumsum())
    poses += np.outer(
        arc_lengths / arc_lengths[-1], miss - (0, 0, reeds_shepp.TAU * np.rint(miss[2] / reeds_shepp.TAU))
    )
    stops = (fine[1:, 0] * fine[:-1, 0] < 0) | (np.abs(np.diff(fine[:, 1])) * car.radius > 0.3) & (not is_smooth)
    line, segments = car.poses(poses), []
    line[:, 5] -= car.ends[0, 5]
    for first, last in pairwise([0, *(np.flatnonzero(stops) + 1), len(fine)]):
        own = fine[first:last, 1]
        curvatures = (np.append(own[0], own) + np.append(own, own[-1])) / 2
        segments.append(np.column_stack([line[first : last + 1], curvatures, rolled[first : last + 1]]))
    return segments


def _merged(pieces: Floats, radius: float) -> Floats:
    """Without empty pieces, and with neighbours on one circle as one, which also undoes going there and back."""
    pieces = pieces[~(np.abs(pieces[:, 0]) < 1e-7 * radius)]
    firsts = np.flatnonzero(np.abs(np.diff(pieces[:, 1], prepend=np.inf)) > 1e-7 / radius)
    if len(firsts) == len(pieces):
        return pieces
    return _merged(np.column_stack([np.add.reduceat(pieces[:, 0], firsts), pieces[firsts, 1]]), radius)
