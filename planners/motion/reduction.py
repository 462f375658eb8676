"""Describe curves that are sampled on every frame by a few cubic pieces, whose knots lie on frames that they share.

A piece runs through two samples with the curves' own slopes there, so its error depends on no other piece. The fewest
knots are therefore a shortest path, as in the optimal polygonal approximation of Imai and Iri (1988). One path is found
that suits all curves. Each curve then takes from it only the knots that it needs. Curves with corners, as a leg has
where its foot lands, may also have a *broken* piece, whose two slopes are fitted by least squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from ..progress import Progress

LONGEST_PIECE = 60  # frames, which bounds the search (tuned)
HOPELESS = 6.0  # times the allowed error, after which no longer piece from the same knot is tried (tuned)
ERROR_COST = 0.02  # knots that a piece costs for using all of the allowed error, which breaks ties (tuned)
BREAKDOWN_COST = 0.25  # knots that a knot costs more if it is on no key pose (tuned)
BROKEN_COST = 0.6  # knots that a piece costs more if it is broken (tuned)
RIDGE = 1e-3  # how strongly a broken piece keeps to the curves' own slopes, where its samples leave them open (tuned)
CORNER_ERROR = 0.02  # of a curve's second difference: the error that rounding its corner on a frame counts as (tuned)
LEAST_CHANGE = 1e-5  # in a curve's unit: a value that changes by less from one frame to the next is held (tuned)


def held_steps(values: Floats) -> Bools:
    """Tell for each step between (frames, curves) values whether each curve holds its value."""
    return np.abs(np.diff(values, axis=0)) < LEAST_CHANGE


@dataclass(frozen=True, eq=False)
class Pieces:
    """Some cubic pieces of a bundle of curves."""

    firsts: Ints  # the frame of each piece's first knot
    lasts: Ints
    slopes: Floats  # (pieces, 2, curves): per frame, at its first and at its last knot
    is_broken: Bools
    shares: Floats  # the greatest share of the allowed error that each has
    frames: Ints  # the frames between the knots of all pieces, one piece after another
    errors: Floats  # metres, on each of those frames

    @property
    def knots(self) -> Ints:
        """The frames of the knots, for pieces that follow each other."""
        return np.append(self.firsts, self.lasts[-1])


@dataclass(frozen=True, eq=False)
class CurveBundle:
    """Some curves that get their knots on the same frames."""

    values: Floats  # (frames, curves)
    lever_arms: Floats  # (frames, curves): about how many metres the body moves for one unit of each curve
    allowed: Floats  # (frames,): metres of error
    required: Bools  # (frames,): where there must be a knot
    has_corners: bool = False  # whether pieces may be broken
    # (frames, points, 3, curves): how some points that need more care move for one unit of each curve. The errors of
    # the curves may cancel there.
    jacobians: Floats | None = None

    @cached_property
    def slopes(self) -> Floats:
        """The (frames, curves) slopes per frame. A curve is flat where it comes to rest or sets out."""
        times, held = np.arange(len(self.values)), np.pad(held_steps(self.values), ((1, 1), (0, 0)))
        return np.where(held[:-1] | held[1:], 0.0, CubicSpline(times, self.values)(times, 1))

    @cached_property
    def _corner_errors(self) -> Floats:
        """The metres of error that each frame has at least, since the samples are joined by straight lines."""
        bends = np.pad(np.diff(self.values, 2, axis=0), ((1, 1), (0, 0)))
        return CORNER_ERROR * np.linalg.norm(bends * self.lever_arms, axis=1)

    def pieces(self, firsts: Ints, lasts: Ints) -> Pieces:
        """Return the pieces between some pairs of frames. One is broken only if it does not fit otherwise."""
        inner = lasts - firsts - 1
        owners = np.repeat(np.arange(len(firsts)), inner)
        offsets = 1 + np.arange(len(owners)) - (np.cumsum(inner) - inner)[owners]
        frames, spans = firsts[owners] + offsets, inner[owners, None] + 1
        t, starts, ends = offsets[:, None] / spans, self.values[firsts[owners]], self.values[lasts[owners]]
        slopes = np.stack([self.slopes[firsts], self.slopes[lasts]], axis=1)
        basis = spans * t * (1 - t) * np.hstack([1 - t, -t])  # what each of the two slopes adds
        misses = starts + t * t * (3 - 2 * t) * (ends - starts) - self.values[frames]
        misses += np.einsum("fs,fsc->fc", basis, slopes[owners])

        def over_pieces(reduce: np.ufunc, values: Floats) -> Floats:
            found = np.zeros((len(firsts), *values.shape[1:]))
            found[inner > 0] = reduce.reduceat(values, np.flatnonzero(offsets == 1))
            return found

        errors = self._errors(frames, misses)
        shares = over_pieces(np.maximum, errors / self.allowed[frames])
        is_broken = (shares > 1) & self.has_corners
        if is_broken.any():
            normal = over_pieces(np.add, basis[:, :, None] * basis[:, None]) + RIDGE * np.eye(2)
            changes = np.linalg.solve(normal, over_pieces(np.add, basis[:, :, None] * misses[:, None]))
            changes *= is_broken[:, None, None]
            slopes = slopes - changes
            errors = self._errors(frames, misses - np.einsum("fs,fsc->fc", basis, changes[owners]))
            shares = over_pieces(np.maximum, errors / self.allowed[frames])
        return Pieces(firsts, lasts, slopes, is_broken, shares, frames, errors)

    def _errors(self, frames: Ints, misses: Floats) -> Floats:
        """Return the metres by which the body is off on some frames, for (frames, curves) errors of the curves."""
        errors = np.maximum(np.linalg.norm(misses * self.lever_arms[frames], axis=1), self._corner_errors[frames])
        if self.jacobians is None:
            return errors
        return np.maximum(errors, length(np.einsum("fpxc,fc->fpx", self.jacobians[frames], misses)).max(axis=1))


def fewest_pieces(bundles: Sequence[CurveBundle], is_pose: Bools, progress: Progress) -> list[Pieces]:
    """Return the pieces of each bundle, with knots on as few frames in all as will do, and on key poses by preference.

    The first and the last frame are always knots.
    """
    required = np.any([is_pose, *(bundle.required for bundle in bundles)], axis=0)
    shared = _cheapest_knots(bundles, np.arange(len(is_pose)), required, is_pose, 0.0, progress)
    knots = [_cheapest_knots([bundle], shared, bundle.required, is_pose, BROKEN_COST, progress) for bundle in bundles]
    return [bundle.pieces(own[:-1], own[1:]) for bundle, own in zip(bundles, knots, strict=True)]


def _cheapest_knots(
    bundles: Sequence[CurveBundle],
    candidates: Ints,
    required: Bools,
    is_pose: Bools,
    broken_cost: float,
    progress: Progress,
) -> Ints:
    """Return the fewest of some frames with which all bundles fit, and which include the required ones."""
    count, required_before = len(candidates), np.cumsum(required[candidates])
    costs: list[Floats] = []  # row k has the cost of the piece that skips k candidates, by its end
    starts = np.arange(count - 1)
    while len(starts):
        ends = starts + len(costs) + 1
        shares, is_broken = np.zeros(len(starts)), np.zeros(len(starts), bool)
        for bundle in bundles:
            progress.tick()
            pieces = bundle.pieces(candidates[starts], candidates[ends])
            shares, is_broken = np.maximum(shares, pieces.shares), is_broken | pieces.is_broken
        costs.append(np.full(count, np.inf))
        costs[-1][ends] = np.where(shares <= 1, 1 + ERROR_COST * shares + broken_cost * is_broken, np.inf)
        starts = starts[(shares < HOPELESS) & (ends < count - 1) & (required_before[ends] == required_before[starts])]
        starts = starts[candidates[starts + len(costs) + 1] - candidates[starts] <= LONGEST_PIECE]
    table = np.column_stack(costs) + BREAKDOWN_COST * ~is_pose[candidates, None]
    totals, previous = np.zeros(count), np.zeros(count, int)
    for end in range(1, count):
        options = totals[end - 1 :: -1][: len(costs)] + table[end, :end]
        totals[end], previous[end] = options.min(), end - 1 - options.argmin()
    path = [count - 1]
    while path[-1]:
        path.append(previous[path[-1]])
    return candidates[path[::-1]]
