"""Change the shot list. A change that is refused leaves it as it was. Imports no numpy."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import bpy

from ...shots.skills import SKILLS, HelpCarry
from ...shots.steps import MOST_CHARACTERS, MOST_STEPS, STEP_OPTIONS, Step
from ...shots.traits import Performer
from ...shots.values import word
from ..stored import keyed_steps, lookup
from . import markers, storage
from .storage import ListedStep


def step_of(step: Any, subject: Any, options: Mapping[str, Any]) -> Step:
    """From a step or the name of its kind, with more options. The subject is the first that the kind needs."""
    step = step if isinstance(step, Step) else Step(step)
    options = {word(name, "option", STEP_OPTIONS): value for name, value in options.items()}
    needs = [option.name for option in step.skill.needs() if option.name not in options]
    return replace(step, **options | ({} if subject is None else {(*needs, "target")[0]: subject}))


def doer_of(value: Any, step: Step) -> Any:
    """The character or the object in whose list a step would be."""
    if step.skill.performer is Performer.OBJECT:
        return lookup.movable(value)
    return lookup.performer(value, step.skill.suits_objects())


def role_for(performer: Any) -> Any:
    """One who is new to the cast has the lowest priority."""
    if (role := storage.role_of(performer)) is None:
        if len(storage.cast()) >= MOST_CHARACTERS:
            raise lookup.bad(f"A shot has at most {MOST_CHARACTERS} characters.")
        role = storage.shot().cast.add()
        role.character = performer
    return role


def entry_of(performer: Any, number: Any) -> ListedStep:
    if not (count := len(storage.items(performer))):
        raise lookup.bad(f"'{performer.name}' has no steps.")
    return storage.entry(performer, lookup.whole(number, "number", 1, count))


def last_locked(performer: Any) -> ListedStep | None:
    """Of the steps that have keys."""
    locked = [number for number, is_locked in enumerate(storage.column(performer, "locked"), 1) if is_locked]
    planned, items = keyed_steps.of(performer) if locked else {}, storage.items(performer)
    return next((storage.entry(performer, n) for n in locked[::-1] if items[n - 1].uid in planned), None)


def require_unlocked(performer: Any, number: int) -> None:
    if (locked := last_locked(performer)) and locked.number >= number:
        raise lookup.bad(f"{locked.label} is locked, which keeps it and the steps before it. Unlock it first.")


def require_unlocked_from(performer: Any, frame: int) -> None:
    if (locked := last_locked(performer)) and keyed_steps.of(performer)[locked.uid].end > frame:
        require_unlocked(performer, locked.number)


def require_suitable(performer: Any, step: Step) -> None:
    if step.skill.performer is Performer.OBJECT and not all(one.suits_objects() for one in storage.skills(performer)):
        raise lookup.bad(f"'{performer.name}' has steps as a character, so it cannot be moved as an object too.")
    if not step.skill.suits_objects() and storage.is_object(performer):
        raise lookup.bad(f"'{performer.name}' is moved as an object, so its steps are Move Object, Wait and Wait For.")


def insert(performer: Any, step: Step, number: Any = None) -> ListedStep:
    step, count = storage.resolved(step), len(storage.items(performer))
    number = count + 1 if number is None else lookup.whole(number, "number", 1, count + 1)
    if count >= MOST_STEPS:
        raise lookup.bad(f"A character has at most {MOST_STEPS} steps.")
    if step.skill.plays_own_keys:
        raise lookup.bad("Your Keys cannot be added by hand. Key after a step, and they are listed when you next plan.")
    require_unlocked(performer, number)
    require_suitable(performer, step)
    return place(performer, step, number)


def place(performer: Any, step: Step, number: int) -> ListedStep:
    """Put a step into a list, whatever is locked."""
    role = role_for(performer)
    item = role.steps.add()
    item.uid = storage.next_number()
    storage.write(item, step)
    role.active = number - 1
    if number < len(role.steps):  # the last step is awaited by no number, and has no marker yet
        _shift(performer, len(role.steps), number)
    return storage.entry(performer, number)


def change(performer: Any, number: Any, options: Mapping[str, Any]) -> Step:
    entry = entry_of(performer, number)
    step = storage.resolved(step_of(entry.step, None, options))
    if replace(step, name="", locked=False) != replace(entry.step, name="", locked=False):
        was_locked, entry.item.locked = entry.step.locked, entry.step.locked and step.locked
        try:
            require_unlocked(performer, entry.number)
        finally:
            entry.item.locked = was_locked
    storage.write(entry.item, step)
    markers.refresh()
    return storage.read(entry.item)


def move(performer: Any, number: Any, to: Any) -> None:
    first, second = entry_of(performer, number).number, entry_of(performer, to).number
    require_unlocked(performer, min(first, second))
    _shift(performer, first, second)


def remove(performer: Any, number: Any) -> None:
    """A Carry Together takes its partners' steps with it. The keys stay until the shot is planned again."""
    entry = entry_of(performer, number)
    gone = team_of(entry, storage.cast()) if entry.step.skill.leads_a_team else [entry]
    for member in gone:
        require_unlocked(member.performer, member.number)
    for member in gone:
        delete(member)


def delete(entry: ListedStep) -> None:
    """Whoever waited for it then waits for the step before."""
    role = storage.role_of(entry.performer)
    for item in _waiting_for(entry.performer):
        item.step_number -= item.step_number >= max(entry.number, 2)
    role.steps.remove(entry.number - 1)
    role.active = min(role.active, max(len(role.steps) - 1, 0))
    markers.refresh()


def set_cast(lists: Mapping[Any, Iterable[Step]]) -> None:
    """Replace the whole shot. A step that is as it was keeps its keys."""
    checked = {performer: [storage.resolved(step) for step in steps] for performer, steps in lists.items()}
    before, cast = storage.cast(), storage.shot().cast
    cast.clear()
    for performer, steps in checked.items():
        role, old = role_for(performer), before.get(performer, [])
        # The user's own keys are matched in their order, and the planned steps in theirs.
        uids = {
            is_own: iter([e.uid for e in old if (e.step.skill.plays_own_keys) == is_own]) for is_own in (True, False)
        }
        for step in steps:
            item = role.steps.add()
            item.uid = next(uids[step.skill.plays_own_keys], None) or storage.next_number()
            storage.write(item, step)
    markers.refresh()


def prioritise(performers: list[Any]) -> None:
    """These come first, in this order."""
    cast = storage.shot().cast
    for place, performer in enumerate(dict.fromkeys(performers)):
        role_for(performer)
        cast.move([role.character for role in cast].index(performer), place)


def team_of(entry: ListedStep, cast: Mapping[Any, list[ListedStep]]) -> list[ListedStep]:
    """The Carry Together that a step is or helps, and then the partners' steps that there are for it.

    A partner's first Help Carry goes with the leader's first carry that names it, and so on.
    """
    objects = bpy.context.scene.objects

    def pairs(leader: Any, partner: Any) -> Iterable[tuple[ListedStep, ListedStep]]:
        helps = [e for e in cast.get(partner, []) if e.step.skill.joins_a_team and e.step.character == leader.name]
        return zip([e for e in cast.get(leader, []) if partner.name in e.step.partners], helps, strict=False)

    if entry.step.skill.joins_a_team:
        leader = objects.get(entry.step.character or "")
        carries = [carry for carry, own in pairs(leader, entry.performer) if own.uid == entry.uid] if leader else []
        return team_of(carries[0], cast) if carries else []
    partners = filter(None, map(objects.get, dict.fromkeys(entry.step.partners)))
    return [
        entry,
        *(own for partner in partners for carry, own in pairs(entry.performer, partner) if carry.uid == entry.uid),
    ]


def complete_teams() -> None:
    """A partner that has no Help Carry for a carry gets one, at the end of its list."""
    for entry in [entry for entries in storage.cast().values() for entry in entries if entry.step.partners]:
        present = [member.performer for member in team_of(entry, storage.cast())]
        for partner in dict.fromkeys(map(bpy.context.scene.objects.get, entry.step.partners)):
            if partner and partner.type == "ARMATURE" and partner not in present:
                insert(partner, Step(HelpCarry.kind, character=entry.performer.name))


def _waiting_for(performer: Any) -> list[Any]:
    items = (item for role in storage.shot().cast for item in role.steps)
    return [item for item in items if SKILLS[item.kind].awaits_a_step and item.character == performer]


def _shift(performer: Any, first: int, second: int) -> None:
    """Those who wait for a step by its number go on waiting for the same step."""
    role = storage.role_of(performer)
    before = [item.uid for item in role.steps]
    role.steps.move(first - 1, second - 1)
    role.active, after = second - 1, [item.uid for item in role.steps]
    for item in _waiting_for(performer):
        if 0 < item.step_number <= len(before):
            item.step_number = after.index(before[item.step_number - 1]) + 1
    markers.refresh()
