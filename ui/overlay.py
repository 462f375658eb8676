"""Draw in the viewport: hand paths, the place of a refusal, and what a capture holds."""

from contextlib import suppress
from itertools import pairwise
from typing import Any

import bpy

from ..addon import choice, notes, records, settings
from ..planners.errors import PlanError

PATH, REFUSAL = (1.0, 0.62, 0.15, 0.95), (1.0, 0.15, 0.12, 1.0)
SHAPES, LIMITS, OBSTACLES = (0.2, 0.85, 1.0, 0.4), (0.45, 1.0, 0.35, 0.9), (0.75, 0.55, 1.0, 0.22)
MARKER = 0.02  # of the view's distance


def draw() -> None:
    context: Any = bpy.context
    if not context.space_data.overlay.show_overlays:
        return
    stored, refusal, view = settings.of(context.scene), notes.current.refusal, notes.current.view
    with suppress(PlanError):  # the panel tells of a damaged take or impossible limits
        if stored.show_path and (armature := choice.character(context)):
            paths = [path for motion in records.motions(armature) for path in motion["paths"]]
            _lines([point for path in paths for pair in pairwise(path) for point in pair], PATH, 2.5)
        if view and (armature := context.scene.objects.get(view.rig.name)):
            from . import figures

            if stored.show_obstacles:
                _lines(figures.obstacle_edges(view), OBSTACLES, 1.0)
            if stored.show_shapes:
                _lines(figures.sphere_rings(view, armature), SHAPES, 1.0)
            if stored.show_limits:
                _lines(figures.limit_cones(view, armature), LIMITS, 1.5)
    if refusal and refusal.where:
        _lines(_diamond(refusal.where, MARKER * context.region_data.view_distance), REFUSAL, 3.0)


def _diamond(centre: tuple[float, ...], radius: float) -> list[list[float]]:
    corners = [
        [value + sign * radius * (k == axis) for k, value in enumerate(centre)] for axis in range(3) for sign in (-1, 1)
    ]
    return [corners[end] for a in range(6) for b in range(a) for end in (a, b)]


def _lines(ends: Any, colour: tuple[float, ...], width: float) -> None:
    """Pairs of points, drawn over the scene."""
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
