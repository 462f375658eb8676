"""Change the shot list. A change that is refused leaves it as it was. Imports no numpy."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Object

from ...shots.option_types import Thing
from ...shots.skills import SKILLS, HelpCarry
from ...shots.steps import MOST_CHARACTERS, MOST_STEPS, STEP_OPTIONS, Step
from ...shots.traits import Performer
from ...shots.values import word
from ..stored import keyed_steps, lookup
from ..stored.properties import Group
from . import markers, storage
from .storage import ListedStep


def step_of(step: Step | str, subject: object, options: Mapping[str, object]) -> Step:
    """Return a step, or a new step of a kind, with some options set.

    A `subject` is the value of the first option that the skill needs and that is not among `options`.
    """
    step = step if isinstance(step, Step) else Step(step)
    changes: dict[str, Any] = {word(name, "option", STEP_OPTIONS): value for name, value in options.items()}
    if subject is not None:
        needs = [option.name for option in step.skill.needs() if option.name not in changes]
        changes[needs[0] if needs else "target"] = subject
    return replace(step, **changes)  # `Step` checks each value


def performer_of(value: Thing, step: Step) -> Object:
    """Return the character or the object that a value names, as the performer of a step."""
    if step.skill.performer is Performer.OBJECT:
        return lookup.movable(value)
    return lookup.performer(value, step.skill.suits_objects())


def role_for(performer: Object) -> Group:
    """Return a performer's stored list. A performer that has none joins the cast with the lowest priority."""
    if (role := storage.role_of(performer)) is None:
        if len(storage.cast()) >= MOST_CHARACTERS:
            raise lookup.bad(f"A shot has at most {MOST_CHARACTERS} characters.")
        role = storage.shot().cast.add()
        role.character = performer
    return role


def numbered_step(performer: Object, number: object) -> ListedStep:
    """Return the step that has a number in a performer's list. Refuses a number that is out of range."""
    if not (count := len(storage.items(performer))):
        raise lookup.bad(f"'{performer.name}' has no steps.")
    return storage.listed_step(performer, lookup.whole(number, "number", 1, count))


def last_locked(performer: Object) -> ListedStep | None:
    """Return the last step in a performer's list that is locked and has keys, or None."""
    locked = [number for number, is_locked in enumerate(storage.column(performer, "locked"), 1) if is_locked]
    planned, items = keyed_steps.of(performer) if locked else {}, storage.items(performer)
    return next((storage.listed_step(performer, n) for n in locked[::-1] if items[n - 1].uid in planned), None)


def require_unlocked(performer: Object, number: int) -> None:
    """Refuse to change the step with a number if that step or a later one is locked and has keys."""
    if (locked := last_locked(performer)) and locked.number >= number:
        raise lookup.bad(f"{locked.label} is locked, which keeps it and the steps before it. Unlock it first.")


def require_unlocked_from(performer: Object, frame: int) -> None:
    """Refuse to replace a performer's keys from a frame on if a locked step ends after that frame."""
    if (locked := last_locked(performer)) and keyed_steps.of(performer)[locked.uid].end > frame:
        require_unlocked(performer, locked.number)


def require_suitable(performer: Object, step: Step) -> None:
    """Refuse a step that would mix a character's skills and an object's skills in one list."""
    if step.skill.performer is Performer.OBJECT and not all(one.suits_objects() for one in storage.skills(performer)):
        raise lookup.bad(f"'{performer.name}' has steps as a character, so it cannot be moved as an object too.")
    if not step.skill.suits_objects() and storage.is_object(performer):
        raise lookup.bad(f"'{performer.name}' is moved as an object, so its steps are Move Object, Wait and Wait For.")


def insert(performer: Object, step: Step, number: object = None) -> ListedStep:
    """Add a step to a performer's list, at a number or else at the end. Refuses one that may not go there."""
    step, count = storage.resolved(step), len(storage.items(performer))
    number = count + 1 if number is None else lookup.whole(number, "number", 1, count + 1)
    if count >= MOST_STEPS:
        raise lookup.bad(f"A character has at most {MOST_STEPS} steps.")
    if step.skill.plays_own_keys:
        raise lookup.bad("Your Keys cannot be added by hand. Key after a step, and they are listed when you next plan.")
    require_unlocked(performer, number)
    require_suitable(performer, step)
    return place(performer, step, number)


def place(performer: Object, step: Step, number: int) -> ListedStep:
    """Put a step into a performer's list at a number, without the checks of `insert`."""
    role = role_for(performer)
    item = role.steps.add()
    item.uid = storage.next_number()
    storage.write(item, step)
    role.active = number - 1
    if number < len(role.steps):  # a step at the end changes no other step's number
        _reorder(performer, len(role.steps), number)
    return storage.listed_step(performer, number)


def change(performer: Object, number: object, options: Mapping[str, object]) -> Step:
    """Set some options of a listed step, and return it. A locked step may only be renamed or unlocked."""
    listed = numbered_step(performer, number)
    step = storage.resolved(step_of(listed.step, None, options))
    if replace(step, name="", locked=False) != replace(listed.step, name="", locked=False):
        was_locked, listed.item.locked = listed.step.locked, listed.step.locked and step.locked
        try:
            require_unlocked(performer, listed.number)
        finally:
            listed.item.locked = was_locked
    storage.write(listed.item, step)
    markers.refresh()
    return storage.read(listed.item)


def move(performer: Object, number: object, to: object) -> None:
    """Move a step to another number in its list."""
    first, second = numbered_step(performer, number).number, numbered_step(performer, to).number
    require_unlocked(performer, min(first, second))
    _reorder(performer, first, second)


def remove(performer: Object, number: object) -> None:
    """Remove a step from its list. Its keys stay until the shot is planned again.

    Removing a Carry Together removes its partners' Help Carry steps too.
    """
    listed = numbered_step(performer, number)
    gone = team_of(listed, storage.cast()) if listed.step.skill.leads_a_team else [listed]
    for member in gone:
        require_unlocked(member.performer, member.number)
    for member in gone:
        delete(member)


def delete(listed: ListedStep) -> None:
    """Remove one step without any checks. A Wait For that named its number then waits for the step before it."""
    role = storage.role_of(listed.performer)
    for item in _waiting_for(listed.performer):
        item.step_number -= item.step_number >= max(listed.number, 2)
    role.steps.remove(listed.number - 1)
    role.active = min(role.active, max(len(role.steps) - 1, 0))
    markers.refresh()


def set_cast(lists: Mapping[Object, Iterable[Step]]) -> None:
    """Replace all the lists of the shot. A step that has the same place and options as before keeps its keys."""
    checked = {performer: [storage.resolved(step) for step in steps] for performer, steps in lists.items()}
    before, cast = storage.cast(), storage.shot().cast
    polishes = {(item.uid, item.kind): (item.polish, item.use_polish) for role in cast for item in role.steps}
    cast.clear()
    for performer, steps in checked.items():
        role, old = role_for(performer), before.get(performer, [])
        # The user's own keys are matched in their order, and the planned steps in theirs.
        own = [listed.uid for listed in old if listed.step.skill.plays_own_keys]
        planned = [listed.uid for listed in old if not listed.step.skill.plays_own_keys]
        own_uids, planned_uids = iter(own), iter(planned)
        for step in steps:
            item = role.steps.add()
            item.uid = next(own_uids if step.skill.plays_own_keys else planned_uids, None) or storage.next_number()
            storage.write(item, step)
            item.polish, item.use_polish = polishes.get((item.uid, step.kind), ("", True))
    markers.refresh()


def prioritise(performers: list[Object]) -> None:
    """Give some performers the highest priorities, in the order in which they are given."""
    cast = storage.shot().cast
    for place, performer in enumerate(dict.fromkeys(performers)):
        role_for(performer)
        cast.move([role.character for role in cast].index(performer), place)


def team_of(listed: ListedStep, cast: Mapping[Object, list[ListedStep]]) -> list[ListedStep]:
    """Return the Carry Together that a step is or helps with, followed by the partners' Help Carry steps for it.

    A partner's first Help Carry goes with the leader's first carry that names that partner, and so on. The list is
    empty for a Help Carry that has no carry.
    """
    objects = bpy.context.scene.objects

    def pairs(leader: Object, partner: Object) -> Iterable[tuple[ListedStep, ListedStep]]:
        helps = [
            one for one in cast.get(partner, []) if one.step.skill.joins_a_team and one.step.character == leader.name
        ]
        return zip([one for one in cast.get(leader, []) if partner.name in one.step.partners], helps, strict=False)

    if listed.step.skill.joins_a_team:
        leader = objects.get(listed.step.character or "")
        carries = [carry for carry, own in pairs(leader, listed.performer) if own.uid == listed.uid] if leader else []
        return team_of(carries[0], cast) if carries else []
    partners = filter(None, map(objects.get, dict.fromkeys(listed.step.partners)))
    return [
        listed,
        *(own for partner in partners for carry, own in pairs(listed.performer, partner) if carry.uid == listed.uid),
    ]


def complete_teams() -> None:
    """Add a Help Carry to the end of the list of each partner that lacks one for a Carry Together."""
    for listed in [
        listed for listed_steps in storage.cast().values() for listed in listed_steps if listed.step.skill.leads_a_team
    ]:
        present = [member.performer for member in team_of(listed, storage.cast())]
        for partner in dict.fromkeys(map(bpy.context.scene.objects.get, listed.step.partners)):
            if partner and partner.type == "ARMATURE" and partner not in present:
                insert(partner, Step(HelpCarry.kind, character=listed.performer.name))


def _waiting_for(performer: Object) -> list[Group]:
    """Return the stored steps, in any list, that wait for one of a performer's steps."""
    items = (item for role in storage.shot().cast for item in role.steps)
    return [item for item in items if SKILLS[item.kind].awaits_a_step and item.character == performer]


def _reorder(performer: Object, first: int, second: int) -> None:
    """Move a step from one number to another, and renumber each Wait For so that it waits for the same step."""
    role = storage.role_of(performer)
    before = [item.uid for item in role.steps]
    role.steps.move(first - 1, second - 1)
    role.active, after = second - 1, [item.uid for item in role.steps]
    for item in _waiting_for(performer):
        if 0 < item.step_number <= len(before):
            item.step_number = after.index(before[item.step_number - 1]) + 1
    markers.refresh()
