"""Gather every body that a crowd's agents may touch, have the agents yield, and list the overlaps that are left."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.arrays import Bools, Floats
from ...planners.crowd import planning
from ...planners.crowd.agents import Agents
from ...planners.crowd.body_separation import BodySeparation, CrowdBody
from ...planners.crowd.cycles import POSES
from ...planners.crowd.instanced import BakedPoses, InstancedWalkers
from ...planners.crowd.movers import mover_hits
from ...planners.crowd.tracks import TICK, Tracks
from ...planners.geometry.rotations import length
from .. import jobs
from ..animation import timeline
from ..results import Finding
from . import bodies, keyed_characters, reporting
from .request import CrowdRequest
from .site import KEPT_WALKER_NAME, CrowdSite
from .stored_tracks import StoredTracks

CONTACT_RANGE = 1.5  # metres in an adult between two discs' middles, beyond which their bodies cannot touch; tuned


def separate_bodies(
    request: CrowdRequest,
    site: CrowdSite,
    all_tracks: Tracks,
    walks: list[bodies.AgentWalk],
    stored: StoredTracks,
    agents: Agents,
    names: list[str],
) -> jobs.Request[list[Finding]]:
    """Change the walks so that they keep out of each other and of every other body. Return the overlaps that are left.

    `all_tracks` has the tracks of the planned agents, which have the `names`, and then the site's `others`.
    """
    interval = timeline.interval()
    indices = [walk.agent.task.index for walk in walks]
    crowd_bodies = [walk.body for walk in walks]
    body_names = [names[index] for index in indices]
    walk_tracks = all_tracks.only(np.array(indices, np.int64))
    keys_near = partial(_keys_near, walk_tracks, CONTACT_RANGE * site.ground.size, len(request.frames))

    near = {character: keys for character, discs in site.keyed_characters.items() if (keys := keys_near(discs.places))}
    frames = [request.frames.start + np.array(keys, float) for keys in near.values()]
    for (character, keys), poses in zip(near.items(), keyed_characters.poses_of(list(near), frames), strict=True):
        crowd_bodies.append(CrowdBody(character.spheres, character.size, keys.start, poses))
        body_names.append(character.armature.name)

    walkers = yield from _instanced_walkers(request, stored)
    walker_numbers = np.flatnonzero(stored.is_instanced)
    walker_names = [f"walker {number}" for number in walker_numbers.tolist()]
    for index, name in enumerate(walker_names if walks else ()):
        if keys := keys_near(walkers.tracks.places[:, index, None]):
            crowd_bodies.append(walkers.crowd_body(index, keys, interval))
            body_names.append(name)

    faults = yield lambda progress: BodySeparation(crowd_bodies, interval, progress).settle()
    findings = reporting.findings_of(request, faults, body_names, agents.type_indices[indices])
    is_shown = (all_tracks.times >= 0) & (all_tracks.times <= (len(request.frames) - 1) * interval)
    faults = yield partial(walkers.overlaps, np.flatnonzero(is_shown), np.isin(walker_numbers, agents.numbers))
    findings += reporting.findings_of(request, faults, walker_names, walkers.type_indices)
    findings += yield from _mover_findings(site, all_tracks, walks, request.frames)
    findings += yield from _disc_findings(request, site, all_tracks, walks, is_shown, agents, names)
    return findings


def _mover_findings(
    site: CrowdSite, all_tracks: Tracks, walks: list[bodies.AgentWalk], frames: range
) -> jobs.Request[list[Finding]]:
    """List where moving objects hit the walks, which are checked only while their discs are near."""
    movers = site.others.places[:, np.isin(site.names, [mover.name for mover in site.world.movers])]
    findings = []
    for walk in walks if movers.size else ():
        body = walk.body
        track = all_tracks.places[:, walk.agent.task.index, None]
        is_near = (length(movers - track) < CONTACT_RANGE * body.size).any(axis=1)
        times = (body.first + np.arange(len(body.frames))) * timeline.interval()
        keys = np.flatnonzero(np.interp(times, all_tracks.times, is_near))
        assert body.space
        hits = yield partial(mover_hits, body.space, body.frames[keys], times[keys], site.world)
        findings += [bodies.finding_of(walk.agent, hit, frames.start) for hit in hits]
    return findings


def _disc_findings(
    request: CrowdRequest,
    site: CrowdSite,
    all_tracks: Tracks,
    walks: list[bodies.AgentWalk],
    is_shown: Bools,
    agents: Agents,
    names: list[str],
) -> jobs.Request[list[Finding]]:
    """List where an agent's hips come too near to an unyielding disc whose body was not compared with the agent's.

    Those are the discs of moving objects and of other crowds' walkers, and for an instanced walker also those of the
    keyed characters.
    """
    if not site.names:
        return []
    hips = np.where(is_shown[:, None, None], all_tracks.places, np.nan)
    has_armature = np.zeros(len(names), bool)
    for walk in walks:
        index, poses = walk.agent.task.index, walk.body.frames
        has_armature[index] = True
        key_times = (walk.body.first + np.arange(len(poses))) * timeline.interval()
        is_keyed = (all_tracks.times >= key_times[0]) & (all_tracks.times <= key_times[-1])
        for axis in (0, 1):
            hips[is_keyed, index, axis] = np.interp(all_tracks.times[is_keyed], key_times, poses[:, 0, axis, 3])
    all_names = [*names, *site.names]
    keyed_discs = sum(len(discs.radii) for discs in site.keyed_characters.values())
    overlaps = yield lambda _: planning.disc_overlaps(replace(all_tracks, places=hips), len(names), site.ground.size)
    faults = [
        fault
        for fault in overlaps
        if fault.other >= len(names) + (keyed_discs if has_armature[fault.agent] else 0)
        and all_names[fault.other] != KEPT_WALKER_NAME
    ]
    return reporting.findings_of(request, faults, all_names, agents.type_indices)


def _instanced_walkers(request: CrowdRequest, stored: StoredTracks) -> jobs.Request[InstancedWalkers]:
    """Return the crowd's instanced walkers, whether they are being planned or not."""
    is_instanced = stored.is_instanced
    type_indices = stored.pose_offsets[is_instanced] // POSES
    baked_poses: list[BakedPoses | None] = []
    for type_index, template in enumerate(request.templates):
        body = template.character.body(1.0)
        cycles = (yield from template.walk_cycles()) if type_index in type_indices else None
        baked_poses.append(BakedPoses(body.spheres, body.skeleton.size, cycles.shown()) if cycles else None)
    return InstancedWalkers(
        stored.tracks.only(is_instanced),
        stored.phases[:, is_instanced],
        stored.speed_levels[:, is_instanced],
        type_indices,
        stored.scales[is_instanced],
        baked_poses,
    )


def _keys_near(tracks: Tracks, within: float, key_count: int, places: Floats) -> range:
    """Return the span of keys on which any of (ticks, n, 3) places is `within` some metres of any of the tracks.

    The span reaches a tick further at each end, within the crowd's `key_count` keys. A span of one key is left empty.
    """
    times = tracks.times[(length(places[:, :, None] - tracks.places[:, None]) < within).any(axis=(1, 2))]
    if not len(times):
        return range(0)
    first, last = (round(time / timeline.interval()) for time in (times[0] - TICK, times[-1] + TICK))
    keys = range(max(first, 0), min(last + 1, key_count))
    return keys if len(keys) > 1 else range(0)
