"""Replace a take's key on every frame by a few Bézier keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.kinematics import UPPER_BODY
from ...planners.geometry import rotations
from ...planners.motion.reduction import fewest_knots
from ..animation import curves, transforms
from ..animation.curves import FRAME, INTERPOLATION, VALUE
from .keys import KeyedBones

ALIGNED = 3
PLANTED = 4.0  # the pelvis and the legs are fitted this much more closely, so that the feet stay still
LEAST_LEVER = 0.2  # metres in an adult, so that a head's or a finger's turn is kept too


@dataclass(frozen=True, eq=False)
class CurveGroup:
    """The curves of one property of one bone, and their keys as they were."""

    curves: list[Any]
    keys: list[Floats]
    lever: float  # about how many metres the body moves for a unit of it

    def restore(self) -> None:
        for curve, keys in zip(self.curves, self.keys, strict=True):
            curves.write_keys(curve, keys)

    def simplify(self, spans: list[tuple[int, int]], tolerance: float) -> None:
        """Each span keeps its end keys, so arrivals stay exact. One that is already curved is left alone."""
        tables = [curves.frozen(keys) for keys in self.keys]
        for first, last in spans:
            inside = [np.flatnonzero((keys[:, FRAME] >= first) & (keys[:, FRAME] <= last)) for keys in tables]
            dense = [keys[rows] for keys, rows in zip(tables, inside, strict=True)]
            times = dense[0][:, FRAME]
            alike = all(np.array_equal(keys[:, FRAME], times) for keys in dense)
            if len(times) < 3 or not alike or any((keys[:-1, INTERPOLATION] != curves.LINEAR).any() for keys in dense):
                continue
            # Held stretches have no keys inside, and must be seen to be held.
            samples = np.union1d(times, np.arange(np.ceil(times[0]), times[-1]))
            values = np.column_stack([np.interp(samples, times, keys[:, VALUE]) for keys in dense])
            knots, slopes = fewest_knots(samples, values, tolerance / self.lever)
            for i, (keys, rows) in enumerate(zip(tables, inside, strict=True)):
                few = _bezier_keys(samples[knots], values[knots, i], slopes[:, i], keys[rows[0]], keys[rows[-1]])
                tables[i] = np.concatenate([keys[: rows[0]], few, keys[rows[-1] + 1 :]])
        for curve, keys in zip(self.curves, tables, strict=True):
            curves.write_keys(curve, keys)


def _bezier_keys(times: Floats, values: Floats, slopes: Floats, first: Floats, last: Floats) -> Floats:
    """The end keys keep their outer handles, and the last its interpolation."""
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


def properties(armature: Any, handles: KeyedBones) -> list[CurveGroup]:
    """Everything that the writer keys."""
    rig, playing, found = handles.rig, transforms.live_curves(armature), []
    skeleton = rig.figure.skeleton
    origins, metres = skeleton.rest[:, :, 3], float(rotations.length(rig.placement[:3, 0]))
    extents = np.zeros(len(origins))
    for joint in range(len(origins) - 1, 0, -1):
        parent = skeleton.parents[joint]
        extents[parent] = max(extents[parent], extents[joint] + rotations.length(origins[joint] - origins[parent]))
    for index, joint in handles.joints.items():
        bone, care = armature.pose.bones[index], PLANTED if joint < UPPER_BODY else 1.0
        lever = max(extents[max(joint, 0)], LEAST_LEVER * skeleton.size)
        turn = 2 * lever if bone.rotation_mode == "QUATERNION" else lever
        for name, amount in (
            ("location", metres),
            (transforms.rotation_property(bone.rotation_mode), turn),
            ("scale", lever),
        ):
            path = bone.path_from_id(name)
            if own := [playing[path, i] for i in range(4) if (path, i) in playing]:
                found.append(CurveGroup(own, [curves.read_keys(curve) for curve in own], care * amount))
    return found
