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
from ...planners.geometry.world import transformed_bounds
from ..animation import curves, timeline
from ..animation.movers import AnimationDetector
from ..animation.timeline import TRANSFORM
from ..stored import holds, keyed_steps, lookup, records, settings
from ..stored.keyed_steps import KeyedStep
from ..stored.roster import OURS
from . import obstacles, solids
from .meshes import MeshReader, mesh_of, triangle_count
from .visibility import Visibility

MARGIN, HEIGHT = 0.3, 1.2  # metres in an adult: round the body, and above and below the hips
EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])
DELTAS = ("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale")
FORMAT = "2:"  # begins the stamp of an obstacle. Those of Waypose 0.1 have none, and stand for what the viewport showed

_meshes = MeshReader()
_concealed: dict[Any, dict[str, tuple[Floats, int | None]]] = {}  # by the places of the objects last revealed


def checksum(*parts: Any) -> int:
    return zlib.crc32(repr(parts).encode())


def displacement(obj: Any) -> dict[str, list[float]]:
    """The channels that were changed by hand and not keyed, of an object that our take does not yet move."""
    take, scene = records.active(obj), bpy.context.scene
    record = records.record_of(take) if take else None
    if not record or records.OBJECT not in record.pose or not record.motions:
        return {}
    if scene.frame_current_final > record.motions[0].start or holds.carrier_of(obj):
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
    for pushed in filter(None, (strip.action for _, strip in records.pushed(obj)[::-1])):
        pose |= records.record_of(pushed).pose
    if own := pose.get(records.OBJECT):
        ours = {curve.data_path for curve in curves.all_curves(obj)}
        pose[records.OBJECT] = {name: own[name] for name in own if name in ours} | displacement(obj)
    return pose


def _add_keyed_in_take(obj: Any, rest: dict[str, dict[str, Any]]) -> None:
    """Give the channels that only the user has keyed in our take a value that is the same on every frame."""
    for curve in curves.active_curves(obj) if records.active(obj) else ():
        path, _, name = curve.data_path.rpartition(".")
        if name not in TRANSFORM or not curve.keyframe_points:
            continue
        if not path:
            own = [c for c in curves.active_curves(obj) if c.data_path == name and c.keyframe_points]
            firsts = {c.array_index: c.keyframe_points[0].co.y for c in own}
            values = [firsts.get(index, value) for index, value in enumerate(getattr(obj, name))]
            rest.setdefault(records.OBJECT, {}).setdefault(name, values)
        elif path.startswith('pose.bones["'):
            bone = bpy.utils.unescape_identifier(path.removeprefix('pose.bones["').removesuffix('"]'))
            rest.setdefault(bone, {}).setdefault(name, timeline.REST[name])


def _users_curves(obj: Any) -> list[Any]:
    strips = curves.playing_strips(obj)
    takes = [take for take in (records.active(obj), *(s.action for s in strips)) if take and records.is_take(take)]
    found = [] if records.active(obj) else list(curves.active_curves(obj))
    for take in takes:
        original = take.get(records.ORIGINAL)
        bag = original and curves.bag_of(original, original.slots.get(records.record_of(take).slot))
        found += bag.fcurves if bag else ()
    return found + list(curves.strip_curves([strip for strip in strips if strip.action not in takes]))


def _moves_by_script(obj: Any) -> list[Any]:
    """The courses of those moves of an object and its parents that are no steps of the shot."""
    own = [motion.course for motion in keyed_steps.loose(obj) if motion.kind == records.MOVE]
    return own + (_moves_by_script(obj.parent) if obj.parent else [])


def _scripted(obj: Any) -> list[Any]:
    """Return the courses of what scripts have planned for a character or an object."""
    return [motion.course for motion in keyed_steps.loose(obj)] if obj.pose else _moves_by_script(obj)


def _numbers(values: Any) -> list[float]:
    return [round(value, 4) + 0.0 for value in values]


class SceneFingerprint:
    """The scene as it is now. What it has read, it keeps.

    Revealing what the viewport hides makes Blender evaluate it, which may be slow. So a survey that `is_quick` takes
    the shapes of such objects from the last survey, unless they have moved.
    """

    def __init__(self, is_quick: bool = False) -> None:
        self._restlessness, self._is_quick = AnimationDetector(), is_quick
        self._stamps: dict[Any, int] = {}
        self._solids: dict[Any, int | None] = {}  # a checksum of what is solid in each, or None if nothing is
        _meshes.begin()

    def stamp(self, obj: Any) -> int:
        if obj not in self._stamps:
            self._stamps[obj] = 0  # ends a cycle
            self._stamps[obj] = checksum(
                self._placing(obj), self._shape(obj), settings.of(obj).mass, settings.of(obj).upright
            )
        return self._stamps[obj]

    def _placing(self, obj: Any) -> list[Any]:
        """Return all that decides where an object and its bones are."""
        rest, keys = _rest(obj), _users_curves(obj)
        _add_keyed_in_take(obj, rest)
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
        return parts

    def nearby(self, performer: Any, step: KeyedStep, excluded: list[Any]) -> dict[str, str]:
        """The obstacles near a step's course: their names by their stamps."""
        owners, boxes, course = *self._boxes, np.array(step.course)
        margin = np.array([*[step.girth + MARGIN * step.size] * 2, HEIGHT * step.size])
        boxes = boxes.copy()
        for row, moves in self._moves(course[:, 0]).items():
            swept = transformed_bounds(np.broadcast_to(boxes[row], (len(moves), 2, 3)), moves)
            boxes[row] = swept[:, 0].min(axis=0), swept[:, 1].max(axis=0)
        lows, highs = course[:, 1:] - margin, course[:, 1:] + margin
        rows = np.flatnonzero(((boxes[:, 0] <= highs.max(axis=0)) & (boxes[:, 1] >= lows.min(axis=0))).all(axis=1))
        is_near = ((boxes[rows, None, 0] <= highs) & (boxes[rows, None, 1] >= lows)).all(axis=2).any(axis=1)
        near = [obj for obj in (owners[row] for row in rows[is_near]) if obj != performer and obj not in excluded]
        self._read_solids(near)
        near = [obj for obj in near if self._solids[obj] is not None]
        noted = step.basis.nearby if step.motions[0].basis else {}
        if noted and not any(stamp.startswith(FORMAT) for stamp in noted):
            return self._as_first_noted(near, noted)
        return {self.as_obstacle(obj): obj.name for obj in near}

    def as_obstacle(self, obj: Any) -> str:
        """Its place, its solid shape and what scripts have planned for it. Empty if it is no obstacle."""
        if obj not in self._shown:
            return ""
        self._read_solids([obj])
        if self._solids[obj] is None:
            return ""
        return f"{FORMAT}{checksum(self._placing(obj), _scripted(obj), self._solids[obj])}"

    def _as_first_noted(self, near: list[Any], noted: dict[str, str]) -> dict[str, str]:
        """Stamp the obstacles of a step that Waypose 0.1 planned as it did, so that the step keeps its state."""
        named = filter(None, map(bpy.context.scene.objects.get, noted.values()))
        objects = [obj for obj in near if obj.pose or obj.visible_get()]
        objects += [obj for obj in named if obj in self._shown or (self._selection.admits(obj) and obj.visible_get())]
        instances: dict[Any, list[Any]] = {obj: [] for obj in objects}
        for item in bpy.context.evaluated_depsgraph_get().object_instances:
            is_mesh = item.is_instance and item.object.type == "MESH" and item.show_self
            if is_mesh and item.parent.original in instances and triangle_count(item.object.data):
                instances[item.parent.original].append(item.matrix_world.copy())
        found = {}
        for obj, placed in instances.items():
            matrices = self._back_to_rest(obj) @ np.array(placed) if placed and not self._is_restless(obj) else ()
            places = zlib.crc32((np.round(matrices, 3) + 0.0).tobytes())
            found[str(checksum(self.stamp(obj), _scripted(obj), places))] = obj.name
        return found

    def _read_solids(self, objects: list[Any]) -> None:
        """Sum up the solid shapes of some objects. The other obstacles have a say in what is ground cover."""
        if not (unread := {obj for obj in objects if obj not in self._solids}):
            return
        among = [obj for obj in self._objects if obj in unread or obj not in self._hidden]
        reader = solids.SolidReader(self._visibility, _meshes)
        found = reader.read(among, timeline.to_metres(), unread.__contains__)
        self._solids |= dict.fromkeys(unread & reader.immaterial)
        for obj in unread - reader.immaterial:
            pieces, is_restless = found.get(obj, []), self._is_restless(obj)
            if self._restlessness.may_deform(obj) or (is_restless and not self._restlessness.is_simply_keyed(obj)):
                # Its shape on this frame may be another than on the next.
                is_known = obj.type == "MESH" and not obj.is_instancer and not self._restlessness.may_deform(obj)
                self._solids[obj] = checksum([piece.mesh.checksum for piece in pieces if is_known])
                continue
            inward = np.linalg.pinv(timeline.to_metres() @ np.array(obj.matrix_world))
            places = [] if is_restless else [inward @ piece.matrix for piece in pieces]
            layout = zlib.crc32((np.round(places, 3) + 0.0).tobytes())
            self._solids[obj] = checksum([piece.mesh.checksum for piece in pieces], layout) if pieces else None

    def _shape(self, obj: Any) -> Any:
        if obj.type not in obstacles.GEOMETRY or self._restlessness.may_deform(obj) or lookup.deformer(obj):
            return obj.type
        if obj.type in ("CURVES", "POINTCLOUD"):
            return [_numbers(corner) for corner in obj.bound_box]
        with mesh_of(obj.evaluated_get(bpy.context.evaluated_depsgraph_get())) as mesh:
            return mesh and zlib.crc32(timeline.read(mesh.vertices, "co", 3).tobytes())

    @cached_property
    def _selection(self) -> obstacles.ObstacleSelection:
        collection = settings.of(bpy.context.scene).obstacles
        return obstacles.ObstacleSelection(collection and set(collection.all_objects), ())

    @cached_property
    def _visibility(self) -> Visibility:
        return Visibility(self._selection.only or (), on_any_frame=True)

    @cached_property
    def _objects(self) -> list[Any]:
        """Those that may be obstacles. Crowds are left out, since it is they who give way."""
        objects: Any = bpy.context.scene.objects
        shaped = (obj for obj in objects if obstacles.has_shape(obj) and OURS not in obj)
        return [obj for obj in shaped if self._selection.admits(obj) and self._visibility.is_seen(obj)]

    @cached_property
    def _hidden(self) -> dict[Any, None]:
        """Those of them that must be revealed to be read."""
        unrigged = (obj for obj in self._objects if not lookup.armature_of(obj))
        return dict.fromkeys(filter(self._visibility.is_concealed, unrigged))

    @cached_property
    def _shown(self) -> dict[Any, Floats]:
        """Each obstacle's box in the world. A rigged one counts as its armature."""
        rigs = {obj: lookup.armature_of(obj) for obj in self._objects}
        found = {armature: self._round_rig(armature) for armature in dict.fromkeys(rigs.values()) if armature}
        self._solids |= dict.fromkeys(found, 0)
        found |= self._boxes_of([obj for obj in rigs if not rigs[obj] and obj not in self._hidden])
        places = tuple((obj.name_full, checksum(self._placing(obj))) for obj in self._hidden)
        if not self._is_quick or places not in _concealed:
            with self._visibility.revealed(self._hidden):
                boxes = self._boxes_of(list(self._hidden))
                self._read_solids(list(boxes))
            _concealed.clear()
            _concealed[places] = {obj.name_full: (box, self._solids[obj]) for obj, box in boxes.items()}
        for obj in self._hidden:
            if obj.name_full in _concealed[places]:
                found[obj], self._solids[obj] = _concealed[places][obj.name_full]
        return found

    def _boxes_of(self, objects: list[Any]) -> dict[Any, Floats]:
        pieces: dict[Any, list[Any]] = {}
        known: dict[int, Floats | None] = {}  # the bounds of each mesh that has faces
        for item in solids.shown(objects, self._visibility):
            if (key := item.evaluated.data.as_pointer()) not in known:
                with mesh_of(item.evaluated) as data:
                    known[key] = solids.bounds(item.evaluated) if triangle_count(data) else None
            if known[key] is not None:
                pieces.setdefault(item.owner, []).append((known[key], item.matrix.copy()))
        found = {}
        for owner, parts in pieces.items():
            bounds, matrices = np.array([part[0] for part in parts]), solids.stacked(part[1] for part in parts)
            boxes = transformed_bounds(bounds, self._back_to_rest(owner) @ matrices)
            is_known = not self._is_restless(owner) or self._restlessness.is_simply_keyed(owner)
            box = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
            found[owner] = box if is_known and not _moves_by_script(owner) else EVERYWHERE
        return found

    @cached_property
    def _boxes(self) -> tuple[list[Any], Floats]:
        return list(self._shown), np.array(list(self._shown.values())).reshape(-1, 2, 3)

    @cached_property
    def _movers(self) -> dict[int, tuple[Any, Floats]]:
        """By row: those whose box goes along a known path, and what undoes their present place."""
        rows = ((row, obj) for row, (obj, box) in enumerate(self._shown.items()) if box is not EVERYWHERE)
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
        if self._is_restless(armature) or keyed_steps.loose(armature) or not armature.data.bones:
            return EVERYWHERE
        joints = timeline.read(armature.data.bones, "head_local", 3).astype(float)
        matrix = self._back_to_rest(armature) @ np.array(armature.matrix_world)
        box = transformed_bounds(np.array([[joints.min(axis=0), joints.max(axis=0)]]), matrix[None])[0]
        return box + np.array([[-1], [1]]) * MARGIN / timeline.unit()
