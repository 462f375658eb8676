"""What every router is given and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length, unit
from .ground import CrowdGround, with_tolls
from .line_of_sight import OPEN
from .neighbours import RADIUS, VX, VY, WEIGHT

WRONG_SIDE = 6.0  # what a metre costs more along a wall on the left, against a stream
PARKED = 30.0  # what a metre costs where something stands that will not yield


class CostField(NamedTuple):
    """For each node: the cost from there to a goal, and the next node on the way, which is negative at the end."""

    costs: Floats
    onward: Ints

    @classmethod
    def to(cls, matrix: csr_matrix, nodes: Ints) -> "CostField":
        costs, onward, _ = dijkstra(matrix, indices=nodes, return_predecessors=True, min_only=True)
        return cls(costs, onward.astype(np.int64))

    def way(self, node: int) -> Ints:
        nodes = [node]
        while self.onward[nodes[-1]] >= 0:
            nodes.append(self.onward[nodes[-1]])
        return np.array(nodes)


class FlowRoutes(NamedTuple):
    """The nodes of a flow's two areas, and the cheapest ways to the second."""

    starts: Ints
    goals: Ints
    field: CostField
    matrix: csr_matrix  # the cost of each link for it
    keeps_right: bool = False

    def lanes(self, own: Floats) -> Floats:
        """For `Ground.aims`, from each walker's own."""
        return np.column_stack([0.75 + 0.2 * own if self.keeps_right else own, own])


class CrowdState(NamedTuple):
    """Parallel arrays over the walkers that are on the ground, and the discs of all that is there."""

    who: Ints
    places: Floats
    nodes: Ints
    discs: Floats  # those walkers first


class GlobalPlanner(Protocol):
    def observe(self, moment: CrowdState) -> None:
        """Take note of where everything is, a few times a second."""

    def aims(self, moment: CrowdState, rows: Ints) -> Floats:
        """The points to which some of a moment's walkers should go straight."""

    def divert(self, moment: CrowdState, rows: Ints) -> None:
        """Have some that are stuck try another way, if there is one."""


@dataclass(frozen=True, eq=False)
class RoutedAgents:
    """Parallel arrays over the walkers, as a router knows them."""

    streams: Ints
    nodes: Ints  # on which they start
    lanes: Floats  # from 0, close round each corner, to 1, down the middle
    whims: Floats  # from 0 to 1, and the same for those who walk together


def parked_on(ground: CrowdGround, discs: Floats) -> Bools:
    """The nodes that are taken by discs which stand, and do not yield."""
    discs = discs[(discs[:, WEIGHT] == 0) & (length(discs[:, VX : VY + 1]) < 0.1 * ground.size)]
    parked, radii = np.zeros(len(ground.points), bool), discs[:, RADIUS] + ground.terrain.volume.half_width
    for nodes in ground.graph.finder.query_ball_point(discs[:, :3], radii):
        parked[nodes] = True
    return parked


def keeping_right(ground: CrowdGround, streams: Sequence[FlowRoutes]) -> list[FlowRoutes]:
    """Where streams go opposite ways, each shuns walls on its left. So they share a door or a stair as two lanes."""
    ways, walls, found = [], ground.floor.walls, []
    for stream in streams:
        onward = np.where(stream.field.onward < 0, np.arange(len(ground.points)), stream.field.onward)
        for _ in range(3):
            onward = onward[onward]
        ways.append(unit((ground.points[onward] - ground.points) * (1, 1, 0)))
    room = (walls[..., :2] * ground.points[:, None, :2]).sum(axis=2) - walls[..., 2]
    for stream, way in zip(streams, ways, strict=True):
        is_opposed = np.any([(way * other).sum(axis=1) < 0 for other in ways], axis=0)
        if is_opposed[stream.field.way(stream.starts[len(stream.starts) // 2])].mean() > 0.2:
            aside = (way[:, None, 1] * walls[..., 0] - way[:, None, 0] * walls[..., 1]).clip(min=0)
            lack = (np.sqrt(aside) * (1 - room / (OPEN * ground.size)).clip(0, 1) ** 2).max(axis=1)
            matrix = with_tolls(stream.matrix, 1 + WRONG_SIDE * lack * is_opposed)
            stream = stream._replace(field=CostField.to(matrix, stream.goals), matrix=matrix, keeps_right=True)
        found.append(stream)
    return found
