"""Waypose: planned character animation for Blender. Scripts start from `waypose.api`."""


def register() -> None:
    from . import cli, operators, ui
    from .addon import jobs
    from .addon.shot import markers
    from .addon.stored import settings

    jobs.place_cache()
    for part in (settings, markers, operators, ui, cli):
        part.register()


def unregister() -> None:
    from . import cli, operators, ui
    from .addon.shot import markers
    from .addon.stored import settings

    for part in (cli, ui, operators, markers, settings):
        part.unregister()


def glTF2ExportUserExtension() -> object:
    """Return our hooks for Blender's glTF exporter, which looks for this name in each enabled add-on."""
    from .addon.gltf_export import PropMerger

    return PropMerger()
