"""Look At: turn the head to a target, and watch it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.manipulation.idle_gaze import GazeTarget, TargetBehind
from ...shots.option_types import Thing
from ...shots.skills import LookAt, WalkTo
from .. import jobs
from ..animation import timeline
from ..scene import obstacles, places, playback
from ..scene.capture import target_of
from ..scene.rig import Rig, read_rig
from ..stored import lookup
from ..stored.lookup import ScenePlace
from . import wait, walk
from .capturing import standing
from .context import RequestContext
from .plans import Plan, with_fallback

FACE = 0.07  # metres in an adult from the head's joint up to the middle of the face (tuned)


def plan(character: Thing, options: LookAt) -> jobs.Request[Plan]:
    """Plan to watch a target. If that is behind the character, a turn on the spot is the plan's first stage."""
    context = RequestContext.of(character, options)
    watched, keys = partial(_gaze_target, context.target(options.target)), wait.keys_of(options.seconds)

    def after_turning(refusal: PlanError) -> jobs.Request[Plan]:
        if not isinstance(refusal, TargetBehind):
            raise refusal
        with timeline.visiting(context.start, context.armature):
            rig, here = standing(context.armature)
            there = rig.to_world(watched(rig, context.start, 0).points[0])
        turning = WalkTo(
            target=rig.to_world(here).tolist(),
            facing=there.tolist(),
            style=options.style,
            seed=options.seed,
            frame=context.start,
            obstacles=options.obstacles,
            exclude=options.exclude,
        )
        turn = yield from walk.plan(context.armature, turning)
        return replace(turn, then=lambda take: wait.stand(replace(context, start=take.frame_end), keys, watched))

    return (yield from with_fallback(wait.stand(context, keys, watched), after_turning))


def _gaze_target(place: ScenePlace, rig: Rig, start: int, keys: int) -> GazeTarget:
    """Return a character's face, or the middle of anything else. It may leave the scene on another frame."""
    person = _humanoid(place)
    moves = not isinstance(place, tuple) and obstacles.may_change(place)
    points = []
    for frame in range(start, start + 1 + (keys if moves else 0)):
        timeline.go_to(frame)
        points.append(_face(*person) if person else rig.to_world(target_of(place, rig, False).point))
    return GazeTarget(rotations.transform(rig.to_plan, np.array(points)), places.name_of(place, "the target"))


def _humanoid(place: ScenePlace) -> tuple[Object, Rig] | None:
    """Return the armature and the rig of the character that a place is, if it is one."""
    if not isinstance(place, tuple) and (place.type in ("ARMATURE", "EMPTY") or lookup.deformer(place)):
        with suppress(PlanError):
            return None if place.parent_bone else (armature := lookup.character(place), read_rig(armature))
    return None


def _face(armature: Object, rig: Rig) -> Floats:
    skeleton = rig.humanoid.skeleton
    head = playback.frames_now(armature, rig)[skeleton.index["head"]]
    return rig.to_world(head[:, 3] + FACE * skeleton.size * head[:, 2])
