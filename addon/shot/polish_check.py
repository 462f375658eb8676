"""Say where the user's polish or layers make a newly planned step collide or slide. Nothing is changed."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...planners.arrays import Bools
from ...planners.editing.inspection import faults_of_parts
from .. import jobs
from ..animation import curves, fk
from ..keying import layers
from ..keying.polish import Polish
from ..scene.capture import selection_for
from ..scene.dependencies import split_path
from ..scene.rig import Rig
from ..sequencing.resuming import ResumeReport
from ..skills.captured_range import CapturedRange
from ..stored import records
from .status import StepStatus

SPOILT = "With your polish, {}. It has been kept as you made it, and Repair can mend frames {} to {}."
MARGIN = 2  # frames that are checked on either side of what the polish changes
LONGEST_CAPTURE = 1200  # frames that are captured at once, which bounds the scenery and the memory (tuned)


class _Change(NamedTuple):
    """Some frames that the user has changed."""

    first: int
    last: int
    bones: set[str] | None = None  # the names of the bones that they have changed there, or None for any


def check(performer: Object, laid: list[Polish], planned: list[StepStatus], report: ResumeReport) -> jobs.Request[None]:
    """Add to a report what is wrong where some polish has been laid, and where layers play over some new steps."""
    steps = [(status.keyed, status.step) for status in planned if status.performer == performer and status.keyed]
    if not steps or not records.is_character(performer):
        return
    changes = [
        _Change(int(frames[0]), int(frames[-1]), {split_path(path)[0] for path in own.offsets})
        for own in laid
        if len(frames := own.changed_frames)
    ]
    groups: list[list[_Change]] = []
    for first, last, bones in sorted([*changes, *_layered(performer)], key=lambda change: change.first):
        change = _Change(max(first - MARGIN, steps[0][0].start), min(last + MARGIN, steps[-1][0].end), bones)
        if change.first < change.last:
            groups += [] if groups and change.last - groups[-1][0].first <= LONGEST_CAPTURE else [[]]
            groups[-1].append(change)
    for group in groups:
        selection = selection_for(performer, None, sorted({name for _, step in steps for name in step.exclude}))
        played = CapturedRange.of(performer, selection, group[0].first, max(change.last for change in group))
        is_plain = fk.is_plain(performer)
        parts = [
            (first - played.first, last - played.first, _moved_joints(played.rig, bones if is_plain else None))
            for first, last, bones in group
        ]
        if found := played.findings((yield partial(faults_of_parts, (yield played.in_scene), parts))):
            report.unresolved += [replace(finding, character=performer.name) for finding in found]
            first, last = min(one.frames[0] for one in found), max(one.frames[-1] for one in found)
            report.messages.append(SPOILT.format(max(found, key=lambda finding: finding.amount), first, last))


def _moved_joints(rig: Rig, bones: set[str] | None) -> Bools:
    """Return a mask of the joints that some bones of a plain rig move. It has them all unless each bone is a joint."""
    parents, names = rig.humanoid.skeleton.parents, [rig.names[bone] for bone in rig.source_bones]
    if bones is None or not bones <= set(names):
        return np.ones(len(parents), bool)
    moved = np.isin(names, list(bones))
    for joint in range(1, len(parents)):
        moved[joint] |= moved[parents[joint]]
    return moved


def _layered(performer: Object) -> list[_Change]:
    """Return the frame ranges in which the user's layers have keys."""
    if not layers.has_layers(performer):
        return []
    action = performer.animation_data.action
    strips = [strip for strip in curves.playing_strips(performer) if not records.is_take(strip.action)]
    spans = [(strip.frame_start, strip.frame_end) for strip in strips] + ([action.frame_range[:]] if action else [])
    return [_Change(math.floor(start), math.ceil(end)) for start, end in spans]
