"""The interface of a crowd's global planners, and the routes on the navigation graph that they share.

A global planner gives each agent a local goal: a point on its route to which it can walk in a straight line. The three
planners are in `corridors`, `adaptive` and `voronoi`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length, unit
from .ground import CrowdGround, scaled_costs
from .line_of_sight import MOST_CLEARANCE
from .neighbours import RADIUS, VX, VY, WEIGHT

WRONG_SIDE_COST = 6.0  # extra cost for each metre along a wall on the left, against an opposing flow; tuned
OPPOSED_SHARE = 0.2  # of a route's nodes: if more have an opposing flow, the flow keeps right; tuned
PARKED_COST = 30.0  # the factor on costs where an unyielding disc stands still; tuned
PARKED_SPEED = 0.1  # m/s in an adult under which a disc counts as standing still; tuned


class CostField(NamedTuple):
    """The cheapest paths from every node of a graph to a set of goal nodes."""

    costs: Floats  # from each node to the nearest goal, or infinity
    next_nodes: Ints  # the next node on each node's path; negative at a goal, or if there is no path

    @classmethod
    def to(cls, matrix: csr_matrix, nodes: Ints) -> "CostField":
        """Compute the field toward some goal nodes by Dijkstra's algorithm, from a matrix of link costs."""
        costs, next_nodes, _ = dijkstra(matrix, indices=nodes, return_predecessors=True, min_only=True)
        return cls(costs, next_nodes.astype(np.int64))

    def path(self, node: int) -> Ints:
        """Return the nodes of the cheapest path from a node to its goal, both ends included."""
        nodes = [node]
        while self.next_nodes[nodes[-1]] >= 0:
            nodes.append(self.next_nodes[nodes[-1]])
        return np.array(nodes)


class FlowRoutes(NamedTuple):
    """The nodes of a flow's two areas, and the cheapest paths to its goal area."""

    starts: Ints  # the nodes in the start area
    goals: Ints  # the nodes in the goal area
    field: CostField
    matrix: csr_matrix  # the cost of each link for this flow
    keeps_right: bool = False  # whether the flow meets an opposing one, and so keeps to the right

    def lanes(self, agent_lanes: Floats) -> Floats:
        """Return the (n, 2) shares of the clearance that some agents keep to their left and to their right.

        `agent_lanes` are their values of `Agents.lanes`. The result is meant for `CrowdGround.furthest_visible`.
        """
        return np.column_stack([0.75 + 0.2 * agent_lanes if self.keeps_right else agent_lanes, agent_lanes])


class CrowdState(NamedTuple):
    """A crowd on one tick. Each array has one row for each agent that is present."""

    ids: Ints  # the agents' indices in `Agents`
    places: Floats  # (n, 3), in metres
    nodes: Ints  # the node under each agent
    discs: Floats  # the table of discs: these agents first, and then the unyielding discs


class GlobalPlanner(Protocol):
    """A planner that chooses routes for all the agents of a crowd."""

    def observe(self, state: CrowdState) -> None:
        """Update the routes to where all the discs are now. This is called a few times a second."""

    def local_goals(self, state: CrowdState, rows: Ints) -> Floats:
        """Return the (n, 3) points toward which the agents in some rows of a state should walk straight."""

    def divert(self, state: CrowdState, rows: Ints) -> None:
        """Give another route, if there is one, to the stuck agents in some rows of a state."""


@dataclass(frozen=True, eq=False)
class RoutedAgents:
    """What a global planner knows of the agents, as arrays with one entry for each agent."""

    flows: Ints  # the index of the agent's flow
    nodes: Ints  # the node on which it starts
    lanes: Floats  # as in `Agents`
    random_draws: Floats  # as in `Agents`


def parked_nodes(ground: CrowdGround, discs: Floats) -> Bools:
    """Tell for each node whether an unyielding disc stands still so near that no agent can be there."""
    discs = discs[(discs[:, WEIGHT] == 0) & (length(discs[:, VX : VY + 1]) < PARKED_SPEED * ground.size)]
    parked = np.zeros(len(ground.points), bool)
    radii = discs[:, RADIUS] + ground.walkable.volume.half_width
    for nodes in ground.graph.node_tree.query_ball_point(discs[:, :3], radii):
        parked[nodes] = True
    return parked


def with_keep_right(ground: CrowdGround, flow_routes: Sequence[FlowRoutes]) -> list[FlowRoutes]:
    """Return the flows' routes, changed so that opposing flows avoid the walls on their left.

    Two such flows then share a door or a stair as two lanes.
    """
    directions = []
    walls = ground.grid.walls
    found = []
    for routes in flow_routes:
        next_nodes = np.where(routes.field.next_nodes < 0, np.arange(len(ground.points)), routes.field.next_nodes)
        # Each pass doubles the look-ahead, so the direction is that to the eighth node on.
        for _ in range(3):
            next_nodes = next_nodes[next_nodes]
        directions.append(unit((ground.points[next_nodes] - ground.points) * (1, 1, 0)))
    clearance = (walls[..., :2] * ground.points[:, None, :2]).sum(axis=2) - walls[..., 2]
    for routes, direction in zip(flow_routes, directions, strict=True):
        is_opposed = np.any([(direction * other).sum(axis=1) < 0 for other in directions], axis=0)
        if is_opposed[routes.field.path(routes.starts[len(routes.starts) // 2])].mean() > OPPOSED_SHARE:
            aside = (direction[:, None, 1] * walls[..., 0] - direction[:, None, 0] * walls[..., 1]).clip(min=0)
            lack = (np.sqrt(aside) * (1 - clearance / (MOST_CLEARANCE * ground.size)).clip(0, 1) ** 2).max(axis=1)
            matrix = scaled_costs(routes.matrix, 1 + WRONG_SIDE_COST * lack * is_opposed)
            routes = routes._replace(field=CostField.to(matrix, routes.goals), matrix=matrix, keeps_right=True)
        found.append(routes)
    return found
