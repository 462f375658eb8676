"""Tell whether the scene round a step has changed, without going to any other frame.

An object's *stamp* is a checksum of what the user has given it: its place, keys and shape. Its name, the current
frame and the keys of our own takes have no part in it.
"""

import zlib
from functools import cached_property
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix, Quaternion

from ...planners.arrays import Floats
from ...planners.geometry.world import placed_bounds
from .. import curves, holds, lookup, obstacles, records, settings, timeline
from ..crowd.roster import OURS
from ..meshes import mesh_of, triangle_count
from ..movers import Restlessness
from ..timeline import TRANSFORM
from . import keyed
from .keyed import Keyed

MARGIN, HEIGHT = 0.3, 1.2  # metres in an adult: round the body, and above and below the hips
EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])
DELTAS = ("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale")


def checksum(*parts: Any) -> int:
    return zlib.crc32(repr(parts).encode())


def displacement(obj: Any) -> dict[str, list[float]]:
    """The channels that were changed by hand and not keyed, of an object that our take does not yet move."""
    take, scene = records.active(obj), bpy.context.scene
    record = records.record_of(take) if take else None
    if not record or records.OBJECT not in record.pose or not record.motions:
        return {}
    if scene.frame_current_final > record.motions[0]["start"] or holds.carrier_of(obj):
        return {}
    own = [curve for curve in curves.active_curves(obj) if curve.data_path in TRANSFORM]
    changed = {
        curve.data_path
        for curve in own
        if abs(curve.evaluate(scene.frame_current_final) - getattr(obj, curve.data_path)[curve.array_index]) > 1e-4
    }
    return {name: list(getattr(obj, name)) for name in changed}


def _rest(obj: Any) -> dict[str, dict[str, Any]]:
    """By bone, what our keys have replaced."""
    pose = records.record_of(take).pose if (take := records.active(obj)) else {}
    for _, strip in records.pushed(obj)[::-1]:
        pose |= records.record_of(strip.action).pose
    if own := pose.get(records.OBJECT):
        ours = {curve.data_path for curve in curves.all_curves(obj)}
        pose[records.OBJECT] = {name: own[name] for name in own if name in ours} | displacement(obj)
    return pose


def _users_curves(obj: Any) -> list[Any]:
    strips = curves.playing_strips(obj)
    takes = [take for take in (records.active(obj), *(s.action for s in strips)) if take and records.RECORD in take]
    found = [] if records.active(obj) else list(curves.active_curves(obj))
    for take in takes:
        original = take.get(records.ORIGINAL)
        bag = original and curves.bag_of(original, original.slots.get(records.record_of(take).slot))
        found += bag.fcurves if bag else ()
    return found + list(curves.strip_curves([strip for strip in strips if strip.action not in takes]))


def _moves_by_script(obj: Any) -> list[Any]:
    """The courses of those moves of an object and its parents that are no steps of the shot."""
    own = [motion["course"] for motion in keyed.loose(obj) if motion["kind"] == records.MOVE]
    return own + (_moves_by_script(obj.parent) if obj.parent else [])


def _numbers(values: Any) -> list[float]:
    return [round(value, 4) + 0.0 for value in values]


class Survey:
    """The scene as it is now. What it has read, it keeps."""

    def __init__(self) -> None:
        self._restlessness, self._stamps = Restlessness(), dict[Any, int]()

    def stamp(self, obj: Any) -> int:
        if obj not in self._stamps:
            self._stamps[obj] = 0  # ends a cycle
            rest, keys = _rest(obj), _users_curves(obj)
            drivers = obj.animation_data.drivers if obj.animation_data else ()
            animated = {curve.data_path for curve in (*keys, *drivers)}
            own = rest.get(records.OBJECT, {})
            parts: list[Any] = [
                _numbers(own.get(name, getattr(obj, name))) for name in (*TRANSFORM, *DELTAS) if name not in animated
            ]
            parts += [zlib.crc32(timeline.read(curve.keyframe_points, "co", 2).tobytes()) for curve in keys]
            leaders = [obj.parent, *(getattr(c, "target", None) for c in obj.constraints if c.name != holds.CARRIER)]
            parts += [self.stamp(leader) for leader in leaders if leader]
            parts += [_numbers(row) for row in obj.matrix_parent_inverse] if obj.parent else []
            for bone in obj.pose.bones if obj.pose and not animated else ():
                parts += [_numbers(rest.get(bone.name, {}).get(name, getattr(bone, name))) for name in TRANSFORM]
            self._stamps[obj] = checksum(parts, self._shape(obj), settings.of(obj).mass, settings.of(obj).upright)
        return self._stamps[obj]

    def nearby(self, performer: Any, step: Keyed, excluded: list[Any]) -> dict[str, str]:
        """The obstacles near a step's course: their names by their stamps."""
        owners, boxes, course = *self._boxes, np.array(step.course)
        margin = np.array([*[step.girth + MARGIN * step.size] * 2, HEIGHT * step.size])
        boxes = boxes.copy()
        for row, moves in self._moves(course[:, 0]).items():
            swept = placed_bounds(np.broadcast_to(boxes[row], (len(moves), 2, 3)), moves)
            boxes[row] = swept[:, 0].min(axis=0), swept[:, 1].max(axis=0)
        lows, highs = course[:, 1:] - margin, course[:, 1:] + margin
        rows = np.flatnonzero(((boxes[:, 0] <= highs.max(axis=0)) & (boxes[:, 1] >= lows.min(axis=0))).all(axis=1))
        is_near = ((boxes[rows, None, 0] <= highs) & (boxes[rows, None, 1] >= lows)).all(axis=2).any(axis=1)
        near = [obj for obj in (owners[row] for row in rows[is_near]) if obj != performer and obj not in excluded]
        return {self.as_obstacle(obj): obj.name for obj in near}

    def as_obstacle(self, obj: Any) -> str:
        """Its stamp, with its instances and what scripts have planned for it. Empty if it is no obstacle."""
        if obj not in self._shown:
            return ""
        others = [motion.get("course") for motion in keyed.loose(obj)] if obj.pose else _moves_by_script(obj)
        return str(checksum(self.stamp(obj), others, self._shown[obj][1]))

    def _shape(self, obj: Any) -> Any:
        if obj.type not in obstacles.GEOMETRY or self._restlessness.may_deform(obj) or lookup.deformer(obj):
            return obj.type
        if obj.type in ("CURVES", "POINTCLOUD"):
            return [_numbers(corner) for corner in obj.bound_box]
        with mesh_of(obj.evaluated_get(bpy.context.evaluated_depsgraph_get())) as mesh:
            return mesh and zlib.crc32(timeline.read(mesh.vertices, "co", 3).tobytes())

    @cached_property
    def _shown(self) -> dict[Any, tuple[Floats, int]]:
        """Each obstacle's box in the world, and a checksum of its instances. A rigged one counts as its armature.

        Crowds are left out, since it is they who give way.
        """
        collection = settings.of(bpy.context.scene).obstacles
        selection = obstacles.Selection(collection and set(collection.all_objects), ())
        pieces: dict[Any, list[Any]] = {}
        for owner, item in obstacles.shown(lambda obj: selection.admits(obj) and OURS not in obj):
            with mesh_of(item.object) as data:
                has_faces = bool(triangle_count(data))
            if has_faces:
                part = obstacles.bounds(item), item.matrix_world.copy(), item.is_instance
                pieces.setdefault(owner, []).append(part)
        found: dict[Any, tuple[Floats, int]] = {}
        for owner, parts in pieces.items():
            if armature := lookup.armature_of(owner):
                found[armature] = found.get(armature) or (self._round_rig(armature), 0)
                continue
            bounds, matrices, are_instances = map(np.array, zip(*parts, strict=True))
            matrices = self._back_to_rest(owner) @ matrices
            boxes, is_steady = placed_bounds(bounds, matrices), not self._is_restless(owner)
            box = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
            is_known = (is_steady or self._restlessness.is_simply_keyed(owner)) and not _moves_by_script(owner)
            instances = (matrices[are_instances].round(3) + 0.0).tobytes() if is_steady else b""
            found[owner] = box if is_known else EVERYWHERE, zlib.crc32(instances)
        return found

    @cached_property
    def _boxes(self) -> tuple[list[Any], Floats]:
        return list(self._shown), np.array([box for box, _ in self._shown.values()]).reshape(-1, 2, 3)

    @cached_property
    def _movers(self) -> dict[int, tuple[Any, Floats]]:
        """By row: those whose box goes along a known path, and what undoes their present place."""
        rows = ((row, obj) for row, (obj, (box, _)) in enumerate(self._shown.items()) if box is not EVERYWHERE)
        return {row: (obj, np.linalg.pinv(np.array(obj.matrix_world))) for row, obj in rows if self._is_restless(obj)}

    def _moves(self, frames: Floats) -> dict[int, Floats]:
        return {row: self._restlessness.path_of(obj, frames) @ undo for row, (obj, undo) in self._movers.items()}

    def _is_restless(self, obj: Any) -> bool:
        """Our own takes aside."""
        if not self._restlessness.may_change(obj):
            return False
        if obj.pose or holds.keyed(obj):
            is_led = any(constraint.name != holds.CARRIER for constraint in obj.constraints) or obj.rigid_body
            moves = bool(_users_curves(obj) or (is_led and not obj.pose))
        else:
            moves = self._restlessness.changes_by_itself(obj)
        return moves or bool(obj.parent and self._is_restless(obj.parent))

    def _back_to_rest(self, obj: Any) -> Floats:
        """The move in the world that undoes what our takes do to an object now."""
        above = self._back_to_rest(obj.parent) if obj.parent else np.eye(4)
        if not holds.keyed(obj):
            return above
        own = {name: getattr(obj, name) for name in TRANSFORM} | _rest(obj).get(records.OBJECT, {})
        if obj.rotation_mode == "AXIS_ANGLE":
            turn: Any = Quaternion(own["rotation_axis_angle"][1:], own["rotation_axis_angle"][0])
        elif obj.rotation_mode == "QUATERNION":
            turn = Quaternion(own["rotation_quaternion"]).normalized()
        else:
            turn = Euler(own["rotation_euler"], obj.rotation_mode)
        outer = obj.parent.matrix_world @ obj.matrix_parent_inverse if obj.parent else Matrix()
        resting = np.array(outer @ Matrix.LocRotScale(own["location"], turn, own["scale"]))
        return above @ resting @ np.linalg.pinv(np.array(obj.matrix_world))

    def _round_rig(self, armature: Any) -> Floats:
        if self._is_restless(armature) or keyed.loose(armature) or not armature.data.bones:
            return EVERYWHERE
        joints = timeline.read(armature.data.bones, "head_local", 3).astype(float)
        matrix = self._back_to_rest(armature) @ np.array(armature.matrix_world)
        box = placed_bounds(np.array([[joints.min(axis=0), joints.max(axis=0)]]), matrix[None])[0]
        return box + np.array([[-1], [1]]) * MARGIN / timeline.unit()
