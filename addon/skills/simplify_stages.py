"""Split motion that has been keyed into stages, each of which can be verified again in one captured scene."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats, runs
from ...planners.body.skeleton import Skeleton
from ...planners.body.stance import FEET
from ...planners.editing.motion_in_scene import MotionInScene
from ...planners.editing.penetration import penetrations
from ...planners.errors import PlanError
from ...planners.geometry.rotations import length
from ...planners.locomotion.synthesis import verify_keyed_walk
from ...planners.manipulation.planning_scene import verify_as_played
from ...planners.motion.key_poses import planted_steps
from ...planners.progress import Progress
from .. import jobs
from ..animation import timeline
from ..scene import skins
from ..scene.capture import capture
from ..scene.obstacles import ObstacleSelection
from ..stored import holds, records
from ..stored.motion_records import MotionRecord
from .captured_range import CapturedRange

TRAVELLING = (records.WALK, records.CLIP, records.CARRY_TOGETHER)  # the kinds of motion that take steps
STEP = 0.3  # metres in an adult that a foot must travel for any other motion to be verified as a walk (tuned)
ADVICE = "Plan that motion again, or repair it."


@dataclass(eq=False)
class Stage:
    """Some frames of one motion, over which the character holds the same props."""

    verify: Callable[[Floats, Floats], None]  # refuses its planned moments, as they play, if they collide
    first: int  # frames from the start of the first motion
    last: int
    is_verified: bool = False

    @property
    def moments(self) -> slice:
        """Its part of an array that has a row for each frame, and one between two frames."""
        return slice(2 * self.first, 2 * self.last + 1)

    def collision(self, planned: Floats, played: Floats, _: Progress) -> PlanError | None:
        """Return the refusal for a collision that (moments, joints, 3, 4) frames have in this stage, or None."""
        try:
            self.verify(planned[self.moments], played[self.moments])
        except PlanError as refusal:
            return refusal
        return None


def events_of(motions: list[MotionRecord]) -> list[int]:
    """Return the frames on which some motions start, end, grasp and release, in order."""
    return sorted({frame for m in motions for frame in (m.start, m.end, m.until, *m.events.values())})


def stages_of(
    armature: Object, selection: ObstacleSelection, motions: list[MotionRecord], skeleton: Skeleton, planned: Floats
) -> jobs.Request[list[Stage]]:
    """Capture the stages of motions that follow each other, and whose (moments, joints, 3, 4) frames are `planned`."""
    # A motion at a seat or a door is one stage, since half of it cannot tell a landing or a touch from a hit.
    start, bounds, stages = motions[0].start, {*events_of([replace(m, moments=None) for m in motions])}, []
    stands = np.logical_and(*planted_steps(skeleton, planned[::2], timeline.interval()).T)
    # A team's motion has walks as well as the lifting and the setting down, for which it stands.
    handling = [frame for m in motions if m.kind == records.CARRY_TOGETHER for frame in m.events.values()]
    for first, last in ((start + first, start + last + 1) for first, last in runs(stands)):
        bounds |= {first, last} if any(first <= frame <= last for frame in handling) else set()
    for first, last in pairwise(sorted(bounds)):
        if any(m.kind in (*records.AT_A_SEAT, *records.AT_A_PART) and m.start <= first < m.end for m in motions):
            in_scene = yield CapturedRange.of(armature, selection, first, last).in_scene
            stages.append(Stage(partial(_verify_at_furniture, in_scene), first - start, last - start))
            continue
        own = planned[2 * (first - start) : 2 * (last - start) + 1]
        is_walk = any(m.kind in TRAVELLING and m.start <= first < m.end for m in motions)
        is_walk &= not stands[first - start : last - start].all()
        takes_steps = is_walk or bool(length(np.ptp(own[..., 3][:, FEET], axis=0)).max() > STEP * skeleton.size)
        ends = [hold for hold in holds.of(armature) if hold.grasp == last or hold.release == first]
        touched = {part for hold in ends for part in hold.parts}
        among_team = replace(selection, excluded={*selection.excluded, *_partners(armature, first)})
        # In a walk, fingers that close on a prop would count as hitting it. Their drift limits then keep them right.
        for excluded in (set(), touched):
            with timeline.visiting(first, armature, anew=True):
                among = replace(among_team, excluded={*among_team.excluded, *excluded})
                captured = capture(armature, among, last - first, own)
            scene = yield captured.planning_scene
            verify = verify_keyed_walk if takes_steps else verify_as_played
            on_half_frames = partial(verify, replace(scene, interval=scene.interval / 2), advice=ADVICE)
            stage = Stage(on_half_frames, first - start, last - start)
            if excluded == touched or not (yield partial(stage.collision, planned, planned)):
                break
        stages.append(stage)
    return stages


def _verify_at_furniture(motion: MotionInScene, _: Floats, played: Floats) -> None:
    """Refuse moments in which Check finds a collision. Keys do not say where the plan rested on the furniture."""
    motion, joints = replace(motion, frames=played[::2]), np.ones(len(motion.limbs), bool)
    for fault in penetrations(motion, 0, motion.last, joints, Progress())[:1]:
        part, struck = (
            motion.body.part(fault.joint, np.zeros(3)),
            repr(fault.obstacle) if fault.obstacle else "the body",
        )
        raise PlanError("no_route", f"As the rig plays the keys, the {part} hits {struck}. {ADVICE}", fault.where)


def _partners(armature: Object, frame: int) -> list[Object]:
    """Return the parts of the others who carry a prop with a character on a frame. Their hands are on that prop."""
    others = [other for hold in holds.at(armature, frame) for other in holds.by_others(armature, hold.prop)]
    return [
        part for other in others if other.grasp <= frame < other.release for part in skins.attachments(other.character)
    ]
