"""Find, add and rename the kept versions of the shot and of its steps. This module imports no numpy."""

from itertools import count

import bpy

from ...shots import values
from ..results import Version
from ..stored import lookup, settings
from ..stored.properties import Group
from ..stored.version_properties import FORMAT
from . import editing, storage
from .storage import ListedStep

LONGEST_NAME = 63  # characters, as for Blender's own names


def kept() -> Group:
    """Return all the scene's stored versions. Refuses those that a newer Waypose has kept."""
    stored = settings.of(bpy.context.scene).versions
    if stored.version > FORMAT:
        raise lookup.bad("The versions of this shot were kept by a newer Waypose. Update the extension.")
    return stored.kept


def subject(character: object, number: object) -> ListedStep | None:
    """Return the step whose versions a caller means, or None for the whole shot."""
    if (character is None) != (number is None):
        raise lookup.bad("Give both `character` and `number` for a version of a step, or neither for the whole shot.")
    return None if character is None else editing.numbered_step(lookup.performer(character), number)


def of(step: ListedStep | None) -> list[Group]:
    """Return the stored versions of a step, or of the shot. Blender moves them when one is added or removed."""
    return [one for one in kept() if one.step == (step.uid if step else 0)]


def listed(step: ListedStep | None) -> list[Version]:
    """Return the versions of a step, or of the shot, with the oldest first."""
    return [Version(one.name, one.is_showing) for one in of(step)]


def showing(step: ListedStep | None) -> Group:
    """Return the stored version that a step or the shot is at present, or None."""
    return next((one for one in of(step) if one.is_showing), None)


def named(step: ListedStep | None, name: object) -> Group:
    """Return the stored version that has a name, or refuse with the names that there are."""
    name, found = values.text(name, "name").strip(), {one.name: one for one in of(step)}
    if name not in found:
        others = f"The versions are {', '.join(map(repr, found))}." if found else "Keep one first."
        raise lookup.bad(f"{_label(step)} has no version named {values.quoted(name)}. {others}")
    return found[name]


def free_name(step: ListedStep | None, name: object = None) -> str:
    """Return a name for a new version: the given one, which must be unused, or else a numbered one."""
    used = [one.name for one in of(step)]
    if name is None:
        return next(name for number in count(len(used) + 1) if (name := f"Version {number}") not in used)
    name = values.text(name, "name").strip()
    if not 0 < len(name) <= LONGEST_NAME:
        raise lookup.bad(f"The name of a version must have from 1 to {LONGEST_NAME} characters.")
    if name in used:
        raise lookup.bad(f"{_label(step)} already has a version named '{name}'. Choose another name, or remove it.")
    return name


def add(step: ListedStep | None, name: str) -> Group:
    """Add a stored version that has no contents yet, and return it."""
    uid, stored = storage.next_number(), kept().add()
    stored.name, stored.uid, stored.step = name, uid, step.uid if step else 0
    return stored


def mark_showing(step: ListedStep | None, name: str) -> None:
    """Note which version a step or the shot is from now on."""
    for one in of(step):
        one.is_showing = one.name == name


def rename(step: ListedStep | None, name: object, new_name: object) -> None:
    """Give a version another name."""
    stored = named(step, name)
    if values.text(new_name, "new_name").strip() != stored.name:
        stored.name = free_name(step, new_name)


def _label(step: ListedStep | None) -> str:
    return step.label if step else "The shot"
