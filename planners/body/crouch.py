"""The ways in which people get a hand low, and the posture that each way suggests for a target.

Each way is a line of postures. It begins upright, passes through the plain lean that serves for anything at about the
height of a table, and ends with the hand on the floor. The posture cost prefers the first point on that line from which
the arm reaches. The first three ways have the mean angles of the takes that `benchmarks/manner_curves.py` fits, with a
little less in the squats, where a clothed thigh meets the belly and the calf. The others were tuned by eye.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import angle_between, length
from . import sampling
from .coordinates import INDEX, indices, table
from .kinematics import THIGHS
from .linearise import shortfalls
from .manner import Manner
from .roles import SIDES
from .sampling import RELAXED_POSTURE, HandGoal
from .skeleton import MIRRORS
from .space import BodySpace
from .stance import FEET


@dataclass(frozen=True)
class Crouch:
    """One way of getting low, as it is with the wrist a hand's length above the floor. Angles are in degrees."""

    name: str
    lean: float  # of the line from the hips to the shoulders
    knee: float  # of the straighter knee
    heel: float  # the least lift of both heels
    knee_out: float
    stagger: float  # metres in an adult by which the foot on the free hand's side stands ahead of the other
    distance: float  # metres in an adult by which the hand is ahead of the middle of the ankles
    chance: float  # how often it is chosen for a light thing, against the others (tuned)
    sparing: float  # the logarithm of the factor on that chance, for a frail character or a full burden (tuned)
    rear_heel: float = 0.0  # the least lift of the heel that is behind (tuned)
    forward: float = 0.0  # metres in an adult by which the weight moves toward the leading foot (tuned)


STOOP = Crouch("stoop", 71, 73, 0, 10, 0.2, 0.3, 0.25, -3.0)
HALF_SQUAT = Crouch("half squat", 62, 112, 6, 14, 0.2, 0.3, 0.2, 0.0)
TOE_SQUAT = Crouch("squat on the toes", 54, 126, 30, 22, 0.18, 0.36, 0.1, -0.5)
HINGE = Crouch("hinge over one leg", 76, 38, 0, 4, 0.5, 0.5, 0.25, -3.5, 34, 0.15)
LUNGE = Crouch("lunge", 62, 88, 0, 8, 0.42, 0.42, 0.2, -0.5)
KNEEL = Crouch("knee on the floor", 56, 105, 0, 6, 0.53, 0.44, 0.0005, 7.5)
CROUCHES = (STOOP, HALF_SQUAT, TOE_SQUAT, HINGE, LUNGE, KNEEL)

PLAIN_LEAN = 42.0, 22.0  # degrees of lean and of the knees, up to which every way is the same
BEYOND = 8.0, 26.0  # degrees more of lean and of the knees, for a hand that must go still lower (tuned)
MAX_LEAN = 70.0  # degrees of lean to which that adds nothing, or the head would hang below the knees (tuned)
MAX_KNEE = 132.0  # degrees of the knees beyond which the thighs would push the trunk upright (tuned)
KNOTS = 0.0, 0.35, 1.0, 1.4  # the depths of standing, of the plain lean, of a `Crouch`, and of `BEYOND`
DEPTHS = np.linspace(0, KNOTS[-1], 21)  # the depths that are tried
# Metres in an adult above the ankles of a target that may need any depth, and of one that is leant for, however far.
CROUCHING_HEIGHTS = 0.2, 0.6
LEAN_SPREAD = 5.0  # degrees by which the seed changes the lean, and the knees by twice as much the other way
# Degrees of the pelvis' pitch and of the spine's curve for each degree of lean: in a plain lean, and at the floor.
PELVIS_SHARES = 0.72, 0.56
SPINE_SHARES = 0.45, 0.72
BRACED_LEAN = 10.0  # degrees less of lean at the floor, under a full burden (tuned)
SHOULDER_DROP = 16.0  # degrees by which the spine twists at a depth of 1, to lower a single busy shoulder (tuned)
# Degrees by which a far reach with one hand turns the pelvis and the spine to bring its shoulder forward, by the seed.
REACHING_TURNS = {"hip_turn": (7.0, 18.0), "spine_turn": (8.0, 20.0)}
FACING_SHARES = {"hip_turn": 0.25, "spine_turn": 0.2}  # of the target's bearing, by which each turns toward it (tuned)
REACHING_HEELS = -10.0, 26.0  # degrees by which the heel on that side lifts, by the seed; some people keep it down
STRETCH_DEPTH = 0.2  # the depth from which all of those apply, since people turn before they lean far (tuned)
ONTO_THE_BALLS = 0.05  # metres in an adult by which the pelvis then comes forward, instead of backing away (tuned)
LEADING_STAGGER = 0.05  # metres in an adult by which a foot that is ahead bears the weight of a reach (tuned)
OUTWARD_BEARING = 30.0  # degrees to its own side, from which a reach puts the weight on that side's foot (tuned)
POINTING_GAIN = 0.05  # metres in an adult that a touch gains by a straight finger and a shoulder that follows (tuned)
EASY_REACH = 0.95, 1.02, 1.06  # of the arm's length at the first three `KNOTS`: what needs no more trunk (tuned)
DEPTH_COST = 0.09  # metres in an adult by which a unit of depth must bring the shoulder nearer (tuned)
EASY_ANKLE = np.radians(31)  # the flexion of an ankle beyond which its heel lifts (tuned)
LEGWORK_LOWNESS = 0.4  # the `TrunkPrior.lowness` from which heels may lift (tuned)
LUNGE_STAGGER = 0.26  # metres in an adult between the feet, fore and aft, from which a stance is a lunge's (tuned)
MIN_KNEELING_STAGGER = 0.44  # the same for a knee on the floor; in a shorter stance the leg cannot fold so far (tuned)
MIN_KNEELING_DEPTH = 0.75  # the `TrunkPrior.depth` from which a knee goes down to the floor (tuned)
MAX_BRUSH = 0.03  # metres in an adult by which a suggested trunk may overlap something, which the IK then mends (tuned)


@dataclass(frozen=True, eq=False)
class TrunkPrior:
    """The posture that a person would take for a target if the wrist and the scenery asked for nothing."""

    posture: Floats
    depth: float  # 0 when upright, and 1 when the hand is at the floor
    crouch: Crouch
    kneeling: int | None = None  # the shin whose knee goes down to the floor, if any

    @property
    def lowness(self) -> float:
        """Return how far the posture has gone from the plain lean to the floor, from 0 to 1."""
        return float(np.interp(self.depth, KNOTS[1:3], (0, 1)))

    @property
    def needs_legwork(self) -> bool:
        """Tell whether the posture is so deep or so wide that the heels and the knees' swivel must adapt to it."""
        return self.lowness > LEGWORK_LOWNESS or self.crouch.stagger > LUNGE_STAGGER


def preferred_crouches(manner: Manner, burden: float, hands: int) -> list[Crouch]:
    """Return the ways of getting low in the order in which a character would choose them.

    The order is a weighted random one, by the Gumbel-max trick. Two hands lift from a square stance.
    """

    def score(crouch: Crouch) -> float:
        luck = -math.log(-math.log((1 + manner.habit(crouch.name)) / 2))
        sparing = max(manner.frailty, burden * (crouch is not KNEEL))
        return float(math.log(crouch.chance) + crouch.sparing * sparing + luck)

    return sorted((c for c in CROUCHES if hands == 1 or c.stagger < LUNGE_STAGGER), key=score, reverse=True)


def trunk_prior(space: BodySpace, goals: Mapping[str, HandGoal], manner: Manner, burden: float) -> TrunkPrior:
    """Return the posture for some goals, in the first way of crouching that suits the stance and has room."""
    stagger = _stagger(space)
    is_lunge = abs(stagger) > LUNGE_STAGGER
    ways = [c for c in preferred_crouches(manner, burden, 1) if (c.stagger > LUNGE_STAGGER) == is_lunge]
    ankles = space.stance.linkage.mounts[FEET, 2, 3].min()
    height = (min(goal.point[2] for goal in goals.values()) - ankles) / space.size
    deepest, tried = np.interp(height, CROUCHING_HEIGHTS, (KNOTS[-1], KNOTS[1])), []
    stretch = _stretch_toward(space, goals, manner) * np.interp(height, CROUCHING_HEIGHTS, (0, 1))
    stretch *= 1 - manner.frailty  # who spares themselves leans on something instead
    for crouch in ways:
        postures = _line_of(space, crouch, manner, list(goals), burden, stretch)
        frames = space.frames(postures)
        best = int((_overreach(space, frames, goals) + DEPTH_COST * DEPTHS)[deepest >= DEPTHS].argmin())
        kneels = crouch is KNEEL and DEPTHS[best] > MIN_KNEELING_DEPTH and abs(stagger) > MIN_KNEELING_STAGGER
        prior = TrunkPrior(
            postures[best], float(DEPTHS[best]), crouch, THIGHS[int(stagger > 0)] + 1 if kneels else None
        )
        if not prior.lowness or (overlap := _overlap(space, frames[best])) < MAX_BRUSH:
            return prior
        tried.append((overlap, prior))
    return min(tried, key=lambda pair: pair[0])[1]


def with_heels_lifted(space: BodySpace, q: Floats) -> Floats:
    """Return balanced postures in which each heel has lifted as far as its ankle needs."""
    heels, shins = [INDEX[f"heel.{side}"] for side in SIDES], np.add(THIGHS, 1)
    for _ in range(2):
        q = sampling.balanced(space, q.copy())
        ups = space.frames(q)[..., 2]
        flexions = np.array([angle_between(-ups[:, shin], ups[:, shin + 1]) for shin in shins]).T
        q[:, heels] += 1.2 * np.maximum(flexions - EASY_ANKLE, 0)  # the knee goes forward as the heel lifts
    return space.coordinates.clamp(q)


def _stagger(space: BodySpace) -> float:
    """Return the metres in an adult by which the left foot is ahead of the right."""
    return float(np.diff(space.stance.linkage.mounts[FEET, :, 3] @ space.stance.heading[:, 1])[0] / space.size)


def _stretch_toward(space: BodySpace, goals: Mapping[str, HandGoal], manner: Manner) -> Floats:
    """Return the degrees by which a far reach with one hand turns the trunk, and lifts the heel on that side.

    The heel of a leading foot stays down.
    """
    if len(goals) > 1:
        return table({})
    ((side, goal),) = goals.items()
    left, back, _ = (goal.point - space.start_frames[0, :, 3]) @ space.stance.heading
    bearing = np.clip(math.degrees(math.atan2(left, -back)), -90, 90)
    turns = {
        name: FACING_SHARES[name] * bearing - MIRRORS[side] * manner.drawn("reaching turn", span)
        for name, span in REACHING_TURNS.items()
    }
    is_free = MIRRORS[side] * _stagger(space) < LEADING_STAGGER and MIRRORS[side] * bearing < OUTWARD_BEARING
    return table(turns) + table({"heel": is_free * max(manner.drawn("reaching heel", REACHING_HEELS), 0)}, side)


def _line_of(
    space: BodySpace, crouch: Crouch, manner: Manner, sides: list[str], burden: float, stretch: Floats
) -> Floats:
    """Return the postures of a crouch at each of `DEPTHS`.

    A burden keeps the back straight. `stretch` is the degrees that are added in the plain lean.
    """
    habit = LEAN_SPREAD * manner.habit("lean")
    lean, knee = crouch.lean + habit - BRACED_LEAN * burden, crouch.knee - 2 * habit
    leans = np.interp(DEPTHS, KNOTS, (0, PLAIN_LEAN[0], lean, np.clip(MAX_LEAN, lean, lean + BEYOND[0])))
    knees = np.interp(DEPTHS, KNOTS, (0, PLAIN_LEAN[1] - habit, knee, min(knee + BEYOND[1], MAX_KNEE)))
    lowness = np.interp(DEPTHS, KNOTS[1:3], (0, 1))
    stretching = np.interp(DEPTHS, (0, STRETCH_DEPTH), (0, 1)) * (1 - lowness)
    at_floor = table({"knee_out": crouch.knee_out})
    at_floor[INDEX["spine_turn"]] = -SHOULDER_DROP * sum(MIRRORS[side] for side in sides)
    change = np.outer(lowness, at_floor) + np.outer(stretching, stretch)
    for name, shares in (("hip_lean", PELVIS_SHARES), ("spine_lean", SPINE_SHARES)):
        change[:, INDEX[name]] = leans * np.interp(lowness * (1 - burden), (0, 1), shares)
    heels = table({"heel": crouch.heel}) + table({"heel": crouch.rear_heel}, SIDES[int(_stagger(space) > 0)])
    change += np.outer(np.interp(lowness, (LEGWORK_LOWNESS, 1), (0, 1)), heels)
    q = RELAXED_POSTURE + np.outer(1 - lowness, manner.bearing) + np.radians(change)
    q[:, indices(("knee",))] = np.maximum(q[:, INDEX["knee"]], np.radians(knees))[:, None]
    q = with_heels_lifted(space, space.coordinates.clamp(q))
    q[:, INDEX["shift_back"]] -= space.size * (ONTO_THE_BALLS * stretching * stretch.any() + crouch.forward * lowness)
    return space.coordinates.clamp(q)


def _overreach(space: BodySpace, frames: Floats, goals: Mapping[str, HandGoal]) -> Floats:
    """Return for a pose at each of `DEPTHS` the metres in an adult by which a goal lies beyond an easy reach."""
    skeleton, worst = space.body.skeleton, np.zeros(len(frames))
    for side, goal in goals.items():
        arm = skeleton.span(f"upper_arm.{side}", f"forearm.{side}") + skeleton.span(f"forearm.{side}", f"hand.{side}")
        point, wrist = goal.point, frames[0, skeleton.index[f"hand.{side}"], :, 3]
        if goal.rotation is not None and goal.palm is not None:
            point = point - goal.rotation @ goal.palm
        else:
            arm += float(length(goal.effector(space.body, frames[0], side) - wrist)) + POINTING_GAIN * space.size
        distances = length(point - frames[:, skeleton.index[f"upper_arm.{side}"], :, 3])
        worst = np.maximum(worst, distances - np.interp(DEPTHS, KNOTS[:3], EASY_REACH) * arm)
    return worst / space.size


def _overlap(space: BodySpace, frames: Floats) -> float:
    """Return the metres in an adult by which a pose's legs, trunk or head are in the scenery."""
    near = space.proximities(frames[None, None], 0.0, 0.0)
    counts = ~near.is_self & (space.body.spheres.links[near.node, 0] <= space.body.skeleton.index["head"])
    return float(shortfalls(space, near)[counts].max(initial=0)) / space.size
