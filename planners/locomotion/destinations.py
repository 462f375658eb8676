"""The places where a walk may end: on a point or beside a mesh. `within_reach` has a third kind."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Bools, Floats
from ..body.manner import Manner
from ..errors import PlanError
from ..geometry import queries
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..navigation.diagnosis import NoGround
from ..navigation.graph import NavigationGraph
from ..navigation.graph_search import GoalPoses, Waypoint
from ..navigation.tiles import CELL
from .ending import FinalStances, WalkEnding
from .footholds import FAULT_MESSAGES, FIRM, try_footholds
from .heuristic import FACING_ANGLES, clearance_cost
from .step_clearance import trunk_clearance
from .walker import PELVIS_AHEAD, Walker

MAX_ABOVE_FLOOR = 2.3  # metres in an adult that a goal may be above its floor (tuned)
MAX_BELOW_FLOOR = 0.3  # metres in an adult that a goal may be below its floor (tuned)
# Metres in an adult by which a stance may miss its point, so that both feet fit on a tread (tuned).
NUDGES = (0.025, 0.05)
BESIDE_DISTANCE = 0.45  # metres in an adult from a mesh at which the character prefers to stop (tuned)
MAX_BESIDE_DISTANCE = 1.6  # metres in an adult from a mesh within which the character must stop (tuned)
TALKING_DISTANCE = 0.95  # metres in an adult from another character's pelvis, within Hall's personal distance
FACE_TO_FACE_COST = 1.5  # metres of walking for each radian away from another character's front (tuned)
BESIDE_DISTANCE_COST = 12  # metres of walking for each metre nearer or further than is preferred (tuned)
OUT_OF_VIEW_COST = 8  # metres of walking for a stance from which the mesh cannot be seen (tuned)
MAX_GOAL_POSES = 600  # goal poses that are tested round a mesh (tuned)
MIN_STANCE_CLEARANCE = -0.02  # metres in an adult round the trunk; it is negative because the arms can give way (tuned)
SQUARE_RISE = 0.7  # share of the highest step by which the levels of two feet side by side may differ (tuned)
STAGGERED_RISE = 0.2  # the same share for any other stance, which thus never straddles two treads (tuned)


class Destination(Protocol):
    """The goal of a walk, which offers the stances in which the walk may end."""

    @property
    def point(self) -> Floats:
        """A point near the destination, in the world."""

    def waypoint(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """Return the last waypoint of the path: roughly where the destination is, with its name for messages."""

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return the stances in which the walk may end, with the extra cost of each."""

    def ending(self, walker: Walker, manner: Manner, ground: Floats) -> WalkEnding:
        """Return how a walk should end whose route leads to a point of the ground."""


def ground_under(tree: TriangleTree, points: Floats, size: float) -> tuple[Floats, Bools]:
    """Return the floor point of the storey that each of (n, 3) points is in, and whether there is one."""
    below = ground_hits(tree, points + 0.02 * size * Z, points - MAX_ABOVE_FLOOR * size * Z, size)
    above = ground_hits(tree, points + MAX_BELOW_FLOOR * size * Z, points + 0.02 * size * Z, size)
    # A surface a little above the point counts, unless the point lies on a floor with something low over it.
    is_sunk = above.found & (below.distance > 0.04 * size)
    return np.where(is_sunk[:, None], above.point, below.point), is_sunk | below.found


def waypoint_at(scenery: Scenery, size: float, point: Floats, name: str) -> Waypoint:
    """Return the waypoint on the floor under a point. Refuse a named point that has no floor."""
    ground, found = ground_under(scenery.tree, point[None], size)
    if name and not found[0]:
        raise NoGround(
            "goal_blocked",
            f"There is no floor within {MAX_ABOVE_FLOOR * size:.1f} m under {name}. Move it over the ground.",
            point,
        )
    return Waypoint(ground[0], name)


def stance_faults(
    scenery: Scenery, walker: Walker, points: Floats, yaws: Floats, stances: FinalStances | None = None
) -> tuple[Floats, Floats, Floats]:
    """Test two-footed stances at (n, 3) ground points with the given yaws. They are square unless `stances` is given.

    Return each stance's fault, a triangle to blame for it, and its cost. A fault is one of those in `footholds`, or -1
    if the feet are firm but the trunk lacks clearance or the feet's levels differ too much.
    """
    measures = walker.measures
    feet, foot_yaws = (stances or WalkEnding().stances(walker, yaws)).feet(points)
    sides = np.repeat([0, 1], len(points))
    footholds = try_footholds(scenery.tree, measures, sides, feet.reshape(-1, 3), foot_yaws.ravel())
    faults, culprits, heights = (
        column.reshape(2, -1) for column in (footholds.faults, footholds.culprits, footholds.points[:, 2])
    )
    worse = faults.argmax(axis=0), np.arange(len(points))
    trunks = points + PELVIS_AHEAD * measures.size * ahead_of(yaws)
    clearance = trunk_clearance(scenery.tree, measures.volume, trunks, yaws) / measures.size
    is_cramped = clearance < MIN_STANCE_CLEARANCE
    is_cramped |= (
        np.ptp(heights, axis=0) > (STAGGERED_RISE if stances else SQUARE_RISE) * measures.volume.max_step_height
    )
    return (
        np.where(is_cramped & (faults[worse] == FIRM), -1, faults[worse]),
        culprits[worse],
        0.3 * footholds.costs.reshape(2, -1).sum(axis=0) + 0.4 * clearance_cost(clearance),
    )


def standable_poses(scenery: Scenery, walker: Walker, poses: GoalPoses) -> GoalPoses:
    """Return the poses in which the character can stand, with the cost of each stance added."""
    if not len(poses.points):
        return poses
    faults, _, costs = stance_faults(scenery, walker, poses.points, poses.yaws)
    return GoalPoses(poses.points[faults == FIRM], poses.yaws[faults == FIRM], (poses.costs + costs)[faults == FIRM])


@dataclass(frozen=True, eq=False)
class OnPoint:
    """A destination on the floor under a given point."""

    point: Floats
    yaw: float  # the final facing in radians, or NaN for whichever is natural
    name: str

    def ending(self, walker: Walker, manner: Manner, ground: Floats) -> WalkEnding:
        """Return an ending at ease."""
        return WalkEnding.at_ease(manner)

    def waypoint(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """Return the point's place on the floor."""
        return waypoint_at(scenery, walker.measures.size, self.point, self.name)

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return the stances on the point, or failing those a few centimetres off it. Refuse if there are none."""
        size = walker.measures.size
        ground = self.waypoint(scenery, walker).point
        yaws = FACING_ANGLES if np.isnan(self.yaw) else np.array([self.yaw])
        for shifts in (np.zeros((1, 3)), *(nudge * size * left_of(FACING_ANGLES[::2]) for nudge in NUDGES)):
            points = np.repeat(ground + shifts, len(yaws), axis=0)
            found = standable_poses(
                scenery, walker, GoalPoses(points, np.tile(yaws, len(shifts)), np.zeros(len(points)))
            )
            if len(found.points):
                return found._replace(yaws=np.full(len(found.yaws), self.yaw))
        faults, culprits, _ = stance_faults(scenery, walker, ground[None], yaws[:1])
        if faults[0] < 0:
            near = queries.nearest(scenery.tree, ground + walker.measures.volume.sphere_heights[:, None] * Z, size)
            culprits = near.triangle[[near.distance.argmin()]]
        culprit = f"'{scenery.name_of(culprits[0])}'" if culprits[0] >= 0 else "the ground"
        cause = (
            FAULT_MESSAGES.get(faults[0], "{} is in the way")
            .format(culprit)
            .replace(" it", " a foot")
            .replace("the foot", "a foot")
        )
        advice = "Move it into the open" if np.isnan(self.yaw) else "Move it into the open or turn it"
        raise PlanError("goal_blocked", f"There is no room to stand at {self.name}: {cause}. {advice}.", ground)


@dataclass(frozen=True, eq=False)
class Beside:
    """A destination on free floor near a surface."""

    surface: TriangleTree
    yaw: float  # the final facing in radians, or NaN to face the surface
    name: str
    start: Floats  # where the walker starts
    person: tuple[Floats, float] | None = None  # the pelvis position and the yaw, if the surface is a character's

    @property
    def point(self) -> Floats:
        """A vertex of the surface on the side nearest to the start."""
        return self.surface.triangles[:, :3][length(self.surface.triangles[:, :3] - self.start).argmin()]

    def ending(self, walker: Walker, manner: Manner, ground: Floats) -> WalkEnding:
        """Return an ending at ease."""
        return WalkEnding.at_ease(manner)

    def waypoint(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """Return the point of the surface that is nearest to the start."""
        return Waypoint(queries.nearest(self.surface, self.start, 1e15).point[0], self.name)

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return stances on graph nodes round the surface, which cost least at the preferred distance and in view."""
        volume = walker.measures.volume
        box = self.surface.boxes[0].reshape(2, 3)
        around = MAX_BESIDE_DISTANCE
        margins = np.array([(-around, -around, -MAX_ABOVE_FLOOR), (around, around, MAX_BELOW_FLOOR)])
        low, high = box + margins * volume.size
        points = graph.points[((graph.points > low) & (graph.points < high)).all(axis=1)]
        heights = np.clip(box[:, 2].mean() - points[:, 2], 0.1 * volume.height, 0.6 * volume.height)
        nearest = queries.nearest(self.surface, points + np.outer(heights, Z), 1e15).point
        # Measure from the other character's pelvis, so that the pose of its arms does not matter.
        if self.person:
            nearest[:] = self.person[0]
        gaps = length((nearest - points)[:, :2])
        eyes = points + 0.9 * volume.height * Z
        is_hidden = (
            queries.first_crossing(scenery.tree, eyes, nearest).distance < length(nearest - eyes) - 0.3 * volume.size
        )
        # All nodes within half a cell of the right gap are as good, or one off a corner would win by chance.
        preferred = (TALKING_DISTANCE if self.person else BESIDE_DISTANCE) * volume.size
        misses = np.abs(gaps - preferred) - 0.55 * CELL * volume.size
        costs = BESIDE_DISTANCE_COST * np.maximum(misses, 0) + OUT_OF_VIEW_COST * volume.size * is_hidden
        if self.person:
            costs += FACE_TO_FACE_COST * volume.size * np.abs(wrapped(yaw_of(points - nearest) - self.person[1]))
        # Keep the cheapest poses on all sides of the mesh, since the path to it is not known yet.
        kept = np.flatnonzero(gaps < MAX_BESIDE_DISTANCE * volume.size)
        kept = kept[np.argsort(costs[kept] + 0.05 * length(points[kept] - self.start), kind="stable")]
        cells = np.floor(points[kept] / (0.2 * volume.size))
        kept = kept[np.sort(np.unique(cells, axis=0, return_index=True)[1])][:MAX_GOAL_POSES]
        yaws = yaw_of(nearest - points)[kept] if np.isnan(self.yaw) else np.full(len(kept), self.yaw)
        return standable_poses(scenery, walker, GoalPoses(points[kept], yaws, costs[kept]))
