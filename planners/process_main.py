"""The entry point of a child process: `python process_main.py PACKAGE MODULE FUNCTION`.

Cached kernels and pickles refer to their package by name. An extension's package exists only inside Blender, so a
package of that name is created here.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType


def main(package: str, name: str, function: str) -> None:
    """Create the package and its parents, and call a function of one of the planners' modules."""
    parts = package.split(".")
    for count in range(1, len(parts) + 1):
        module = sys.modules[".".join(parts[:count])] = ModuleType(".".join(parts[:count]))
        module.__path__ = [str(Path(__file__).parents[1])] if count == len(parts) else []
    getattr(import_module(f"{package}.planners.{name}"), function)()


if __name__ == "__main__":
    main(*sys.argv[1:])
