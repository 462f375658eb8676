"""Take the faces of a moving part out of a mesh that also has its frame, in a way that can be taken back.

The user's mesh is never edited. The object shows a copy without those faces, and keeps a pointer to its own mesh. The
part is a child with a copy of only those faces.
"""

from collections.abc import Sequence
from typing import Any, cast

import bmesh
import bpy
import numpy as np
from bpy.types import Mesh, Object
from mathutils import Matrix, Vector

from ...planners.arrays import Ints
from ..animation.timeline import read
from ..stored import part_marks


def split(obj: Object, parts: Sequence[tuple[str, Ints, Vector]]) -> list[Object]:
    """Return a new child for each name, with some of an object's triangles, and with its origin at a point."""
    source, stored = cast(Mesh, obj.data), part_marks.of(obj)
    polygon_of = read(source.loop_triangles, "polygon_index", 1, np.int32)[:, 0]
    children: list[Object] = []
    taken = np.zeros(len(source.polygons), np.bool_)
    for name, triangles, origin in parts:
        is_own = np.isin(np.arange(len(taken)), polygon_of[triangles])
        taken |= is_own
        child, offset = cast(Object, obj.copy()), obj.matrix_world.inverted_safe() @ origin
        child.name, child.data = name, _copy_with(source, is_own, name)
        child.data.transform(Matrix.Translation((-offset)[:]))
        child.animation_data_clear()
        child.constraints.clear()
        child.property_unset("waypose")
        child.parent, child.parent_type, child.matrix_parent_inverse = obj, "OBJECT", Matrix()
        child.delta_location, child.delta_rotation_euler, child.delta_scale = (0, 0, 0), (0, 0, 0), (1, 1, 1)
        child.rotation_mode, child.matrix_basis = "XYZ", Matrix.Translation(offset[:])
        for collection in obj.users_collection:
            collection.objects.link(child)
        child.select_set(False)
        child.hide_set(obj.hide_get())
        part_marks.of(child).is_split_off = True
        children.append(child)
    obj.data = _copy_with(source, ~taken, f"{source.name} Frame")
    if stored.whole:
        _remove_if_unused(source)
    else:
        stored.whole = source
    return children


def split_off(obj: Object) -> list[Object]:
    """Return the children that have been split off an object."""
    return [child for child in obj.children if part_marks.has_marks(child) and part_marks.of(child).is_split_off]


def rejoin(obj: Object) -> None:
    """Give an object its own mesh back, and remove what was split off it."""
    stored, copies = part_marks.of(obj), [obj.data]
    obj.data, stored.whole = stored.whole, None
    for child in split_off(obj):
        for kept in child.children:
            world, kept.parent = kept.matrix_world.copy(), obj
            kept.matrix_world = world
        copies.append(child.data)
        bpy.data.objects.remove(child)
    for mesh in copies:
        _remove_if_unused(cast(Mesh, mesh))


def _copy_with(source: Mesh, is_kept: np.ndarray, name: str) -> Mesh:
    """Return a copy of a mesh with only some of its polygons."""
    copy: Any = source.copy()
    copy.name, copy.use_fake_user, editable = name, False, bmesh.new()
    editable.from_mesh(copy)
    bmesh.ops.delete(editable, geom=[face for face in editable.faces if not is_kept[face.index]], context="FACES")
    editable.to_mesh(copy)
    editable.free()
    return copy


def _remove_if_unused(mesh: Mesh) -> None:
    if not mesh.users:
        bpy.data.meshes.remove(mesh)
