"""What picking up and putting down share: the result, and the finishing of the hands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.prop import Prop
from ..body.skeleton import Skeleton
from ..errors import PlanError
from ..geometry import rotations
from ..manipulation.planning_scene import PlanningScene
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from .grips import Grip

NEAR = 2.0  # metres in an adult round the pelvis, beyond which nothing is touched
TRIES, TRIES_ON_FOOT = 8, 3  # from one stance: if it is the only one, and if there are others to walk to
FINGER_TIME = 0.3  # seconds in an adult in which a hand closes or opens


@dataclass(frozen=True, eq=False)
class PropTransfer:
    """Two movements on the spot, between which a prop changes hands."""

    stages: tuple[tuple[PlanningScene, Motion], ...]
    prop: Prop  # where it stands on that key
    grip: Grip

    @property
    def arrival(self) -> int:
        """The key of the grasp or the release."""
        return len(self.stages[0][1].frames) - 1

    @property
    def frames(self) -> Floats:
        return np.concatenate([self.stages[0][1].frames, *(motion.frames[1:] for _, motion in self.stages[1:])])


def is_futile(refusals: Sequence[PlanError], tries: int) -> bool:
    """Whether to stop trying other grips or placings from one stance. Reach and routes vary little between them."""
    repeated = len(refusals) - len(set(map(str, refusals)))  # the same part has met the same thing again
    return repeated + sum(1 if refusal.status == "goal_blocked" else 2 for refusal in refusals) >= tries


def nearby(planning_scene: PlanningScene, *props: Prop) -> PlanningScene:
    """With only the scenery that can be touched from where it stands, even with some props in hand."""
    solids = [*(prop.solid for prop in props), *(load.solid for load in planning_scene.body.loads)]
    radius = NEAR * planning_scene.body.skeleton.size + 2 * max((solid.radius for solid in solids), default=0)
    return replace(planning_scene, world=planning_scene.world.around(planning_scene.frames[0, :, 3], radius))


def after(planning_scene: PlanningScene, motion: Motion) -> PlanningScene:
    """At rest at the end of a motion."""
    world = planning_scene.world.after(len(motion.frames) - 1)
    return replace(planning_scene, frames=motion.frames[-1], previous=None, at_rest=False, world=world)


def finger_keys(planning_scene: PlanningScene) -> int:
    return max(round(FINGER_TIME * planning_scene.body.skeleton.size**0.5 / planning_scene.interval), 2)


def with_hands(skeleton: Skeleton, frames: Floats, hands: Mapping[str, Floats]) -> Floats:
    """One pose with only its hands moved to some frames, and so torn off. It shows where their spheres will be."""
    moved = frames.copy()
    for side, hand in hands.items():
        joints = skeleton.hand_joints(side)
        moved[joints] = rotations.chain(rotations.chain(hand, rotations.inverse(frames[joints[0]])), frames[joints])
    return moved


def landed(skeleton: Skeleton, frames: Floats, hands: Mapping[str, Floats]) -> Floats:
    """Poses that end all but at some frames of the hands, eased so that they end just there."""
    weights = minimum_jerk(np.linspace(-1, 1, len(frames)))[:, None]
    for side, wanted in hands.items():
        own = frames[:, skeleton.index[f"hand.{side}"]]
        miss = rotations.chain(rotations.inverse(own[-1]), wanted)
        change = rotations.frame(
            rotations.from_vector(weights * rotations.to_vector(miss[:, :3])), weights * miss[:, 3]
        )
        frames = put_hand(skeleton, frames, side, rotations.chain(own, change))
    return frames


def shaped(skeleton: Skeleton, frames: Floats, side: str, shapes: Sequence[tuple[float, Floats]]) -> Floats:
    """Poses in which a hand's digits ease from shape to shape, each of which is given with its key."""
    keys, angles = np.arange(len(frames)), np.tile(shapes[0][1], (len(frames), 1, 1))
    for (first, before), (last, then) in pairwise(shapes):
        angles += np.multiply.outer(minimum_jerk((keys - first) / max(last - first, 1e-9)), then - before)
    return skeleton.with_digits(frames, side, angles)
