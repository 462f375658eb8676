"""The description of a crowd request, which each of its stages is given."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import bpy
from bpy.types import Object

from ...planners.crowd.choices import SEATED, STANDING
from ...planners.errors import PlanError
from ...shots.crowds import CrowdPlan
from ..scene import places
from ..stored import lookup
from ..stored.lookup import ScenePlace
from ..stored.roster import Roster
from .templates import CharacterTemplate


@dataclass(frozen=True, eq=False)
class CrowdRevision:
    """A change to a crowd that exists, in which some of its agents are planned anew."""

    crowd: bpy.types.Collection
    roster: Roster  # as it will be stored if the request succeeds
    numbers: Collection[int]  # of the agents that are planned anew
    seed: int | None = None  # None keeps their tracks, and only gives them new bodies
    keeps_starts: bool = True  # whether they start where they did before, or anywhere in their start areas
    goals: dict[int, ScenePlace] = field(default_factory=dict)  # new goals, by agent number
    # By number, those of the agents that the user has moved or keyed. Their tracks are read from what they play.
    altered: dict[int, Object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class CrowdRequest:
    """One running request to make or to revise a crowd."""

    plan: CrowdPlan  # with the scene's objects in place of names
    revision: CrowdRevision | None  # None for a new crowd
    frames: range  # of the scene, on which the crowd is shown
    templates: list[CharacterTemplate]  # one for each of the plan's characters
    rollback: ExitStack  # removes what has been made, if a later stage fails
    messages: list[str]  # for the user; each stage may add some


def resolve_plan(plan: CrowdPlan, numbers: Collection[int] | None) -> CrowdPlan:
    """Return a plan with the scene's objects in place of its names, and with its first frame filled in.

    `numbers` are the agents that will be planned, or None for all. A flow with none of them may have lost its areas.
    It then borrows the areas of the first flow that has both, so that the agents keep their numbers.
    """
    flows = []
    first = 0
    for flow in plan.flows:
        try:
            start, goal = places.place(flow.start, "start area"), places.place(flow.goal, "goal area")
            flows.append(replace(flow, start=start, goal=goal))
        except PlanError:
            if numbers is None or any(first <= number < first + flow.count for number in numbers):
                raise
            standing = replace(flow, entry=STANDING, over=None) if flow.entry == SEATED else flow
            flows.append(replace(standing, start=None, goal=None, sit=False))
        first += flow.count
    intact = next(flow for flow in flows if flow.start is not None)
    flows = [flow if flow.start is not None else replace(flow, start=intact.start, goal=intact.goal) for flow in flows]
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
