"""The way of the reduced system: a load and its carriers as one figure that slides and turns over a floor.

A search of a lattice of places and yaws finds the cheapest way, where a carrier who goes sideways is dear. A spline
is then fitted to it that is smooth, keeps its distance, and has the carriers go forward or backward where they can.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import least_squares
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from ..arrays import Floats, Ints
from ..errors import PlanError
from ..geometry import queries
from ..geometry.rotations import length
from ..geometry.world import Scenery
from ..geometry.yaws import left_of, turned, wrapped
from ..progress import Progress
from .plan_view import FAR, PlanView, ledges

YAWS, FINE = 24, 3  # of the lattice, and the cells of a plan view to each of its steps
MOST_PLACES = 60_000
# Metres in an adult.
STEP, MARGINS = 0.105, (2.0, 7.0)  # of the lattice, and how far round its ends the way is sought, in turn
LIKED, LEAST, BRUSH = 0.3, 0.05, 0.03  # room, and by how much the lattice or an end may lack any
KNOTS = 0.45
SIDEWAYS, TURNING, CRAMPED = 2.2, 1.3, 2.5  # times the cost of going straight in the open
MOVES = [(x, y) for x, y in product(range(-2, 3), repeat=2) if np.gcd(x, y) == 1]


@dataclass(frozen=True, eq=False)
class ReducedSystem:
    """In the frame of the load's centre as it starts, seen from above. A *place* is that frame's x, y and yaw."""

    stations: Floats  # (carriers, 3): the place of each carrier
    walkers: Floats  # (n, 3): discs round them, as is the next
    load: Floats
    level: float  # of the floor
    bands: tuple[tuple[float, float], ...]  # the heights that those two take up
    size: float

    @cached_property
    def radius(self) -> float:
        return float(length(self.stations[:, :2]).max())

    def carriers(self, places: Floats) -> Floats:
        """(..., carriers, 3) places from the load's (..., 3)."""
        yaws = places[..., 2:] + self.stations[:, 2]
        return np.concatenate([_moved(places, self.stations), yaws[..., None]], axis=-1)


def _moved(places: Floats, points: Floats) -> Floats:
    return places[..., None, :2] + points[:, :2] @ turned(places[..., 2])[..., :2, :2].swapaxes(-1, -2)


def find_course(
    scenery: Scenery, figure: ReducedSystem, start: Floats, goals: Floats, costs: Floats, name: str, progress: Progress
) -> tuple[Floats, int]:
    """Dense (n, 3) places from one to another of some, which have costs in metres, and which of those it is."""
    ends = np.vstack([start, goals])[:, :2]
    for margin in MARGINS:
        progress.enter("Finding a way for the load", 0.5)
        around = margin * figure.size + 2 * figure.radius
        lattice = _Lattice.over(scenery, figure, ends.min(axis=0) - around, ends.max(axis=0) + around)
        if (rooms := lattice.room(goals)).max() < -BRUSH * figure.size:
            raise lattice.refusal(
                "goal_blocked", f"There is no room for the carriers to put '{name}' down", goals[rooms.argmax()]
            )
        found = lattice.search(start, goals, np.where(rooms < -BRUSH * figure.size, np.inf, costs), progress)
        if isinstance(found, tuple):
            return lattice.smoothed(found[0], progress), found[1]
        barred = found
    raise lattice.refusal("no_route", f"Found no way on this floor for '{name}' and its carriers", barred)


@dataclass(frozen=True, eq=False)
class _Lattice:
    scenery: Scenery
    figure: ReducedSystem
    views: tuple[PlanView, PlanView]
    first: Floats  # (2,)
    shape: Ints
    step: float

    @classmethod
    def over(cls, scenery: Scenery, figure: ReducedSystem, low: Floats, high: Floats) -> "_Lattice":
        step = max(STEP * figure.size, float(np.sqrt(np.prod(high - low) / MOST_PLACES)))
        cell, border = step / FINE, int((figure.radius + figure.size) / step * FINE) + 1
        shape = np.ceil((high - low) / step).astype(int)
        corner, fine = low - border * cell, FINE * shape + 2 * border
        edges = ledges(scenery.tree, corner, fine, cell, figure.level, figure.bands[0][0] - figure.level)
        walkers, load = (
            PlanView.of(scenery.tree, corner, fine, cell, *own)
            for own in zip(figure.bands, (edges, edges[:0]), strict=True)
        )
        return cls(scenery, figure, (walkers, load), low, shape, step)

    def gaps(self, places: Floats) -> list[Floats]:
        """Of each disc of the carriers and of the load."""
        figure = self.figure
        return [
            view.at(_moved(places, discs)) - discs[:, 2]
            for view, discs in zip(self.views, (figure.walkers, figure.load), strict=True)
        ]

    def room(self, places: Floats) -> Floats:
        return np.concatenate(self.gaps(places), axis=-1).min(axis=-1)

    def search(self, start: Floats, goals: Floats, costs: Floats, progress: Progress) -> tuple[Floats, int] | Floats:
        """The way's places and its goal, or else the place at which it is barred."""
        size, rooms = self.figure.size, self._rooms()
        first, lasts = self._node(start), np.array([self._node(goal) for goal in goals])
        is_free = rooms > -0.3 * BRUSH * size
        is_free.flat[[first, *lasts[np.isfinite(costs)]]] = True
        tolls = np.where(is_free, 1 + CRAMPED * (1 - rooms / (LIKED * size)).clip(0, 1) ** 2, np.inf)
        progress.tick()
        totals, predecessors = dijkstra(self._links(tolls), indices=first, return_predecessors=True)
        progress.tick()
        if np.isinf((totals[lasts] + costs).min()):
            reached = self._places(np.flatnonzero(np.isfinite(totals)))
            nearest = reached[length(reached[:, :2] - goals[0, :2]).argmin()]
            return nearest + np.append(
                2 * self.step * (goals[0] - nearest)[:2] / (length((goals[0] - nearest)[:2]) + 1e-9), 0
            )
        best = int((totals[lasts] + costs).argmin())
        nodes = [lasts[best]]
        while predecessors[nodes[-1]] >= 0:
            nodes.append(predecessors[nodes[-1]])
        places = np.vstack([start, self._places(np.array(nodes[-2:0:-1], int)), goals[best]])
        places[:, 2] = np.unwrap(places[:, 2])
        return places, best

    def smoothed(self, places: Floats, progress: Progress) -> Floats:
        figure, size = self.figure, self.figure.size
        marks = np.append(0, (length(np.diff(places * (1, 1, figure.radius), axis=0)) + 1e-9).cumsum())
        count = int(np.clip(marks[-1] / (KNOTS * size), 1, 60)) + 3
        shares, knots = np.linspace(0, 1, 6 * count), np.r_[0, 0, 0, np.linspace(0, 1, count - 2), 1, 1, 1]
        basis, spacing = BSpline.design_matrix(shares, knots, 3).toarray(), max(marks[-1] / size, 0.3) / (6 * count)
        rough = np.column_stack([np.interp(shares * marks[-1], marks, column) for column in places.T])
        fixed = basis[:, [0, -1]] @ places[[0, -1]]
        # The ends are as they are, so near them it may be as close to things as it is there.
        near = [
            np.minimum(*(gaps[end] + 0.25 * marks[-1] * away[:, None] for end, away in ((0, shares), (1, 1 - shares))))
            for gaps in self.gaps(places[[0, -1]])
        ]

        def residuals(controls: Floats) -> Floats:
            own = fixed + basis[:, 1:-1] @ controls.reshape(*controls.shape[:-1], -1, 3)
            carriers = figure.carriers(own)
            steps = np.diff(carriers[..., :2], axis=-3) / (size * spacing)
            aside = (steps * left_of(carriers[..., 1:, :, 2])[..., :2]).sum(axis=-1)
            parts = [steps, 1.6 * aside, 0.7 * np.diff(steps, axis=-3) / spacing]
            for gaps, most in zip(self.gaps(own), near, strict=True):
                for wanted, weight in ((LIKED, 7.0), (LEAST, 120.0)):
                    parts.append(weight / size * np.maximum(np.minimum(wanted * size, most) - gaps, 0).max(axis=-1))
            return np.concatenate([part.reshape(*controls.shape[:-1], -1) for part in parts], axis=-1)

        def jacobian(controls: Floats) -> Floats:
            progress.tick()
            values = residuals(controls + 1e-5 * np.vstack([0 * controls, np.eye(len(controls))]))
            return (values[1:] - values[0]).T / 1e-5

        controls = np.linalg.lstsq(basis[:, 1:-1], rough - fixed, rcond=None)[0].ravel()
        for _ in range(8):  # short steps, so that nothing jumps over a wall
            box = (controls - 0.15 * size, controls + 0.15 * size)
            before, controls = controls, least_squares(residuals, controls, jacobian, box, max_nfev=5).x
            if np.abs(controls - before).max() < 0.03 * size:
                break
        return np.asarray(
            BSpline(knots, np.vstack([places[0], controls.reshape(-1, 3), places[-1]]), 3)(
                np.linspace(0, 1, 24 * count)
            )
        )

    def refusal(self, status: str, text: str, place: Floats) -> PlanError:
        gaps = self.gaps(place)
        part = int(gaps[1].min() < gaps[0].min())
        point = np.append(_moved(place, (self.figure.walkers, self.figure.load)[part])[gaps[part].argmin()], 0)
        hit, tree = queries.nearest(self.views[part].tree, point, FAR), self.views[part].tree
        owner, who = tree.owners[hit.triangle[0]] if hit.found[0] else -1, "the load" if part else "a carrier"
        cause = f"'{self.scenery.name_of(owner)}' is in the way of {who}" if owner >= 0 else "the level floor ends"
        where = np.append(hit.point[0, :2], np.mean(self.figure.bands[part]))
        return PlanError(
            "no_route" if status == "no_route" else "goal_blocked",
            f"{text}: {cause}. Make room there, or choose another target.",
            where,
        )

    def _rooms(self) -> Floats:
        """(YAWS, *shape). Each disc looks at a shifted copy of its view."""
        rooms, figure = np.full((YAWS, *self.shape), np.inf), self.figure
        for (view, discs), yaw in product(zip(self.views, (figure.walkers, figure.load), strict=True), range(YAWS)):
            corners = np.rint((_moved(np.append(self.first, yaw * 2 * np.pi / YAWS), discs) - view.low) / view.cell)
            for (x, y), radius in zip(corners.astype(int).tolist(), discs[:, 2].tolist(), strict=True):
                np.minimum(
                    rooms[yaw],
                    view.distances[x::FINE, y::FINE][: self.shape[0], : self.shape[1]] - radius,
                    out=rooms[yaw],
                )
        return rooms

    def _links(self, tolls: Floats) -> csr_matrix:
        figure, padded = self.figure, np.pad(tolls, ((0, 0), (2, 2), (2, 2)), constant_values=np.inf)
        numbers = np.pad(np.arange(tolls.size, dtype=np.int32).reshape(tolls.shape), ((0, 0), (2, 2), (2, 2)))
        lefts, rows, ends = (
            left_of(np.arange(YAWS)[:, None] * 2 * np.pi / YAWS + figure.stations[:, 2])[..., :2],
            [],
            [],
        )
        for x, y, turn in [*((*move, 0) for move in MOVES), (0, 0, 1), (0, 0, -1)]:
            way, there = (
                self.step * np.array([x, y]),
                np.s_[:, 2 + x : 2 + x + self.shape[0], 2 + y : 2 + y + self.shape[1]],
            )
            cost = np.sqrt(way @ way + (SIDEWAYS**2 - 1) * ((lefts @ way) ** 2).max(axis=1))
            cost += abs(turn) * TURNING * figure.radius * 2 * np.pi / YAWS
            rows.append((cost[:, None, None] * (tolls + np.roll(padded[there], turn, axis=0)) / 2).ravel())
            ends.append(np.roll(numbers[there], turn, axis=0).ravel())
        costs, targets = np.array(rows).T, np.array(ends).T
        usable = np.isfinite(costs)
        return csr_matrix(
            (costs[usable], targets[usable], np.append(0, usable.sum(axis=1).cumsum())), (tolls.size,) * 2
        )

    def _node(self, place: Floats) -> int:
        x, y = np.rint((place[:2] - self.first) / self.step).astype(int)
        return int(np.ravel_multi_index((round(place[2] * YAWS / 2 / np.pi) % YAWS, x, y), (YAWS, *self.shape)))

    def _places(self, nodes: Ints) -> Floats:
        yaws, xs, ys = np.unravel_index(nodes, (YAWS, *self.shape))
        return np.column_stack([self.first + self.step * np.column_stack([xs, ys]), wrapped(yaws * 2 * np.pi / YAWS)])
