"""Plan the walk of one agent along its track, on footprints or on cycles, and key it on a new armature."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.crowd.body_separation import CrowdBody
from ...planners.crowd.choices import FOOTPRINTS
from ...planners.crowd.cycles import WalkCycles, resting_feet
from ...planners.crowd.sitting import plan_agent_motion
from ...planners.crowd.tracks import Tracks
from ...planners.crowd.walking import (
    AgentMotion,
    AgentTask,
    CrowdContext,
    SeatedSpell,
    planted_feet,
    upper_body_collisions,
    verification_task,
    with_yielding,
)
from ...planners.errors import FINAL, PlanError
from ...planners.geometry import rotations
from ...planners.locomotion.synthesis import JointStrain
from ...planners.manipulation.idle_layer import with_idle_motion
from ...planners.motion.verify import Collision
from ...planners.processes import ProcessPool, cores
from ...planners.progress import Progress
from ...shots.skills import Sit, StandUp
from .. import jobs
from ..animation import timeline
from ..results import Finding
from ..skills.walk_plan import steps_of, walk_record
from ..stored import records
from ..stored.motion_records import MotionRecord
from .templates import CharacterTemplate

# Seconds of walking for each child process, which takes as long to start as they take to plan; tuned.
SECONDS_PER_PROCESS = 100
CYCLE_STYLES = 3  # styles of walk cycles for each character; tuned
LEAST_CUT_SPEED = 0.02  # m/s of the hips on the last key, above which a walk is cut off and has not ended; tuned
KEY_TOLERANCE = 1e-6  # frames by which rounding may put a key outside the time for which its agent is present

FALLBACK_MESSAGE = "'{}' plays cycles, since its own steps could not be planned. {}"
STANDS_MESSAGE = "'{}' stands in front of its seat, since it cannot use it. {}"


@dataclass(frozen=True, eq=False)
class Agent:
    """An agent that is to get an armature."""

    name: str  # that the armature will have
    template: CharacterTemplate
    level: str  # of detail: `FOOTPRINTS` or `CYCLES`
    task: AgentTask


@dataclass(frozen=True, eq=False)
class AgentWalk:
    """An agent's planned walk on the frames that are shown, before it is keyed."""

    agent: Agent
    body: CrowdBody  # has the poses, which body separation may still change
    path: Floats  # (keys, 3, 4): the ground frame under each pose
    motion: AgentMotion | None  # the walk on footprints, or None if the agent plays cycles


class KeyedAgent(NamedTuple):
    """An agent's new armature with its keys, which is in no scene yet."""

    template: CharacterTemplate
    armature: Object
    first: int  # the first frame on which it is shown
    last: int  # the last such frame
    findings: list[Finding]  # of its walk against the scenery and against itself


def key_ranges(tracks: Tracks, index: int, frames: range) -> tuple[range, range]:
    """Return the `keys` and the `shown` of an `AgentTask`, for a track that is present on some of a crowd's frames."""
    interval = timeline.interval()
    span = tracks.span(index)
    assert span is not None
    keys = range(int(np.ceil(span[0] / interval - KEY_TOLERANCE)), int(span[1] / interval + KEY_TOLERANCE) + 1)
    return keys, range(max(-keys[0], 0), min(len(keys), len(frames) - keys[0]))


def footprint_pool(agents: list[Agent], context: CrowdContext) -> ProcessPool:
    """Return a pool that plans the walks of the agents on footprints, and gives them back in the same order."""
    tasks = [agent.task for agent in agents if agent.level == FOOTPRINTS]
    seconds = sum(len(task.keys) for task in tasks) * timeline.interval()
    children = min(cores(), int(seconds / SECONDS_PER_PROCESS))
    return ProcessPool(context, [partial(plan_agent_motion, task) for task in tasks], children if children > 1 else 0)


def plan_walk(agent: Agent, context: CrowdContext, pool: ProcessPool, messages: list[str]) -> jobs.Request[AgentWalk]:
    """Return an agent's walk along its track, before any body has yielded. Call it in the order of `footprint_pool`.

    An agent whose footprints cannot be planned plays cycles instead, and a message about that is added to `messages`.
    """
    template, task = agent.template, agent.task
    motion: AgentMotion | None = None
    if agent.level == FOOTPRINTS:
        try:
            motion = yield pool.next
        except PlanError as refusal:
            if refusal.status in FINAL:
                raise
            messages.append(FALLBACK_MESSAGE.format(agent.name, refusal))
            if task.start_seat or task.goal_seat:
                messages.append(STANDS_MESSAGE.format(agent.name, "Only people with footprints can sit."))
    space = yield partial(template.character.space, context.scenery, task.scale)
    if motion:
        poses, path = motion.motion.frames, motion.travel
        is_planted = planted_feet(motion)
        messages += [STANDS_MESSAGE.format(agent.name, refusal) for refusal in motion.seat_refusals]
    else:
        rng = np.random.default_rng(task.seed)
        cycles = yield from template.walk_cycles(int(rng.integers(CYCLE_STYLES)))
        poses, path = yield partial(_play_cycles, task, cycles, context, rng)
        is_planted = resting_feet(poses, space.size, timeline.interval())
    shown = slice(task.shown.start, task.shown.stop)
    body = CrowdBody(space.body.spheres, space.size, task.keys[shown.start], poses[shown], space, is_planted[shown])
    body.is_at_seat = motion.is_at_seat[shown] if motion else None
    return AgentWalk(agent, body, path[shown], motion)


def _play_cycles(
    task: AgentTask, cycles: WalkCycles, context: CrowdContext, rng: np.random.Generator, _: Progress
) -> tuple[Floats, Floats]:
    """Return the (keys, joints, 3, 4) poses of cycles along an agent's track, and the ground frames under them."""
    character = context.characters[task.type_index]
    interval = character.planning_scene.interval
    places, yaws = context.tracks.interpolated(task.index, np.array(task.keys) * interval)
    poses, path = cycles.play_along(context.scenery.tree, places, yaws, task.scale, rng.random(), interval)
    return with_idle_motion(poses, character.body(task.scale).skeleton, interval, rng), path


def queue_verification(walks: list[AgentWalk], pool: ProcessPool) -> None:
    """Have a pool verify the footprint walks that have yielded. `key_walk` must then be called in the same order."""
    pool.add(
        verification_task(walk.motion, walk.agent.task, walk.body.yielding_body)
        for walk in walks
        if walk.motion and walk.body.yielding_body
    )


def key_walk(walk: AgentWalk, context: CrowdContext, pool: ProcessPool, frames: range) -> jobs.Request[KeyedAgent]:
    """Key a walk on a new armature, as body separation has left it. `frames` are those of the whole crowd."""
    agent, motion, poses = walk.agent, walk.motion, walk.body.frames
    template, task = agent.template, agent.task
    origin = frames.start + task.keys[0]  # the frame of the first planned key, which may be before the first shown one
    first, last = origin + task.shown[0], origin + task.shown[-1]
    if motion:
        if walk.body.yielding_body:
            motion = with_yielding(motion, task, walk.body.yielding_body, (yield pool.next))
        all_steps = steps_of(template.rig, motion.prints, origin)
        steps = tuple(step for step in all_steps if step.frame and first < step.frame <= last)
        record = walk_record(motion.walker, motion.walker.speed, steps, first, last, seed=0)
        motions = _with_seat_records(record, motion, origin)
        findings = [finding_of(agent, hit, origin) for hit in motion.faults]
    else:
        motions = [MotionRecord(records.CLIP, first, last, paths=[])]
        hits = upper_body_collisions(walk.body, context.scenery, timeline.interval())
        findings = [finding_of(agent, hit, first) for hit in hits]
    is_cut = bool(rotations.length(poses[-1, 0, :, 3] - poses[-2, 0, :, 3]) > LEAST_CUT_SPEED * timeline.interval())
    armature = template.keyed_copy(
        task.scale, poses, walk.path, first, *motions[:-1], replace(motions[-1], is_cut=is_cut)
    )
    return KeyedAgent(template, armature, first, last, findings)


def _with_seat_records(walk: MotionRecord, motion: AgentMotion, origin: int) -> list[MotionRecord]:
    """Return the record of a walk, shortened to lie between those of any rising and sitting down.

    `origin` is the frame of the motion's first key.
    """
    sets_out = min(origin + motion.rising.keys[-1], walk.end) if motion.rising else walk.start
    arrives = min(origin + motion.sitting.keys[0], walk.end) if motion.sitting else walk.end

    def at_seat(kind: str, start: int, end: int, event: str, spell: SeatedSpell | None) -> MotionRecord:
        moments = {event: origin + spell.event} if spell and spell.event is not None else None
        return MotionRecord(kind, start, end, paths=[], moments=moments)

    every = (
        at_seat(StandUp.kind, walk.start, sets_out, "upright", motion.rising),
        replace(walk, start=sets_out, end=arrives, until=arrives),
        at_seat(Sit.kind, arrives, walk.end, "seated", motion.sitting),
    )
    return [record for record in every if record.start < record.end] or [walk]


def finding_of(agent: Agent, hit: Collision, origin: int) -> Finding:
    """Return the finding for an agent's collision, whose time is counted from the frame `origin`."""
    rig = agent.template.rig
    frame = origin + round(hit.time / timeline.interval())
    return Finding(
        kind="strain" if isinstance(hit, JointStrain) else "penetration" if hit.obstacle else "self_penetration",
        frames=range(frame, frame + 1),
        bone=rig.names[rig.source_bones[hit.joint]],
        obstacle=hit.obstacle,
        amount=float(hit.depth),
        frame=frame,
        where=tuple(rig.to_world(hit.where).tolist()),
        character=agent.name,
    )
