"""The bindings by which an operator takes its options. Blender lets an operator have objects only by their names."""

from typing import Any

import bpy
from bpy.props import CollectionProperty, FloatVectorProperty, StringProperty
from bpy.types import Object, UILayout

from ..addon.stored import bindings
from ..addon.stored.bindings import GRIP_EMPTY, Binding
from ..addon.stored.properties import Flags, Group, Properties
from ..shots import option_types as types
from ..shots.declaration import Option


class ObjectName(Binding):
    """One object."""

    def read(self, owner: Group) -> Any:
        return getattr(owner, self.name) or None

    def write(self, owner: Group, value: Object) -> None:
        super().write(owner, value.name)

    def draw(self, layout: UILayout, owner: Group) -> None:
        layout.prop_search(owner, self.name, bpy.context.scene, "objects")

    def is_given(self, owner: Group) -> bool:
        return self.read(owner) is not None


class NameOrLocation(ObjectName):
    """The place that a skill is aimed at: an object, or else the point in `location`."""

    def properties(self, flags: Flags) -> Properties:
        tip = f"The point, if there is no {self.name} object"
        location = FloatVectorProperty(name="Location", description=tip, subtype="TRANSLATION", **flags)
        return super().properties(flags) | {"location": location}

    def read(self, owner: Group) -> Any:
        return super().read(owner) or (tuple(owner.location) if owner.is_property_set("location") else None)

    def draw(self, layout: UILayout, owner: Group) -> None:
        if getattr(owner, self.name):
            super().draw(layout, owner)
        else:
            layout.prop(owner, "location")


class ObjectNames(Binding):
    """A list of objects, as `[{"name": ...}]`. The redo panel does not show it."""

    def properties(self, flags: Flags) -> Properties:
        names = CollectionProperty(
            name=self.option.label,
            description=self.option.tip,
            type=bpy.types.OperatorFileListElement,  # a plain group loses its name in Blender 5
            options={"SKIP_SAVE", "HIDDEN"},
        )
        return {self.name: names}

    def read(self, owner: Group) -> list[str]:
        return [item.name for item in getattr(owner, self.name)]

    def write(self, owner: Group, value: list[Object]) -> None:
        for obj in value:
            getattr(owner, self.name).add().name = obj.name

    def draw(self, layout: UILayout, owner: Group) -> None:
        pass

    def is_given(self, owner: Group) -> bool:
        return bool(self.read(owner))


class RankOrEmptyName(Binding):
    """A grip: its rank, unless `grip_empty` names an object."""

    def properties(self, flags: Flags) -> Properties:
        return super().properties(flags) | {
            "grip_empty": StringProperty(name="Grip Empty", description=GRIP_EMPTY, **flags)
        }

    def read(self, owner: Group) -> Any:
        return owner.grip_empty or super().read(owner)

    def write(self, owner: Group, value: Object) -> None:
        owner.grip_empty = value.name

    def draw(self, layout: UILayout, owner: Group) -> None:
        super().draw(layout, owner)
        layout.prop_search(owner, "grip_empty", bpy.context.scene, "objects")


class FrameIfGiven(Binding):
    """A frame with no tick box, which is None until it is set."""

    def read(self, owner: Group) -> Any:
        return super().read(owner) if self.is_given(owner) else None


_IN_OPERATORS: bindings.Table = {
    types.AnObject: ObjectName,
    types.Several: ObjectNames,
    types.GripChoice: RankOrEmptyName,
    types.StartFrame: FrameIfGiven,
}


def bind(option: Option, is_needed: bool = False) -> Binding:
    """Return the binding by which an operator takes an option."""
    if is_needed and isinstance(option.type, types.APlace):
        return NameOrLocation(option, option.name)
    return bindings.bind(option, _IN_OPERATORS)
