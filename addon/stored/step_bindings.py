"""Define the bindings by which a stored step keeps its options. Objects are pointers, so they may be renamed."""

import json
import math
from collections.abc import Sequence

from bpy.props import (
    BoolProperty,
    CollectionProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Object, UILayout

from ...shots import option_types as types
from ...shots.declaration import Option
from ...shots.steps import MOST_STEPS, StoredPlace
from . import bindings, lookup
from .bindings import GRIP_EMPTY, Binding, ClipsSwitch, OneTag, Switched, as_typed
from .lookup import ScenePlace
from .properties import FIXED, Flags, Group, Properties, group

LABEL_SHARE = 0.4  # the part of a row's width that its label takes, as in Blender's own rows

PlaceGroup = group(
    "WayposePlace",
    {
        "object": PointerProperty(name="Object", description="The object that marks the place", type=Object),
        "is_point": BoolProperty(name="Point", description="Give a point in the world instead of an object", **FIXED),
        "point": FloatVectorProperty(name="Point", description="In the world", subtype="TRANSLATION", **FIXED),
    },
)


class ObjectPointer(Binding):
    """The binding of one object."""

    def properties(self, flags: Flags) -> Properties:
        return {self.name: PointerProperty(name=self.option.label, description=self.option.tip, type=Object)}

    def write(self, owner: Group, value: str | None) -> None:
        super().write(owner, _object(value))


class PlacePointer(Binding):
    """The binding of a place, which is an object or a point."""

    def properties(self, flags: Flags) -> Properties:
        return {self.name: PointerProperty(type=PlaceGroup)}

    def read(self, owner: Group) -> ScenePlace | None:
        return _read_place(getattr(owner, self.name))

    def write(self, owner: Group, value: StoredPlace | None) -> None:
        _write_place(getattr(owner, self.name), value)

    def draw(self, layout: UILayout, owner: Group) -> None:
        _draw_place(layout, getattr(owner, self.name), self.option.label, may_be_point=True)


class PlaceRows(Binding):
    """The binding of a list of objects or of places, which is drawn with a row for each."""

    def properties(self, flags: Flags) -> Properties:
        return {self.name: CollectionProperty(type=PlaceGroup)}

    def read(self, owner: Group) -> tuple[ScenePlace, ...]:
        return tuple(filter(None, map(_read_place, getattr(owner, self.name))))

    def write(self, owner: Group, value: tuple[StoredPlace, ...]) -> None:
        getattr(owner, self.name).clear()
        for place in value:
            _write_place(getattr(owner, self.name).add(), place)

    def draw(self, layout: UILayout, owner: Group) -> None:
        rows, kind = getattr(owner, self.name), self.option.type
        may_be_point = isinstance(kind, types.Several) and isinstance(kind.each, types.APlace)
        for number, place in enumerate(rows):
            row = _draw_place(layout, place, "" if number else self.option.label, may_be_point)
            remove: Group = row.operator("waypose.list_place", text="", icon="X")
            remove.option, remove.row = self.name, number
        last_row = _labelled(layout, "" if rows else self.option.label)
        add: Group = last_row.operator("waypose.list_place", text="Add", icon="ADD")
        add.option = self.name


class AngleOrPlace(Switched):
    """The binding of a facing, which is an angle unless `faced` has a place to face."""

    def properties(self, flags: Flags) -> Properties:
        return super().properties(flags) | {"faced": PointerProperty(type=PlaceGroup)}

    def read(self, owner: Group) -> ScenePlace | float | None:
        if not getattr(owner, self.switch):
            return None
        return _read_place(owner.faced) or math.radians(as_typed(math.degrees(getattr(owner, self.name)), math.radians))

    def write(self, owner: Group, value: StoredPlace | float | None) -> None:
        setattr(owner, self.switch, value is not None)
        setattr(owner, self.name, value if isinstance(value, float) else 0)
        _write_place(owner.faced, None if isinstance(value, float) else value)

    def draw(self, layout: UILayout, owner: Group) -> None:
        super().draw(layout, owner)
        if getattr(owner, self.switch):
            _draw_place(layout, owner.faced, "Or Face", may_be_point=True)


class RankOrEmpty(Binding):
    """The binding of a grip, which is its rank unless `grip_empty` has an object."""

    def properties(self, flags: Flags) -> Properties:
        empty = PointerProperty(name="Grip Empty", description=GRIP_EMPTY, type=Object)
        return super().properties(flags) | {"grip_empty": empty}

    def read(self, owner: Group) -> Object | int:
        return owner.grip_empty or super().read(owner)

    def write(self, owner: Group, value: str | int) -> None:
        owner.grip_empty = _object(value)
        super().write(owner, 0 if isinstance(value, str) else value)

    def draw(self, layout: UILayout, owner: Group) -> None:
        super().draw(layout, owner)
        layout.prop(owner, "grip_empty")


class NumberOrName(Binding):
    """The binding of a reference to another step, which is kept as `step_number` or `step_name`."""

    def properties(self, flags: Flags) -> Properties:
        tip = "The number of the step to wait for. 0 is the last"
        return {
            "step_number": IntProperty(name=self.option.label, description=tip, min=0, max=MOST_STEPS, **flags),
            "step_name": StringProperty(name="Or Named", description="The name of the step to wait for", **flags),
        }

    def read(self, owner: Group) -> int | str | None:
        return owner.step_name or owner.step_number or None

    def write(self, owner: Group, value: int | str | None) -> None:
        owner.step_name, owner.step_number = (value, 0) if isinstance(value, str) else ("", value or 0)

    def draw(self, layout: UILayout, owner: Group) -> None:
        layout.prop(owner, "step_number")
        layout.prop(owner, "step_name")


class NamedClips(ClipsSwitch):
    """The binding of a step's clips, which are those of the Clips list unless a script has named others."""

    def properties(self, flags: Flags) -> Properties:
        names = StringProperty(description="Its clips, unless they are the list's, as JSON", options={"HIDDEN"})
        return super().properties(flags) | {"clip_names": names}

    def read(self, owner: Group) -> bool | list[str]:
        return owner.use_clips and (json.loads(owner.clip_names or "[]") or True)

    def write(self, owner: Group, value: bool | tuple[str, ...]) -> None:
        super().write(owner, value)
        owner.clip_names = json.dumps(value) if isinstance(value, tuple) else ""


class AllTags(OneTag):
    """The binding of a list of tag spans: the one that the panel shows, and any more that a script has given."""

    def properties(self, flags: Flags) -> Properties:
        more = StringProperty(description="The tags after the first, as JSON", options={"HIDDEN"})
        return super().properties(flags) | {"more_tags": more}

    def read(self, owner: Group) -> list[types.TagSpan]:
        """Return the spans, without those of the script's that the shown one has been dragged over."""
        if not (shown := super().read(owner)):
            return []
        tag, first, last = shown[0]
        last = max(last, first + 1)
        others = (span for span in json.loads(owner.more_tags or "[]") if span[0] != tag.strip().casefold())
        return [(tag, first, last), *(span for span in others if span[2] <= first or last <= span[1])]

    def write(self, owner: Group, value: Sequence[types.TagSpan]) -> None:
        super().write(owner, value)
        owner.more_tags = json.dumps(value[1:])


_IN_STEPS: bindings.Table = {
    types.AnObject: ObjectPointer,
    types.APlace: PlacePointer,
    types.Several: PlaceRows,
    types.Facing: AngleOrPlace,
    types.GripChoice: RankOrEmpty,
    types.StepReference: NumberOrName,
    types.ClipList: NamedClips,
    types.TagSpans: AllTags,
}


def bind(option: Option) -> Binding:
    """Return the binding by which a stored step keeps an option."""
    return bindings.bind(option, _IN_STEPS)


def _object(name: object) -> Object | None:
    return lookup.scene_object(name, "step") if isinstance(name, str) else None


def _read_place(stored: Group) -> ScenePlace | None:
    return tuple(map(as_typed, stored.point)) if stored.is_point else stored.object


def _write_place(stored: Group, value: StoredPlace | None) -> None:
    stored.object, stored.is_point = _object(value), isinstance(value, tuple)
    stored.point = value if stored.is_point else (0, 0, 0)


def _labelled(layout: UILayout, label: str) -> UILayout:
    """Draw a label as Blender does for a property, and return the row beside it."""
    halves = layout.split(factor=LABEL_SHARE, align=True)
    left, right = halves.row(), halves.row(align=True)
    left.alignment = "RIGHT"
    right.use_property_split = False
    left.label(text=label)
    return right


def _draw_place(layout: UILayout, place: Group, label: str, may_be_point: bool) -> UILayout:
    """Draw a place's object or point, and return the row that it is in."""
    row = _labelled(layout, label)
    row.column(align=True).prop(place, "point" if place.is_point else "object", text="")
    if may_be_point:
        row.prop(place, "is_point", text="", icon="EMPTY_AXIS")
    return row
