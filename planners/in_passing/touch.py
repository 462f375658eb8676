"""Touch a target in passing, and go back into the clip."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.arm_ik import SWIVELS
from ..body.roles import SIDES
from ..body.sampling import EASY_WRIST
from ..body.space import build_space
from ..editing.motion_in_scene import MotionInScene, Pin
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
from .interception import QUICKEST, Interception, meetings, never_near

TRIES = 4


def plan_touch(
    clip: MotionInScene, target: Target, moves: Floats, hand: str, arrive: int | None, seed: int, progress: Progress
) -> tuple[Floats, int, tuple[str, ...]]:
    """The frames, the key of the touch and the sides that make it. `moves` take the target to each key."""
    allowed = [side for side in SIDES if hand in (side, "auto")]
    allowed = [side for side in allowed if clip.body.is_free(side)] or allowed
    choices: list[tuple[str, ...]] = [SIDES] if hand == "both" else [(side,) for side in allowed]
    points = rotations.place(moves, target.point)
    if target.surface:
        from_hips = rotations.place(rotations.inverse(moves), clip.frames[:, 0, :, 3] + 0.3 * clip.size * rotations.Z)
        points = rotations.place(moves, queries.nearest(target.surface, from_hips, 1e15).point)
    spare, refusals = clip.keys_in(QUICKEST), []
    found = sorted((*option, sides) for sides in choices for option in meetings(clip, sides, points, arrive, spare))
    for _, key, sides in found[:TRIES]:
        progress.enter("Meeting the target", 0.4)
        meeting = Interception(clip, key, sides, rotations.chain(moves, rotations.inverse(moves[key])), points[key])
        try:
            return _touched(meeting, _moved(target, moves[key]), seed, progress), key, sides
        except PlanError as refusal:
            refusals.append(refusal)
    raise refusals[0] if refusals else never_near(clip, points, arrive, target.in_words)


def _moved(target: Target, move: Floats) -> Target:
    surface = target.surface and build_tree(rotations.place(move, target.surface.triangles.reshape(-1, 3, 3)))
    rotation = None if target.rotation is None else move[:, :3] @ target.rotation
    return Target(rotations.place(move, target.point), surface, rotation, target.name)


def _touched(meeting: Interception, target: Target, seed: int, progress: Progress) -> Floats:
    clip, key, sides, skeleton = meeting.clip, meeting.key, meeting.sides, meeting.clip.body.skeleton
    space = build_space(clip.body, clip.limits, clip.frames[key], clip.world.at(key * clip.interval).tree)
    wanted = targets.hand_goals(space, target, next(targets.spots(space, target, sides)), sides)
    away = np.minimum(np.abs(meeting.seconds) / meeting.together, 1)
    weights = meeting.reaching * (1 - minimum_jerk((np.arange(len(away)) - key) / (meeting.last - key)))
    frames, goals, ways = clip.frames, [], {}
    for side, goal in wanted.items():
        joint, arm = skeleton.index[f"hand.{side}"], meeting.arm(side)
        if side not in clip.body.geared:
            reaching = skeleton.finger_shapes[1, skeleton.hand_joints(side)[1:]]
            frames = meeting.with_digits(frames, side, reaching, weights)
        tip = rotations.place(rotations.inverse(frames[key, joint]), clip.body.fingertip(frames[key], side))
        turn = goal.rotation
        if turn is None:
            turn = arm.pointing(goal.point, float(length(tip)), SWIVELS[0], EASY_WRIST)
        hand, shoulder = rotations.frame(turn, goal.point - turn @ tip), arm.shoulder[:, 3]
        offsets = meeting.drawn_back(side, hand, shoulder - goal.point)
        offsets[key:] = offsets[np.maximum(2 * key - np.arange(key, len(offsets)), 0)]  # it leaves as it came
        ways[side] = np.tile(hand, (len(away), 1, 1))
        ways[side][..., 3] += offsets
        path = ways[side] = rotations.chain(meeting.moves, ways[side])
        if goal.rotation is None:
            path = rotations.frame(path[..., :3], rotations.place(path, tip))
        goals.append(JointGoal(joint, path, power(1 - away, 4), tip if goal.rotation is None else None))
    frames = replace(meeting, clip=replace(clip, frames=frames)).posed(ways, {})
    frames = meeting.met(frames, goals, target.in_words, progress)
    pins = tuple(Pin(goal.joint, key - 1, key + 1) for goal in goals)
    changed = replace(clip, frames=frames[: meeting.last + 1], pins=clip.pins + pins)
    cleared = meeting.cleared(changed, (meeting.first, meeting.last), target.in_words, seed, progress)
    return np.concatenate([cleared, clip.frames[meeting.last + 1 :]])
