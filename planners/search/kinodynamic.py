"""Kinodynamic RRT, for things whose motion is limited by their state (LaValle and Kuffner, 2001).

A state ends with its *rates*, of which a control is the derivative. *Controls* are rows of a duration and a control.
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
from .vehicle import Vehicle, backward

CHASE = 12  # edges that a tree may grow toward the other in one go
BRIDGE = 4  # edges on each side of a gap that are corrected to close it
NEAR = 0.4  # of a step: the widest gap that is worth correcting


class Edge(NamedTuple):
    controls: Floats
    end: Floats
    has_arrived: bool  # exactly


class Steering(Protocol):
    is_exact: bool

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        """A free motion of about a step at most, if there is one. A tree that `is_backward` runs against time."""

    def escapes(self, state: Floats) -> Iterable[Iterable[Edge]]:
        """Chains of edges by which a state that is hemmed in may be left, which chance would be slow to find."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    controls: Floats  # from the start
    goal: int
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

    After each step toward a sample, the other tree runs at the new state. A single tree runs at a goal in a share of
    the rounds, `settings.goal_bias`. Where the steering is not exact, the last gap is closed by `corrected`.
    """
    ahead, behind = _Growth(vehicle, steering, start[None], 1), _Growth(vehicle, steering, goals * vehicle.mirror, -1)
    for goal in range(len(goals)):
        if found := ahead.chase(behind, goal, settings.step, 0):
            return found
    for grower, other in ((behind, ahead), (ahead, behind))[2 - trees :]:
        if found := grower.escape(other, settings.step):
            return found
    for first in range(0, settings.samples, BATCH):
        progress.tick()
        samples = vehicle.sample(rng, BATCH)
        for drawn, sample, point in zip(
            range(first + 1, settings.samples + 1), samples, vehicle.embed(samples), strict=False
        ):
            grower, other = (behind, ahead) if trees > 1 and drawn % 2 else (ahead, behind)
            new = grower.grow(grower.tree.nearest(point)[0], sample, settings.step)[0]
            if new is None:
                continue
            if trees > 1:
                found = other.chase(grower, new, settings.step)
            elif rng.random() < settings.goal_bias:
                found = ahead.chase(behind, int(rng.integers(len(goals))), settings.step, new)
            if found:
                return Trajectory(found.controls, found.goal, drawn)
    raise PlanError("out_of_budget", f"No trajectory was found with {settings.samples} samples.")


class _Growth:
    """One tree. One that runs against time holds mirrored states, and so grows just as the other does."""

    def __init__(self, vehicle: Vehicle, steering: Steering, roots: Floats, direction: int) -> None:
        self.vehicle, self.steering, self.is_backward = vehicle, steering, direction < 0
        self.tree = SearchTree(vehicle, roots)  # type: ignore[arg-type]
        self.controls = [np.empty((0, 1 + len(vehicle.most)))] * len(roots)  # that lead to each node

    def grow(self, node: int, target: Floats, step: float) -> tuple[int | None, bool]:
        edge = self.steering.toward(self.tree.configurations[node], target, step, self.is_backward)
        return (None, False) if edge is None else (self._add(edge, node), edge.has_arrived)

    def escape(self, other: "_Growth", step: float) -> Trajectory | None:
        """Grow the steering's own ways out of the first root, and try for the other tree from each node."""
        for chain in self.steering.escapes(self.tree.configurations[0]):
            node = 0
            for edge in chain:
                node = self._add(edge, node)
                if found := self.chase(other, 0, step, node):
                    return found
        return None

    def _add(self, edge: Edge, node: int) -> int:
        self.controls.append(edge.controls)
        return self.tree.add(edge.end, self.vehicle.embed(edge.end), node)

    def chase(self, other: "_Growth", theirs: int, step: float, node: int | None = None) -> Trajectory | None:
        """Run at a node of the other tree, from the nearest of this one unless one is given."""
        target = other.tree.configurations[theirs] * self.vehicle.mirror
        point = self.vehicle.embed(target)
        node = self.tree.nearest(point)[0] if node is None else node
        if self.steering.is_exact:
            new, has_arrived = self.grow(node, target, np.inf)
            return self._joined(other, new, theirs, 0) if new is not None and has_arrived else None
        gap = np.linalg.norm(self.tree.points[node] - point)
        for _ in range(CHASE):
            new = self.grow(node, target, step)[0]
            if new is None or (narrower := np.linalg.norm(self.tree.points[new] - point)) >= gap:
                break
            node, gap = new, narrower
        return self._joined(other, node, theirs, BRIDGE) if gap < NEAR * step else None

    def _joined(self, other: "_Growth", ours: int, theirs: int, bridged: int) -> Trajectory | None:
        if self.is_backward:
            return other._joined(self, theirs, ours, bridged)
        vehicle, there, back = self.vehicle, self.tree.branch(ours)[::-1], other.tree.branch(theirs)
        parts = [self.controls[node] for node in there] + [backward(vehicle, other.controls[node]) for node in back]
        if bridged:
            first, last = max(len(there) - bridged, 1), min(bridged, len(back) - 1)
            start, end = self.tree.configurations[there[first - 1]], other.tree.configurations[back[last]]
            span = slice(first, len(there) + last)
            bridge = corrected(vehicle, start, np.vstack([parts[0], *parts[span]]), end * vehicle.mirror)
            if bridge is None or vehicle.free_time(start, bridge) < np.inf:
                return None
            parts[span] = [bridge]
        return Trajectory(np.vstack(parts), back[-1], 0)
