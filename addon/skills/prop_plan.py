"""What Pick Up, Put Down and Carry Together have in common: checking a prop's place, and keying a task with a prop."""

from dataclasses import replace
from functools import partial

from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.prop import Prop
from ...planners.errors import PlanError
from ...planners.geometry.world import World
from ...planners.manipulation.planning_scene import PlanningScene, verify_as_played
from ...planners.manipulation.targets import Target
from ...planners.props.pick_and_place import PickPlaceTask
from ...shots.option_types import Place
from .. import jobs
from ..keying import playback_check
from ..scene import places, props
from ..scene.capture import Capture
from ..stored import lookup
from ..stored.lookup import ScenePlace
from ..stored.motion_records import GraspRecord, MotionRecord, ReleaseRecord
from .character_plan import CharacterPlan, hand_paths
from .context import RequestContext, keys_in, require_orientation
from .on_the_spot import StationaryMotion
from .walk_plan import WalkOptions, plan_of_walk

AFTERWARDS = 3.0  # seconds that a task may go on for after its grasp or its release (tuned)
GOES_ALONG = "The {} '{}' is the prop itself, or goes with it. Choose where to put it."


def checked_place(value: Place, parts: list[Object], what: str, align: bool = False) -> ScenePlace:
    """Look up where a prop is to go, and refuse one of its own `parts` or a part of a character."""
    place = places.place(value, what)
    require_orientation(place, align)
    if not isinstance(place, tuple) and place in parts:
        raise lookup.bad(GOES_ALONG.format(what, place.name))
    if not isinstance(place, tuple) and lookup.armature_of(place):
        raise lookup.bad(f"The {what} '{place.name}' is part of a character. Choose a surface, or an empty on one.")
    return place


def require_apart(place: ScenePlace | None, prop: Prop, what: str) -> None:
    """Refuse a place that is one of a prop's riders."""
    if isinstance(place, Object) and place.name in props.names_in(prop):
        raise lookup.bad(GOES_ALONG.format(what, place.name))


def require_still(world: World, target: Target) -> None:
    """Refuse to put a prop on a surface that moves."""
    if target.surface and any(mover.name == target.name for mover in world.movers):
        text = f"{target.in_words} moves, and a prop can only be put on what stands still. Start on another frame."
        raise PlanError("goal_blocked", text, target.point)


def whole_length(keys_until_event: int | None) -> int | None:
    """Return the most keys that a task takes, if the key of its grasp or its release is set."""
    return keys_until_event and keys_until_event + keys_in(AFTERWARDS)


def plan_of_task(
    context: RequestContext,
    walking: WalkOptions,
    captured: Capture,
    task: PickPlaceTask,
    event: GraspRecord | ReleaseRecord,
) -> jobs.Request[CharacterPlan]:
    """Return the plan that keys a pick-up or a put-down, with the walk up to it if there is one."""
    transfer, approach = task.transfer, task.approach
    overlap, end = approach.overlap if approach else 0, context.start + task.keys - 1
    (scene, first), *later = [(scene, motion.frames) for scene, motion in transfer.movements]
    stages = [(replace(scene, world=scene.world.after(overlap)), first[overlap:]), *later]
    frames = transfer.frames[overlap:]
    record = MotionRecord(
        context.kind,
        end - len(frames) + 1,
        end,
        paths=hand_paths(captured.rig, scene.body, frames, transfer.grip.hand_grips),
        grasp=event if isinstance(event, GraspRecord) else None,
        release=event if isinstance(event, ReleaseRecord) else None,
    )
    motion = StationaryMotion(frames, record, partial(_verify_stages, stages))
    if approach:
        plan = yield from plan_of_walk(context, walking, captured, approach.walk, motion)
    else:
        plan = yield from motion.as_plan(context, captured)
    return replace(plan, events=record.events)


def _verify_stages(stages: list[tuple[PlanningScene, Floats]], played: Floats) -> None:
    for scene, planned in stages:
        verify_as_played(scene, planned, played[: len(planned)], playback_check.ADVICE)
        played = played[len(planned) - 1 :]
