"""Read evaluated meshes. What was read before is recognised by its content, so nothing can be stale."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.geometry.world import Mesh
from ..animation.timeline import read


def _column(data: Any, attribute: str, field: str, items: Any, name: str, width: int, kind: Any) -> Floats:
    """Attributes are read many times faster, but a mesh in Edit Mode does not show them."""
    stored = None if data.is_editmode else data.attributes.get(attribute)
    return read(stored.data, field, width, kind) if stored else read(items, name, width, kind)


@contextmanager
def mesh_of(shown: Any) -> Iterator[Any]:
    """An evaluated object's mesh. In Edit Mode its data has no arrays until it is converted."""
    if len(shown.data.vertices) or not shown.data.is_editmode:
        yield shown.data
        return
    try:
        yield shown.to_mesh()
    finally:
        shown.to_mesh_clear()


def _vertices(data: Any) -> Any:
    return _column(data, "position", "vector", data.vertices, "co", 3, np.float32)


def _corners(data: Any) -> Any:
    return _column(data, ".corner_vert", "value", data.loops, "vertex_index", 1, np.int32)


def triangle_count(data: Any) -> int:
    return len(data.loops) - 2 * len(data.polygons)


class MeshReader:
    """Gives the same `Mesh` for the same content, for as long as each capture uses it."""

    def __init__(self) -> None:
        self._older: dict[tuple[int, ...], Mesh] = {}
        self._newer: dict[tuple[int, ...], Mesh] = {}

    def begin(self) -> None:
        """Start a capture, and forget what the last one did not use."""
        self._older, self._newer = self._newer, {}

    def mesh(self, data: Any) -> Mesh:
        """The triangles of a mesh that has faces. Reading its corners is fast; triangulating them is not."""
        vertices, corners = _vertices(data), _corners(data)
        starts = read(data.polygons, "loop_start", 1, np.int32)
        key = (len(vertices), len(corners), *(zlib.crc32(array.data) for array in (vertices, corners, starts)))
        if key not in self._newer:
            known = self._older.get(key)
            self._newer[key] = known or Mesh(vertices, corners[read(data.loop_triangles, "loops", 3, np.int32), 0])
        return self._newer[key]


class MeshTracker:
    """Reads meshes frame after frame. One that only deforms keeps the triangles that it had at first."""

    def __init__(self, reader: MeshReader) -> None:
        self._reader = reader
        self._faces: dict[tuple[int, ...], Any] = {}
        self._known: dict[tuple[int, ...], Mesh] = {}

    def mesh(self, data: Any) -> Mesh:
        vertices = _vertices(data)
        topology = len(vertices), len(data.polygons), zlib.crc32(_corners(data).data)
        if (key := (*topology, zlib.crc32(vertices.data))) not in self._known:
            faces = self._faces.get(topology)
            self._known[key] = self._reader.mesh(data) if faces is None else Mesh(vertices, faces)
            self._faces[topology] = self._known[key].faces
        return self._known[key]
