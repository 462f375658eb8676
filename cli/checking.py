"""Check the animation in a file, in this process, and give the findings as text or as JSON."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import bpy

from .. import api
from ..planners.errors import PlanError
from ..shots.values import bad
from .jobs import FAULTY, OK, JobOutcome, ShotJob, version
from .report import plain
from .running import UNTRUSTED, open_scene

FORMAT = 1  # of the JSON


class CharacterFindings(NamedTuple):
    """What Check found for one character, over the frames from `first` to `last`."""

    name: str
    first: int
    last: int
    findings: list[api.Finding]


def carry_out(job: ShotJob) -> JobOutcome:
    """Open a job's scene, check its characters, and return the findings as the lines to print."""
    assert job.review is not None
    path, names = Path(job.source), job.review["characters"]
    try:
        open_scene(job.shot, path, job.allows_scripts)
        reports = [_report(name, job.review["frames"], path) for name in names or _animated()]
    except PlanError as refusal:
        return JobOutcome.of(refusal)
    messages = [UNTRUSTED] if bpy.app.autoexec_fail else []
    count = sum(len(report.findings) for report in reports)
    if job.review["as_json"]:
        characters = [
            {"name": name, "frame_start": first, "frame_end": last, "findings": list(map(plain, found))}
            for name, first, last, found in reports
        ]
        document = {"version": FORMAT, "waypose": version(), "characters": characters, "messages": messages}
        lines = [json.dumps(document, indent=2)]
    else:
        lines = list(messages)
        for name, first, last, found in reports:
            lines.append(f"{name}, frames {first} to {last}: {len(found) or 'no'} finding{'s' * (len(found) != 1)}")
            lines += [f"  {finding.kind}: {finding}" for finding in found]
    if count:
        return JobOutcome(FAULTY, f"{count} finding{'s' * (count != 1)}.", lines=lines)
    return JobOutcome(OK, lines=lines)


def _animated() -> list[str]:
    """Return the names of the humanoids that have animation, and refuse a scene that has none."""
    found, refusal = [], bad("The scene has no animated armature. Name one with --character.")
    for obj in (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj.animation_data):
        try:
            api.bone_map(obj)
            found.append(obj.name)
        except PlanError as error:
            refusal = error
    if not found:
        raise refusal
    return found


def _report(name: str, frames: list[int] | None, path: Path) -> CharacterFindings:
    """Check one character. The frames default to the scene's in a .blend, and to the action's in an imported file."""
    scene = bpy.context.scene
    animation = getattr(scene.objects.get(name), "animation_data", None)
    first, last = frames or (scene.frame_start, scene.frame_end)
    if not frames and path.suffix.lower() != ".blend" and animation and animation.action:
        first, last = math.ceil(animation.action.frame_range[0]), math.floor(animation.action.frame_range[1])
    return CharacterFindings(name, first, last, api.check(name, first, max(first, last)))
