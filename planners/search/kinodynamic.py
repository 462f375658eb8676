"""Kinodynamic RRT, for vehicles whose motion is limited by their state (LaValle and Kuffner, 2001).

The `vehicle` module describes states and controls.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..progress import Progress
from .correction import corrected
from .query import BATCH, SearchSettings
from .tree import SearchTree
from .vehicle import Vehicle, reversed_controls

MAX_CONNECT_EDGES = 12  # edges that a tree may grow toward the other in one attempt to connect (tuned)
CORRECTED_EDGES = 4  # edges on each side of a gap that are corrected to close it (tuned)
MAX_GAP = 0.4  # of a step: the widest gap that is worth correcting (tuned)


class Edge(NamedTuple):
    """A collision-free motion from one state, as a steering method returns it."""

    controls: Floats
    end: Floats  # the state in which it ends
    has_arrived: bool  # whether that is exactly the target


class Steering(Protocol):
    """A method that finds controls which take a vehicle from one state toward another."""

    is_exact: bool  # whether it can end exactly on its target, so that no correction is needed

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        """Return a free motion of at most about `step` toward the target, or None.

        `is_backward` tells that the tree which asks grows backward in time.
        """

    def escapes(self, state: Floats) -> Iterable[Iterable[Edge]]:
        """Return chains of edges that leave a tightly enclosed state, which sampling would be slow to find."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The result of a kinodynamic search."""

    controls: Floats  # (rows, 1 + controls), to be applied from the start
    goal: int  # the index of the goal that they reach
    samples: int  # how many the search drew


def kinodynamic_rrt(
    vehicle: Vehicle,
    steering: Steering,
    start: Floats,
    goals: Floats,
    trees: int,
    settings: SearchSettings,
    rng: np.random.Generator,
    progress: Progress,
) -> Trajectory:
    """Grow a tree of motions from the start, and with two `trees` another from the goals, backward in time.

    After each step toward a sample, the other tree tries to connect to the new state. A single tree tries to connect
    to a goal in the share `settings.goal_bias` of the rounds. Where the steering is not exact, the last gap is closed
    by `corrected`. Raises `PlanError` if the budget ends.
    """
    from_start = _MotionTree(vehicle, steering, start[None], 1)
    from_goals = _MotionTree(vehicle, steering, goals * vehicle.time_reversal, -1)
    for goal in range(len(goals)):
        if found := from_start.connect(from_goals, goal, settings.step, 0):
            return found
    both_ways = (from_goals, from_start), (from_start, from_goals)
    for growing, other in both_ways[2 - trees :]:  # a single tree grows only from the start
        if found := growing.escape(other, settings.step):
            return found
    for first in range(0, settings.samples, BATCH):
        progress.tick()
        samples = vehicle.sample(rng, BATCH)
        for drawn, sample, point in zip(
            range(first + 1, settings.samples + 1), samples, vehicle.embed(samples), strict=False
        ):
            growing, other = (from_goals, from_start) if trees > 1 and drawn % 2 else (from_start, from_goals)
            new = growing.grow(growing.tree.nearest(point)[0], sample, settings.step)[0]
            if new is None:
                continue
            if trees > 1:
                found = other.connect(growing, new, settings.step)
            elif rng.random() < settings.goal_bias:
                found = from_start.connect(from_goals, int(rng.integers(len(goals))), settings.step, new)
            if found:
                return Trajectory(found.controls, found.goal, drawn)
    raise PlanError("out_of_budget", f"No trajectory was found with {settings.samples} samples.")


class _MotionTree:
    """A tree of states joined by controls.

    A tree that grows backward in time holds time-reversed states, and so grows just as a forward one does.
    """

    def __init__(self, vehicle: Vehicle, steering: Steering, roots: Floats, direction: int) -> None:
        self.vehicle = vehicle
        self.steering = steering
        self.is_backward = direction < 0
        self.tree = SearchTree(vehicle, roots)  # type: ignore[arg-type]
        self.controls = [np.empty((0, 1 + len(vehicle.control_limits)))] * len(roots)  # that lead to each node

    def grow(self, node: int, target: Floats, step: float) -> tuple[int | None, bool]:
        """Steer from a node toward a target. Return the new node or None, and whether it is the target."""
        edge = self.steering.toward(self.tree.configurations[node], target, step, self.is_backward)
        return (None, False) if edge is None else (self._add(edge, node), edge.has_arrived)

    def escape(self, other: "_MotionTree", step: float) -> Trajectory | None:
        """Add the steering's escapes from the first root, and try to connect to the other tree from each node."""
        for chain in self.steering.escapes(self.tree.configurations[0]):
            node = 0
            for edge in chain:
                node = self._add(edge, node)
                if found := self.connect(other, 0, step, node):
                    return found
        return None

    def _add(self, edge: Edge, node: int) -> int:
        self.controls.append(edge.controls)
        return self.tree.add(edge.end, self.vehicle.embed(edge.end), node)

    def connect(self, other: "_MotionTree", theirs: int, step: float, node: int | None = None) -> Trajectory | None:
        """Try to connect to the other tree's node `theirs`, from `node` or else from the nearest node."""
        target = other.tree.configurations[theirs] * self.vehicle.time_reversal
        point = self.vehicle.embed(target)
        node = self.tree.nearest(point)[0] if node is None else node
        if self.steering.is_exact:
            new, has_arrived = self.grow(node, target, np.inf)
            return self._joined(other, new, theirs, 0) if new is not None and has_arrived else None
        gap = np.linalg.norm(self.tree.points[node] - point)
        for _ in range(MAX_CONNECT_EDGES):
            new = self.grow(node, target, step)[0]
            if new is None or (narrower := np.linalg.norm(self.tree.points[new] - point)) >= gap:
                break
            node, gap = new, narrower
        return self._joined(other, node, theirs, CORRECTED_EDGES) if gap < MAX_GAP * step else None

    def _joined(self, other: "_MotionTree", ours: int, theirs: int, bridged: int) -> Trajectory | None:
        """Return the trajectory through one node of each tree, or None if the gap between them cannot be closed.

        To close it, up to `bridged` edges on each side are corrected.
        """
        if self.is_backward:
            return other._joined(self, theirs, ours, bridged)
        vehicle = self.vehicle
        there = self.tree.branch(ours)[::-1]
        back = other.tree.branch(theirs)
        parts = [self.controls[node] for node in there] + [
            reversed_controls(vehicle, other.controls[node]) for node in back
        ]
        if bridged:
            first = max(len(there) - bridged, 1)
            last = min(bridged, len(back) - 1)
            start = self.tree.configurations[there[first - 1]]
            end = other.tree.configurations[back[last]]
            span = slice(first, len(there) + last)
            bridge = corrected(vehicle, start, np.vstack([parts[0], *parts[span]]), end * vehicle.time_reversal)
            if bridge is None or vehicle.free_time(start, bridge) < np.inf:
                return None
            parts[span] = [bridge]
        return Trajectory(np.vstack(parts), back[-1], 0)
