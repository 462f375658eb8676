"""Measure how near a character's animation comes to the scene."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.motion.clearance import nearest_approach
from ...shots.option_types import Thing
from ...shots.steps import LONGEST_SHOT
from .. import jobs
from ..animation import timeline
from ..results import Clearance
from ..scene import playback
from ..scene.capture import capture, selection_for
from ..scene.rig import read_rig
from ..stored import holds, lookup

STRETCH = 300  # frames that are captured at once, which bounds the memory (tuned)


def clearance(
    character: Thing, first: int, last: int, obstacles: Thing | None, exclude: Iterable[Thing]
) -> jobs.Request[Clearance | None]:
    """Return where the body comes nearest to the scene, without what it holds. It is None if nothing is near."""
    armature, first = lookup.character(character), lookup.whole(first, "frame_start")
    last = lookup.whole(last, "frame_end", first, first + round(LONGEST_SHOT / timeline.interval()))
    selection, found = selection_for(armature, obstacles, exclude), []
    taken = [hold.prop for hold in holds.of(armature) if hold.grasp <= last and hold.release >= first]
    selection = replace(selection, excluded={*selection.excluded, *(p for prop in taken for p in holds.parts(prop))})
    yield jobs.load_kernels
    for start in range(first, last + 1, STRETCH):
        frames = np.arange(start, min(start + STRETCH, last + 1))
        with timeline.visiting(start, armature):
            poses = playback.joint_frames(armature, read_rig(armature), frames)
            timeline.go_to(start)
            captured = capture(armature, selection, len(frames) - 1, poses)
        body = yield captured.rig.humanoid.body
        if near := (yield partial(nearest_approach, body, captured.world, poses)):
            bone = captured.rig.names[captured.rig.source_bones[near.joint]]
            found.append(Clearance(round(near.gap, 4), start + near.key, bone, near.obstacle))
    return min(found, key=lambda one: one.metres, default=None)
