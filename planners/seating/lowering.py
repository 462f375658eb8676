"""The score of going down onto a seat, which backwards is that of getting up.

The times and the leans are those of the captured takes that docs/methods.md lists: the hips go back as the trunk
leans, so that the weight stays over the feet until near the seat, and the trunk settles after the hips have landed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.roles import SIDES
from ..geometry.rotations import Y, Z, length
from .arm_rests import BALANCING, ArmOptions, any_of, on_arm_rest, on_seat, on_table, on_thigh
from .postures import LANDING, Sitter
from .score import Glance, Score
from .task_space import BALLS, LEGS, PLACE, direction

PEAK_LEANS = 38.0, 48.0  # degrees from which the seed chooses; people have 34 to 69 going down, and 27 to 57 going up
LEAN_SHARES = 1.0, 0.78, 0.5  # of that lean, which are tried in turn if something is in front (tuned)
HIP_HINGE = 0.62  # radians of the spine's curl for each radian of lean (tuned)
# The share of the descent's time, of its drop, of its way back and of its lean, at two poses on the way (tuned).
WAY_DOWN = (0.4, 0.24, 0.4, 0.72), (0.72, 0.76, 0.86, 1.0)
WAY_TO_THE_FLOOR = (0.36, 0.34, 0.3, 0.85), (0.68, 0.76, 0.55, 1.0)
USUAL_DROP = 0.42  # metres in an adult by which the hips go down to a chair
LOW_SEAT = 0.25  # metres in an adult, below which a hand goes down to the seat first (tuned)
SLIDING_SPEED = 0.3  # m/s in an adult of hips that move along their seat (tuned)
GLANCE = np.radians((48, 22))  # the turn and the nod of a look at the seat (tuned)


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

    def scores(self) -> Iterator[Score]:
        """Yield the scores to try, with ever less of a lean."""
        manner = self.sitter.task.scene.manner
        for share in LEAN_SHARES:
            lean = share * np.radians(manner.drawn("lean", PEAK_LEANS) + 4 * manner.frailty)
            score = Score.from_pose(self.standing, self.standing_arms)
            landed = self._hop(score, lean) if self.landing is None else self._descent(score, self.landing, lean)
            self._settle(score, landed)
            yield score

    def _descent(self, score: Score, landing: Floats, lean: float) -> float:
        """Add the way down with the feet planted, and return the time of the landing."""
        task, start = self.sitter.task, self.pace.upright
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
            support = self._support(side, is_low)
            score.rest_arm(
                side, start + (0.95 if is_low else 0.74) * seconds, start + seconds, support, start + seconds
            )
        score.borne, score.events = (start + 0.2 * seconds, np.inf), {"seated": start + seconds}
        return start + seconds

    def _leaning_on_seat(self, landing: Floats, lean: float) -> Floats:
        task = self.sitter.task
        return task.rested(task.leaning(landing[None], lean, LANDING[1]))[0]

    def _support(self, side: str, is_low: bool) -> ArmOptions:
        """Return what a hand does as the hips leave or meet the seat. A frail character always pushes on something."""
        manner = self.sitter.task.scene.manner
        pushes = manner.habit("pushing off") + 2 * manner.frailty
        if is_low:
            is_leading = (side == "L") == (manner.habit("supporting hand") > 0)
            return any_of(on_seat(0.02), on_thigh(0.95)) if is_leading else BALANCING
        knee = any_of(on_thigh(0.85 + 0.08 * manner.habit(f"knee {side}"), 0.45)) if pushes > -0.7 else BALANCING
        return any_of(on_arm_rest, on_table, knee) if pushes > -0.85 else knee

    def _hop(self, score: Score, lean: float) -> float:
        """Add a dip, and a push with the hands up and back onto the edge. Return the time of the landing."""
        task, size, start = self.sitter.task, self.sitter.task.size, self.pace.upright
        dip = task.leaning(self.standing, 0.3 * lean, 0.3 * lean)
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

    def _settle(self, score: Score, landed: float) -> None:
        """Add the way from the landing to the seated posture."""
        task = self.sitter.task
        settled(score, self.sitter, landed, self.seated, self.seated_arms, self.pace.settling)
        if self.pace is not GETTING_UP:
            turn = np.sign(task.scene.manner.habit("glance")) * GLANCE[0]
            score.glances += [Glance(0.0, 0.72 * landed, turn, GLANCE[1])]


def settled(
    score: Score, sitter: Sitter, start: float, seated: Floats, arms: Mapping[str, ArmOptions], seconds: float
) -> None:
    """Add to a score the way from its last pose on a seat to another. The feet move once the trunk has begun to."""
    task, before = sitter.task, score.trunk[-1].pose
    slide = float(length((seated - before)[PLACE, :2])) / task.size
    seconds = max(seconds, slide / SLIDING_SPEED + 0.3)
    score.key(start + seconds, seated)
    feet = np.array([keys[-1].pose[0] for keys in score.legs])
    # A foot that goes up, as over a knee, moves last, and one that comes down moves first.
    order, time = np.argsort((seated[BALLS] - feet)[:, 2].round(2), kind="stable"), start + 0.3 * seconds
    leave_together = not sitter.stands(seated).any()
    for side in order.tolist():
        time = score.step(side, start + 0.05 * side if leave_together else time, seated[LEGS[side]], task.size)
    end = max(score.duration, start + seconds + 0.05)
    for number, side in enumerate(SIDES if task.scene.manner.habit("first hand") > 0 else SIDES[::-1]):
        score.rest_arm(side, end + 0.12 * number, end + 0.12 * number, arms[side], end)
