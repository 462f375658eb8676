"""Load the requests on first use, as `loader.requests`, because numpy, scipy and numba take a second to import."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import requests as requests
else:

    def __getattr__(name: str) -> object:
        if name != "requests":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(".requests", __package__)
