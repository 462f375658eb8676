"""What the sidebar's panels share."""

import textwrap
from typing import Any

from bpy.types import Context, UILayout

from ..addon.sidebar import chosen_objects
from ..addon.stored import settings
from ..planners.moving_parts.choices import FIND

LETTER_WIDTH = 6.6  # pixels, on average, at a scale of one (tuned)
MARGINS = 70  # pixels of the sidebar's width that hold no text (tuned)
SHORTEST_LINE = 12  # letters


class InSidebar:
    """A mix-in for a panel in the 3D viewport's Waypose tab."""

    bl_space_type: Any = "VIEW_3D"
    bl_region_type: Any = "UI"
    bl_category = "Waypose"
    layout: Any


class ClosedSubPanel(InSidebar):
    """A mix-in for a panel under the main one that starts closed. By default it shows only with a character."""

    bl_parent_id = "WAYPOSE_PT_main"
    bl_options: Any = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return chosen_objects.character(context) is not None

    def column(self) -> Any:
        """Return a new column that has labels beside its fields, and no buttons for keying them."""
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout.column()


def draw_setting(layout: UILayout, context: Context, name: str) -> None:
    """Draw the sidebar's setting for a declared option."""
    settings.BINDINGS[name].draw(layout, settings.of(context.scene))


def paragraph(layout: UILayout, context: Context, text: str) -> None:
    """Draw a text, wrapped to the sidebar's width."""
    width = context.region.width / context.preferences.system.ui_scale - MARGINS
    column = layout.column(align=True)
    column.scale_y = 0.8
    for line in textwrap.wrap(text, max(SHORTEST_LINE, int(width / LETTER_WIDTH))):
        column.label(text=line, translate=False)


def refusal_text(layout: UILayout, context: Context, text: str) -> None:
    """Draw the reason for a refusal, with the button that it asks for."""
    paragraph(layout, context, text)
    if FIND in text:
        layout.operator("waypose.find_moving_parts", icon="VIEWZOOM")
