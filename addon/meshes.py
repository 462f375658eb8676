"""Read evaluated meshes. What was read before is recognised by its content, so nothing can be stale."""

import zlib
from typing import Any

import numpy as np

from ..planners.arrays import Floats
from ..planners.geometry.world import Mesh
from .timeline import read


def positions(data: Any) -> Floats:
    return (
        read(data.attributes["position"].data, "vector", 3)
        if len(data.vertices)
        else np.empty((0, 3), np.float32)
    )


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
        vertices = positions(data)
        corners = read(data.attributes[".corner_vert"].data, "value", 1, np.int32)
        starts = read(data.polygons, "loop_start", 1, np.int32)
        key = (len(vertices), len(corners), *(zlib.crc32(array.data) for array in (vertices, corners, starts)))
        if key not in self._newer:
            known = self._older.get(key)
            self._newer[key] = known or Mesh(
                vertices, corners[read(data.loop_triangles, "loops", 3, np.int32), 0]
            )
        return self._newer[key]
