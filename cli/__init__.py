"""The command line: `waypose ...` where pip installed it, and `blender -c waypose ...` as an extension."""

from typing import Any

_commands: list[Any] = []  # the handle by which the command is removed


def _command(arguments: list[str]) -> int:
    from .main import main  # a quarter of the time to enable, for what most starts of Blender never use

    return main(arguments)


def register() -> None:
    """Add the command `waypose` to Blender's command line."""
    import bpy

    _commands.append(bpy.utils.register_cli_command("waypose", _command))


def unregister() -> None:
    """Remove the command again."""
    import bpy

    bpy.utils.unregister_cli_command(_commands.pop())
