"""Duck as people do: one offset, the metres by which the head goes down, bends the whole body.

The back bends first and the knees follow. The head keeps looking ahead, the arms keep hanging, the pelvis goes back
under the mass, and the heels lift where the ankles need it. The lean is shared between the pelvis and the spine as in
`body/crouch.py`. The other figures were fitted to CMU's take 127_29 and to ACCAD's Male1_B24 and Male1_B25.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..body import swing_twist
from ..body.body import Body
from ..body.coordinates import couplings, table
from ..body.crouch import EASY_ANKLE, PELVIS_SHARES, SPINE_SHARES
from ..body.foot import greatest_heel_lift
from ..body.kinematics import ANGLES, LIFT, THIGHS, Linkage
from ..body.leg_ik import put_foot
from ..body.roles import SIDES
from ..geometry import rotations
from ..geometry.rotations import Z, angle_between, length, reject, transposed, unit
from ..repeatable import exp

DEEPEST_DUCK = 0.8  # metres in an adult by which the head goes down
DUCK_LEVER = 1.2  # metres that the skin moves for each metre of a duck, since the head also goes ahead (tuned)
GREATEST_LEAN = np.radians(72)  # which the line from the hips to the shoulders nears in the deepest duck
LEAN_DEPTH = 0.42  # metres in an adult of a duck in which the lean comes 63 % of the way there
SINK_SHARE = 0.35  # metres that the pelvis sinks for each metre of a shallow duck
SINK_GROWTH = 0.22  # per metre in an adult, by which that share grows with the depth
PELVIS_SHARE, SPINE_SHARE = PELVIS_SHARES[-1], SPINE_SHARES[-1]  # a duck rounds the back, as a deep stoop does
HEAD_SHARE = 0.45  # radians by which the face turns down for each radian of lean
LEAN_COUNTERBALANCE = 0.15  # metres in an adult by which the pelvis goes back, times the sine of the lean (tuned)
SINK_COUNTERBALANCE = 0.1  # metres more for each metre that it sinks, since the knees go ahead (tuned)
WALKING_SPEED = 0.8  # m/s in an adult from which the feet keep up with the mass without a counterbalance (tuned)
HEEL_GAIN = 1.2  # radians of a heel's lift for each radian that its ankle would bend too far (tuned)
HEEL_EASING = np.radians(4)  # of that excess, over which the heel begins to lift (tuned)
CHORD = 0.8  # radians of a turn at which its channels are measured; they are taken to be linear in it (tuned)


@dataclass(frozen=True, eq=False)
class Duck:
    """How the channels of each pose of a motion change when the body ducks."""

    leaning: Floats  # (poses, channels): the change for a radian of lean
    backwards: Floats  # (poses, 2): the pelvis' shift for a metre in an adult of counterbalance
    most_leans: Floats  # (poses,): the radians of lean that are left to each pose
    size: float

    @classmethod
    def of(cls, body: Body, linkage: Linkage, frames: Floats, seconds: float, steady: Collection[str]) -> "Duck":
        """Return the duck of (poses, joints, 3, 4) frames that span some seconds, as channels of a floating linkage.

        The head and the arms turn against the chest if they are among the `steady` limbs, and else go along with it.
        """
        skeleton = body.skeleton
        left = unit(reject(frames[:, 0, :, 0], Z))
        back = rotations.cross(Z, left)
        chest = PELVIS_SHARE + SPINE_SHARE
        nod = (HEAD_SHARE - chest) * ("head" in steady)
        bending = table({"spine_lean": SPINE_SHARE, "head_nod": nod}) @ couplings(skeleton)[0]
        leaning = np.tile(bending, (len(frames), 1))
        turns = {0: PELVIS_SHARE} | dict.fromkeys(THIGHS, -PELVIS_SHARE)
        turns |= {skeleton.index[f"upper_arm.{side}"]: -chest for side in SIDES if f"arm.{side}" in steady}
        for joint, share in turns.items():
            leaning[:, ANGLES + 3 * joint :][:, :3] = _turning(linkage, frames, joint, left, share)
        shoulders, hips = (frames[..., 3][:, pair].mean(axis=1) for pair in (skeleton.named("upper_arm"), list(THIGHS)))
        ahead = np.maximum(-(unit(shoulders - hips) * back).sum(axis=1), 0)
        speed = length(frames[-1, 0, :2, 3] - frames[0, 0, :2, 3]) / seconds / skeleton.size**0.5
        backwards = max(1 - speed / WALKING_SPEED, 0) * skeleton.size * (back @ linkage.mounts[0, :, :2])
        return cls(leaning, backwards, GREATEST_LEAN * (1 - ahead), skeleton.size)

    def changes(self, poses: Floats, depths: Floats) -> Floats:
        """Return the (..., channels) changes of the poses with (...) indices, at (...) depths in metres in an adult."""
        leans = self.most_leans[poses] * (1 - exp(-depths / LEAN_DEPTH))
        sinks = depths * (SINK_SHARE + SINK_GROWTH * depths)
        changes = leans[..., None] * self.leaning[poses]
        changes[..., LIFT] = -self.size * sinks
        shifts = LEAN_COUNTERBALANCE * np.sin(leans) + SINK_COUNTERBALANCE * sinks
        changes[..., :LIFT] = shifts[..., None] * self.backwards[poses]
        return changes


def with_heel_lifted(body: Body, side: str, given: Floats, leg: Floats) -> Floats:
    """Return a leg whose heel has lifted about its toes as far as its ankle needs, or as far as its foot allows.

    Both legs are (keys, 4, 3, 4) frames. The ankle may stay as bent as it is in `given`.
    """
    before, after = (angle_between(-one[:, 1, :, 2], one[:, 2, :, 2]) for one in (given, leg))
    excess = np.maximum(after - np.maximum(before, EASY_ANKLE), 0)
    if not (body.skeleton.has_toes(side) and excess.any()):
        return leg
    lifts = np.minimum(HEEL_GAIN * excess**2 / (excess + HEEL_EASING), greatest_heel_lift(body, side))
    ball = leg[:, 3, :, 3]
    turn = rotations.from_vector(lifts[:, None] * unit(rotations.cross(leg[:, 2, :, 2], ball - leg[:, 2, :, 3])))
    lifted = put_foot(leg, rotations.compose(rotations.about(turn, ball), leg[:, 2]))
    lifted[:, 3, :, :3] = leg[:, 3, :, :3]
    return lifted


def _turning(linkage: Linkage, frames: Floats, joint: int, axes: Floats, share: float) -> Floats:
    """Return the (poses, 3) change of a joint's angles that turns it by `share` radians about axes in the world."""
    zero = linkage.mounts[joint, :, :3]
    zero = frames[:, linkage.parents[joint], :, :3] @ zero if joint else zero
    own = frames[:, joint, :, :3]
    turned = rotations.from_vector(CHORD * share * axes) @ own
    before, after = (swing_twist.from_matrix(transposed(zero) @ one) for one in (own, turned))
    change = after - before
    change[:, 2] = (change[:, 2] + np.pi) % (2 * np.pi) - np.pi
    return change / CHORD
