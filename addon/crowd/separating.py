"""Gather every body that a crowd's people may touch, have them give way, and list what is left."""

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
from .site import OWN_WALKER, CrowdSite
from .stored_tracks import StoredTracks

NEAR = 1.5  # an adult's metres between two discs' middles, beyond which their bodies cannot touch


def make_room(
    job: CrowdRequest,
    there: CrowdSite,
    seen: Tracks,
    walks: list[bodies.AgentWalk],
    stored: StoredTracks,
    people: Agents,
    names: list[str],
) -> jobs.Request[list[Finding]]:
    """Change the walks so that they keep out of each other and of every other body. Return what is left.

    `seen` has the tracks of the people, who have the `names`, and then those of the site's others.
    """
    rows = [walk.person.part.index for walk in walks]
    occupants, called = [walk.occupant for walk in walks], [names[row] for row in rows]
    keys_near = partial(_keys_near, seen.only(np.array(rows, np.int64)), NEAR * there.ground.size, len(job.frames))

    near = {hero: keys for hero, tracks in there.heroes.items() if (keys := keys_near(tracks.places))}
    poses = keyed_characters.poses_of(list(near), [job.frames.start + np.array(keys, float) for keys in near.values()])
    for (hero, keys), own in zip(near.items(), poses, strict=True):
        occupants.append(CrowdBody(hero.spheres, hero.size, keys.start, own))
        called.append(hero.armature.name)

    numbers = np.flatnonzero(stored.looks >= 0)
    walkers, walker_names = (yield from _walkers(job, stored)), [f"walker {number}" for number in numbers.tolist()]
    for index, name in enumerate(walker_names if walks else ()):
        if keys := keys_near(walkers.tracks.places[:, index, None]):
            occupants.append(walkers.crowd_body(index, keys, timeline.interval()))
            called.append(name)

    interval = timeline.interval()
    left = yield lambda progress: BodySeparation(occupants, interval, progress).settle()
    findings = reporting.findings_of(job, left, called, people.type_indices[rows])
    is_shown = (seen.times >= 0) & (seen.times <= (len(job.frames) - 1) * interval)
    left = yield partial(walkers.overlaps, np.flatnonzero(is_shown), np.isin(numbers, people.numbers))
    findings += reporting.findings_of(job, left, walker_names, walkers.type_indices)
    findings += yield from _by_movers(there, seen, walks, job.frames)
    return findings + (yield from _by_discs(job, there, seen, walks, is_shown, people, names))


def _by_movers(
    there: CrowdSite, seen: Tracks, walks: list[bodies.AgentWalk], frames: range
) -> jobs.Request[list[Finding]]:
    """List where moving objects hit the walks, which are looked at only while their discs are near."""
    movers, findings = there.others.places[:, np.isin(there.names, [mover.name for mover in there.world.movers])], []
    for walk in walks if movers.size else ():
        one, track = walk.occupant, seen.places[:, walk.person.part.index, None]
        is_near = (length(movers - track) < NEAR * one.size).any(axis=1)
        times = (one.first + np.arange(len(one.frames))) * timeline.interval()
        keys = np.flatnonzero(np.interp(times, seen.times, is_near))
        assert one.space
        hits = yield partial(mover_hits, one.space, one.frames[keys], times[keys], there.world)
        findings += [bodies.finding_of(walk.person, hit, frames.start) for hit in hits]
    return findings


def _by_discs(
    job: CrowdRequest,
    there: CrowdSite,
    seen: Tracks,
    walks: list[bodies.AgentWalk],
    is_shown: Bools,
    people: Agents,
    names: list[str],
) -> jobs.Request[list[Finding]]:
    """List hips that come too near to what has no body here, or to a hero if they are an instanced walker's."""
    if not there.names:
        return []
    hips, has_body = np.where(is_shown[:, None, None], seen.places, np.nan), np.zeros(len(names), bool)
    for walk in walks:
        row, poses = walk.person.part.index, walk.occupant.frames
        keyed = (walk.occupant.first + np.arange(len(poses))) * timeline.interval()
        own, has_body[row] = (seen.times >= keyed[0]) & (seen.times <= keyed[-1]), True
        hips[own, row, :2] = np.column_stack([np.interp(seen.times[own], keyed, poses[:, 0, k, 3]) for k in (0, 1)])
    every, of_heroes = [*names, *there.names], sum(len(tracks.radii) for tracks in there.heroes.values())
    crushes = yield lambda _: planning.disc_overlaps(replace(seen, places=hips), len(names), there.ground.size)
    left = [
        crush
        for crush in crushes
        if crush.other >= len(names) + of_heroes * has_body[crush.agent] and every[crush.other] != OWN_WALKER
    ]
    return reporting.findings_of(job, left, every, people.type_indices)


def _walkers(job: CrowdRequest, stored: StoredTracks) -> jobs.Request[InstancedWalkers]:
    """Return the crowd's instanced walkers, whether they are being planned or not."""
    own, looks = stored.looks >= 0, list[BakedPoses | None]()
    kinds = stored.looks[own] // POSES
    for kind, model in enumerate(job.models):
        body, cycles = model.extra.body(1.0), (yield from bodies.cycles_of(model, 0)) if kind in kinds else None
        looks.append(BakedPoses(body.spheres, body.skeleton.size, cycles.shown()) if cycles else None)
    return InstancedWalkers(
        stored.tracks.only(own), stored.phases[:, own], stored.gears[:, own], kinds, stored.scales[own], looks
    )


def _keys_near(tracks: Tracks, within: float, count: int, places: Floats) -> range:
    """Return the span of keys, under a count, on which any of (ticks, n, 3) places is near some tracks."""
    times = tracks.times[(length(places[:, :, None] - tracks.places[:, None]) < within).any(axis=(1, 2))]
    if not len(times):
        return range(0)
    first, last = (round(time / timeline.interval()) for time in (times[0] - TICK, times[-1] + TICK))
    keys = range(max(first, 0), min(last + 1, count))
    return keys if len(keys) > 1 else range(0)
