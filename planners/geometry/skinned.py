"""A skinned mesh as a moving obstacle. Its bounds are known at every time, and its vertices are computed on demand."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_matrix, hstack

from ..arrays import Floats, Ints
from .world import Mesh, Obstacle, transformed_bounds

CACHED_POSES = 64  # poses whose vertices are kept (tuned)


class Skinning:
    """A mesh under linear blend skinning: (n, 3) rest vertices, and (n, bones) weights whose rows sum to one."""

    def __init__(self, vertices: Floats, faces: Ints, weights: csr_matrix) -> None:
        self.faces, columns = faces, weights.tocsc()
        self.bones = np.flatnonzero(np.diff(columns.indptr))
        owned = [vertices[columns.indices[slice(*columns.indptr[bone : bone + 2])]] for bone in self.bones]
        self.boxes = np.array([(own.min(axis=0), own.max(axis=0)) for own in owned])
        points = np.column_stack([vertices, np.ones(len(vertices))])
        used = columns[:, self.bones]
        self.blend = hstack([used.multiply(points[:, k : k + 1]) for k in range(4)]).tocsr()

    def states(self, name: str, moves: Floats) -> list[Obstacle]:
        """Return the mesh as one obstacle for each time.

        `moves` are the (times, bones, 3, 4) matrices that take each bone from rest to its pose. Where the pose does
        not change from one time to the next, both get the same object.
        """
        moves, found = moves[:, self.bones], list[Obstacle]()
        boxes = transformed_bounds(self.boxes, moves)  # a blend of points lies within the box round them
        boxes = np.stack([boxes[:, :, 0].min(axis=1), boxes[:, :, 1].max(axis=1)], axis=1)
        for time, is_new in enumerate([True, *(moves[1:] != moves[:-1]).any(axis=(1, 2, 3))]):
            found.append(Obstacle(name, _Posed(self, moves[time], boxes[time]), np.eye(4)) if is_new else found[-1])
        return found


class _Posed(Mesh):
    """A `Mesh` for one pose of a `Skinning`, whose vertices are computed only when they are read."""

    def __init__(self, skinning: Skinning, moves: Floats, bounds: Floats) -> None:
        self.__dict__.update(faces=skinning.faces, bounds=bounds, blend=skinning.blend, moves=moves)

    @property
    def vertices(self) -> Floats:
        return _skinned(self)


@lru_cache(CACHED_POSES)
def _skinned(posed: _Posed) -> Floats:
    return np.asarray(vars(posed)["blend"] @ vars(posed)["moves"].transpose(2, 0, 1).reshape(-1, 3))
