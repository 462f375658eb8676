"""The destination of an approach: the stances from which a hand reaches a target with ease."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..body.crouch import LUNGE_STAGGER, Crouch
from ..body.manner import Manner
from ..errors import PlanError
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..manipulation.targets import Target
from ..navigation.graph import NavigationGraph
from ..navigation.graph_search import GoalPoses, Waypoint
from .destinations import MAX_ABOVE_FLOOR, MAX_BELOW_FLOOR, ground_under, standable_poses
from .ending import WalkEnding
from .walker import BodyMeasures, Walker

# Metres in an adult ahead of the ankles and above them, where the knees and the head pass in a crouch (tuned).
CROUCH_PROBES = np.array([(0.2, 0.5), (0.27, 0.95), (0.27, 1.1), (0.22, 1.27)])
CROUCH_CLEARANCE = 0.14  # metres in an adult that should be free round each of `CROUCH_PROBES` (tuned)
SQUAT_HEIGHT = 0.4  # metres in an adult; the character squats for a lower target (tuned)
SQUAT_KNEES_AHEAD = 0.35  # metres in an adult by which the knees come forward in a squat (tuned)
CROUCH_HEIGHTS = 0.25, 0.65  # metres in an adult of a target that needs a whole crouch, and of one that needs none
REACH_DISTANCE_COST = 14  # metres of walking for each metre nearer or further than is easiest (tuned)
FACING_ERROR_COST = 9  # metres of walking for each radian from a facing that suits the task (tuned)
CROUCH_COST = 60  # metres of walking for each metre of `CROUCH_CLEARANCE` that is missing (tuned)
MAX_STANDING_STRAIN = 0.75  # the `strain_of_reaching` up to which a reach needs no step (tuned)
REACHING_STAGGERS = 0.06, 0.24  # metres in an adult between the feet, fore and aft, for a thing at hand height (tuned)
TWO_HANDED_STAGGER = 0.4  # share of that stagger for both hands (tuned)
SAME_SIDE_HABIT = -0.6  # the habit below which the foot on the busy hand's side leads, so for one seed in five (tuned)
SWAP_COST = 0.8  # energy of ending with the other foot ahead, where an ordinary step takes 2 (tuned)
LUNGE_SWAP_COST = 3.0  # the same in a lunge, where the leading knee would be in the arm's way (tuned)
STANCE_SLACK = 0.13  # metres in an adult; for a task of one hand, nobody takes a last step that is shorter (tuned)
SQUAT_WIDENING = 0.005  # metres in an adult between the feet for each degree that a crouch turns the knees out (tuned)
LIFTING_WIDENING = 0.08  # metres in an adult more between the feet, to lift something low with both hands (tuned)
SQUAT_SPLAY = 0.45  # share of the knees' outward turn by which the feet point out (tuned)
ACTING_SETTLING_TIME = 0.27  # seconds in an adult after the last landing, until only the action moves the body (tuned)
READINESS = 0.45, 1.0  # the `WalkEnding.stooping` for something on the floor, by the seed (tuned)
FOCUS_TIMES = 1.0, 1.8  # seconds in an adult before the last landing at which the eyes have found the target (tuned)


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
    crouch: Crouch | None = None  # the way in which the character means to get low, if the target is low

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

    def ending(self, walker: Walker, manner: Manner, ground: Floats) -> WalkEnding:
        """Return the ending that serves the task, with the eyes on the target and the free hand's foot ahead.

        Once a stance has failed, the feet stay side by side, which asks least of the room and of the body.
        """
        aim = self.target_point(walker.measures)
        ending = replace(
            WalkEnding.at_ease(manner),
            stagger=manner.drawn("stagger", REACHING_STAGGERS) * (1 if self.sign else TWO_HANDED_STAGGER),
            swap_cost=SWAP_COST * abs(self.sign),
            slack=STANCE_SLACK * abs(self.sign),
            settling_time=ACTING_SETTLING_TIME,
            focus=aim,
            focus_time=manner.drawn("foresight", FOCUS_TIMES),
        )
        lead = -(self.sign or 1) * (-1 if manner.habit("leading foot") < SAME_SIDE_HABIT else 1)
        if self.crouch and (lowness := float(self._lowness(aim[2] - ground[2], walker.measures.size))):
            widening = SQUAT_WIDENING * self.crouch.knee_out + LIFTING_WIDENING * (not self.sign)
            ending = replace(
                ending,
                stagger=ending.stagger + lowness * (self.crouch.stagger / (1 if self.sign else 2) - ending.stagger),
                widening=max(ending.widening, lowness * widening),
                splay=max(ending.splay, lowness * SQUAT_SPLAY * np.radians(self.crouch.knee_out)),
                stooping=lowness * manner.drawn("readiness", READINESS),
                busy_sign=self.sign,
            )
        if ending.stagger > LUNGE_STAGGER:
            ending, lead = replace(ending, swap_cost=LUNGE_SWAP_COST), -self.sign
        return replace(ending, stagger=lead * ending.stagger).scaled(0 if self.failed else 1)

    @staticmethod
    def _lowness(heights: Floats, size: float) -> Floats:
        """Return how far the `crouch` decides the stance for targets at some heights above the floor, from 0 to 1."""
        return np.interp(heights / size, CROUCH_HEIGHTS, (1, 0))

    def _facing_error(self, yaws: Floats) -> Floats:
        """Return the angle in radians from each yaw to the nearest facing that suits the task."""
        return 0 * yaws if self.facings is None else np.abs(wrapped(yaws[:, None] - self.facings)).min(axis=1)

    @property
    def point(self) -> Floats:
        """The target's own point."""
        return self.target.point

    def target_point(self, measures: BodyMeasures) -> Floats:
        """Return the point to reach for. On a surface, that is the point nearest to the hips at the start."""
        if self.target.surface is None:
            return self.target.point
        return queries.nearest(self.target.surface, self.start + measures.leg * Z, 1e15).point[0]

    def waypoint(self, scenery: Scenery, walker: Walker) -> Waypoint:
        """Return the point to reach for as the last waypoint."""
        return Waypoint(self.target_point(walker.measures), f"a place within reach of {self.target.in_words}")

    def goal_poses(self, scenery: Scenery, walker: Walker, graph: NavigationGraph) -> GoalPoses:
        """Return stances on rings round the target, which cost least at an easy distance with a free line to it."""
        measures = walker.measures
        aim = self.target_point(walker.measures)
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
        shoulders = points + aside + measures.shoulder_height * Z
        easy = _easy_distance(measures, aim[2] - points[:, 2]) - self.closer_by
        if self.crouch and not self.depth:
            easy += self._lowness(aim[2] - points[:, 2], size) * (self.crouch.distance * size - easy)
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
    rise = (heights - measures.shoulder_height) / measures.arm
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
