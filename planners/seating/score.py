"""Time some key poses, as an animator blocks a movement: the trunk, each leg and each arm have keys of their own.

Times are in seconds in an adult. Getting up is sitting down backwards at another pace, so a score can be reversed.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..body.roles import SIDES
from ..geometry import rotations
from ..geometry.rotations import Y, Z, length
from .arm_rests import ArmOptions, as_given
from .task_space import JOINTS, LEGS, TURN, TaskSpace

STEP_TIME = 0.42  # seconds in an adult for a seated foot to be set elsewhere (tuned)
STEP_LIFT = 0.03  # metres in an adult by which it is lifted (tuned)
LEAST_STEP = 0.002  # metres in an adult below which a foot only lifts its heel (tuned)
HIGH_STEP = 0.07  # metres in an adult of height, from which a foot goes forward round what it steps onto (tuned)
SPINE_LAG = 0.07  # seconds in an adult by which the spine and the head follow the pelvis (tuned)


class TimedPose(NamedTuple):
    """A task pose at a time, or only the rows of one leg."""

    time: float
    pose: Floats


class ArmSpell(NamedTuple):
    """The time for which an arm keeps one rest. It moves on to the next in the time between."""

    start: float
    end: float
    options: ArmOptions
    posed_at: float  # the time of the pose in which its rest is sought


class Glance(NamedTuple):
    """A look that comes and goes between two times, as radians of the head's turn and nod."""

    start: float
    end: float
    turn: float
    nod: float


@dataclass
class Score:
    """The keys of one movement from rest to rest."""

    trunk: list[TimedPose]
    legs: list[list[TimedPose]]  # the left leg's keys, and the right's
    arms: dict[str, list[ArmSpell]]
    borne: tuple[float, float] = (0.0, np.inf)  # the times between which the body may be on its seat
    events: dict[str, float] = field(default_factory=dict)
    glances: list[Glance] = field(default_factory=list)
    chair: list[TimedPose] = field(default_factory=list)  # the (3,) shifts of a chair that is moved
    high_steps: float = 1.0  # the factor on how far a foot goes round what it steps over
    additions: list[Floats] = field(default_factory=list)  # (keys, coordinates) that are added to the upper body

    @classmethod
    def from_pose(cls, pose: Floats, arms: ArmOptions = as_given) -> "Score":
        """Return the score that only has a first pose."""
        spells = {side: [ArmSpell(0.0, 0.0, arms, 0.0)] for side in SIDES}
        return cls([TimedPose(0.0, pose)], [[TimedPose(0.0, pose[rows])] for rows in LEGS], spells)

    @property
    def duration(self) -> float:
        return max(*(keys[-1].time for keys in (self.trunk, *self.legs)), *(s[-1].end for s in self.arms.values()))

    def key(self, time: float, pose: Floats, with_legs: bool = False) -> None:
        """Add a later key of the trunk, and of the legs if they are in the air."""
        self.trunk.append(TimedPose(time, pose))
        for keys, rows in zip(self.legs, LEGS, strict=True) if with_legs else ():
            keys.append(TimedPose(time, pose[rows]))

    def hold_leg(self, side: int, time: float) -> None:
        """Keep a leg as it is until some time."""
        if time > self.legs[side][-1].time:
            self.legs[side].append(TimedPose(time, self.legs[side][-1].pose))

    def step(self, side: int, start: float, leg: Floats, size: float, seconds: float = STEP_TIME) -> float:
        """Move a leg to other rows, with a step if its toes go elsewhere. Return the time at which the next may go."""
        keys, before = self.legs[side], self.legs[side][-1].pose
        if np.allclose(before, leg):
            return start
        self.hold_leg(side, start := max(start, keys[-1].time))
        way = leg[0] - before[0]
        if length(way) < LEAST_STEP * size and np.allclose(before[1], leg[1], atol=0.02):
            keys.append(TimedPose(start + seconds, np.vstack([before[:2], leg[2:]])))
            return start
        is_high = abs(way[2]) > HIGH_STEP * size
        seconds *= 1 + 0.8 * length(way) / size + 0.9 * is_high
        for when, share in ((0.3, 0.15), (0.7, 0.85)):
            lifted = before + share * (leg - before)
            lifted[0] += size * STEP_LIFT * Z
            if is_high:  # it rises before it goes over, and comes down after
                lifted[0] += size * self.high_steps * (0.025 * Z - 0.07 * Y) + 0.55 * abs(way[2]) * Z * (
                    (share < 0.5) == (way[2] > 0)
                )
            keys.append(TimedPose(start + when * seconds, lifted))
        keys.append(TimedPose(start + seconds, leg))
        return float(start + (1.0 if is_high else 0.85) * seconds)

    def swing(self, side: int, start: float, legs: list[Floats], seconds: float) -> float:
        """Move a leg evenly through some rows without a stop, and return the time at which it arrives."""
        self.hold_leg(side, start := max(start, self.legs[side][-1].time))
        times = start + seconds * np.arange(1, len(legs) + 1) / len(legs)
        self.legs[side] += map(TimedPose, times.tolist(), legs)
        return start + seconds

    def rest_arm(self, side: str, start: float, end: float, options: ArmOptions, posed_at: float | None = None) -> None:
        """Give an arm a later rest, which is sought in the pose at its start unless another time is given."""
        self.arms[side].append(ArmSpell(start, end, options, start if posed_at is None else posed_at))

    def reversed(self) -> "Score":
        """Return this score backwards, so that its last keys are the first."""
        end = self.duration

        def backwards(keys: list[TimedPose]) -> list[TimedPose]:
            return [TimedPose(end - time, pose) for time, pose in keys[::-1]]

        arms = {
            side: [ArmSpell(end - one.end, end - one.start, one.options, end - one.posed_at) for one in spells[::-1]]
            for side, spells in self.arms.items()
        }
        return Score(
            backwards(self.trunk),
            [backwards(keys) for keys in self.legs],
            arms,
            (end - self.borne[1], end - self.borne[0]),
            {name: end - time for name, time in self.events.items()},
            [glance._replace(start=end - glance.end, end=end - glance.start) for glance in self.glances],
        )

    def poses(self, task: TaskSpace, times: Floats) -> Floats:
        """Return the task poses at some times, which run from the start to the end. Their arms are yet to be placed."""
        poses = through(self.trunk, times, TURN)
        lags = SPINE_LAG * np.minimum(np.minimum(times, times[-1] - times) / (6 * SPINE_LAG), 1) ** 2
        upper = slice(JOINTS + UPPER_BODY, None)
        poses[:, upper] = through([TimedPose(time, pose[upper]) for time, pose in self.trunk], times - lags)
        for keys, rows in zip(self.legs, LEGS, strict=True):
            poses[:, rows] = through(keys, times, 1)
        for start, end, turn, nod in self.glances:
            shares = np.sin(np.pi * np.clip((times - start) / (end - start), 0, 1)) ** 2
            poses = task.bent(
                poses, head_turn=0.8 * turn * shares, spine_turn=0.2 * turn * shares, head_nod=nod * shares
            )
        for addition in self.additions:
            poses[:, JOINTS:] += np.tensordot(addition, task.couplings, 1)
        return poses


def seconds_per_beat(task: TaskSpace) -> float:
    """Return the seconds that the character takes for one second of a score."""
    manner = task.scene.manner
    return float(task.size**0.5 * manner.slowness / manner.haste)


def through(keys: list[TimedPose], times: Floats, turn: int | None = None) -> Floats:
    """Return the values at some times of the monotone spline through some keys, which is at rest at both ends.

    The row `turn` is a rotation vector, and is blended as a quaternion.
    """
    knots, values = np.array([key.time for key in keys]), np.array([key.pose for key in keys])
    if len(keys) == 1:
        return np.repeat(values, len(times), axis=0)

    def spline(values: Floats) -> Floats:
        slopes = PchipInterpolator(knots, values).derivative()(knots)
        slopes[[0, -1]] = 0
        return np.asarray(CubicHermiteSpline(knots, values, slopes)(times.clip(knots[0], knots[-1])))

    found = spline(values)
    if turn is not None:
        quaternions = rotations.continuous(rotations.to_quaternion(rotations.from_vector(values[:, turn])))
        found[:, turn] = rotations.to_vector(rotations.from_quaternion(spline(quaternions)))
    return found
