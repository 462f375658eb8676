"""Write the user's later keys into a take, realigned so that they go on from where our keys end.

Each bone's keys get the one rigid move that takes their pose on the first frame into ours. In practice that moves
the bones at the top of the hierarchy, and leaves all others as they were. The user's keys and handles are kept
wherever the move is linear in their values. Elsewhere the curves are baked.
"""

from collections.abc import Collection, Mapping

import numpy as np
from bpy.types import FCurve, Object, PoseBone

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import curves, cycles, transforms
from ..animation.curves import FRAME, HEIGHTS, INTERPOLATION, TIMES, VALUE, Channel
from ..stored import records
from . import edits, sources, switching, takes
from .keys import KeyTrack
from .sources import KeySource, KeyTables
from .splice import Splice
from .transaction import Transaction, transaction

MIN_TURN = 2e-3  # radians below which keys are not turned, as a control rig is keyed no more exactly (tuned)
MIN_SHIFT = 1e-5  # in a channel's units; a smaller shift is a rounding error of single precision (tuned)
MIN_WEIGHT = 1e-7  # a channel with less weight than this is left out of a mix of channels (tuned)
SAME_FRAME = 1e-2  # frames by which two keys or handles may differ and still count as simultaneous (tuned)


def write(
    source: KeySource,
    frame: int,
    shift: int,
    changes: Transaction,
    *,
    kept: Collection[str] = (),
    realigns: bool = True,
    seconds: float = cycles.FURTHEST,
) -> int:
    """Replace a take's keys from a frame on by a source's, delayed by `shift` frames. Return the last keyed frame.

    The bones in `kept` hold their pose instead. Unless it `realigns`, the keys keep their values. Cycles are
    written out for at most some `seconds` past the scene's end.
    """
    obj = source.obj
    take, record = takes.opened(obj, changes.rollback)
    names = [name for name in record.pose if name not in kept]
    horizon = cycles.horizon(source.curves_of(names), frame, seconds)
    tables = source.keys_after(names, frame - shift, horizon - shift)
    for keys in tables.values():
        keys[:, TIMES] += shift
    splice = Splice(takes.channelbag(take, obj.animation_data.action_slot), frame, frame, False)
    changes.rollback.callback(splice.undo)
    playing = transforms.live_curves(obj)
    for name in names:
        if owner := obj if name == records.OBJECT else obj.pose.bones.get(name):
            _BoneRealigner(owner, record.pose[name], tables, splice, playing).write(realigns)
    switching.give_back(source, splice, shift, horizon, kept)
    if source.is_endless():
        record.horizon = horizon
    takes.save_written(take, record)
    take.update_tag()
    return int(np.ceil(max((keys[-1, FRAME] for keys in tables.values()), default=frame)))


def give_back(obj: Object, frame: int) -> None:
    """Have a take play only the user's own keys, after all our motions from a frame on have been cut away."""
    take, source = records.take_of(obj), sources.at(obj, frame).source
    record, bag = source.record, takes.channelbag(take, obj.animation_data.action_slot)
    theirs, stacked = {(c.data_path, c.array_index) for c in source.curves_of(record.pose)}, source.stacked(record.pose)
    for curve in edits.ours(take, record):
        key = curve.data_path, curve.array_index
        if key in stacked or (key not in theirs and curve.range()[0] >= frame):
            bag.fcurves.remove(curve)
    with transaction() as changes:
        write(source, frame, 0, changes, kept=[name for name in record.pose if source.stacked([name])], realigns=False)
    takes.restore_pose(obj, record)


class _BoneRealigner:
    """The writer of the later keys of one bone, or of the object."""

    def __init__(
        self,
        owner: PoseBone | Object,
        rest: dict[str, list[float]],
        tables: KeyTables,
        splice: Splice,
        playing: Mapping[tuple[str, int], FCurve],
    ) -> None:
        """Read our pose and the user's keys. `rest` has the values for the channels that they have not keyed."""
        self.owner, self.splice, self.mode = owner, splice, owner.rotation_mode
        self.rotation, start = transforms.rotation_property(self.mode), np.array([float(splice.start)])
        self.ours: dict[str, Floats] = {}  # by property, the values on which our keys end
        self.theirs: dict[str, list[Floats]] = {}  # by property, a table of the user's keys for each channel
        self.keyed: set[str] = set()  # the properties that the user has keyed
        for name in ("location", self.rotation, "scale"):
            given = [tables.get((owner.path_from_id(name), index)) for index in range(len(rest[name]))]
            self.keyed |= {name} if any(keys is not None for keys in given) else set()
            self.theirs[name] = [
                curves.linear_keys(start, value) if keys is None else keys
                for keys, value in zip(given, rest[name], strict=True)
            ]
            self.ours[name] = transforms.channel_values(owner, name, playing, start)[0]

    def write(self, realigns: bool) -> None:
        """Write the user's keys, realigned to go on from our pose or else as they are."""
        later = [name for name in self.keyed if not realigns or max(map(len, self.theirs[name])) > 1]
        for name in sorted(later):
            if not realigns or name == "scale":
                self._append(name, self.theirs[name])
            elif name == "location":
                turn = self._turn() if self._is_turned() else np.eye(3)
                shift = self.ours[name] - turn @ self._first(name)
                self._mix(name, turn, shift * (np.abs(shift) > MIN_SHIFT))
            else:
                self._rotate(name)

    def _first(self, name: str) -> Floats:
        """Return the values with which the user's keys of a property begin."""
        return np.array([keys[0, VALUE] for keys in self.theirs[name]])

    def _turn(self) -> Floats:
        """Return the rotation matrix that takes the user's first rotation into ours."""
        pair = transforms.to_matrices(self.mode, np.array([self.ours[self.rotation], self._first(self.rotation)]))
        return pair[0] @ pair[1].T

    def _is_turned(self) -> bool:
        return bool(np.abs(self._turn() - np.eye(3)).max() > MIN_TURN)

    def _rotate(self, name: str) -> None:
        """Write the user's rotation keys so that they begin with our rotation. They are baked only if need be."""
        ours, theirs = self.ours[name], self._first(name)
        scale, shift = transforms.nearest_equivalent(self.mode, ours, theirs)
        if not self._is_turned():
            self._mix(name, np.diag(scale), shift)
        elif self.mode == "QUATERNION":
            self._mix(name, _left_product_matrix(ours) @ np.linalg.pinv(_left_product_matrix(theirs)), np.zeros(4))
        elif self.mode != "AXIS_ANGLE" and _is_about_last_axis(self.mode, rest := ours - scale * theirs - shift):
            self._mix(name, np.diag(scale), shift + rest)
        else:
            frames, values = self._sampled(name)
            turned = rotations.to_quaternion(self._turn() @ transforms.to_matrices(self.mode, values))
            frames, values = transforms.rotation_keys(self.mode, frames, rotations.continuous(turned), ours)
            self._append(name, [curves.thinned(frames, column) for column in values.T])

    def _mix(self, name: str, matrix: Floats, shift: Floats) -> None:
        """Write a property's keys through an affine map.

        The keys are baked if the map mixes channels whose keys lie on different frames.
        """
        tables, found = self.theirs[name], []
        for row, offset in zip(matrix, shift, strict=True):
            used = [(weight, keys) for weight, keys in zip(row, tables, strict=True) if abs(weight) > MIN_WEIGHT]
            moving = [keys for _, keys in used if curves.moving_spans(keys).size] or [
                max((k for _, k in used), key=len)
            ]
            if not all(_are_aligned(keys, moving[0]) for keys in moving[1:]):
                frames, values = self._sampled(name)
                found = [curves.thinned(frames, column) for column in (values @ matrix.T + shift).T]
                break
            found.append(mixed := moving[0].copy())
            heights = (w * (k[:, HEIGHTS] if any(k is m for m in moving) else k[0, VALUE]) for w, k in used)
            mixed[:, HEIGHTS] = sum(heights) + offset
        self._append(name, found)

    def _sampled(self, name: str) -> tuple[Floats, Floats]:
        """Return each frame of a property's later keys, and its (frames, width) values as Blender plays them."""
        last = max(keys[-1, FRAME] for keys in self.theirs[name])
        frames = np.arange(self.splice.start, np.ceil(last) + 1)
        return frames, np.column_stack([curves.values_at(c, frames) for c in self._append(name, self.theirs[name])])

    def _append(self, name: str, tables: list[Floats]) -> list[FCurve]:
        """Write a table of keys into each channel of a property, and return the curves."""
        channels: list[Channel] = KeyTrack(self.owner, name, np.empty(0), np.empty((0, len(tables)))).channels
        return [self.splice.append(channel, keys) for channel, keys in zip(channels, tables, strict=True)]


def _left_product_matrix(quaternion: Floats) -> Floats:
    """Return the matrix that multiplies another quaternion by one from the left."""
    w, x, y, z = quaternion
    return np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])


def _is_about_last_axis(mode: str, change: Floats) -> bool:
    """Tell whether a change of Euler angles is only in the outermost one, which then turns all rotations alike."""
    return bool(np.abs(np.delete(change, "XYZ".index(mode[-1]))).max() < MIN_TURN)


def _are_aligned(a: Floats, b: Floats) -> bool:
    """Tell whether two curves have their keys and handles on the same frames, so that a sum of them has too."""
    if a.shape != b.shape or not np.isin(a[:, INTERPOLATION], (curves.CONSTANT, curves.LINEAR, curves.BEZIER)).all():
        return False
    columns = [INTERPOLATION, *(TIMES if (a[:, INTERPOLATION] == curves.BEZIER).any() else [FRAME])]
    return bool(np.allclose(a[:, columns], b[:, columns], rtol=0, atol=SAME_FRAME))
