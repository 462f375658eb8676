"""Tell which doors, drawers and lids a keyed step moves, and whose moves matter to another step."""

import numpy as np
from bpy.types import Object
from mathutils import Vector

from ..scene.fingerprint import HEIGHT, checksum
from ..stored import holds, part_marks, records
from ..stored.keyed_steps import KeyedStep


def holds_in(performer: Object, step: KeyedStep) -> list[holds.Hold]:
    """Return a step's holds on marked parts."""
    tokens = {motion.grasp.token for motion in step.motions if motion.grasp and motion.kind in records.AT_A_PART}
    held = holds.of(performer) if tokens else []
    return [hold for hold in held if hold.token in tokens and part_marks.is_marked(hold.prop)]


def marks_checksum(performer: Object, step: KeyedStep) -> int | None:
    """Return a checksum of the marks of the parts that a step moves, or None if it moves none."""
    marks = [part_marks.summary(hold.prop) for hold in holds_in(performer, step)]
    return checksum(*marks) if marks else None


def matters_to(own: KeyedStep, other: Object, step: KeyedStep) -> bool:
    """Tell whether another performer's step moves a part that one step comes near, before that one has ended."""
    return any(hold.grasp < own.end and _comes_near(own, hold.prop) for hold in holds_in(other, step))


def _comes_near(step: KeyedStep, part: Object) -> bool:
    """Tell whether a step's course comes within the sweep of a part."""
    mounted, tip = part_marks.mounting(part), part.matrix_world @ Vector(part_marks.of(part).tip)
    widest = max(part.dimensions[:2]) + mounted.travel
    radius = (tip - mounted.pivot).cross(mounted.axis).length if mounted.is_hinge else widest
    centre = (*(mounted.pivot if mounted.is_hinge else tip)[:2], tip.z)
    offsets = np.array(step.course).reshape(-1, 4)[:, 1:] - centre
    is_level = np.abs(offsets[:, 2]) < HEIGHT * step.size
    return bool((is_level & (np.hypot(*offsets[:, :2].T) < radius + step.girth)).any())
