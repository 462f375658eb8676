"""The requests to wait, and to look at something."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.manipulation.idle import GazeTarget, TargetBehind, plan_idle
from ...planners.manipulation.planning_scene import verify_as_played
from ...shots.steps import LONGEST_WAIT
from .. import jobs
from ..animation import timeline
from ..keying import playback_check
from ..keying.backup import kept_on_failure
from ..results import Take
from ..scene import obstacles, places, playback, skins
from ..scene.capture import capture, target_of
from ..scene.rig import Rig, read_rig
from ..stored import lookup
from ..stored.motion_records import MotionRecord
from .context import RequestContext, in_world_terms
from .walk import standing, walk
from .walk_keys import Sequel, write_on_the_spot

STRETCH = 30.0  # seconds that are planned at once, which bounds the memory that moving obstacles take
LONGEST_TURN = 1.6  # seconds that a head may take to turn


def wait(
    character: Any, *, seconds: Any = 1.0, seed: Any = 0, frame: Any = None, obstacles: Any = None, exclude: Any = ()
) -> jobs.Request[Take]:
    order = RequestContext.of("wait", character, frame, seed, "auto", obstacles, exclude)
    return (yield from stand(order, _keys(seconds)))


def look_at(
    character: Any,
    target: Any,
    *,
    seconds: Any = 1.0,
    seed: Any = 0,
    frame: Any = None,
    obstacles: Any = None,
    exclude: Any = (),
) -> jobs.Request[Take]:
    order = RequestContext.of("look_at", character, frame, seed, "auto", obstacles, exclude)
    place, keys = places.place(target, "target"), _keys(seconds)
    if not isinstance(place, tuple) and (place == order.armature or place in skins.attachments(order.armature)):
        raise lookup.bad(f"The target '{place.name}' is part of the character. Choose something else.")
    try:
        return (yield from stand(order, keys, place))
    except TargetBehind:
        with timeline.visiting(order.start, order.armature):
            rig, here = standing(order.armature)
            there = rig.to_world(_sight(place, rig, order.start, 0).points[0])
    with kept_on_failure([order.armature]):
        shared = {"seed": seed, "frame": order.start, "obstacles": obstacles, "exclude": exclude}
        turn = yield from walk(order.armature, rig.to_world(here), facing=there, **shared)
        take = yield from stand(replace(order, start=turn.frame_end), keys, place)
    return replace(take, frame_start=order.start, steps=turn.steps, messages=(*turn.messages, *take.messages))


def stand(order: RequestContext, keys: int, place: Any = None) -> jobs.Request[Take]:
    """For some keys, looking at a place if there is one."""
    ends = np.linspace(0, keys, 1 + math.ceil(keys * timeline.interval() / STRETCH)).round().astype(int)
    if len(ends) == 2:
        return (yield from _stand(order, keys, place))
    with kept_on_failure([order.armature]):
        takes = [(yield from _stand(order, int(ends[1]), place))]
        for count in np.diff(ends[1:]).tolist():
            takes.append((yield from _stand(replace(order, start=takes[-1].frame_end), count, place)))
    return replace(takes[-1], frame_start=order.start, messages=takes[0].messages)


def _stand(order: RequestContext, keys: int, place: Any) -> jobs.Request[Take]:
    known = keys + round(LONGEST_TURN / timeline.interval()) * (place is not None)
    with timeline.visiting(order.start, order.armature):
        captured = capture(order.armature, order.selection, known)
        sight = None if place is None else _sight(place, captured.rig, order.start, known)
    yield jobs.load_kernels
    with in_world_terms(captured.rig):
        planning_scene = yield captured.planning_scene
        frames = (yield partial(plan_idle, planning_scene, keys, sight, order.seed + order.start % 2**16)).frames
    note = MotionRecord(order.kind, order.start, order.start + len(frames) - 1, paths=[])
    verify = partial(verify_as_played, planning_scene, frames, advice=playback_check.ADVICE)
    return write_on_the_spot(order, captured, Sequel(frames, note, verify))


def _keys(seconds: Any) -> int:
    return max(round(lookup.amount(seconds, "seconds", 0.1, LONGEST_WAIT, "seconds") / timeline.interval()), 1)


def _sight(place: Any, rig: Rig, start: int, keys: int) -> GazeTarget:
    """Of a character it is the face, and of a mesh the middle. May leave the scene on another frame."""
    is_object, face, points = not isinstance(place, tuple), None, []
    if is_object and (place.type in ("ARMATURE", "EMPTY") or lookup.deformer(place)) and not place.parent_bone:
        with suppress(PlanError):  # it is no humanoid
            face = (other := lookup.character(place)), read_rig(other)
    moves = is_object and obstacles.may_change(place)
    for frame in range(start, start + 1 + keys * moves):
        timeline.go_to(frame)
        points.append(_face(*face) if face else rig.to_world(target_of(place, rig, False).point))
    return GazeTarget(rotations.place(rig.to_plan, np.array(points)), places.name_of(place, "the target"))


def _face(armature: Any, rig: Rig) -> Any:
    skeleton = rig.figure.skeleton
    head = playback.frames_now(armature, rig)[skeleton.index["head"]]
    return rig.to_world(head[:, 3] + 0.07 * skeleton.size * head[:, 2])
