"""Line drawings of a capture, as (2 n, 3) ends in the world. The body's follow its current pose."""

from typing import Any

import numpy as np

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


def _ends(view: View, lines: list[Floats]) -> Floats:
    """From stacks of (..., points, 3) lines in the planners' space."""
    return np.concatenate([NOTHING, *(polylines(view.rig.to_world(line)) for line in lines)])


def _frames(view: View, armature: Any) -> Floats | None:
    rig = view.rig
    if tuple(armature.pose.bones.keys()) != rig.names:
        return None
    moved = np.linalg.inv(rig.placement) @ rig.to_plan @ np.array(armature.matrix_world)
    return rig.frames(moved @ timeline.matrices(armature.pose.bones, "matrix"))


def obstacle_edges(view: View) -> Floats:
    triangles = view.obstacles.triangles[:: 1 + len(view.obstacles.triangles) // MOST_TRIANGLES]
    return _ends(view, [triangles.reshape(-1, 3, 3)[:, [0, 1, 2, 0]]])


def sphere_rings(view: View, armature: Any) -> Floats:
    frames = _frames(view, armature)
    if frames is None:
        return _ends(view, [])
    rings = np.array([np.roll(_circle(14), axis, axis=1) for axis in range(3)])
    centres, radii = view.body.sphere_centres(frames), view.body.shapes.spheres[:, 3]
    return _ends(view, [centres[:, None, None] + radii[:, None, None, None] * rings])


def limit_cones(view: View, armature: Any) -> Floats:
    frames, skeleton, limits, lines = (
        _frames(view, armature),
        view.body.skeleton,
        settings.joint_limits(armature),
        [],
    )
    if frames is None:
        return _ends(view, [])
    for side in SIDES:
        for name, first, second, size in CONES:
            for joint in skeleton.named(name.format(side)):
                ranges = np.array([getattr(limits, first), getattr(limits, second) if second else (0, 0), (0, 0)])
                angles = (ranges.mean(axis=1) + np.ptp(ranges, axis=1) / 2 * _circle(48)) * (
                    1,
                    MIRRORS[side],
                    1,
                )
                zero, origin = (
                    frames[skeleton.parents[joint], :, :3] @ skeleton.bases[joint],
                    frames[joint, :, 3],
                )
                rim = origin + size * skeleton.size * rotations.rotate(zero, swing_twist.to_matrix(angles)[..., 2])
                lines += [rim, np.stack(np.broadcast_arrays(origin, rim[::6]), axis=1)]
    return _ends(view, lines)
