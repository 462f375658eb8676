"""Hold what picking up and putting down share: their result, and the last touches to hands and fingers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..arrays import Floats
from ..body.contacts import Contact
from ..body.prop import Prop
from ..body.skeleton import Skeleton
from ..errors import PlanError
from ..geometry import rotations
from ..manipulation.planning_scene import PlanningScene
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from .grips import Grip

NEARBY_RADIUS = 2.0  # metres in an adult round the pelvis, beyond which nothing is touched (tuned)
TRIES = 8  # the limit of `is_futile` for the only stance (tuned)
TRIES_PER_STANCE = 3  # the limit for one stance if there are others to walk to (tuned)
FINGER_TIME = 0.3  # seconds in an adult in which a hand closes or opens (tuned)


@dataclass(frozen=True, eq=False)
class PropTransfer:
    """The movements on the spot by which a prop is taken or left: the one up to the event, and any that follows it."""

    movements: tuple[tuple[PlanningScene, Motion], ...]  # each after the scene in which it starts
    prop: Prop  # where it stands at the grasp or the release
    grip: Grip

    @property
    def arrival(self) -> int:
        """Return the key of the grasp or the release."""
        return len(self.movements[0][1].frames) - 1

    @property
    def frames(self) -> Floats:
        """Return the (keys, joints, 3, 4) frames of all the movements, joined."""
        return np.concatenate([self.movements[0][1].frames, *(motion.frames[1:] for _, motion in self.movements[1:])])


def is_futile(refusals: Sequence[PlanError], tries: int) -> bool:
    """Tell whether to stop trying other grips or placements from one stance.

    A blocked goal counts as one try. Any other refusal counts as two, since reach and paths vary little between grips,
    and a repeated refusal counts one more.
    """
    repeated = len(refusals) - len(set(map(str, refusals)))  # the same part has met the same thing again
    return repeated + sum(1 if refusal.status == "goal_blocked" else 2 for refusal in refusals) >= tries


def nearby(planning_scene: PlanningScene, *props: Prop) -> PlanningScene:
    """Return the scene with only the scenery that can be touched from the stance, even with some props in hand."""
    solids = [*(prop.solid for prop in props), *(load.solid for load in planning_scene.body.loads)]
    radius = NEARBY_RADIUS * planning_scene.body.skeleton.size + 2 * max((solid.radius for solid in solids), default=0)
    return replace(planning_scene, world=planning_scene.world.around(planning_scene.frames[0, :, 3], radius))


def scene_after(planning_scene: PlanningScene, motion: Motion) -> PlanningScene:
    """Return the scene in which the character stands still in the last pose of a motion."""
    world = planning_scene.world.after(len(motion.frames) - 1)
    return replace(planning_scene, frames=motion.frames[-1], previous=None, at_rest=False, world=world)


def finger_keys(planning_scene: PlanningScene) -> int:
    """Return the number of keys in which a hand closes or opens."""
    return max(round(FINGER_TIME * planning_scene.body.skeleton.size**0.5 / planning_scene.interval), 2)


def with_detached_hands(skeleton: Skeleton, frames: Floats, hands: Mapping[str, Floats]) -> Floats:
    """Return one pose with only its hands moved to some frames, apart from the arms.

    It shows where their spheres go.
    """
    moved = frames.copy()
    for side, hand in hands.items():
        joints = skeleton.hand_joints(side)
        moved[joints] = rotations.compose(rotations.compose(hand, rotations.inverse(frames[joints[0]])), frames[joints])
    return moved


def with_exact_arrival(skeleton: Skeleton, frames: Floats, hands: Mapping[str, Floats]) -> Floats:
    """Return a motion that ends with the hands nearly at some frames, changed to end exactly there.

    The change is eased in over the motion's second half.
    """
    last = len(frames) - 1
    contacts = [Contact(skeleton.index[f"hand.{side}"], last, last, place=hand) for side, hand in hands.items()]
    return with_contacts_met(skeleton, frames, contacts, easing=last / 2)


def with_finger_shapes(skeleton: Skeleton, frames: Floats, side: str, shapes: Sequence[tuple[float, Floats]]) -> Floats:
    """Return the frames with one hand's digits easing from shape to shape. Each shape is a key and its angles."""
    keys = np.arange(len(frames))
    angles = np.tile(shapes[0][1], (len(frames), 1, 1))
    for (first, before), (last, then) in pairwise(shapes):
        angles += np.multiply.outer(minimum_jerk((keys - first) / max(last - first, 1e-9)), then - before)
    return skeleton.with_digits(frames, side, angles)
