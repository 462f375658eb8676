"""Turn the faults that the crowd planners leave into findings for the user."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np

from ...planners.arrays import Ints
from ...planners.crowd.faults import CrowdFault
from ..animation import timeline
from ..results import Finding
from .request import CrowdRequest

MERGE_GAP = 1.0  # seconds within which the same fault again counts as the same finding; tuned


def findings_of(request: CrowdRequest, faults: list[CrowdFault], names: list[str], type_indices: Ints) -> list[Finding]:
    """Return a finding for each fault, on the crowd's frames.

    A fault's `agent` and `other` are indices into `names`, and its `agent` is also one into `type_indices`.
    """
    frames = request.frames
    findings = []
    for fault in faults:
        first, last, worst = (
            int(np.clip(frames.start + round(time / timeline.interval()), frames[0], frames[-1]))
            for time in (fault.first, fault.last, fault.worst)
        )
        kind, other = ("stuck", None) if fault.other is None else ("penetration", names[fault.other])
        rig = request.templates[type_indices[fault.agent]].rig
        bone = rig.names[rig.source_bones[fault.joint]]
        where = tuple((fault.where / timeline.unit()).tolist())
        findings.append(
            Finding(kind, range(first, last + 1), bone, other, fault.depth, worst, where, names[fault.agent])
        )
    return findings


def merged(findings: list[Finding]) -> list[Finding]:
    """Merge the findings that are one lasting fault. Return those of stuck agents first, and then the deepest."""
    by_cause = defaultdict[tuple[str | None, ...], list[Finding]](list)
    for finding in sorted(findings, key=lambda finding: finding.frames.start):
        earlier = by_cause[finding.character, finding.kind, finding.obstacle]
        if earlier and (finding.frames.start - earlier[-1].frames.stop) * timeline.interval() < MERGE_GAP:
            frames = range(earlier[-1].frames.start, max(earlier[-1].frames.stop, finding.frames.stop))
            earlier[-1] = replace(max(earlier[-1], finding, key=lambda one: one.amount), frames=frames)
        else:
            earlier.append(finding)
    return sorted(chain(*by_cause.values()), key=lambda finding: (finding.kind != "stuck", -finding.amount))
