"""Put an object's animation away for a kept version, and take it out again.

Blender's glTF and FBX exporters write every action of the file whose curves suit an object. So each data path of a
*shelved* copy has a prefix, with which it suits none. Its name begins with a dot, which hides it in Blender's menus.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from bpy.types import Action, Object

from ..animation import curves
from ..stored.records import SHELVED
from . import backup, takes
from .backup import SavedAnimation, SavedConstraint, SavedTake
from .saved_strips import SavedStrip

Shelf: TypeAlias = dict[str, Any]
"""A `SavedAnimation` as a version stores it, with shelved copies of the takes. Its keys are the file format."""

PREFIX = f"{SHELVED}:"


def shelve(obj: Object) -> Shelf:
    """Return an object's animation as a version stores it. Nothing uses the new actions in it yet."""
    made: dict[Action, Action] = {}
    return _as_shelf(backup.save(obj, lambda take: _deep_copy(take, _disguise, made)))


def shelved_copies(shelf: Shelf) -> list[Action | None]:
    """Return the actions that hold a shelf's keys, with None for each that has been deleted."""
    return [one["copy"] for one in shelf["takes"]] + (shelved_copies(shelf["carrier"]) if shelf["carrier"] else [])


def unshelve(shelf: Shelf) -> SavedAnimation:
    """Return a shelved animation with new copies of its takes, which can play. The caller must remove those."""
    made: dict[Action, Action] = {}
    saved = [
        SavedTake(0, one["name"], _deep_copy(one["copy"], _reveal, made), one["slot"], at and SavedStrip(**at))
        for one, at in ((one, one["strip"]) for one in shelf["takes"])
    ]
    for one in saved:  # the take that is made from the copy needs its name
        one.copy.name = f".{one.name}"
    constraints = [SavedConstraint(**one) for one in shelf["constraints"]]
    carrier = shelf["carrier"] and unshelve(shelf["carrier"])
    return SavedAnimation(saved, shelf["action"], shelf["slot"], shelf["playback"], constraints, carrier)


def _as_shelf(saved: SavedAnimation) -> Shelf:
    return vars(saved) | {
        "takes": [
            {"name": one.name, "copy": one.copy, "slot": one.slot, "strip": one.strip and one.strip._asdict()}
            for one in saved.takes
        ],
        "constraints": [one._asdict() for one in saved.constraints],
        "carrier": saved.carrier and _as_shelf(saved.carrier),
    }


def _deep_copy(action: Action, change: Callable[[Action, Action], None], made: dict[Action, Action]) -> Action:
    """Return a changed copy of a take, which stores such copies of its actions. `made` has the copies so far."""
    if action not in made:
        copy = made[action] = takes.copy_of(action)
        copy.use_fake_user = False
        change(copy, action)
        for key, stored in takes.stored_actions(action).items():
            copy[key] = _deep_copy(stored, change, made)
    return made[action]


def _disguise(copy: Action, source: Action) -> None:
    copy.name, copy[SHELVED] = f".{source.name}", source.name
    for curve in curves.curves_of(copy):
        curve.data_path = PREFIX + curve.data_path
    for bag in filter(None, (curves.bag_of(copy, slot) for slot in copy.slots)):
        bag.fcurves.new(PREFIX)  # an action without curves would suit every object


def _reveal(copy: Action, source: Action) -> None:
    copy.name = source[SHELVED]
    del copy[SHELVED]
    for bag in filter(None, (curves.bag_of(copy, slot) for slot in copy.slots)):
        if marker := bag.fcurves.find(PREFIX):
            bag.fcurves.remove(marker)
    for curve in curves.curves_of(copy):
        curve.data_path = curve.data_path.removeprefix(PREFIX)
