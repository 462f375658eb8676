"""The operators. Each polls, calls one API function, and reports."""

import bpy

from . import learning, motions, props, samples, setup, walking

CLASSES = (*motions.CLASSES, *walking.CLASSES, *props.CLASSES, *learning.CLASSES, *setup.CLASSES, *samples.CLASSES)


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)


def unregister() -> None:
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
