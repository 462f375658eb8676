"""Draw in the viewport: steps, paths, footprints, seats, moving parts, searches, findings, balance and captures."""

import math
from contextlib import suppress
from itertools import cycle, pairwise
from typing import Any

import bpy
from bpy.types import Context, Object
from mathutils import Vector

from ..addon import notes
from ..addon.results import Dynamics, StepState
from ..addon.sidebar import chosen_objects, findings
from ..addon.stored import footprints, records, settings
from ..addon.stored.properties import Group
from ..planners.errors import PlanError
from . import moving_parts, seats

# Colours, as red, green, blue and, where it is fixed, opacity.
PATH = (1.0, 0.62, 0.15, 0.95)
REFUSAL = (1.0, 0.15, 0.12, 1.0)
SHAPES = (0.2, 0.85, 1.0, 0.4)
LIMITS = (0.45, 1.0, 0.35, 0.9)
OBSTACLES = (0.75, 0.55, 1.0, 0.22)
SEARCH = (1.0, 0.95, 0.4, 0.7)
ATTRACTORS = (1.0, 0.4, 0.9)
ROADMAP = ((0.3, 1.0, 0.45, 0.07), (1.0, 0.2, 0.15, 0.14), (0.8, 0.8, 0.8, 0.1))  # free, blocked and in doubt
CAST = ((1.0, 0.85, 0.3), (0.35, 0.9, 1.0), (0.6, 1.0, 0.45), (1.0, 0.55, 0.9))  # of the performers, by priority
OUT_OF_DATE = (0.62, 0.62, 0.62)
MASS = (1.0, 0.35, 1.0, 1.0)
FREE_SEAT = (0.85, 0.92, 1.0)
CHOSEN_SEAT = (0.3, 1.0, 0.4)
MOVING_PART = (0.3, 0.8, 1.0, 0.9)

MARKER = 0.02  # the radius of a marker, as a share of the view's distance
NUMBER_SIZE = 17  # pixels, at a scale of one


def draw() -> None:
    """Draw the lines of all the overlays that are switched on."""
    context: Any = bpy.context
    if not context.space_data.overlay.show_overlays:
        return
    stored, refusal, view = settings.of(context.scene), notes.current.refusal, notes.current.view
    with suppress(PlanError):  # the panel tells of a damaged take or impossible limits
        armature = chosen_objects.character(context)
        if armature and (stored.show_search or stored.show_roadmap or stored.show_attractors):
            _draw_planning(stored, settings.of(armature))
        for step, colour in _steps(context):
            _lines([point for pair in pairwise(step.path) for point in pair], (*colour, 0.9), 3.0)
        if stored.show_path and armature:
            paths = [path for motion in records.motions(armature) for path in motion.paths or ()]
            _lines([point for path in paths for pair in pairwise(path) for point in pair], PATH, 2.5)
        if armature:
            _draw_footprints(armature, stored.show_footprints)
        for part in moving_parts.figures(context) if stored.show_parts else ():
            _lines(part.ends, REFUSAL if part.is_locked else MOVING_PART, 4.0 if part.is_selected else 2.0)
        if view and (armature := context.scene.objects.get(view.rig.name)):
            from . import figures

            if stored.show_obstacles:
                _lines(figures.obstacle_edges(view), OBSTACLES, 1.0)
            if stored.show_shapes:
                _lines(figures.sphere_rings(view, armature), SHAPES, 1.0)
            if stored.show_limits:
                _lines(figures.limit_cones(view, armature), LIMITS, 1.5)
    for figure in seats.figures(context):
        _lines(figure.ends, (*_colour_of(figure), 1.0), 4.5 if figure.is_chosen else 2.0)
    if stored.show_balance and (dynamics := notes.current.dynamics) and context.scene.frame_current in dynamics.frames:
        _draw_balance(dynamics, context.scene.frame_current - dynamics.frames[0], context.region_data.view_distance)
    finding = findings.chosen()
    for where in (refusal and refusal.where, finding and finding.where):
        if where:
            _lines(_diamond(where, MARKER * context.region_data.view_distance), REFUSAL, 3.0)


def draw_numbers() -> None:
    """Draw the numbers of any places to sit, or else each step's where it ends. Those on one spot share a label."""
    import blf
    from bpy_extras.view3d_utils import location_3d_to_region_2d

    context: Any = bpy.context
    size = NUMBER_SIZE * context.preferences.system.ui_scale
    labels: list[tuple[Vector, tuple[float, float, float], list[str]]] = []
    numbered: list[Any] = [(one.seat.number, one.middle, _colour_of(one)) for one in seats.figures(context)]
    numbered = numbered or [(step.number, step.path[-1], colour) for step, colour in _steps(context)]
    for number, point, colour in numbered if context.space_data.overlay.show_overlays else ():
        if spot := location_3d_to_region_2d(context.region, context.region_data, point):
            if not labels or labels[-1][1] != colour or (labels[-1][0] - spot).length > 1.5 * size:
                labels.append((spot, colour, []))
            labels[-1][2].append(str(number))
    blf.size(0, size)
    blf.enable(0, blf.SHADOW)
    blf.shadow(0, 6, 0, 0, 0, 1)  # an outline
    for spot, colour, numbers in labels:
        blf.color(0, colour[0], colour[1], colour[2], 1)
        blf.position(0, spot.x + size / 4, spot.y + size / 4, 0)
        blf.draw(0, ", ".join(numbers))
    blf.disable(0, blf.SHADOW)


def _steps(context: Context) -> list[tuple[StepState, tuple[float, float, float]]]:
    """Return the steps that have a path to draw, each with its colour."""
    steps = notes.current.steps.values() if settings.of(context.scene).show_steps else ()
    colours = dict(zip(dict.fromkeys(step.character for step in steps), cycle(CAST)))
    others = {"failed": REFUSAL[:3], "out_of_date": OUT_OF_DATE}
    return [(step, others.get(step.state, colours[step.character])) for step in steps if step.path]


def _colour_of(figure: seats.Figure) -> tuple[float, float, float]:
    """Return the colour of a place to sit."""
    return REFUSAL[:3] if figure.seat.taken_by else CHOSEN_SEAT if figure.is_chosen else FREE_SEAT


def _draw_footprints(armature: Object, are_wanted: bool) -> None:
    """Draw the footprints that are being edited, in red if they cannot be taken, or else the keyed ones."""
    shown = footprints.shown(armature)
    lines: dict[tuple[float, ...], list[Any]] = {colour: [] for colour in (*footprints.COLOURS.values(), REFUSAL)}
    for obj in shown:
        stored = settings.of(obj).footprint
        ring = [(obj.matrix_world @ vertex.co).to_tuple() for vertex in obj.data.vertices]
        if stored.fault or not obj.select_get():
            lines[REFUSAL if stored.fault else footprints.COLOURS[stored.side]] += _closed_outline(ring)
    for motion in records.motions(armature) if are_wanted and not shown else ():
        for step in footprints.steps_of(motion):
            (x, y, z), cosine, sine = step.location, math.cos(step.angle), math.sin(step.angle)
            ring = [
                (x + a * cosine - b * sine, y + a * sine + b * cosine, z)
                for a, b, _ in footprints.outline(step.side, motion.sole or [])
            ]
            lines[footprints.COLOURS[step.side]] += _closed_outline(ring)
    for colour, ends in lines.items():
        _lines(ends, colour, 4.0 if colour == REFUSAL else 2.0)


def _draw_balance(dynamics: Dynamics, key: int, distance: float) -> None:
    """Draw the centre of mass with a plumb line, and the support: green while the zero-moment point is in it."""
    centre, point, ring = (
        part[key].tolist() for part in (dynamics.centre_of_mass, dynamics.zero_moment_point, dynamics.support)
    )
    _lines(_diamond(centre, 0.6 * MARKER * distance), MASS, 2.5)
    if math.isfinite(point[0]):
        sides = (
            (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0])
            for a, b in pairwise(_closed_outline(ring))
        )
        colour = LIMITS if min(sides) > -1e-9 else REFUSAL
        _lines([centre, (*centre[:2], point[2])], MASS, 1.5)
        _lines(_closed_outline(ring) + _diamond(point, 0.3 * MARKER * distance), colour, 3.0)


def _closed_outline(ring: list[Any]) -> list[Any]:
    """Return the ends of the segments that join some points in a ring."""
    return [point for pair in pairwise([*ring, *ring[:1]]) for point in pair]


def _draw_planning(stored: Group, learned: Group) -> None:
    """Draw the roadmap, the attractors and the last search, as far as each is switched on."""
    from . import learning

    if stored.show_roadmap and learned.roadmap_size:
        for ends, colour in zip(learning.roadmap_edges(learned.roadmap, int(stored.hand != "L")), ROADMAP, strict=True):
            _lines(ends, colour, 1.0)
    if stored.show_attractors and learned.attractors_size:
        paths, stars = learning.attractor_marks(learned.attractors)
        _lines(paths, (*ATTRACTORS, 0.5), 1.0)
        _lines(stars, (*ATTRACTORS, 1.0), 2.5)
    explored = notes.current.explored
    if stored.show_search and not isinstance(explored, tuple) and len(explored):
        _lines(learning.polylines(explored), SEARCH, 1.5)


def _diamond(centre: tuple[float, ...], radius: float) -> list[list[float]]:
    """Return the ends of the segments of a wire octahedron."""
    corners = [
        [value + sign * radius * (k == axis) for k, value in enumerate(centre)] for axis in range(3) for sign in (-1, 1)
    ]
    return [corners[end] for a in range(6) for b in range(a) for end in (a, b)]


def _lines(ends: Any, colour: tuple[float, ...], width: float) -> None:
    """Draw a segment between each pair of points, over the scene. The width is in pixels."""
    import gpu
    from gpu_extras.batch import batch_for_shader

    if len(ends):
        shader: Any = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
        gpu.state.blend_set("ALPHA")
        shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
        shader.uniform_float("lineWidth", width)
        shader.uniform_float("color", colour)
        batch_for_shader(shader, "LINES", {"pos": ends}).draw(shader)
        gpu.state.blend_set("NONE")
