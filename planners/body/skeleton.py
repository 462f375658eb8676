"""The joints that are planned, in one convention whatever the rig.

The canonical character has Z up, faces -Y and has its left at +X. Trunk and head frames are those axes at rest, and
a foot's frame is when its sole lies flat. A limb's frame has z along the bone and x along its hinge. For a left arm
held out sideways, y points back and the palm faces along x. The right side mirrors the left, so one set of angles
means the same on both.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import rotations
from ..geometry.rotations import X, Y, Z, from_axes, length, reject, unit
from . import fingers, swing_twist
from .bones import Bones, with_descendants
from .roles import ARM, LEG, SIDES

ADULT_LENGTH = 1.45  # metres of leg and of trunk up to the skull's base, in a person 1.75 m tall
MIRRORS = {"L": 1.0, "R": -1.0}  # by side: the sign of X on that side
# The swing from sideways at which a shoulder's angles are zero: the middle of its range.
SHOULDER_ZERO = np.radians([35.0, 15.0, 0.0])
CLEARLY_BENT = np.radians(14)  # a limb that is modelled with this much bend shows its hinge axis (tuned)
MAX_HAND_BEND = 0.7  # radians off the forearm, beyond which a hand's measured direction is not trusted (tuned)
UP_SNAP = np.radians(20)  # the angle within which a character's up is taken to be an axis of the rig (tuned)
HUNCHED_SNAP = np.radians(40)  # the same for a figure that is modelled square to the axes, and may stoop (tuned)
SQUARE = np.radians(2)  # by which the line from such a figure's right to its left may miss an axis (tuned)
MIN_TOE_SLOPE = 0.6  # how far a toe bone must start ahead of the ankle, over how far below it (tuned)
NECK_SHARE = 0.1  # of the trunk's height: a bone this near the shoulders' level is no spine joint (tuned)
MIN_BEND_AGREEMENT = -0.2  # the cosine between a modelled bend and the expected one, below which it is ignored (tuned)
MIN_TOES_FORWARD = 0.7  # the cosine between the toes and forward, above which they guide the knee (tuned)
THUMB_ACROSS = 1.5  # how far a thumb curls across the palm, for each unit along the palm's normal (tuned)


@dataclass(frozen=True, eq=False)
class Skeleton:
    """The canonical joints of one character, as arrays with one entry for each joint, parents first.

    The order is the pelvis, the legs, the toes, the trunk and the head, the arms, and the digits. A joint's rotation
    in its parent is its basis, times a swing and a twist.
    """

    names: tuple[str, ...]
    parents: Ints  # -1 for the pelvis
    source_bones: Ints  # the bone from which each joint's frame is read
    rest: Floats  # (joints, 3, 4): the rest pose, in the space of the bones
    bases: Floats  # (joints, 3, 3): each joint's rotation in its parent when its angles are zero
    finger_shapes: Floats  # (2, joints, 3): the angles when relaxed and when reaching
    joint_of_bone: Ints  # for each bone of the rig, the joint that it moves with, or -1
    size: float  # 1 for an adult; lengths that are given "in an adult" are multiplied by it

    @cached_property
    def index(self) -> dict[str, int]:
        """Return the joints' indices by name."""
        return {name: joint for joint, name in enumerate(self.names)}

    @cached_property
    def without_digits(self) -> Ints:
        """Return for each joint its own index, or for a digit's joint the index of its hand."""
        joints = np.arange(len(self.names))
        for side in SIDES:
            joints[self.hand_joints(side)] = self.index[f"hand.{side}"]
        return joints

    @cached_property
    def stiff_joints(self) -> list[int]:
        """Return the joints of each hand or foot that has no bone, and so cannot turn on its forearm or shin."""
        limbs = (("forearm", "wrist", "hand"), ("shin", "foot", "toe"))
        joints = [[self.index[f"{part}.{side}"] for part in parts] for parts in limbs for side in SIDES]
        return [end for middle, *ends in joints for end in ends if self.source_bones[end] == self.source_bones[middle]]

    def has_toes(self, side: str) -> bool:
        """Tell whether a foot has a toe bone. Without one, the toes' joint lies on the ankle and moves nothing."""
        return bool(self.source_bones[self.index[f"toe.{side}"]] != self.source_bones[self.index[f"foot.{side}"]])

    def named(self, prefix: str) -> list[int]:
        """Return the joints whose names begin with a prefix, in order."""
        return [joint for joint, name in enumerate(self.names) if name.startswith(prefix)]

    def fingertip(self, side: str) -> int:
        """Return the joint that leads a reach: the index finger's last, or else the hand."""
        return (self.named(f"finger.{side}.0.") or [self.index[f"hand.{side}"]])[-1]

    def hand_joints(self, side: str) -> list[int]:
        """Return a hand's joint, followed by those of its thumb and its fingers."""
        return [self.index[f"hand.{side}"], *self.named(f"thumb.{side}"), *self.named(f"finger.{side}")]

    def digit_angles(self, frames: Floats, side: str) -> Floats:
        """Return the (..., digit joints, 3) swing-twist angles of one hand's digits in some poses."""
        joints = self.hand_joints(side)[1:]
        zeros = frames[..., self.parents[joints], :, :3] @ self.bases[joints]
        return swing_twist.from_matrix(rotations.transposed(zeros) @ frames[..., joints, :, :3])

    def with_digits(self, frames: Floats, side: str, angles: Floats) -> Floats:
        """Return (keys, joints, 3, 4) poses with one hand's digits set to (keys, digit joints, 3) angles."""
        joints, shaped = self.hand_joints(side)[1:], frames.copy()
        turns = self.bases[joints] @ swing_twist.to_matrix(angles)
        for number, joint in enumerate(joints):
            parent = self.parents[joint]
            offset = rotations.transform(rotations.inverse(frames[:, parent]), frames[:, joint, :, 3])
            shaped[:, joint] = rotations.compose(shaped[:, parent], rotations.frame(turns[:, number], offset))
        return shaped

    def turned(self, frames: Floats, joint: int, turns: Floats) -> Floats:
        """Return (keys, joints, 3, 4) poses with a joint and all that it carries turned by (keys, 3) world vectors."""
        own = with_descendants(np.arange(len(self.names)) == joint, self.parents)
        moves, frames = rotations.about(rotations.from_vector(turns), frames[:, joint, :, 3]), frames.copy()
        frames[:, own] = rotations.compose(moves[:, None], frames[:, own])
        return frames

    def span(self, first: str, second: str) -> float:
        """Return the distance in metres between two named joints in the rest pose."""
        return float(length(self.rest[self.index[first], :, 3] - self.rest[self.index[second], :, 3]))

    def frames_from(self, moves: Floats) -> Floats:
        """Return the poses for the (..., bones, 4, 4) matrices that take each bone from rest to its pose."""
        moved = rotations.compose(moves[..., self.source_bones, :, :], self.rest)
        frames = rotations.frame(rotations.nearest_rotation(moved), moved[..., 3])
        for side in SIDES:
            self.set_wrist(frames, side)
        return frames

    def set_wrist(self, frames: Floats, side: str) -> None:
        """Set a wrist joint's rotation, in place, to the forearm's plus the twist that the hand has on it."""
        forearm, wrist, hand = (frames[..., self.index[f"{n}.{side}"], :, :3] for n in ("forearm", "wrist", "hand"))
        twist, _ = swing_twist.twist_then_swing(rotations.transposed(forearm) @ hand)
        wrist[...] = forearm @ swing_twist.to_matrix(twist)


class _SkeletonBuilder:
    """The joints of a `Skeleton` that is being built, with everything in the canonical axes."""

    def __init__(self, bones: Bones, roles: Mapping[str, int]) -> None:
        self.bones, self.roles = bones, roles
        self.names: list[str] = []
        self.parents: list[int] = []
        self.source_bones: list[int] = []
        self.frames: list[Floats] = []
        self.bases: list[Floats] = []
        self.shapes: dict[int, tuple[Floats, Floats]] = {}
        self.joint_by_bone: dict[int, int] = {}

    def add(self, name: str, parent: int, bone: int, rotation: Floats, basis: Floats | None = None) -> int:
        """Add a joint that is read from a bone, and return its index.

        Without a `basis`, the joint's angles are zero in the rest pose. A bone moves with the last joint that was
        added for it.
        """
        self.names.append(name)
        self.parents.append(parent)
        self.source_bones.append(bone)
        self.frames.append(rotations.frame(rotation, self.bones.heads[bone]))
        self.bases.append(self.frames[parent][:, :3].T @ rotation if basis is None else basis)
        self.joint_by_bone[bone] = len(self.names) - 1
        return self.joint_by_bone[bone]

    def joint_of(self, bone: int) -> int:
        """Return the joint of a bone, or of its nearest ancestor that has one, or -1."""
        return next((self.joint_by_bone[b] for b in reversed(self.bones.lineages[bone]) if b in self.joint_by_bone), -1)

    def limb(self, parts: tuple[str, ...], side: str, hint: Floats) -> tuple[list[int], Floats]:
        """Return a limb's three bones, and the rotations of its two segments.

        The middle joint is taken to stick out toward `hint` as it bends, unless the limb is modelled clearly bent.
        """
        chain = [self.roles[f"{part}.{side}"] for part in parts]
        directions = unit(np.diff(self.bones.heads[chain], axis=0))
        bulge = unit(directions[0] - directions[1])
        if rotations.angle_between(*directions) > CLEARLY_BENT and bulge @ hint > MIN_BEND_AGREEMENT:
            hint = bulge
        hinge = rotations.cross(hint, directions.sum(axis=0))
        return chain, from_axes(directions, rotations.cross(directions, hinge))

    def add_leg(self, side: str, sole_pitch: float) -> None:
        """Add the joints of a thigh, a shin and a foot, with the knee bending toward the toes.

        The ankle's angles are zero when the sole is flat, whatever its pitch at rest.
        """
        foot = self.roles[f"foot.{side}"]
        toes = reject(self.bones.centres[[foot, *self.bones.children[foot]]] - self.bones.heads[foot], Z)
        ahead = unit(toes[toes[:, 1].argmin()])
        chain, turns = self.limb(LEG, side, unit(ahead - Y) if ahead[1] < -MIN_TOES_FORWARD else -Y)
        thigh = self.add(f"thigh.{side}", 0, chain[0], turns[0])
        shin = self.add(f"shin.{side}", thigh, chain[1], turns[1])
        self.add(f"foot.{side}", shin, foot, rotations.from_vector(sole_pitch * X), turns[1].T)

    def add_toes(self, side: str) -> None:
        """Add the toes' joint, on the one child of the foot that starts at its ball.

        If there is no such child, or each toe has a bone, the joint is put on the foot's own bone.
        """
        bones, foot, parent = self.bones, self.roles[f"foot.{side}"], self.names.index(f"foot.{side}")
        ahead, skin_ahead = (bones.heads[foot, 1] - points[:, 1] for points in (bones.heads, bones.centres))
        least = MIN_TOE_SLOPE * abs(bones.heads[foot, 2] - bones.heads[:, 2]).clip(min=1e-6)
        found = [
            bone
            for bone in bones.children[foot]
            if ahead[bone] > max(least[bone], 0.5 * skin_ahead[bone])
            and (bones.subtree_areas[bone] or not bones.areas.any())
        ]
        self.add(f"toe.{side}", parent, found[0] if len(found) == 1 else foot, self.frames[parent][:, :3])
        self.joint_by_bone[foot] = parent

    def add_trunk(self) -> None:
        """Add the joints of the spine, the neck and the head."""
        bones, roles = self.bones, self.roles
        arms = [roles[f"upper_arm.{side}"] for side in SIDES]
        chest = bones.common_ancestor(roles["head"], *arms)
        shoulders = bones.heads[arms, 2].mean()
        spine, neck = [], []
        for bone in bones.between(roles["hips"], roles["head"]):
            if not bones.is_under(chest, bone):
                neck.append(bone)
            # Turning a bone that carries a thigh, or a neck that carries the arms, would tear the body.
            elif bones.heads[bone, 2] < shoulders - NECK_SHARE * (shoulders - self.frames[0][2, 3]) and not any(
                bones.is_under(roles[f"thigh.{side}"], bone) for side in SIDES
            ):
                spine.append(bone)
        for kind, chain in (("spine", spine), ("neck", neck)):
            for number, bone in enumerate(chain):
                self.add(f"{kind}.{number}", self.joint_of(bone), bone, np.eye(3))
        self.add("head", self.joint_of(roles["head"]), roles["head"], np.eye(3))

    def add_arm(self, side: str) -> fingers.HandBones:
        """Add an arm's joints from the clavicle to the hand, and return the bones of its digits."""
        bones, mirror = self.bones, MIRRORS[side]
        (upper, lower, hand), turns = self.limb(ARM, side, Y)
        sideways = from_axes(mirror * X, Y)
        others = [self.roles["head"], *(self.roles[f"upper_arm.{s}"] for s in SIDES if s != side)]
        girdle = [b for b in bones.lineages[upper][:-1] if not any(bones.is_under(other, b) for other in others)]
        parent = self.joint_of(upper)
        if girdle:
            parent = self.add(f"clavicle.{side}", parent, girdle[0], sideways)
        zero = self.frames[parent][:, :3].T @ sideways @ swing_twist.to_matrix(SHOULDER_ZERO * (1, mirror, mirror))
        parent = self.add(f"upper_arm.{side}", parent, upper, turns[0], zero)
        parent = self.add(f"forearm.{side}", parent, lower, turns[1], np.eye(3))

        digits = fingers.find_hand(bones, hand, turns[1][:, 2], -turns[1][:, 1])
        turn = self.hand_rotation(hand, digits, turns[1])
        parent = self.add(f"wrist.{side}", parent, hand, turn, np.eye(3))  # only twists, and moves no bone itself
        self.add(f"hand.{side}", parent, hand, turn, np.eye(3))
        return digits

    def add_digits(self, side: str, digits: fingers.HandBones) -> None:
        """Add the joints of a hand's fingers and thumb, with their relaxed and reaching angles."""
        bones = self.bones
        mirror = MIRRORS[side]
        turn = self.frames[self.names.index(f"hand.{side}")][:, :3]
        palm = mirror * turn[:, 0]
        for number, chain in enumerate(digits.fingers):
            frames = fingers.digit_frames(bones, chain, palm)
            shapes = fingers.finger_angles(frames, turn, palm, number / max(len(digits.fingers) - 1, 2))
            self.add_digit(f"finger.{side}.{number}", chain, frames, shapes)
        if digits.thumb:
            frames = fingers.digit_frames(bones, digits.thumb, unit(palm + THUMB_ACROSS * turn[:, 1]))
            angles = fingers.thumb_angles(frames, turn, mirror)
            self.add_digit(f"thumb.{side}", digits.thumb, frames, (angles, angles))

    def hand_rotation(self, hand: int, digits: fingers.HandBones, forearm: Floats) -> Floats:
        """Return a hand's rest rotation: z toward the knuckles, and y from the index to the little finger."""
        heads = self.bones.heads
        knuckles = fingers.knuckles(self.bones, digits.fingers)
        along = (knuckles.mean(axis=0) if digits.fingers else self.bones.centres[hand]) - heads[hand]
        if length(along) == 0 or rotations.angle_between(along, forearm[:, 2]) > MAX_HAND_BEND:
            along = forearm[:, 2]
        across = knuckles[-1] - knuckles[0] if len(knuckles) > 1 else forearm[:, 1]
        return from_axes(along, across if length(rotations.cross(along, across)) else forearm[:, 1])

    def add_digit(self, name: str, chain: list[int], frames: Floats, shapes: tuple[Floats, Floats]) -> None:
        for number, bone in enumerate(chain):
            joint = self.add(f"{name}.{number}", self.joint_of(bone), bone, frames[number])
            self.shapes[joint] = shapes[0][number], shapes[1][number]


def build_skeleton(
    bones: Bones, roles: Mapping[str, int], up: Floats | None = None, sole_pitches: Mapping[str, float] | None = None
) -> Skeleton:
    """Build the skeleton of a rig whose bones are in metres, given the bone for each role.

    `up` and `sole_pitches` are what `soles` has found on the skin, if there is one.
    """
    axes = canonical_axes(bones, roles, up)
    builder = _SkeletonBuilder(replace(bones, heads=bones.heads @ axes, centres=bones.centres @ axes), roles)
    heads = builder.bones.heads
    builder.add("hips", -1, roles["hips"], np.eye(3))
    pivot = builder.frames[0][:, 3] = heads[[roles["thigh.L"], roles["thigh.R"]]].mean(axis=0)
    for side in SIDES:
        has_ankle = bones.real[roles[f"foot.{side}"]] == roles[f"foot.{side}"]
        builder.add_leg(side, sole_pitches[side] if sole_pitches and has_ankle else 0.0)
    for side in SIDES:
        builder.add_toes(side)
    builder.add_trunk()
    for side, digits in [(side, builder.add_arm(side)) for side in SIDES]:
        builder.add_digits(side, digits)
    shapes = np.zeros((2, len(builder.names), 3))
    for joint, angles in builder.shapes.items():
        shapes[:, joint] = angles
    leg = length(np.diff(heads[[roles[f"{part}.L"] for part in LEG]], axis=0)).sum()
    return Skeleton(
        tuple(builder.names),
        np.array(builder.parents, np.int64),
        bones.real[builder.source_bones],
        axes @ np.array(builder.frames),
        np.array(builder.bases),
        shapes,
        np.array([builder.joint_of(bone) for bone in range(len(bones.names) - bones.tips)]),
        float(leg + length(heads[roles["head"]] - pivot)) / ADULT_LENGTH,
    )


def canonical_axes(bones: Bones, roles: Mapping[str, int], up: Floats | None) -> Floats:
    """Return the character's left, back and up as columns.

    Unless `up` is given, it leads from the feet to the head. No character is modelled exactly vertical, so that
    direction snaps to a near axis.
    """
    at = {role: bones.heads[bone] for role, bone in roles.items()}
    left = at["thigh.L"] - at["thigh.R"] + at["upper_arm.L"] - at["upper_arm.R"]
    if up is None:
        up = unit(at["head"] - (at["foot.L"] + at["foot.R"]) / 2)
        is_square = np.abs(unit(left)).max() > np.cos(SQUARE)
        if np.abs(up).max() > np.cos(HUNCHED_SNAP if is_square else UP_SNAP):
            up = np.where(np.abs(up) == np.abs(up).max(), np.sign(up), 0.0)
    return from_axes(up, rotations.cross(up, left))
