"""What the requests that may walk have in common: how the character walks, and the plan that keys a walk."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.roles import SIDES
from ...planners.body.style import Style
from ...planners.clips.walk import ClipWalk
from ...planners.errors import PlanError
from ...planners.locomotion.destinations import Destination
from ...planners.locomotion.footprints import INITIAL_FOOTPRINTS, Footprints
from ...planners.locomotion.given_footprints import GivenFootprints
from ...planners.locomotion.overlap import blended_into_poses
from ...planners.locomotion.synthesis import Walk, verify_keyed_walk
from ...planners.locomotion.walk_query import WalkQuery
from ...planners.locomotion.walker import Walker
from ...shots.skills import Relax
from ...shots.traits import SkillThatWalks
from .. import jobs
from ..animation import timeline
from ..keying import playback_check, travel
from ..keying.keyed_bones import KeyedBones
from ..results import Footprint, Played
from ..scene import places, playback
from ..scene.capture import Capture
from ..scene.rig import Rig, read_constraint_offsets, read_pose
from ..stored import footprints, records
from ..stored.motion_records import MotionRecord
from . import capturing
from .capturing import Planning, Result, bends_toes
from .character_plan import CharacterPlan, PlannedMotion, travelling_poses
from .context import RequestContext, keys_in, style_of
from .on_the_spot import StationaryMotion

LONGEST = 900.0  # seconds that one walk may take
ACTION_OVERLAP = 1.05  # seconds of a walk that an action may share: its greatest head start, and the settling
NO_FLOOR = "There is nothing under the character, so it walks on the level of its feet."
GAIT = "The built-in gait plays where no clip suits, on frames {}."
UNCLIPPED = "A walk on given footprints has the built-in gait, so this one no longer plays its clips."
OFF_ITS_GOAL = (
    "The walk leads to a seat or a door, so it must end as it did. Leave the last footprint of each foot where and "
    "when it was, or move the furniture and plan again."
)
DROPPED = "The walk now ends elsewhere or at another time, so the motions after it have been dropped. Plan them again."


@dataclass(frozen=True)
class WalkOptions:
    """How a character walks, in any request that may take steps."""

    style: Style
    travel: str
    passing: tuple[float, ...] | None = None  # the goal of a walk that is under way, which is passed first
    speed: float | None = None  # m/s

    @classmethod
    def of(cls, options: SkillThatWalks) -> "WalkOptions":
        return cls(style_of(options), options.travel, options.passing)

    def query(
        self,
        context: RequestContext,
        rig: Rig,
        goal: Destination | GivenFootprints | None,
        *,
        via: Sequence[tuple[Floats, str]] = (),
        keys: int | None = None,
    ) -> WalkQuery:
        """Return what the walk's planner is asked. With no goal, the planner of the whole request chooses one."""
        if self.passing is not None:
            via = [(places.point_of(self.passing, rig), "the goal of the step before"), *via]
        toes = bends_toes(context.armature, rig)
        return WalkQuery(
            goal,  # type: ignore[arg-type]
            via=via,
            speed=self.speed,
            keys=keys,
            style=self.style,
            seed=context.seed,
            bends_toes=toes,
        )

    def along(
        self, context: RequestContext, rig: Rig, line: Floats, plan: Planning[Result], keys: int | None
    ) -> jobs.Request[tuple[Capture, Result]]:
        """Capture and plan along (n, 3) points. A `travel` that the rig cannot have is refused before that."""
        if self.travel != "auto":
            travel.resolved(context.armature, KeyedBones.of(context.armature, rig), self.travel)
        return capturing.along_line(context, rig, line, plan, keys, self.speed)


def plan_of_walk(
    context: RequestContext,
    walking: WalkOptions,
    captured: Capture,
    walk: Walk,
    sequel: StationaryMotion | None = None,
    updated: MotionRecord | None = None,
) -> jobs.Request[CharacterPlan]:
    """Return the plan that keys a walk, and a `sequel` after it. `updated` is the record of a walk that it replaces."""
    armature, rig = context.armature, captured.rig
    setting_out = context.start + walk.start.prelude
    steps = steps_of(rig, walk.footprints, setting_out)
    messages = [] if walk.start.has_floor else [NO_FLOOR]
    keeps_later = False
    if updated and any(motion.start >= updated.end for motion in records.motions(armature)):
        if _ends_alike(steps, updated) and (bent := _bent_into_next(context, rig, walk, updated)):
            walk, keeps_later = bent, True
        elif updated.is_cut and any(
            m.start == updated.end and m.kind in (*records.AT_A_SEAT, *records.AT_A_PART)
            for m in records.motions(armature)
        ):
            raise PlanError("goal_blocked", OFF_ITS_GOAL, walk.footprints.points[-1])
        else:
            messages.append(DROPPED)
    clips = _played(walk, setting_out)
    if by_gait := [f"{part.frame_start} to {part.frame_end} ({part.reason})" for part in clips if part.clip is None]:
        messages.append(GAIT.format(", ".join(by_gait)))
    if updated and updated.clips is not None:
        messages.append(UNCLIPPED)

    frames, path, last = walk.motion.frames, walk.travel, len(walk.motion.frames) - 1
    if sequel:
        frames = np.concatenate([frames, sequel.frames[1:]])
        path = path[np.minimum(np.arange(len(frames)), last)]
        path[last:, :, 3] += 0 if sequel.travel is None else sequel.travel
    poses, carrier = travelling_poses(context, captured, frames, path, walking.travel)
    if keeps_later:
        with timeline.visiting(context.start + last, armature):
            end, constraint_offsets = read_pose(armature), read_constraint_offsets(armature, poses.keyed_bones.bones)
        poses = replace(poses, end=end, end_offsets=constraint_offsets, keeps_later=True)

    record = replace(
        walk_record(walk.start.walker, walk.speed, steps, setting_out, context.start + last, context.seed),
        travel=carrier,
        is_cut=bool(sequel or (keeps_later and updated and updated.is_cut)),
        clips=[list(astuple(part)) for part in clips] or None,
    )
    prelude = [MotionRecord(Relax.kind, context.start, setting_out, paths=[])] if walk.start.prelude else []

    def verify(played: Floats) -> None:
        keys = slice(walk.start.prelude, last + 1)
        verify_keyed_walk(walk.start.planning_scene, frames[keys], played[keys], playback_check.ADVICE)
        if sequel:
            sequel.verify(played[last:])

    motion = yield from PlannedMotion.of(
        context, poses, [*prelude, record, *([sequel.record] if sequel else ())], verify
    )
    plan = CharacterPlan.of(motion, messages=messages)
    return replace(plan, steps=steps, clips=clips, updates_footprints=updated is not None)


def walk_record(
    walker: Walker, speed: float, steps: tuple[Footprint, ...], start: int, end: int, seed: int
) -> MotionRecord:
    """Return the record of a walk, with all that is needed to key it again on edited footprints."""
    foot = walker.measures.feet[0]
    return MotionRecord(
        records.WALK,
        start,
        end,
        paths=[],
        speed=speed,
        style=asdict(walker.style),
        seed=seed,
        steps=[list(asdict(step).values()) for step in steps],
        sole=[round(value / timeline.unit(), 4) for value in (foot.heel, foot.tip, foot.width)],
    )


def steps_of(rig: Rig, prints: Footprints, start: int) -> tuple[Footprint, ...]:
    """Return the footfalls of a walk that sets out on a frame, in the world."""
    points, angles = rig.to_world(prints.points).round(6), places.world_angles(rig, prints.yaws).round(6)
    steps = []
    for i in range(INITIAL_FOOTPRINTS, len(prints)):
        following = prints.after(i)
        stay = None if following is None else int(prints.lifts[following] - prints.lands[i])
        side, lands = SIDES[prints.sides[i]], start + int(prints.lands[i])
        steps.append(Footprint(side, tuple(points[i].tolist()), float(angles[i]), lands, stay))
    return tuple(steps)


def _played(walk: Walk, start: int) -> tuple[Played, ...]:
    parts = walk.parts if isinstance(walk, ClipWalk) else ()
    return tuple(Played(p.clip, start + p.first, start + p.last, p.is_mirrored, p.reason) for p in parts)


def _ends_alike(steps: tuple[Footprint, ...], before: MotionRecord) -> bool:
    """Tell whether each foot ends where and when it did in an earlier walk."""
    ours, theirs = ({step.side: step for step in some} for some in (steps, footprints.steps_of(before)))
    return ours.keys() == theirs.keys() and all(
        np.allclose((*step.location, step.angle), (*theirs[side].location, theirs[side].angle), atol=1e-4)
        and step.frame == theirs[side].frame
        for side, step in ours.items()
    )


def _bent_into_next(context: RequestContext, rig: Rig, walk: Walk, before: MotionRecord) -> Walk | None:
    """Return a walk that is bent to end as an earlier one is keyed, if it is still sound then.

    The last steps of a walk that led into an action have the start of that action in them, so those are kept too.
    """
    first = max(before.end - (keys_in(ACTION_OVERLAP) if before.is_cut else 0), context.start + 1)
    with timeline.visiting(before.end, context.armature):
        theirs = playback.joint_frames(context.armature, rig, np.arange(min(first, before.end), before.end + 1))
    try:
        return blended_into_poses(walk, before.end - context.start, theirs)
    except PlanError:
        return None
