"""What the sidebar's panels share."""

import textwrap
from typing import Any

from ..addon.sidebar import choice
from ..addon.stored import settings

LETTER = 6.6  # pixels, on average, at a scale of one


class InSidebar:
    bl_space_type: Any = "VIEW_3D"
    bl_region_type: Any = "UI"
    bl_category = "Waypose"
    layout: Any


class Closed(InSidebar):
    bl_parent_id = "WAYPOSE_PT_main"
    bl_options: Any = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return choice.character(context) is not None

    def column(self) -> Any:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout.column()


def draw_setting(layout: Any, context: Any, name: str) -> None:
    """Draw the sidebar's setting for a declared option."""
    settings.BINDINGS[name].draw(layout, settings.of(context.scene))


def paragraph(layout: Any, context: Any, text: str) -> None:
    width = context.region.width / context.preferences.system.ui_scale - 70
    column = layout.column(align=True)
    column.scale_y = 0.8
    for line in textwrap.wrap(text, max(12, int(width / LETTER))):
        column.label(text=line, translate=False)
