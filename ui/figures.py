"""Line drawings of a capture. Each is the (2 n, 3) ends of n segments, in Blender's world."""

import numpy as np
from bpy.types import Object

from ..addon.animation import timeline
from ..addon.scene.model import View
from ..addon.stored import settings
from ..planners.arrays import Floats
from ..planners.body import swing_twist
from ..planners.body.roles import SIDES
from ..planners.body.skeleton import MIRRORS
from ..planners.geometry import rotations
from .learning import NOTHING, polylines

MOST_TRIANGLES = 30_000  # a denser set is thinned, to keep the viewport quick
# The joint, the ranges of its two swings, and the length in an adult at which its cone is drawn.
CONES = (
    ("spine.0", "spine_lean", "spine_bend", 0.3),
    ("upper_arm.{}", "shoulder_forward", "shoulder_down", 0.2),
    ("forearm.{}", "elbow", None, 0.14),
    ("hand.{}", "wrist_side", "wrist_bend", 0.1),
)


def _circle(points: int) -> Floats:
    turn = np.linspace(0, 2 * np.pi, points + 1)
    return np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])


def _segments(view: View, lines: list[Floats]) -> Floats:
    """Return the segments of some (..., points, 3) stacks of polylines, which are in the planners' space."""
    return np.concatenate([NOTHING, *(polylines(view.rig.to_world(line)) for line in lines)])


def _frames(view: View, armature: Object) -> Floats | None:
    """Return the joints' frames in an armature's current pose, or None if its bones changed since the capture."""
    rig = view.rig
    if tuple(armature.pose.bones.keys()) != rig.names:
        return None
    moved = np.linalg.inv(rig.placement) @ rig.to_plan @ np.array(armature.matrix_world)
    return rig.frames(moved @ timeline.matrices(armature.pose.bones, "matrix"))


def obstacle_edges(view: View) -> Floats:
    """Return the edges of the captured obstacles' triangles."""
    triangles = view.obstacles.triangles[:: 1 + len(view.obstacles.triangles) // MOST_TRIANGLES]
    return _segments(view, [triangles.reshape(-1, 3, 3)[:, [0, 1, 2, 0]]])


def sphere_rings(view: View, armature: Object) -> Floats:
    """Return three rings round each of the body's collision spheres, in its current pose."""
    frames = _frames(view, armature)
    if frames is None:
        return _segments(view, [])
    rings = np.array([np.roll(_circle(14), axis, axis=1) for axis in range(3)])
    centres, radii = view.body.sphere_centres(frames), view.body.shapes.spheres[:, 3]
    return _segments(view, [centres[:, None, None] + radii[:, None, None, None] * rings])


def limit_cones(view: View, armature: Object) -> Floats:
    """Return a cone for the range of swing of each joint in `CONES`, in the current pose."""
    frames = _frames(view, armature)
    skeleton = view.body.skeleton
    limits = settings.joint_limits(armature)
    lines = []
    if frames is None:
        return _segments(view, [])
    for side in SIDES:
        for name, first, second, size in CONES:
            for joint in skeleton.named(name.format(side)):
                ranges = np.array([getattr(limits, first), getattr(limits, second) if second else (0, 0), (0, 0)])
                ellipse = ranges.mean(axis=1) + np.ptp(ranges, axis=1) / 2 * _circle(48)
                angles = ellipse * (1, MIRRORS[side], 1)
                zero = frames[skeleton.parents[joint], :, :3] @ skeleton.bases[joint]
                origin = frames[joint, :, 3]
                rim = origin + size * skeleton.size * rotations.rotate(zero, swing_twist.to_matrix(angles)[..., 2])
                lines += [rim, np.stack(np.broadcast_arrays(origin, rim[::6]), axis=1)]
    return _segments(view, lines)
