"""The requests that change or export a crowd which exists. Agents that are not named stay exactly as they were.

Each takes the unchecked arguments of the API's function of the same name. `crowd` is anything that `roster.chosen`
takes, and `agent` is an agent's armature, its name or its number.
"""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from bpy.types import Collection, Object

from ...planners.crowd.choices import CYCLES, FOOTPRINTS, INSTANCES, LEVELS, MOST_ARMATURES
from ...shots import paths, values
from ...shots.crowds import CrowdPlan
from ...shots.option_types import Place, Thing
from ...shots.skills import Sit, StandUp
from ...shots.steps import MOST_SEED
from .. import jobs
from ..animation import timeline
from ..results import Crowd
from ..scene import places
from ..stored import lookup, records, roster
from . import ownership, placing, played_tracks, removal, stored_clips, stored_tracks
from .populating import populate
from .request import CrowdRevision

LEFT_ALONE_MESSAGE = (
    "You have moved or keyed '{}', so it stays as it is and the others give way. Re-route it to plan it anew."
)


def update_crowd(crowd: object, seed: int | None) -> jobs.Request[Crowd]:
    """Plan anew all the agents that are not locked, deleted, moved or keyed. With no seed, the last one is used."""
    collection = roster.chosen(crowd)
    plan = _plan_of(collection)
    crowd_roster = roster.roster_of(collection)
    stored = stored_tracks.of_crowd(collection)
    if seed is not None:
        crowd_roster.seed = values.whole(seed, "seed", 0, MOST_SEED)
    seed = plan.seed if crowd_roster.seed is None else crowd_roster.seed
    # An agent that had an armature and has none now was deleted by hand.
    had_armatures = np.flatnonzero(~stored.is_instanced & stored.tracks.is_present.any(axis=0)).tolist()
    crowd_roster.removed = sorted({*crowd_roster.removed, *had_armatures} - set(roster.agents_of(collection)))
    numbers = set(range(plan.count)) - {*crowd_roster.locked, *crowd_roster.removed}
    if not numbers:
        raise lookup.bad(f"Everyone in '{collection.name}' is locked or deleted, so there is nobody to plan.")
    altered = _altered_among(collection, numbers)
    messages = tuple(LEFT_ALONE_MESSAGE.format(agent.name) for agent in altered.values())
    if numbers := numbers - altered.keys():
        revision = CrowdRevision(collection, crowd_roster, numbers, seed, keeps_starts=False)
        updated = yield from populate(plan, revision, messages)
    else:
        jobs.tell(messages)
        armatures = tuple(roster.agents_of(collection).values())
        updated = Crowd(*crowd_roster.frames, armatures, (), collection, int(stored.is_instanced.sum()), messages)
    removal_messages = removal.remove(ownership.orphaned_parts(collection), collection)
    jobs.tell(removal_messages)
    return replace(updated, messages=(*updated.messages, *removal_messages))


def reroute_agent(agent: Thing | int, goal: Place | None, seed: int, crowd: object) -> jobs.Request[Crowd]:
    """Plan one agent anew from where it starts, at the level of detail that it has, and to a new goal if given."""
    collection, number = _unlocked_agent(agent, crowd)
    seed = values.whole(seed, "seed", 0, MOST_SEED)
    goals = {} if goal is None else {number: places.place(goal, "goal")}
    crowd_roster = roster.roster_of(collection)
    armature = roster.agents_of(collection).get(number)
    if armature is None and not (stored := stored_tracks.of_crowd(collection)).is_instanced[number]:
        _require_track(collection, stored, number)
        raise lookup.bad(
            f"Number {number} of '{collection.name}' has no body to re-route. Give it one with `change_detail`."
        )
    crowd_roster.details[str(number)] = _level_of(armature)
    plan = _plan_of(collection)
    altered = _altered_among(collection, {number})
    revision = CrowdRevision(collection, crowd_roster, {number}, seed, goals=goals, altered=altered)
    return (yield from populate(plan, revision))


def change_detail(agent: Thing | int, detail: str, crowd: object) -> jobs.Request[Crowd]:
    """Give one agent a new body at some level of detail, on the track that it has."""
    collection, number = _unlocked_agent(agent, crowd)
    crowd_roster = roster.roster_of(collection)
    armatures = roster.agents_of(collection)
    crowd_roster.details[str(number)] = values.word(detail, "detail", LEVELS)
    if number not in armatures and len(armatures) >= MOST_ARMATURES:
        raise lookup.bad(f"'{collection.name}' has {MOST_ARMATURES} armatures already, which is the limit.")
    _require_track(collection, stored_tracks.of_crowd(collection), number)
    plan = _plan_of(collection)
    altered = _altered_among(collection, {number})
    if (armature := armatures.get(number)) and _uses_seat(armature):
        if crowd_roster.details[str(number)] != FOOTPRINTS:
            raise lookup.bad(f"'{armature.name}' sits, and only people with footprints can. Leave its detail as it is.")
        if altered:
            raise lookup.bad(f"'{armature.name}' has footprints already, and you have moved or keyed it. Re-route it.")
    revision = CrowdRevision(collection, crowd_roster, {number}, altered=altered)
    return (yield from populate(plan, revision))


def lock_agent(agent: Thing | int, locked: bool, crowd: object) -> None:
    """Lock or unlock an agent. An update leaves a locked agent as it is, and other edits of it are refused."""
    collection, number = roster.crowd_and_number(agent, crowd)
    crowd_roster = roster.roster_of(collection)
    others = {*crowd_roster.locked} - {number}
    crowd_roster.locked = sorted(others | {number} if values.switch(locked, "locked") else others)
    roster.save(collection, crowd_roster)


def remove_agent(agent: Thing | int, crowd: object) -> list[str]:
    """Delete an agent's track and objects, and keep updates from bringing it back. Return messages."""
    collection, number = _unlocked_agent(agent, crowd)
    crowd_roster = roster.roster_of(collection)
    stored = stored_tracks.of_crowd(collection)
    armature = roster.agents_of(collection).get(number)
    stored.tracks.places[:, number] = np.nan
    stored.pose_offsets[number] = -1
    placing.store_tracks(collection, stored)
    roster.save(collection, replace(crowd_roster, removed=sorted({*crowd_roster.removed, number})))
    return removal.remove_agents([armature] if armature else [], collection)


def clear_crowd(crowd: object) -> list[str]:
    """Delete a crowd or a flock, and return messages."""
    return removal.clear(roster.chosen(crowd, with_flocks=True))


def export_tracks(path: Path, crowd: object) -> None:
    """Write a row for each agent on each tick that is shown, in metres and seconds.

    A .csv file has commas, and a .txt file has the form that `pedpy.load_trajectory_from_txt` reads. Agents that the
    user has moved or keyed are written as they play.
    """
    collection = roster.chosen(crowd)
    is_csv = values.word(path.suffix, "ending", (".csv", ".txt")) == ".csv"
    stored = stored_tracks.of_crowd(collection)
    first, last = roster.roster_of(collection).frames
    if altered := ownership.altered_agents(collection):
        with timeline.visiting(first):
            stored = played_tracks.with_played(stored, altered, (first, last))
    tracks = stored.tracks
    first_tick, last_tick = np.rint(stored.ticks_at(np.array([first, last], float))).astype(int)
    has_body = stored.is_instanced | np.isin(np.arange(len(tracks.radii)), list(roster.agents_of(collection)))
    try:
        with paths.replacing(path) as draft, draft.open("w", newline="") as stream:
            rate = f"# framerate: {1 / (tracks.times[1] - tracks.times[0]):g} fps\n"
            stream.write("id,frame,x,y,z,time\n" if is_csv else f"{rate}# id frame x/m y/m z/m time/s\n")
            writer = csv.writer(stream, delimiter="," if is_csv else " ", lineterminator="\n")
            for number in np.flatnonzero(has_body).tolist():
                ticks = first_tick + np.flatnonzero(tracks.is_present[first_tick : last_tick + 1, number])
                rows = np.column_stack([tracks.places[ticks, number], tracks.times[ticks]])
                rows = rows.round(4) + 0.0  # adding zero turns -0.0 into 0.0
                writer.writerows(
                    [number, tick - first_tick, *row] for tick, row in zip(ticks.tolist(), rows.tolist(), strict=True)
                )
    except OSError as error:
        raise lookup.bad(f"Cannot write '{path}': {error.strerror}.") from None


def _plan_of(crowd: Collection) -> CrowdPlan:
    """Return a crowd's stored plan, with its clips as they were given."""
    plan = roster.plan_of(crowd)
    return replace(plan, clips=stored_clips.restored(crowd, plan.clips))


def _altered_among(crowd: Collection, numbers: set[int]) -> dict[int, Object]:
    """Return, by number, those of some agents that the user has moved or keyed."""
    return {number: agent for number, agent in ownership.altered_agents(crowd).items() if number in numbers}


def _require_track(crowd: Collection, stored: stored_tracks.StoredTracks, number: int) -> None:
    """Refuse an agent that is present on no tick."""
    if not stored.tracks.is_present[:, number].any():
        raise lookup.bad(
            f"Number {number} of '{crowd.name}' never entered, so it has no track. "
            "Make its start area larger, and update the crowd."
        )


def _level_of(armature: Object | None) -> str:
    """Return the level of detail of the agent that has some armature, or none."""
    if armature is None:
        return INSTANCES
    return CYCLES if {motion.kind for motion in records.motions(armature)} == {records.CLIP} else FOOTPRINTS


def _uses_seat(armature: Object) -> bool:
    """Tell whether an agent sits down or stands up."""
    return any(motion.kind in (Sit.kind, StandUp.kind) for motion in records.motions(armature))


def _unlocked_agent(agent: Thing | int, crowd: object) -> tuple[Collection, int]:
    """Return the crowd and the number of the agent that a caller means. Refuse an agent that is locked."""
    collection, number = roster.crowd_and_number(agent, crowd)
    if number in roster.roster_of(collection).locked:
        raise lookup.bad(f"Number {number} of '{collection.name}' is locked. Unlock it first.")
    return collection, number
