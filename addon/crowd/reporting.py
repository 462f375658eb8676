"""Turn the troubles on a crowd's tracks into findings."""

from dataclasses import replace

import numpy as np

from ...planners.crowd import planning
from ...planners.crowd.people import People
from .. import timeline
from ..results import Finding
from .commission import Commission


def findings_of(job: Commission, troubles: list[planning.Trouble], names: list[str], people: People) -> list[Finding]:
    """The deepest between each person and each other. `names` are the people's, and then those of the others."""
    by_depth, findings = sorted(troubles, key=lambda trouble: trouble.depth), []
    for trouble in {(t.person, t.other is not None and names[t.other]): t for t in by_depth}.values():
        first, last, worst = (
            int(np.clip(job.frames.start + round(time / timeline.interval()), job.frames[0], job.frames[-1]))
            for time in (trouble.first, trouble.last, trouble.worst)
        )
        kind, other = ("stuck", None) if trouble.other is None else ("penetration", names[trouble.other])
        hips = job.models[people.kinds[trouble.person]].rig.figure.roles["hips"]
        where = trouble.where / timeline.unit()
        found = Finding(kind, range(first, last + 1), hips, other, trouble.depth, worst, tuple(where.tolist()))
        findings.append(replace(found, character=names[trouble.person]))
    return findings


def gravity(finding: Finding) -> tuple[bool, float]:
    return finding.kind != "stuck", -finding.amount
