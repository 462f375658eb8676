"""Tell whether the scene round a step has changed, without going to any other frame.

An object's checksum covers what the user has given it: its transform, keys and shape. Its name, the current frame and
the keys of Waypose's takes have no part in it. Checksums are stored with each step, so any change to what goes into
one, or to its order or `repr`, would put the steps of existing files out of date.
"""

import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...planners.arrays import Floats
from ...planners.geometry.world import transformed_bounds
from ..animation import curves, timeline
from ..animation.movers import AnimationDetector
from ..animation.timeline import TRANSFORM
from ..stored import holds, keyed_steps, lookup, records, settings
from ..stored.keyed_steps import KeyedStep
from ..stored.roster import MADE_BY_CROWD
from . import authored, obstacles, solids
from .meshes import MeshReader, mesh_of, triangle_count
from .visibility import Visibility

MARGIN = 0.3  # metres in an adult beyond the body's girth, within which an obstacle is near a step (tuned)
HEIGHT = 1.2  # metres in an adult above and below the hips, within which it is near (tuned)
EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])  # the box of an obstacle whose place cannot be told
DELTAS = ("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale")
# This begins the checksum of an obstacle. Those of Waypose 0.1 lack it, and stand for what the viewport showed.
FORMAT = "2:"

_meshes = MeshReader()
# The box and the solid's checksum of each hidden obstacle, by its name, from the last time that they were revealed.
# The one key has the names of those obstacles and the checksums of their placements.
_last_revealed: dict[tuple[tuple[str, int], ...], dict[str, tuple[Floats, int | None]]] = {}


def checksum(*parts: object) -> int:
    """Return a checksum of the `repr` of some values, which is the same in every run for plain numbers and texts."""
    return zlib.crc32(repr(parts).encode())


def _rounded(values: Any) -> list[float]:
    """Return some numbers to four decimal places, with no negative zero."""
    return [round(value, 4) + 0.0 for value in values]


def _followed(obj: Object) -> list[Object]:
    """Return an object's parent and the targets of its constraints."""
    targets = (getattr(one, "target", None) for one in obj.constraints if not holds.is_ours(one))
    return [other for other in (obj.parent, *targets) if other]


def _with_followed(obj: Object) -> list[Object]:
    """Return an object and all that it follows, however indirectly."""
    found = [obj]
    for own in found:
        found += [other for other in _followed(own) if other not in found]
    return found


class SceneFingerprint:
    """The checksums of the scene's objects as they are now. They are cached, so make a new one after any edit.

    Revealing what the viewport hides makes Blender evaluate it, which may be slow. So a fingerprint that `is_quick`
    takes the shapes of such objects from an earlier one, unless they have moved.
    """

    def __init__(self, is_quick: bool = False) -> None:
        self._detector = AnimationDetector()
        self._is_quick = is_quick
        self._checksums: dict[Object, int] = {}
        self._solid_checksums: dict[Object, int | None] = {}  # None for an object in which nothing is solid
        _meshes.begin()

    def checksum_of(self, obj: Object) -> int:
        """Return the checksum of an object that a step names: of its placement, shape, mass and Keep Upright."""
        if obj not in self._checksums:
            self._checksums[obj] = 0  # ends the recursion if parents and constraints form a cycle
            placement, shape = self._placement(obj), self._shape(obj)
            self._checksums[obj] = checksum(placement, shape, settings.of(obj).mass, settings.of(obj).upright)
        return self._checksums[obj]

    def easing(self, objects: Iterable[Object]) -> dict[str, tuple[int, str]]:
        """Return how the keyed ones of some objects move between their keys, which their other checksums leave out.

        Each entry has a checksum of the handles and the interpolation, and the object's name. It is filed under the
        checksum of the object's placement, which outlasts a renaming.
        """
        found = {}
        for obj in objects:
            keyed = [curve for own in _with_followed(obj) for curve in authored.curves_of(own)]
            if shapes := [(c.mute, c.extrapolation, zlib.crc32(curves.read_keys(c).round(3).tobytes())) for c in keyed]:
                found[str(checksum(self._placement(obj)))] = checksum(shapes), obj.name
        return found

    def _placement(self, obj: Object) -> list[object]:
        """Return all that decides where an object and its bones are."""
        replaced, users_curves = authored.replaced_pose(obj), authored.curves_of(obj)
        authored.add_keyed_in_take(obj, replaced)
        drivers = obj.animation_data.drivers if obj.animation_data else ()
        animated = {curve.data_path for curve in (*users_curves, *drivers)}
        own = replaced.get(records.OBJECT, {})
        parts: list[object] = [
            _rounded(own.get(name, getattr(obj, name))) for name in (*TRANSFORM, *DELTAS) if name not in animated
        ]
        parts += [zlib.crc32(timeline.read(curve.keyframe_points, "co", 2).tobytes()) for curve in users_curves]
        parts += [self.checksum_of(other) for other in _followed(obj)]
        parts += [_rounded(row) for row in obj.matrix_parent_inverse[:]] if obj.parent else []
        for bone in obj.pose.bones if obj.pose and not animated else ():
            parts += [_rounded(replaced.get(bone.name, {}).get(name, getattr(bone, name))) for name in TRANSFORM]
        return parts

    def nearby(self, performer: Object, step: KeyedStep, excluded: list[Object]) -> dict[str, str]:
        """Return the names of the obstacles near a step's course, by their checksums."""
        owners, boxes = self._box_table
        course = np.array(step.course)
        margin = np.array([*[step.girth + MARGIN * step.size] * 2, HEIGHT * step.size])
        boxes = boxes.copy()
        for row, moves in self._moves(course[:, 0]).items():
            swept = transformed_bounds(np.broadcast_to(boxes[row], (len(moves), 2, 3)), moves)
            boxes[row] = swept[:, 0].min(axis=0), swept[:, 1].max(axis=0)
        lows, highs = course[:, 1:] - margin, course[:, 1:] + margin
        # Find the boxes that meet the box round the whole course, and then test those against each of its points.
        rows = np.flatnonzero(((boxes[:, 0] <= highs.max(axis=0)) & (boxes[:, 1] >= lows.min(axis=0))).all(axis=1))
        is_near = ((boxes[rows, None, 0] <= highs) & (boxes[rows, None, 1] >= lows)).all(axis=2).any(axis=1)
        near = [obj for obj in (owners[row] for row in rows[is_near]) if obj != performer and obj not in excluded]
        self._read_solids(near)
        near = [obj for obj in near if self._solid_checksums[obj] is not None]
        stored = step.basis.nearby if step.motions[0].basis else {}
        if stored and not any(key.startswith(FORMAT) for key in stored):
            return self._in_first_format(near, stored)
        return {self.obstacle_checksum(obj): obj.name for obj in near}

    def obstacle_checksum(self, obj: Object | None) -> str:
        """Return the checksum of an obstacle: of its placement, its solid shape and what scripts have planned for it.

        It is empty for anything that is no obstacle.
        """
        if obj is None or obj not in self._obstacle_boxes:
            return ""
        self._read_solids([obj])
        if self._solid_checksums[obj] is None:
            return ""
        return f"{FORMAT}{checksum(self._placement(obj), authored.scripted_courses(obj), self._solid_checksums[obj])}"

    def _in_first_format(self, near: list[Object], stored: dict[str, str]) -> dict[str, str]:
        """Return the obstacles of a step as Waypose 0.1 stored them, so that such a step keeps its state."""
        named = filter(None, map(bpy.context.scene.objects.get, stored.values()))
        objects = [obj for obj in near if obj.pose or obj.visible_get()]
        objects += [
            obj for obj in named if obj in self._obstacle_boxes or (self._selection.admits(obj) and obj.visible_get())
        ]
        instances: dict[Object, list[Matrix]] = {obj: [] for obj in objects}
        item: Any  # the stubs make each of its objects optional
        for item in bpy.context.evaluated_depsgraph_get().object_instances:
            is_mesh = item.is_instance and item.object.type == "MESH" and item.show_self
            if is_mesh and item.parent.original in instances and triangle_count(item.object.data):
                instances[item.parent.original].append(item.matrix_world.copy())
        found = {}
        for obj, placed in instances.items():
            matrices = authored.undoing_takes(obj) @ np.array(placed) if placed and not self._is_animated(obj) else ()
            places = zlib.crc32((np.round(matrices, 3) + 0.0).tobytes())
            found[str(checksum(self.checksum_of(obj), authored.scripted_courses(obj), places))] = obj.name
        return found

    def _read_solids(self, objects: list[Object]) -> None:
        """Compute the checksums of some objects' solid shapes.

        The other obstacles help to decide what is ground cover.
        """
        if not (unread := {obj for obj in objects if obj not in self._solid_checksums}):
            return
        among = [obj for obj in self._candidates if obj in unread or obj not in self._hidden]
        reader = solids.SolidReader(self._visibility, _meshes)
        found = reader.read(among, timeline.to_metres(), unread.__contains__)
        self._solid_checksums |= dict.fromkeys(unread & reader.immaterial)
        for obj in unread - reader.immaterial:
            pieces = found.get(obj, [])
            is_animated = self._is_animated(obj)
            if self._detector.may_deform(obj) or (is_animated and not self._detector.is_simply_keyed(obj)):
                # Its shape or layout may differ from frame to frame, so only a mesh that cannot deform is counted.
                is_known = obj.type == "MESH" and not obj.is_instancer and not self._detector.may_deform(obj)
                self._solid_checksums[obj] = checksum([piece.mesh.checksum for piece in pieces if is_known])
                continue
            inward = np.linalg.pinv(timeline.to_metres() @ np.array(obj.matrix_world))
            places = [] if is_animated else [inward @ piece.matrix for piece in pieces]
            layout = zlib.crc32((np.round(places, 3) + 0.0).tobytes())
            self._solid_checksums[obj] = checksum([piece.mesh.checksum for piece in pieces], layout) if pieces else None

    def _shape(self, obj: Object) -> object:
        """Return a value that changes with an object's shape.

        It is only the type if that shape is absent or animated.
        """
        if obj.type not in obstacles.GEOMETRY or self._detector.may_deform(obj) or lookup.deformer(obj):
            return obj.type
        if obj.type in ("CURVES", "POINTCLOUD"):
            return [_rounded(corner) for corner in obj.bound_box]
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
    def _candidates(self) -> list[Object]:
        """The objects that may be obstacles. Crowds are left out, since it is they who give way."""
        objects: Any = bpy.context.scene.objects
        shaped = (obj for obj in objects if obstacles.has_shape(obj) and MADE_BY_CROWD not in obj)
        return [obj for obj in shaped if self._selection.admits(obj) and self._visibility.is_seen(obj)]

    @cached_property
    def _hidden(self) -> dict[Object, None]:
        """The candidates that must be revealed to be read, as an ordered set. Characters are not among them."""
        unrigged = (obj for obj in self._candidates if not lookup.armature_of(obj))
        return dict.fromkeys(filter(self._visibility.is_concealed, unrigged))

    @cached_property
    def _obstacle_boxes(self) -> dict[Object, Floats]:
        """Each obstacle's (2, 3) box in the world, as if no take moved it. A character counts as its armature."""
        rigs = {obj: lookup.armature_of(obj) for obj in self._candidates}
        found = {armature: self._box_of_rig(armature) for armature in dict.fromkeys(rigs.values()) if armature}
        self._solid_checksums |= dict.fromkeys(found, 0)
        found |= self._boxes_of([obj for obj in rigs if not rigs[obj] and obj not in self._hidden])
        places = tuple((obj.name_full, checksum(self._placement(obj))) for obj in self._hidden)
        if not self._is_quick or places not in _last_revealed:
            with self._visibility.revealed(self._hidden):
                boxes = self._boxes_of(list(self._hidden))
                self._read_solids(list(boxes))
            _last_revealed.clear()
            _last_revealed[places] = {obj.name_full: (box, self._solid_checksums[obj]) for obj, box in boxes.items()}
        for obj in self._hidden:
            if obj.name_full in _last_revealed[places]:
                found[obj], self._solid_checksums[obj] = _last_revealed[places][obj.name_full]
        return found

    def _boxes_of(self, objects: list[Object]) -> dict[Object, Floats]:
        """Return the box in the world of each of some objects that shows any faces."""
        pieces: dict[Object, list[tuple[Floats, Matrix]]] = {}
        known: dict[int, Floats | None] = {}  # the bounds of each mesh that has faces
        for item in solids.shown(objects, self._visibility):
            if (key := item.evaluated.data.as_pointer()) not in known:
                with mesh_of(item.evaluated) as data:
                    known[key] = solids.bounds(item.evaluated) if triangle_count(data) else None
            if (bounds := known[key]) is not None:
                pieces.setdefault(item.owner, []).append((bounds, item.matrix.copy()))
        found = {}
        for owner, parts in pieces.items():
            bounds = np.array([own for own, _ in parts])
            matrices = solids.stacked(matrix for _, matrix in parts)
            boxes = transformed_bounds(bounds, authored.undoing_takes(owner) @ matrices)
            is_known = not self._is_animated(owner) or self._detector.is_simply_keyed(owner)
            box = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
            found[owner] = box if is_known and not authored.scripted_moves(owner) else EVERYWHERE
        return found

    @cached_property
    def _box_table(self) -> tuple[list[Object], Floats]:
        """The obstacles, and their boxes as one (obstacles, 2, 3) array."""
        return list(self._obstacle_boxes), np.array(list(self._obstacle_boxes.values())).reshape(-1, 2, 3)

    @cached_property
    def _movers(self) -> dict[int, tuple[Object, Floats]]:
        """The obstacles that go along a known path, by their rows in the table, each with its inverse world matrix."""
        rows = ((row, obj) for row, (obj, box) in enumerate(self._obstacle_boxes.items()) if box is not EVERYWHERE)
        return {row: (obj, np.linalg.pinv(np.array(obj.matrix_world))) for row, obj in rows if self._is_animated(obj)}

    def _moves(self, frames: Floats) -> dict[int, Floats]:
        """Return the (frames, 4, 4) moves of each mover from where it is now, by its row in the table."""
        return {row: self._detector.path_of(obj, frames) @ undo for row, (obj, undo) in self._movers.items()}

    def _is_animated(self, obj: Object) -> bool:
        """Tell whether anything but Waypose's takes may change an object or one of its ancestors."""
        if not self._detector.may_change(obj):
            return False
        if obj.pose or holds.keyed(obj):
            is_constrained = not all(map(holds.is_ours, obj.constraints)) or obj.rigid_body
            moves = bool(authored.curves_of(obj) or (is_constrained and not obj.pose))
        else:
            moves = self._detector.changes_by_itself(obj)
        return moves or bool(obj.parent and self._is_animated(obj.parent))

    def _box_of_rig(self, armature: Object) -> Floats:
        """Return the box in the world round a character's rest pose, or `EVERYWHERE` if more than its steps move it."""
        if self._is_animated(armature) or keyed_steps.motions_outside_steps(armature) or not armature.data.bones:
            return EVERYWHERE
        joints = timeline.read(armature.data.bones, "head_local", 3).astype(float)
        matrix = authored.undoing_takes(armature) @ np.array(armature.matrix_world)
        box = transformed_bounds(np.array([[joints.min(axis=0), joints.max(axis=0)]]), matrix[None])[0]
        return box + np.array([[-1], [1]]) * MARGIN / timeline.unit()
