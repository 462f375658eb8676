"""Define the shot list, as the scene stores it. Objects are held as pointers, so they may be renamed."""

from collections.abc import Callable

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ...shots.skills import SKILLS
from ...shots.steps import STEP_OPTIONS
from .bindings import properties_of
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


BINDINGS = {name: bind(option) for name, option in STEP_OPTIONS.items()}
"""The binding of every option that a step of any skill can have, by the option's name."""
_Step = group(
    "WayposeStep",
    {
        "uid": IntProperty(description="By which a take knows the step", options={"HIDDEN"}),
        "kind": kind_property(FIXED),
        **properties_of(BINDINGS.values(), FIXED),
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
