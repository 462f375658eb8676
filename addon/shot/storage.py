"""Turn stored steps into `Step`, and back. Imports no numpy."""

from dataclasses import dataclass
from typing import Any

import bpy

from ...shots.skills import SKILLS
from ...shots.steps import Step
from ...shots.traits import Performer, Skill
from ..stored import lookup, settings
from ..stored.shot_properties import BINDINGS, FORMAT


@dataclass(frozen=True, eq=False)
class ListedStep:
    """A step in a list."""

    performer: Any  # an armature, or an object that is moved: see `is_object`
    number: int  # from 1
    uid: int
    step: Step

    @property
    def label(self) -> str:
        return f"{self.performer.name}, step {self.number} ({self.step.title})"

    @property
    def item(self) -> Any:
        """As it is stored. Blender moves these when a list grows, so they are never kept."""
        return role_of(self.performer).steps[self.number - 1]


def shot() -> Any:
    stored = settings.of(bpy.context.scene).shot
    if stored.version > FORMAT:
        raise lookup.bad("The shot list was made by a newer Waypose. Update the extension.")
    return stored


def next_number() -> int:
    shot().count += 1
    return int(shot().count)


def role_of(performer: Any) -> Any:
    """None if it is not in the cast."""
    return next((role for role in shot().cast if performer and role.character == performer), None)


def cast() -> dict[Any, list[ListedStep]]:
    """By priority. Characters that have left the scene are left out."""
    scene = bpy.context.scene
    performers = [role.character for role in shot().cast if role.character and scene in role.character.users_scene]
    return {performer: entries(performer) for performer in performers}


def is_object(performer: Any) -> bool:
    """Whether its list is that of a thing that is moved, and not of a character."""
    return bool(performer.type != "ARMATURE" or any(one.performer is Performer.OBJECT for one in skills(performer)))


def items(performer: Any) -> Any:
    """Return the stored steps of a list."""
    return role.steps if (role := role_of(performer)) else ()


def column(performer: Any, name: str) -> list[int]:
    """Return a switch or a choice of all the steps of a list, as numbers. One call reads them all."""
    stored = items(performer)
    values = [0] * len(stored)
    if stored:
        stored.foreach_get(name, values)
    return values


def skills(performer: Any) -> set[type[Skill]]:
    """Return the skills that a list has steps of."""
    declared = list(SKILLS.values())
    return {declared[index] for index in set(column(performer, "kind"))}


def entry(performer: Any, number: int) -> ListedStep:
    item = items(performer)[number - 1]
    return ListedStep(performer, number, item.uid, read(item))


def entries(performer: Any) -> list[ListedStep]:
    return [ListedStep(performer, number, item.uid, read(item)) for number, item in enumerate(items(performer), 1)]


def read(item: Any) -> Step:
    """Options that its kind does not take are left in storage, for when the kind is changed back."""
    return Step(item.kind, **{one.name: BINDINGS[one.name].read(item) for one in SKILLS[item.kind].step_options()})


def write(item: Any, step: Step) -> None:
    """Its objects must be in the scene: see `resolved`."""
    item.kind = step.kind
    for name, binding in BINDINGS.items():
        binding.write(item, getattr(step, name))


def resolved(step: Step) -> Step:
    """With the names that its objects have in the scene. Refuses one that is not there."""
    step = step.renamed(lambda name: lookup.loosely_named(name, "step").name)
    people = {name: lookup.character(name).name for name in step.objects(("partners",))}
    if step.character:
        people[step.character] = lookup.performer(step.character, step.skill.awaits_a_step).name
    return step.renamed(lambda name: people.get(name, name))
