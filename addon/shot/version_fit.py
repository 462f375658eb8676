"""Compare the takes that a version has kept with the present ones.

A version of a step keeps all the takes of the scene, because the steps after it, its props and the other characters
were planned to suit it. Those takes *fit* if bringing them back would undo no work outside that step.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from bpy.types import Action, FCurve, Object

from ...planners.arrays import Floats
from ..animation import curves
from ..animation.curves import FRAME
from ..keying import backup, edits, object_takes, takes
from ..keying.backup import SavedAnimation, SavedTake
from ..stored import holds, records
from ..stored.records import Record
from . import version_layers
from .storage import ListedStep
from .version_contents import KeptAnimation

SAME_VALUE = 1e-4  # in a curve's unit, by which two plays of one step may differ (tuned)
EVERY_FRAME = -math.inf, math.inf
NO_FRAME = math.inf, math.inf

Span = tuple[float, float]
"""A first and a last frame, of which either may be infinite."""


def is_unchanged(objects: list[Object], kept: Mapping[Object, KeptAnimation]) -> bool:
    """Tell whether some objects have just the takes that were kept of them."""
    for obj in objects:
        now, then = backup.present(obj).copies, kept[obj].saved.copies if obj in kept else []
        if len(now) != len(then):
            return False
        for one, other in zip(now, then, strict=True):
            if one[records.RECORD] != other[records.RECORD] or not _have_same_keys(one, other, EVERY_FRAME):
                return False
    return True


def has_other_keys(step: ListedStep, kept: Mapping[Object, KeptAnimation]) -> bool:
    """Tell whether a step's own keys differ from the kept ones."""
    (take, span), (old, old_span) = _keys_of(step, backup.present(step.performer)), _kept_keys_of(step, kept)
    inside = max(span[0], old_span[0]) + 1, min(span[1], old_span[1]) - 1  # the next step may have cut it short
    return span[0] != old_span[0] or not _have_same_keys(take, old, inside)


def has_edits(step: ListedStep, kept: Mapping[Object, KeptAnimation]) -> bool:
    """Tell whether the user had edited the kept keys of a step."""
    take, (start, end) = _kept_keys_of(step, kept)
    record = takes.record_with_edits(take) if take else None
    return record is not None and any(first <= end and start <= last for first, last in _work_in(record))


def _kept_keys_of(step: ListedStep, kept: Mapping[Object, KeptAnimation]) -> tuple[Action | None, Span]:
    return _keys_of(step, kept[step.performer].saved) if step.performer in kept else (None, NO_FRAME)


def _keys_of(step: ListedStep, saved: SavedAnimation) -> tuple[Action | None, Span]:
    """Return the take of an animation that has a step's keys, and their frames."""
    for take in saved.copies[::-1]:
        if own := [motion for motion in records.record_of(take).motions if motion.step == step.uid]:
            return take, (own[0].start, own[-1].end)
    return None, NO_FRAME


def fitted(
    step: ListedStep, objects: list[Object], kept: Mapping[Object, KeptAnimation], is_kept: bool
) -> dict[Object, KeptAnimation] | None:
    """Return the kept animation of a step's version as it is to play now, or None if it does not fit.

    `is_kept` says whether another version keeps the user's edits inside the step, so that those may be replaced.
    """
    own, found = [step.performer, *(hold.prop for hold in holds.of(step.performer))], {}
    for obj, one in kept.items():  # the user's tracks belong to no step
        found[obj] = one._replace(tracks=version_layers.track_states(obj))
    span = _keys_of(step, backup.present(step.performer))[1] if is_kept else NO_FRAME
    for obj in objects:
        now, then = backup.present(obj), kept[obj].saved if obj in kept else None
        if then and then.takes and now.takes:
            if len(now.takes) != len(then.takes):
                return None
            found[obj] = found[obj]._replace(saved=_stacked_like(now, then))
        elif now.action and now.action != _own_action(then):
            return None
        olds = then.copies if then else []
        for number in range(max(len(now.copies), len(olds))):
            take, old = (side[number] if number < len(side) else None for side in (now.copies, olds))
            if not _undoes_nothing(take, old, step.uid, span if obj in own else NO_FRAME):
                return None
    return found


def _own_action(saved: SavedAnimation | None) -> Action | None:
    """Return the user's action that a saved animation plays, or that its lowest take has replaced."""
    if saved is None:
        return None
    return saved.action or (saved.takes[0].copy.get(records.ORIGINAL) if saved.takes else None)


def _stacked_like(now: SavedAnimation, then: SavedAnimation) -> SavedAnimation:
    """Return a kept animation whose last take is in the NLA if the present one is, and active if that is."""
    last, old = now.takes[-1], then.takes[-1]
    if bool(last.strip) == bool(old.strip):
        return then
    return replace(
        now, takes=[*then.takes[:-1], _in_place_of(last, old)], constraints=then.constraints, carrier=then.carrier
    )


def _in_place_of(present: SavedTake, old: SavedTake) -> SavedTake:
    """Return a kept take in the place of a present one. A strip's end moves by as much as their ends differ."""
    if present.strip is None:
        return old._replace(strip=None)
    settings, longer = dict(present.strip.settings), old.copy.curve_frame_range[1] - present.copy.curve_frame_range[1]
    settings["action_frame_end"] += longer
    settings["frame_end_raw"] += longer * settings["scale"] * settings["repeat"]
    return old._replace(strip=present.strip._replace(settings=settings))


def _undoes_nothing(take: Action | None, old: Action | None, uid: int, own: Span) -> bool:
    """Tell whether a kept take has all the work that is in a present one, apart from that in one step's frames."""
    blank = Record("", {}, False)
    now, then = (takes.record_with_edits(one) if one else blank for one in (take, old))
    work = [*_work_in(now), *_scripted(then)]
    if not all(_have_same_keys(take, old, part) for first, last in work for part in _outside((first, last), own)):
        return False
    stored, kept = (
        {passage.number: takes.action_of(one, passage) for passage in record.passages if one and passage.step != uid}
        for one, record in ((take, now), (old, then))
    )
    if stored.keys() != kept.keys() or not all(_have_same_keys(stored[n], kept[n], EVERY_FRAME) for n in stored):
        return False
    pairs = [(one, record) for one, record in ((take, now), (old, then)) if one]
    ours = {curve.data_path for one, record in pairs for curve in edits.ours(one, record) + edits.watched(one, record)}
    if take is None:
        return True
    base = old or take.get(records.ORIGINAL)
    if not all(_have_same_keys(take, base, part, ours) for part in _outside(EVERY_FRAME, own)):  # as those of a face
        return False
    return all(_play_alike(take, old, span) for span in _shared_steps(now, then, uid))


def _work_in(record: Record) -> list[Span]:
    """Return the frames of a take that planning its steps again would not bring back."""
    return [*((first, last) for first, last in record.edits), *_scripted(record)]


def _scripted(record: Record) -> list[Span]:
    """Return the frames of a take's patches, and of the motions that scripts have planned outside the shot."""
    parts = (records.ROLL, records.RIDE, records.OWN_KEYS, records.LINGERING)
    return [(m.start, m.end) for m in record.motions if m.step is None and m.token is None and m.kind not in parts]


def _shared_steps(now: Record, then: Record, uid: int) -> Iterator[Span]:
    """Yield the frames of each step but one that two takes have from the same planning."""
    serials = {motion.step: motion.basis.serial for motion in then.motions if motion.basis}
    for motion in now.motions:
        if motion.basis and motion.step != uid and serials.get(motion.step) == motion.basis.serial:
            yield motion.start, min(max(m.end for m in one.motions if m.step == motion.step) for one in (now, then))


def _outside(span: Span, hole: Span) -> list[Span]:
    """Return the parts of a span that lie outside another."""
    parts = (span[0], min(span[1], hole[0] - 1)), (max(span[0], hole[1] + 1), span[1])
    return [(first, last) for first, last in parts if first <= last and first < math.inf]


def _curves(action: Action | None) -> dict[tuple[str, int], FCurve]:
    return {(curve.data_path, curve.array_index): curve for curve in curves.curves_of(action)} if action else {}


def _have_same_keys(first: Action | None, second: Action | None, span: Span, but: set[str] | None = None) -> bool:
    """Tell whether two actions have the same keys in a span. `but` has the paths that we key, to leave ours out."""

    def within(curve: FCurve | None) -> Floats:
        keys = curves.read_keys(curve) if curve else curves.linear_keys(np.empty(0), 0.0)
        return keys[(span[0] - 0.5 <= keys[:, FRAME]) & (keys[:, FRAME] <= span[1] + 0.5)]

    some, others = _curves(first), _curves(second)
    for path, index in some.keys() | others.keys():
        if but is not None and (
            path in but or path.startswith((f'constraints["{backup.OURS}', object_takes.KINEMATIC))
        ):
            continue
        if not np.array_equal(within(some.get((path, index))), within(others.get((path, index)))):
            return False
    return True


def _play_alike(first: Action, second: Action | None, span: Span) -> bool:
    """Tell whether the curves that two takes both have give the same values inside a span."""
    frames, others = np.arange(span[0] + 1, span[1], dtype=float), _curves(second)
    return all(
        np.allclose(curves.values_at(curve, frames), curves.values_at(others[key], frames), rtol=0, atol=SAME_VALUE)
        for key, curve in _curves(first).items()
        if key in others
    )
