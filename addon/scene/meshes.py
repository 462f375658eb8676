"""Read evaluated meshes as arrays. A mesh that was read before is recognised by its content, so none is stale."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from numpy.typing import DTypeLike

from ...planners.arrays import Floats, Ints
from ...planners.geometry.world import Mesh
from ..animation.timeline import read


def _column(
    data: bpy.types.Mesh, attribute: str, field: str, items: object, name: str, width: int, kind: DTypeLike
) -> Floats:
    """Return a `field` of a mesh's `attribute`, or else the same values as the property `name` of its `items`.

    Attributes are read many times faster, but a mesh in Edit Mode does not show them.
    """
    stored: Any = None if data.is_editmode else data.attributes.get(attribute)
    return read(stored.data, field, width, kind) if stored else read(items, name, width, kind)


@contextmanager
def mesh_of(evaluated: Any) -> Iterator[bpy.types.Mesh]:
    """Provide an evaluated object's mesh for the length of a block.

    In Edit Mode the object's data has no arrays, so it is converted to a temporary mesh.
    """
    if len(evaluated.data.vertices) or not evaluated.data.is_editmode:
        yield evaluated.data
        return
    try:
        yield evaluated.to_mesh()
    finally:
        evaluated.to_mesh_clear()


def _vertices(data: bpy.types.Mesh) -> Floats:
    return _column(data, "position", "vector", data.vertices, "co", 3, np.float32)


def _corners(data: bpy.types.Mesh) -> Ints:
    """Return the (corners, 1) index of the vertex at each corner of each face."""
    return _column(data, ".corner_vert", "value", data.loops, "vertex_index", 1, np.int32)


def triangle_count(data: bpy.types.Mesh) -> int:
    """Return the number of triangles in a mesh, without triangulating it."""
    return len(data.loops) - 2 * len(data.polygons)


class MeshReader:
    """A cache that gives the same `Mesh` for the same content, as long as one capture after another uses it."""

    def __init__(self) -> None:
        self._older: dict[tuple[int, ...], Mesh] = {}
        self._newer: dict[tuple[int, ...], Mesh] = {}

    def begin(self) -> None:
        """Start a capture, and forget what the last one did not use."""
        self._older, self._newer = self._newer, {}

    def mesh(self, data: bpy.types.Mesh) -> Mesh:
        """Return the triangles of a mesh that has faces.

        It is recognised by its vertices and corners, because reading those is fast and triangulating them is not.
        """
        vertices, corners = _vertices(data), _corners(data)
        starts = read(data.polygons, "loop_start", 1, np.int32)
        key = (len(vertices), len(corners), *(zlib.crc32(array.data) for array in (vertices, corners, starts)))
        if key not in self._newer:
            known = self._older.get(key)
            self._newer[key] = known or Mesh(vertices, corners[read(data.loop_triangles, "loops", 3, np.int32), 0])
        return self._newer[key]


class MeshTracker:
    """A reader of meshes on one frame after another. A mesh that only deforms keeps its first triangulation."""

    def __init__(self, reader: MeshReader) -> None:
        self._reader = reader
        self._faces: dict[tuple[int, ...], Ints] = {}  # by topology
        self._known: dict[tuple[int, ...], Mesh] = {}  # by topology and vertices

    def mesh(self, data: bpy.types.Mesh) -> Mesh:
        """Return the triangles of a mesh that has faces, as it is on the current frame."""
        vertices = _vertices(data)
        topology = len(vertices), len(data.polygons), zlib.crc32(_corners(data).data)
        if (key := (*topology, zlib.crc32(vertices.data))) not in self._known:
            faces = self._faces.get(topology)
            self._known[key] = self._reader.mesh(data) if faces is None else Mesh(vertices, faces)
            self._faces[topology] = self._known[key].faces
        return self._known[key]
