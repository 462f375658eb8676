"""The program of a child process: `python process_main.py PACKAGE MODULE FUNCTION`.

Cached kernels and pickles name their package, and an extension's exists only inside Blender, so it is made up here.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType


def main(package: str, name: str, function: str) -> None:
    words = package.split(".")
    for count in range(1, len(words) + 1):
        module = sys.modules[".".join(words[:count])] = ModuleType(".".join(words[:count]))
        module.__path__ = [str(Path(__file__).parents[1])] if count == len(words) else []
    getattr(import_module(f"{package}.planners.{name}"), function)()


if __name__ == "__main__":
    main(*sys.argv[1:])
