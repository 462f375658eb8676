"""Turn the places that a walk is given into a destination and waypoints in the planners' space.

A *place* is an object or a point in the world. A curve object stands for its whole line.
"""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Object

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
from ..stored.lookup import ScenePlace
from . import obstacles
from .capture import target_of
from .rig import Rig, read_pose, read_rig

LOWEST_OBSTACLE = 0.3  # metres in an adult: a via object that is lower only marks a spot to walk over (tuned)
PASSING_GAP = 0.6  # metres in an adult from a via object's box to the route (tuned)
CURVE_SPACING = 0.5  # metres in an adult between the points of a curve that the route is held to (tuned)
LEAST_LEVEL = 0.1  # the horizontal length that an empty's unit -Y axis needs in order to give a facing (tuned)

# Finding the frame on which to meet a character that is the goal.
LONGEST_CHASE = 30.0  # seconds for which that character is followed (tuned)
CHASE_INTERVAL = 0.5  # seconds between samples of its position (tuned)
STANDING_SPEED = 0.15  # m/s in an adult under which it counts as standing still (tuned)
MEAN_WALKING_SPEED = 1.0  # m/s in an adult over a whole walk, with setting out and stopping (tuned)


def place(value: object, what: str) -> ScenePlace:
    """Return the scene's object or the point that a caller's value stands for, or refuse it."""
    return lookup.scene_object(value, what) if isinstance(value, str | ID) else lookup.point(value, what)


def is_curve(value: ScenePlace) -> bool:
    """Tell whether a place is a curve object."""
    return not isinstance(value, tuple) and value.type == "CURVE"


def name_of(value: ScenePlace, otherwise: str) -> str:
    """Return an object's name in quotes for a message, or `otherwise` for a point."""
    return otherwise if isinstance(value, tuple) else f"'{value.name}'"


def point_of(value: ScenePlace, rig: Rig) -> Floats:
    """Return a point, or an object's origin, in the planners' space."""
    if isinstance(value, tuple):
        return rotations.transform(rig.to_plan, np.array(value))
    return _matrix(value, rig.to_plan)[:3, 3]


def plan_yaws(rig: Rig, angles: Floats) -> Floats:
    """Return the yaws in the planners' space for some angles about the world's Z axis."""
    return yaw_of(ahead_of(angles) @ rig.to_plan[:3, :3].T)


def world_angles(rig: Rig, yaws: Floats) -> Floats:
    """Return the angles about the world's Z axis for some yaws in the planners' space."""
    return yaw_of(ahead_of(yaws) @ rotations.affine_inverse(rig.to_plan)[:3, :3].T)


def yaw_of_empty(obj: Object, rig: Rig) -> float:
    """Return the yaw of an object's -Y axis, or NaN if that points nearly up or down."""
    ahead = -rotations.unit(_matrix(obj, rig.to_plan)[:3, 1])
    return float(yaw_of(ahead)) if length(ahead[:2]) > LEAST_LEVEL else np.nan


def itinerary(
    goal: ScenePlace, via: Sequence[ScenePlace], facing: ScenePlace | float | None, rig: Rig, start: Floats
) -> tuple[Destination, list[tuple[Floats, str]]]:
    """Return the destination of a walk from the point `start`, and the waypoints on the way there.

    `facing` is an angle about the world's Z axis or a place to face at the end. Each waypoint has the name by which a
    refusal calls it, which is empty if the walk may pass it by. The scene may be left on another frame.
    """
    stops = _waypoints([*via, goal] if is_curve(goal) else via, rig, start)
    other = None
    if isinstance(goal, Object) and is_curve(goal):
        point, surface, name = stops.pop()[0], None, f"the end of '{goal.name}'"
    else:
        if other := _character_of(goal):
            _go_to_meeting(other, rig, start)
        target = target_of(other or goal, rig, align=False)
        point, surface, name = target.point, target.surface, name_of(goal, "the goal")
    yaw = np.nan  # any facing will do
    if isinstance(facing, float):
        yaw = float(plan_yaws(rig, np.array(facing)))
    elif facing is not None:
        yaw = float(yaw_of(target_of(facing, rig, align=False).point - point))
    elif surface is None and not isinstance(goal, tuple) and not is_curve(goal):
        yaw = yaw_of_empty(goal, rig)
    if surface is None:
        return OnPoint(point, yaw, name), stops
    return Beside(surface, yaw, name, start, _stance_of(other, rig) if other else None), stops


def _waypoints(via: Sequence[ScenePlace], rig: Rig, start: Floats) -> list[tuple[Floats, str]]:
    """Return the points and the names of the waypoints that lead along, past or over some places in turn."""
    stops: list[tuple[Floats, str]] = []
    for number, value in enumerate(via, 1):
        before = stops[-1][0] if stops else start
        if isinstance(value, Object) and is_curve(value):
            stops += [(point, "") for point in _points_along(value, rig, before)]
        elif (beside := _point_beside(value, rig, before)) is not None:
            stops.append((beside, ""))
        else:
            stops.append((point_of(value, rig), name_of(value, f"via point {number}")))
    return stops


def _character_of(place: ScenePlace) -> Object | None:
    """Return the armature that a place is, is skinned to, or has alone under it. It is None for any other place."""
    if isinstance(place, tuple):
        return None
    armatures = (obj for obj in (place, *place.children_recursive) if obj.type == "ARMATURE")
    below = list(dict.fromkeys(map(lookup.armature_of, armatures)))
    if len(below) == 1 and not obstacles.has_shape(place):
        is_alone = all(lookup.armature_of(part) == below[0] for part in obstacles.parts_of(place))
        return below[0] if is_alone else None
    return lookup.deformer(place)


def _go_to_meeting(other: Object, rig: Rig, start: Floats) -> None:
    """Go to the first frame on which another character stands still, and a walk from `start` can have reached it.

    If there is none, the scene stays on the current frame.
    """
    if not AnimationDetector().may_change(other):
        return
    first = bpy.context.scene.frame_current
    size = rig.humanoid.skeleton.size
    before = None
    for seconds in np.arange(0, LONGEST_CHASE, CHASE_INTERVAL):
        timeline.go_to(first + round(seconds / timeline.interval()))
        if (stance := _stance_of(other, rig)) is None:
            break
        pelvis, _ = stance
        is_still = before is not None and length((pelvis - before)[:2]) < STANDING_SPEED * size * CHASE_INTERVAL
        if is_still and length((pelvis - start)[:2]) < MEAN_WALKING_SPEED * size**0.5 * seconds:
            return
        before = pelvis
    timeline.go_to(first)


def _stance_of(armature: Object, rig: Rig) -> tuple[Floats, float] | None:
    """Return the position and the yaw of another character's pelvis in `rig`'s space, or None if it is no humanoid."""
    try:
        theirs = read_rig(armature)
    except PlanError:
        return None
    pelvis = theirs.frames(read_pose(armature))[0]
    points = theirs.to_world(np.array([pelvis[:, 3], pelvis[:, 3] - pelvis[:, 1]]))
    place, ahead = rotations.transform(rig.to_plan, points)
    return place, float(yaw_of(ahead - place))


def _point_beside(value: ScenePlace, rig: Rig, before: Floats) -> Floats | None:
    """Return the point at which a walk from `before` passes a via object, or None if the place can be walked over."""
    size = rig.humanoid.skeleton.size
    surface = () if isinstance(value, tuple) else obstacles.surface_of(value, rig.to_plan)
    if not len(corners := np.reshape(surface, (-1, 3))) or np.ptp(corners[:, 2]) < LOWEST_OBSTACLE * size:
        return None
    low, high = corners.min(axis=0), corners.max(axis=0)
    nearest = np.append(before[:2].clip(low[:2], high[:2]), low[2])
    return nearest + PASSING_GAP * size * rotations.unit((before - nearest) * (1, 1, 0))


def _matrix(obj: Object, to_plan: Floats) -> Floats:
    """Return an object's evaluated (4, 4) matrix in the planners' space, or refuse one that is not finite."""
    matrix = to_plan @ np.array(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).matrix_world, float)
    if not np.isfinite(matrix).all():
        raise lookup.bad(f"The transform of '{obj.name}' is not a number.")
    return matrix


def line_of(curve: Object, to_plan: Floats) -> tuple[Floats, bool]:
    """Return the (n, 3) points of a curve's own line in the planners' space, and whether that line is closed.

    They are read from a copy of the curve that has no bevel, extrusion or modifiers.
    """
    data: Any = curve.data.copy()
    bare = bpy.data.objects.new("", data)
    try:
        data.bevel_mode = "ROUND"
        data.bevel_depth = data.extrude = data.offset = 0
        data.dimensions = "3D"
        mesh = bare.to_mesh()
        points = read(mesh.vertices, "co", 3).astype(float) if mesh else np.empty((0, 3))
        is_closed = len(data.splines) == 1 and data.splines[0].use_cyclic_u
    finally:
        bpy.data.objects.remove(bare)
        bpy.data.curves.remove(data)
    if len(points) < 2 or not np.isfinite(points).all():
        raise lookup.bad(f"The curve '{curve.name}' has no line to follow. Draw one, or choose another goal.")
    return rotations.transform(_matrix(curve, to_plan), points), is_closed


def _points_along(curve: Object, rig: Rig, start: Floats) -> Floats:
    """Return evenly spaced points of a curve, from the end that is nearer to `start`.

    A closed curve is followed once round, from its nearest point.
    """
    points, is_closed = line_of(curve, rig.to_plan)
    distances = length(points - start)
    if is_closed:
        points = points[(distances.argmin() + np.arange(len(points) + 1)) % len(points)]
    elif distances[-1] < distances[0]:
        points = points[::-1]
    marks = rotations.distances_along(points)
    even = np.linspace(0, marks[-1], 2 + int(marks[-1] / (CURVE_SPACING * rig.humanoid.skeleton.size)))
    return np.column_stack([np.interp(even, marks, column) for column in points.T])
