"""Read the shape of an object that is to be moved, in its own frame."""

from typing import Any

import numpy as np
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

BALL = 0.15  # metres: the radius of a camera, a light or an empty
MOST_SAMPLES = 240  # frames on which those parts are checked; a move of up to 8 s has all of its frames checked


def frame_of(obj: Any) -> Floats:
    """In metres, with the axes of its rotation even if its scale mirrors them."""
    matrix = np.array(evaluated(obj).matrix_world, float)[:3]
    if not np.isfinite(matrix).all() or not np.linalg.det(matrix[:, :3]):
        raise lookup.bad(f"'{obj.name}' has a scale of zero, or a transform that is not a number.")
    axes = matrix[:, :3] * np.sign(obj.scale)
    return rotations.frame(
        rotations.nearest_rotation(axes * np.sign(np.linalg.det(axes))), matrix[:, 3] * timeline.unit()
    )


def shape_of(obj: Any, laden: list[Any]) -> tuple[Floats, Solid]:
    """Return an object's frame, and in that its shape with all that hangs on it and the parts that lie on it."""
    frame = frame_of(obj)
    if (solid := props.read_solid([obj, *skins.attachments(obj), *laden], frame, timeline.to_metres())) is None:
        golden = (1 + 5**0.5) / 2
        corners = [np.roll((0, a, b * golden), k) for k in range(3) for a in (-1, 1) for b in (-1, 1)]
        solid = Solid(Mesh(BALL * rotations.unit(corners), ConvexHull(corners).simplices))
    if not 0 < np.ptp(solid.mesh.vertices, axis=0).max() < np.inf:
        raise lookup.bad(f"The mesh of '{obj.name}' has no size, or has vertices that are not numbers.")
    return frame, solid


def changing_shapes(obj: Any, rolling: list[Any], start: int, keys: int) -> dict[int, Solid]:
    """Return the parts that move or deform by themselves, in the object's frame, on some keys of its move."""
    detector, wheels = (
        AnimationDetector(),
        {part for one in rolling for part in holds.parts(one)},
    )

    def changes(part: Any) -> bool:
        if part in wheels or part in holds.wheels(obj):
            return False
        deformer = lookup.deformer(part)
        if deformer == obj or (part.parent == obj and part.parent_type == "BONE"):
            return curves.moves_bones(obj)
        is_led = part != obj and (detector.changes_by_itself(part) or (part.parent and changes(part.parent)))
        return bool(is_led or detector.may_deform(part))

    parts = [part for part in dict.fromkeys([obj, *skins.attachments(obj)]) if changes(part)]
    sampled, found = np.unique(np.linspace(1, keys - 1, MOST_SAMPLES).round()).astype(int), {}
    with timeline.visiting(start, obj):
        for key in sampled.tolist() if parts else ():
            timeline.refresh(start + key)
            if solid := props.read_solid(parts, frame_of(obj), timeline.to_metres()):
                found[key] = solid
    return found
