"""The names that users give. Imports no numpy, because Blender builds its settings from this."""

BEHAVIOURS = ("walk", "jog", "duck", "jump", "wait")
SEARCHES = ("auto", "graph", "hubs", "cuts", "behaviours")
MOST_CLIPS = 2000
ENDINGS = (".bvh", ".fbx", ".glb", ".gltf")


def is_file(name: str) -> bool:
    return name.lower().endswith(ENDINGS)
