"""Touch a target in passing, and go back into the motion."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.arm_ik import SWIVELS
from ..body.contacts import Contact
from ..body.roles import SIDES
from ..body.sampling import REACHING_WRIST
from ..body.space import build_space
from ..editing.motion_in_scene import MotionInScene
from ..editing.offset_optimiser import JointGoal
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.tree import build_tree
from ..manipulation import targets
from ..manipulation.targets import Target
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..repeatable import power
from .interception import Interception
from .interception_time import SHORTEST_REACH_TIME, interception_keys, never_in_reach

MOST_INTERCEPTIONS = 4  # interceptions that are tried before the touch is refused (tuned)


def plan_touch(
    motion: MotionInScene, target: Target, moves: Floats, hand: str, arrive: int | None, seed: int, progress: Progress
) -> tuple[Floats, int, tuple[str, ...]]:
    """Return the frames with a touch laid on them, the key of the touch, and the sides that make it.

    `moves` are the (keys, 3, 4) rigid moves that take the target to where it is on each key. `arrive` is the key of the
    touch, or None to choose the easiest. Raises `PlanError`.
    """
    allowed = [side for side in SIDES if hand in (side, "auto")]
    allowed = [side for side in allowed if motion.body.is_free(side)] or allowed
    choices: list[tuple[str, ...]] = [SIDES] if hand == "both" else [(side,) for side in allowed]
    points = rotations.transform(moves, target.point)
    if target.surface:
        from_hips = rotations.transform(
            rotations.inverse(moves), motion.frames[:, 0, :, 3] + 0.3 * motion.size * rotations.Z
        )
        points = rotations.transform(moves, queries.nearest(target.surface, from_hips, 1e15).point)
    spare, refusals = motion.keys_in(SHORTEST_REACH_TIME), []
    found = sorted(
        (*option, sides) for sides in choices for option in interception_keys(motion, sides, points, arrive, spare)
    )
    for _, key, sides in found[:MOST_INTERCEPTIONS]:
        progress.enter("Meeting the target", 0.4)
        interception = Interception(
            motion, key, sides, rotations.compose(moves, rotations.inverse(moves[key])), points[key]
        )
        try:
            return _touch_frames(interception, _moved_target(target, moves[key]), seed, progress), key, sides
        except PlanError as refusal:
            refusals.append(refusal)
    raise refusals[0] if refusals else never_in_reach(motion, points, arrive, target.in_words)


def _moved_target(target: Target, move: Floats) -> Target:
    """Return a target after a rigid (3, 4) move."""
    surface = target.surface and build_tree(rotations.transform(move, target.surface.triangles.reshape(-1, 3, 3)))
    rotation = None if target.rotation is None else move[:, :3] @ target.rotation
    return Target(rotations.transform(move, target.point), surface, rotation, target.name)


def _touch_frames(interception: Interception, target: Target, seed: int, progress: Progress) -> Floats:
    """Return the motion's frames with the touch of one interception. The target is where it is at that moment."""
    motion = interception.motion
    key = interception.key
    sides = interception.sides
    skeleton = interception.motion.body.skeleton
    space = build_space(motion.body, motion.limits, motion.frames[key], motion.world.at(key * motion.interval).tree)
    wanted = targets.hand_goals(space, target, next(targets.touch_points(space, target, sides)), sides)
    away = np.minimum(np.abs(interception.seconds) / interception.tracking_time, 1)
    weights = interception.reach_weights * (1 - minimum_jerk((np.arange(len(away)) - key) / (interception.last - key)))
    frames, goals, paths = motion.frames, [], {}
    for side, goal in wanted.items():
        joint = skeleton.index[f"hand.{side}"]
        arm = interception.arm(side)
        if side not in motion.body.geared:
            reaching = skeleton.finger_shapes[1, skeleton.hand_joints(side)[1:]]
            frames = interception.with_digits(frames, side, reaching, weights)
        tip = rotations.transform(rotations.inverse(frames[key, joint]), motion.body.fingertip(frames[key], side))
        turn = goal.rotation
        if turn is None:
            turn = arm.pointing(goal.point, float(length(tip)), SWIVELS[0], REACHING_WRIST)
        hand = rotations.frame(turn, goal.point - turn @ tip)
        shoulder = arm.shoulder[:, 3]
        offsets = interception.approach_offsets(side, hand, shoulder - goal.point)
        offsets[key:] = offsets[np.maximum(2 * key - np.arange(key, len(offsets)), 0)]  # it leaves as it came
        paths[side] = np.tile(hand, (len(away), 1, 1))
        paths[side][..., 3] += offsets
        path = paths[side] = rotations.compose(interception.moves, paths[side])
        if goal.rotation is None:
            path = rotations.frame(path[..., :3], rotations.transform(path, tip))
        goals.append(JointGoal(joint, path, power(1 - away, 4), tip if goal.rotation is None else None))
    frames = replace(interception, motion=replace(motion, frames=frames)).roughly_posed(paths, {})
    frames = interception.with_goals_met(frames, goals, target.in_words, progress)
    pins = tuple(Contact(goal.joint, key - 1, key + 1) for goal in goals)
    changed = replace(motion, frames=frames[: interception.last + 1], contacts=motion.contacts + pins)
    cleared = interception.without_collisions(
        changed, (interception.first, interception.last), target.in_words, seed, progress
    )
    return np.concatenate([cleared, motion.frames[interception.last + 1 :]])
