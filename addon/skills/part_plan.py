"""What Open, Close and a walk through a door have in common: the plan that keys a character and a moving part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.rotations import length
from ...planners.locomotion.synthesis import verify_keyed_walk
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.moving_parts.operating import OperationQuery, plan_operation
from ...planners.moving_parts.part import Part
from ...planners.moving_parts.performing import Operation
from ...planners.progress import Progress
from ...shots.skills import Close, Open, Relax
from .. import jobs
from ..animation import timeline
from ..keying import playback_check
from ..keying.object_keys import SUBFRAMES
from ..keying.prop_keys import ON_A_PART
from ..scene import moving_parts, places, props
from ..scene.capture import Capture
from ..scene.rig import Rig
from ..stored import lookup, part_marks
from ..stored.motion_records import GraspRecord, HandRecord, MotionRecord, ReleaseRecord
from .capturing import standing
from .character_plan import CharacterPlan, PlannedMotion, travelling_poses
from .context import RequestContext, keys_in
from .walk_plan import LONGEST, WalkOptions, steps_of, walk_record

AFTERWARDS = 8.0  # seconds that the work on a part may go on for after its grasp (tuned)
STOPS_SHORT = "'{}' opens only {:.0%} of the way that was asked, since there is no room for more."


@dataclass(frozen=True, eq=False, kw_only=True)
class PartPlan(CharacterPlan):
    """A plan in which a character moves a part."""

    exits: tuple[int, ...]  # the frames before its end on which a walk may take over
    opening: float  # that the part ends with


def plan_request(
    context: RequestContext, options: Open | Close, amount: float, is_implied: bool = False
) -> jobs.Request[PartPlan]:
    """Plan to bring the target of an Open or a Close to a share of its range. An implied one has no events."""
    if options.hand == "both":
        raise lookup.bad(f"{options.title} uses one hand. Choose the left or the right, or leave that to us.")
    obj = chosen_part(context, options)

    def query_for(part: Part) -> OperationQuery:
        opening, now = amount * part.articulation.travel, part.articulation.opening
        if part.is_about(opening, now) or (opening < now) != (amount == 0):
            raise lookup.bad(
                f"'{obj.name}' is already {'open that far' if amount else 'shut'} on frame {context.start}."
            )
        return OperationQuery(part, opening, options.hand)

    keys = context.keys_until(options.arrive, LONGEST)
    return (
        yield from plan_on_part(context, WalkOptions.of(options), obj, query_for, keys=keys, has_events=not is_implied)
    )


def chosen_part(context: RequestContext, options: Open | Close) -> Object:
    """Return the part that an Open or a Close means. Of several, it is the nearest that can be so moved."""
    target = places.place(options.target, "part")
    if isinstance(target, tuple) or not (parts := part_marks.meant_by(target)):
        raise lookup.bad("That is no door, drawer or lid that has been found or marked.")
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)

        def rank(obj: Object) -> tuple[bool, bool, float]:
            mounted = part_marks.mounting(obj)
            is_done = (mounted.opening > 0.1 * mounted.travel) == isinstance(options, Open)
            place = rotations.transform(rig.to_plan, np.array(mounted.pivot))
            return (
                part_marks.of(obj).is_locked,
                is_done,
                float(length(place - start - rig.humanoid.skeleton.size * rotations.Z)),
            )

        return min(parts, key=rank)


def plan_on_part(
    context: RequestContext,
    walking: WalkOptions,
    obj: Object,
    query_for: Callable[[Part], OperationQuery],
    *,
    via: Sequence[tuple[Floats, str]] = (),
    keys: int | None = None,
    has_events: bool = False,
) -> jobs.Request[PartPlan]:
    """Plan a walk up to a marked part and the work on it. With `keys`, the hand takes hold after that many."""
    if part_marks.of(obj).is_locked:
        raise PlanError("no_route", f"'{obj.name}' is locked. Unlock it under Moving Parts.")
    yield jobs.load_kernels
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)
        part, contents = moving_parts.with_contents(obj, moving_parts.read(obj, rig.to_plan), rig.to_plan)
    keyed = [obj, *part_marks.companions(obj), *contents]
    for one in keyed:
        lookup.require_keyable(one)
        props.require_unclaimed(one, [context.armature], context.start)
    query = query_for(part)

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[Operation, int]]:
        if mover := next((one for one in scene.world.movers if one.name in part.names), None):
            raise lookup.bad(
                f"'{mover.name}' is moved by its own animation after frame {context.start}. Start once that is over."
            )
        operation: Operation = yield partial(
            plan_operation, scene, query, walking.query(context, rig, None, via=via, keys=keys)
        )
        return operation, operation.keys

    line = np.array([start, *(point for point, _ in via), part.front.centre])
    captured, operation = yield from walking.along(context, rig, line, planned, keys and keys + keys_in(AFTERWARDS))
    found = yield from _plan_of(context, walking, captured, operation, [one.name for one in keyed], has_events)
    share = (operation.openings[-1] - part.articulation.opening) / (query.opening - part.articulation.opening)
    return replace(found, messages=(STOPS_SHORT.format(obj.name, share),)) if has_events and share < 0.85 else found


def _plan_of(
    context: RequestContext,
    walking: WalkOptions,
    captured: Capture,
    operation: Operation,
    names: list[str],
    has_events: bool,
) -> jobs.Request[PartPlan]:
    """Return the plan that keys an operation after its walk. `names` are of the objects to key, the part first."""
    rig, walk, cut, phases = captured.rig, operation.lead_in.walk, operation.lead_in.key, operation.phases
    begins, frames, travel = context.start + cut, operation.motion.frames, operation.travel
    records, steps = list[MotionRecord](), steps_of(rig, operation.footprints, begins)
    own = _record(operation, begins, names)
    if has_events:
        own.moments = {"grasp": begins + phases.grasp, "release": begins + phases.release}
    if walk and cut:
        setting_out = context.start + walk.start.prelude
        joined = rotations.compose(travel, rotations.compose(rotations.inverse(travel[0]), walk.travel[cut]))
        frames, travel = np.concatenate([walk.motion.frames[:cut], frames]), np.concatenate([walk.travel[:cut], joined])
        walked = steps_of(rig, walk.footprints, setting_out)
        records += [MotionRecord(Relax.kind, context.start, setting_out, paths=[])] if walk.start.prelude else []
        if begins > setting_out:
            records.append(
                replace(
                    walk_record(walk.start.walker, walk.speed, walked, setting_out, begins, context.seed), is_cut=True
                )
            )
        steps = (*(step for step in walked if step.frame is not None and step.frame <= begins), *steps)
    else:
        frames = operation.lead_in.given.eased_in(frames)
    poses, carrier = travelling_poses(context, captured, frames, travel, walking.travel)
    moments = np.arange(phases.grasp * SUBFRAMES, max(phases.rest, phases.release) * SUBFRAMES + 1) / SUBFRAMES
    moves = operation.part.articulation.moves_to(
        np.interp(moments, np.arange(len(operation.openings)), operation.openings)
    )
    poses = replace(poses, part_moves=rotations.affine_inverse(rig.to_plan) @ rotations.to_4x4(moves) @ rig.to_plan)

    def verify(played: Floats) -> None:
        if walk and cut > walk.start.prelude:
            keys = slice(walk.start.prelude, cut + 1)
            verify_keyed_walk(walk.start.planning_scene, frames[keys], played[keys], playback_check.ADVICE)
        if hit := operation.fault(Progress(), played[cut:]):
            text = f"As the rig plays the keys, the {hit.part} hits {hit.struck}. {playback_check.ADVICE}"
            raise PlanError("no_route", text, hit.where)

    records = [replace(record, travel=carrier) if record.kind != Relax.kind else record for record in (*records, own)]
    motion = yield from PlannedMotion.of(context, poses, records, verify)
    exits = tuple(begins + key for key in operation.exits)
    return PartPlan(
        start=context.start,
        end=own.end,
        motions=(motion,),
        events=own.events,
        steps=steps,
        exits=exits,
        opening=float(operation.openings[-1]),
    )


def _record(operation: Operation, begins: int, names: list[str]) -> MotionRecord:
    """Return the record of an operation that begins on a frame. Its hold lasts until the part is at rest."""
    phases, (name, *riders) = operation.phases, names
    grasp, hands = begins + phases.grasp, {operation.side: HandRecord([], [0.0, 0.0, 0.0])}
    token = f"{name}@{grasp}"
    held = GraspRecord(grasp, token, name, 1, ON_A_PART, np.eye(3).ravel().tolist(), hands, riders or None, slides=True)
    kind = Open.kind if operation.openings[-1] > operation.openings[0] else Close.kind
    release = ReleaseRecord(begins + max(phases.rest, phases.release), token)
    return MotionRecord(kind, begins, begins + len(operation.openings) - 1, paths=[], grasp=held, release=release)
