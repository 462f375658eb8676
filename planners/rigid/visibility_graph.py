"""Find the shortest slide by a visibility graph among grown obstacles (Lozano-Pérez and Wesley, 1979).

The graph's nodes are the corners of the obstacles after they are grown by the shape. Its edges are left to the exact
sweep, and are checked only when the search comes to them. There is one graph for each of a few yaws of the shape.
"""

import heapq

import numpy as np

from ..arrays import Floats
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.yaws import wrapped, yaw_matrix, yaw_of
from ..progress import Progress
from ..search.space import edge_lengths, is_free
from .space import RigidSpace

OUTLINE_SIDES = 12  # of the polygon round the shape; tuned
OUTLINE_MARGIN = 1.3  # times the margin, by which that polygon is grown; tuned
MOST_CORNERS = 600  # of the obstacles, that are used; tuned
MOST_CHECKS = 4000  # of edges in one graph; tuned
TURN_COST = 1.0  # the share that is added to a turn's length in the metric, so that none is made for nothing; tuned


def slide(space: RigidSpace, start: Floats, goals: Floats, budget: float, progress: Progress) -> Floats | None:
    """Return waypoints that turn on the spot at either end if need be, and only slide between, or None.

    The search gives up once graphs that led nowhere have used `budget` times the checks of one graph.
    """
    corners = _corners(space, start, goals[0])
    best = None
    least = np.inf
    failures = 0.0
    for yaw in _yaws(space, start, goals[0]):
        goal = goals[np.abs(goals[:, 5] - yaw).argmin()]
        first, last = np.append(start[:5], yaw), np.append(goal[:5], yaw)
        turning = (1 + TURN_COST) * space.scales[5] * (abs(yaw - start[5]) + abs(goal[5] - yaw))
        if turning + length(last - first) < least and is_free(space, start, first) and is_free(space, last, goal):
            path, checks = _shortest(space, first, last, corners, least - turning, progress)
            if best is None:
                failures += checks / MOST_CHECKS
            if path is not None:
                best = np.vstack([start, path, goal])
                least = turning + edge_lengths(space, path).sum()
            elif best is None and failures >= budget:
                break
    return best


def _yaws(space: RigidSpace, start: Floats, goal: Floats) -> list[float]:
    """Return the yaws to try: those of the ends, those square to the nearest wall, and every eighth of a turn."""
    near = queries.nearest(
        space.scenery, (start[:3] + goal[:3]) / 2, float(length(goal - start)) + 4 * space.bounding_radius
    )
    walls = queries.normals(space.scenery.triangles[near.triangle[near.found]])
    own = space.tolerances.base[0][:, np.abs(space.tolerances.base[0, 2]).argmin()]
    square = [yaw_of(wall) - yaw_of(own) + np.arange(4) * np.pi / 2 for wall in walls]
    others = wrapped(np.concatenate([*square, np.arange(1, 8) * np.pi / 4]))
    return list(dict.fromkeys([start[5], goal[5], *sorted(others.round(4), key=abs)]))


def _corners(space: RigidSpace, start: Floats, goal: Floats) -> Floats:
    """Return the (n, 2) corners of the scenery at the shape's height, thinned to those nearest the straight path."""
    heights = start[2] + space.body.triangles.reshape(-1, 3) @ space.tolerances.base[0, 2]
    a, b = (np.roll(space.scenery.triangles, shift, axis=1).reshape(-1, 3) for shift in (0, 3))
    # An edge that leaves that height counts only if it is upright. The rest are mostly the diagonals of faces.
    is_within = (heights.min() <= a[:, 2]) & (a[:, 2] <= heights.max())
    is_post = length((b - a)[:, :2]) < 0.3 * np.abs((b - a)[:, 2])
    points = a[is_within | is_post, :2]
    cell = 0.02 * space.bounding_radius
    while len(kept := np.unique((points // cell).astype(np.int64), axis=0, return_index=True)[1]) > 4 * MOST_CORNERS:
        points = points[kept]
        cell = 2 * cell
    detours = length(points[kept] - start[:2]) + length(points[kept] - goal[:2])
    return points[kept[np.argsort(detours, kind="stable")[:MOST_CORNERS]]]


def _outline(space: RigidSpace, yaw: float) -> Floats:
    """Return the (n, 2) corners, anticlockwise, of a polygon round the shape at some yaw and its margin."""
    base = yaw_matrix(yaw) @ space.tolerances.base[0]
    first = yaw_of(base[:, np.abs(base[2]).argmin()])
    angles = first + np.arange(OUTLINE_SIDES) * 2 * np.pi / OUTLINE_SIDES
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    offsets = (space.body.triangles.reshape(-1, 3) @ base[:2].T @ normals.T).max(
        axis=0
    ) + OUTLINE_MARGIN * space.tolerances.margin
    pairs = np.stack([normals, np.roll(normals, -1, axis=0)], axis=1)
    return np.linalg.solve(pairs, np.column_stack([offsets, np.roll(offsets, -1)])[..., None])[..., 0]


def _shortest(
    space: RigidSpace, start: Floats, goal: Floats, corners: Floats, bound: float, progress: Progress
) -> tuple[Floats | None, int]:
    """Search by A* over the edges that are tangent at both ends.

    Return the shortest path if one is shorter than `bound`, or else None, and the number of edges that were checked.
    """
    if is_free(space, start, goal):
        return np.array([start, goal]), 1
    outline = -_outline(space, start[5])
    places = (corners[:, None] + outline).reshape(-1, 2)
    flanks = [np.tile(np.roll(outline, shift, axis=0) - outline, (len(corners), 1)) for shift in (1, -1)]
    is_within = ((space.bounds[0, :2] <= places) & (places <= space.bounds[1, :2])).all(axis=1)
    near = np.flatnonzero(is_within & (length(places - start[:2]) + length(places - goal[:2]) < bound))
    poses = np.column_stack([places, np.tile(start[2:], (len(places), 1))])
    kept = [node for node in near.tolist() if space.is_valid(poses[node])]
    poses = np.vstack([start, goal, poses[kept]])
    before, after = (
        rotations.unit(np.vstack([np.zeros((2, 2)), flank[kept]])) @ yaw_matrix(np.pi / 2)[:2, :2] for flank in flanks
    )
    places = poses[:, :2]
    parents = dict[int, int]()
    to_goal = length(places - goal[:2])
    is_open = np.ones(len(poses), bool)
    queue = [(0.0, 0.0, 0, 0)]
    for checks in range(MOST_CHECKS):
        while queue and not is_open[queue[0][2]]:
            heapq.heappop(queue)
        if not queue:
            break
        _, cost, node, parent = heapq.heappop(queue)
        if checks % 32 == 0:
            progress.tick()
        if node and not is_free(space, poses[parent], poses[node]):
            continue
        parents[node] = parent
        is_open[node] = False
        if node == 1:
            path = [1]
            while path[-1]:
                path.append(parents[path[-1]])
            return poses[path[::-1]], checks
        offsets = places - places[node]
        costs = cost + length(offsets)
        directions = rotations.unit(offsets)
        is_tangent = (directions @ before[node]) * (directions @ after[node]) > -1e-6
        is_tangent &= (directions * before).sum(axis=1) * (directions * after).sum(axis=1) > -1e-6
        is_tangent[1] = True
        for other in np.flatnonzero(is_open & (is_tangent | (node == 0)) & (costs + to_goal < bound)).tolist():
            heapq.heappush(queue, (costs[other] + to_goal[other], costs[other], other, node))
    return None, checks + 1
