"""Waypose: planned character animation for Blender. Scripts start from `waypose.api`."""


def register() -> None:
    from . import cli, operators, ui
    from .addon import jobs, settings

    jobs.place_cache()
    for part in (settings, operators, ui, cli):
        part.register()


def unregister() -> None:
    from . import cli, operators, ui
    from .addon import settings

    for part in (cli, ui, operators, settings):
        part.unregister()
