"""The places where a walk may end: on a point, beside a mesh, or within reach of a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Bools, Floats
from ..errors import PlanError
from ..geometry import queries
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..manipulation.targets import Target
from ..navigation.diagnosis import NoGround
from ..navigation.graph import NavigationGraph
from ..navigation.graph_search import GoalPoses, Waypoint
from ..navigation.tiles import CELL
from .footholds import FAULT_MESSAGES, FIRM, try_footholds
from .heuristic import FACING_ANGLES, brushing
from .step_clearance import trunk_room
from .walker import OVER_THE_FEET, SIGNS, BodyMeasures, Walker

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
# Metres in an adult ahead of the ankles and above them, where the knees and the head pass in a crouch (tuned).
CROUCH_PROBES = np.array([(0.2, 0.5), (0.27, 0.95), (0.27, 1.1), (0.22, 1.27)])
CROUCH_CLEARANCE = 0.14  # metres in an adult that should be free round each of `CROUCH_PROBES` (tuned)
SQUAT_HEIGHT = 0.4  # metres in an adult; the character squats for a lower target (tuned)
SQUAT_KNEES_AHEAD = 0.35  # metres in an adult by which the knees come forward in a squat (tuned)
REACH_DISTANCE_COST = 14  # metres of walking for each metre nearer or further than is easiest (tuned)
FACING_ERROR_COST = 9  # metres of walking for each radian from a facing that suits the task (tuned)
CROUCH_COST = 60  # metres of walking for each metre of `CROUCH_CLEARANCE` that is missing (tuned)
MAX_STANDING_STRAIN = 0.75  # the `strain_of_reaching` up to which a reach needs no step (tuned)


class Destination(Protocol):
    """The goal of a walk, which offers the stances in which the walk may end."""

    @property
    def about(self) -> Floats:
        """A point near the destination, in the world."""

    def waypoint(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """Return the last waypoint of the path: roughly where the destination is, with its name for messages."""

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return the stances in which the walk may end, with the extra cost of each."""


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


def stance_faults(scenery: Scenery, walker: Walker, points: Floats, yaws: Floats) -> tuple[Floats, Floats, Floats]:
    """Test two-footed stances at (n, 3) ground points with the given yaws.

    Return each stance's fault, a triangle to blame for it, and its cost. A fault is one of those in `footholds`, or -1
    if the feet are firm but the trunk lacks clearance or the feet's levels differ too much.
    """
    measures = walker.build
    sides = np.repeat([0, 1], len(points))
    lefts = np.tile(left_of(yaws), (2, 1))
    feet = np.tile(points, (2, 1)) + (SIGNS[sides] * measures.widths[1])[:, None] * lefts
    footholds = try_footholds(scenery.tree, measures, sides, feet, np.tile(yaws, 2) + SIGNS[sides] * walker.toe_out)
    faults, culprits, heights = (
        column.reshape(2, -1) for column in (footholds.faults, footholds.culprits, footholds.points[:, 2])
    )
    worse = faults.argmax(axis=0), np.arange(len(points))
    trunks = points + OVER_THE_FEET * measures.size * ahead_of(yaws)
    clearance = trunk_room(scenery.tree, measures.volume, trunks, yaws) / measures.size
    is_cramped = clearance < MIN_STANCE_CLEARANCE
    is_cramped |= np.ptp(heights, axis=0) > 0.7 * measures.volume.climb
    return (
        np.where(is_cramped & (faults[worse] == FIRM), -1, faults[worse]),
        culprits[worse],
        0.3 * footholds.costs.reshape(2, -1).sum(axis=0) + 0.4 * brushing(clearance),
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

    about: Floats
    yaw: float  # the final facing in radians, or NaN for whichever is natural
    name: str

    def waypoint(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """Return the point's place on the floor."""
        return waypoint_at(scenery, walker.build.size, self.about, self.name)

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return the stances on the point, or failing those a few centimetres off it. Refuse if there are none."""
        size = walker.build.size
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
            near = queries.nearest(scenery.tree, ground + walker.build.volume.levels[:, None] * Z, size)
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
    def about(self) -> Floats:
        """A vertex of the surface on the side nearest to the start."""
        return self.surface.triangles[:, :3][length(self.surface.triangles[:, :3] - self.start).argmin()]

    def waypoint(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """Return the point of the surface that is nearest to the start."""
        return Waypoint(queries.nearest(self.surface, self.start, 1e15).point[0], self.name)

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return stances on graph nodes round the surface, which cost least at the preferred distance and in view."""
        volume = walker.build.volume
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


@dataclass(frozen=True, eq=False)
class WithinReach:
    """A destination from which a hand reaches a target with ease."""

    target: Target
    sign: float  # 1 for the left hand, -1 for the right, and 0 for both
    start: Floats  # where the walker starts, on the ground
    failed: Sequence[Floats] = ()  # stances from which the target could not be reached after all
    closer_by: float = 0.0  # metres by which the character must stand nearer than for a touch with a fingertip
    facings: Floats | None = None  # the yaws that suit the task, or None if all do
    is_handled: bool = False  # whether the target is the middle of a prop, at which the character will stay for a while
    depth: float = 0.0  # metres by which a prop that is held in front comes nearer than its middle

    def strain(self, measures: BodyMeasures, stance: Floats, yaw: float) -> float:
        """Return the `strain_of_reaching` from a stance, plus a penalty for coming from an unsuitable side."""
        aim = self.target_point(measures)
        facing_error = self._facing_error(np.array([yaw_of(aim - stance)]))[0] / 0.35
        return (
            strain_of_reaching(measures, stance, yaw, aim + self.closer_by * ahead_of(yaw_of(aim - stance)))
            + facing_error**2
        )

    def is_at_hand(self, measures: BodyMeasures, yaw: float) -> bool:
        """Tell whether a person who stands at the start, facing `yaw`, would reach without a step."""
        return self.strain(measures, self.start, yaw) < MAX_STANDING_STRAIN

    def _facing_error(self, yaws: Floats) -> Floats:
        """Return the angle in radians from each yaw to the nearest facing that suits the task."""
        return 0 * yaws if self.facings is None else np.abs(wrapped(yaws[:, None] - self.facings)).min(axis=1)

    @property
    def about(self) -> Floats:
        """The target's own point."""
        return self.target.point

    def target_point(self, measures: BodyMeasures) -> Floats:
        """Return the point to reach for. On a surface, that is the point nearest to the hips at the start."""
        if self.target.surface is None:
            return self.target.point
        return queries.nearest(self.target.surface, self.start + measures.leg * Z, 1e15).point[0]

    def waypoint(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """Return the point to reach for as the last waypoint."""
        return Waypoint(self.target_point(walker.build), f"a place within reach of {self.target.in_words}")

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return stances on rings round the target, which cost least at an easy distance with a free line to it."""
        measures = walker.build
        aim = self.target_point(walker.build)
        skeleton = measures.body.skeleton
        size = measures.size
        arm = measures.arm
        yaws = np.append(np.linspace(0, 2 * np.pi, 32, endpoint=False), () if self.facings is None else self.facings)
        yaws, distances = (
            a.ravel() for a in np.meshgrid(yaws, np.linspace(0.4, 1.5, 23 if self.is_handled else 12) * arm)
        )
        aside = self.sign * 0.35 * skeleton.span("upper_arm.L", "upper_arm.R") * left_of(yaws)
        points, found = ground_under(scenery.tree, aim - distances[:, None] * ahead_of(yaws) - aside, size)
        if not found.any():
            raise PlanError(
                "out_of_reach",
                f"There is no floor within {MAX_ABOVE_FLOOR * size:.1f} m under {self.target.in_words}. Move it lower.",
                aim,
            )
        shoulders = points + aside + 0.8 * measures.volume.height * Z
        easy = _easy_distance(measures, aim[2] - points[:, 2]) - self.closer_by
        if self.depth:  # in a squat the knees come forward
            easy = np.where(
                aim[2] - points[:, 2] < SQUAT_HEIGHT * size,
                np.maximum(easy, SQUAT_KNEES_AHEAD * size + self.depth),
                easy,
            )
        beside = shoulders * (1, 1, 0) + np.outer(np.maximum(aim[2] + 0.05 * size, points[:, 2] + 0.2 * size), Z)
        hidden = [self._is_hidden(scenery, eyes, aim, size) for eyes in (shoulders, beside)]
        occlusion = 1.0 * hidden[0] + 1.5 * hidden[1] + 15 * (hidden[0] & hidden[1])
        costs = REACH_DISTANCE_COST * np.abs(distances - easy) + size * occlusion
        costs += FACING_ERROR_COST * size * self._facing_error(yaws)
        if self.is_handled:
            costs += CROUCH_COST * _crouch_shortfall(scenery, points, yaws, aim, size)
        if self.target.rotation is not None:  # the arm comes in along the fingers
            costs += 3 * size * (1 + ahead_of(yaws) @ self.target.rotation[:, 1])
        for stance in self.failed:
            found &= length(points - stance) > 0.15 * size
            # From another side, the reach would most likely fail at the same distance again.
            if self.depth:
                costs += 3 * size * (np.abs(distances - length((aim - stance)[:2])) < 0.04 * size)
        return standable_poses(scenery, walker, GoalPoses(points[found], yaws[found], costs[found]))

    def _is_hidden(self, scenery: Scenery, eyes: Floats, aim: Floats, size: float) -> Bools:
        """Tell for each of `eyes` whether scenery hides the target point. A prop does not hide its own middle."""
        hits = queries.first_crossing(scenery.tree, eyes, aim)
        own = [
            n for n, obstacle in enumerate(scenery.obstacles) if self.is_handled and obstacle.name == self.target.name
        ]
        return (hits.distance < length(aim - eyes) - 0.04 * size) & ~np.isin(scenery.tree.owners[hits.triangle], own)


def _crouch_shortfall(scenery: Scenery, stances: Floats, yaws: Floats, aim: Floats, size: float) -> Floats:
    """Return for each stance the metres of clearance that the head and knees lack when crouching for a point."""
    depths = np.interp((aim[2] - stances[:, 2]) / size, (0.5, 0.9), (1, 0))
    places = stances[:, None] + size * (CROUCH_PROBES[:, :1] * ahead_of(yaws)[:, None] + CROUCH_PROBES[:, 1:] * Z)
    distances = queries.nearest(scenery.tree, places, CROUCH_CLEARANCE * size).distance.reshape(places.shape[:2])
    return np.asarray(depths * np.maximum(CROUCH_CLEARANCE * size - distances, 0).max(axis=1))


def _easy_distance(measures: BodyMeasures, heights: Floats) -> Floats:
    """Return the level distance in metres at which targets at some heights above the floor are easiest to reach.

    An arm reaches furthest at the height of the shoulder, and a crouch brings the shoulder forward.
    """
    rise = (heights - 0.8 * measures.volume.height) / measures.arm
    return measures.arm * np.interp(rise, (-2, -1, -0.5, 0, 0.5, 1), (0.72, 0.65, 0.72, 0.82, 0.68, 0.4))


def strain_of_reaching(measures: BodyMeasures, stance: Floats, yaw: float, aim: Floats) -> float:
    """Return how hard a point is to reach from a stance: 0 is easy, and about 1 needs a lean or a twist."""
    offset = aim - stance
    distance = float(length(offset[:2]))
    beyond = float(distance - _easy_distance(measures, offset[2])) / (0.4 * measures.arm)
    twist = max(abs(float(wrapped(yaw_of(offset) - yaw))) - 0.6, 0) * min(distance / (0.4 * measures.arm), 1) / 0.9
    return float(
        max(beyond, -0.3 * beyond) ** 2
        + twist**2
        + 9 * (not -MAX_BELOW_FLOOR < offset[2] / measures.size < MAX_ABOVE_FLOOR)
    )
