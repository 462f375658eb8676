"""Store named two-dimensional arrays, such as the keys of many curves, in one custom property."""

from collections.abc import Mapping

import numpy as np

from ...planners import archive
from ...planners.arrays import Floats

Tables = dict[str, Floats]


def pack(tables: Mapping[str, Floats]) -> str:
    """Return an archive of some tables as text. They are stored in Blender's single precision."""
    shapes = np.array([table.shape for table in tables.values()], np.int64).reshape(-1, 2)
    numbers = np.concatenate([np.empty(0), *(table.ravel() for table in tables.values())], dtype=np.float32)
    return archive.to_text(archive.pack({"names": np.array(list(tables), str), "shapes": shapes, "numbers": numbers}))


def unpack(text: str) -> Tables:
    """Return the tables of an archive. There are none if it is empty or damaged."""
    try:
        stored = archive.Archive(archive.from_text(text))
        shapes, numbers = stored.take("shapes", np.int64, (None, 2)), stored.take("numbers", np.float64, (None,))
        parts = np.split(numbers, shapes.prod(axis=1).cumsum())[:-1]
        return dict(zip(stored.texts("names"), map(np.reshape, parts, shapes), strict=True))
    except (archive.Unusable, ValueError):
        return {}


def under(tables: Mapping[str, Floats], word: str) -> Tables:
    """Return the tables whose names begin with a word and a space, by the rest of their names."""
    return {name[len(word) + 1 :]: table for name, table in tables.items() if name.startswith(f"{word} ")}
