"""Place the bars of the steps in a Timeline or a Dope Sheet, and find the edge that the mouse is on.

Each performer has a lane at the foot of the editor. The lanes keep clear of the strip in which the playhead is dragged,
of the first row of keys, of the markers and of the scroll bar. Lengths are in the region's pixels.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bpy.types import Context

from .. import notes
from ..results import StepBar
from ..shot import bars
from ..stored import settings
from . import chosen_objects

# Pixels at an interface scale of one.
LANE_HEIGHT = 18  # (tuned)
LEAST_LANE_HEIGHT = 6  # of a lane in an editor that has no room for a whole one (tuned)
GRIP_WIDTH = 6  # on each side of an edge, within which the mouse takes hold of it (tuned)
LINE_HEIGHT = 5  # of the line that stands in for a lane (tuned)
SCRUBBING_HEIGHT = 23  # Blender's `UI_TIME_SCRUB_MARGIN_Y`
HEAD_ROOM = 45  # for that strip and the first row of keys (measured)
SCROLL_BAR_HEIGHT = 14  # (measured)
MARKERS_HEIGHT = 42  # Blender's `UI_MARKER_MARGIN_Y`, which includes the scroll bar

MOST_COVERED = 0.3  # share of the editor's height that further lanes may fill (tuned)


class PlacedBar(NamedTuple):
    """A bar with the rectangle that it fills."""

    bar: StepBar
    left: float
    right: float
    bottom: float
    top: float


def place(
    shown: Sequence[StepBar], chosen: str, x_of: Callable[[int], float], height: float, scale: float, has_markers: bool
) -> list[PlacedBar]:
    """Return the bars that fit into an editor of some height. The `chosen` performer's lane is the last to go.

    With no room for a lane, the bars are a thin line under the frame numbers, and cannot be dragged.
    """
    foot = scale * (MARKERS_HEIGHT if has_markers else SCROLL_BAR_HEIGHT)
    room = height - foot - scale * HEAD_ROOM
    if (lane := min(scale * LANE_HEIGHT, room)) < scale * LEAST_LANE_HEIGHT:
        foot, lane = height - scale * SCRUBBING_HEIGHT, scale * LINE_HEIGHT
        shown = [replace(bar, edges=()) for bar in shown]
    names = list(dict.fromkeys(bar.character for bar in shown))
    kept = sorted(names, key=lambda name: name != chosen)[: max(int(min(room, MOST_COVERED * height) / lane), 1)]
    bottoms = {name: foot + row * lane for row, name in enumerate(name for name in names[::-1] if name in kept)}
    return [
        PlacedBar(bar, x_of(bar.frame_start), x_of(bar.frame_end), bottom, bottom + lane)
        for bar in shown
        if (bottom := bottoms.get(bar.character)) is not None
    ]


def edge_at(placed: Sequence[PlacedBar], x: float, y: float, scale: float) -> tuple[StepBar, str] | None:
    """Return the bar and the edge that a point takes hold of, if any. Where two bars meet, each has its own side."""
    near = [
        (abs(x - at), not one.left <= x < one.right, index, edge)
        for index, one in enumerate(placed)
        for edge, at in ((bars.START, one.left), (bars.END, one.right))
        if edge in one.bar.edges and one.bottom <= y < one.top and abs(x - at) <= scale * GRIP_WIDTH
    ]
    return (placed[min(near)[2]].bar, min(near)[3]) if near else None


def placed_in(context: Context) -> list[PlacedBar]:
    """Return the bars in the context's Timeline or Dope Sheet, as the steps' states were last worked out."""
    space: Any = context.space_data
    region: Any = context.region
    is_shown = settings.of(context.scene).show_bars and space.mode in ("TIMELINE", "DOPESHEET", "ACTION")
    if overlays := getattr(space, "overlays", None):  # Blender 5 has a switch for all overlays here
        is_shown = is_shown and overlays.show_overlays
    if not (is_shown and notes.current.steps and region):
        return []
    chosen = chosen_objects.performer(context)
    return place(
        bars.bars_of(notes.current.steps.values()),
        chosen.name if chosen else "",
        lambda frame: region.view2d.view_to_region(frame, 0, clip=False)[0],
        region.height,
        context.preferences.system.ui_scale,
        bool(space.show_markers and context.scene.timeline_markers),
    )
