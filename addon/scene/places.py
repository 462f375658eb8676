"""Turn the places that a walk is given into the planners' terms."""

from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.rotations import length
from ...planners.geometry.yaws import ahead_of, yaw_of
from ...planners.locomotion.destinations import Beside, Destination, OnPoint
from ..animation import timeline
from ..animation.movers import AnimationDetector
from ..animation.timeline import read
from ..stored import lookup
from . import obstacles
from .capture import target_of
from .rig import Rig, read_pose, read_rig

LOW = 0.3  # metres in an adult: a via object that is lower only marks a spot
PASSING = 0.6  # metres in an adult from a via object's box to the route
LONGEST_CHASE = 30.0  # seconds for which a character that is the goal is followed
GLANCE = 0.5  # seconds between looks at it
STANDING = 0.15  # m/s in an adult under which it stands still
PACE = 1.0  # m/s in an adult over a whole walk, with setting out and stopping
CURVE_SPACING = 0.5  # metres in an adult between the points of a curve that the route is held to


def place(value: Any, what: str) -> Any:
    """An object, or a point."""
    return lookup.scene_object(value, what) if isinstance(value, str | bpy.types.ID) else lookup.point(value, what)


def is_curve(value: Any) -> bool:
    return not isinstance(value, tuple) and value.type == "CURVE"


def name_of(value: Any, otherwise: str) -> str:
    return otherwise if isinstance(value, tuple) else f"'{value.name}'"


def point_of(value: Any, rig: Rig) -> Floats:
    """A point, or an object's origin."""
    if isinstance(value, tuple):
        return rotations.transform(rig.to_plan, np.array(value))
    return _matrix(value, rig.to_plan)[:3, 3]


def plan_yaws(rig: Rig, angles: Floats) -> Floats:
    """From angles about the world's Z axis."""
    return yaw_of(ahead_of(angles) @ rig.to_plan[:3, :3].T)


def world_angles(rig: Rig, yaws: Floats) -> Floats:
    return yaw_of(ahead_of(yaws) @ rotations.affine_inverse(rig.to_plan)[:3, :3].T)


def itinerary(
    goal: Any, via: list[Any], facing: Any, rig: Rig, start: Floats
) -> tuple[Destination, list[tuple[Floats, str]]]:
    """Where it ends, and the points on the way there. Those of a curve have no names, as they may be passed by.

    It may leave the scene on another frame.
    """
    stops: list[tuple[Floats, str]] = []
    for number, value in enumerate([*via, *[goal] * is_curve(goal)], 1):
        if is_curve(value):
            stops += [(point, "") for point in _along(value, rig, stops[-1][0] if stops else start)]
        elif (beside := _passing(value, rig, stops[-1][0] if stops else start)) is not None:
            stops.append((beside, ""))
        else:
            stops.append((point_of(value, rig), name_of(value, f"via point {number}")))
    other = None
    if is_curve(goal):
        point, surface, name = stops.pop()[0], None, f"the end of '{goal.name}'"
    else:
        if other := _character_of(goal):
            _go_to_meeting(other, rig, start)
        target = target_of(other or goal, rig, False)
        point, surface, name = target.point, target.surface, name_of(goal, "the goal")
    yaw = np.nan
    if isinstance(facing, float):
        yaw = float(plan_yaws(rig, np.array(facing)))
    elif facing is not None:
        yaw = float(yaw_of(target_of(facing, rig, False).point - point))
    elif surface is None and not isinstance(goal, tuple) and not is_curve(goal):
        ahead = -rotations.unit(_matrix(goal, rig.to_plan)[:3, 1])
        yaw = float(yaw_of(ahead)) if length(ahead[:2]) > 0.1 else np.nan
    if surface is None:
        return OnPoint(point, yaw, name), stops
    return Beside(surface, yaw, name, start, other and _stance_of(other, rig)), stops


def _character_of(place: Any) -> Any:
    """Return the armature that a place is, is skinned to, or has alone under it. It is None for any other place."""
    if isinstance(place, tuple):
        return None
    below = [obj for obj in (place, *place.children_recursive) if obj.type == "ARMATURE"]
    if len(below) == 1 and not obstacles.has_shape(place):
        is_alone = all(lookup.armature_of(part) == below[0] for part in obstacles.parts_of(place))
        return below[0] if is_alone else None
    return lookup.deformer(place)


def _go_to_meeting(other: Any, rig: Rig, start: Floats) -> None:
    """Go to the first frame on which another character stands still, and can have been walked up to from a point."""
    if not AnimationDetector().may_change(other):
        return
    first, size, before = bpy.context.scene.frame_current, rig.figure.skeleton.size, None
    for seconds in np.arange(0, LONGEST_CHASE, GLANCE):
        timeline.go_to(first + round(seconds / timeline.interval()))
        if (stance := _stance_of(other, rig)) is None:
            break
        is_still = before is not None and length((stance[0] - before)[:2]) < STANDING * size * GLANCE
        if is_still and length((stance[0] - start)[:2]) < PACE * size**0.5 * seconds:
            return
        before = stance[0]
    timeline.go_to(first)


def _stance_of(armature: Any, rig: Rig) -> tuple[Floats, float] | None:
    """Return where another character's pelvis is and the way that it faces, or None if it is no humanoid."""
    try:
        theirs = read_rig(armature)
    except PlanError:
        return None
    pelvis = theirs.frames(read_pose(armature))[0]
    points = theirs.to_world(np.array([pelvis[:, 3], pelvis[:, 3] - pelvis[:, 1]]))
    place, ahead = rotations.transform(rig.to_plan, points)
    return place, float(yaw_of(ahead - place))


def _passing(value: Any, rig: Rig, before: Floats) -> Floats | None:
    """Return the point at which a thing is passed on the way from another, or None for what is itself walked over."""
    size, surface = (
        rig.figure.skeleton.size,
        () if isinstance(value, tuple) else obstacles.surface_of(value, rig.to_plan),
    )
    if not len(corners := np.reshape(surface, (-1, 3))) or np.ptp(corners[:, 2]) < LOW * size:
        return None
    low, high = corners.min(axis=0), corners.max(axis=0)
    nearest = np.append(before[:2].clip(low[:2], high[:2]), low[2])
    return nearest + PASSING * size * rotations.unit((before - nearest) * (1, 1, 0))


def _matrix(obj: Any, to_plan: Floats) -> Floats:
    matrix = to_plan @ np.array(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).matrix_world, float)
    if not np.isfinite(matrix).all():
        raise lookup.bad(f"The transform of '{obj.name}' is not a number.")
    return matrix


def line_of(curve: Any, to_plan: Floats) -> tuple[Floats, bool]:
    """The points of a curve's own line, without any bevel, and whether it is closed."""
    data = curve.data.copy()
    bare = bpy.data.objects.new("", data)
    try:
        data.bevel_mode, data.bevel_depth, data.extrude, data.offset, data.dimensions = "ROUND", 0, 0, 0, "3D"
        mesh = bare.to_mesh()
        points = read(mesh.vertices, "co", 3).astype(float) if mesh else np.empty((0, 3))
        is_closed = len(data.splines) == 1 and data.splines[0].use_cyclic_u
    finally:
        bpy.data.objects.remove(bare)
        bpy.data.curves.remove(data)
    if len(points) < 2 or not np.isfinite(points).all():
        raise lookup.bad(f"The curve '{curve.name}' has no line to follow. Draw one, or choose another goal.")
    return rotations.transform(_matrix(curve, to_plan), points), is_closed


def _along(curve: Any, rig: Rig, start: Floats) -> Floats:
    """Evenly spaced points of a curve, from the end that is nearer."""
    points, is_closed = line_of(curve, rig.to_plan)
    distances = length(points - start)
    if is_closed:
        points = points[(distances.argmin() + np.arange(len(points) + 1)) % len(points)]
    elif distances[-1] < distances[0]:
        points = points[::-1]
    marks = rotations.distances_along(points)
    even = np.linspace(0, marks[-1], 2 + int(marks[-1] / (CURVE_SPACING * rig.figure.skeleton.size)))
    return np.column_stack([np.interp(even, marks, column) for column in points.T])
