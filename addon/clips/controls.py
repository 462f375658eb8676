"""Tell when something other than its keys has changed a clip: an F-curve modifier, a constraint, a strip or a driver.

Nothing is played for this, and the result does not depend on the current frame.
"""

import zlib
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import bpy

from ...planners.errors import PlanError
from ..animation import curves
from ..keying import takes
from ..scene.fingerprint import SceneFingerprint, checksum
from ..stored import holds
from . import reading
from .choice import Clip
from .stamps import SPARSE

# Properties that only the interface uses, and those that Blender writes as it plays.
INERT = {"rna_type", "name", "active", "select", "show_expanded", "lock", "strip_time", "use_sync_length"}


def controls(clips: Iterable[Clip], character: Any) -> int:
    """Return a checksum of all that shapes some clips beside their keys, also on the objects that they follow."""
    reader, found = _ControlReader(), list[Any]()
    for clip in (clip for clip in clips if not isinstance(clip.source, Path)):
        with suppress(PlanError):  # its stamp has the reason
            armature, action = reading.player(clip, character)
            found += reader.of_object(armature, action), _easing(_playing(armature, action))
    return checksum(found)


def _playing(obj: Any, action: Any) -> Any:
    return reading.curves_for(action, obj) if action else curves.active_curves(obj)


def _easing(own: Any) -> int:
    """Return a checksum of how long curves pass between their keys, which a stamp reads only for short ones."""
    long = [curve for curve in own if len(curve.keyframe_points) >= SPARSE]
    gapped = [curve for curve in long if curve.range()[1] - curve.range()[0] >= len(curve.keyframe_points)]
    return checksum([zlib.crc32(curves.read_keys(curve).tobytes()) for curve in gapped])


class _ControlReader:
    """Turns Blender's data into plain values. It follows a pointer to an object only the first time."""

    def __init__(self) -> None:
        self._survey, self._numbers = SceneFingerprint(), dict[Any, int]()
        self._animated, self._rigging = cache(_animated), cache(self._read_rigging)  # many actions share one rig

    def of_object(self, obj: Any, action: Any = None) -> list[Any]:
        """Describe an object as it plays, or as it would with nothing but an action."""
        self._numbers.setdefault(obj, len(self._numbers))
        own, animation = _playing(obj, action), obj.animation_data
        animated = frozenset({*self._animated(obj), *(curve.data_path for curve in own)})
        found = [list(self._shaped(own)), self._rigging(obj, animated)]
        if animation and not action:
            found += [getattr(animation, name) for name in takes.PLAYBACK if f"animation_data.{name}" not in animated]
            found += map(self._strip, curves.playing_strips(obj))
        return found

    def _read_rigging(self, obj: Any, animated: Set[str]) -> int:
        """Return a checksum of an object's constraints, drivers and parent."""
        constraints = [
            (number, self._settings(constraint, animated))
            for number, owner in enumerate((obj, *(obj.pose.bones if obj.pose else ())))
            for constraint in owner.constraints
            if constraint.name != holds.CARRIER
        ]
        drivers = [(self._keys([curve]), self._driver(curve.driver, animated)) for curve in _drivers(obj)]
        return checksum(constraints, drivers, self._value(obj.parent))

    def _shaped(self, own: Any) -> Iterator[Any]:
        """Yield what makes some curves play something other than their keys."""
        for curve in filter(curves.is_endless, own):
            yield curve.data_path, curve.array_index, curve.extrapolation, self._value(curve.modifiers)

    def _keys(self, own: Any) -> list[Any]:
        keys = [(curve.data_path, curves.is_live(curve), curves.read_keys(curve).tobytes()) for curve in own]
        return [checksum(keys), *self._shaped(own)]

    def _strip(self, strip: Any) -> list[Any]:
        plain = self._settings(strip, set(), {"influence", "fcurves", "strips", "action"})
        keys = self._keys([*strip.fcurves, *curves.strip_curves([strip])])
        return [plain, keys, [self._strip(inner) for inner in strip.strips]]

    def _driver(self, driver: Any, animated: Set[str]) -> list[Any]:
        """Describe a driver, with the custom properties that it reads, such as a rig's sliders."""
        targets = [target for variable in driver.variables for target in variable.targets if target.id]
        sliders = [
            _resolved(target.id, target.data_path)
            for target in targets
            if target.data_path.endswith('"]')
            and not any(target.data_path in paths for paths in (animated, self._animated(target.id)))
        ]
        return [self._settings(driver, set(), {"is_valid"}), sliders]

    def _settings(self, data: Any, animated: Set[str], skipped: Any = ()) -> list[Any]:
        """Return the values of a structure's properties, but not of the animated ones, which follow the playhead."""
        path = data.path_from_id() if animated else ""
        return [
            self._value(getattr(data, name))
            for name, item in data.bl_rna.properties.items()
            if (item.type == "COLLECTION" or name == "type" or not item.is_readonly)
            and not (name in INERT or name in skipped or f"{path}.{name}" in animated or name.endswith("slots"))
        ]

    def _value(self, value: Any) -> Any:
        if isinstance(value, bpy.types.Object):
            return (
                self._numbers[value] if value in self._numbers else (self.of_object(value), self._survey.stamp(value))
            )
        if isinstance(value, bpy.types.Action):
            bags = [curves.bag_of(value, slot) for slot in value.slots]
            return self._keys([curve for bag in bags if bag for curve in bag.fcurves])
        if isinstance(value, bpy.types.ID):
            return value.id_type
        if isinstance(value, bpy.types.ActionSlot):
            return value.handle
        if isinstance(value, bpy.types.bpy_struct):
            return self._settings(value, set())
        if value is None or isinstance(value, str | int | float):
            return value
        return sorted(value) if isinstance(value, set) else [self._value(item) for item in value]


def _drivers(block: Any) -> list[Any]:
    return list(block.animation_data.drivers) if block.animation_data else []


def _animated(block: Any) -> set[str]:
    """Return the paths of a data-block's properties that are keyed or driven."""
    if not getattr(block, "animation_data", None):
        return set()
    return {curve.data_path for curve in (*curves.all_curves(block), *_drivers(block))}


def _resolved(block: Any, path: str) -> float | None:
    try:
        value = block.path_resolve(path)
    except ValueError:  # the property has been deleted
        return None
    return value if isinstance(value, int | float) else None
