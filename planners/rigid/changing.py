"""Check an object whose shape changes while it is moved, such as a bird, or a van whose door swings open."""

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
from .dynamic_obstacles import MoverHit
from .move_query import MoveQuery
from .problem import InsideObstacle, RigidProblem

MOST_SHAPES = 24  # that an envelope is made of; tuned


def first_hit(
    query: MoveQuery, frames: Floats, shapes: Mapping[int, Solid], world: World, progress: Progress
) -> MoverHit | None:
    """Return the first hit at which a shape of an object is deeper in something than resting on it explains.

    `frames` are any (keys, 3, 4) frames that move with the object. `shapes` maps keys to solids in the object's frame.
    """
    poses = rotations.compose(rotations.compose(frames, rotations.inverse(frames[0])), query.frame)
    for key, solid in shapes.items():
        progress.tick()
        here = replace(query, solid=solid, frame=poses[key], goal=poses[key, :, 3], rotation=None, motion=FREE)
        radius = float(rotations.length(solid.corners).max())
        scenery = world.around(poses[key, :, 3], radius).at(key * world.interval)
        try:
            RigidProblem.of(replace(here, wheels=query.wheels[:0], tyres=query.tyres[:0]), scenery)
        except PlanError as refusal:
            name = refusal.obstacle if isinstance(refusal, InsideObstacle) else scenery.obstacles[0].name
            return MoverHit(key, name, poses[key, :, 3])
    return None


def envelope(solid: Solid, shapes: Mapping[int, Solid]) -> Solid:
    """Return the union of a solid with those of some shapes whose bounds differ most from each other."""
    meshes = [shape.mesh for shape in shapes.values()]
    boxes = np.array([mesh.bounds.ravel() for mesh in meshes])
    chosen = [0]
    while len(chosen) < MOST_SHAPES and (gaps := np.abs(boxes[:, None] - boxes[chosen]).max(axis=2).min(axis=1)).any():
        chosen.append(int(gaps.argmax()))
    return Solid(Mesh.joined([solid.mesh, *(meshes[index] for index in chosen)]))
