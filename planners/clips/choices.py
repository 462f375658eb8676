"""The names that users give. Imports no numpy, because Blender builds its settings from this."""

from collections.abc import Collection

BEHAVIOURS = ("walk", "jog", "duck", "jump", "wait")
SEARCHES = ("auto", "graph", "hubs", "cuts", "behaviours")
MOST_CLIPS = 2000
ENDINGS = (".bvh", ".fbx", ".glb", ".gltf")
SLOWEST_RATE, FASTEST_RATE = 5.0, 1000.0


def is_file(name: str) -> bool:
    return name.lower().endswith(ENDINGS)


def unused(name: str, names: Collection[str]) -> str:
    return next(own for own in (name, *(f"{name} {n}" for n in range(2, len(names) + 3))) if own not in names)
