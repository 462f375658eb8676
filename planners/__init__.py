"""Motion planning on numpy arrays, usable without Blender.

The names in `__all__` are public. They load on first use, so that enabling the extension imports no numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import PlanError
    from .progress import Progress
    from .search.connect import SearchSettings, rrt_connect
    from .search.shorten import shortcut
    from .search.space import Path, Space

__all__ = ["Path", "PlanError", "Progress", "SearchSettings", "Space", "rrt_connect", "shortcut"]

_HOMES = ("errors", "progress", "search.space", "search.connect", "search.shorten")


def __getattr__(name: str) -> object:
    if name in __all__:
        for home in _HOMES:
            module = import_module(f".{home}", __name__)
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
