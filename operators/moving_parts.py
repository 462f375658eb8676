"""The operators that find the scene's doors, drawers and lids, and that mark, correct and unmark one."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context

from .. import api
from ..addon import jobs, loader, notes
from ..addon.sidebar import chosen_objects
from ..addon.stored import lookup, part_marks, settings
from ..addon.stored.part_properties import MOVING_KINDS
from ..planners.moving_parts.choices import HINGE
from .base import HIDDEN, TRANSIENT, OnScene
from .declared import ShowsResult

OBJECT = StringProperty(name="Object", description="The door, drawer or lid. If empty, the selected one", **HIDDEN)


class ShowsParts(OnScene, ShowsResult):
    """A mix-in for an operator that marks parts, and switches their overlay on when it is clicked."""

    needs_character = False

    def announce(self, context: Context, text: str) -> None:
        """Say what was marked, and show it."""
        notes.current.refusal, notes.current.messages = None, ()
        if self.show_result:
            settings.of(context.scene).show_parts = True
        self.report({"INFO"}, text)


def _chosen(context: Context, name: str) -> str:
    """Return a name if there is one, and else that of the selected piece of scenery."""
    if not name and (obj := chosen_objects.scenery(context)):
        name = obj.name
    if not name:
        raise lookup.bad("Select the door, the drawer or the lid first.")
    return name


class WAYPOSE_OT_find_moving_parts(ShowsParts, bpy.types.Operator):
    """Recognise the scene's doors, drawers and lids, so that characters can open them"""

    bl_idname = "waypose.find_moving_parts"
    bl_label = "Find Moving Parts"

    def request(self) -> jobs.Request[list[api.MovingPart]]:
        return (yield from loader.requests.find_moving_parts())

    def conclude(self, context: Context, result: list[api.MovingPart]) -> None:
        doors = sum(part.is_passage for part in result)
        found = f"Moving parts: {len(result)}. Doors to walk through: {doors}."
        self.announce(context, found if result else "No door, drawer or lid was recognised. Mark one by hand.")


class WAYPOSE_OT_mark_moving_part(ShowsParts, bpy.types.Operator):
    """Mark the selected object as a door, a drawer or a lid, or correct how it moves"""

    bl_idname = "waypose.mark_moving_part"
    bl_label = "Mark Moving Part"
    __annotations__ = {
        "object": OBJECT,
        "kind": EnumProperty(
            name="Kind",
            description="How it moves",
            items=(("auto", "Auto", "Work that out, or leave it as it is"), *MOVING_KINDS),
            **TRANSIENT,
        ),
        "other_edge": BoolProperty(name="Other Edge", description="Put the hinge on the opposite edge", **TRANSIENT),
        "other_way": BoolProperty(name="Other Way", description="Have it open in the opposite direction", **TRANSIENT),
        "at_cursor": BoolProperty(
            name="Hinge at Cursor", description="Move the hinge so that it passes through the 3D cursor", **TRANSIENT
        ),
    }

    @classmethod
    def description(cls, context: Context | None, properties: Any) -> str:
        switches = (name for name in ("other_edge", "other_way", "at_cursor") if getattr(properties, name))
        return next((properties.bl_rna.properties[name].description for name in switches), cls.__doc__ or "")

    def request(self) -> jobs.Request[api.MovingPart]:
        self.properties.object = _chosen(bpy.context, self.object)
        pivot = bpy.context.scene.cursor.location.to_tuple() if self.at_cursor else None
        return (
            yield from loader.requests.mark_moving_part(
                self.object, self.kind, pivot=pivot, other_edge=self.other_edge, other_way=self.other_way
            )
        )

    def conclude(self, context: Context, result: api.MovingPart) -> None:
        self.announce(context, f"'{result.object.name}' {'swings' if result.kind == HINGE else 'slides'}.")

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        for name in ("kind", "other_edge", "other_way", "at_cursor"):
            self.layout.prop(self.properties, name)


class WAYPOSE_OT_unmark_moving_part(OnScene, bpy.types.Operator):
    """Take the selected object for fixed scenery. Find Moving Parts will leave it so"""

    bl_idname = "waypose.unmark_moving_part"
    bl_label = "Unmark Moving Part"
    needs_character = False
    __annotations__ = {"object": OBJECT}

    def act(self, context: Context) -> None:
        self.properties.object = _chosen(context, self.object)
        if not part_marks.meant_by(lookup.scene_object(self.object, "part")):
            raise lookup.bad(f"'{self.object}' is not marked as a moving part.")
        api.forget_moving_parts(self.object)


class WAYPOSE_OT_forget_moving_parts(OnScene, bpy.types.Operator):
    """Unmark all doors, drawers and lids, and make the meshes whole that were split for them"""

    bl_idname = "waypose.forget_moving_parts"
    bl_label = "Forget Moving Parts"
    needs_character = False

    def act(self, context: Context) -> None:
        api.forget_moving_parts()


CLASSES = (
    WAYPOSE_OT_find_moving_parts,
    WAYPOSE_OT_mark_moving_part,
    WAYPOSE_OT_unmark_moving_part,
    WAYPOSE_OT_forget_moving_parts,
)
