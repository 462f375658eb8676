"""An object whose shape changes while it is moved, as a bird's does, or a van's whose door swings open."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.solid import Solid
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.world import Mesh, World
from ..progress import Progress
from .choices import FREE
from .move_query import MoveQuery
from .problem import RigidProblem
from .traffic import MoverHit

MOST_SHAPES = 24  # that an envelope is made of


def first_hit(
    query: MoveQuery, frames: Floats, shapes: Mapping[int, Solid], world: World, progress: Progress
) -> MoverHit | None:
    """Return the first key on which a shape of an object is inside something, further than resting on it explains.

    `frames` are any (keys, 3, 4) frames that go with the object, and `shapes` are in the object's frame, by key.
    """
    poses = rotations.chain(rotations.chain(frames, rotations.inverse(frames[0])), query.frame)
    for key, solid in shapes.items():
        progress.tick()
        here = replace(query, solid=solid, frame=poses[key], goal=poses[key, :, 3], rotation=None, motion=FREE)
        radius = float(rotations.length(solid.corners).max())
        scenery = world.around(poses[key, :, 3], radius).at(key * world.interval)
        try:
            RigidProblem.of(replace(here, wheels=query.wheels[:0], tyres=query.tyres[:0]), scenery)
        except PlanError as refusal:
            named = (obstacle.name for obstacle in scenery.obstacles if f"'{obstacle.name}'" in str(refusal))
            return MoverHit(key, next(named, scenery.obstacles[0].name), poses[key, :, 3])
    return None


def envelope(solid: Solid, shapes: Mapping[int, Solid]) -> Solid:
    """Return a solid together with those of some shapes that differ most from each other."""
    meshes = [shape.mesh for shape in shapes.values()]
    boxes, chosen = np.array([mesh.bounds.ravel() for mesh in meshes]), [0]
    while len(chosen) < MOST_SHAPES and (gaps := np.abs(boxes[:, None] - boxes[chosen]).max(axis=2).min(axis=1)).any():
        chosen.append(int(gaps.argmax()))
    return Solid(Mesh.joined([solid.mesh, *(meshes[index] for index in chosen)]))
