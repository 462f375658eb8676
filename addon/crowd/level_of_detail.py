"""Choose each person's level of detail, and give it an armature or make it an instanced walker."""

from dataclasses import replace
from operator import methodcaller
from typing import Any

import bpy
import numpy as np

from ...planners.crowd import planning
from ...planners.crowd.agents import Agents
from ...planners.crowd.choices import AUTO, CYCLES, INSTANCES
from ...planners.crowd.cycles import POSES
from ...planners.crowd.tracks import TICK, Tracks
from ...planners.crowd.walking import AgentTask, CrowdContext
from ...planners.geometry.world import Scenery
from ...planners.processes import ProcessPool
from .. import jobs
from ..animation import timeline
from ..stored import roster
from . import belongings, bodies, copies, instances, placing, site, stored_tracks
from .request import CrowdRequest
from .stored_tracks import StoredTracks
from .templates import CharacterTemplate

ALL_INSTANCED = (
    f"With no camera to choose by, a crowd of more than {planning.AUTO_FOOTPRINTS} is all instanced walkers. "
    "Add a camera, or choose the detail."
)


def levels_of(job: CrowdRequest, everyone: Agents, who: Any, tracks: Tracks) -> list[str]:
    plan, by_hand = job.plan, job.revision.roster.details if job.revision else {}
    of_flows = np.repeat([flow.detail or plan.detail for flow in plan.flows], [flow.count for flow in plan.flows])
    asked = [by_hand.get(str(number), of_flows[number]) for number in who.tolist()]
    camera = site.camera_path(job.frames.start + tracks.times / timeline.interval()) if AUTO in asked else None
    if AUTO in asked and camera is None and len(everyone) > planning.AUTO_FOOTPRINTS:
        job.messages.append(ALL_INSTANCED)
    levels = planning.choose_levels(asked, tracks, camera, plan.near, plan.far, len(everyone))
    laden = belongings.laden_numbers(job.revision.crowd) if job.revision else ()  # they keep their armatures
    return [
        CYCLES if (own, level) == (AUTO, INSTANCES) and number in laden else level
        for number, own, level in zip(who.tolist(), asked, levels, strict=True)
    ]


def names_of(job: CrowdRequest, numbers: list[int], levels: Any) -> list[str]:
    agents = roster.agents_of(job.revision.crowd) if job.revision else {}
    prefix = job.revision.crowd.name if job.revision else placing.next_name()

    def name_of(number: int, level: str) -> str:
        if level == INSTANCES:
            return f"walker {number}"
        return str(agents[number].name) if number in agents else placing.unused(f"{prefix} {number:03}")

    return list(map(name_of, numbers, levels))


def cast_of(
    job: CrowdRequest, people: Agents, levels: Any, names: list[str], seen: Tracks, scenery: Scenery
) -> jobs.Request[tuple[CrowdContext, list[bodies.Agent]]]:
    """Return what the people who get an armature share, and those people."""
    clips, cast = [], list[bodies.Agent]()
    for model in job.models:
        clips.append((yield from bodies.cycles_of(model, 0)) if model.casting else None)
    for row in np.flatnonzero(levels != INSTANCES).tolist():
        kind, seed = int(people.type_indices[row]), (job.plan.seed, int(people.numbers[row]))
        part = AgentTask(row, kind, float(people.scales[row]), seed, *bodies.keys_of(seen, row, job.frames))
        cast.append(bodies.Agent(names[row], job.models[kind], levels[row], part))
    return CrowdContext([model.extra for model in job.models], clips, scenery, seen), cast


def walks_of(
    job: CrowdRequest, cast: list[bodies.Agent], stage: CrowdContext, crew: ProcessPool
) -> jobs.Request[list[bodies.AgentWalk]]:
    """Plan each person's walk by itself."""
    walks = []
    for count, person in enumerate(cast):
        yield methodcaller("enter", f"Walking {count + 1} of {len(cast)}", 0.3 + 0.4 * count / len(cast))
        walks.append((yield from bodies.walk_of(person, stage, crew, job.messages)))
    return walks


def armatures_of(
    job: CrowdRequest, people: Agents, stage: CrowdContext, crew: ProcessPool, walks: list[bodies.AgentWalk]
) -> jobs.Request[dict[int, tuple[CharacterTemplate, bodies.KeyedAgent]]]:
    """Key the walks, and return them by number. The list is emptied on the way, to free their poses."""
    embodied, total = dict[int, tuple[CharacterTemplate, bodies.KeyedAgent]](), len(walks)
    bodies.check_again(walks, crew)
    for count in range(total):
        yield methodcaller("enter", f"Keying {count + 1} of {total}", 0.8 + 0.15 * count / total)
        body = yield from bodies.embody(walk := walks.pop(0), stage, crew, job.frames)
        job.rollback.callback(copies.remove, [body.armature])
        embodied[int(people.numbers[walk.person.part.index])] = walk.person.model, body
    return embodied


def walkers_of(
    job: CrowdRequest, old: StoredTracks | None, everyone: Agents, who: Any, tracks: Tracks, is_instanced: Any
) -> jobs.Request[tuple[StoredTracks, Any]]:
    """The tracks to store, with the gaits of the instanced walkers. And the collection of poses, if it is new."""
    timing = job.frames.start + tracks.start / timeline.interval(), TICK / timeline.interval()
    zeros = np.zeros(tracks.yaws.shape, np.float32)
    stored = old or StoredTracks(tracks, *timing, zeros, zeros.copy(), np.zeros(len(who), int), everyone.scales)
    stored.tracks.places[:, who], stored.tracks.yaws[:, who] = tracks.places, tracks.yaws
    stored = replace(stored, tracks=replace(stored.tracks))
    stored.looks[who] = np.where(is_instanced, POSES * everyone.type_indices[who], -1)
    (places, yaws), poses = tracks.held(), None
    for kind, model in enumerate(job.models if is_instanced.any() else ()):
        cycles, own = (yield from bodies.cycles_of(model, 0)), is_instanced & (everyone.type_indices[who] == kind)
        phases, stored.gears[:, who[own]] = cycles.timing(places[:, own], yaws[:, own], everyone.scales[who[own]], TICK)
        stored.phases[:, who[own]] = phases + everyone.phases[who[own]]
        holder = stored_tracks.holder_of(job.revision.crowd) if job.revision else None
        if not (holder and instances.poses_of(holder)):
            if poses is None:
                job.rollback.callback(instances.remove_poses, poses := bpy.data.collections.new("Walker Poses"))
            instances.bake(model, cycles, POSES * kind, poses)
    return stored, poses
