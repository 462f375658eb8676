"""Tell when grip constraints move a prop, and read the paths of the hands that they point at."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ..stored import grips
from . import curves, timeline, transforms

# For each open `remembering` block: the world matrices of bones, by armature, bone and frame.
_remembered: list[dict[tuple[str, str, float], Floats]] = []


@contextmanager
def remembering() -> Iterator[None]:
    """Have each hand played only once on each frame within a block, which must not change any animation."""
    _remembered.append({})
    try:
        yield
    finally:
        _remembered.pop()


def remember(armature: Object, frames: Floats, worlds: Floats, poses: Floats) -> None:
    """Within `remembering`, keep the hands from an armature's (frames, 4, 4) worlds and (frames, bones, 4, 4) poses."""
    objects = bpy.context.scene.objects if _remembered else ()
    for bone in {c.subtarget for obj in objects for c in acting(obj) if c.target == armature}:
        keys = [(armature.name_full, bone, frame) for frame in frames.tolist()]
        _remembered[-1].update(zip(keys, worlds @ poses.take(armature.pose.bones.find(bone), axis=1), strict=True))


def acting(obj: Object) -> list[Any]:
    """Return those of an object's grip constraints that are enabled, and whose bones exist and are not under it."""
    aimed = (c for c in grips.of(obj) if c.enabled and c.target and c.target.pose)
    return [c for c in aimed if c.subtarget in c.target.pose.bones and not _is_under(c.target, obj)]


def _is_under(obj: Object, ancestor: Object) -> bool:
    return obj.parent is not None and (obj.parent == ancestor or _is_under(obj.parent, ancestor))


def is_on(obj: Object, constraint: Any, frames: Floats) -> Floats:
    """Tell for each of some frames whether a grip constraint has more than half its influence."""
    curve = transforms.live_curves(obj).get((grips.influence_path(constraint.name), 0))
    return np.asarray((curves.values_at(curve, frames) if curve else np.full(len(frames), constraint.influence)) > 0.5)


def last_holders(obj: Object) -> list[Object]:
    """Return the armatures that still have an object in a hand when its keys have ended."""
    return [c.target for c in acting(obj) if is_on(obj, c, np.array([curves.BEYOND_TIMELINE]))[0]]


def played_path(armature: Object, bone: str, frames: Floats) -> Floats:
    """Return a bone's (frames, 4, 4) world matrices as Blender plays them. The frame and unkeyed poses are put back."""
    known = _remembered[-1] if _remembered else {}
    keys = [(armature.name_full, bone, frame) for frame in frames.tolist()]
    if missing := [key for key in keys if key not in known]:
        with timeline.visiting(bpy.context.scene.frame_current):
            for key in missing:
                timeline.refresh(key[2])
                known[key] = bone_matrix(armature, bone)
    return np.array([known[key] for key in keys])


def bone_matrix(armature: Object, bone: str) -> Floats:
    """Return a bone's (4, 4) world matrix as it is now."""
    shown = armature.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array(shown.matrix_world, float) @ np.array(shown.pose.bones[bone].matrix, float)
