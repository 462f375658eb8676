"""Tell which shut door a route should lead through first, and which parts shut a thing in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats
from ..geometry import queries
from ..geometry.rotations import distances_along, length
from ..geometry.world import Scenery
from ..locomotion.destinations import OUT_OF_VIEW_COST, Beside, waypoint_at
from ..locomotion.given_footprints import GivenFootprints
from ..locomotion.start import prepare_walk
from ..locomotion.walk_query import WalkQuery
from ..locomotion.walker import Walker
from ..manipulation.planning_scene import PlanningScene
from ..navigation.graph import NavigationGraph, WalkableGround
from ..navigation.graph_search import GoalPoses, find_path
from ..progress import Progress
from .part import Part

OPEN_ENOUGH = 2.3  # times half the shoulders' width, to which a door's gap needs no opening (tuned)
LEAD = 1.3  # metres in an adult before and after a doorway, at which the route tells how it is passed (tuned)
SHUT_IN_DEPTH = 0.9  # metres behind a cupboard door or under a lid, within which a thing may be shut in (tuned)
HAND_ROOM = 0.07  # metres beside a thing that must not be covered either (tuned)
OPEN_SHARE = 0.7  # of its travel, from which a cupboard or a drawer is open enough to reach into (tuned)


@dataclass(frozen=True, eq=False)
class InViewOf(Beside):
    """A destination near a surface that is never on the other side of a wall, however much nearer that is."""

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return the stances round the surface from which it can be seen, if there are any."""
        poses = super().goal_poses(scenery, walker, graph)
        is_in_view = poses.costs < OUT_OF_VIEW_COST * walker.measures.size
        return GoalPoses(*(column[is_in_view] for column in poses)) if is_in_view.any() else poses


@dataclass(frozen=True, eq=False)
class Crossing:
    """A route's way through a shut door."""

    door: Part
    before: Floats  # a point of the route a little before the doorway
    after: Floats
    passed: int  # how many of the via points come before it


def first_crossing(
    scene: PlanningScene, doors: Sequence[Part], query: WalkQuery, progress: Progress
) -> Crossing | None:
    """Return the first door on the best route, or None if that needs none. Refuse if not even the doors give a route.

    A shut door costs what a curtain does, which is about as much as the walk in the time that it takes.
    """
    assert not isinstance(query.goal, GivenFootprints)
    start = prepare_walk(scene, query.style, query.seed, query.bends_toes, progress)
    world, walker = start.planning_scene.world, start.walker
    volume = walker.measures.volume
    doors = [one for one in doors if _gap(one) < min(OPEN_ENOUGH * volume.half_width, 0.9 * _gap(one, fully=True))]
    names = {name for door in doors for name in door.names}
    if not (leaves := [one for one in world.static.obstacles if one.name in names]):
        return None
    scenery, soft = world.without(names).static, Scenery([*leaves, *(world.soft.obstacles if world.soft else ())])
    waypoints = [*(waypoint_at(scenery, volume.size, *via) for via in query.via), query.goal.waypoint(scenery, walker)]
    goal_poses = partial(query.goal.goal_poses, scenery, walker)
    path = find_path(
        WalkableGround(scenery, volume, soft), start.initial_stance.position, waypoints, goal_poses, [], progress
    )
    found = [
        (index, door) for door in doors if (index := _crossed_at(door, path.points, volume.half_depth)) is not None
    ]
    if not found:
        return None
    index, door = min(
        found, key=lambda pair: (pair[0], float(length(pair[1].shut_front.centre - path.points[pair[0]])))
    )
    along = distances_along(path.points)
    sides = np.sign(door.shut_front.offsets(path.points)[:, 2])
    near = np.flatnonzero(np.abs(along - along[index]) < LEAD * volume.size)
    before, after = near[sides[near] == sides[index]][0], near[sides[near] == sides[index + 1]][-1]
    return Crossing(door, path.points[before], path.points[after], int((path.via_indices <= index).sum()))


def _gap(door: Part, fully: bool = False) -> float:
    """Return the metres between a door's free edge and its frame, as it stands or when it is `fully` open."""
    articulation, width = door.articulation, float(door.front.sizes[0])
    opening = articulation.travel if fully else articulation.opening
    return float(width * np.sin(min(opening, np.pi / 2))) if articulation.is_hinge else opening


def _crossed_at(door: Part, points: Floats, half_width: float) -> int | None:
    """Return the index of the point after which a line on the ground first passes through a shut door, or None."""
    front = door.shut_front
    across, up, through = front.offsets(points).T
    is_inside = (np.abs(across) < front.sizes[0] / 2 + half_width) & (
        np.abs(up + front.sizes[1] / 2) < front.sizes[1] / 3
    )
    crossings = np.flatnonzero(((through[:-1] > 0) != (through[1:] > 0)) & is_inside[:-1])
    return int(crossings[0]) if len(crossings) else None


def shutting_in(parts: Sequence[Part], point: Floats, scenery: Scenery) -> list[Part]:
    """Return the cupboard doors, lids and drawers that must be opened to get at a point, the nearest first.

    `scenery` must not have those parts in it, nor the thing at the point.
    """
    found = []
    for part in parts:
        if part.is_passage or part.articulation.opening > OPEN_SHARE * part.articulation.travel:
            continue
        if part.is_drawer:
            tray = part.boxes[0]
            if tray.excess(point).max() < 0:
                return [part]
            continue
        front = part.shut_front
        depth, beside = -float(front.offsets(point)[2]), float(front.excess(point)[:2].max())
        if 0 < depth < SHUT_IN_DEPTH and beside < HAND_ROOM:
            aim = front.at(0, front.offsets(point).clip(-0.4 * front.sizes, 0.4 * front.sizes))
            if not queries.first_crossing(scenery.tree, point, aim).found[0]:
                found.append((beside, part))
    return [part for _, part in sorted(found, key=lambda pair: pair[0])]
