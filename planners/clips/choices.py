"""List the names and limits that users meet with clips. No numpy is imported, as Blender's settings need these."""

from collections.abc import Collection

BEHAVIOURS = ("walk", "jog", "duck", "jump", "wait")
SEARCHES = ("auto", "graph", "hubs", "cuts", "behaviours")
MOST_CLIPS = 2000  # in one character's list
ENDINGS = (".bvh", ".fbx", ".glb", ".gltf")
SLOWEST_RATE = 5.0  # frames a second that the user may give a clip
FASTEST_RATE = 1000.0  # frames a second that the user may give a clip


def is_file(name: str) -> bool:
    """Tell whether a name ends like a clip file that can be read."""
    return name.lower().endswith(ENDINGS)


def unused_name(name: str, names: Collection[str]) -> str:
    """Return `name`, with a number added if it is already among `names`."""
    return next(own for own in (name, *(f"{name} {n}" for n in range(2, len(names) + 3))) if own not in names)
