"""The postures in which a character can sit, and which of them it would choose."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.roles import SIDES
from ..errors import PlanError
from .arm_rests import ArmOptions, any_of, between_knees, on_arm_rest, on_seat, on_table, on_thigh
from .postures import Sitter

AUTO, SITTING_UP, BACK, FORWARD, LEGS_CROSSED, AT_TABLE = (
    "auto",
    "upright",
    "back",
    "forward",
    "legs_crossed",
    "at_table",
)
# Metres in an adult by which each posture has one ankle ahead of its knee, and then the other (tuned).
ANKLES_AHEAD = {
    SITTING_UP: (-0.07, 0.02),
    BACK: (0.03, 0.17),
    FORWARD: (-0.09, -0.03),
    LEGS_CROSSED: (0.02, 0.02),
    AT_TABLE: (-0.08, 0.0),
}
# How often each posture is chosen, and the logarithm of the factor on that for a full slump and for full tension.
CHANCES = {
    SITTING_UP: (1.0, -1.5, 2.5),
    BACK: (1.6, 1.5, -2.0),
    FORWARD: (0.45, 1.6, 1.0),
    LEGS_CROSSED: (0.5, -1.0, -2.5),
}
LOUNGING_DEPTH = 0.46  # metres in an adult of a seat on which leaning back is as likely as sitting up (tuned)
FORWARD_HEIGHTS = 0.3, 0.63  # leg lengths: the seats on which the knees are high enough to lean on (tuned)
LEANS = {FORWARD: np.radians((33, 36)), AT_TABLE: np.radians((13, 24)), BACK: np.radians((-14, 16))}  # and curls
PROPPING_DEPTH = 0.5  # metres in an adult of a seat without a back, on which the hands can prop the trunk up (tuned)
AT_A_TABLE = 0.14  # metres in an adult ahead of the edge, within which the hands reach a table (tuned)
OBSTACLES = {
    BACK: "has no back rest that this body can lean on",
    FORWARD: "leaves no room to lean forward",
    LEGS_CROSSED: "leaves no room to cross these legs, or the feet do not reach the floor",
    AT_TABLE: "has no table within reach",
}


class SeatedPose(NamedTuple):
    """A seated task pose, with what each arm does in it."""

    pose: Floats
    arms: dict[str, ArmOptions]


def seated_poses(sitter: Sitter, standing: Floats, posture: str, table: float) -> Iterator[SeatedPose]:
    """Yield the pose of a posture, or for `AUTO` those that fit in the order of the character's liking.

    `standing` has the feet from which the character sits down, and `table` is the `table_distance`.
    """
    has_table = table < AT_A_TABLE * sitter.task.size
    for name in _preferred(sitter, has_table) if posture == AUTO else [posture]:
        if (name != AT_TABLE or has_table) and (found := _fitted(sitter, standing, name)):
            yield found
        elif posture != AUTO:
            text = f"{sitter.name} {OBSTACLES[name]}. Choose another posture."
            raise PlanError("goal_blocked", text[0].upper() + text[1:], sitter.seat.edge)


def ready_pose(sitter: Sitter, standing: Floats) -> SeatedPose:
    """Return the pose that sits up with its hands on its thighs, and with the feet of a standing pose if it can."""
    return SeatedPose(sitter.seated(standing, None), dict.fromkeys(SIDES, on_thigh(0.7)))


def _preferred(sitter: Sitter, has_table: bool) -> list[str]:
    """Return postures in a weighted random order, by the Gumbel-max trick. They end with sitting up."""
    manner, seat = sitter.task.scene.manner, sitter.seat

    is_usual = FORWARD_HEIGHTS[0] < seat.height / sitter.task.measures.leg < FORWARD_HEIGHTS[1]

    def score(name: str) -> float:
        chance, slumped, tense = CHANCES[name]
        luck = -math.log(-math.log((1 + manner.habit(name)) / 2))
        lounging = 8 * (min(seat.depth / sitter.task.size, 0.6) - LOUNGING_DEPTH) if seat.has_back else -2
        suited = (1.0 if seat.is_ground else lounging) * (name == BACK)
        suited -= 9 * (name == LEGS_CROSSED and not seat.has_back) + 9 * (name == FORWARD and not is_usual)
        return float(math.log(chance) + slumped * manner.style.slump + tense * manner.style.tension + suited + luck)

    order = [AT_TABLE] * has_table + sorted(CHANCES, key=score, reverse=True)
    return order[: order.index(SITTING_UP) + 1]


def _fitted(sitter: Sitter, standing: Floats, name: str) -> SeatedPose | None:
    task, manner = sitter.task, sitter.task.scene.manner
    wishes = task.size * np.array(ANKLES_AHEAD[name])[:: 1 if manner.habit("leading foot") > 0 else -1]
    upright = sitter.seated(standing, wishes - 0.06 * task.size * sitter.seat.is_ground)
    near = SIDES[int(manner.habit("upper hand") > 0)]
    thighs = {side: on_thigh(0.5 + 0.17 * (side == near), 0.55 - 0.3 * (side == near)) for side in SIDES}
    thighs = {side: any_of(own, on_seat(-0.05)) for side, own in thighs.items()}
    arms = {side: any_of(on_arm_rest, thighs[side]) for side in SIDES}
    if manner.habit("arm rests") < 0:  # many use only one
        arms[near] = thighs[near]
    pose: Floats | None = upright
    if name in (BACK, LEGS_CROSSED):
        pose = sitter.leaning_back(upright)
        if name == LEGS_CROSSED:
            pose = sitter.legs_crossed(upright if pose is None else pose)
        elif pose is None and sitter.seat.depth > PROPPING_DEPTH * task.size:
            pose, arms = sitter.leaning(upright, *LEANS[BACK]), {s: any_of(on_seat(0.2), thighs[s]) for s in SIDES}
    elif name == FORWARD:
        pose, arms = sitter.leaning(upright, *LEANS[name]), {s: any_of(between_knees, on_thigh(0.95)) for s in SIDES}
    elif name == AT_TABLE:
        pose, arms = sitter.leaning(upright, *LEANS[name]), {side: any_of(on_table, thighs[side]) for side in SIDES}
        pose = upright if pose is None else pose
    elif sitter.seat.is_ground:
        arms = {side: on_thigh(1.0) for side in SIDES}
    if pose is None:
        return None
    if name == LEGS_CROSSED:
        arms = {side: any_of(on_arm_rest, on_thigh(0.55 + 0.15 * (side == near), 0.6)) for side in SIDES}
    return SeatedPose(pose, arms)
