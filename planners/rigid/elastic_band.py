"""Smooth a way of straight lines: a stiff band is tied loosely to it, and pegs hold it back from what it would hit.

A peg pushes from one side only, so the band swings wide before a corner and does not slow to a crawl in it. The pegs
are cutting planes (Kelley, 1960): each round adds some where the band is blocked, and finds its least bending again.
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

KNOTS, ROUNDS = (60, 300), 16
# Shares of the margin that the band must keep. A sweep lets the way itself cut into half of it, hence the second.
GIVES = (0.55, 0.3)
SHORT = 0.5  # of the free way from the line toward a knot: where its peg stands
PUSHES = 14


def ways(space: RigidSpace, waypoints: Floats, span: float, room: float, progress: Progress) -> list[list[Floats]]:
    """Each is legs of many poses, with stops between: one smooth leg if there is one, and then the way as it is.

    That leg bends over about a `span`, and likes `room` round its pivot.
    """
    stopping = [np.linspace(a, b, KNOTS[0]) for a, b in pairwise(waypoints)]
    smooth = _smoothed(space, waypoints, span, room, progress)
    return [stopping] if smooth is None else [[smooth], stopping]


def _smoothed(space: RigidSpace, waypoints: Floats, span: float, room: float, progress: Progress) -> Floats | None:
    corners = np.append(0, edge_lengths(space, waypoints).cumsum())
    if not corners[-1]:  # a drone that only turns
        return None
    arc_lengths = _marks(corners, int(np.clip(corners[-1] / (0.15 * space.fit.reach), *KNOTS)))
    line = np.column_stack([np.interp(arc_lengths, corners, column) for column in waypoints.T])
    trials = [(GIVES[0], _pushed(space.loosened(GIVES[0]), line, room))] if room else []
    for give, tied in [*trials, *((give, line) for give in GIVES)]:
        if (
            knots := _held_back(space.loosened(give), ElasticBand.along(tied, arc_lengths, span), progress)
        ) is not None:
            return knots
    return None


def _marks(corners: Floats, count: int) -> Floats:
    """Where the knots lie along a way. Each corner gets one, or else even the line through them would cut it."""
    spacing = corners[-1] / count
    kept = np.append(corners[:-1][np.diff(corners) > 1e-3 * spacing], corners[-1])
    kept[0] = 0  # of corners that all but coincide the last is kept, except at the start
    return np.unique(np.concatenate([np.linspace(a, b, int((b - a) / spacing) + 2) for a, b in pairwise(kept)]))


@dataclass(frozen=True, eq=False)
class ElasticBand:
    """Knots that bend as little as they can and stay near a line, between fixed ends."""

    line: Floats  # (knots, 6)
    slack: Floats  # the same with no pegs
    yielding: Floats  # (knots, knots): how far each goes for a unit force on each

    @classmethod
    def along(cls, line: Floats, arc_lengths: Floats, span: float) -> "ElasticBand":
        """For knots at some distances along it. A bend spreads over about the `span`."""
        steps = np.diff(arc_lengths)[:, None] * len(arc_lengths) / arc_lengths[-1]
        widths = (steps[1:] + steps[:-1]) / 2
        bends = np.diff(np.diff(np.eye(len(line)), axis=0) / steps, axis=0) / np.sqrt(widths)
        ties = max((arc_lengths[-1] / len(arc_lengths) / span) ** 4, 1e-8) * np.diagflat(widths)
        yielding = np.pad(np.linalg.inv((bends.T @ bends)[1:-1, 1:-1] + ties), 1)
        return cls(line, line - yielding @ (bends.T @ (bends @ line)), yielding)

    def pegged(self, scales: Floats, knots: Ints, normals: Floats, limits: Floats) -> Floats:
        """Such that some knots lie at most their limits from the line along their normals, in scaled coordinates."""
        responses = self.yielding[:, knots]
        coupling = responses[knots] * (normals @ normals.T)
        root = cholesky(coupling + 1e-10 * (coupling.max() + 1) * np.eye(len(knots)))  # pegs may be all but the same
        excess = ((self.slack - self.line)[knots] * scales * normals).sum(axis=1) - limits
        forces = nnls(root, solve_triangular(root, excess, trans="T"), maxiter=50 * len(knots))[0]  # the dual problem
        return self.slack - responses @ (forces[:, None] * normals) / scales


def _held_back(space: RigidSpace, band: ElasticBand, progress: Progress) -> Floats | None:
    """Its knots, if pegs can make them clear. The line itself is within every peg, so they never conflict."""
    poses, pegs = band.slack, list[tuple[Ints, Floats, Floats]]()
    while (blocked := space.blocked(poses)) and len(pegs) < ROUNDS:
        progress.tick()
        knots = np.unique(np.add.outer(blocked, [0, 1]))
        aside = space.embed(poses - band.line)[knots]
        free = [space.free_share(*ends) for ends in zip(band.line[knots], poses[knots], strict=True)]
        pegs.append((knots, rotations.unit(aside), SHORT * rotations.length(aside) * np.array(free)))
        poses = band.pegged(space.scales, *map(np.concatenate, zip(*pegs, strict=True)))
    return None if blocked else poses


def _pushed(space: RigidSpace, line: Floats, room: float) -> Floats:
    """Drawn toward the middle of doors and away from floors, wherever that leaves it free."""
    places, onward = line[:, :3].copy(), rotations.unit(np.gradient(line[:, :3], axis=0))
    arc_lengths = rotations.distances_along(places)
    from_ends = np.minimum(arc_lengths, arc_lengths[-1] - arc_lengths)
    for _ in range(PUSHES):
        near = queries.nearest(space.scenery, places, room)
        away = rotations.reject(rotations.unit(places - near.point), onward) * near.found[:, None]
        places += gaussian_filter1d(
            away * np.minimum(0.12 * (room - near.distance), 0.06 * from_ends)[:, None], 1, axis=0
        )
    shares, moves = np.ones(len(line)), np.hstack([places - line[:, :3], np.zeros((len(line), 3))])
    shares[[0, -1]] = 0
    while (blocked := space.blocked(line + shares[:, None] * moves)) and shares[blocked].max() > 0.05:
        shares *= 1 - np.minimum(gaussian_filter1d(np.bincount(blocked, minlength=len(line)) * 3.0, 2), 0.6)
    return line + shares[:, None] * moves
