"""Choose each agent's level of detail, and give it an armature or make it an instanced walker.

`all_agents` are those of the whole crowd, by number. A request plans the `agents` with some of those `numbers`, and its
tracks, levels and names have one entry for each of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from operator import methodcaller

import bpy
import numpy as np
from bpy.types import Collection
from numpy.typing import NDArray

from ...planners.arrays import Bools, Ints
from ...planners.crowd import planning
from ...planners.crowd.agents import AgentFlow, Agents
from ...planners.crowd.choices import AUTO, CYCLES, FOOTPRINTS, INSTANCES
from ...planners.crowd.cycles import POSES
from ...planners.crowd.sitting import seats_of
from ...planners.crowd.tracks import TICK, Tracks
from ...planners.crowd.walking import AgentTask, CrowdContext
from ...planners.processes import ProcessPool
from .. import jobs
from ..animation import timeline
from ..stored import roster
from . import bodies, copies, instances, ownership, placing, site, stored_tracks
from .request import CrowdRequest
from .stored_tracks import StoredTracks

ALL_INSTANCED_MESSAGE = (
    f"With no camera to choose by, a crowd of more than {planning.AUTO_FOOTPRINTS} is all instanced walkers. "
    "Add a camera, or choose the detail."
)
RAISED_MESSAGE = "Only people with footprints can sit, so {:,} of the people got those in place of the chosen detail."


def choose_levels(
    request: CrowdRequest, all_agents: Agents, numbers: Ints, tracks: Tracks, flows: Sequence[AgentFlow]
) -> list[str]:
    """Return each planned agent's level of detail: the one chosen for it alone, or else its flow's or its crowd's.

    An agent whose flow has seats gets footprints, since no other level can sit.
    """
    plan = request.plan
    by_number = request.revision.roster.details if request.revision else {}
    by_flow = np.repeat([flow.detail or plan.detail for flow in plan.flows], [flow.count for flow in plan.flows])
    asked = [by_number.get(str(number), by_flow[number]) for number in numbers.tolist()]
    sits = [bool(flows[index].start_seats or flows[index].goal_seats) for index in all_agents.flows[numbers]]
    if raised := sum(level in (CYCLES, INSTANCES) for level in compress(asked, sits)):
        request.messages.append(RAISED_MESSAGE.format(raised))
    asked = [FOOTPRINTS if uses_seat else level for level, uses_seat in zip(asked, sits, strict=True)]
    camera = site.camera_path(request.frames.start + tracks.times / timeline.interval()) if AUTO in asked else None
    if AUTO in asked and camera is None and len(all_agents) > planning.AUTO_FOOTPRINTS:
        request.messages.append(ALL_INSTANCED_MESSAGE)
    levels = planning.choose_levels(asked, tracks, camera, plan.near, plan.far, len(all_agents))
    # An agent to which the user has attached anything keeps its armature, unless they ask otherwise.
    depended_on = ownership.numbers_with_dependants(request.revision.crowd) if request.revision else ()
    return [
        CYCLES if (wanted, level) == (AUTO, INSTANCES) and number in depended_on else level
        for number, wanted, level in zip(numbers.tolist(), asked, levels, strict=True)
    ]


def agent_names(request: CrowdRequest, numbers: list[int], levels: NDArray[np.str_]) -> list[str]:
    """Return each planned agent's name: that of the armature which it has or will get, or "walker" and its number."""
    armatures = roster.agents_of(request.revision.crowd) if request.revision else {}
    prefix = request.revision.crowd.name if request.revision else placing.unused_collection_name("Crowd")

    def name_of(number: int, level: str) -> str:
        if level == INSTANCES:
            return f"walker {number}"
        return armatures[number].name if number in armatures else placing.unused_object_name(f"{prefix} {number:03}")

    return list(map(name_of, numbers, levels))


def agents_with_armatures(
    request: CrowdRequest,
    agents: Agents,
    levels: NDArray[np.str_],
    names: list[str],
    all_tracks: Tracks,
    crowd_site: site.CrowdSite,
) -> jobs.Request[tuple[CrowdContext, list[bodies.Agent]]]:
    """Return the context that the walks of a request share, and the agents that get an armature.

    `all_tracks` has the tracks of the agents, and then the site's unyielding discs.
    """
    clip_cycles = []
    for template in request.templates:
        clip_cycles.append((yield from template.walk_cycles()) if template.clip_selection else None)
    chosen = []
    for index in np.flatnonzero(levels != INSTANCES).tolist():
        type_index = int(agents.type_indices[index])
        seed = request.plan.seed, int(agents.numbers[index])
        keys, shown = bodies.key_ranges(all_tracks, index, request.frames)
        seats = seats_of(all_tracks, index, crowd_site.flows[agents.flows[index]], crowd_site.ground.size)
        task = AgentTask(index, type_index, float(agents.scales[index]), seed, keys, shown, *seats)
        chosen.append(bodies.Agent(names[index], request.templates[type_index], levels[index], task))
    characters = [template.character for template in request.templates]
    return CrowdContext(characters, clip_cycles, crowd_site.ground.walkable.scenery, all_tracks), chosen


def plan_walks(
    request: CrowdRequest, agents: list[bodies.Agent], context: CrowdContext, pool: ProcessPool
) -> jobs.Request[list[bodies.AgentWalk]]:
    """Plan each agent's walk by itself, and report progress."""
    walks = []
    for done, agent in enumerate(agents):
        yield methodcaller("enter", f"Walking {done + 1} of {len(agents)}", 0.3 + 0.4 * done / len(agents))
        walks.append((yield from bodies.plan_walk(agent, context, pool, request.messages)))
    return walks


def key_walks(
    request: CrowdRequest, agents: Agents, context: CrowdContext, pool: ProcessPool, walks: list[bodies.AgentWalk]
) -> jobs.Request[dict[int, bodies.KeyedAgent]]:
    """Key the walks on new armatures, and return those by agent number. Empties `walks`, to free their poses."""
    keyed_agents = {}
    total = len(walks)
    bodies.queue_verification(walks, pool)
    for done in range(total):
        yield methodcaller("enter", f"Keying {done + 1} of {total}", 0.8 + 0.15 * done / total)
        walk = walks.pop(0)
        keyed = yield from bodies.key_walk(walk, context, pool, request.frames)
        request.rollback.callback(copies.remove, [keyed.armature])
        keyed_agents[int(agents.numbers[walk.agent.task.index])] = keyed
    return keyed_agents


def instance_walkers(
    request: CrowdRequest,
    previous: StoredTracks | None,
    all_agents: Agents,
    numbers: Ints,
    tracks: Tracks,
    is_instanced: Bools,
) -> jobs.Request[tuple[StoredTracks, Collection | None]]:
    """Return the whole crowd's tracks for storing, with the phases and speed levels of the planned instanced walkers.

    Also return the collection of baked poses, if the crowd needs one and had none. The arrays of `previous` are reused.
    """
    stored = previous or StoredTracks(
        tracks=tracks,
        first_frame=request.frames.start + tracks.start / timeline.interval(),
        frames_per_tick=TICK / timeline.interval(),
        phases=np.zeros(tracks.yaws.shape, np.float32),
        speed_levels=np.zeros(tracks.yaws.shape, np.float32),
        pose_offsets=np.zeros(len(numbers), int),
        scales=all_agents.scales,
    )
    stored.tracks.places[:, numbers] = tracks.places
    stored.tracks.yaws[:, numbers] = tracks.yaws
    stored = replace(stored, tracks=replace(stored.tracks))  # a new `Tracks` has no stale `is_present` cached
    stored.pose_offsets[numbers] = np.where(is_instanced, POSES * all_agents.type_indices[numbers], -1)
    if not is_instanced.any():
        return stored, None
    places, yaws = tracks.held()
    pose_collection = None
    for type_index, template in enumerate(request.templates):
        cycles = yield from template.walk_cycles()
        is_copy = is_instanced & (all_agents.type_indices[numbers] == type_index)
        walkers = numbers[is_copy]
        phases, speed_levels = cycles.timing(places[:, is_copy], yaws[:, is_copy], all_agents.scales[walkers], TICK)
        stored.speed_levels[:, walkers] = speed_levels
        stored.phases[:, walkers] = phases + all_agents.phases[walkers]
        tracks_object = stored_tracks.tracks_object_of(request.revision.crowd) if request.revision else None
        if not (tracks_object and instances.pose_collection_of(tracks_object)):
            if pose_collection is None:
                pose_collection = bpy.data.collections.new("Walker Poses")
                request.rollback.callback(instances.remove_poses, pose_collection)
            instances.bake_poses(template, cycles, POSES * type_index, pose_collection)
    return stored, pose_collection
