"""Bring the shot up to date with what the user has done to its keys: retimed them, or polished them inside steps.

This comes before every request, and whenever the user pauses. It takes nothing away, so it needs no undo of its own.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Object

from ...planners.arrays import index_runs
from ..animation import curves, timeline
from ..keying import edits, takes, time_map, written
from ..keying.time_map import TimeMap
from ..stored import holds, keyed_steps, records
from ..stored.holds import Hold
from ..stored.keyed_steps import KeyedStep
from ..stored.tables import Tables
from . import markers, polishing, storage
from .status import ShotStatus

LEAST_STRETCH = 1  # frames by which a step's length may change through rounding alone


def catch_up(others: Iterable[Object] = ()) -> None:
    """Follow the user's changes to the takes of the cast and of some other performers."""
    cast = [role.character for role in storage.shot().cast if role.character]
    changed = {obj: take for obj in dict.fromkeys([*cast, *others]) if (take := _changed_take(obj))}
    if not changed:
        return
    for obj, take in changed.items():
        before = holds.of(obj)
        if found := _follow(obj, take):
            for prop in dict.fromkeys(own for hold in before for own in holds.keyed(hold.prop)):
                _retime_prop(prop, before, found)
            markers.refresh()


def start_measuring(performer: Object) -> None:
    """Give a take of an earlier release the copy of its keys against which the user's changes are measured."""
    take = records.plannable(performer)
    if take and not takes.is_shared(take):
        _save(take, takes.record_with_edits(take))


def _changed_take(obj: Object) -> Action | None:
    """Return an object's take if the user has changed its keys since we saved it."""
    take = records.plannable(obj)
    if take is None or takes.is_shared(take) or not take.get(records.WRITTEN):
        return None
    return take if takes.has_changed(take) else None


def _follow(obj: Object, take: Action) -> TimeMap | None:
    """Follow the changes to one take. Return how it has been retimed, if it has."""
    record, then, now = records.record_of(take), written.recall(take), written.keys_of(curves.curves_of(take))
    found, then = time_map.find(then, now) or (None, then)
    if found:
        steps, shot_status = keyed_steps.of(obj), ShotStatus()
        records.save(take, time_map.retimed(record, found))
        _retime_steps(obj, take, found, steps, shot_status)
    polished = polishing.gather(obj, then, now, found) if storage.items(obj) else []
    if found or polished:
        record = records.record_of(take)
        switches = [curve for curve in edits.watched(take, record) if curve.data_path.endswith(edits.IK_FK_SWITCH)]
        older = [*record.edits, *_edited_runs(switches, then, now)]  # a switch is planned on, and so is no polish
        record.edits = _edited_runs(edits.watched(take, record), then, now)
        for first, last in polished:
            record.forget_edits(first, last)
        _save(take, replace(record, edits=[*older, *record.edits], edited=True))
        polishing.relay(obj)  # an edit in a step whose polish was muted brings that polish back
    return found


def _save(take: Action, record: records.Record) -> None:
    """Save a take whose keys we have not changed, which therefore still compares with that from before a repair."""
    before = take.get(records.BEFORE)
    takes.save_written(take, record)
    if before:
        take[records.BEFORE] = before


def _edited_runs(some: Iterable[FCurve], then: Tables, now: Tables) -> list[list[int]]:
    """Return the first and the last frame of each run of frames on which some curves' keys differ in two states."""
    none = curves.linear_keys(np.empty(0), 0.0)
    names = map(written.name_of, some)
    frames = np.concatenate([np.empty(0), *(written.changed_frames(then.get(name, none), now[name]) for name in names)])
    return [[int(run[0]), int(run[-1])] for run in index_runs(np.unique(frames.round().astype(int)))]


def _retime_steps(obj: Object, take: Action, found: TimeMap, old: dict[int, KeyedStep], before: ShotStatus) -> None:
    """Give a performer's steps the options with which they would be planned with their new timing again."""
    record, new = records.record_of(take), keyed_steps.of(obj)
    for status in before.by_performer.get(obj, ()):
        listed, step = status.listed, status.step
        if listed.uid not in new or step.skill.plays_own_keys:
            continue
        options = {option.name for option in step.skill.step_options()}
        was, now = (steps[listed.uid].end - steps[listed.uid].onset for steps in (old, new))
        changes: dict[str, Any] = {"frame": found.optional(step.frame), "arrive": found.optional(step.arrive)}
        if step.frame is None and status.last_keyed is None and new[listed.uid].start != old[listed.uid].start:
            changes["frame"] = new[listed.uid].start
        if abs(now - was) > LEAST_STRETCH and step.arrive is None:
            watching = step.seconds if step.skill.watches_its_target else None  # that leaves out turning round
            changes["seconds"] = round(watching * now / was if watching else now * timeline.interval(), 3)
        was_unchanged = before.digest(listed)[0] == old[listed.uid].basis.options
        storage.write(listed.item, replace(step, **{name: changes[name] for name in changes.keys() & options}))
        for motion in record.motions if was_unchanged else ():
            if motion.step == listed.uid and motion.basis:
                retimed = storage.listed_step(obj, listed.number)
                motion.basis = replace(motion.basis, options=before.digest(retimed)[0], seconds=retimed.step.seconds)
    records.save(take, record)


def _retime_prop(prop: Object, own_holds: list[Hold], found: TimeMap) -> None:
    """Move a prop's keys as its holder's have been moved, apart from any that the user has moved with those.

    Where anything else moves the prop, its keys stay.
    """
    take = records.take_of(prop)
    then, now, tokens = written.recall(take), written.keys_of(curves.curves_of(take)), {h.token for h in own_holds}
    record = records.record_of(take)
    others = [motion.start for motion in record.motions if motion.token not in tokens]
    first = min(motion.start for motion in record.motions if motion.token in tokens)
    events = [frame for hold in own_holds for frame in (hold.grasp, hold.release) if frame < np.inf]
    knots, stop = np.unique([*found.old, *events, *others]), min((f for f in others if f > first), default=np.inf)
    is_own = (knots < stop) & ((knots >= first) | all(frame > first for frame in others))
    moved = np.where(np.isin(knots, events), found(knots).round(), found(knots))  # as the record has them
    own = TimeMap(knots, np.maximum.accumulate(np.where(is_own, np.minimum(moved, stop), knots)))
    for curve in curves.curves_of(take):
        name = written.name_of(curve)
        old, keys = then.get(name, now[name]), now[name]
        if time_map.has_moved(old, keys):
            then[name] = now[name]
        else:
            then[name], now[name] = own.keys(old), own.keys(keys)
            curves.write_keys(curve, now[name])
    record = time_map.retimed(record, own)
    edited = _edited_runs(edits.watched(take, record), then, now)
    takes.save_written(take, replace(record, edits=[*record.edits, *edited], edited=record.edited or bool(edited)))
    take.update_tag()
