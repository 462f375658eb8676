"""Move Object in the sidebar."""

import bpy
from bpy.types import Context, Object

from ..addon.sidebar import chosen_objects
from ..addon.stored import records, settings
from ..addon.stored.bindings import applying
from ..addon.stored.move_properties import BINDINGS
from ..planners.rigid.choices import CAR
from .parts import ClosedSubPanel, paragraph

MOST_WHEELS = 24  # children of a car that are offered as its wheels


class WAYPOSE_PT_move(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Move Object"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.scene.objects)

    def draw(self, context: Context) -> None:
        stored, obj = settings.of(context.scene).move, chosen_objects.moved_object(context)
        column = self.column()
        column.prop(stored, "object", placeholder=obj.name if obj else "Select One")
        if obj is None:
            return
        own, goal = settings.of(obj).move, chosen_objects.goal(context, obj)
        row = column.row(align=True)
        row.prop(own, "goal", placeholder=goal.name if goal else "3D Cursor")
        row.operator("waypose.add_goal", text="", icon="ADD")
        column.prop(own, "motion")
        row = self.layout.row(align=True).split(factor=0.68, align=True)
        row.scale_y = 1.5
        row.operator("waypose.move", icon="CON_FOLLOWPATH")
        clear = row.row(align=True)
        clear.enabled = bool(records.active(obj))
        clear.operator("waypose.clear_move", text="Clear")
        column = self.column()
        for binding in applying(BINDINGS, own):
            if not (binding.option.is_frequent or binding.option.is_advanced):
                binding.draw(column, own)
        if not (own.max_speed and own.max_acceleration):
            paragraph(column, context, "Leave a limit at 0 to use the usual one for this motion.")
        if own.motion == CAR:
            self.draw_wheels(context, obj)

    def draw_wheels(self, context: Context, obj: Object) -> None:
        """Draw a tick box for each child of a car, with those that are named like wheels first."""
        parts = [part for part in obj.children_recursive if part.type in chosen_objects.SURFACE_TYPES or part.children]
        parts.sort(key=lambda part: not any(word in part.name.casefold() for word in ("wheel", "tire", "tyre")))
        if not parts:
            paragraph(self.layout, context, "Parent its wheels to it, and they can steer and roll.")
        column = self.layout.column(heading="Wheels", align=True)
        for part in parts[:MOST_WHEELS]:
            column.prop(settings.of(part).move, "is_wheel", text=part.name, translate=False)


CLASSES = (WAYPOSE_PT_move,)
