"""Change the shot list. A change that is refused leaves it as it was. Imports no numpy."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import bpy

from ...shots.steps import DEFAULTS, KINDS, MOST_CHARACTERS, MOST_STEPS, Step
from ...shots.values import word
from .. import lookup
from . import keyed, markers, storage
from .storage import Entry


def step_of(step: Any, subject: Any, options: Mapping[str, Any]) -> Step:
    """From a step or the name of its kind, with more options. The subject is the first that the kind needs."""
    step = step if isinstance(step, Step) else Step(step)
    options = {word(name, "option", DEFAULTS): value for name, value in options.items()}
    needs = [name for name in KINDS[step.kind].needs if name not in options]
    return replace(step, **options | ({} if subject is None else {(*needs, "target")[0]: subject}))


def role_for(armature: Any) -> Any:
    """One who is new to the cast has the lowest priority."""
    if (role := storage.role_of(armature)) is None:
        if len(storage.cast()) >= MOST_CHARACTERS:
            raise lookup.bad(f"A shot has at most {MOST_CHARACTERS} characters.")
        role = storage.shot().cast.add()
        role.character = armature
    return role


def entry_of(armature: Any, number: Any) -> Entry:
    if not (entries := storage.entries(armature)):
        raise lookup.bad(f"'{armature.name}' has no steps.")
    return entries[lookup.whole(number, "number", 1, len(entries)) - 1]


def last_locked(armature: Any) -> Entry | None:
    """Of the steps that have keys."""
    planned = keyed.of(armature)
    return next((e for e in storage.entries(armature)[::-1] if e.step.locked and e.uid in planned), None)


def require_unlocked(armature: Any, number: int) -> None:
    if (locked := last_locked(armature)) and locked.number >= number:
        raise lookup.bad(f"{locked.label} is locked, which keeps it and the steps before it. Unlock it first.")


def require_unlocked_from(armature: Any, frame: int) -> None:
    if (locked := last_locked(armature)) and keyed.of(armature)[locked.uid].end > frame:
        require_unlocked(armature, locked.number)


def insert(armature: Any, step: Step, number: Any = None) -> Entry:
    step, count = storage.resolved(step), len(storage.entries(armature))
    number = count + 1 if number is None else lookup.whole(number, "number", 1, count + 1)
    if count >= MOST_STEPS:
        raise lookup.bad(f"A character has at most {MOST_STEPS} steps.")
    require_unlocked(armature, number)
    role = role_for(armature)
    item = role.steps.add()
    item.uid = storage.next_number()
    storage.write(item, step)
    _shift(armature, count + 1, number)
    return entry_of(armature, number)


def change(armature: Any, number: Any, options: Mapping[str, Any]) -> Step:
    entry = entry_of(armature, number)
    step = storage.resolved(step_of(entry.step, None, options))
    if replace(step, name="", locked=False) != replace(entry.step, name="", locked=False):
        was_locked, entry.item.locked = entry.step.locked, entry.step.locked and step.locked
        try:
            require_unlocked(armature, entry.number)
        finally:
            entry.item.locked = was_locked
    storage.write(entry.item, step)
    markers.refresh()
    return storage.read(entry.item)


def move(armature: Any, number: Any, to: Any) -> None:
    first, second = entry_of(armature, number).number, entry_of(armature, to).number
    require_unlocked(armature, min(first, second))
    _shift(armature, first, second)


def remove(armature: Any, number: Any) -> None:
    """A Carry Together takes its partners' steps with it. The keys stay until the shot is planned again."""
    entry = entry_of(armature, number)
    gone = team_of(entry, storage.cast()) if entry.step.kind == "carry_together" else [entry]
    for member in gone:
        require_unlocked(member.armature, member.number)
    for member in gone:
        delete(member)


def delete(entry: Entry) -> None:
    """Whoever waited for it then waits for the step before."""
    role = storage.role_of(entry.armature)
    for item in _waiting_for(entry.armature):
        item.step_number -= item.step_number >= max(entry.number, 2)
    role.steps.remove(entry.number - 1)
    role.active = min(role.active, max(len(role.steps) - 1, 0))
    markers.refresh()


def set_cast(lists: Mapping[Any, Iterable[Step]]) -> None:
    """Replace the whole shot. A step that is as it was keeps its keys."""
    checked = {armature: [storage.resolved(step) for step in steps] for armature, steps in lists.items()}
    before, cast = storage.cast(), storage.shot().cast
    cast.clear()
    for armature, steps in checked.items():
        role, old = role_for(armature), before.get(armature, [])
        for number, step in enumerate(steps):
            item = role.steps.add()
            item.uid = old[number].uid if number < len(old) else storage.next_number()
            storage.write(item, step)
    markers.refresh()


def prioritise(armatures: list[Any]) -> None:
    """These come first, in this order."""
    cast = storage.shot().cast
    for place, armature in enumerate(dict.fromkeys(armatures)):
        role_for(armature)
        cast.move([role.character for role in cast].index(armature), place)


def team_of(entry: Entry, cast: Mapping[Any, list[Entry]]) -> list[Entry]:
    """The Carry Together that a step is or helps, and then the partners' steps that there are for it.

    A partner's first Help Carry goes with the leader's first carry that names it, and so on.
    """
    objects = bpy.context.scene.objects

    def pairs(leader: Any, partner: Any) -> Iterable[tuple[Entry, Entry]]:
        helps = [e for e in cast.get(partner, []) if e.step.kind == "help_carry" and e.step.character == leader.name]
        return zip([e for e in cast.get(leader, []) if partner.name in e.step.partners], helps, strict=False)

    if entry.step.kind == "help_carry":
        leader = objects.get(entry.step.character or "")
        carries = [carry for carry, own in pairs(leader, entry.armature) if own.uid == entry.uid] if leader else []
        return team_of(carries[0], cast) if carries else []
    partners = filter(None, map(objects.get, dict.fromkeys(entry.step.partners)))
    return [
        entry,
        *(own for partner in partners for carry, own in pairs(entry.armature, partner) if carry.uid == entry.uid),
    ]


def complete_teams() -> None:
    """A partner that has no Help Carry for a carry gets one, at the end of its list."""
    for entry in [entry for entries in storage.cast().values() for entry in entries if entry.step.partners]:
        present = [member.armature for member in team_of(entry, storage.cast())]
        for partner in dict.fromkeys(map(bpy.context.scene.objects.get, entry.step.partners)):
            if partner and partner.type == "ARMATURE" and partner not in present:
                insert(partner, Step("help_carry", character=entry.armature.name))


def _waiting_for(armature: Any) -> list[Any]:
    items = (item for role in storage.shot().cast for item in role.steps)
    return [item for item in items if item.kind == "wait_for" and item.character == armature]


def _shift(armature: Any, first: int, second: int) -> None:
    """Those who wait for a step by its number go on waiting for the same step."""
    role = storage.role_of(armature)
    before = [item.uid for item in role.steps]
    role.steps.move(first - 1, second - 1)
    role.active, after = second - 1, [item.uid for item in role.steps]
    for item in _waiting_for(armature):
        if 0 < item.step_number <= len(before):
            item.step_number = after.index(before[item.step_number - 1]) + 1
    markers.refresh()
