"""Fit a lying pose to a bed, a sofa or the floor, and score the way into it from sitting on the edge.

Lengths are in metres in an adult and angles in degrees, all tuned by eye. We have no capture of getting into a bed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from ..body.kinematics import THIGHS
from ..body.roles import SIDES
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import X, Y, Z
from ..geometry.yaws import yaw_matrix
from ..locomotion.walker import SIDE_SIGNS
from .arm_rests import any_of, draped, on_bed, on_seat, on_thigh
from .lowering import SLIDING_SPEED
from .postures import Sitter
from .score import STEP_LIFT, Score, TimedPose
from .seated_postures import SeatedPose
from .task_space import BALLS, LEGS, PLACE, TURN, TaskSpace, direction, last_free

ON_THE_BACK, ON_THE_LEFT, ON_THE_RIGHT = "back", "left", "right"
ROLLS = {ON_THE_BACK: 0.0, ON_THE_LEFT: np.pi / 2, ON_THE_RIGHT: -np.pi / 2}
HIP_HEIGHTS = 0.1, 0.16  # of the hips above the bed, as a first guess on the back and on a side
LIMB_GAP = 0.002  # that the head and the lower legs keep above what they lie on
# How far the body has turned, leant back and moved in at the poses of the swing, and how its thighs and shins point.
SWING = (
    # time, turn, lean, way, thighs, shins
    (0.7, 0.2, -6, 0.15, 14, -52),
    (1.3, 0.62, -22, 0.55, 46, -14),
    (1.95, 1.0, -38, 1.0, 46, -40),
)
SWING_END, BACK_DOWN = 2.3, 3.3  # seconds in an adult at which the feet and the back are down
STRETCHING_TIME = 1.1  # seconds in an adult in which the legs stretch out
ROLLING_LEGS = (-0.72, -0.7), (0.38, -1)  # how far back and up a thigh and a shin point, half way through a roll
CURLS = 1.0, 0.55, 0.25  # the shares by which the knees are drawn up on a side, tried until there is room
ROLLING_SHIFT = 0.06  # by which the hips go backward as they roll, so that the knees stay on the bed
ROLLING_TIME = 1.5  # seconds in an adult from the back onto a side
# The arms of someone who lies on the back, and then of someone who lies on a side.
ALONGSIDE = draped((0.3, 0, -1), (0.18, 0, -1))
ON_THE_BELLY = draped((0.42, 0, -1), (-0.9, 0.2, -0.6))
ON_THE_CHEST = draped((0.55, 0, -1), (-1, 0.3, -0.05))
HELD_UP = any_of(
    *(draped((out, ahead, -1), (-0.1, 0.55, -1), drops=False) for out, ahead in ((0.42, 0.25), (0.3, 0.5), (0.02, 0.8)))
)
UNDER_THE_FACE = any_of(*(draped((0, 1, up), (0, ahead, 1)) for up, ahead in ((-0.75, 0.35), (-0.2, 0.6), (-1.3, 1.5))))
REACHING_OUT = any_of(
    *(
        draped((out, 1, up), (-0.3, ahead, 0.7), drops=False)
        for out, up, ahead in ((-0.1, -0.5, 0.8), (0.05, 0, 0.6), (-0.25, -0.9, 0.15))
    )
)
IN_FRONT = any_of(draped((0, 0.7, -1), (-0.75, 0.8, 0.1)), draped((0.1, 0.15, -1), (-0.1, 0.5, -1)))
# The swing's lean and the curl of the back are tried in these shares, since a sofa's back leaves less room.
SWING_SHARES = 1.0, 0.45, 0.1


@dataclass(frozen=True, eq=False)
class Recliner:
    """One character on the edge of a bed, and where its hips will lie."""

    sitter: Sitter
    hips: Floats  # (2,) in the place's axes
    yaw: float  # in those axes: the way from the head to the feet

    @property
    def task(self) -> TaskSpace:
        return self.sitter.task

    def _turned(self, pose: Floats, pitch: float, roll: float) -> Floats:
        """Return a pose whose pelvis has the bed's yaw, some pitch backward, and a roll toward its left."""
        pose = pose.copy()
        turn = yaw_matrix(self.yaw) @ rotations.from_vector(-pitch * X) @ yaw_matrix(roll)
        pose[TURN] = rotations.to_vector(turn)
        return pose

    def _with_legs(self, pose: Floats, yaw: float, thighs: float, shins: float) -> Floats:
        """Return a pose whose thighs and shins point toward a yaw, at some degrees above the level."""
        pose = pose.copy()
        for side, sign in enumerate(SIDE_SIGNS):
            lag = 3 * sign * np.sign(self.yaw)  # the leg that is nearer the bed leads
            bones = (direction(yaw + 0.05 * sign, np.radians(angle + lag)) for angle in (thighs, shins))
            pose[LEGS[side]] = self.task.aimed_leg(pose, side, bones, np.radians(14))
        return pose

    def _lowered(self, poses: Floats, gap: float, *parts: str) -> Floats:
        """Return the last of some poses before the one in which some parts come nearer than `gap` to the bed."""
        task = self.task
        frames = task.frames(poses)
        is_low = task.sinks(frames, task.probes_of(*parts)) > -gap
        return np.asarray(poses[last_free(is_low | self._are_blocked(frames, *parts))])

    def _on_its_back_or_shoulder(self, poses: Floats) -> Floats:
        """Return the last of some poses before the one in which the trunk sinks too far."""
        sinks = self.task.back_sinks(self.task.frames(poses))
        first = int(sinks[: len(sinks) // 3].argmin())  # before that one, a shoulder may be over the pillow
        return np.asarray(poses[first + last_free(sinks[first:] > 0)])

    def _are_blocked(self, frames: Floats, *parts: str) -> Bools:
        """Tell for some poses whether the spheres of some parts are well inside the scenery, as in an arm rest."""
        task = self.task
        joints = np.isin(np.arange(frames.shape[1]), [joint for part in parts for joint in task.skeleton.named(part)])
        overlaps = task.overlaps(frames, joints)
        return np.asarray((overlaps.depths > 0.014 * task.size) & (overlaps.triangles >= 0))

    def _flat_foot(self, pose: Floats, side: int, reach: float) -> Floats:
        """Return the rows of a leg whose foot stands on the bed, some share of the leg's length from the hips."""
        task = self.task
        point = pose[PLACE] * (1, 1, 0) + yaw_matrix(self.yaw) @ (
            SIDE_SIGNS[side] * task.measures.ankle_offsets[1] * X - reach * task.measures.leg * Y
        )
        (level,) = np.nan_to_num(task.level_under((point + 0.15 * task.size * Z)[None], 0.3 * task.size))
        pose = pose.copy()
        pose[LEGS[side]] = task.footing(side, point + level * Z, self.yaw + 0.1 * SIDE_SIGNS[side])
        sole = task.probes_of(f"foot.{SIDES[side]}", f"toe.{SIDES[side]}")
        pose[BALLS[side], 2] += task.sinks(task.frames(pose[None]), sole).clip(min=-0.05 * task.size)[0] + LIMB_GAP
        return np.asarray(pose[LEGS[side]])

    @cached_property
    def knees_up(self) -> Floats:
        """Return the pose on the back, with both feet standing on the bed."""
        task = self.task
        pose = self._turned(task.upright, np.radians(93), 0.0)
        pose[PLACE] = *self.hips, HIP_HEIGHTS[0] * task.size
        pose[LEGS] = [self._flat_foot(pose, side, 0.55) for side in range(2)]
        pose = task.rested(task.bent(pose[None], spine_lean=np.radians(50)))[0]
        pose = self._on_its_back_or_shoulder(
            task.bent(np.tile(pose, (25, 1, 1)), spine_lean=-np.radians(np.arange(25) * 3))
        )
        nods = np.radians(np.arange(44, -26, -2))
        return self._lowered(
            task.bent(np.tile(pose, (len(nods), 1, 1)), head_nod=nods), LIMB_GAP * task.size, "head", "neck"
        )

    def on_the_back(self) -> SeatedPose:
        """Return the pose on the back. A leg is stretched out if the bed is long enough, and the seed leaves it so."""
        task, manner, pose = self.task, self.task.scene.manner, self.knees_up.copy()
        bent = int(manner.habit("leading foot") > 0) if manner.habit("knee up") > 0.3 else None
        for side in (side for side in range(2) if side != bent):
            name, slopes = SIDES[side], np.radians(np.arange(26, -16, -0.5))
            poses = np.tile(pose, (len(slopes), 1, 1))
            bones = (direction(self.yaw + 0.06 * SIDE_SIGNS[side], slopes + bend) for bend in (0.1, -0.1))
            poses[:, LEGS[side]] = task.aimed_leg(poses, side, bones, np.radians(24))
            stretched = self._lowered(poses, LIMB_GAP * task.size, f"shin.{name}", f"foot.{name}", f"toe.{name}")
            depth = task.leg_overlaps(task.frames(stretched[None]), side, 0.0).depths[0]
            if depth <= 0.014 * task.size and task.ankles(stretched)[side, 2] < 0.25 * task.size:
                pose = stretched
        near = SIDES[int(manner.habit("upper hand") > 0)]
        arms = dict.fromkeys(SIDES, any_of(ALONGSIDE, ON_THE_BELLY, ON_THE_CHEST, HELD_UP))
        if manner.habit("arm rests") > -0.6:
            arms[near] = any_of(ON_THE_BELLY, ON_THE_CHEST, ALONGSIDE, HELD_UP)
        return SeatedPose(pose, arms)

    def on_a_side(self, roll: float, curl: float) -> SeatedPose:
        """Return the pose on a side, with the upper leg on the lower, and the knees drawn up by the share `curl`."""
        task, size, sign = self.task, self.task.size, np.sign(roll)
        under, over = int(roll < 0), int(roll > 0)
        pose = task.bent(self._turned(task.upright, np.pi / 2, roll), spine_lean=0.2, head_nod=0.12)
        front, down = (yaw_matrix(self.yaw) @ axis for axis in (sign * X, -Y))
        pose[PLACE] = np.append(self.hips, HIP_HEIGHTS[1] * size) - ROLLING_SHIFT * size * front

        def with_leg(pose: Floats, side: int, hip: float, knee: float, slopes: Floats) -> Floats:
            poses = np.tile(pose, (len(slopes), 1, 1))
            thighs, shins = (np.cos(angle) * down + np.sin(angle) * front for angle in np.radians([hip, hip - knee]))
            bones = rotations.unit(thighs + np.outer(slopes, Z)), rotations.unit(shins + np.outer(slopes / 3, Z))
            poses[:, LEGS[side]] = task.aimed_leg(poses, side, bones, np.radians(18))
            return poses

        level, slopes = np.array([0.05]), np.arange(0.4, -0.45, -0.015)
        pose = with_leg(with_leg(pose, under, 32 * curl, 55 * curl, level)[0], over, 44 * curl, 68 * curl, level)[0]
        pose = task.rested(pose[None], True)[0]
        name = SIDES[under]
        pose = self._lowered(
            with_leg(pose, under, 32 * curl, 55 * curl, slopes),
            LIMB_GAP * size,
            f"shin.{name}",
            f"foot.{name}",
            f"toe.{name}",
        )
        poses = with_leg(pose, over, 44 * curl, 68 * curl, slopes)
        legs = np.isin(np.arange(len(task.skeleton.names)), [THIGHS[over] + 1, THIGHS[over] + 2])
        pose = poses[last_free(task.overlaps(task.frames(poses), legs, 0.004).depths > 0)]
        bends = sign * np.radians(np.arange(-36, 16, 1.5))
        poses = task.bent(np.tile(pose, (len(bends), 1, 1)), spine_bend=bends, **{f"clavicle_forward.{name}": 0.3})
        pose = self._on_its_back_or_shoulder(poses)
        tilts = sign * np.radians(np.arange(-20, 50, 2))
        pose = self._lowered(
            task.bent(np.tile(pose, (len(tilts), 1, 1)), head_tilt=tilts), LIMB_GAP * size, "head", "neck"
        )
        return SeatedPose(pose, {name: any_of(UNDER_THE_FACE, REACHING_OUT), SIDES[over]: any_of(IN_FRONT, HELD_UP)})

    def scores(self, seated: SeatedPose, lying: SeatedPose, roll: float) -> Iterator[Score]:
        """Yield the scores from a seated pose into a lying one, which is rolled by some radians from the back."""
        for share in SWING_SHARES:
            score = Score.from_pose(seated.pose)
            score.arms = {side: [score.arms[side][0]._replace(options=seated.arms[side])] for side in SIDES}
            delay = self._swing(score, seated.pose, share)
            self._lie_back(score, delay, lying, roll)
            score.events = {"lying": score.duration - 0.3}
            yield score

    def _swing(self, score: Score, seated: Floats, share: float) -> float:
        """Add the turn that brings the legs up onto the bed, and return by how much it is later than usual."""
        task, flat = self.task, self.knees_up
        way = (flat - seated)[PLACE] * (1, 1, 0)
        pace = 1 + max(float(rotations.length(way)) / task.size / SLIDING_SPEED - SWING[-1][0], 0) / SWING_END
        for time, turn, lean, moved, thighs, shins in SWING if not self.sitter.seat.is_ground else ():
            pose = task.leaning(seated, np.radians(lean * (share if turn < 1 else 1)), np.radians(30), turn * self.yaw)
            pose[PLACE] += moved * way
            pose = task.rested(self._with_legs(pose, turn * self.yaw, thighs, shins)[None], True)[0]
            lacking = (task.ankles(flat) - task.ankles(pose))[:, 2] + 0.07 * task.size
            pose[BALLS, 2] += lacking.clip(min=0) * (turn > 0.5)
            score.key(pace * time, pose, with_legs=True)
        end = pace * SWING_END * (0.45 if self.sitter.seat.is_ground else 1)
        pose = task.leaning(seated, np.radians(-44), np.radians(36), self.yaw)
        pose[PLACE], pose[LEGS] = flat[PLACE], flat[LEGS]
        score.key(end, task.rested(pose[None])[0])
        for leg, keys in enumerate(score.legs):
            if self.sitter.seat.is_ground:  # a knee that would meet the chest waits until the trunk has gone back
                score.step(leg, 0.45 * leg + 0.7 * (1 - share), flat[LEGS[leg]], task.size)
            else:  # the foot comes down flat
                above = flat[LEGS[leg]] + np.outer((STEP_LIFT * task.size, 0, 0, 0), Z)
                keys += [TimedPose(end - 0.15, above), TimedPose(end + 0.05, flat[LEGS[leg]])]
        for side, sign in zip(SIDES, SIDE_SIGNS, strict=True):
            props = any_of(on_bed(0.3, -0.1, 0.12), on_seat(0.12))
            if sign * self.yaw < 0:  # this hand is toward the head of the bed, and takes the weight first
                score.rest_arm(side, 0.7 * pace, 0.85 * pace, on_seat(0.1))
            elif self.yaw:
                score.rest_arm(side, 0.9 * pace, 1.3 * pace, any_of(on_thigh(0.8, 0.0), HELD_UP))
            score.rest_arm(side, end - 0.25, end - 0.05, props, end - 0.1)
        return end - SWING_END

    def _lie_back(self, score: Score, delay: float, lying: SeatedPose, roll: float) -> None:
        """Add the way down from sitting on the bed, with the head last, and on into a lying pose."""
        down = delay + BACK_DOWN
        score.key(down, self.task.bent(self.knees_up, spine_lean=0.1, head_nod=0.3))
        for side in SIDES:
            score.rest_arm(side, down - 0.35, down - 0.3, HELD_UP)
        if roll:
            score.key(down + 0.3, self.knees_up, with_legs=True)
        self._settle(score, down + 0.3 if roll else down - 0.5, lying, roll)

    def from_the_back(self, lying: SeatedPose, roll: float) -> Score:
        """Return the score from lying on the back with the knees up into a lying pose."""
        score = Score.from_pose(self.knees_up, HELD_UP)
        self._settle(score, 0.0, lying, roll)
        return score

    def _settle(self, score: Score, start: float, lying: SeatedPose, roll: float) -> None:
        """Add the way from having the knees up into a lying pose: the legs' stretch, or the roll onto a side."""
        task, end = self.task, start + (ROLLING_TIME if roll else STRETCHING_TIME)
        if roll:
            middle = self._turned((self.knees_up + lying.pose) / 2, np.pi / 2, roll / 2)
            middle[PLACE, 2], axes = lying.pose[PLACE, 2], rotations.from_vector(middle[TURN])
            for leg, sign in enumerate(SIDE_SIGNS):
                bones = (axes @ rotations.unit(np.array([0.1 * sign, *bone])) for bone in ROLLING_LEGS)
                middle[LEGS[leg]] = task.aimed_leg(middle, leg, bones, np.radians(18))
            score.key((start + end) / 2, middle, with_legs=True)
        score.key(end, lying.pose, with_legs=bool(roll))
        for leg in () if roll else range(2):
            score.step(leg, start + 0.35 * leg, lying.pose[LEGS[leg]], task.size, 0.55)
        end = max(score.duration, end)
        for side, sign in zip(SIDES, SIDE_SIGNS, strict=True):
            if sign * roll > 0:
                score.rest_arm(side, start + 0.45, end - 0.45, REACHING_OUT)
            score.rest_arm(side, end + 0.1, end + 0.1, lying.arms[side])

    def lying(self, posture: str) -> SeatedPose:
        """Return the pose of a posture, or refuse if it does not fit."""
        task = self.task
        for curl in CURLS if ROLLS[posture] else CURLS[:1]:
            found = self.on_a_side(ROLLS[posture], curl) if ROLLS[posture] else self.on_the_back()
            overlaps = task.overlaps(task.frames(found.pose[None]))
            if overlaps.depths[0] < 0.004 * task.size:
                return found
        if overlaps.depths[0] < 0.02 * task.size or overlaps.triangles[0] < 0:
            return found
        part, struck = task.body.part(int(overlaps.joints[0]), 0 * X), task.scenery.name_of(overlaps.triangles[0])
        text = f"There is no room to lie so on {self.sitter.name}: the {part} would hit '{struck}'."
        raise PlanError("goal_blocked", f"{text} Choose another posture, or clear it.", self.sitter.seat.edge)
