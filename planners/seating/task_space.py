"""Describe poses by where the pelvis and the feet are, and measure how they lie on the furniture.

A *task pose* is a (rows, 3) array in the axes of one place: X to the sitter's left, Y back, and Z up. Its first rows
place the pelvis and the feet, and the legs follow by IK. The others are the angles of the joints. Task poses can be
blended row by row without a planted foot sliding, which is why this package uses them in place of postures.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints
from ..body import swing_twist
from ..body.body import Body
from ..body.contacts import fleshy_joints
from ..body.coordinates import INDEX, couplings
from ..body.foot import greatest_heel_lift
from ..body.kinematics import ANGLES, THIGHS, TOES, UPPER_BODY, Linkage, pose
from ..body.roles import SIDES
from ..body.sampling import RELAXED_POSTURE
from ..body.skeleton import Skeleton
from ..body.space import BodySpace, build_space
from ..body.stance import FEET, SOLES, floating_stance, whole_leg
from ..body.two_bone import put_end
from ..geometry import queries, rotations
from ..geometry.rotations import X, Y, Z, compose, inverse, length, reject, rotate, transposed
from ..geometry.world import Scenery
from ..geometry.yaws import yaw_matrix
from ..locomotion.start import unplanted
from ..locomotion.walker import BodyMeasures, measure_body
from ..manipulation.planning_scene import PlanningScene
from ..repeatable import arctan2

# The rows of a task pose. Those of the legs are pairs, with the left first.
PLACE, TURN = 0, 1  # the pelvis' position, and its rotation vector
BALLS = np.array([2, 3])  # the positions of the toes' joints
TOE_TURNS = np.array([4, 5])  # their rotation vectors
HEELS = np.array([6, 7])  # the rotation vector of each foot on its toes
HINGES = np.array([8, 9])  # the axis of each knee
JOINTS = 10  # the row with the angles of joint 0; only those of the upper body count
LEGS = np.column_stack([BALLS, TOE_TURNS, HEELS, HINGES])  # (2, 4): the rows of each leg

SURROUNDINGS = 2.6  # metres in an adult round a place, within which its scenery matters (tuned)
CUSHION_SINK = 0.009  # metres in an adult by which the hips sink into furniture (tuned)
GROUND_SINK = 0.002  # the same for the ground and for a step (tuned)
THIGH_SINK_SHARE = 1.35  # the factor on that for a thigh, which the edge presses into (tuned)
PROBES_PER_PART = 260  # samples of the skin by which a part is set down (tuned)
RAY_ABOVE, RAY_BELOW = 0.07, 0.3  # metres in an adult from a sample, within which its support is sought (tuned)
SHOULDER_LENGTH = 0.07  # metres in an adult down the upper arm, which belong to the shoulder (tuned)
SETTLING_PASSES = 3  # times that a pose is lowered, since its thighs slope anew each time (tuned)
STANDING_HEIGHT = 0.012  # metres in an adult; a foot with a surface this near under its sole stands (tuned)
BEARING_SLOPE = 0.35  # the least Z of a unit normal along which a sphere bears weight (tuned)
BURIED_DEPTH = 0.04  # metres in an adult below the hip joints, from which a sphere may be under the seat (tuned)
LYING_SLOPE = 0.88  # the same for the back, which must not pass for resting on top of a back rest (tuned)
# Metres in an adult by which the spheres of a part may overlap what is beside or behind it, as they exceed the skin.
SIDE_GIVES = {"hips": 0.012, "thigh": 0.018, "spine": 0.008, "clavicle": 0.006, "shin": 0.003}
HEAD_STEADYING = 0.6  # the share of the trunk's pitch that the neck takes out again (tuned)
CURL_LEAN = 0.5  # by how much the line from the hips to the shoulders leans, for each unit of the spine's curl


class Overlaps(NamedTuple):
    """The worst overlap in each of some poses, as parallel arrays."""

    depths: Floats  # metres more than is allowed; not positive for a pose that is clear
    joints: Ints
    triangles: Ints  # of the scenery, or -1 for the body itself
    normals: Floats  # (n, 3) in the place's axes, toward the body


@dataclass(frozen=True, eq=False)
class TaskSpace:
    """The task poses of one character at one place. The scene's pose is among them exactly."""

    scene: PlanningScene
    frame: Floats  # (3, 4): the place's frame in the world
    scenery: Scenery  # all that poses are fitted to, with the movers held where they are at one time
    sink: float  # metres by which the hips sink into what bears them

    @classmethod
    def at(cls, scene: PlanningScene, frame: Floats, is_hard: bool = False, time: float = 0.0) -> "TaskSpace":
        """Return the space at a place's frame, in the world as it is at some time."""
        size = scene.body.skeleton.size
        scene = replace(scene, world=scene.world.around(frame[:, 3], SURROUNDINGS * size))
        return cls(scene, frame, scene.world.at(time), size * (GROUND_SINK if is_hard else CUSHION_SINK))

    def going_on_from(self, frames: Floats, keys: int) -> "TaskSpace":
        """Return this space for a character that has come to rest in a pose, some keys later."""
        scene = replace(self.scene, frames=frames, previous=None, at_rest=False, world=self.scene.world.after(keys))
        return replace(self, scene=scene)

    def with_moved(self, names: Collection[str], shift: Floats) -> "TaskSpace":
        """Return this space once the seat's obstacles have been shifted. The place goes with them."""
        move, world = rotations.to_4x4(rotations.frame(np.eye(3), shift)), self.scene.world
        moved = [replace(one, matrix=move @ one.matrix) for one in self.scenery.obstacles if one.name in names]
        world = world.without(names).with_static(moved)
        return TaskSpace(replace(self.scene, world=world), compose(move, self.frame), world.at(0), self.sink)

    @property
    def body(self) -> Body:
        return self.scene.body

    @property
    def skeleton(self) -> Skeleton:
        return self.scene.body.skeleton

    @property
    def size(self) -> float:
        return self.skeleton.size

    @cached_property
    def measures(self) -> BodyMeasures:
        return measure_body(self.body.bare, True)

    @cached_property
    def thigh(self) -> float:
        """Return the metres from a hip to its knee."""
        return self.skeleton.span("thigh.L", "shin.L")

    @cached_property
    def highest_heel(self) -> float:
        """Return the radians by which a heel can lift while its toes stay on the ground."""
        has_toes = all(map(self.skeleton.has_toes, SIDES))
        return has_toes * min(self.scene.limits.heel[1], *(greatest_heel_lift(self.body, side) for side in SIDES))

    @cached_property
    def space(self) -> BodySpace:
        """Return the body space round the scene's pose in which nothing is planted, for its limits and its spheres."""
        space = build_space(self.body, self.scene.limits, self.scene.frames, self.scenery.tree)
        return unplanted(space, self.scene.brush)

    @cached_property
    def linkage(self) -> Linkage:
        """Return the floating linkage with the scene's bone lengths, whose pelvis is at the origin."""
        linkage = floating_stance(self.skeleton, self.scene.frames[None])[0].linkage
        linkage.mounts[0] = np.eye(4)[:3]
        return linkage

    @cached_property
    def couplings(self) -> Floats:
        """Return the (coordinates, joints, 3) angles that a unit of each of a posture's coordinates adds."""
        return couplings(self.skeleton)[0][:, ANGLES:].reshape(len(INDEX), -1, 3)

    @cached_property
    def given(self) -> Floats:
        """Return the scene's pose."""
        frames = compose(inverse(self.frame), self.scene.frames)
        angles = self.angles_of(self.scene.frames)
        heels = transposed(frames[TOES, :, :3]) @ frames[FEET, :, :3]
        turns = rotations.to_vector(np.concatenate([frames[[0, *TOES], :, :3], heels]))
        hinges = frames[np.add(THIGHS, 1), :, 0]
        return np.vstack([frames[0, :, 3], turns[0], frames[TOES, :, 3], turns[1:], hinges, angles])

    @cached_property
    def relaxed(self) -> Floats:
        """Return the scene's pose with an upright pelvis, and the upper body at ease in the character's manner."""
        relaxed, posture = self.given.copy(), RELAXED_POSTURE + self.scene.manner.bearing
        relaxed[TURN], relaxed[JOINTS:] = 0, self.skeleton.finger_shapes[0] + np.tensordot(posture, self.couplings, 1)
        return relaxed

    @cached_property
    def upright(self) -> Floats:
        """Return the `relaxed` pose without what the character's manner adds to it."""
        upright = self.relaxed.copy()
        upright[JOINTS:] -= np.tensordot(self.scene.manner.bearing, self.couplings, 1)
        return upright

    def bent(self, poses: Floats, **radians: ArrayLike) -> Floats:
        """Return poses with some of a posture's coordinates added to their angles, each a number or one for each."""
        poses = poses.copy()
        for name, angles in radians.items():
            poses[..., JOINTS:, :] += np.multiply.outer(angles, self.couplings[INDEX[name]])
        return poses

    def leaning(self, poses: Floats, leans: Floats | float, curls: Floats | float, yaws: float = 0.0) -> Floats:
        """Return poses whose trunk leans forward and curls by some radians, with the head kept nearly level."""
        poses, trunk = poses.copy(), slice(JOINTS + UPPER_BODY, JOINTS + self.skeleton.index["head"] + 1)
        pitches = leans - CURL_LEAN * curls + np.zeros(poses.shape[:-2])
        poses[..., TURN, :] = rotations.to_vector(yaw_matrix(yaws) @ rotations.from_vector(pitches[..., None] * X))
        poses[..., trunk, :] = self.relaxed[trunk]
        nods = np.clip(-HEAD_STEADYING * (pitches + curls), *np.multiply(self.scene.limits.head_nod, 0.8))
        return self.bent(poses, spine_lean=curls, head_nod=nods)

    def footing(self, side: int, points: Floats, yaws: ArrayLike, heels: ArrayLike = 0.0, up: Floats = Z) -> Floats:
        """Return the (..., 4, 3) rows of a leg whose sole lies on some points, with its knee over its toes."""
        foot, rest = self.measures.feet[side], self.skeleton.rest
        flat = rotations.shortest_arc(Z + 0 * up, up) @ yaw_matrix(np.add(yaws, np.zeros(points.shape[:-1])))
        balls = points + rotate(flat, foot.ankle + foot.splay @ self.linkage.mounts[TOES[side], :, 3])
        lifts = np.multiply.outer(np.add(heels, np.zeros(points.shape[:-1])), foot.splay.T @ X)
        hinges = rotate(flat, rest[0, :, :3].T @ rest[THIGHS[side] + 1, :, 0])
        return np.stack([balls, rotations.to_vector(flat @ foot.splay), lifts, hinges], axis=-2)

    def aimed_leg(self, poses: Floats, side: int, bones: Iterable[Floats], pointing: float) -> Floats:
        """Return the rows of a leg whose thigh and shin have two directions, with its toes pointed by some radians."""
        thighs, shins = bones
        turns, mounts, thigh = rotations.from_vector(poses[..., TURN, :]), self.linkage.mounts, THIGHS[side]
        upper, lower = length(mounts[[thigh + 1, thigh + 2], :, 3])
        ankles = poses[..., PLACE, :] + rotate(turns, mounts[thigh, :, 3]) + upper * thighs + lower * shins
        lefts = rotations.unit(rotations.cross(thighs, shins)) + np.zeros_like(ankles)
        axes = rotations.from_axes(-shins + 0 * lefts, rotations.cross(-shins, lefts))
        feet = axes @ rotations.from_vector(pointing * X) @ self.measures.feet[side].splay
        sign = np.sign(self.skeleton.rest[0, :, 0] @ self.skeleton.rest[thigh + 1, :, 0])
        balls = ankles + rotate(feet, mounts[TOES[side], :, 3])
        return np.stack([balls, rotations.to_vector(feet), 0 * balls, sign * lefts], axis=-2)

    def ankles(self, poses: Floats) -> Floats:
        """Return the (..., 2, 3) positions that some poses ask of the ankles, in the place's axes."""
        return self._feet(poses)[..., 3]

    def _feet(self, poses: Floats) -> Floats:
        turns = rotations.from_vector(poses[..., TOE_TURNS, :]) @ rotations.from_vector(poses[..., HEELS, :])
        return rotations.frame(turns, poses[..., BALLS, :] - rotate(turns, self.linkage.mounts[TOES, :, 3]))

    def frames(self, poses: Floats) -> Floats:
        """Return the (n, joints, 3, 4) frames in the world of n poses. A leg that is too short points at its foot."""
        pelvises = compose(self.frame, rotations.frame(rotations.from_vector(poses[:, TURN]), poses[:, PLACE]))
        frames = np.empty((len(poses), *self.scene.frames.shape))
        frames[:, 0], given = pelvises, compose(inverse(self.scene.frames[0]), self.scene.frames[1 : TOES[0]])
        legs = compose(pelvises[:, None], given).reshape(-1, 3, 3, 4)
        wanted = rotate(self.frame, poses[:, HINGES]).reshape(-1, 3)

        def to_hinges(turn: Floats, axis: Floats) -> Floats:
            own, goal = reject(rotate(turn, legs[:, 1, :, 0]), axis), reject(wanted, axis)
            return arctan2((rotations.cross(own, goal) * axis).sum(axis=1), (own * goal).sum(axis=1))

        feet = compose(self.frame, self._feet(poses)).reshape(-1, 3, 4)
        frames[:, 1 : TOES[0]] = put_end(legs, legs[:, 1, :, 0], feet, to_hinges).reshape(len(poses), -1, 3, 4)
        balls = rotations.transform(frames[:, FEET], self.linkage.mounts[TOES, :, 3])
        frames[:, TOES] = rotations.frame(self.frame[:, :3] @ rotations.from_vector(poses[:, TOE_TURNS]), balls)
        return self.with_angles(frames, poses[:, JOINTS:])

    def with_angles(self, frames: Floats, angles: Floats) -> Floats:
        """Return some frames with the upper body set to (n, joints, 3) angles."""
        channels = np.zeros((len(frames), ANGLES + angles[0].size))
        channels[:, ANGLES + 3 * UPPER_BODY :] = angles[:, UPPER_BODY:].reshape(len(frames), -1)
        upper = compose(frames[:, :1], pose(self.linkage, channels)[:, UPPER_BODY:])
        return np.concatenate([frames[:, :UPPER_BODY], upper], axis=1)

    def angles_of(self, frames: Floats) -> Floats:
        """Return the (joints, 3) angles of one pose's frames."""
        zeros = frames[self.skeleton.parents, :, :3] @ self.skeleton.bases
        return swing_twist.from_matrix(transposed(zeros) @ frames[:, :, :3])

    def foot_misses(self, poses: Floats, frames: Floats) -> Floats:
        """Return the (n, 2) metres by which the legs of some poses fall short of their feet."""
        return length(rotations.transform(self.frame, poses[:, BALLS]) - frames[..., 3][:, TOES])

    def local(self, points: Floats) -> Floats:
        """Return points of the world in the place's axes."""
        return rotations.transform(inverse(self.frame), points)

    def level_under(self, points: Floats, reach: float) -> Floats:
        """Return the heights of the first surfaces below (n, 3) points, or NaN where none is within some metres."""
        tops = rotations.transform(self.frame, points)
        hits = queries.first_crossing(self.scenery.tree, tops, tops - reach * Z)
        return np.where(hits.found, hits.point[:, 2] - self.frame[2, 3], np.nan)

    def is_on_something(self, balls: Floats) -> Bools:
        """Tell for (..., 3) places of the toes' joints whether a surface is just under the sole."""
        reach = max(float(self.footing(0, np.zeros(3), 0.0)[0, 2]), 0) + STANDING_HEIGHT * self.size
        return ~np.isnan(self.level_under(balls.reshape(-1, 3), reach)).reshape(balls.shape[:-1])

    def probes_of(self, *parts: str) -> Ints:
        """Return an even share of the skin samples of some parts of the body, named by the start of their joints."""
        joints = [joint for part in parts for joint in self.skeleton.named(part)]
        own = np.flatnonzero(np.isin(self.body.bare.probe_joints, joints))
        return own[:: 1 + len(own) // (PROBES_PER_PART * len(parts))]

    def sinks(self, frames: Floats, probes: Ints) -> Floats:
        """Return for each pose the most metres by which the underside of some skin is below what lies under it."""
        body, size = self.body, self.size
        skin, spheres = body.skin(frames, probes), body.shapes.probe_spheres[probes]
        used, own = np.unique(spheres, return_inverse=True)
        centres = rotations.transform(frames[:, body.shapes.joints[used]], body.probe_starts[used])[:, own]
        poses, under = np.nonzero(skin[..., 2] < centres[..., 2] - 0.3 * length(skin - centres))
        worst = np.full(len(frames), -RAY_BELOW * size)
        np.maximum.at(worst, poses, self._sunk(skin[poses, under]))
        return worst

    def seat_sinks(self, frames: Floats) -> tuple[Floats, Floats]:
        """Return for each pose the metres by which the buttocks sink further than they should, and then the thighs."""
        buttocks, thighs = (self.sinks(frames, probes) for probes in self._seat_probes)
        return buttocks - self.sink, thighs - THIGH_SINK_SHARE * self.sink

    def back_sinks(self, frames: Floats) -> Floats:
        """Return for each lying pose the metres by which the back or a shoulder sinks further than it should.

        A shoulder counts as a ball, since its arm is yet to be placed.
        """
        shapes, joints = self.body.shapes, self.skeleton.named("upper_arm")
        near = np.isin(shapes.joints, joints) & (shapes.spheres[:, 2] < SHOULDER_LENGTH * self.size)
        radius = (length(shapes.spheres[near, :2]) + shapes.spheres[near, 3]).max(initial=0.01 * self.size)
        shoulders = frames[..., 3][:, joints]
        hits = queries.nearest(self.scenery.tree, shoulders, radius + RAY_ABOVE * self.size)
        is_under = hits.point[:, 2] < shoulders[..., 2].ravel() - hits.distance / 2
        balls = np.where(is_under, radius - hits.distance, -RAY_ABOVE * self.size).reshape(-1, 2).max(axis=1)
        return np.maximum(self.sinks(frames, self.probes_of("spine", "clavicle", "neck")), balls) - self.sink

    def _sunk(self, points: Floats) -> Floats:
        """Return the metres by which (n, 3) points are below what lies under them."""
        above, below = (points + reach * self.size * Z for reach in (RAY_ABOVE, -RAY_BELOW))
        return np.asarray(queries.first_crossing(self.scenery.tree, above, below).point[:, 2] - points[:, 2])

    @cached_property
    def _seat_probes(self) -> tuple[Ints, Ints]:
        """Return the skin samples of the back and the sides of the buttocks, and those of the thighs."""
        body, rest = self.body.bare, self.skeleton.rest
        probes = np.flatnonzero(np.isin(body.probe_joints, [0, *THIGHS, *self.skeleton.named("spine")]))
        points = rotations.transform(inverse(rest[0]), body.shapes.probe_points[probes])
        is_behind, is_high = points[:, 1] > -0.035 * self.size, points[:, 2] > -self.thigh / 3
        is_behind &= points[:, 2] < 0.1 * self.size
        buttocks, thighs = probes[is_behind & is_high], probes[is_behind & ~is_high]
        return buttocks[:: 1 + len(buttocks) // PROBES_PER_PART], thighs[:: 1 + len(thighs) // (2 * PROBES_PER_PART)]

    def rested(self, poses: Floats, hanging: Bools | bool = False) -> Floats:
        """Return poses raised or lowered until the hips or the thighs bear. Feet that are `hanging` go with them."""
        poses = poses.copy()
        for _ in range(SETTLING_PASSES):
            rises = np.maximum(*self.seat_sinks(self.frames(poses))).clip(min=-RAY_ABOVE * self.size)
            poses[:, PLACE, 2] += rises
            poses[:, BALLS, 2] += (rises * hanging)[:, None]
        return poses

    def overlaps(self, frames: Floats, joints: Bools | None = None, margin: float = 0.0) -> Overlaps:
        """Return the worst overlaps of some joints' spheres, which should keep `margin` metres in an adult.

        Without a mask, all count but the arms, which are placed last. Flesh and soles that bear on something are left
        out, since `sinks` measures those.
        """
        space = self._armless if joints is None else self.space.checking_only(joints)
        near, links = space.proximities(frames[:, None], margin, margin), self.body.spheres.links[:, 0]
        own, normals = links[near.node], near.normal @ self.frame[:, :3]
        depths = np.where(near.is_self, near.required_gap, (margin - self._gives[own]) * self.size) - near.gap
        # A sphere of a deeply bent hip may lie under the seat, which then seems to be above it.
        heights = rotations.transform(frames[near.pose, own], self.body.spheres.spheres[near.node, :3])[:, 2]
        is_buried = np.isin(own, (0, *THIGHS)) & (heights < frames[near.pose, 0, 2, 3] - BURIED_DEPTH * self.size)
        ups = np.where(is_buried, np.abs(normals[:, 2]), normals[:, 2])
        depths[~near.is_self & (ups > self._bearing_slopes[near.node])] = -self.size
        count, order = len(frames), np.argsort(depths, kind="stable")
        worst = Overlaps(np.full(count, -self.size), np.full(count, -1), np.full(count, -1), np.zeros((count, 3)))
        for column, values in zip(worst, (depths, own, np.where(near.is_self, -1, near.other), normals), strict=True):
            column[near.pose[order]] = values[order]
        return worst

    def leg_overlaps(self, frames: Floats, side: int, margin: float) -> Overlaps:
        """Return the `overlaps` of one lower leg, with normals that point toward it even where it meets the other."""
        joints = whole_leg(FEET[side])[1:]
        found = self.overlaps(frames, np.isin(np.arange(frames.shape[1]), joints), margin)
        return found._replace(normals=found.normals * np.where(np.isin(found.joints, joints), 1, -1)[:, None])

    @cached_property
    def _gives(self) -> Floats:
        return np.array([SIDE_GIVES.get(name.split(".")[0], 0.0) for name in self.skeleton.names])

    @cached_property
    def _bearing_slopes(self) -> Floats:
        """Return for each sphere the least Z of a normal along which it may bear weight."""
        slopes, (spheres, links, _) = np.full(len(self.skeleton.names), np.inf), self.body.spheres
        slopes[fleshy_joints(self.skeleton)], slopes[[0, *THIGHS, *SOLES]] = LYING_SLOPE, BEARING_SLOPE
        is_ankle = np.isin(links[:, 0], np.add(THIGHS, 1)) & (spheres[:, 2] > 0.8 * (self.measures.leg - self.thigh))
        return np.where(is_ankle, LYING_SLOPE, slopes[links[:, 0]])

    @cached_property
    def without_arms(self) -> Bools:
        """Return a mask of the joints of the legs, the trunk and the head."""
        return np.arange(len(self.skeleton.names)) <= self.skeleton.index["head"]

    @cached_property
    def _armless(self) -> BodySpace:
        _, links, pairs = self.body.spheres
        gaps = np.where(self.without_arms[links[pairs, 0]].all(axis=1), self.space.allowed_contacts.pair_gaps, -1e3)
        return self.space.with_pair_gaps(gaps).checking_only(self.without_arms)


def last_free(is_blocked: Bools) -> int:
    """Return the last of some poses on a way down that is free, once the way has been. If none is free, the first."""
    is_stopped = is_blocked & np.logical_or.accumulate(~is_blocked)
    return int(is_stopped.argmax()) - 1 if is_stopped.any() else 0 if is_blocked.all() else len(is_blocked) - 1


def direction(yaws: ArrayLike, rises: ArrayLike) -> Floats:
    """Return the unit vectors that point ahead at some yaws, and some radians above the level."""
    level = np.multiply.outer(np.sin(yaws), X) - np.multiply.outer(np.cos(yaws), Y)
    return np.asarray(np.cos(rises)[..., None] * level + np.multiply.outer(np.sin(rises), Z))
