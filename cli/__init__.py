"""The command line: `waypose ...` where pip installed it, and `blender -c waypose ...` as an extension."""

from typing import Any

_commands: list[Any] = []


def register() -> None:
    import bpy

    from .main import main

    _commands.append(bpy.utils.register_cli_command("waypose", main))


def unregister() -> None:
    import bpy

    bpy.utils.unregister_cli_command(_commands.pop())
