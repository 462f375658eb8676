"""Read a marked door, drawer or lid into the planners' space."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.geometry.rotations import length, unit
from ...planners.moving_parts.articulation import Articulation
from ...planners.moving_parts.drawers import front_of
from ...planners.moving_parts.part import Part
from ...planners.moving_parts.shapes import panel_of
from ..stored import holds, lookup, part_marks
from . import obstacles, riders

TRAY_PLAY = 0.03  # metres by which a thing may stick out of the drawer that it lies in (tuned)


def fixed_together(obj: Object) -> list[Object]:
    """Return a part, its companions, and all that is under those."""
    return [one for own in (obj, *part_marks.companions(obj)) for one in holds.parts(own)]


def _triangles(objects: list[Object], to_plan: Floats) -> Floats:
    return np.concatenate([np.empty((0, 3, 3)), *(one.triangles() for one in obstacles.pieces_of(objects, to_plan))])


def read(obj: Object, to_plan: Floats) -> Part:
    """Return a marked part as it stands on the current frame."""
    mounted, together = part_marks.mounting(obj), fixed_together(obj)
    own = _triangles([obj] if obstacles.has_shape(obj) else together, to_plan)
    if not len(own) or mounted.axis.length == 0:
        raise lookup.bad(f"'{obj.name}' is marked as a moving part, but shows no faces. Show it, or unmark it.")
    axis = to_plan[:3, :3] @ np.array(mounted.axis)
    scale = 1.0 if mounted.is_hinge else float(length(axis))
    axis = unit(axis) * (np.sign(np.linalg.det(to_plan)) if mounted.is_hinge else 1)
    pivot = rotations.transform(to_plan, np.array(mounted.pivot))
    articulation = Articulation(part_marks.of(obj).kind, pivot, axis, scale * mounted.travel, scale * mounted.opening)
    normal = unit(np.array(part_marks.normal_of(obj)) @ np.linalg.inv(to_plan[:3, :3]))
    triangles, names = _triangles(together, to_plan), frozenset(one.name for one in together)
    is_drawer = articulation.draws_out(normal) and abs(normal[2]) < 0.5
    front = front_of(triangles, normal) if is_drawer else panel_of(own, normal)
    return Part(obj.name, names, triangles, articulation, front, part_marks.of(obj).is_passage)


def with_contents(obj: Object, part: Part, to_plan: Floats) -> tuple[Part, list[Object]]:
    """Return a part together with the loose things that lie in it, and those things. Only a drawer has any."""
    found = []
    for rider in riders.lying_on(obj, to_plan) if part.is_drawer else ():
        corners = _triangles(holds.parts(rider), to_plan)
        is_inside = part.boxes[0].excess(corners)[..., [0, 2]].max() < TRAY_PLAY
        if is_inside and rider.name not in part.names and not part_marks.meant_by(rider):
            found.append(rider)
    return replace(part, names=part.names | {one.name for rider in found for one in holds.parts(rider)}), found
