"""Draw the steps of the shot as bars in the Timeline and the Dope Sheet."""

from typing import Any

import bpy

from ..addon import notes
from ..addon.shot import bars
from ..addon.sidebar import lanes
from ..addon.sidebar.lanes import PlacedBar

# Colours, as red, green, blue and opacity. The lane is opaque, so that no key shows where a bar can be grabbed.
LANE = (0.11, 0.11, 0.11, 1.0)
FILLS = {
    "planned": (0.2, 0.42, 0.3, 1.0),
    "new": (0.3, 0.3, 0.33, 1.0),
    "out_of_date": (0.52, 0.38, 0.12, 1.0),
    "failed": (0.62, 0.16, 0.14, 1.0),
}
GRIP = (1.0, 1.0, 1.0, 0.55)
TEXT = (0.95, 0.95, 0.95, 1.0)

STATES = {"new": "new", "out_of_date": "out of date", "failed": "failed"}  # a planned step has only its title
TEXT_SIZE = 11  # pixels, at a scale of one
PADDING = 8  # pixels between a bar's end and its text, at a scale of one


def draw() -> None:
    """Draw the lanes, and on them each step with its grips and its label."""
    context: Any = bpy.context
    if not (placed := lanes.placed_in(context)):
        return
    scale, width = context.preferences.system.ui_scale, context.region.width
    has_several = len({character for character, _ in notes.current.steps}) > 1
    _fill(0, width, min(one.bottom for one in placed), max(one.top for one in placed), LANE)
    for one in (one for one in placed if one.right > max(one.left, 0) and one.left < width):
        left, right, inset = one.left + scale / 2, one.right - scale / 2, (one.top - one.bottom) / 4
        _fill(left, right, one.bottom + scale, one.top - scale, FILLS[one.bar.state])
        for edge, x in ((bars.START, left + 2 * scale), (bars.END, right - 4 * scale)):
            if edge in one.bar.edges and right - left > 2 * PADDING * scale:
                _fill(x, x + 2 * scale, one.bottom + inset, one.top - inset, GRIP)
        if one.top - one.bottom >= TEXT_SIZE * scale:
            _label(one, f"{one.bar.character}: " if has_several else "", scale)


def _label(one: PlacedBar, prefix: str, scale: float) -> None:
    """Write as much of a bar's label as fits, from where the bar comes into view."""
    import blf

    bar, left = one.bar, max(one.left, 0) + PADDING * scale
    text = f"{prefix}{bar.number}  {bar.title}"
    blf.size(0, TEXT_SIZE * scale)
    labels = [f"{text} ({STATES[bar.state]})"] if bar.state in STATES else []
    labels += [text, f"{bar.number}  {bar.title}", str(bar.number)]
    room = one.right - PADDING * scale - left
    if fitting := next((label for label in labels if blf.dimensions(0, label)[0] <= room), None):
        blf.color(0, *TEXT)
        blf.position(0, left, round((one.bottom + one.top - 0.72 * TEXT_SIZE * scale) / 2), 0)
        blf.draw(0, fitting)


def _fill(left: float, right: float, bottom: float, top: float, colour: tuple[float, ...]) -> None:
    """Draw a filled rectangle."""
    import gpu
    from gpu_extras.batch import batch_for_shader

    shader: Any = gpu.shader.from_builtin("UNIFORM_COLOR")
    gpu.state.blend_set("ALPHA")
    shader.uniform_float("color", colour)
    corners = [(left, bottom), (right, bottom), (left, top), (right, top)]
    batch_for_shader(shader, "TRI_STRIP", {"pos": corners}).draw(shader)
    gpu.state.blend_set("NONE")
