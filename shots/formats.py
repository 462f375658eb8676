"""The kinds of file that Blender's own add-ons import and export."""

from importlib import import_module

KINDS = {".bvh": "bvh", ".fbx": "fbx", ".glb": "gltf", ".gltf": "gltf"}
ADD_ONS = {"bvh": "io_anim_bvh", "fbx": "io_scene_fbx", "gltf": "io_scene_gltf2"}


def enable(kind: str) -> None:
    """They come with Blender, but a user may have switched them off."""
    add_ons = import_module("addon_utils")
    if not add_ons.check(ADD_ONS[kind])[1]:
        add_ons.enable(ADD_ONS[kind], default_set=True)


def cause_of(error: Exception) -> str:
    """An operator's error may hold a whole traceback, which ends with the cause and its location."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
    return lines[-1].removeprefix("Error: ") if lines else "it gave no reason"
