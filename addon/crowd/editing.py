"""The requests that change a crowd which is there. Whoever is not named stays exactly as they were."""

import csv
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...planners.crowd.words import CYCLES, FOOTPRINTS, INSTANCES, LEVELS, MOST_ARMATURES
from ...shots import paths, values
from ...shots.crowds import CrowdPlan
from ...shots.steps import MOST_SEED
from .. import jobs, lookup, places, records
from ..results import Crowd
from . import copies, placing, roster, stored_clips, stored_tracks
from .commission import Revision
from .populating import populate


def update_crowd(crowd: Any, seed: Any) -> jobs.Request[Crowd]:
    crowd = roster.chosen(crowd)
    plan, listed, stored = _plan_of(crowd), roster.roster_of(crowd), stored_tracks.of_crowd(crowd)
    listed.seed = listed.seed if seed is None else values.whole(seed, "seed", 0, MOST_SEED)
    seed = plan.seed if listed.seed is None else listed.seed
    had_armatures = np.flatnonzero((stored.looks < 0) & stored.tracks.is_present.any(axis=0)).tolist()
    listed.removed = sorted({*listed.removed, *had_armatures} - set(roster.agents_of(crowd)))  # deleted by hand
    if not (numbers := set(range(plan.count)) - {*listed.locked, *listed.removed}):
        raise lookup.bad(f"Everyone in '{crowd.name}' is locked or deleted, so there is nobody to plan.")
    updated = yield from populate(plan, Revision(crowd, listed, numbers, seed, keeps_starts=False))
    copies.remove(copies.orphans_of(crowd))
    return updated


def reroute_agent(agent: Any, goal: Any, seed: Any, crowd: Any) -> jobs.Request[Crowd]:
    (crowd, number), seed = _unlocked(agent, crowd), values.whole(seed, "seed", 0, MOST_SEED)
    goals, listed = {} if goal is None else {number: places.place(goal, "goal")}, roster.roster_of(crowd)
    if number not in (agents := roster.agents_of(crowd)) and stored_tracks.of_crowd(crowd).looks[number] < 0:
        raise lookup.bad(
            f"Number {number} of '{crowd.name}' has no body to re-route. Give it one with `change_detail`."
        )
    listed.details[str(number)] = _level_of(agents.get(number))
    return (yield from populate(_plan_of(crowd), Revision(crowd, listed, {number}, seed, goals=goals)))


def change_detail(agent: Any, detail: Any, crowd: Any) -> jobs.Request[Crowd]:
    crowd, number = _unlocked(agent, crowd)
    listed, agents = roster.roster_of(crowd), roster.agents_of(crowd)
    listed.details[str(number)] = values.word(detail, "detail", LEVELS)
    if number not in agents and len(agents) >= MOST_ARMATURES:
        raise lookup.bad(f"'{crowd.name}' has {MOST_ARMATURES} armatures already, which is the limit.")
    return (yield from populate(_plan_of(crowd), Revision(crowd, listed, {number})))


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
    return placing.remove_agents([own] if own else [], crowd)


def clear_crowd(crowd: Any) -> list[str]:
    return placing.clear(roster.chosen(crowd, with_flocks=True))


def export_tracks(path: Path, crowd: Any) -> None:
    """In the form that `pedpy.load_trajectory_from_txt` reads from a .txt file, and else with commas."""
    crowd, ending = roster.chosen(crowd), values.word(path.suffix, "ending", (".csv", ".txt"))
    stored, (first, last) = stored_tracks.of_crowd(crowd), roster.roster_of(crowd).frames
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


def _level_of(agent: Any) -> str:
    if agent is None:
        return INSTANCES
    return CYCLES if {motion["kind"] for motion in records.motions(agent)} == {records.CLIP} else FOOTPRINTS


def _unlocked(agent: Any, crowd: Any) -> tuple[Any, int]:
    crowd, number = roster.member(agent, crowd)
    if number in roster.roster_of(crowd).locked:
        raise lookup.bad(f"Number {number} of '{crowd.name}' is locked. Unlock it first.")
    return crowd, number
