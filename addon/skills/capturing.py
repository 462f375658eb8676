"""Capture the scene and plan on it. This is the one loop by which a request finds how much it must capture.

What moves is captured only for some frames ahead, and a walk's scenery only in a region. So the scene is captured
again if the plan turns out to last longer, if what bars the way may yet pass, or if the way may lead out of the region.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeAlias, TypeVar

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.kinematics import TOES
from ...planners.body.manner import Manner
from ...planners.body.stance import FEET
from ...planners.errors import PlanError
from ...planners.geometry.rotations import length
from ...planners.geometry.world import World
from ...planners.locomotion.start import slowed_if_tiny
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.navigation.graph_search import BeyondRegion
from .. import jobs
from ..animation import curves, timeline
from ..keying.keyed_bones import KeyedBones
from ..scene import rigify
from ..scene.capture import Capture, capture
from ..scene.obstacles import refuse_again
from ..scene.rig import Rig, read_pose, read_rig
from .context import RequestContext, in_world_terms, keys_in

MARGINS = (14.0, 60.0, 250.0)  # metres in an adult round a walk within which scenery is captured, in turn (tuned)
UNMOVED = 0.01  # metres in an adult within which a foot is at its rest place (tuned)
GRID = 8.0  # metres in an adult to which that region snaps, so that a chain of walks shares one graph (tuned)
FURTHEST = 2000.0  # metres in an adult that one walk may go
SLOW = 0.7  # m/s at which a walk's duration is first estimated (tuned)
SPARE = 5.0  # seconds that are added to that estimate (tuned)
PATIENCE = 25.0  # further seconds that are captured if something bars a walk, since a door may open (tuned)


class Captured(Protocol):
    """What this loop needs of a capture."""

    @property
    def world(self) -> World: ...

    @property
    def to_plan(self) -> Floats: ...


SomeCapture = TypeVar("SomeCapture", bound=Captured)
Result = TypeVar("Result")
Planning: TypeAlias = Callable[[PlanningScene, Rig], jobs.Request[tuple[Result, int]]]
"""Plans for a captured character, and gives its result with the number of keys in that."""


@dataclass(frozen=True)
class Horizon:
    """For how many keys ahead the things that move are captured."""

    first: int
    when_barred: Callable[[int], int] | None = None  # from the keys captured so far. It is tried once
    when_outlasted: Callable[[int], int] | None = None  # from the keys of a plan that was longer than the capture


def capture_and_plan(
    capture_for: Callable[[int, Floats | None], SomeCapture],
    plan: Callable[[SomeCapture], jobs.Request[tuple[Result, int]]],
    horizon: Horizon,
    regions: Sequence[Floats | None] = (None,),
) -> jobs.Request[tuple[SomeCapture, Result]]:
    """Return a result with the capture that it was planned on.

    `capture_for` is given the keys ahead, and one of the regions. Those are tried in turn, so the smallest comes first.
    """
    keys, when_barred = horizon.first, horizon.when_barred
    failed = None
    while True:
        captured = capture_for(keys, regions[0])
        refuse_again(failed, captured.world, captured.to_plan)
        try:
            with in_world_terms(captured.to_plan):
                result, count = yield from plan(captured)
        except PlanError as refusal:
            may_pass = refusal.status in ("no_route", "goal_blocked") and not captured.world.is_timeless
            if isinstance(refusal, BeyondRegion) and len(regions) > 1:
                regions = regions[1:]
            elif may_pass and when_barred and when_barred(keys) > keys:
                keys, when_barred = when_barred(keys), None
                failed = refusal, captured.world
            else:
                raise
        else:
            if count <= keys + 1 or captured.world.is_timeless or horizon.when_outlasted is None:
                return captured, result
            keys = horizon.when_outlasted(count)


def round_character(
    context: RequestContext,
    plan: Planning[Result],
    horizon: Horizon,
    regions: Sequence[Floats | None] = (None,),
    rig: Rig | None = None,
) -> jobs.Request[tuple[Capture, Result]]:
    """Plan on a capture of a character at its start, with the scenery in its reach or else in one of some regions.

    `rig` is the character's, if that has already been read at its start.
    """

    def capture_for(keys: int, region: Floats | None) -> Capture:
        with timeline.visiting(context.start, context.armature):
            return capture(context.armature, context.selection, keys, region=region, rig=rig)

    def plan_on(captured: Capture) -> jobs.Request[tuple[Result, int]]:
        yield jobs.load_kernels
        planning_scene = yield partial(captured.planning_scene, path_planner=context.path_planner)
        if not bends_toes(context.armature, captured.rig):
            planning_scene = replace(planning_scene, limits=replace(captured.limits, heel=(0.0, 0.0)))
        manner, may_cut_in = Manner(context.style, context.seed, context.tempo), _may_cut_in(context, captured)
        return (yield from plan(replace(planning_scene, may_cut_in=may_cut_in, manner=manner), captured.rig))

    return capture_and_plan(capture_for, plan_on, horizon, regions)


def bends_toes(armature: Object, rig: Rig) -> bool:
    """Tell whether the toes are to be keyed. Those that constraints move, and no control, are left stiff."""
    toes = rig.source_bones[TOES].tolist()
    if rigify.is_generated(armature) or not any(armature.pose.bones[toe].constraints for toe in toes):
        return True
    keyed = KeyedBones.of(armature, rig)
    return {joint for bone, joint in keyed.joints.items() if bone not in toes or bone in keyed.released} >= set(TOES)


def _may_cut_in(context: RequestContext, captured: Capture) -> bool:
    """Tell whether a pose may be raised out of the ground at once, and not over some frames.

    That is so if the pose itself has moved the feet, and no still character would be seen to jump.
    """
    posed, at_rest = (captured.rig.frames(pose)[FEET] for pose in (captured.pose, captured.rig.rest))
    has_moved_feet = not np.allclose(posed, at_rest, atol=UNMOVED * captured.rig.humanoid.skeleton.size)
    is_first = context.start <= bpy.context.scene.frame_start or not curves.moves_bones(context.armature)
    return has_moved_feet and (is_first or captured.previous is not None)


def along_line(
    context: RequestContext, rig: Rig, line: Floats, plan: Planning[Result], keys: int | None, speed: float | None
) -> jobs.Request[tuple[Capture, Result]]:
    """Plan something that walks roughly along (n, 3) points, in some `keys` or at a `speed` if either is set."""
    size = rig.humanoid.skeleton.size
    if (distance := float(length(np.diff(line, axis=0)).sum())) > FURTHEST * size:
        raise PlanError(
            "out_of_reach",
            f"The way is {distance:,.0f} m long, and the limit is {FURTHEST * size:,.0f} m. Walk it in stages.",
        )
    horizon = Horizon(
        keys or keys_in(SPARE + distance / min(speed or SLOW, 1.5 * SLOW)),
        when_barred=(lambda known: known + keys_in(PATIENCE)) if keys is None else None,
        when_outlasted=lambda count: count + keys_in(SPARE),
    )

    def at_its_pace(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[Result, int]]:
        return plan(scene if speed else slowed_if_tiny(scene), rig)

    regions = [_region(line, margin * size, size) for margin in MARGINS]
    return round_character(context, at_its_pace, horizon, regions, rig)


def standing(armature: Object) -> tuple[Rig, Floats]:
    """Return a character's rig, and the point between its ankles on the current frame."""
    rig = read_rig(armature)
    return rig, rig.frames(read_pose(armature))[FEET, :, 3].mean(axis=0)


def _region(line: Floats, margin: float, size: float) -> Floats:
    corners = np.array([line.min(axis=0) - margin, line.max(axis=0) + margin]) / (GRID * size)
    return np.array([np.floor(corners[0]), np.ceil(corners[1])]) * GRID * size
