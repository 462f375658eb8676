"""What a request for a crowd is to do, which each of its stages is given."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import bpy

from ...planners.errors import PlanError
from ...shots.crowds import CrowdPlan
from ..scene import places
from ..stored import lookup
from ..stored.roster import Roster
from .templates import CharacterTemplate


@dataclass(frozen=True, eq=False)
class CrowdRevision:
    """Of a crowd that is there."""

    crowd: Any
    roster: Roster  # as it is to be
    numbers: Collection[int]  # who is planned anew
    seed: int | None = None  # None keeps their tracks, and only gives them new bodies
    keeps_starts: bool = True
    goals: dict[int, Any] = field(default_factory=dict)  # new ones, as objects or points
    altered: dict[int, Any] = field(default_factory=dict)  # agents among them whose tracks are read from what they play


@dataclass(frozen=True, eq=False)
class CrowdRequest:
    plan: CrowdPlan  # with the scene's objects
    revision: CrowdRevision | None
    frames: range
    models: list[CharacterTemplate]  # of the plan's characters
    rollback: ExitStack  # removes what has been made, if a later stage fails
    messages: list[str]  # for the user, which each stage adds to


def resolved(plan: CrowdPlan, numbers: Collection[int] | None) -> CrowdPlan:
    """With the scene's objects for its names. A flow that has none of some people may have lost its areas."""
    flows, first = [], 0
    for flow in plan.flows:
        try:
            flows.append(
                replace(flow, start=places.place(flow.start, "start area"), goal=places.place(flow.goal, "goal area"))
            )
        except PlanError:
            if numbers is None or any(first <= number < first + flow.count for number in numbers):
                raise
            flows.append(replace(flow, start=None, goal=None))
        first += flow.count
    whole = next(flow for flow in flows if flow.start is not None)
    flows = [flow if flow.start is not None else replace(flow, start=whole.start, goal=whole.goal) for flow in flows]
    characters = tuple(map(lookup.character, plan.characters))
    for armature in characters:
        lookup.require_posable(armature)
    return replace(
        plan,
        characters=characters,
        flows=tuple(flows),
        frame=bpy.context.scene.frame_current if plan.frame is None else plan.frame,
        obstacles=None if plan.obstacles is None else lookup.collection(plan.obstacles),
        exclude=tuple(lookup.scene_objects(plan.exclude, "excluded object")),
    )
