"""The report of a job. docs/shot-files.md describes its format."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from .. import api
from ..planners.errors import PlanError
from ..shots.paths import replacing
from ..shots.traits import Performer
from .exports import metres_per_unit
from .jobs import OK, ShotJob, version

FORMAT = 1  # of the report
SHOWN = 10  # unresolved findings that are printed for a shot or a crowd


def build(job: ShotJob, shot: api.Shot | None, crowds: list[api.Crowd], refusal: PlanError | None) -> dict[str, Any]:
    """Return a job's report as JSON has it. `shot` is None if the input was too wrong for there to be one."""
    found: dict[str, Any] = {"version": FORMAT, "waypose": version(), "shot": job.name, "seed": job.shot.seed}
    found |= {
        "status": refusal.status if refusal else OK,
        "reason": str(refusal or ""),
        "where": refusal and refusal.where,
    }
    if shot is None:
        return found | {"characters": []}
    scene, characters = bpy.context.scene, dict[str, list[dict[str, Any]]]()
    measured = characters_of(shot.steps) if refusal is None else []
    for step in shot.steps:
        characters.setdefault(step.character, []).append(_step(step, step.character in measured))
    return found | {
        "messages": shot.messages,
        "unresolved": list(map(plain, shot.unresolved)),
        "fps": round(scene.render.fps / scene.render.fps_base, 3),
        "metres_per_unit": metres_per_unit(),
        "frame_start": shot.frame_start,
        "frame_end": shot.frame_end,
        "characters": [
            {"name": name, "clearance": _least_clearance(steps), "steps": steps} for name, steps in characters.items()
        ],
        "crowds": list(map(_crowd, crowds)),
    }


def write(report: dict[str, Any], written: list[str], losses: list[str], path: Path) -> None:
    """Write a report, with the other outputs and the messages about what those could not hold."""
    with replacing(path) as draft:
        whole = report | {"outputs": [Path(name).name for name in written]}
        if losses:
            whole["messages"] = [*report["messages"], *losses]
        draft.write_text(json.dumps(whole, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def in_words(shot: api.Shot, crowds: list[api.Crowd]) -> list[str]:
    """Return the lines that tell the user how each step and each crowd went."""

    def outcome(step: api.StepState) -> str:
        if step.state == "planned":
            return "no need to wait" if step.frame_start is None else f"frames {step.frame_start} to {step.frame_end}"
        return "failed" if step.state == "failed" else "not planned"

    lines = [f"{s.character} {s.number}. {s.step.title}: {outcome(s)}" for s in shot.steps]
    lines += _unresolved(shot.unresolved)
    for crowd in crowds:
        members = f"{len(crowd.agents):,} agents and {crowd.walkers:,} instanced walkers"
        lines.append(f"{crowd.collection.name}: {members}, frames {crowd.frame_start} to {crowd.frame_end}")
        lines += _unresolved(crowd.unresolved)
    return [*lines, *shot.messages]


def _unresolved(findings: Sequence[api.Finding]) -> list[str]:
    others = [f"And {len(findings) - SHOWN:,} more."] if len(findings) > SHOWN else []
    return [f"Unresolved: {finding}." for finding in findings[:SHOWN]] + others


def plain(finding: api.Finding) -> dict[str, Any]:
    """Return a finding as JSON has it."""
    return asdict(finding) | {"frames": [finding.frames[0], finding.frames[-1]]}


def characters_of(steps: Sequence[api.StepState]) -> list[str]:
    """Return the names of the characters in some steps, with their partners and without the moved objects."""
    moved = {step.character for step in steps if step.step.skill.performer is Performer.OBJECT}
    names = dict.fromkeys(name for step in steps for name in (step.character, *step.step.partners))
    return [name for name in names if name not in moved and bpy.context.scene.objects[name].type == "ARMATURE"]


def _crowd(crowd: api.Crowd) -> dict[str, Any]:
    found = {name: getattr(crowd, name) for name in ("frame_start", "frame_end", "walkers")}
    left = list(map(plain, crowd.unresolved))
    return found | {"name": crowd.collection.name, "agents": [agent.name for agent in crowd.agents], "unresolved": left}


def _step(step: api.StepState, is_measured: bool) -> dict[str, Any]:
    near = None
    if is_measured and step.frame_start is not None and step.frame_end is not None:
        near = api.clearance(step.character, step.frame_start, step.frame_end, exclude=step.step.exclude)
    same = {name: getattr(step, name) for name in ("state", "status", "reason", "frame_start", "frame_end", "events")}
    found = {"number": step.number, "do": step.step.kind, "title": step.step.title, **same}
    return found | {"clearance": near and asdict(near), "footfalls": list(map(asdict, step.footfalls))}


def _least_clearance(steps: list[dict[str, Any]]) -> object:
    return min(filter(None, (step["clearance"] for step in steps)), key=lambda near: near["metres"], default=None)
