"""The buttons that step through the places to sit, and the lines by which the overlay draws those places."""

from typing import NamedTuple

from bpy.types import Context, UILayout
from mathutils import Matrix, Vector

from ..addon import notes
from ..addon.results import SittingPlace
from ..addon.sidebar import seating
from .parts import paragraph

ARROW_LENGTH = 0.55  # by which the arrow passes the front edge, as a share of that edge's length (tuned)
BARB = 0.14  # the length and the half width of its head, likewise (tuned)


class Figure(NamedTuple):
    """The drawing of one place, in the world."""

    seat: SittingPlace
    is_chosen: bool
    middle: Vector
    ends: list[Vector]  # two for each segment


def draw_buttons(layout: UILayout, context: Context, number: int = 0, uid: int = 0) -> None:
    """Draw the buttons for the places of the step that has a number and a uid, or else of the sidebar's target."""
    shown, row = notes.current.seats, layout.row(align=True)
    row.operator("waypose.previous_place", text="", icon="TRIA_LEFT").number = number
    row.operator("waypose.show_places", icon="HIDE_OFF").number = number
    row.operator("waypose.next_place", text="", icon="TRIA_RIGHT").number = number
    if shown and shown.step == uid:
        row = layout.box().row()
        paragraph(row, context, shown.summary)
        row.operator("waypose.dismiss", text="", icon="X", emboss=False)


def figures(context: Context) -> list[Figure]:
    """Return the drawing of each place that is shown. The places follow their furniture, and go if that is deleted."""
    if (shown := notes.current.seats) is None:
        return []
    move = Matrix.Identity(4)
    if shown.to_furniture is not None:
        if (furniture := context.scene.objects.get(shown.furniture)) is None:
            return []
        move = furniture.matrix_world @ shown.to_furniture
    chosen = seating.chosen_place(context, shown)
    return [
        Figure(seat, seat.number == chosen, move @ Vector(seat.location), [move @ end for end in _ends(seat)])
        for seat in shown.seats
    ]


def _ends(seat: SittingPlace) -> list[Vector]:
    """Return the ends of the segments of a place's outline, with an arrow if it is free and a cross if it is taken."""
    a, b, c, d = map(Vector, seat.outline)
    outline = [a, b, b, c, c, d, d, a]
    if seat.taken_by is not None:
        return [*outline, a, c, b, d]
    across = b - a
    ahead = (a - d).normalized() * across.length
    tip = (a + b) / 2 + ARROW_LENGTH * ahead
    return [
        *outline,
        Vector(seat.location),
        tip,
        tip,
        tip - BARB * (ahead + across),
        tip,
        tip - BARB * (ahead - across),
    ]
