"""The panel for doors, drawers and lids, and the lines by which the overlay draws how each moves."""

from itertools import pairwise
from typing import Any, NamedTuple

import bpy
from bpy.types import Context, Object
from mathutils import Vector

from ..addon.sidebar import chosen_objects
from ..addon.stored import part_marks, settings
from ..addon.stored.part_properties import MOVING_KINDS
from ..planners.moving_parts.choices import HINGE
from .parts import ClosedSubPanel, draw_setting, paragraph

SEGMENTS = 16  # of the arc of a swing
BARB = 0.08  # the length of an arrow's head, as a share of the length of its path (tuned)
AXIS_LENGTH = 0.5  # drawn to either side of a hinge, as a share of the leaf's width (tuned)


class WAYPOSE_PT_moving_parts(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Moving Parts"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.scene.objects)

    def draw(self, context: Context) -> None:
        row = self.layout.row(align=True)
        row.operator("waypose.find_moving_parts", text="Find", icon="VIEWZOOM")
        row.operator("waypose.forget_moving_parts", text="Forget")
        row.prop(settings.of(context.scene), "show_parts", text="", icon="HIDE_OFF")
        draw_setting(self.column(), context, "amount")
        if (obj := chosen_objects.scenery(context)) is None:
            paragraph(self.layout, context, "Select a door, a drawer or a lid to mark or correct it.")
        elif len(parts := part_marks.meant_by(obj)) > 1:
            paragraph(self.layout, context, f"'{obj.name}' has {len(parts)} moving parts. Select one to correct it.")
        elif parts:
            self.draw_part(parts[0], obj)
        else:
            self.draw_fixed(obj)

    def draw_fixed(self, obj: Object) -> None:
        """Draw the ways to make an object a part, or to fix it to one."""
        self.layout.label(text=obj.name, icon="OBJECT_DATA", translate=False)
        row = self.layout.row(align=True)
        for kind, label, _ in MOVING_KINDS:
            row.operator("waypose.mark_moving_part", text=label).kind = kind
        self.column().prop(part_marks.of(obj), "goes_with")

    def draw_part(self, part: Object, selected: Object) -> None:
        """Draw the settings of the part that a selected object is, or is fixed to."""
        stored, row = part_marks.of(part), self.layout.row()
        is_hinge = stored.kind == HINGE
        row.label(text=part.name, icon="CON_ROTLIMIT" if is_hinge else "CON_LOCLIMIT", translate=False)
        row.operator("waypose.unmark_moving_part", text="", icon="X", emboss=False)
        column = self.layout.column(align=True)
        row = column.row(align=True)
        for kind, label, _ in MOVING_KINDS:
            row.operator("waypose.mark_moving_part", text=label, depress=kind == stored.kind).kind = kind
        column.operator("waypose.mark_moving_part", text="Other Way").other_way = True
        if is_hinge:
            column.operator("waypose.mark_moving_part", text="Other Edge").other_edge = True
            column.operator("waypose.mark_moving_part", text="Hinge at Cursor").at_cursor = True
        column = self.column()
        for name in ("swing" if is_hinge else "slide", "is_passage", "is_locked"):
            column.prop(stored, name)
        if part_marks.has_marks(selected) and part_marks.of(selected).goes_with:
            column.prop(part_marks.of(selected), "goes_with")


class PartFigure(NamedTuple):
    """The drawing of how one part moves, in the world."""

    is_locked: bool
    is_selected: bool
    ends: list[Vector]  # two for each segment


def figures(context: Context) -> list[PartFigure]:
    """Return the drawing of each visible part."""
    selected = chosen_objects.scenery(context)
    meant = part_marks.meant_by(selected) if selected else []
    shown = (obj for obj in part_marks.marked() if obj.visible_get())
    return [PartFigure(part_marks.of(obj).is_locked, obj in meant, _ends(obj)) for obj in shown]


def _ends(obj: Object) -> list[Vector]:
    """Return the ends of the segments of an arrow from shut to wide open, and of a hinge with its two radii."""
    mounted, tip = part_marks.mounting(obj), obj.matrix_world @ Vector(part_marks.of(obj).tip)
    path = [mounted.move(mounted.travel * step / SEGMENTS - mounted.opening) @ tip for step in range(SEGMENTS + 1)]
    back = (path[-2] - path[-1]) * SEGMENTS * BARB
    across: Any = back.cross(mounted.axis if mounted.is_hinge else Vector((0, 0, 1))) / 2
    ends = [*(end for pair in pairwise(path) for end in pair), path[-1], path[-1] + back + across]
    ends += [path[-1], path[-1] + back - across]
    if not mounted.is_hinge:
        return ends
    centre = mounted.pivot + (tip - mounted.pivot).project(mounted.axis)
    along = mounted.axis * AXIS_LENGTH * (tip - centre).length
    return [*ends, centre, path[0], centre, path[-1], centre - along, centre + along]
