"""Tell when a clip's *controls* have changed: its F-curve modifiers, constraints, NLA strips and drivers.

Nothing is played for this, and the result does not depend on the current frame. Stored steps hold the checksum, so a
change to what goes into it would put them out of date.
"""

import zlib
from collections.abc import Container, Iterable, Iterator, Set
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID, Action, Driver, FCurve, NlaStrip, Object

from ...planners.errors import PlanError
from ..animation import curves
from ..keying import takes
from ..scene.fingerprint import SceneFingerprint, checksum
from ..stored import holds
from . import reading
from .clip_list import Clip
from .stamps import DENSE_KEY_COUNT

# Properties that only the interface uses, and those that Blender writes as it plays.
IGNORED_PROPERTIES = {"rna_type", "name", "active", "select", "show_expanded", "lock", "strip_time", "use_sync_length"}


def controls(clips: Iterable[Clip], character: Object) -> int:
    """Return a checksum of all that shapes some clips beside their keys, also on the objects that they follow."""
    reader = _ControlReader()
    described: list[object] = []
    for clip in (clip for clip in clips if not isinstance(clip.source, Path)):
        with suppress(PlanError):  # the clip's stamp has the reason
            armature, action = reading.armature_and_action(clip, character)
            described += reader.describe_object(armature, action), _easing(reading.curves_for(action, armature))
    return checksum(described)


def _easing(fcurves: Iterable[FCurve]) -> int:
    """Return a checksum of the handles and the interpolation that a stamp leaves out, on curves with many keys.

    A curve with a key on every frame is skipped, since nothing between its keys is played.
    """
    long = [curve for curve in fcurves if len(curve.keyframe_points) >= DENSE_KEY_COUNT]
    gapped = [curve for curve in long if curve.range()[1] - curve.range()[0] >= len(curve.keyframe_points)]
    return checksum([zlib.crc32(curves.read_keys(curve).tobytes()) for curve in gapped])


class _ControlReader:
    """A reader that describes Blender's data in plain values. It follows a pointer to an object only the first time."""

    def __init__(self) -> None:
        self._fingerprint = SceneFingerprint()
        self._numbers: dict[Object, int] = {}  # of the objects described so far, which stand for them from then on
        # Many actions share one rig, so these two are cached.
        self._animated_paths = cache(_animated_paths)
        self._rigging = cache(self._read_rigging)

    def describe_object(self, obj: Object, action: Action | None = None) -> list[object]:
        """Describe an object as it plays, or as it would with nothing but an action."""
        self._numbers.setdefault(obj, len(self._numbers))
        fcurves = reading.curves_for(action, obj)
        animated = frozenset({*self._animated_paths(obj), *(curve.data_path for curve in fcurves)})
        described: list[object] = [list(self._curve_modifiers(fcurves)), self._rigging(obj, animated)]
        if (animation := obj.animation_data) and not action:
            described += [getattr(animation, n) for n in takes.PLAYBACK if f"animation_data.{n}" not in animated]
            described += map(self._strip, curves.playing_strips(obj))
        return described

    def _read_rigging(self, obj: Object, animated: Set[str]) -> int:
        """Return a checksum of an object's constraints, drivers and parent, leaving out the `animated` paths."""
        constraints = [
            (number, self._settings(constraint, animated))
            for number, owner in enumerate((obj, *(obj.pose.bones if obj.pose else ())))
            for constraint in owner.constraints
            if not holds.is_ours(constraint)
        ]
        drivers = [(self._keys([curve]), self._driver(curve.driver, animated)) for curve in _drivers(obj)]
        return checksum(constraints, drivers, self._value(obj.parent))

    def _curve_modifiers(self, fcurves: Iterable[FCurve]) -> Iterator[object]:
        """Yield the extrapolation and the modifiers of the curves that play something other than their keys."""
        for curve in filter(curves.is_endless, fcurves):
            yield curve.data_path, curve.array_index, curve.extrapolation, self._value(curve.modifiers)

    def _keys(self, fcurves: list[FCurve]) -> list[object]:
        """Describe some curves in full, with their keys."""
        keys = [(curve.data_path, curves.is_live(curve), curves.read_keys(curve).tobytes()) for curve in fcurves]
        return [checksum(keys), *self._curve_modifiers(fcurves)]

    def _strip(self, strip: NlaStrip) -> list[object]:
        """Describe an NLA strip with its keys, and with the strips inside it."""
        plain = self._settings(strip, set(), {"influence", "fcurves", "strips", "action"})
        keys = self._keys([*strip.fcurves, *curves.strip_curves([strip])])
        return [plain, keys, [self._strip(inner) for inner in strip.strips]]

    def _driver(self, driver: Driver | None, animated: Set[str]) -> list[object]:
        """Describe a driver, with the custom properties that it reads, such as a rig's sliders."""
        targets = [target for variable in driver.variables for target in variable.targets]
        sliders = [
            _number_at(target.id, target.data_path)
            for target in targets
            if target.id
            and target.data_path.endswith('"]')
            and not any(target.data_path in paths for paths in (animated, self._animated_paths(target.id)))
        ]
        return [self._settings(driver, set(), {"is_valid"}), sliders]

    def _settings(self, data: Any, animated: Set[str], skipped: Container[str] = ()) -> list[object]:
        """Return the values of a structure's properties, but not of the animated ones, which follow the playhead."""
        path = data.path_from_id() if animated else ""
        return [
            self._value(getattr(data, name))
            for name, item in data.bl_rna.properties.items()
            if (item.type == "COLLECTION" or name == "type" or not item.is_readonly)
            and not (name in IGNORED_PROPERTIES or name in skipped or name.endswith("slots"))
            and f"{path}.{name}" not in animated
        ]

    def _value(self, value: Any) -> object:
        """Describe the value of a property of any type. Names of objects and actions do not count."""
        if isinstance(value, Object):
            if value in self._numbers:
                return self._numbers[value]
            return self.describe_object(value), self._fingerprint.checksum_of(value)
        if isinstance(value, Action):
            bags = [curves.bag_of(value, slot) for slot in value.slots]
            return self._keys([curve for bag in bags if bag for curve in bag.fcurves])
        if isinstance(value, ID):
            return value.id_type
        if isinstance(value, bpy.types.ActionSlot):
            return value.handle
        if isinstance(value, bpy.types.bpy_struct):
            return self._settings(value, set())
        if value is None or isinstance(value, str | int | float):
            return value
        return sorted(value) if isinstance(value, set) else [self._value(item) for item in value]


def _drivers(block: Any) -> list[FCurve]:
    return list(block.animation_data.drivers) if block.animation_data else []


def _animated_paths(block: Any) -> set[str]:
    """Return the paths of a data-block's properties that are keyed or driven."""
    if not getattr(block, "animation_data", None):
        return set()
    return {curve.data_path for curve in (*curves.all_curves(block), *_drivers(block))}


def _number_at(block: ID, path: str) -> float | None:
    """Return the value of a data-block's property if it is a number, or else None."""
    try:
        value = block.path_resolve(path)
    except ValueError:  # the property has been deleted
        return None
    return value if isinstance(value, int | float) else None
