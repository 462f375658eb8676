"""The operators. Each polls, calls one API function, and reports."""

import bpy

from ..addon.sidebar import findings
from . import (
    agents,
    body_parts,
    clips,
    crowd_lists,
    crowds,
    footprints,
    learning,
    moving_parts,
    objects,
    props,
    repairs,
    samples,
    seats,
    setup,
    shots,
    skills,
    step_bars,
    takes,
    versions,
)

_MODULES = (
    skills,
    takes,
    footprints,
    clips,
    props,
    seats,
    moving_parts,
    objects,
    repairs,
    shots,
    versions,
    step_bars,
    crowds,
    agents,
    crowd_lists,
    learning,
    setup,
    body_parts,
    samples,
)
CLASSES = tuple(cls for module in _MODULES for cls in module.CLASSES)


def register() -> None:
    """Register the operators, and the list of findings that some of them work on."""
    findings.register()
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    step_bars.register_keymap()


def unregister() -> None:
    """Undo `register`."""
    step_bars.unregister_keymap()
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
    findings.unregister()
