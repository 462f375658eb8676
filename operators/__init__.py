"""The operators. Each polls, calls one API function, and reports."""

import bpy

from ..addon.sidebar import findings
from . import clips, crowds, footprints, learning, objects, props, repairs, samples, setup, shots, skills, takes

CLASSES = tuple(
    cls
    for part in (skills, takes, footprints, clips, props, objects, repairs, shots, crowds, learning, setup, samples)
    for cls in part.CLASSES
)


def register() -> None:
    findings.register()
    for cls in CLASSES:
        bpy.utils.register_class(cls)


def unregister() -> None:
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
    findings.unregister()
