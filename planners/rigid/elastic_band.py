"""Smooth a polyline of poses into a curve that stays clear of the obstacles.

A stiff band is tied loosely to the polyline, and bends as little as it can. Wherever it is blocked, it gets a cutting
plane (Kelley, 1960) that holds one knot back, and its least bending is found again. A cut pushes from one side only, so
the band swings wide before a corner and does not slow to a crawl in it.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls

from ..arrays import Floats, Ints
from ..geometry import queries, rotations
from ..progress import Progress
from ..search.space import edge_lengths
from .space import RigidSpace

KNOT_RANGE = (60, 300)  # the least and the most knots of a band; tuned
KNOT_SPACING = 0.15  # bounding radii; tuned
CUT_ROUNDS = 16  # after which a band that is still blocked is given up; tuned
# Of the margin that the band must keep, tried in turn. A sweep lets the polyline itself cut into half of the margin,
# which is why the second is less; tuned.
MARGIN_SHARES = (0.55, 0.3)
CUT_SHARE = 0.5  # of the free distance from the polyline toward a blocked knot, at which its cut lies; tuned
PUSH_ROUNDS = 14  # in which the polyline is pushed away from the scenery; tuned
PUSH_GAIN = 0.12  # the share of the lacking clearance by which a knot moves in one round; tuned
PUSH_TAPER = 0.06  # the most metres that it moves in one round, for each metre from the nearer end; tuned


def candidate_paths(
    space: RigidSpace, waypoints: Floats, span: float, clearance: float, progress: Progress
) -> list[list[Floats]]:
    """Return the paths to try for some waypoints. Each is a list of segments, between which the object stops.

    The first is one smooth segment, if one was found. The last is the polyline itself, with a stop at each corner. The
    smooth segment spreads a bend over about `span` metres, and tries to keep `clearance` metres round the pivot.
    """
    stopping = [np.linspace(a, b, KNOT_RANGE[0]) for a, b in pairwise(waypoints)]
    smooth = _smoothed(space, waypoints, span, clearance, progress)
    return [stopping] if smooth is None else [[smooth], stopping]


def _smoothed(space: RigidSpace, waypoints: Floats, span: float, clearance: float, progress: Progress) -> Floats | None:
    """Return the (knots, 6) poses of a free, smooth band along some waypoints, or None if none is found."""
    corners = np.append(0, edge_lengths(space, waypoints).cumsum())
    # A drone that only turns has no path to smooth.
    if not corners[-1]:
        return None
    count = int(np.clip(corners[-1] / (KNOT_SPACING * space.bounding_radius), *KNOT_RANGE))
    arc_lengths = _knot_positions(corners, count)
    line = np.column_stack([np.interp(arc_lengths, corners, column) for column in waypoints.T])
    trials = [(MARGIN_SHARES[0], _pushed_clear(space.loosened(MARGIN_SHARES[0]), line, clearance))] if clearance else []
    for share, tied in [*trials, *((share, line) for share in MARGIN_SHARES)]:
        if (knots := _cleared(space.loosened(share), ElasticBand.along(tied, arc_lengths, span), progress)) is not None:
            return knots
    return None


def _knot_positions(corners: Floats, count: int) -> Floats:
    """Return the arc lengths of about `count` knots, given those of a polyline's corners.

    Each corner gets a knot, or else even the line through the knots would cut it.
    """
    spacing = corners[-1] / count
    kept = np.append(corners[:-1][np.diff(corners) > 1e-3 * spacing], corners[-1])
    # Of corners that all but coincide the last is kept, except at the start.
    kept[0] = 0
    return np.unique(np.concatenate([np.linspace(a, b, int((b - a) / spacing) + 2) for a, b in pairwise(kept)]))


@dataclass(frozen=True, eq=False)
class ElasticBand:
    """Knots between two fixed ends, which bend as little as they can while they stay near a polyline."""

    line: Floats  # (knots, 6): the poses on the polyline, to which the knots are tied
    unconstrained: Floats  # (knots, 6): the knots when there are no cuts
    compliance: Floats  # (knots, knots): how far each knot moves under a unit force on each

    @classmethod
    def along(cls, line: Floats, arc_lengths: Floats, span: float) -> "ElasticBand":
        """Return the band for poses at some arc lengths along a polyline. A bend spreads over about `span` metres."""
        steps = np.diff(arc_lengths)[:, None] * len(arc_lengths) / arc_lengths[-1]
        widths = (steps[1:] + steps[:-1]) / 2
        bends = np.diff(np.diff(np.eye(len(line)), axis=0) / steps, axis=0) / np.sqrt(widths)
        ties = max((arc_lengths[-1] / len(arc_lengths) / span) ** 4, 1e-8) * np.diagflat(widths)
        compliance = np.pad(np.linalg.inv((bends.T @ bends)[1:-1, 1:-1] + ties), 1)
        return cls(line, line - compliance @ (bends.T @ (bends @ line)), compliance)

    def constrained(self, scales: Floats, knots: Ints, normals: Floats, limits: Floats) -> Floats:
        """Return the (knots, 6) poses of least bending under some cuts.

        Each cut lets one of `knots` lie at most its limit from the polyline along its normal. Normals and limits are in
        coordinates that are multiplied by `scales`.
        """
        responses = self.compliance[:, knots]
        coupling = responses[knots] * (normals @ normals.T)
        # The small diagonal allows for cuts that are all but the same.
        root = cholesky(coupling + 1e-10 * (coupling.max() + 1) * np.eye(len(knots)))
        excess = ((self.unconstrained - self.line)[knots] * scales * normals).sum(axis=1) - limits
        # The forces of the cuts solve the dual problem, which is non-negative least squares.
        forces = nnls(root, solve_triangular(root, excess, trans="T"), maxiter=50 * len(knots))[0]
        return self.unconstrained - responses @ (forces[:, None] * normals) / scales


def _cleared(space: RigidSpace, band: ElasticBand, progress: Progress) -> Floats | None:
    """Return the band's knots once cuts have made it free, or None if they do not within `CUT_ROUNDS`.

    The polyline itself satisfies every cut, so cuts never conflict.
    """
    poses = band.unconstrained
    cuts = list[tuple[Ints, Floats, Floats]]()
    while (blocked := space.blocked(poses)) and len(cuts) < CUT_ROUNDS:
        progress.tick()
        knots = np.unique(np.add.outer(blocked, [0, 1]))
        aside = space.embed(poses - band.line)[knots]
        free = [space.free_share(*ends) for ends in zip(band.line[knots], poses[knots], strict=True)]
        cuts.append((knots, rotations.unit(aside), CUT_SHARE * rotations.length(aside) * np.array(free)))
        poses = band.constrained(space.scales, *map(np.concatenate, zip(*cuts, strict=True)))
    return None if blocked else poses


def _pushed_clear(space: RigidSpace, line: Floats, clearance: float) -> Floats:
    """Return a polyline that is pushed toward the middle of doors and away from floors, wherever it stays free."""
    places = line[:, :3].copy()
    tangents = rotations.unit(np.gradient(line[:, :3], axis=0))
    arc_lengths = rotations.distances_along(places)
    from_ends = np.minimum(arc_lengths, arc_lengths[-1] - arc_lengths)
    for _ in range(PUSH_ROUNDS):
        near = queries.nearest(space.scenery, places, clearance)
        away = rotations.reject(rotations.unit(places - near.point), tangents) * near.found[:, None]
        places += gaussian_filter1d(
            away * np.minimum(PUSH_GAIN * (clearance - near.distance), PUSH_TAPER * from_ends)[:, None], 1, axis=0
        )
    shares = np.ones(len(line))
    moves = np.hstack([places - line[:, :3], np.zeros((len(line), 3))])
    shares[[0, -1]] = 0
    while (blocked := space.blocked(line + shares[:, None] * moves)) and shares[blocked].max() > 0.05:
        shares *= 1 - np.minimum(gaussian_filter1d(np.bincount(blocked, minlength=len(line)) * 3.0, 2), 0.6)
    return line + shares[:, None] * moves
