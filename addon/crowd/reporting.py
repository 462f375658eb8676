"""Turn the troubles on a crowd's tracks into findings."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np

from ...planners.arrays import Ints
from ...planners.crowd.faults import CrowdFault
from ..animation import timeline
from ..results import Finding
from .request import CrowdRequest

LAPSE = 1.0  # seconds; the same fault again within that is one finding


def findings_of(job: CrowdRequest, troubles: list[CrowdFault], names: list[str], kinds: Ints) -> list[Finding]:
    """Describe some troubles. `names` and `kinds` are by the numbers that the troubles have for people."""
    findings = []
    for trouble in troubles:
        first, last, worst = (
            int(np.clip(job.frames.start + round(time / timeline.interval()), job.frames[0], job.frames[-1]))
            for time in (trouble.first, trouble.last, trouble.worst)
        )
        kind, other = ("stuck", None) if trouble.other is None else ("penetration", names[trouble.other])
        rig, where = job.models[kinds[trouble.agent]].rig, tuple((trouble.where / timeline.unit()).tolist())
        bone = rig.names[rig.source_bones[trouble.joint]]
        findings.append(
            Finding(kind, range(first, last + 1), bone, other, trouble.depth, worst, where, names[trouble.agent])
        )
    return findings


def listed(findings: list[Finding]) -> list[Finding]:
    """Join the findings that are one fault which lasts. Return who is stuck first, and then the deepest."""
    faults = defaultdict[tuple[str | None, ...], list[Finding]](list)
    for finding in sorted(findings, key=lambda finding: finding.frames.start):
        earlier = faults[finding.character, finding.kind, finding.obstacle]
        if earlier and (finding.frames.start - earlier[-1].frames.stop) * timeline.interval() < LAPSE:
            frames = range(earlier[-1].frames.start, max(earlier[-1].frames.stop, finding.frames.stop))
            earlier[-1] = replace(max(earlier[-1], finding, key=lambda one: one.amount), frames=frames)
        else:
            earlier.append(finding)
    return sorted(chain(*faults.values()), key=lambda finding: (finding.kind != "stuck", -finding.amount))
