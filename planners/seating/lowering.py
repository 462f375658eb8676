"""The score of going down onto a seat, which backwards is that of getting up.

The times and the leans are those of the captured takes that docs/methods.md lists: the hips go back as the trunk
leans, so that the weight stays over the feet until near the seat, and the trunk settles after the hips have landed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.kinematics import THIGHS
from ..body.roles import SIDES
from ..geometry import rotations
from ..geometry.rotations import X, Y, Z, length
from ..geometry.yaws import yaw_matrix
from ..locomotion.walker import SIDE_SIGNS
from .arm_rests import BALANCING, ArmOptions, any_of, on_arm_rest, on_seat, on_table, on_thigh
from .postures import LANDING, Sitter
from .score import Glance, Score
from .task_space import BALLS, LEGS, PLACE, TURN, direction

PEAK_LEANS = 38.0, 48.0  # degrees from which the seed chooses; people have 34 to 69 going down, and 27 to 57 going up
LEAN_SHARES = 1.0, 0.78, 0.5, 0.15  # of that lean, which are tried in turn if something is in front (tuned)
HIGH_STEPS = 1.0, 1.7, 2.4, 1.4  # the `Score.high_steps` that are tried with those (tuned)
HIP_HINGE = 0.62  # radians of the spine's curl for each radian of lean (tuned)
# The share of the descent's time, of its drop, of its way back and of its lean, at two poses on the way (tuned).
WAY_DOWN = (0.4, 0.24, 0.4, 0.72), (0.72, 0.76, 0.86, 1.0)
WAY_TO_THE_FLOOR = (0.36, 0.34, 0.3, 0.85), (0.68, 0.76, 0.55, 1.0)
USUAL_DROP = 0.42  # metres in an adult by which the hips go down to a chair
LOW_SEAT = 0.25  # metres in an adult, below which a hand goes down to the seat first (tuned)
HOPPING_HEIGHT = 0.65  # leg lengths of a seat, from which it can be hopped onto (tuned)
SLIDING_SPEED = 0.3  # m/s in an adult of hips that move along their seat (tuned)
BACK_STEP = 0.3, 0.34  # seconds in an adult: when a step back begins, as the walk has settled, and how long it takes
CROSSING = np.radians([(38, -7), (20, 8)])  # how far a leg is swung out and raised, twice on its way over (tuned)
CROSSING_TIME = 1.1  # seconds in an adult (tuned)
GLANCE = np.radians((48, 22))  # the turn and the nod of a look at the seat (tuned)
# The shares of that look which are tried with the leans, since a large head may hit a shoulder (tuned).
GLANCE_SHARES = 1.0, 0.5, 0.0, 0.0


class Pace(NamedTuple):
    """The seconds in an adult of the three parts of sitting down, or of getting up."""

    upright: float  # on the feet, while only the head and the hands move
    descent: float  # from the first movement of the hips to their last, for a drop of `USUAL_DROP`
    settling: float  # between the seated posture and the landing


SITTING_DOWN = Pace(0.12, 1.3, 0.8)
GOING_ON = SITTING_DOWN._replace(settling=0.45)  # when sitting only leads to something else
GETTING_UP = Pace(0.12, 1.05, 0.62)


@dataclass(frozen=True, eq=False)
class Lowering:
    """The key poses between standing and sitting at one place."""

    sitter: Sitter
    standing: Floats
    landing: Floats | None  # None if the seat is so high that the character must hop
    seated: Floats
    standing_arms: ArmOptions
    seated_arms: Mapping[str, ArmOptions]
    pace: Pace
    feet: Floats | None = None  # a pose whose feet are stepped to as the descent begins

    def scores(self) -> Iterator[Score]:
        """Yield the scores to try, with ever less of a lean and ever more room for the feet, and last the hops."""
        manner = self.sitter.task.scene.manner
        may_hop = self.landing is not None and self.sitter.seat.height > HOPPING_HEIGHT * self.sitter.task.measures.leg
        landings = [self.landing, *[None] * may_hop]
        for landing, (share, high_steps, glance) in product(
            landings, zip(LEAN_SHARES, HIGH_STEPS, GLANCE_SHARES, strict=True)
        ):
            lean = share * np.radians(manner.drawn("lean", PEAK_LEANS) + 4 * manner.frailty)
            score = Score.from_pose(self.standing, self.standing_arms)
            score.high_steps = high_steps
            start = self._step_back(score)
            if landing is None:
                landed = self._hop(score, max(start, score.duration), lean)
            else:
                landed = self._descent(score, start, landing, lean)
            self._settle(score, landed, glance)
            yield score

    def _step_back(self, score: Score) -> float:
        """Add the step back to the seat, if there is one, and return the time at which the hips set out."""
        if self.feet is not None:
            for leg, rows in enumerate(self.feet[LEGS]):
                score.step(leg, BACK_STEP[0], rows, self.sitter.task.size, BACK_STEP[1])
        return max(self.pace.upright, score.duration - BACK_STEP[1])

    def _descent(self, score: Score, start: float, landing: Floats, lean: float) -> float:
        """Add the way down with the feet planted, and return the time of the landing."""
        task = self.sitter.task
        way = landing[PLACE] - self.standing[PLACE]
        seconds = self.pace.descent * float(np.clip(-way[2] / (USUAL_DROP * task.size), 0.7, 2.2)) ** 0.6
        is_low = self.sitter.seat.height < LOW_SEAT * task.size
        score.key(start, self.standing)
        for when, drop, back, share in WAY_TO_THE_FLOOR if is_low else WAY_DOWN:
            pose = task.leaning(self.standing, share * lean, share * lean * HIP_HINGE)
            pose[PLACE] += way * (back, back, drop)
            score.key(start + when * seconds, pose)
        landing_lean = min(LANDING[0] * 1.1, 0.85 * lean)
        score.key(start + seconds, self._leaning_on_seat(landing, landing_lean))
        for leg in range(2):
            score.step(leg, start + 0.25 * seconds, landing[LEGS[leg]], task.size, 0.6 * seconds)
        for side in SIDES:
            arrival = start + (0.95 if is_low else 0.76) * seconds
            posed_at = (arrival + start + seconds) / 2
            score.rest_arm(side, arrival, start + seconds, self._support(side, is_low), posed_at)
        score.borne, score.events = (start + 0.2 * seconds, np.inf), {"seated": start + seconds}
        return start + seconds

    def _leaning_on_seat(self, landing: Floats, lean: float) -> Floats:
        task = self.sitter.task
        return task.rested(task.leaning(landing[None], lean, min(LANDING[1], 1.5 * lean)))[0]

    def _support(self, side: str, is_low: bool) -> ArmOptions:
        """Return what a hand does as the hips leave or meet the seat. A frail character always pushes on something."""
        manner = self.sitter.task.scene.manner
        pushes = manner.habit("pushing off") + 2 * manner.frailty
        if is_low:
            is_leading = (side == "L") == (manner.habit("supporting hand") > 0)
            return any_of(on_seat(0.02), on_thigh(0.95)) if is_leading else BALANCING
        knee = any_of(on_thigh(1.0 + 0.06 * manner.habit(f"knee {side}"), 0.45)) if pushes > -0.7 else BALANCING
        return any_of(on_arm_rest, on_table, knee) if pushes > -0.85 else knee

    def _hop(self, score: Score, start: float, lean: float) -> float:
        """Add a dip, and a push with the hands up and back onto the edge. Return the time of the landing."""
        task, size = self.sitter.task, self.sitter.task.size
        dip = task.leaning(self.standing, 0.3 * lean, 0.3 * lean)
        dip[LEGS] = [keys[-1].pose for keys in score.legs]
        dip[PLACE] += size * (0.02 * Y - 0.045 * Z)
        score.key(start, self.standing)
        score.key(start + 0.45, dip, with_legs=True)
        for time, back, rise, slope in ((0.8, -0.07, 0.025, -58), (1.05, 0.08, 0.03, -18)):
            pose = task.leaning(self.seated, 0.45 * lean, 0.5 * lean)
            pose[PLACE, 1:] = min(back * size, self.seated[PLACE, 1]), pose[PLACE, 2] + rise * size
            pose[PLACE, 2] = max(pose[PLACE, 2], self.standing[PLACE, 2] + 0.05 * size)
            for leg in range(2):
                bones = direction(0.0, np.radians(slope)), direction(0.0, np.radians(-84 + 4 * leg))
                pose[LEGS[leg]] = task.aimed_leg(pose, leg, bones, np.radians(12))
            score.key(start + time, pose, with_legs=True)
        landed = self._leaning_on_seat(self.seated, 0.35 * lean)
        landed[LEGS] = self.seated[LEGS]
        score.key(start + 1.45, landed, with_legs=True)
        for side in SIDES:
            score.rest_arm(side, start + 0.85, start + 1.2, any_of(on_arm_rest, on_seat(0.1)), start + 1.05)
        score.borne, score.events = (start + 0.3, np.inf), {"seated": start + 1.45}
        return start + 1.45

    def _settle(self, score: Score, landed: float, glance: float) -> None:
        """Add the way from the landing to the seated posture, and the share `glance` of a look at the seat."""
        task = self.sitter.task
        settled(score, self.sitter, landed, self.seated, self.seated_arms, self.pace.settling)
        if self.pace is not GETTING_UP:
            turn = np.sign(task.scene.manner.habit("glance")) * GLANCE[0]
            score.glances += [Glance(0.0, 0.72 * landed, glance * turn, glance * GLANCE[1])]


def settled(
    score: Score, sitter: Sitter, start: float, seated: Floats, arms: Mapping[str, ArmOptions], seconds: float
) -> None:
    """Add to a score the way from its last pose on a seat to another. The feet move once the trunk has begun to."""
    task, before = sitter.task, score.trunk[-1].pose
    slide = float(length((seated - before)[PLACE, :2])) / task.size
    seconds = max(seconds, slide / SLIDING_SPEED + 0.3)
    ways = (seated[BALLS] - [keys[-1].pose[0] for keys in score.legs]) / task.size
    # Feet that are drawn in go before the hips slide back, and one that goes up over a knee goes last.
    are_drawn_in = sitter.stands(seated).all() and ways[:, 1].max() > 0.03 and slide > 0.03
    time, leave_together = start + 0.3 * seconds * (not are_drawn_in), not sitter.stands(seated).any()
    for side in np.lexsort((-ways[:, 1], ways[:, 2].round(1))).tolist():
        leg = seated[LEGS[side]]
        if _is_crossed(sitter, seated, side) != _is_crossed(sitter, before, side):
            over = _over_the_knee(
                sitter, seated if _is_crossed(sitter, seated, side) else before, side, score.high_steps
            )
            time = score.swing(side, time, [*over[:: 1 if ways[side, 2] > 0 else -1], leg], CROSSING_TIME)
        else:
            time = score.step(side, start + 0.05 * side if leave_together else time, leg, task.size)
    if are_drawn_in:
        between = before + 0.55 * (seated - before)
        between[PLACE, :2] = (before + 0.1 * (seated - before))[PLACE, :2]
        score.key(time - 0.1, between)
        seconds = max(seconds, time - start + 0.7 * seconds)
    score.key(start + seconds, seated)
    end = max(score.duration, start + seconds + 0.05)
    for number, side in enumerate(SIDES if task.scene.manner.habit("first hand") > 0 else SIDES[::-1]):
        score.rest_arm(side, end + 0.12 * number, end + 0.12 * number, arms[side], end)


def _is_crossed(sitter: Sitter, pose: Floats, side: int) -> bool:
    """Tell whether a leg of a seated pose lies over the other."""
    stands, ankles = sitter.stands(pose), sitter.task.ankles(pose)
    return bool(stands[1 - side] and not stands[side] and ankles[0, 0] - ankles[1, 0] < sitter.half_stance / 2)


def _over_the_knee(sitter: Sitter, crossed: Floats, side: int, height: float) -> list[Floats]:
    """Return the rows through which a leg passes on its way over, swung out and raised about its hip."""
    task, leg, found = sitter.task, crossed[LEGS[side]], []
    hip = crossed[PLACE] + rotations.from_vector(crossed[TURN]) @ task.linkage.mounts[THIGHS[side], :, 3]
    for outward, rise in CROSSING:
        turn = yaw_matrix(SIDE_SIGNS[side] * outward) @ rotations.from_vector(-(rise + 0.06 * (height - 1)) * X)
        toes = rotations.to_vector(turn @ rotations.from_vector(leg[1]))
        found.append(np.array([hip + turn @ (leg[0] - hip), toes, leg[2], turn @ leg[3]]))
    return found
