"""Plan the path of the reduced system: a load and its carriers as one rigid shape that slides and turns on a floor.

A *pose* here is an x, a y and a yaw. Dijkstra's search on a lattice of poses finds the cheapest path, where it costs
more for a carrier to go sideways. A spline is then fitted to that path, which is smooth, keeps its distance, and has
the carriers go forward or backward where they can.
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
from ..geometry.yaws import left_of, wrapped, yaw_matrix
from ..progress import Progress
from .plan_view import FIELD_RANGE, PlanView, ledges

YAWS = 24  # headings of the lattice (tuned)
CELLS_PER_STEP = 3  # cells of a plan view to each step of the lattice (tuned)
MOST_POSITIONS = 60_000  # positions of the lattice, beyond which its step grows (tuned)
LATTICE_STEP = 0.105  # metres in an adult (tuned)
SEARCH_MARGINS = (2.0, 7.0)  # metres in an adult round start and goal that are searched, in turn (tuned)
PREFERRED_CLEARANCE = 0.3  # metres in an adult (tuned)
LEAST_CLEARANCE = 0.05  # metres in an adult that the spline is strongly held to (tuned)
GOAL_OVERLAP = 0.03  # metres in an adult by which a goal's discs may overlap the scenery (tuned)
KNOT_SPACING = 0.45  # metres in an adult between two knots of the spline (tuned)
SIDEWAYS_COST = 2.2  # cost of going sideways, against going straight in the open (tuned)
TURNING_COST = 1.3  # cost of the outermost carrier's arc in a turn, against the same (tuned)
CRAMPED_COST = 2.5  # added cost of going with no clearance, against the same (tuned)
MOVES = [(x, y) for x, y in product(range(-2, 3), repeat=2) if np.gcd(x, y) == 1]  # to the 16 neighbours


@dataclass(frozen=True, eq=False)
class ReducedSystem:
    """A load and its carriers as one rigid set of discs, seen from above.

    Coordinates are relative to the load's centre at the start, with the world's axes. The system's pose is that frame's
    x, y and yaw.
    """

    carrier_poses: Floats  # (carriers, 3): each carrier's x, y and yaw
    carrier_discs: Floats  # (n, 3): the x, y and radius of the discs that cover the carriers
    load_discs: Floats  # (m, 3): the discs that cover the load
    level: float  # the height of the floor
    bands: tuple[tuple[float, float], ...]  # the least and greatest height of the carriers, and of the load
    size: float  # the carriers' mean size

    @cached_property
    def radius(self) -> float:
        """Return the metres from the centre to the furthest carrier."""
        return float(length(self.carrier_poses[:, :2]).max())

    def poses_of_carriers(self, poses: Floats) -> Floats:
        """Return the carriers' (..., carriers, 3) poses in the world, given the system's (..., 3) poses."""
        yaws = poses[..., 2:] + self.carrier_poses[:, 2]
        return np.concatenate([_in_world(poses, self.carrier_poses), yaws[..., None]], axis=-1)


def _in_world(poses: Floats, points: Floats) -> Floats:
    """Return the (..., n, 2) world positions of the system's (n, 2 or more) points at (..., 3) poses."""
    return poses[..., None, :2] + points[:, :2] @ yaw_matrix(poses[..., 2])[..., :2, :2].swapaxes(-1, -2)


def find_path(
    scenery: Scenery, system: ReducedSystem, start: Floats, goals: Floats, costs: Floats, name: str, progress: Progress
) -> tuple[Floats, int]:
    """Return closely spaced (n, 3) poses from `start` to the best of some goals, and the index of that goal.

    `costs` has each goal's own cost in metres, and `name` names the load in a refusal.
    """
    ends = np.vstack([start, goals])[:, :2]
    for margin in SEARCH_MARGINS:
        progress.enter("Finding a way for the load", 0.5)
        around = margin * system.size + 2 * system.radius
        lattice = _Lattice.over(scenery, system, ends.min(axis=0) - around, ends.max(axis=0) + around)
        if (clearances := lattice.clearance(goals)).max() < -GOAL_OVERLAP * system.size:
            raise lattice.refusal(
                "goal_blocked", f"There is no room for the carriers to put '{name}' down", goals[clearances.argmax()]
            )
        found = lattice.search(
            start, goals, np.where(clearances < -GOAL_OVERLAP * system.size, np.inf, costs), progress
        )
        if isinstance(found, tuple):
            return lattice.smoothed(found[0], progress), found[1]
        barred = found
    raise lattice.refusal("no_route", f"Found no way on this floor for '{name}' and its carriers", barred)


@dataclass(frozen=True, eq=False)
class _Lattice:
    """The lattice of poses on which the reduced system's path is searched, with the distance fields under it."""

    scenery: Scenery
    system: ReducedSystem
    views: tuple[PlanView, PlanView]  # for the carriers' band of heights, and for the load's
    first: Floats  # (2,): the lattice's first position
    shape: Ints
    step: float

    @classmethod
    def over(cls, scenery: Scenery, system: ReducedSystem, low: Floats, high: Floats) -> "_Lattice":
        """Return the lattice that covers the rectangle from `low` to `high`."""
        step = max(LATTICE_STEP * system.size, float(np.sqrt(np.prod(high - low) / MOST_POSITIONS)))
        cell = step / CELLS_PER_STEP
        border = int((system.radius + system.size) / step * CELLS_PER_STEP) + 1
        shape = np.ceil((high - low) / step).astype(int)
        corner = low - border * cell
        fine = CELLS_PER_STEP * shape + 2 * border
        edges = ledges(scenery.tree, corner, fine, cell, system.level, system.bands[0][0] - system.level)
        carrier_discs, load = (
            PlanView.of(scenery.tree, corner, fine, cell, *own)
            for own in zip(system.bands, (edges, edges[:0]), strict=True)
        )
        return cls(scenery, system, (carrier_discs, load), low, shape, step)

    def gaps(self, poses: Floats) -> list[Floats]:
        """Return the metres from each disc to the scenery at some poses, for the carriers and for the load."""
        system = self.system
        return [
            view.at(_in_world(poses, discs)) - discs[:, 2]
            for view, discs in zip(self.views, (system.carrier_discs, system.load_discs), strict=True)
        ]

    def clearance(self, poses: Floats) -> Floats:
        """Return the least gap of any disc at each of some poses."""
        return np.concatenate(self.gaps(poses), axis=-1).min(axis=-1)

    def search(self, start: Floats, goals: Floats, costs: Floats, progress: Progress) -> tuple[Floats, int] | Floats:
        """Return the cheapest path's poses and the index of its goal, or else the pose at which the way is blocked."""
        size = self.system.size
        clearances = self._node_clearances()
        first = self._node(start)
        lasts = np.array([self._node(goal) for goal in goals])
        is_free = clearances > -0.3 * GOAL_OVERLAP * size
        is_free.flat[[first, *lasts[np.isfinite(costs)]]] = True
        node_costs = np.where(
            is_free, 1 + CRAMPED_COST * (1 - clearances / (PREFERRED_CLEARANCE * size)).clip(0, 1) ** 2, np.inf
        )
        progress.tick()
        totals, predecessors = dijkstra(self._edge_costs(node_costs), indices=first, return_predecessors=True)
        progress.tick()
        if np.isinf((totals[lasts] + costs).min()):
            reached = self._poses_of(np.flatnonzero(np.isfinite(totals)))
            nearest = reached[length(reached[:, :2] - goals[0, :2]).argmin()]
            onward = (goals[0] - nearest)[:2]
            return nearest + np.append(2 * self.step * onward / (length(onward) + 1e-9), 0)
        best = int((totals[lasts] + costs).argmin())
        nodes = [lasts[best]]
        while predecessors[nodes[-1]] >= 0:
            nodes.append(predecessors[nodes[-1]])
        poses = np.vstack([start, self._poses_of(np.array(nodes[-2:0:-1], int)), goals[best]])
        poses[:, 2] = np.unwrap(poses[:, 2])
        return poses, best

    def smoothed(self, poses: Floats, progress: Progress) -> Floats:
        """Return closely spaced poses along a spline that is optimised from a lattice path, and has the same ends."""
        system, size = self.system, self.system.size
        distances = np.append(0, (length(np.diff(poses * (1, 1, system.radius), axis=0)) + 1e-9).cumsum())
        count = int(np.clip(distances[-1] / (KNOT_SPACING * size), 1, 60)) + 3
        shares = np.linspace(0, 1, 6 * count)
        knots = np.r_[0, 0, 0, np.linspace(0, 1, count - 2), 1, 1, 1]
        basis = BSpline.design_matrix(shares, knots, 3).toarray()
        spacing = max(distances[-1] / size, 0.3) / (6 * count)
        rough = np.column_stack([np.interp(shares * distances[-1], distances, column) for column in poses.T])
        fixed = basis[:, [0, -1]] @ poses[[0, -1]]
        # The ends are fixed, so near an end the path may be as close to things as that end is.
        near = [
            np.minimum(
                *(gaps[end] + 0.25 * distances[-1] * away[:, None] for end, away in ((0, shares), (1, 1 - shares)))
            )
            for gaps in self.gaps(poses[[0, -1]])
        ]

        def residuals(controls: Floats) -> Floats:
            """Return the spline's costs: length, side-stepping, bending, and missing clearance."""
            own = fixed + basis[:, 1:-1] @ controls.reshape(*controls.shape[:-1], -1, 3)
            carriers = system.poses_of_carriers(own)
            steps = np.diff(carriers[..., :2], axis=-3) / (size * spacing)
            aside = (steps * left_of(carriers[..., 1:, :, 2])[..., :2]).sum(axis=-1)
            parts = [steps, 1.6 * aside, 0.7 * np.diff(steps, axis=-3) / spacing]
            for gaps, most in zip(self.gaps(own), near, strict=True):
                for wanted, weight in ((PREFERRED_CLEARANCE, 7.0), (LEAST_CLEARANCE, 120.0)):
                    parts.append(weight / size * np.maximum(np.minimum(wanted * size, most) - gaps, 0).max(axis=-1))
            return np.concatenate([part.reshape(*controls.shape[:-1], -1) for part in parts], axis=-1)

        def jacobian(controls: Floats) -> Floats:
            progress.tick()
            values = residuals(controls + 1e-5 * np.vstack([0 * controls, np.eye(len(controls))]))
            return (values[1:] - values[0]).T / 1e-5

        controls = np.linalg.lstsq(basis[:, 1:-1], rough - fixed, rcond=None)[0].ravel()
        for _ in range(8):  # short steps, so that nothing jumps over a wall
            box = (controls - 0.15 * size, controls + 0.15 * size)
            before = controls
            controls = least_squares(residuals, controls, jacobian, box, max_nfev=5).x
            if np.abs(controls - before).max() < 0.03 * size:
                break
        spline = BSpline(knots, np.vstack([poses[0], controls.reshape(-1, 3), poses[-1]]), 3)
        return np.asarray(spline(np.linspace(0, 1, 24 * count)))

    def refusal(self, status: str, text: str, pose: Floats) -> PlanError:
        """Return a refusal that begins with `text`, and names what is nearest to the system at a pose."""
        gaps = self.gaps(pose)
        part = int(gaps[1].min() < gaps[0].min())
        point = np.append(
            _in_world(pose, (self.system.carrier_discs, self.system.load_discs)[part])[gaps[part].argmin()], 0
        )
        hit = queries.nearest(self.views[part].tree, point, FIELD_RANGE)
        tree = self.views[part].tree
        owner = tree.owners[hit.triangle[0]] if hit.found[0] else -1
        who = "the load" if part else "a carrier"
        cause = f"'{self.scenery.name_of(owner)}' is in the way of {who}" if owner >= 0 else "the level floor ends"
        where = np.append(hit.point[0, :2], np.mean(self.system.bands[part]))
        return PlanError(
            "no_route" if status == "no_route" else "goal_blocked",
            f"{text}: {cause}. Make room there, or choose another target.",
            where,
        )

    def _node_clearances(self) -> Floats:
        """Return the (YAWS, *shape) clearances of all nodes. Each disc reads a shifted copy of its distance field."""
        clearances = np.full((YAWS, *self.shape), np.inf)
        system = self.system
        for (view, discs), yaw in product(
            zip(self.views, (system.carrier_discs, system.load_discs), strict=True), range(YAWS)
        ):
            corners = np.rint((_in_world(np.append(self.first, yaw * 2 * np.pi / YAWS), discs) - view.low) / view.cell)
            for (x, y), radius in zip(corners.astype(int).tolist(), discs[:, 2].tolist(), strict=True):
                np.minimum(
                    clearances[yaw],
                    view.distances[x::CELLS_PER_STEP, y::CELLS_PER_STEP][: self.shape[0], : self.shape[1]] - radius,
                    out=clearances[yaw],
                )
        return clearances

    def _edge_costs(self, node_costs: Floats) -> csr_matrix:
        """Return the sparse matrix of the costs of all edges, given each node's factor on cost."""
        system = self.system
        padded = np.pad(node_costs, ((0, 0), (2, 2), (2, 2)), constant_values=np.inf)
        numbers = np.pad(np.arange(node_costs.size, dtype=np.int32).reshape(node_costs.shape), ((0, 0), (2, 2), (2, 2)))
        lefts = left_of(np.arange(YAWS)[:, None] * 2 * np.pi / YAWS + system.carrier_poses[:, 2])[..., :2]
        rows = []
        ends = []
        for x, y, turn in [*((*move, 0) for move in MOVES), (0, 0, 1), (0, 0, -1)]:
            way = self.step * np.array([x, y])
            there = np.s_[:, 2 + x : 2 + x + self.shape[0], 2 + y : 2 + y + self.shape[1]]
            cost = np.sqrt(way @ way + (SIDEWAYS_COST**2 - 1) * ((lefts @ way) ** 2).max(axis=1))
            cost += abs(turn) * TURNING_COST * system.radius * 2 * np.pi / YAWS
            rows.append((cost[:, None, None] * (node_costs + np.roll(padded[there], turn, axis=0)) / 2).ravel())
            ends.append(np.roll(numbers[there], turn, axis=0).ravel())
        costs = np.array(rows).T
        targets = np.array(ends).T
        usable = np.isfinite(costs)
        return csr_matrix(
            (costs[usable], targets[usable], np.append(0, usable.sum(axis=1).cumsum())), (node_costs.size,) * 2
        )

    def _node(self, pose: Floats) -> int:
        """Return the number of the node that is nearest to a pose."""
        x, y = np.rint((pose[:2] - self.first) / self.step).astype(int)
        return int(np.ravel_multi_index((round(pose[2] * YAWS / 2 / np.pi) % YAWS, x, y), (YAWS, *self.shape)))

    def _poses_of(self, nodes: Ints) -> Floats:
        """Return the (n, 3) poses of some nodes."""
        yaws, xs, ys = np.unravel_index(nodes, (YAWS, *self.shape))
        return np.column_stack([self.first + self.step * np.column_stack([xs, ys]), wrapped(yaws * 2 * np.pi / YAWS)])
