"""Add and remove the constraints by which props follow hands, and key their influence.

The record of a prop's take describes each of its grip constraints. So `match` can bring the constraints into line with
any take that the prop is given.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

import bpy
import numpy as np
from bpy.types import FCurve, Object
from mathutils import Matrix

from ...planners.arrays import Floats
from ..animation import curves
from ..stored import grips, holds, records
from ..stored.holds import Hold
from ..stored.motion_records import GripRecord
from . import takes
from .splice import Splice
from .transaction import Transaction

GROUP = "Grips"  # the name of the group of the influence curves
FIRST = "0 "  # begins the name of a take, so that it sorts before all others


def find(obj: Object, token: str) -> tuple[Object, GripRecord] | None:
    """Return the grip that a prop has for the hold with a token, with its owner: the prop or its carrier."""
    listed = ((own, motion) for own in holds.keyed(obj) for motion in records.record_of(records.take_of(own)).motions)
    return next(((own, motion.grip) for own, motion in listed if motion.token == token and motion.grip), None)


def first_frame(owner: Object, grip: GripRecord) -> float:
    """Return the frame on which a grip takes effect, or infinity if it never does."""
    curve = _curve(owner, grip.name)
    return min((key.co.x for key in (curve.keyframe_points if curve else ()) if key.co.y > 0), default=np.inf)


def add(owner: Object, hold: Hold, bone: str, hand: Floats, changes: Transaction) -> GripRecord:
    """Give an object a grip for a hold that its take lists. `hand` is the bone's world matrix as the grip begins."""
    name = next(name for number in count(1) if (name := f"{grips.PREFIX} {number}") not in owner.constraints)
    grip = GripRecord(name, hold.character.name, bone, np.linalg.inv(hand).tolist())
    _store(owner, hold.token, grip, changes)
    return grip


def remove(obj: Object, token: str, changes: Transaction) -> None:
    """Take away the grip that a prop has for the hold with a token, if it has one."""
    if found := find(obj, token):
        _store(found[0], token, None, changes)


def key_influence(owner: Object, grip: GripRecord, first: int, last: int, lets_go: bool, changes: Transaction) -> None:
    """Key a grip on from the frame `first`, in place of its later keys. If it `lets_go`, it is off from `last` on.

    There is a key on `last` in either case, because exporters sample an object only as far as its keys reach.
    """
    values = {} if _curve(owner, grip.name) else {first - 1: 0.0}
    values |= {first: 1.0} | {last: float(not lets_go)}
    keys = curves.linear_keys(np.array(list(values), float), np.array(list(values.values())))
    keys[:, curves.INTERPOLATION] = curves.CONSTANT
    take = records.take_of(owner)
    splice = Splice(takes.channelbag(take, owner.animation_data.action_slot), first, last, False)
    changes.rollback.callback(splice.undo)
    splice.append(curves.Channel(grips.influence_path(grip.name), 0, GROUP), keys)
    takes.save_written(take, records.record_of(take))
    take.update_tag()


def list_first(character: Object, changes: Transaction) -> None:
    """Have the name of a character's take sort first, unless the user has named it.

    By default the glTF exporter plays a character's actions in the order of their names, and samples all the other
    objects while it plays the first. A prop would then follow the hand through the wrong action.
    """
    take = records.active(character)
    if take and take.name.startswith(f"{character.name} Take"):
        changes.rollback.callback(setattr, take, "name", take.name)
        take.name = FIRST + take.name


@contextmanager
def switched_off(constraint: Any) -> Iterator[None]:
    """Disable a constraint for the length of a block."""
    was_enabled, constraint.enabled = constraint.enabled, False
    try:
        yield
    finally:
        constraint.enabled = was_enabled


def match(owner: Object, changes: Transaction | None = None) -> None:
    """Give an object just the grip constraints that its take describes, and remove the curves of any others.

    The characters must already have the takes with those holds.
    """
    take = records.active(owner)
    wanted = {m.grip.name: (m.token, m.grip) for m in (records.record_of(take).motions if take else ()) if m.grip}
    if changes:
        changes.rollback.callback(_set_all, owner, [_settings(constraint) for constraint in grips.of(owner)])
    for constraint in [constraint for constraint in grips.of(owner) if constraint.name not in wanted]:
        if changes and (curve := _curve(owner, constraint.name)):
            _remove_curve(owner, curve, changes)
        owner.constraints.remove(constraint)
    for token, grip in wanted.values():
        present: Any = owner.constraints.get(grip.name)
        if not (present and present.target and np.allclose(present.inverse_matrix, grip.inverse, atol=1e-6)):
            _set(owner, grip.name, _holder(token, grip), grip.bone, Matrix(grip.inverse))


def _store(owner: Object, token: str, grip: GripRecord | None, changes: Transaction) -> None:
    """Record the grip of a hold, or that it has none, and change the constraints to suit."""
    take, record = takes.opened(owner, changes.rollback)
    record.motions = [replace(motion, grip=grip) if motion.token == token else motion for motion in record.motions]
    records.save(take, record)
    match(owner, changes)
    takes.save_written(take, record)


def _holder(token: str | None, grip: GripRecord) -> Object | None:
    """Return the character of a grip. It is found by the token if it has been renamed."""
    armatures = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]
    holding = [obj for obj in armatures if any(m.grasp and m.grasp.token == token for m in records.motions(obj))]
    return min(holding, key=lambda obj: obj.name != grip.character, default=None)


def _curve(owner: Object, name: str) -> FCurve | None:
    path = grips.influence_path(name)
    return next((curve for curve in curves.active_curves(owner) if curve.data_path == path), None)


def _remove_curve(owner: Object, curve: FCurve, changes: Transaction) -> None:
    bag = takes.channelbag(records.take_of(owner), owner.animation_data.action_slot)
    channel, keys = curves.Channel(curve.data_path, 0, GROUP), curves.read_keys(curve)
    changes.rollback.callback(lambda: curves.write_keys(curves.new_curve(bag, channel), keys))
    bag.fcurves.remove(curve)


def _settings(constraint: Any) -> tuple[str, Object | None, str, Matrix]:
    return constraint.name, constraint.target, constraint.subtarget, constraint.inverse_matrix.copy()


def _set_all(owner: Object, settings: list[tuple[str, Object | None, str, Matrix]]) -> None:
    """Give an object just the grip constraints that have some settings."""
    for constraint in [c for c in grips.of(owner) if all(c.name != own[0] for own in settings)]:
        owner.constraints.remove(constraint)
    for own in settings:
        _set(owner, *own)


def _set(owner: Object, name: str, character: Object | None, bone: str, inverse: Matrix) -> None:
    """Point a grip constraint at a bone. It is made if it is missing."""
    constraint: Any = owner.constraints.get(name)
    if constraint is None:
        constraint = owner.constraints.new("CHILD_OF")
        constraint.name, constraint.influence, constraint.show_expanded = name, 0.0, False
        if grips.other_constraints(owner):  # they are to act on the prop as it is held
            owner.constraints.move(len(owner.constraints) - 1, 0)
    constraint.target, constraint.subtarget = character, bone
    constraint.set_inverse_pending, constraint.inverse_matrix = False, inverse
    owner.update_tag(refresh={"OBJECT", "TIME"})
