"""What the sidebar knows of sitting without a capture: whose Place is meant, and who may be seated."""

from bpy.types import Context, Object

from ...planners.errors import PlanError
from ...shots.skills import SKILLS, SLOT
from .. import notes
from ..shot import storage
from ..stored import records, settings
from ..stored.properties import Group

AT_REST = 1e-4  # by which the entries of an unposed bone's matrix may differ from those of its rest (rounding)


def sitting_step(performer: Object, uid: int) -> tuple[int, Group] | tuple[None, None]:
    """Return the number and the stored entry of the step that has a uid, if that is still listed and has a Place."""
    steps = enumerate(storage.items(performer), 1)
    return next(((n, item) for n, item in steps if item.uid == uid and SKILLS[item.kind].takes(SLOT)), (None, None))


def chosen_place(context: Context, shown: notes.ShownSeats) -> int:
    """Return the Place of the step that some places are shown for, or else the sidebar's. 0 means the best."""
    if not shown.step:
        return int(settings.of(context.scene).slot)
    character = context.scene.objects.get(shown.character)
    item = sitting_step(character, shown.step)[1] if character else None
    return int(item.slot) if item else 0


def may_be_seated(armature: Object) -> bool:
    """Tell whether a character may sit or lie on some frame. Any pose or keys of the user's may have it do so."""
    try:
        motions = records.motions(armature)
    except PlanError:  # the main panel says that a record is damaged
        return True
    if not motions:
        return bool(armature.animation_data) or any(map(_is_posed, armature.pose.bones))
    take = records.active(armature)
    has_own_keys = take is None or take.curve_frame_range[1] > max(motion.until for motion in motions)
    others = (records.CLIP, records.OWN_KEYS, *records.PATCHES)
    has_walked = any(motion.steps for motion in motions)
    return has_own_keys or not has_walked or any(motion.moments or motion.kind in others for motion in motions)


def _is_posed(bone: Group) -> bool:
    return any(abs(value) > AT_REST for row in bone.matrix - bone.bone.matrix_local for value in row)
