"""Put gear that has a bone of its own where that bone is posed.

The skin is read in the rest pose, and a sword may lie anywhere there. The user's pose or action then puts it in a hand
or on the back. It stays at that place on its joint in every planned motion, so that is where it must be checked.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...planners.arrays import Floats, Ints
from ...planners.body.gear import socketed_pieces
from ...planners.body.roles import SIDES
from ...planners.body.skin import SkinMark
from ...planners.geometry import rotations
from ...planners.geometry.rotations import length
from . import skins
from .rig import Humanoid, Rig

MIN_MOVE = 0.15  # metres in an adult; the joint of a robot's finger or a jaw moves its skin less than this (tuned)
HOLDING_DISTANCE = 0.25  # metres in an adult from a wrist, within which gear counts as held (tuned)
DECIMALS = 4  # decimal places to which a move is rounded, so that the next request recognises it (tuned)


class PosedGear(NamedTuple):
    """A rigid part of the skin that a pose has taken far from its rest place on its joint."""

    column: int  # the position of its bone among the body bones
    move: Floats  # (3, 4): from its rest place to its posed one, in the space of the skin
    is_held: bool  # whether it is in the hand that it moves with


def find(rig: Rig, pose: Floats) -> list[PosedGear]:
    """Return the gear that some (bones, 4, 4) pose matrices have away from its rest place."""
    skeleton, skin = rig.humanoid.skeleton, rig.humanoid.skin
    if skin is None or not (pieces := _pieces(rig.humanoid)):
        return []
    to_rest = rotations.to_4x4(rotations.compose(skeleton.rest, rotations.inverse(rig.frames(pose))))
    unscaled, found = np.diag([1 / rig.scale] * 3 + [1]), []
    wrists = {joint: skeleton.hand_joints(side)[0] for side in SIDES for joint in skeleton.hand_joints(side)}
    for column, vertices in pieces.items():
        bone, joint = rig.body_bones[column], skeleton.joint_of_bone[column]
        move = (to_rest[joint] @ rig.placement @ pose[bone] @ rotations.affine_inverse(rig.rest[bone]) @ unscaled)[:3]
        posed = rotations.transform(move, skin.vertices[vertices])
        if length(posed - skin.vertices[vertices]).max() > MIN_MOVE * skeleton.size:
            wrist = skeleton.rest[wrists.get(joint, 0), :, 3]
            gap = length(wrist - wrist.clip(posed.min(axis=0), posed.max(axis=0)))
            found.append(PosedGear(column, move, joint in wrists and bool(gap < HOLDING_DISTANCE * skeleton.size)))
    return found


def bones_of(rig: Rig, gear: list[PosedGear]) -> list[int]:
    """Return the bones that place some gear: its own, and those between them and a joint's."""
    found = set()
    for piece in gear:
        for bone in rig.lineages[rig.body_bones[piece.column]][::-1]:
            if bone in rig.source_bones or rig.joint_of_bone[bone] < 0:
                break
            found.add(bone)
    return sorted(found)


def as_posed(rig: Rig, pose: Floats) -> Rig:
    """Return a rig whose skin has its gear where some pose matrices put it."""
    moves = tuple((gear.column, (gear.move.round(DECIMALS) + 0.0).tobytes()) for gear in find(rig, pose))
    return replace(rig, humanoid=_moved(rig.humanoid, moves)) if moves else rig


@lru_cache(skins.REMEMBERED)
def _pieces(humanoid: Humanoid) -> dict[int, Ints]:
    return socketed_pieces(humanoid.skeleton, humanoid.skin) if humanoid.skin else {}


@lru_cache(skins.REMEMBERED)
def _moved(humanoid: Humanoid, moves: tuple[tuple[int, bytes], ...]) -> Humanoid:
    """Return a humanoid with some gear moved. That is rigid even at floor level, where a marker would give way."""
    skin = humanoid.skin
    assert skin is not None and skin.marks is not None
    vertices, marks = skin.vertices.copy(), skin.marks.copy()
    for column, move in moves:
        own = _pieces(humanoid)[column]
        vertices[own] = rotations.transform(np.frombuffer(move).reshape(3, 4), vertices[own])
        marks[own] = np.where(marks[own] == SkinMark.NONE, SkinMark.RIGID, marks[own])
    return replace(humanoid, skin=replace(skin, vertices=vertices, marks=marks))
