"""Tell what the user has given an object from what Waypose's takes have added to it.

A step of the shot is out of date when the user changes the scene, but not when other steps are planned. So
`fingerprint.py` looks through the takes, at the keys and the transforms that lie under them.
"""

from typing import Any

import bpy
import numpy as np
from bpy.types import FCurve, Object
from mathutils import Euler, Matrix, Quaternion

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import curves, timeline, transforms
from ..animation.timeline import TRANSFORM
from ..stored import holds, keyed_steps, records
from ..stored.motion_records import Rows

DISPLACED = 1e-4  # in the channel's unit: a value that is further than this from its curve was changed by hand (tuned)
STALE = 1e-7  # in the channel's unit: a value this near to one of its keys is left over from another frame
TAKEN_BACK = 0.5  # metres from which a move of a prop toward its start is no nudge, but chooses a new start (tuned)


def displacement(obj: Object, frame: float | None = None) -> dict[str, list[float]]:
    """Return the transform properties that the user has changed by hand and not keyed, with their values at the start.

    That is only told for an object whose take moves it. Once its motion has begun, it is only told for a prop that is
    picked up, whose start changes by as much as it has been changed now. `frame` is that on which its keys last
    played, if that is not the current one.
    """
    frame = bpy.context.scene.frame_current_final if frame is None else frame
    take = records.active(obj)
    record = records.record_of(take) if take else None
    if not record or records.OBJECT not in record.pose or not record.motions or holds.carrier_of(obj):
        return {}
    own = [curve for curve in curves.active_curves(obj) if curve.data_path in TRANSFORM and curves.is_live(curve)]
    changed = [c for c in own if abs(c.evaluate(frame) - getattr(obj, c.data_path)[c.array_index]) > DISPLACED]
    if frame <= (start := record.motions[0].start):
        return {curve.data_path: list(getattr(obj, curve.data_path)) for curve in changed}
    if all(motion.token is None for motion in record.motions):
        return {}
    playing, moments = transforms.live_curves(obj), np.array([start, frame], float)
    return {
        name: _changed_start(obj, name, *transforms.channel_values(obj, name, playing, moments)).tolist()
        for name in {curve.data_path for curve in changed if not _is_stale(obj, curve)}
    }


def _is_stale(obj: Object, curve: FCurve) -> bool:
    """Tell whether a channel has the value of one of its keys, as it does until Blender plays a change of frame."""
    values = timeline.read(curve.keyframe_points, "co", 2)[:, 1]
    return bool(np.abs(values - getattr(obj, curve.data_path)[curve.array_index]).min() < STALE)


def _changed_start(obj: Object, name: str, start: Floats, keyed: Floats) -> Floats:
    """Return a transform property's value at the `start`, changed as its present value is from the `keyed` one."""
    now = np.array(getattr(obj, name), float)
    if name == "location":
        moved = np.linalg.norm(now - keyed)
        is_taken_back = moved > TAKEN_BACK / timeline.unit() and np.linalg.norm(now - start) < moved
        return now if is_taken_back else start + now - keyed
    if name == "scale":
        return start * np.divide(now, keyed, out=np.ones(3), where=keyed != 0)
    if name != transforms.rotation_property(obj.rotation_mode):
        return now
    turns = transforms.to_matrices(obj.rotation_mode, np.array([now, keyed, start]))
    turned = rotations.to_quaternion((turns[0] @ turns[1].T @ turns[2])[None])
    return transforms.from_quaternions(obj.rotation_mode, turned, start)[0]


def replaced_pose(obj: Object) -> dict[str, dict[str, list[float]]]:
    """Return the values that an object's takes have replaced, by bone and by transform property.

    The object's own are under `records.OBJECT`. Where several takes have a bone, the lowest one's values count.
    """
    pose = records.record_of(take).pose if (take := records.active(obj)) else {}
    for pushed in filter(None, (strip.action for _, strip in records.pushed(obj)[::-1])):
        pose |= records.record_of(pushed).pose
    if own := pose.get(records.OBJECT):
        keyed = {curve.data_path for curve in curves.all_curves(obj)}
        pose[records.OBJECT] = {name: own[name] for name in own if name in keyed} | displacement(obj)
    return pose


def add_keyed_in_take(obj: Object, pose: dict[str, dict[str, list[float]]]) -> None:
    """Add to a replaced pose the properties that only the user has keyed in the take.

    Each gets a value that is the same on every frame: its first key for the object, and the rest value for a bone.
    """
    for curve in curves.active_curves(obj) if records.active(obj) else ():
        path, _, name = curve.data_path.rpartition(".")
        if name not in TRANSFORM or not curve.keyframe_points:
            continue
        if not path:
            own = [c for c in curves.active_curves(obj) if c.data_path == name and c.keyframe_points]
            firsts = {c.array_index: c.keyframe_points[0].co.y for c in own}
            values = [firsts.get(index, value) for index, value in enumerate(getattr(obj, name))]
            pose.setdefault(records.OBJECT, {}).setdefault(name, values)
        elif path.startswith('pose.bones["'):
            bone = bpy.utils.unescape_identifier(path.removeprefix('pose.bones["').removesuffix('"]'))
            pose.setdefault(bone, {}).setdefault(name, list(timeline.REST[name]))


def curves_of(obj: Object) -> list[FCurve]:
    """Return the user's curves of an object: those that play outside takes, and those that its takes have replaced."""
    strips = curves.playing_strips(obj)
    takes = [take for take in (records.active(obj), *(s.action for s in strips)) if take and records.is_take(take)]
    if lifted := records.liftable(obj):  # layers above the take are not planned on
        strips = strips[: strips.index(lifted[1]) + 1]
    found = [] if records.active(obj) or lifted else list(curves.active_curves(obj))
    for take in takes:
        original = take.get(records.ORIGINAL)
        bag = original and curves.bag_of(original, original.slots.get(records.record_of(take).slot))
        found += bag.fcurves if bag else ()
    return found + list(curves.strip_curves([strip for strip in strips if strip.action not in takes]))


def scripted_moves(obj: Object) -> list[Rows | None]:
    """Return the courses of those moves of an object and its ancestors that are no steps of the shot."""
    own = [motion.course for motion in keyed_steps.motions_outside_steps(obj) if motion.kind == records.MOVE]
    return own + (scripted_moves(obj.parent) if obj.parent else [])


def scripted_courses(obj: Object) -> list[Rows | None]:
    """Return the courses of what scripts have planned for a character or an object, outside the shot."""
    return [motion.course for motion in keyed_steps.motions_outside_steps(obj)] if obj.pose else scripted_moves(obj)


def undoing_takes(obj: Object) -> Floats:
    """Return the (4, 4) move in the world that undoes what takes do to an object and its ancestors on this frame."""
    above = undoing_takes(obj.parent) if obj.parent else np.eye(4)
    if not holds.keyed(obj):
        return above
    own = {name: getattr(obj, name) for name in TRANSFORM} | replaced_pose(obj).get(records.OBJECT, {})
    if obj.rotation_mode == "AXIS_ANGLE":
        turn: Any = Quaternion(own["rotation_axis_angle"][1:], own["rotation_axis_angle"][0])
    elif obj.rotation_mode == "QUATERNION":
        turn = Quaternion(own["rotation_quaternion"]).normalized()
    else:
        turn = Euler(own["rotation_euler"], obj.rotation_mode)
    outer = obj.parent.matrix_world @ obj.matrix_parent_inverse if obj.parent else Matrix()
    resting = np.array(outer @ Matrix.LocRotScale(own["location"], turn, own["scale"]))
    return above @ resting @ np.linalg.pinv(np.array(obj.matrix_world))
