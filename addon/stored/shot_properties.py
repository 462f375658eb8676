"""Define the shot list, as the scene stores it. Objects are held as pointers, so they may be renamed."""

from collections.abc import Callable
from dataclasses import replace

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ...shots.declaration import Option
from ...shots.options import LENGTH, SECONDS
from ...shots.skills import SKILLS
from ...shots.steps import STEP_OPTIONS
from ...shots.traits import Skill
from .bindings import Binding, properties_of
from .properties import FIXED, Flags, Group, group, version_property
from .step_bindings import PlaceGroup, bind

FORMAT = 1
on_markers_switched: list[Callable[[], None]] = []  # callbacks, which are added when the extension is enabled


def _refresh_markers(_: Group, __: object) -> None:
    for refresh in on_markers_switched:
        refresh()


def kind_property(flags: Flags) -> object:
    """Return the property that says which skill a step is."""
    items = [(kind, skill.title, skill.tip()) for kind, skill in SKILLS.items()]
    return EnumProperty(name="Do", description="What the character does", items=items, **flags)


def _binding_of(skill: type[Skill], option: Option) -> Binding:
    """Return how a skill's steps keep an option. A variant that no shared property can hold gets one of its own."""
    if option is LENGTH:  # saved files have a Wait's time under the name `seconds`
        return replace(bind(option), name="length")
    is_shared = any(option.is_kept_like(other) for other in (STEP_OPTIONS[option.name], SECONDS))
    return bind(option) if is_shared else replace(bind(option), name=f"{skill.kind}_{option.name}")


BINDINGS = {kind: [_binding_of(skill, one) for one in skill.step_options()] for kind, skill in SKILLS.items()}
"""The bindings of a stored step's options, by the step's kind."""
EVERY_BINDING = {binding.name: binding for bindings in reversed(BINDINGS.values()) for binding in bindings}
"""One binding for each property that any stored step has, by the property's name."""
_Step = group(
    "WayposeStep",
    {
        "uid": IntProperty(description="By which a take knows the step", options={"HIDDEN"}),
        "kind": kind_property(FIXED),
        **properties_of(EVERY_BINDING.values(), FIXED),
        "polish": StringProperty(description="What you have changed inside it, as an archive", options={"HIDDEN"}),
        "use_polish": BoolProperty(description="Whether its polish plays", default=True, options={"HIDDEN"}),
        "refusal": StringProperty(description="Why it failed when it was last planned, as JSON", options={"HIDDEN"}),
    },
)
_Role = group(
    "WayposeRole",
    {
        "character": PointerProperty(
            name="Character",
            description="Whose steps these are: an armature, or an object that is moved",
            type=bpy.types.Object,
        ),
        "steps": CollectionProperty(type=_Step),
        "active": IntProperty(name="Step", description="The step whose options are shown", min=0, **FIXED),
    },
)
Shot = group(
    "WayposeShot",
    {
        "version": version_property(),
        "cast": CollectionProperty(type=_Role, description="The characters, in the order of their priority"),
        "count": IntProperty(description="The last number given to a step or to a planning of one", options={"HIDDEN"}),
        "seed": IntProperty(name="Shot Seed", description="Another number varies every step", min=0, **FIXED),
        "markers": BoolProperty(
            name="Markers", description="Show a timeline marker for each step", update=_refresh_markers, **FIXED
        ),
        "marked": StringProperty(description="The names of those markers, as JSON", options={"HIDDEN"}),
        "file": StringProperty(description="The rest of the imported shot file, as JSON", options={"HIDDEN"}),
    },
)
CLASSES = (PlaceGroup, _Step, _Role, Shot)
