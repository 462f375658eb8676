"""Read the shot list from the scene's properties as `Step` objects, and write steps back. Imports no numpy."""

from dataclasses import dataclass

import bpy
from bpy.types import Object

from ...shots.skills import SKILLS
from ...shots.steps import Step
from ...shots.traits import Performer, Skill
from ..stored import lookup, settings
from ..stored.bindings import values_of
from ..stored.properties import Group
from ..stored.shot_properties import BINDINGS, EVERY_BINDING, FORMAT


@dataclass(frozen=True, eq=False)
class ListedStep:
    """A step, with its place in a performer's list."""

    performer: Object  # an armature, or an object that is moved: see `is_object`
    number: int  # from 1
    uid: int  # identifies the step for good, and ties it to its motions in the take
    step: Step

    @property
    def label(self) -> str:
        """The words by which messages name the step."""
        return f"{self.performer.name}, step {self.number} ({self.step.title})"

    @property
    def item(self) -> Group:
        """The step's property group. Do not keep it, because Blender moves the groups when a list grows."""
        return role_of(self.performer).steps[self.number - 1]


def shot() -> Group:
    """Return the scene's stored shot. Refuses one that a newer version has made."""
    stored = settings.of(bpy.context.scene).shot
    if stored.version > FORMAT:
        raise lookup.bad("The shot list was made by a newer Waypose. Update the extension.")
    return stored


def next_number() -> int:
    """Return a number that this shot has not used yet, for a step's uid or for the serial number of a planning."""
    shot().count += 1
    return int(shot().count)


def role_of(performer: Object) -> Group:
    """Return a performer's role, which is the property group with its steps, or None if it is not in the cast."""
    return next((role for role in shot().cast if performer and role.character == performer), None)


def cast() -> dict[Object, list[ListedStep]]:
    """Return each performer's steps, with the highest priority first. Performers that left the scene are left out."""
    scene = bpy.context.scene
    performers = [role.character for role in shot().cast if role.character and scene in role.character.users_scene]
    return {performer: listed_steps(performer) for performer in performers}


def is_object(performer: Object) -> bool:
    """Tell whether a performer is moved as an object, and not posed as a character."""
    return bool(performer.type != "ARMATURE" or any(one.performer is Performer.OBJECT for one in skills(performer)))


def items(performer: Object) -> Group:
    """Return the stored steps of a list."""
    return role.steps if (role := role_of(performer)) else ()


def column(performer: Object, name: str) -> list[int]:
    """Return one switch or choice of all the steps of a list, as numbers. This is much quicker than reading steps."""
    stored = items(performer)
    values = [0] * len(stored)
    if stored:
        stored.foreach_get(name, values)
    return values


def skills(performer: Object) -> set[type[Skill]]:
    """Return the skills that a list has steps of."""
    declared = list(SKILLS.values())
    return {declared[index] for index in set(column(performer, "kind"))}


def listed_step(performer: Object, number: int) -> ListedStep:
    """Return the step that has a number, counted from 1, in a performer's list."""
    item = items(performer)[number - 1]
    return ListedStep(performer, number, item.uid, read(item))


def listed_steps(performer: Object) -> list[ListedStep]:
    """Return the steps of a performer's list, in order."""
    return [ListedStep(performer, number, item.uid, read(item)) for number, item in enumerate(items(performer), 1)]


def read(item: Group) -> Step:
    """Return the step that a property group stores.

    Options that its kind does not take are left in the group, in case the kind is changed back.
    """
    return Step(item.kind, **values_of(BINDINGS[item.kind], item))


def write(item: Group, step: Step) -> None:
    """Store a step in a property group. Its objects must have their names in the scene, as `resolved` gives them."""
    item.kind = step.kind
    own = {binding.name: getattr(step, binding.option.name) for binding in BINDINGS[step.kind]}
    for name, binding in EVERY_BINDING.items():
        binding.write(item, own.get(name, binding.option.default))


def resolved(step: Step) -> Step:
    """Return a step with the exact names that its objects have in the scene. Refuses an object that is missing."""
    step = step.renamed(lambda name: lookup.loosely_named(name, "step").name)
    people = {name: lookup.character(name).name for name in step.objects(("partners",))}
    if step.character:
        people[step.character] = lookup.performer(step.character, step.skill.awaits_a_step).name
    return step.renamed(lambda name: people.get(name, name))
