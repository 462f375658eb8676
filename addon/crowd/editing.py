"""The requests that change a crowd which is there. Whoever is not named stays exactly as they were."""

import csv
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...planners.crowd.choices import CYCLES, FOOTPRINTS, INSTANCES, LEVELS, MOST_ARMATURES
from ...shots import paths, values
from ...shots.crowds import CrowdPlan
from ...shots.steps import MOST_SEED
from .. import jobs
from ..animation import timeline
from ..results import Crowd
from ..scene import places
from ..stored import lookup, records, roster
from . import belongings, placing, played, removal, stored_clips, stored_tracks
from .populating import populate
from .request import CrowdRevision

LEFT_ALONE = "You have moved or keyed '{}', so it stays as it is and the others give way. Re-route it to plan it anew."


def update_crowd(crowd: Any, seed: Any) -> jobs.Request[Crowd]:
    crowd = roster.chosen(crowd)
    plan, listed, stored = _plan_of(crowd), roster.roster_of(crowd), stored_tracks.of_crowd(crowd)
    listed.seed = listed.seed if seed is None else values.whole(seed, "seed", 0, MOST_SEED)
    seed = plan.seed if listed.seed is None else listed.seed
    had_armatures = np.flatnonzero((stored.looks < 0) & stored.tracks.is_present.any(axis=0)).tolist()
    listed.removed = sorted({*listed.removed, *had_armatures} - set(roster.agents_of(crowd)))  # deleted by hand
    if not (numbers := set(range(plan.count)) - {*listed.locked, *listed.removed}):
        raise lookup.bad(f"Everyone in '{crowd.name}' is locked or deleted, so there is nobody to plan.")
    altered = {number: agent for number, agent in belongings.altered_agents(crowd).items() if number in numbers}
    messages = tuple(LEFT_ALONE.format(agent.name) for agent in altered.values())
    if numbers := numbers - altered.keys():
        updated = yield from populate(plan, CrowdRevision(crowd, listed, numbers, seed, keeps_starts=False), messages)
    else:
        jobs.tell(messages)
        agents = tuple(roster.agents_of(crowd).values())
        updated = Crowd(*listed.frames, agents, (), crowd, int((stored.looks >= 0).sum()), messages)
    jobs.tell(told := removal.remove(belongings.orphans_of(crowd), crowd))
    return replace(updated, messages=(*updated.messages, *told))


def reroute_agent(agent: Any, goal: Any, seed: Any, crowd: Any) -> jobs.Request[Crowd]:
    (crowd, number), seed = _unlocked(agent, crowd), values.whole(seed, "seed", 0, MOST_SEED)
    goals, listed = {} if goal is None else {number: places.place(goal, "goal")}, roster.roster_of(crowd)
    if (
        number not in (agents := roster.agents_of(crowd))
        and (stored := stored_tracks.of_crowd(crowd)).looks[number] < 0
    ):
        _require_track(crowd, stored, number)
        raise lookup.bad(
            f"Number {number} of '{crowd.name}' has no body to re-route. Give it one with `change_detail`."
        )
    listed.details[str(number)] = _level_of(agents.get(number))
    return (
        yield from populate(
            _plan_of(crowd), CrowdRevision(crowd, listed, {number}, seed, goals=goals, altered=_altered(crowd, number))
        )
    )


def change_detail(agent: Any, detail: Any, crowd: Any) -> jobs.Request[Crowd]:
    crowd, number = _unlocked(agent, crowd)
    listed, agents = roster.roster_of(crowd), roster.agents_of(crowd)
    listed.details[str(number)] = values.word(detail, "detail", LEVELS)
    if number not in agents and len(agents) >= MOST_ARMATURES:
        raise lookup.bad(f"'{crowd.name}' has {MOST_ARMATURES} armatures already, which is the limit.")
    _require_track(crowd, stored_tracks.of_crowd(crowd), number)
    return (
        yield from populate(_plan_of(crowd), CrowdRevision(crowd, listed, {number}, altered=_altered(crowd, number)))
    )


def lock_agent(agent: Any, locked: Any, crowd: Any) -> None:
    crowd, number = roster.member(agent, crowd)
    listed = roster.roster_of(crowd)
    listed.locked = sorted({*listed.locked, number} if values.switch(locked, "locked") else {*listed.locked} - {number})
    roster.save(crowd, listed)


def remove_agent(agent: Any, crowd: Any) -> list[str]:
    crowd, number = _unlocked(agent, crowd)
    listed, stored, own = roster.roster_of(crowd), stored_tracks.of_crowd(crowd), roster.agents_of(crowd).get(number)
    stored.tracks.places[:, number], stored.looks[number] = np.nan, -1
    placing.store(crowd, stored)
    roster.save(crowd, replace(listed, removed=sorted({*listed.removed, number})))
    return removal.remove_agents([own] if own else [], crowd)


def clear_crowd(crowd: Any) -> list[str]:
    return removal.clear(roster.chosen(crowd, with_flocks=True))


def export_tracks(path: Path, crowd: Any) -> None:
    """In the form that `pedpy.load_trajectory_from_txt` reads from a .txt file, and else with commas."""
    crowd, ending = roster.chosen(crowd), values.word(path.suffix, "ending", (".csv", ".txt"))
    stored, (first, last) = stored_tracks.of_crowd(crowd), roster.roster_of(crowd).frames
    if altered := belongings.altered_agents(crowd):
        with timeline.visiting(first):
            stored = played.with_played(stored, altered, (first, last))
    low, high = np.rint(stored.ticks_at(np.array([first, last], float))).astype(int)
    is_there = (stored.looks >= 0) | np.isin(np.arange(len(stored.looks)), list(roster.agents_of(crowd)))
    try:
        with paths.replacing(path) as draft, draft.open("w", newline="") as stream:
            rate = f"# framerate: {1 / (stored.tracks.times[1] - stored.tracks.times[0]):g} fps\n"
            stream.write("id,frame,x,y,z,time\n" if ending == ".csv" else f"{rate}# id frame x/m y/m z/m time/s\n")
            rows = csv.writer(stream, delimiter="," if ending == ".csv" else " ", lineterminator="\n")
            for number in np.flatnonzero(is_there).tolist():
                ticks = low + np.flatnonzero(stored.tracks.is_present[low : high + 1, number])
                numbers = (
                    np.column_stack([stored.tracks.places[ticks, number], stored.tracks.times[ticks]]).round(4) + 0.0
                )
                rows.writerows(
                    [number, tick - low, *row] for tick, row in zip(ticks.tolist(), numbers.tolist(), strict=True)
                )
    except OSError as error:
        raise lookup.bad(f"Cannot write '{path}': {error.strerror}.") from None


def _plan_of(crowd: Any) -> CrowdPlan:
    plan = roster.plan_of(crowd)
    return replace(plan, clips=stored_clips.restored(crowd, plan.clips))


def _altered(crowd: Any, number: int) -> dict[int, Any]:
    return {own: agent for own, agent in belongings.altered_agents(crowd).items() if own == number}


def _require_track(crowd: Any, stored: stored_tracks.StoredTracks, number: int) -> None:
    if not stored.tracks.is_present[:, number].any():
        raise lookup.bad(
            f"Number {number} of '{crowd.name}' never entered, so it has no track. "
            "Make its start area larger, and update the crowd."
        )


def _level_of(agent: Any) -> str:
    if agent is None:
        return INSTANCES
    return CYCLES if {motion.kind for motion in records.motions(agent)} == {records.CLIP} else FOOTPRINTS


def _unlocked(agent: Any, crowd: Any) -> tuple[Any, int]:
    crowd, number = roster.member(agent, crowd)
    if number in roster.roster_of(crowd).locked:
        raise lookup.bad(f"Number {number} of '{crowd.name}' is locked. Unlock it first.")
    return crowd, number
