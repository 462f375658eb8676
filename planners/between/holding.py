"""Plan an in-between for a character that has something in its hands."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.load import MAX_SLIP, Load
from ..body.skeleton import Skeleton
from ..body.space import BodySpace
from ..editing.held_props import LOST_DISTANCE
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..manipulation.planning_scene import PlanningScene
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from .in_between import Interpolation, plan_between


def plan_holding(
    planning_scene: PlanningScene, given: Interpolation, pinned: Sequence[str], seed: int, progress: Progress
) -> tuple[Motion, BodySpace]:
    """Return what `plan_between` does, with the hands staying on what they hold.

    A load may tip, since the animator has posed it. A second hand that is on its load in both poses stays on it. The
    hands on the `pinned` sides keep their given paths, as they must on a load that others carry too.
    """
    body, frames, loads = planning_scene.body, given.frames, []
    for load in body.loads:
        is_in_both = (
            len(load.sides) > 1 and _slips(body.skeleton, load, frames)[-1] < LOST_DISTANCE * body.skeleton.size
        )
        frames = _with_second_hand_on(body.skeleton, load, frames) if is_in_both else frames
        offsets = load.offsets if is_in_both else {load.sides[0]: load.offsets[load.sides[0]]}
        loads.append(replace(load, offsets=offsets, up=None))
    if loads:
        planning_scene = replace(planning_scene, body=replace(body, loads=tuple(loads)))
    motion, space = plan_between(planning_scene, replace(given, frames=frames), seed, progress)
    kept = motion.frames
    for side in pinned:
        hand = body.skeleton.index[f"hand.{side}"]
        if not np.array_equal(wanted := frames[:: given.samples_per_frame, hand], kept[:, hand]):
            kept = kept.copy()
            kept[1:-1] = put_hand(body.skeleton, kept[1:-1], side, wanted[1:-1])
    if kept is not motion.frames:
        motion = replace(motion, frames=kept)
        if hit := first_collision(space, planning_scene.world, motion, progress):
            raise PlanError(
                "no_route",
                f"The {hit.part} hits {hit.struck} unless a hand leaves the load, which others carry too. "
                "Move what is in the way, or plan Carry Together again.",
                hit.where,
            )
    return motion, space


def _slips(skeleton: Skeleton, load: Load, frames: Floats) -> Floats:
    """Return for each pose the metres by which a load's second hand is off its place on the load."""
    side = load.sides[-1]
    wanted = load.hands(load.frame(skeleton, frames))[side]
    return length(wanted[..., 3] - frames[:, skeleton.index[f"hand.{side}"], :, 3])


def _with_second_hand_on(skeleton: Skeleton, load: Load, frames: Floats) -> Floats:
    """Return some poses in which a load's second hand goes evenly from its first place on the load to its last.

    They are the given ones if it is never further off than it is at the end.
    """
    slips = _slips(skeleton, load, frames)
    if slips.max() < slips[-1] + MAX_SLIP * skeleton.size:
        return frames
    side, path = load.sides[-1], load.frame(skeleton, frames)
    ends = rotations.compose(rotations.inverse(path[[0, -1]]), frames[[0, -1], skeleton.index[f"hand.{side}"]])
    wanted = rotations.compose(path, rotations.subdivided(ends, len(frames) - 1))
    return np.concatenate([frames[:1], put_hand(skeleton, frames[1:-1], side, wanted[1:-1]), frames[-1:]])
