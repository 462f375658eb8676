"""The shortest slide, by a visibility graph among obstacles grown by the shape (Lozano-Pérez and Wesley, 1979).

The graph's nodes are the corners of the grown obstacles. Its edges are left to the exact sweep, and are only checked
as the search comes to them. There is one graph for each of a few ways to be turned.
"""

import heapq

import numpy as np

from ..arrays import Floats
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.yaws import turned, wrapped, yaw_of
from ..progress import Progress
from ..search.space import edge_lengths, is_free
from .space import RigidSpace

SIDES = 12  # of the polygon round the shape
MOST_CORNERS, MOST_CHECKS = 600, 4000  # of obstacles, and of edges in one graph
TURNING = 1.0  # what a turn costs beside its sweep, in the space's metric, so that none is made for nothing


def slide(space: RigidSpace, start: Floats, goals: Floats, patience: float, progress: Progress) -> Floats | None:
    """Return waypoints that turn on the spot at either end if need be, and only slide between, if there are any.

    It gives up once searches that found nothing have used `patience` times the checks of one graph.
    """
    corners, best, least = _corners(space, start, goals[0]), None, np.inf
    failures = 0.0
    for yaw in _yaws(space, start, goals[0]):
        goal = goals[np.abs(goals[:, 5] - yaw).argmin()]
        first, last = np.append(start[:5], yaw), np.append(goal[:5], yaw)
        turning = (1 + TURNING) * space.scales[5] * (abs(yaw - start[5]) + abs(goal[5] - yaw))
        if turning + length(last - first) < least and is_free(space, start, first) and is_free(space, last, goal):
            path, checks = _shortest(space, first, last, corners, least - turning, progress)
            failures += checks / MOST_CHECKS * (best is None)
            if path is not None:
                best, least = np.vstack([start, path, goal]), turning + edge_lengths(space, path).sum()
            elif best is None and failures >= patience:
                break
    return best


def _yaws(space: RigidSpace, start: Floats, goal: Floats) -> list[float]:
    """Those of the ends, and those that lay it along the nearest wall."""
    near = queries.nearest(space.scenery, (start[:3] + goal[:3]) / 2, float(length(goal - start)) + 4 * space.fit.reach)
    walls = queries.normals(space.scenery.triangles[near.triangle[near.found]])
    own = space.fit.base[0][:, np.abs(space.fit.base[0, 2]).argmin()]
    square = [yaw_of(wall) - yaw_of(own) + np.arange(4) * np.pi / 2 for wall in walls]
    others = wrapped(np.concatenate([*square, np.arange(1, 8) * np.pi / 4]))
    return list(dict.fromkeys([start[5], goal[5], *sorted(others.round(4), key=abs)]))


def _corners(space: RigidSpace, start: Floats, goal: Floats) -> Floats:
    """(n, 2): where the scenery has corners at the shape's height, thinned to those nearest the straight way."""
    heights = start[2] + space.body.triangles.reshape(-1, 3) @ space.fit.base[0, 2]
    a, b = (np.roll(space.scenery.triangles, shift, axis=1).reshape(-1, 3) for shift in (0, 3))
    # An edge that leaves that height counts only if it is upright. The rest are mostly the diagonals of faces.
    is_within = (heights.min() <= a[:, 2]) & (a[:, 2] <= heights.max())
    is_post = length((b - a)[:, :2]) < 0.3 * np.abs((b - a)[:, 2])
    points = a[is_within | is_post, :2]
    cell = 0.02 * space.fit.reach
    while len(kept := np.unique((points // cell).astype(np.int64), axis=0, return_index=True)[1]) > 4 * MOST_CORNERS:
        points, cell = points[kept], 2 * cell
    detours = length(points[kept] - start[:2]) + length(points[kept] - goal[:2])
    return points[kept[np.argsort(detours, kind="stable")[:MOST_CORNERS]]]


def _outline(space: RigidSpace, yaw: float) -> Floats:
    """(n, 2) corners, anticlockwise, of a polygon round the shape and its margin."""
    base = turned(yaw) @ space.fit.base[0]
    first = yaw_of(base[:, np.abs(base[2]).argmin()])
    angles = first + np.arange(SIDES) * 2 * np.pi / SIDES
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    room = (space.body.triangles.reshape(-1, 3) @ base[:2].T @ normals.T).max(axis=0) + 1.3 * space.fit.margin
    pairs = np.stack([normals, np.roll(normals, -1, axis=0)], axis=1)
    return np.linalg.solve(pairs, np.column_stack([room, np.roll(room, -1)])[..., None])[..., 0]


def _shortest(
    space: RigidSpace, start: Floats, goal: Floats, corners: Floats, bound: float, progress: Progress
) -> tuple[Floats | None, int]:
    """Search the edges that are tangent at both ends by A*. Return any way under a bound, and the checks made."""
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
        rotations.unit(np.vstack([np.zeros((2, 2)), flank[kept]])) @ turned(np.pi / 2)[:2, :2] for flank in flanks
    )
    places, parents = poses[:, :2], dict[int, int]()
    to_come, is_open = length(places - goal[:2]), np.ones(len(poses), bool)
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
        parents[node], is_open[node] = parent, False
        if node == 1:
            path = [1]
            while path[-1]:
                path.append(parents[path[-1]])
            return poses[path[::-1]], checks
        offsets = places - places[node]
        costs, paths = cost + length(offsets), rotations.unit(offsets)
        is_tangent = (paths @ before[node]) * (paths @ after[node]) > -1e-6
        is_tangent &= (paths * before).sum(axis=1) * (paths * after).sum(axis=1) > -1e-6
        is_tangent[1] = True
        for other in np.flatnonzero(is_open & (is_tangent | (node == 0)) & (costs + to_come < bound)).tolist():
            heapq.heappush(queue, (costs[other] + to_come[other], costs[other], other, node))
    return None, checks + 1
