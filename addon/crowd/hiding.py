"""The keys that hide an agent's parts before it enters and after it leaves."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import FCurve, Object

from ..animation import curves
from ..keying import takes

HIDING_FRAMES = "waypose_hides"  # a custom property of a part: the frames of the keys with which we hide it
HIDING_PATHS = ("hide_viewport", "hide_render")


def show_between(parts: Iterable[Object], first: int | None, last: int | None) -> None:
    """Key some parts to be hidden before the frame `first` and after the frame `last`, where those are given.

    A part whose visibility the user has keyed is left as it is.
    """
    keys = []
    if first is not None:
        keys += [(first - 1, True), (first, False)]
    if last is not None:
        keys += [(last, False), (last + 1, True)]
    for part in parts:
        remove_keys(part)
        if any(curve.data_path in HIDING_PATHS for curve in curves.active_curves(part)):
            continue
        for frame, is_hidden in keys:
            for path in HIDING_PATHS:
                setattr(part, path, is_hidden)
                part.keyframe_insert(path, frame=frame)
        if hiding_curve(part):
            part[HIDING_FRAMES] = _keyed_frames(part)


def hiding_curve(part: Object) -> FCurve | None:
    """Return the curve that hides an object in the viewport, whoever has keyed it, or None."""
    return next((curve for curve in curves.active_curves(part) if curve.data_path == "hide_viewport"), None)


def remove_keys(part: Object) -> None:
    """Remove the keys with which we hide a part, if they are still those that we set. A duplicate keeps them."""
    if not hiding_curve(part) or _keyed_frames(part) != list(part.get(HIDING_FRAMES, ())):
        return
    animation: Any = part.animation_data
    if takes.is_shared(animation.action):
        animation.action = animation.action.copy()
    action = animation.action
    fcurves: Any = curves.active_curves(part)
    for curve in [curve for curve in fcurves if curve.data_path in HIDING_PATHS]:
        fcurves.remove(curve)
    if not len(fcurves) and action.users == 1:
        bpy.data.actions.remove(action)
    part.hide_viewport = part.hide_render = False


def _keyed_frames(part: Object) -> list[float]:
    """Return the frames of the keys on an object's visibility, curve by curve."""
    hiding_curves = (curve for curve in curves.active_curves(part) if curve.data_path in HIDING_PATHS)
    return [key.co.x for curve in hiding_curves for key in curve.keyframe_points]
