"""Push the arms out of whatever they brush, be it the scenery, the body itself or the part as it moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.roles import ARM
from ..body.skeleton import MIRRORS
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.rotations import cross, length, reject, unit
from ..manipulation.idle_arms import arm_joints
from ..motion.moved_scenery import MovedScenery
from ..motion.timing import minimum_jerk

ROUNDS = 5  # of measuring and pushing (tuned)
CLEARANCE = 0.014  # metres in an adult that an arm keeps from the scenery and from the part (tuned)
SELF_CLEARANCE = 0.008  # the same from the body (tuned)
TOLERATED = 0.4  # share of those that may be missing (tuned)
GAIN = 1.15  # by which a push exceeds what is missing, since smoothing takes some away (tuned)
MOST_PUSH = 0.05  # metres in an adult in one round (tuned)
MOST_FLARE = 0.22  # radians by which an elbow turns in one round (tuned)
SMOOTHING_TIME = 0.1  # seconds in an adult (tuned)


@dataclass(frozen=True, eq=False)
class ArmClearing:
    """The pushes for the arms of one motion."""

    space: BodySpace  # among the scenery without the part
    moved: MovedScenery
    beat: float  # keys for one second in an adult

    @cached_property
    def _among_part(self) -> BodySpace:
        return self.moved.space_for(self.space)

    def cleared(self, frames: Floats, side: str, freedom: Floats) -> Floats:
        """Return poses with one arm pushed clear, as far as small smooth changes can.

        `freedom` has for each key the share by which the hand may give way. The elbow always may.
        """
        skeleton, size = self.space.body.skeleton, self.space.size
        joints = [skeleton.index[f"{part}.{side}"] for part in ARM]
        keys = np.arange(len(frames))
        ends = minimum_jerk(keys / (4 * SMOOTHING_TIME * self.beat))
        for _ in range(ROUNDS):
            rows, owners, centres, needs = self._needs(frames, side)
            shoulders, wrists = frames[rows, joints[0], :, 3], frames[rows, joints[2], :, 3]
            lines, is_hand = wrists - shoulders, owners > joints[1]
            shares = np.where(is_hand, 1, ((centres - shoulders) * lines).sum(axis=1) / length(lines) ** 2)
            if not (is_counted := ~is_hand | (freedom[rows] > 0)).any():
                break
            radii = reject(centres - shoulders, unit(lines))
            swings = MIRRORS[side] * cross(unit(lines), radii)
            turns = ~is_hand * (needs * swings).sum(axis=1) / np.maximum(length(radii), 0.08 * size) ** 2
            pushes = is_counted[:, None] * needs / np.maximum(shares, 0.4)[:, None]
            pushes = self._spread(rows, pushes.clip(-MOST_PUSH * size, MOST_PUSH * size), len(keys))
            flares = self._spread(rows, turns.clip(-MOST_FLARE, MOST_FLARE)[:, None], len(keys))[:, 0]
            hands = frames[:, joints[2]].copy()
            before = hands[..., 3] - frames[:, joints[0], :, 3]
            after = before + (ends * freedom)[:, None] * pushes
            longest = np.maximum(length(before), 0.98 * length(np.diff(frames[0, joints, :, 3], axis=0)).sum())
            hands[..., 3] += after * np.minimum(longest / length(after), 1)[:, None] - before
            frames = put_hand(skeleton, frames, side, hands, ends * flares)
        return frames

    def _needs(self, frames: Floats, side: str) -> tuple[np.ndarray, np.ndarray, Floats, Floats]:
        """Return the key, the joint and the centre of each sphere of an arm that is too near, and its move."""
        spheres, links, _ = self.space.body.spheres
        mask, found = arm_joints(self.space, side), []
        for space, moves in ((self.space, None), (self._among_part, self.moved.moves)):
            seen = frames if moves is None else rotations.compose(rotations.inverse(moves)[:, None], frames)
            near = space.checking_only(mask).proximities(seen[:, None], CLEARANCE, SELF_CLEARANCE)
            is_own = mask[links[near.node, 0]]
            nodes, normals = (
                np.where(is_own, near.node, near.other),
                np.where(is_own[:, None], near.normal, -near.normal),
            )
            normals = normals if moves is None else rotations.rotate(moves[near.pose], normals)
            missing = near.required_gap - near.gap
            is_short = missing > TOLERATED * np.where(near.is_self, SELF_CLEARANCE, CLEARANCE) * space.size
            centres = rotations.transform(frames[near.pose, links[nodes, 0]], spheres[nodes, :3])
            found.append([one[is_short] for one in (near.pose, links[nodes, 0], centres, missing[:, None] * normals)])
        rows, joints, centres, needs = map(np.concatenate, zip(*found, strict=True))
        return rows, joints, centres, GAIN * needs

    def _spread(self, rows: np.ndarray, values: Floats, keys: int) -> Floats:
        """Return smooth (keys, n) signals that about reach some values on their keys, in both directions."""
        width, total = SMOOTHING_TIME * self.beat, np.zeros((keys, values.shape[1]))
        for sign in (1, -1):
            peaks = np.zeros_like(total)
            np.maximum.at(peaks, rows, sign * values)
            total += sign * gaussian_filter1d(
                maximum_filter1d(peaks, 1 + 2 * round(1.3 * width), axis=0), width, axis=0
            )
        return total
