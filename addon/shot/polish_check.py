"""Say where the user's polish or layers make a newly planned step collide or slide. Nothing is changed."""

import math
from dataclasses import replace

from bpy.types import Object

from .. import jobs
from ..animation import curves
from ..keying import layers
from ..sequencing.resuming import ResumeReport
from ..skills import check as checking
from ..stored import records
from .status import StepStatus

FAULTS = ("penetration", "self_penetration", "foot_slide", "lost_grip")
SPOILT = "With your polish, {}. It has been kept as you made it: press Repair to mend frames {} to {}."
MARGIN = 2  # frames that are checked on either side of what the polish changes
LONGEST_GAP = 20  # frames between two polished stretches, up to which one capture of both is quicker (tuned)


def check(
    performer: Object, polished: list[tuple[int, int]], planned: list[StepStatus], report: ResumeReport
) -> jobs.Request[None]:
    """Add to a report what is wrong on some polished frames, and where layers play over some new steps."""
    steps = [(status.keyed, status.step) for status in planned if status.performer == performer and status.keyed]
    if not steps or not records.is_character(performer):
        return
    first, last, spans = steps[0][0].start, steps[-1][0].end, list[list[int]]()
    for start, end in sorted([*polished, *_layered(performer)]):
        start, end = max(start - MARGIN, first), min(end + MARGIN, last)
        if spans and start <= spans[-1][1] + LONGEST_GAP:
            spans[-1][1] = max(spans[-1][1], end)
        elif start < end:
            spans.append([start, end])
    exclude = {name for _, step in steps for name in step.exclude}
    for start, end in spans:
        found = yield from checking.check(performer, start, end, None, sorted(exclude))
        if faults := [finding for finding in found if finding.kind in FAULTS]:
            report.unresolved += [replace(finding, character=performer.name) for finding in faults]
            report.messages.append(SPOILT.format(max(faults, key=lambda finding: finding.amount), start, end))


def _layered(performer: Object) -> list[tuple[int, int]]:
    """Return the frame ranges in which the user's layers have keys."""
    if not layers.has_layers(performer):
        return []
    action = performer.animation_data.action
    strips = [strip for strip in curves.playing_strips(performer) if not records.is_take(strip.action)]
    spans = [(strip.frame_start, strip.frame_end) for strip in strips] + ([action.frame_range[:]] if action else [])
    return [(math.floor(start), math.ceil(end)) for start, end in spans]
