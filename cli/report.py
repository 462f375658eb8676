"""The report of a job. docs/shot-files.md describes its format."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from .. import api
from ..planners.errors import PlanError
from ..shots.paths import replacing
from .jobs import OK, Job, version

FORMAT = 1


def build(job: Job, shot: api.Shot | None, refusal: PlanError | None) -> dict[str, Any]:
    """`shot` is None if the input was too wrong for there to be one."""
    found: dict[str, Any] = {"version": FORMAT, "waypose": version(), "shot": job.name, "seed": job.shot.seed}
    found |= {
        "status": refusal.status if refusal else OK,
        "reason": str(refusal or ""),
        "where": refusal and refusal.where,
    }
    if shot is None:
        return found | {"characters": []}
    scene, characters = bpy.context.scene, dict[str, list[dict[str, Any]]]()
    for step in shot.steps:
        characters.setdefault(step.character, []).append(_step(step, refusal is None))
    units = scene.unit_settings
    return found | {
        "messages": shot.messages,
        "fps": round(scene.render.fps / scene.render.fps_base, 3),
        "metres_per_unit": 1.0 if units.system == "NONE" else round(units.scale_length, 7),
        "frame_start": shot.frame_start,
        "frame_end": shot.frame_end,
        "characters": [
            {"name": name, "clearance": _least(steps), "steps": steps} for name, steps in characters.items()
        ],
    }


def write(report: dict[str, Any], written: list[str], path: Path) -> None:
    with replacing(path) as draft:
        whole = report | {"outputs": [Path(name).name for name in written]}
        draft.write_text(json.dumps(whole, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def in_words(shot: api.Shot) -> list[str]:
    def outcome(step: api.StepState) -> str:
        if step.state == "planned":
            return "no need to wait" if step.frame_start is None else f"frames {step.frame_start} to {step.frame_end}"
        return "failed" if step.state == "failed" else "not planned"

    return [*(f"{s.character} {s.number}. {s.step.title}: {outcome(s)}" for s in shot.steps), *shot.messages]


def _step(step: api.StepState, is_measured: bool) -> dict[str, Any]:
    near = None
    if is_measured and step.frame_start is not None and step.frame_end is not None:
        near = api.clearance(step.character, step.frame_start, step.frame_end, exclude=step.step.exclude)
    same = {name: getattr(step, name) for name in ("state", "status", "reason", "frame_start", "frame_end", "events")}
    found = {"number": step.number, "do": step.step.kind, "title": step.step.title, **same}
    return found | {"clearance": near and asdict(near), "footfalls": list(map(asdict, step.footfalls))}


def _least(steps: list[dict[str, Any]]) -> Any:
    return min(filter(None, (step["clearance"] for step in steps)), key=lambda near: near["metres"], default=None)
