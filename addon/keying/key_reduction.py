"""Replace the linear keys that a take has on every frame by a few Bézier keys."""

from dataclasses import dataclass

import numpy as np
from bpy.types import FCurve, Object

from ...planners.arrays import Floats
from ...planners.body.kinematics import UPPER_BODY
from ...planners.geometry import rotations
from ...planners.motion.reduction import fewest_knots
from ..animation import curves, transforms
from ..animation.curves import FRAME, INTERPOLATION, VALUE
from .keyed_bones import KeyedBones

ALIGNED = 3  # Blender's number for the handle type Aligned
LOWER_BODY_PRECISION = 4.0  # how many times more closely the pelvis and legs are fitted, to keep the feet still (tuned)
MIN_LEVER_ARM = 0.2  # metres in an adult, so that the turns of a head or a finger are kept too (tuned)


@dataclass(frozen=True, eq=False)
class CurveGroup:
    """The curves of one property of one bone, with the keys that they had before any reduction."""

    curves: list[FCurve]
    keys: list[Floats]  # a table for each curve, as `curves.read_keys` gives it
    lever_arm: float  # the lever arm: about how many metres the body moves for one unit of the property

    def restore(self) -> None:
        """Give the curves their original keys back."""
        for curve, keys in zip(self.curves, self.keys, strict=True):
            curves.write_keys(curve, keys)

    def simplify(self, spans: list[tuple[int, int]], tolerance: float) -> None:
        """Reduce the keys in some ranges of frames, so that the body strays by about `tolerance` metres at most.

        Each range keeps its first and last keys, so arrivals stay exact. A range whose keys are not all linear is
        left alone.
        """
        tables = [curves.with_free_handles(keys) for keys in self.keys]
        for first, last in spans:
            inside = [np.flatnonzero((keys[:, FRAME] >= first) & (keys[:, FRAME] <= last)) for keys in tables]
            dense = [keys[rows] for keys, rows in zip(tables, inside, strict=True)]
            times = dense[0][:, FRAME]
            alike = all(np.array_equal(keys[:, FRAME], times) for keys in dense)
            if len(times) < 3 or not alike or any((keys[:-1, INTERPOLATION] != curves.LINEAR).any() for keys in dense):
                continue
            # A value that is held has no keys in between, so sample every frame, or the fit could overshoot there.
            samples = np.union1d(times, np.arange(np.ceil(times[0]), times[-1]))
            values = np.column_stack([np.interp(samples, times, keys[:, VALUE]) for keys in dense])
            knots, slopes = fewest_knots(samples, values, tolerance / self.lever_arm)
            for i, (keys, rows) in enumerate(zip(tables, inside, strict=True)):
                few = _bezier_keys(samples[knots], values[knots, i], slopes[:, i], keys[rows[0]], keys[rows[-1]])
                tables[i] = np.concatenate([keys[: rows[0]], few, keys[rows[-1] + 1 :]])
        for curve, keys in zip(self.curves, tables, strict=True):
            curves.write_keys(curve, keys)


def _bezier_keys(times: Floats, values: Floats, slopes: Floats, first: Floats, last: Floats) -> Floats:
    """Return a table of Bézier keys with some values and slopes, to replace the keys from `first` to `last`.

    The end keys keep their outer handles, and the last keeps its interpolation, so the curve is unchanged outside
    them.
    """
    keys, thirds = curves.linear_keys(times, values), np.diff(times) / 3
    tangents = np.column_stack([np.ones(len(times)), slopes])
    keys[:, curves.LEFT] = keys[:, :2] - tangents * np.append(thirds[0], thirds)[:, None]
    keys[:, curves.RIGHT] = keys[:, :2] + tangents * np.append(thirds, thirds[-1])[:, None]
    keys[:, INTERPOLATION], keys[:, curves.HANDLE_TYPES] = curves.BEZIER, ALIGNED
    keys[[0, -1], curves.HANDLE_TYPES], keys[-1, INTERPOLATION] = curves.FREE, last[INTERPOLATION]
    for key, old, handle in ((keys[0], first, curves.LEFT), (keys[-1], last, curves.RIGHT)):
        if old[curves.HANDLE_TYPES.start] == curves.FREE:
            key[handle] = old[handle]
    return keys


def curve_groups(armature: Object, keyed_bones: KeyedBones) -> list[CurveGroup]:
    """Return a group of curves for each animated location, rotation and scale of the bones that we key."""
    rig, playing, found = keyed_bones.rig, transforms.live_curves(armature), []
    skeleton = rig.humanoid.skeleton
    origins, metres = skeleton.rest[:, :, 3], float(rotations.length(rig.placement[:3, 0]))
    extents = np.zeros(len(origins))
    for joint in range(len(origins) - 1, 0, -1):
        parent = skeleton.parents[joint]
        extents[parent] = max(extents[parent], extents[joint] + rotations.length(origins[joint] - origins[parent]))
    for index, joint in keyed_bones.joints.items():
        bone, precision = armature.pose.bones[index], LOWER_BODY_PRECISION if joint < UPPER_BODY else 1.0
        lever_arm = max(extents[max(joint, 0)], MIN_LEVER_ARM * skeleton.size)
        turn = 2 * lever_arm if bone.rotation_mode == "QUATERNION" else lever_arm
        for name, amount in (
            ("location", metres),
            (transforms.rotation_property(bone.rotation_mode), turn),
            ("scale", lever_arm),
        ):
            path = bone.path_from_id(name)
            if own := [playing[path, i] for i in range(4) if (path, i) in playing]:
                found.append(CurveGroup(own, [curves.read_keys(curve) for curve in own], precision * amount))
    return found
