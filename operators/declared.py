"""An operator whose name, tooltip, properties and redo panel all come from the declaration of its request."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from bpy.props import BoolProperty
from bpy.types import Context, Object

from .. import api
from ..addon import notes
from ..addon.sidebar import defaults
from ..addon.stored import lookup
from ..addon.stored.bindings import Binding, applying, properties_of, values_of
from ..shots.declaration import Options
from .base import HIDDEN, TRANSIENT, LongRunning
from .bindings import NameOrLocation, bind

Declared = TypeVar("Declared", bound=Options)


class ShowsResult(LongRunning):
    """An operator that goes to its result or draws it, when it is clicked and not called by a script."""

    __annotations__ = {
        "show_result": BoolProperty(
            name="Show Result", description="Go to the result, or switch its overlay on", **HIDDEN
        )
    }

    def given(self, name: str) -> Any:
        """Return a property's value if it has been set, and else None."""
        return getattr(self.properties, name) if self.properties.is_property_set(name) else None

    def default(self, name: str, value: object) -> None:
        """Set a property, unless the caller has."""
        if not self.properties.is_property_set(name):
            setattr(self.properties, name, value)

    def prepare(self, context: Context) -> None:
        self.default("show_result", True)

    def draw(self, context: Context) -> None:
        pass

    def report_take(self, take: api.Take, otherwise: str) -> None:
        """Show a take's messages as a warning, or else a line that says what was done."""
        notes.current.messages = take.messages
        self.report({"WARNING" if take.messages else "INFO"}, " ".join(take.messages) or otherwise)


class FromDeclaration(ShowsResult, Generic[Declared]):
    """The operator of a declared request. A subclass names that, as in `class Op(FromDeclaration, declared=Repair)`."""

    if TYPE_CHECKING:  # Blender would take these for properties
        _declared: type[Declared]
        _bindings: list[Binding]

    def __init_subclass__(cls, declared: type[Declared] | None = None) -> None:
        if declared:
            cls._declared = declared
            cls._bindings = [bind(one, one in declared.needs()) for one in declared.declared() if one.in_operators]
            cls.bl_idname, cls.bl_label, cls.bl_description = f"waypose.{declared.kind}", declared.title, declared.tip()
            cls.__annotations__ = properties_of(cls._bindings, TRANSIENT) | cls.__annotations__

    def performer(self) -> Object:
        """Return the character or the object that it works on."""
        return lookup.character(self.character)

    def prepare(self, context: Context) -> None:
        """Fill in the options that were not given from the sidebar and the selection."""
        super().prepare(context)
        performer, own = self.performer(), self.properties
        for binding in self._bindings:
            binding.complete(own)
            if (settings := defaults.settings_for(binding.option, context, performer)) is not None:
                binding.fill(own, settings)
            elif binding.is_given(own):
                continue
            elif value := defaults.value_of(binding.option, context, performer, values_of(self._bindings, own)):
                binding.write(own, value)
            elif isinstance(binding, NameOrLocation):
                own.location = context.scene.cursor.location

    def option_values(self) -> dict[str, Any]:
        """Return the values of its options, by their names."""
        for binding in self._bindings:
            binding.complete(self.properties)
        return values_of(self._bindings, self.properties)

    def checked_options(self) -> Declared:
        """Return its options as its request takes them."""
        return self._declared(**self.option_values())

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        for binding in applying(self._bindings, self.properties):
            binding.draw(self.layout, self.properties)
