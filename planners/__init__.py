"""Motion planning on numpy arrays, usable without Blender.

The names in `__all__` are public. They load on first use, so that enabling the extension imports no numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import PlanError
    from .progress import Progress
    from .search.attractors import attractors
    from .search.box import BoxSpace
    from .search.connect import rrt_connect
    from .search.experience import Experience
    from .search.prm import prm
    from .search.query import Path, SearchSettings
    from .search.roadmap import Roadmap, RoadmapSettings, build_roadmap
    from .search.rrt import rrt
    from .search.sbl import sbl
    from .search.shorten import shortcut
    from .search.space import Space

__all__ = [
    "BoxSpace",
    "Experience",
    "Path",
    "PlanError",
    "Progress",
    "Roadmap",
    "RoadmapSettings",
    "SearchSettings",
    "Space",
    "attractors",
    "build_roadmap",
    "prm",
    "rrt",
    "rrt_connect",
    "sbl",
    "shortcut",
]

_SEARCH = ("space", "box", "query", "rrt", "connect", "sbl", "shorten", "experience", "attractors", "roadmap", "prm")
_PUBLIC_MODULES = ("errors", "progress", *(f"search.{name}" for name in _SEARCH))


def __getattr__(name: str) -> object:
    """Import a public name from its module when it is first asked for."""
    if name in __all__:
        for module_name in _PUBLIC_MODULES:
            module = import_module(f".{module_name}", __name__)
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
