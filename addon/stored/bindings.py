"""Bind a declared option to Blender properties: define them, read and write its value, and draw them.

The bindings here are for plain values, which the sidebar, a step and an operator all keep alike. Objects are kept
differently by each: see `step_bindings.py` and `operators/bindings.py`. This module imports no numpy.
"""

import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import UILayout

from ...planners.body.limits import title
from ...planners.body.style import PRESETS, SLIDERS, Style
from ...shots import option_types as types
from ...shots.declaration import Option
from .properties import Flags, Group, Properties, merged

CUSTOM = types.Item("custom", "Custom", "As the sliders under Walk say")
SAME_SLIDER = 1e-4  # a slider that is this near its preset's value has not been moved; it is stored in single precision
GRIP_EMPTY = "An empty that sets the grip: the palm goes there, with the fingers along its -Y and facing its -Z"


@dataclass(frozen=True)
class Binding:
    """The link between a declared option and the one Blender property that keeps its value.

    Subclasses serve the options that need several properties or a conversion. In every method, `owner` is the property
    group or the operator that has the properties.
    """

    option: Option
    name: str  # the name of its property, or of the main one if it has several

    def properties(self, flags: Flags) -> Properties:
        """Return the definitions of the option's properties, by their names."""
        return {self.name: self._property(flags)}

    def read(self, owner: Group) -> Any:
        """Return the option's value."""
        value = getattr(owner, self.name)
        return as_typed(value) if isinstance(value, float) else value

    def write(self, owner: Group, value: Any) -> None:
        """Set the option's value."""
        setattr(owner, self.name, value)

    def draw(self, layout: UILayout, owner: Group) -> None:
        """Draw the option's controls."""
        layout.prop(owner, self.name)

    def is_given(self, owner: Group) -> bool:
        """Tell whether an operator's caller has given the option."""
        return any(owner.is_property_set(name) for name in self.properties({}))

    def complete(self, owner: Group) -> None:
        """Set those of an operator's properties that follow from the ones that its caller has given."""

    def fill(self, owner: Group, settings: Group) -> None:
        """Copy the sidebar's setting into those of an operator's properties that its caller has not given."""
        for name, theirs in zip(self.properties({}), self.as_setting().properties({}), strict=True):
            if not owner.is_property_set(name):
                setattr(owner, name, getattr(settings, theirs))

    def as_setting(self) -> Self:
        """Return the binding under the name that the option has in the sidebar."""
        return replace(self, name=self.option.setting or self.name)

    def _property(self, flags: Flags) -> object:
        """Return the definition of the property that suits the option's type."""
        option, kind = self.option, self.option.type
        shared = {"name": option.label, "description": option.tip, **flags}
        match kind:
            case types.Switch():
                return BoolProperty(default=option.default, **shared)
            case types.Whole() | types.GripChoice():
                whole = kind if isinstance(kind, types.Whole) else kind.rank
                most = min(whole.most, types.MOST_STORED)
                usual = min(whole.usual_most, most)
                return IntProperty(default=option.default, min=whole.least, max=most, soft_max=usual, **shared)
            case types.Frame():
                return IntProperty(default=option.default or kind.suggested, **shared)
            case types.Amount():
                default = option.default or kind.suggested
                digits = max(2, -round(math.log10(kind.step)))
                span: Flags = {"min": kind.least, "max": kind.most, "step": 100 * kind.step, "precision": digits}
                return FloatProperty(default=default, **span, **shared)
            case types.Facing():
                return FloatProperty(unit="ROTATION", step=500, precision=0, **shared)
            case types.Choice():
                return EnumProperty(items=_items(option), default=option.default, **shared)
        return StringProperty(**shared)


class Switched(Binding):
    """The binding of a value with a tick box, `use_<name>`. While the box is off, the option is None."""

    @property
    def switch(self) -> str:
        """The name of the tick box's property."""
        return f"use_{self.name}"

    def properties(self, flags: Flags) -> Properties:
        tip = f"Choose this yourself. By default, {self.option.unset}"
        switch = BoolProperty(name=f"Set {self.option.label}", description=tip, **flags)
        return {self.switch: switch, **super().properties(flags)}

    def read(self, owner: Group) -> Any:
        return super().read(owner) if getattr(owner, self.switch) else None

    def write(self, owner: Group, value: Any) -> None:
        setattr(owner, self.switch, value is not None)
        if value is not None:
            super().write(owner, value)

    def draw(self, layout: UILayout, owner: Group) -> None:
        row = layout.row(heading=self.option.label)
        row.prop(owner, self.switch, text="")
        value = row.row()
        value.active = getattr(owner, self.switch)
        value.prop(owner, self.name, text="")

    def complete(self, owner: Group) -> None:
        if owner.is_property_set(self.name) and not owner.is_property_set(self.switch):
            setattr(owner, self.switch, True)


class Angle(Switched):
    """The binding of a facing that can only be an angle. The angle is read exactly as it is stored."""

    def read(self, owner: Group) -> float | None:
        return getattr(owner, self.name) if getattr(owner, self.switch) else None


class ZeroForUsual(Binding):
    """The binding of a limit, whose property holds 0 for None."""

    def properties(self, flags: Flags) -> Properties:
        option, limit = self.option, self._limit
        tip = f"{option.tip}. At 0 {option.unset}"
        return {self.name: FloatProperty(name=option.label, description=tip, min=0, max=limit.most, step=10, **flags)}

    def read(self, owner: Group) -> float | None:
        return max(value, self._limit.least) if (value := super().read(owner)) else None

    def write(self, owner: Group, value: float | None) -> None:
        super().write(owner, value or 0)

    @property
    def _limit(self) -> types.Limit:
        assert isinstance(self.option.type, types.Limit)
        return self.option.type


class Flagged(Binding):
    """The binding of any number of choices, which are kept as a set of flags."""

    def properties(self, flags: Flags) -> Properties:
        option = self.option
        flags = flags | {"options": {*flags.get("options", ()), "ENUM_FLAG"}, "default": set(option.default)}
        return {self.name: EnumProperty(name=option.label, description=option.tip, items=_items(option), **flags)}

    def read(self, owner: Group) -> list[str]:
        return sorted(getattr(owner, self.name))

    def draw(self, layout: UILayout, owner: Group) -> None:
        layout.column().prop(owner, self.name)


class StyleWithSliders(Binding):
    """The binding of a gait's style. Choosing a preset sets the sliders, and moving a slider makes it Custom."""

    def properties(self, flags: Flags) -> Properties:
        option = self.option
        items = _items(option, CUSTOM)
        style = EnumProperty(name=option.label, description=option.tip, items=items, update=_set_sliders, **flags)
        sliders = {
            name: FloatProperty(
                name=title(name),
                description=item.metadata["tip"],
                default=getattr(Style, name),
                min=item.metadata["range"][0],
                max=item.metadata["range"][1],
                subtype="FACTOR",
                update=_switch_to_custom,
                **flags,
            )
            for name, item in SLIDERS.items()
        }
        return {"style": style, **sliders}

    def read(self, owner: Group) -> str | Style:
        if owner.style != CUSTOM.name:
            return str(owner.style)
        return Style(**{name: round(getattr(owner, name), 4) for name in SLIDERS})

    def write(self, owner: Group, value: str | Style) -> None:
        owner.style = CUSTOM.name if isinstance(value, Style) else value
        for name in SLIDERS if isinstance(value, Style) else ():
            setattr(owner, name, getattr(value, name))

    def draw(self, layout: UILayout, owner: Group) -> None:
        for name in ("style", *(SLIDERS if owner.style == CUSTOM.name else ())):
            layout.prop(owner, name)

    def complete(self, owner: Group) -> None:
        if self.is_given(owner) and not owner.is_property_set("style"):
            owner.style = CUSTOM.name

    def fill(self, owner: Group, settings: Group) -> None:
        if not owner.is_property_set("style"):
            owner.style = settings.style
        if owner.style == CUSTOM.name:
            super().fill(owner, settings)


class ClipName(Binding):
    """The binding of a clip's name, which is drawn with the entries of the Clips list as suggestions."""

    def read(self, owner: Group) -> str | None:
        return getattr(owner, self.name).strip() or None

    def write(self, owner: Group, value: str | None) -> None:
        super().write(owner, value or "")

    def draw(self, layout: UILayout, owner: Group) -> None:
        scene: Group = bpy.context.scene
        layout.prop_search(owner, self.name, scene.waypose, "clips", results_are_suggestions=True)


class ClipsSwitch(Binding):
    """The binding of a list of clips, which is kept as `use_clips`: whether to use the scene's Clips list."""

    def properties(self, flags: Flags) -> Properties:
        return {"use_clips": BoolProperty(name=self.option.label, description=self.option.tip, **flags)}

    def read(self, owner: Group) -> Any:
        return owner.use_clips

    def write(self, owner: Group, value: bool | tuple[str, ...]) -> None:
        owner.use_clips = bool(value)

    def draw(self, layout: UILayout, owner: Group) -> None:
        layout.prop(owner, "use_clips")


class OneTag(Binding):
    """The binding of a list of tag spans, of which only the first is kept: a tag and its two frames."""

    def properties(self, flags: Flags) -> Properties:
        return {
            "tag": StringProperty(name=self.option.label, description=self.option.tip, **flags),
            "tag_start": IntProperty(name="From", description="The first frame of the tag", default=30, **flags),
            "tag_end": IntProperty(name="To", description="The last frame of the tag", default=90, **flags),
        }

    def read(self, owner: Group) -> list[types.TagSpan]:
        return [(owner.tag, owner.tag_start, owner.tag_end)] if owner.tag.strip() else []

    def write(self, owner: Group, value: Sequence[types.TagSpan]) -> None:
        owner.tag, owner.tag_start, owner.tag_end = value[0] if value else ("", owner.tag_start, owner.tag_end)

    def draw(self, layout: UILayout, owner: Group) -> None:
        column = layout.column(align=True)
        for name in ("tag", "tag_start", "tag_end") if owner.tag else ("tag",):
            column.prop(owner, name)


Table = Mapping[type[types.OptionType], type[Binding]]
"""The class of binding to use for each type of option, and for its subclasses."""
_PLAIN: Table = {
    types.Facing: Angle,
    types.Limit: ZeroForUsual,
    types.Choices: Flagged,
    types.GaitStyle: StyleWithSliders,
    types.AClip: ClipName,
    types.ClipList: ClipsSwitch,
    types.TagSpans: OneTag,
}


def bind(option: Option, own: Table | None = None) -> Binding:
    """Return the binding for an option. `own` has the bindings by which one kind of owner departs from the usual."""
    known = {**_PLAIN, **(own or {})}
    found = next((known[kind] for kind in type(option.type).__mro__ if kind in known), None)
    return (found or (Switched if option.default is None else Binding))(option, option.name)


def properties_of(bindings: Iterable[Binding], flags: Flags) -> Properties:
    """Return the definitions of the properties of several options."""
    return merged(*(binding.properties(flags) for binding in bindings))


def values_of(bindings: Iterable[Binding], owner: Group) -> dict[str, Any]:
    """Return the values of several options, by their names."""
    return {binding.option.name: binding.read(owner) for binding in bindings}


def applying(bindings: list[Binding], owner: Group) -> list[Binding]:
    """Return the bindings of those of a request's options that apply, given the values of the others."""
    given = values_of(bindings, owner)
    return [binding for binding in bindings if binding.option.applies(given)]


def as_typed(value: float, stored_as: Callable[[float], float] = float) -> float:
    """Return the number that the user probably typed: the shortest that gives the same value in single precision.

    `stored_as` converts the number to the unit in which it is stored.
    """
    shortened = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    wanted = struct.pack("f", stored_as(value))
    return next((short for short in shortened if struct.pack("f", stored_as(short)) == wanted), value)


def _items(option: Option, *more: types.Item) -> list[tuple[str, str, str]]:
    assert isinstance(option.type, types.Choice)
    return [(item.name, item.label, item.tip) for item in (*option.type.items, *more)]


_setting_sliders: list[bool] = []  # not empty while a preset is setting them


def _set_sliders(owner: Group, _: object) -> None:
    """Set the sliders to the preset that has been chosen."""
    if owner.style != CUSTOM.name and not _setting_sliders:
        _setting_sliders.append(True)
        try:
            for name in SLIDERS:
                setattr(owner, name, getattr(PRESETS[owner.style], name))
        finally:
            _setting_sliders.clear()


def _switch_to_custom(owner: Group, _: object) -> None:
    """Switch the style to Custom once a slider differs from the preset."""
    preset = PRESETS.get(owner.style)
    if not preset or _setting_sliders:
        return
    if any(abs(getattr(owner, name) - getattr(preset, name)) > SAME_SLIDER for name in SLIDERS):
        owner.style = CUSTOM.name
