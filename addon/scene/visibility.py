"""Tell which objects a render will show, and have Blender evaluate them even where the viewport hides them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import bpy
from bpy.types import LayerCollection, Material, NodeSocket, Object

from ..animation import curves
from ..stored import settings

# Modifiers that add or remove whole parts. The others refine a shape, and are read as the viewport has them.
GENERATIVE = {"ARRAY", "BOOLEAN", "MIRROR", "NODES", "SCREW", "SKIN", "SOLIDIFY", "WIREFRAME"}

Flag: TypeAlias = tuple[object, str]
"""A Boolean property that must be flipped for something to be shown: its owner, and its name."""


class Visibility:
    """A record of which objects of the scene will be rendered. It must be made while nothing is revealed.

    An object *counts* if it is rendered, or if it is among the `stand_ins`, which the user has named as obstacles. With
    `on_any_frame`, an object whose visibility is keyed counts whatever the current frame is.
    """

    def __init__(self, stand_ins: Collection[Object] = (), on_any_frame: bool = False) -> None:
        self._stand_ins = stand_ins
        self._on_any_frame = on_any_frame
        self._layer = bpy.context.view_layer
        self._paths: dict[Object, list[LayerCollection]] = {}  # for each object, the layer collections that lead to it
        self._rendered: set[Object] = set()  # the objects that are in a collection which is rendered
        self._unseen: dict[bpy.types.Collection, set[Object]] = {}  # for each instanced one, what does not count
        self._visit([self._layer.layer_collection], True)
        self._cutters = {obj for obj in _operands() if self._is_only_a_cutter(obj)}

    def is_in_layer(self, obj: Object) -> bool:
        """Tell whether an object is in a collection that the view layer does not exclude."""
        return obj in self._paths

    def is_seen(self, obj: Object) -> bool:
        """Tell whether an object of the scene counts on the current frame."""
        return self._counts(obj, self._on_any_frame)

    def may_be_seen(self, obj: Object) -> bool:
        """Tell whether an object of the scene counts now, or has keys that may show it on another frame."""
        return self._counts(obj, True)

    def _counts(self, obj: Object, on_any_frame: bool) -> bool:
        if obj not in self._paths or obj in self._cutters:
            return False
        if obj.parent and obj.parent.instance_type in ("VERTS", "FACES"):  # only its copies are rendered
            return False
        if obj in self._rendered and _renders(obj, on_any_frame):
            return True
        return obj in self._stand_ins and (not obj.hide_viewport or (on_any_frame and _is_keyed(obj, "hide_viewport")))

    def shows_itself(self, obj: Object) -> bool:
        """Tell whether an object's own mesh counts, beside any instances that it has."""
        return bool(obj.show_instancer_for_render or (obj.instance_type == "NONE" and not obj.particle_systems))

    def unseen_members(self, obj: Object) -> set[Object]:
        """Return those objects of the collection that an object instances which do not count."""
        collection = _instanced(obj)
        if collection is None:
            return set()
        if collection not in self._unseen:
            unseen = self._unseen[collection] = set()
            rendered = set(_rendered_members(collection))
            for member in collection.all_objects:
                is_seen = obj in self._stand_ins or (member in rendered and _renders(member, self._on_any_frame))
                is_marked = settings.of(member).ignore or settings.is_soft(member)
                unseen |= self.unseen_members(member)
                if not is_seen or is_marked or member in self._cutters:
                    unseen.add(member)
        return self._unseen[collection]

    def is_concealed(self, obj: Object) -> bool:
        """Tell whether the viewport hides an object, or shows it differently from a render."""
        return not obj.visible_get() or any(self._flags_to_flip(obj, set()))

    @contextmanager
    def revealed(self, objects: Iterable[Object]) -> Iterator[None]:
        """Have the viewport show some objects as a render will, and put every flag back afterwards."""
        flags: list[Flag] = []
        hidden = []  # by the eye in the Outliner, which is no property
        visited: set[bpy.types.Collection] = set()
        for obj in objects:
            flags += self._flags_to_flip(obj, visited)
            if not obj.visible_get():
                if obj.hide_get():
                    hidden.append(obj)
                flagged = (owner for layer in self._paths[obj] for owner in (layer, layer.collection))
                flags += [(owner, "hide_viewport") for owner in flagged if owner.hide_viewport]
        before = {(owner, name): getattr(owner, name) for owner, name in flags}
        try:
            for (owner, name), value in before.items():
                setattr(owner, name, not value)
            for obj in hidden:
                obj.hide_set(False)
            if before or hidden:
                self._layer.update()
            yield
        finally:
            for obj in hidden:
                obj.hide_set(True)
            for (owner, name), value in before.items():
                setattr(owner, name, value)
            if before or hidden:
                self._layer.update()

    def _visit(self, path: list[LayerCollection], is_rendered: bool) -> None:
        """Note the objects of the last layer collection in a path, and of all those under it."""
        layer = path[-1]
        is_rendered = is_rendered and not layer.collection.hide_render
        if not layer.exclude:
            members = list(layer.collection.objects)
            self._paths.update(dict.fromkeys(members, path))
            self._rendered.update(members if is_rendered else ())
        for child in layer.children:
            self._visit([*path, child], is_rendered)

    def _is_only_a_cutter(self, obj: Object) -> bool:
        """Tell whether a modifier's operand is hidden, unrendered or drawn as wire, and so is no real thing.

        An operand that is shown and rendered as a solid is real too, such as a post that cuts its own hole.
        """
        is_hidden = obj.hide_viewport or (obj in self._paths and not obj.visible_get())
        is_unrendered = obj.hide_render or (obj in self._paths and obj not in self._rendered)
        return bool(is_hidden or is_unrendered or obj.display_type in ("WIRE", "BOUNDS"))

    def _flags_to_flip(self, obj: Object, visited: set[bpy.types.Collection]) -> Iterator[Flag]:
        """Yield the flags by which the viewport differs from a render, for an object and what it instances."""
        if obj.hide_viewport:
            yield obj, "hide_viewport"
        if obj.show_instancer_for_render and not obj.show_instancer_for_viewport and obj.type == "MESH":
            yield obj, "show_instancer_for_viewport"
        for modifier in obj.modifiers:
            if modifier.show_viewport != modifier.show_render and modifier.type in GENERATIVE:
                yield modifier, "show_viewport"
        if (collection := _instanced(obj)) and collection not in visited:
            visited.add(collection)
            for part in (collection, *collection.children_recursive):
                if part.hide_viewport and not part.hide_render:
                    yield part, "hide_viewport"
            for member in collection.all_objects:
                if not member.hide_render and member not in self._cutters:
                    yield from self._flags_to_flip(member, visited)


def is_volume(material: Material | None) -> bool:
    """Tell whether a material fills its mesh with a volume, such as mist, and gives it no surface to see."""
    tree = material and material.node_tree
    output = tree and (tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE"))
    return bool(output and _linked_nodes(output.inputs["Volume"]) and _is_transparent(output.inputs["Surface"]))


def _linked_nodes(socket: NodeSocket) -> list[Any]:
    return [link.from_node for link in socket.links if link.is_valid and not link.is_muted]


def _is_transparent(socket: NodeSocket) -> bool:
    """Tell whether a shader socket gets nothing, or nothing but transparency."""
    for node in _linked_nodes(socket):
        if node.type in ("REROUTE", "MIX_SHADER", "ADD_SHADER"):
            return all(_is_transparent(own) for own in node.inputs if own.type == "SHADER")
        alpha = node.inputs.get("Alpha") if node.type == "BSDF_PRINCIPLED" else None
        return bool(node.type == "BSDF_TRANSPARENT" or (alpha and not alpha.is_linked and alpha.default_value == 0))
    return True


def _renders(obj: Object, on_any_frame: bool) -> bool:
    """Tell whether the camera sees an object. A shadow catcher or a holdout stands for something that is filmed."""
    is_enabled = not obj.hide_render or (on_any_frame and _is_keyed(obj, "hide_render"))
    return bool(is_enabled and (obj.visible_camera or obj.is_shadow_catcher or obj.is_holdout))


def _instanced(obj: Object) -> bpy.types.Collection | None:
    return obj.instance_collection if obj.instance_type == "COLLECTION" else None


def _is_keyed(obj: Object, path: str) -> bool:
    drivers = obj.animation_data.drivers if obj.animation_data else ()
    return any(curve.data_path == path for curve in (*curves.all_curves(obj), *drivers))


def _rendered_members(collection: bpy.types.Collection) -> Iterator[Object]:
    yield from collection.objects
    for child in collection.children:
        if not child.hide_render:
            yield from _rendered_members(child)


def _operands() -> Iterator[Object]:
    """Yield the objects that give a Boolean, or a volume, its shape."""
    objects: Any = bpy.data.objects
    for obj in objects:
        for modifier in obj.modifiers:
            if modifier.type == "BOOLEAN" and modifier.operand_type == "COLLECTION":
                yield from (o for o in (modifier.collection.all_objects if modifier.collection else ()) if o != obj)
            elif modifier.type in ("BOOLEAN", "MESH_TO_VOLUME") and modifier.object:
                yield modifier.object
