"""Give one person of a crowd an armature that follows its track."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...planners.arrays import Floats
from ...planners.crowd.body_separation import CrowdBody
from ...planners.crowd.characters import random_style, with_idle_motion
from ...planners.crowd.choices import FOOTPRINTS
from ...planners.crowd.cycles import WalkCycles, resting_feet
from ...planners.crowd.tracks import Tracks
from ...planners.crowd.walking import (
    AgentMotion,
    AgentTask,
    CrowdContext,
    plan_agent_walk,
    planted_feet,
    upper_body_collisions,
    verification_task,
    with_yielding,
)
from ...planners.errors import FINAL, PlanError
from ...planners.geometry import rotations
from ...planners.locomotion.style import Style
from ...planners.locomotion.synthesis import JointStrain
from ...planners.motion.verify import Collision
from ...planners.processes import ProcessPool, cores
from ...planners.progress import Progress
from .. import jobs
from ..animation import timeline
from ..results import Finding
from ..skills.walk_plan import steps_of, walk_record
from ..stored import records
from ..stored.motion_records import MotionRecord
from .templates import CharacterTemplate

SECONDS_A_CHILD = 100  # of walking; a process takes as long to start as that takes to plan
STYLES = 3  # of cycles for each character
UNPLANNED = "'{}' plays cycles, since its own steps could not be planned. {}"


class KeyedAgent(NamedTuple):
    armature: Any  # in no scene yet
    first: int  # frames
    last: int
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class Agent:
    name: str
    model: CharacterTemplate
    level: str
    part: AgentTask


@dataclass(frozen=True, eq=False)
class AgentWalk:
    """A person's body on the keys that are shown, before it is keyed."""

    person: Agent
    occupant: CrowdBody  # which has the poses
    path: Floats  # (keys, 3, 4) frames on the ground under them
    performance: AgentMotion | None  # if it is on footprints


def keys_of(tracks: Tracks, index: int, frames: range) -> tuple[range, range]:
    """For a `AgentTask`. It must be there on some of the crowd's frames."""
    interval, span = timeline.interval(), tracks.span(index)
    assert span is not None
    keys = range(int(np.ceil(span[0] / interval - 1e-6)), int(span[1] / interval + 1e-6) + 1)
    return keys, range(max(-keys[0], 0), min(len(keys), len(frames) - keys[0]))


def crew_for(people: list[Agent], stage: CrowdContext) -> ProcessPool:
    """It plans the footprints of those who have them, in their order."""
    parts = [person.part for person in people if person.level == FOOTPRINTS]
    children = min(cores(), int(sum(len(part.keys) for part in parts) * timeline.interval() / SECONDS_A_CHILD))
    return ProcessPool(stage, [partial(plan_agent_walk, part) for part in parts], children if children > 1 else 0)


def cycles_of(model: CharacterTemplate, style: int) -> jobs.Request[WalkCycles]:
    """The first style is the neutral one."""
    if (style := 0 if model.casting else style) not in model.cycles:
        own = random_style(np.random.default_rng(style)) if style else Style()
        model.cycles[style] = yield partial(WalkCycles.of, model.extra, own, model.casting)
    return model.cycles[style]


def walk_of(person: Agent, stage: CrowdContext, crew: ProcessPool, messages: list[str]) -> jobs.Request[AgentWalk]:
    """Plan a person's poses along its track, as if it were alone. Add what the user should be told to some messages."""
    model, part, done = person.model, person.part, None
    if person.level == FOOTPRINTS:
        try:
            done = yield crew.next
        except PlanError as refusal:
            if refusal.status in FINAL:
                raise
            messages.append(UNPLANNED.format(person.name, refusal))
    space, shown = (
        (yield partial(model.extra.space, stage.scenery, part.scale)),
        slice(part.shown.start, part.shown.stop),
    )
    if done:
        poses, path, is_planted = done.motion.frames, done.travel, planted_feet(done)
    else:
        rng = np.random.default_rng(part.seed)
        cycles = yield from cycles_of(model, int(rng.integers(STYLES)))
        poses, path = yield partial(_cycled, part, cycles, stage, rng)
        is_planted = resting_feet(poses, space.size, timeline.interval())
    first = part.keys[shown.start]
    occupant = CrowdBody(space.body.spheres, space.size, first, poses[shown], space, is_planted[shown])
    return AgentWalk(person, occupant, path[shown], done)


def check_again(walks: list[AgentWalk], crew: ProcessPool) -> None:
    """Have a crew verify the footprint walks that have given way, while others are keyed. `embody` asks in order."""
    changed = ((walk.performance, walk.person.part, walk.occupant.yielding_body) for walk in walks)
    crew.add(verification_task(done, part, yielder) for done, part, yielder in changed if done and yielder)


def embody(walk: AgentWalk, stage: CrowdContext, crew: ProcessPool, frames: range) -> jobs.Request[KeyedAgent]:
    """Key a walk on a new armature, as the press has left it."""
    person, done, poses = walk.person, walk.performance, walk.occupant.frames
    model, part, origin = person.model, person.part, frames.start + person.part.keys[0]
    first, last = origin + part.shown[0], origin + part.shown[-1]
    note = MotionRecord(records.CLIP, first, last, paths=[])
    if done:
        if walk.occupant.yielding_body:
            done = with_yielding(done, part, walk.occupant.yielding_body, (yield crew.next))
        steps = tuple(s for s in steps_of(model.rig, done.prints, origin) if s.frame and first < s.frame <= last)
        note = walk_record(done.walker, done.walker.speed, steps, first, last, seed=0)
        findings = [finding_of(person, hit, origin) for hit in done.faults]
    else:
        findings = [
            finding_of(person, hit, first)
            for hit in upper_body_collisions(walk.occupant, stage.scenery, timeline.interval())
        ]
    is_cut = bool(rotations.length(poses[-1, 0, :, 3] - poses[-2, 0, :, 3]) > 0.02 * timeline.interval())
    armature = model.keyed(part.scale, poses, walk.path, first, replace(note, is_cut=is_cut))
    return KeyedAgent(armature, first, last, findings)


def _cycled(
    part: AgentTask, cycles: WalkCycles, stage: CrowdContext, rng: np.random.Generator, _: Progress
) -> tuple[Floats, Floats]:
    extra = stage.characters[part.type_index]
    course = stage.tracks.interpolated(part.index, np.array(part.keys) * (interval := extra.planning_scene.interval))
    poses, path = cycles.play_along(stage.scenery.tree, *course, part.scale, rng.random(), interval)
    return with_idle_motion(poses, extra.body(part.scale).skeleton, interval, rng), path


def finding_of(person: Agent, hit: Collision, origin: int) -> Finding:
    """Describe a collision whose time is counted from a frame."""
    rig, frame = person.model.rig, origin + round(hit.time / timeline.interval())
    found = Finding(
        "penetration", range(frame, frame + 1), rig.names[rig.source_bones[hit.joint]], hit.obstacle, float(hit.depth)
    )
    kind = "strain" if isinstance(hit, JointStrain) else "penetration" if hit.obstacle else "self_penetration"
    return replace(found, kind=kind, frame=frame, where=tuple(rig.to_world(hit.where).tolist()), character=person.name)
