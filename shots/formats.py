"""The kinds of file that Blender's own add-ons import and export."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

KINDS = {".bvh": "bvh", ".fbx": "fbx", ".glb": "gltf", ".gltf": "gltf"}
ADD_ONS = {"bvh": "io_anim_bvh", "fbx": "io_scene_fbx", "gltf": "io_scene_gltf2"}


@contextmanager
def enabled(kind: str, preferences: Any) -> Iterator[None]:
    """Enable a format's add-on for the length of the block, and then leave Blender's preferences as they were."""
    add_ons, name, was_dirty = import_module("addon_utils"), ADD_ONS[kind], preferences.is_dirty
    was_listed, was_loaded = name in preferences.addons, add_ons.check(name)[1]
    if not (was_listed and was_loaded):  # glTF's works only while it is listed in the preferences
        add_ons.enable(name, default_set=True)
    own = preferences.addons[name].preferences  # glTF's switches a panel on when a file has material variants
    switches = {key: getattr(own, key) for key in dir(own) if isinstance(getattr(own, key), bool)} if own else {}
    try:
        yield
    finally:
        for key, value in switches.items():
            if getattr(own, key) != value:
                setattr(own, key, value)
        if not was_loaded:
            add_ons.disable(name, refresh_handled=True)
        if not was_listed:
            preferences.addons.remove(preferences.addons[name])
        preferences.is_dirty = was_dirty


def cause_of(error: Exception) -> str:
    """Return the cause of an operator's error, whose text may be a whole traceback and a location."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
    return lines[-1].removeprefix("Error: ") if lines else "it gave no reason"
