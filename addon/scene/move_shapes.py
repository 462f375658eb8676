"""Read the shape of an object that is to be moved, in that object's own frame."""

import numpy as np
from bpy.types import Object
from scipy.spatial import ConvexHull

from ...planners.arrays import Floats
from ...planners.body.solid import Solid
from ...planners.geometry import rotations
from ...planners.geometry.world import Mesh
from ..animation import curves, timeline
from ..animation.movers import AnimationDetector
from ..stored import holds, lookup
from . import props, skins
from .rig import evaluated

BALL_RADIUS = 0.15  # metres: the size given to an object with no faces, such as a camera or an empty (tuned)
MOST_SAMPLES = 240  # frames on which parts that change are read, which is every frame of 8 s at 30 fps


def frame_of(obj: Object) -> Floats:
    """Return an object's (3, 4) frame in metres, with the axes of its rotation even if its scale mirrors them."""
    matrix = np.array(evaluated(obj).matrix_world, float)[:3]
    if not np.isfinite(matrix).all() or not np.linalg.det(matrix[:, :3]):
        raise lookup.bad(f"'{obj.name}' has a scale of zero, or a transform that is not a number.")
    axes = matrix[:, :3] * np.sign(obj.scale[:])
    rotation = rotations.nearest_rotation(axes * np.sign(np.linalg.det(axes)))
    return rotations.frame(rotation, matrix[:, 3] * timeline.unit())


def shape_of(obj: Object, cargo: list[Object]) -> tuple[Floats, Solid]:
    """Return an object's frame, and its shape in that frame, with its attachments and the parts of its `cargo`."""
    frame = frame_of(obj)
    if (solid := props.read_solid([obj, *skins.attachments(obj), *cargo], frame, timeline.to_metres())) is None:
        solid = _ball()
    if not 0 < np.ptp(solid.mesh.vertices, axis=0).max() < np.inf:
        raise lookup.bad(f"The mesh of '{obj.name}' has no size, or has vertices that are not numbers.")
    return frame, solid


def _ball() -> Solid:
    """Return the icosahedron that stands in for an object with no faces."""
    golden = (1 + 5**0.5) / 2
    corners = [np.roll((0, a, b * golden), k) for k in range(3) for a in (-1, 1) for b in (-1, 1)]
    return Solid(Mesh(BALL_RADIUS * rotations.unit(corners), ConvexHull(corners).simplices))


def changing_shapes(obj: Object, rolling: list[Object], start: int, keys: int) -> dict[int, Solid]:
    """Return the shape of an object's parts that move or deform by themselves, by the key of its move.

    The move has `keys` keys from the frame `start` on, and the shapes are in the object's frame. The wheels that are
    `rolling` in it, or that have rolled before, do not count.
    """
    detector = AnimationDetector()
    wheels = {part for one in rolling for part in holds.parts(one)}

    def changes(part: Object) -> bool:
        if part in wheels or part in holds.wheels(obj):
            return False
        deformer = lookup.deformer(part)
        if deformer == obj or (part.parent == obj and part.parent_type == "BONE"):
            return curves.moves_bones(obj)
        is_animated = part != obj and (detector.changes_by_itself(part) or (part.parent and changes(part.parent)))
        return bool(is_animated or detector.may_deform(part))

    parts = [part for part in dict.fromkeys([obj, *skins.attachments(obj)]) if changes(part)]
    sampled = np.unique(np.linspace(1, keys - 1, MOST_SAMPLES).round()).astype(int)
    found = {}
    with timeline.visiting(start, obj):
        for key in sampled.tolist() if parts else ():
            timeline.refresh(start + key)
            if solid := props.read_solid(parts, frame_of(obj), timeline.to_metres()):
                found[key] = solid
    return found
