"""Have a prop move with the hand that holds it.

The prop follows the hand by a grip constraint, which `stored.grips` describes. Where it cannot have one, its whole path
is baked into its keys.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import ActionChannelbag, Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.motion.motion import Motion
from ..animation import gripping, timeline
from ..animation.movers import AnimationDetector
from ..scene.rig import Rig
from ..stored import holds, lookup, records
from ..stored.holds import Hold
from . import grip_constraints, object_takes, takes
from .object_keys import MAX_SLIP, SUBFRAMES, ObjectKeying
from .transaction import Transaction

ON_A_PART = -1  # the kind of grip of a hand on a door or a drawer, which has a path of its own
MOST_STRETCH = 0.005  # the share by which a hand's scales may differ, before a constraint would squash a prop (tuned)


def follow(
    hold: Hold, rig: Rig, start: int, frames: Floats, resumes: bool, changes: Transaction, played: Floats | None = None
) -> None:
    """Key a hold's prop and its riders, for the holder's (keys, joints, 3, 4) frames from the frame `start` on.

    The frames are in the planners' space, and the holder must already be keyed with them. If its rig plays them a
    little off, and the prop is not to go with that error, `played` has what it plays. If it `resumes`, the prop's
    later keys are kept. The scene may be left on another frame.
    """
    # A rider is keyed together with the prop that it lies on, and a chair does not follow later changes of the arm.
    if hold.is_rider or (hold.record.slides and resumes):
        return
    skeleton = rig.humanoid.skeleton
    first, last = max(hold.grasp, start), int(min(hold.release, start + len(frames) - 1))
    hand, keys = skeleton.index[f"hand.{hold.sides[0]}"], slice(first - start, last - start + 1)
    moves = _hand_moves(rig, hand, frames[keys])
    in_hand = None if played is None else rotations.affine_inverse(_hand_moves(rig, hand, played[keys])) @ moves
    for obj, open_take in _takes_of(hold, changes):
        keying = ObjectKeying(first, MAX_SLIP * skeleton.size, open_take, changes, resumes, start)
        if resumes:
            _key_again(obj, hold, keying, moves)
        else:
            _key_onward(obj, hold, rig.names[rig.source_bones[hand]], keying, moves, in_hand)


def move_part(hold: Hold, start: int, moves: Floats | None, changes: Transaction) -> None:
    """Key a door or a drawer, and what goes with it, for (moments, 4, 4) moves in the world from its grasp on.

    With no moves, its hold is cut short by a motion from the frame `start`, and it stays where it then is.
    """
    first = hold.grasp if moves is not None else max(hold.grasp, start)
    moves = np.tile(np.eye(4), (SUBFRAMES + 1, 1, 1)) if moves is None else moves
    for obj, open_take in () if hold.is_rider else _takes_of(hold, changes):
        ObjectKeying(first, MAX_SLIP, open_take, changes, False, start).write(obj, moves)


def _takes_of(hold: Hold, changes: Transaction) -> Iterator[tuple[Object, Callable[[Object], ActionChannelbag]]]:
    """Yield a hold's prop and each of its riders, with the function that readies a take for its keys."""
    riders = hold.riders
    if riders is None:
        riders = tuple(lookup.scene_object(name, "rider") for name in hold.record.riders or ())
    for obj in (hold.prop, *riders):
        motion = object_takes.held(hold.token, hold.grasp, None if obj == hold.prop else obj.name)
        yield obj, partial(object_takes.opened, motion=motion, changes=changes)


def _hand_moves(rig: Rig, hand: int, frames: Floats) -> Floats:
    """Return a hand's (moments, 4, 4) moves in the world since the first of some keys."""
    # Between frames the hand moves as the joints above it interpolate, which is not in a straight line.
    chain = [hand]
    while chain[0]:
        chain.insert(0, rig.humanoid.skeleton.parents[chain[0]])
    path = Motion(frames[:, chain], np.arange(len(chain)) - 1, 1.0).subdivided(SUBFRAMES).frames[:, -1]
    moves = rotations.to_4x4(rotations.compose(path, rotations.inverse(path[0])))
    return rotations.affine_inverse(rig.to_plan) @ moves @ rig.to_plan


def _key_again(obj: Object, hold: Hold, keying: ObjectKeying, moves: Floats) -> None:
    """Bake some frames in the middle of a hold anew. Those on which a grip carries the object need nothing."""
    for own in holds.keyed(obj):  # keys that the user has set since we saved the take would otherwise pass for ours
        if (record := takes.record_with_edits(records.take_of(own))).edits != records.record_of(
            records.take_of(own)
        ).edits:
            takes.save_written(takes.opened(own, keying.changes.rollback)[0], record)
    found = grip_constraints.find(obj, hold.token)
    if found:
        grip_constraints.match(found[0], keying.changes)
    frames = min(grip_constraints.first_frame(*found) - keying.first, len(moves)) if found else len(moves)
    if frames >= 1:
        keying.write(obj, moves[: int(frames) * SUBFRAMES + 1])


def _key_onward(
    obj: Object, hold: Hold, bone: str, keying: ObjectKeying, moves: Floats, in_hand: Floats | None
) -> None:
    """Key an object from a frame of its hold on, in place of all its later keys.

    `moves` are those that it is to make in the world. `in_hand` has what the played hand lacks of them, if anything.
    """
    first, last, changes = keying.first, keying.first + (len(moves) - 1) // SUBFRAMES, keying.changes
    found = grip_constraints.find(obj, hold.token)
    if found and first <= grip_constraints.first_frame(*found):
        grip_constraints.remove(obj, hold.token, changes)
        found = None
    timeline.refresh(first)
    hand = gripping.bone_matrix(hold.character, bone)
    if not (found or _can_be_gripped(obj, hold, hand)):
        keying.write(obj, moves)
        return
    still, lets_go = np.tile(np.eye(4), (len(moves), 1, 1)), last == hold.release
    inverse = np.array(found[1].inverse) if found else np.linalg.inv(hand)
    own = still if in_hand is None else np.linalg.inv(hand @ inverse) @ in_hand @ hand @ inverse
    if lets_go:  # from here on the object's keys place it alone
        timeline.refresh(last)
        own[-1] = gripping.bone_matrix(hold.character, bone) @ inverse @ own[-1]
    keying = replace(keying, jumps_at_end=lets_go)
    if found:
        grip_constraints.match(found[0], changes)
        with grip_constraints.switched_off(found[0].constraints[found[1].name]):
            keying.write(obj, own)
    else:
        mover = keying.write(obj, own)
        found = mover, grip_constraints.add(mover, hold, bone, hand, changes)
    grip_constraints.key_influence(*found, first, last, lets_go, changes)
    grip_constraints.list_first(hold.character, changes)


def _can_be_gripped(obj: Object, hold: Hold, hand: Floats) -> bool:
    """Tell whether an object can follow a hand, whose world matrix is given, by a constraint.

    A load that is carried together belongs to no one hand, and a chair must stay on the floor. A character that
    depends on the object would make a cycle.
    """
    stretches = np.linalg.svd(hand[:3, :3], compute_uv=False)
    is_even = np.ptp(stretches) < MOST_STRETCH * stretches[0]
    is_one_hands = not (hold.is_shared or hold.record.slides)
    return bool(is_even and is_one_hands and not AnimationDetector().depends_on(hold.character, holds.parts(obj)))
