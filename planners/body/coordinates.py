"""The coordinates of the whole-body space, and their affine map to the skeleton's channels.

They are Kallmann's 22 (two arms of nine, three in the spine, the knees). Added to those are the pelvis' own freedoms,
the head, the shape of each hand, and for each leg the lift of its heel and the swivel of its knee.

A start pose has far more freedom than that. What these cannot express is scaled by one more coordinate, the *start
blend*, which is 1 at the start and 0 at every goal. So any start pose lies in the space exactly. Among the public
`NAMES`, the start blend is called "fade".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from . import kinematics
from .contacts import PELVIS, Contact, supports
from .limits import ELLIPSES, RANGES, JointLimits
from .roles import SIDES
from .skeleton import MIRRORS, Skeleton

LOWER_BODY = ("shift_left", "shift_back", "knee", "hip_lean", "hip_turn")
TRUNK = (*LOWER_BODY, "spine_lean", "spine_bend", "spine_turn")
HEAD = ("head_nod", "head_tilt", "head_turn")
CLAVICLE = ("clavicle_forward", "clavicle_down")
ARM_IK = (
    "shoulder_forward",
    "shoulder_down",
    "shoulder_twist",
    "elbow",
    "forearm_twist",
    "wrist_side",
    "wrist_bend",
)
ARM = (*CLAVICLE, *ARM_IK, "fingers")
LEG = ("heel", "knee_out")
LEGWORK = ("hip_tilt", *(f"{name}.{side}" for side in SIDES for name in LEG))  # what a plain stance leaves at zero
NAMES = ("fade", *TRUNK, *HEAD, *(f"{name}.{side}" for side in SIDES for name in ARM), *LEGWORK)
INDEX = {name: i for i, name in enumerate(NAMES)}
START_BLEND = INDEX["fade"]

# The lever arm of each coordinate: about how many metres an adult's skin moves for one unit of it (tuned).
LEVER_ARMS = {
    "fade": 0.1,
    "shift_left": 1.3,
    "shift_back": 1.3,
    "knee": 0.3,
    "hip_lean": 0.9,
    "hip_turn": 0.5,
    "spine_lean": 0.7,
    "spine_bend": 0.7,
    "spine_turn": 0.5,
    "head_nod": 0.2,
    "head_tilt": 0.2,
    "head_turn": 0.12,
    "clavicle_forward": 0.5,
    "clavicle_down": 0.5,
    "shoulder_forward": 0.6,
    "shoulder_down": 0.6,
    "shoulder_twist": 0.35,
    "elbow": 0.42,
    "forearm_twist": 0.1,
    "wrist_side": 0.18,
    "wrist_bend": 0.18,
    "fingers": 0.04,
    "hip_tilt": 0.7,
    "heel": 0.2,
    "knee_out": 0.25,
}
# How far the pelvis may shift, in metres in an adult (tuned).
SHIFT_RANGES = {"shift_left": (-0.16, 0.16), "shift_back": (-0.12, 0.36)}
# Metres in an adult, added for each unit of the largest channel that the start blend moves (tuned).
START_BLEND_LEVER_ARM = 0.3
# How each coordinate is shared along the spine, as weights from its lowest joint to its highest. The lower back leans
# most, and the chest twists most (tuned).
SPINE_SHARES = {"spine_lean": (1.3, 0.8), "spine_bend": (1, 1), "spine_turn": (0.7, 1.3)}
NECK_SHARES = 0.85, 1.15  # the same from the neck's base to the head (tuned)


def indices(names: tuple[str, ...], side: str = "") -> Ints:
    """Return the positions in a posture of some coordinates. Those of a limb need a `side`."""
    return np.array([INDEX[f"{name}.{side}" if side else name] for name in names])


def table(values: dict[str, float], side: str = "") -> Floats:
    """Return a vector over the coordinates, with values given by name and zero elsewhere.

    A limb's names fill one `side`, or both sides if none is given.
    """
    parts = [name.partition(".") for name in NAMES]
    return np.array(
        [values.get(name, 0.0) if side in ("", its_side) or not its_side else 0.0 for name, _, its_side in parts]
    )


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The map `channels = q @ matrix + offset`, and the convex region in which a posture q must lie."""

    matrix: Floats  # (dimensions, channels)
    offset: Floats  # (channels,)
    given: Floats  # (n, dimensions): the start posture, and any others that the limits must admit
    bounds: Floats  # (2, dimensions)
    ellipse_axes: Ints  # (ellipses, 2): the two coordinates that each elliptical limit couples
    ellipses: Floats  # (ellipses, 4): the centre and the radii
    lever_arms: Floats  # (dimensions,): about how many metres this body's skin moves for a unit of each coordinate

    @cached_property
    def start(self) -> Floats:
        """Return the start posture."""
        return self.given[0]

    def channels(self, q: Floats) -> Floats:
        """Return the (..., channels) values of (..., dimensions) postures."""
        channels = q.reshape(-1, q.shape[-1]) @ self.matrix + self.offset
        return channels.reshape(*q.shape[:-1], len(self.offset))

    def ellipse_radii(self, q: Floats) -> Floats:
        """Return the postures' normalised radius in each elliptical limit: 0 at its centre, 1 on its edge."""
        scaled = (q[..., self.ellipse_axes] - self.ellipses[:, :2]) / self.ellipses[:, 2:]
        return np.hypot(scaled[..., 0], scaled[..., 1])

    def clamp(self, q: Floats) -> Floats:
        """Return postures within the limits, by clipping to the bounds and then shrinking into each ellipse."""
        q = np.clip(q, *self.bounds)
        shrink = 1 / np.maximum(self.ellipse_radii(q), 1)[..., None]
        q[..., self.ellipse_axes] = self.ellipses[:, :2] + (q[..., self.ellipse_axes] - self.ellipses[:, :2]) * shrink
        return q


def build_coordinates(
    skeleton: Skeleton, channels: Floats, limits: JointLimits, contacts: Sequence[Contact]
) -> Coordinates:
    """Build coordinates that express a start pose, given by its channels, exactly.

    The limits are widened to contain that pose. If the pelvis bears weight, it and the legs cannot move.
    """
    matrix, offset = couplings(skeleton)
    start = np.linalg.lstsq(matrix.T, channels - offset, rcond=None)[0]
    hands = [INDEX[f"fingers.{side}"] for side in SIDES]
    start[hands], start[START_BLEND] = np.clip(start[hands], 0, 1), 1.0
    matrix[START_BLEND] = channels - offset - start @ matrix
    ranges = {name: getattr(limits, name) for name in RANGES} | {"fade": (0, 1), "fingers": (0, 1)}
    ranges |= {name: np.multiply(span, skeleton.size) for name, span in SHIFT_RANGES.items()}
    bounds = np.array([ranges[name.partition(".")[0]] for name in NAMES], float).T.copy()
    frozen = np.count_nonzero(matrix, axis=1) == 0
    frozen[START_BLEND] = False
    if PELVIS in supports(contacts):
        lower_body = slice(kinematics.ANGLES + 3 * kinematics.UPPER_BODY)
        frozen[indices((*LOWER_BODY, *LEGWORK))] = True
        offset[lower_body] += matrix[START_BLEND, lower_body]
        matrix[START_BLEND, lower_body] = 0
    bounds[:, frozen] = start[frozen]

    axes = np.array(
        [indices(pair, side) for pair in ELLIPSES for side in (SIDES if pair[0] in ARM else ("",))], np.int64
    )
    axes = axes[(bounds[1] - bounds[0])[axes].min(axis=1) > 1e-6]
    centres = bounds.mean(axis=0)[axes]
    radii = (bounds[1] - bounds[0])[axes] / 2
    radii *= np.maximum(np.hypot(*((start[axes] - centres) / radii).T), 1)[:, None]
    bounds = np.array([np.minimum(bounds[0], start), np.maximum(bounds[1], start)])
    lever_arms = skeleton.size * table(LEVER_ARMS)
    lever_arms[indices(tuple(SHIFT_RANGES))] /= skeleton.size
    lever_arms[START_BLEND] += START_BLEND_LEVER_ARM * skeleton.size * np.abs(matrix[START_BLEND]).max()
    return Coordinates(matrix, offset, start[None], bounds, axes, np.hstack([centres, radii]), lever_arms)


def couplings(skeleton: Skeleton) -> tuple[Floats, Floats]:
    """Return the matrix and the offset that give channels from coordinates, with no start pose blended in."""
    count = len(skeleton.names)
    angles = np.zeros((len(NAMES), count, 3))
    angles[indices(("hip_lean", "hip_tilt", "hip_turn")), 0, range(3)] = 1
    spine = skeleton.named("spine")
    neck = [*skeleton.named("neck"), skeleton.index["head"]]
    for axis, (name, (low, high)) in enumerate(SPINE_SHARES.items()):
        shares = np.linspace(low, high, len(spine))
        angles[INDEX[name], spine, axis] = shares / shares.sum()
    for axis, name in enumerate(HEAD):
        shares = np.linspace(*NECK_SHARES, len(neck))
        angles[INDEX[name], neck, axis] = shares / shares.sum()
    for side, thigh in zip(SIDES, kinematics.THIGHS, strict=True):
        angles[INDEX[f"heel.{side}"], thigh + 2, 0] = skeleton.has_toes(side)
        angles[INDEX[f"knee_out.{side}"], thigh, 2] = -MIRRORS[side]
        mirror = (1, MIRRORS[side], MIRRORS[side])
        drives = [(name, "clavicle", axis, 1.0) for axis, name in enumerate(CLAVICLE)]
        drives += [(name, "upper_arm", axis, 1.0) for axis, name in enumerate(ARM_IK[:3])]
        drives += [("elbow", "forearm", 0, 1.0), ("wrist_side", "hand", 0, 1.0), ("wrist_bend", "hand", 1, 1.0)]
        # All of the twist in one joint would wring the skin there, but a rig without a hand bone has no other.
        in_wrist = 0.0 if skeleton.index[f"hand.{side}"] in skeleton.stiff_joints else 0.5
        drives += [("forearm_twist", "forearm", 2, 1 - in_wrist), ("forearm_twist", "wrist", 2, in_wrist)]
        for name, joint, axis, share in drives:
            angles[INDEX[f"{name}.{side}"], skeleton.named(f"{joint}.{side}"), axis] = share * mirror[axis]
        hand = skeleton.hand_joints(side)
        angles[INDEX[f"fingers.{side}"], hand] = np.diff(skeleton.finger_shapes[:, hand], axis=0)[0]
    root = np.zeros((len(NAMES), kinematics.ANGLES))
    root[indices(LOWER_BODY[:3]), [kinematics.SHIFT_LEFT, kinematics.SHIFT_BACK, kinematics.KNEE]] = 1
    offset = np.concatenate([np.zeros(kinematics.ANGLES), skeleton.finger_shapes[0].ravel()])
    return np.hstack([root, angles.reshape(len(NAMES), -1)]), offset
