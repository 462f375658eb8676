"""Find what later runs into a character that holds its pose, or into an object that has been left somewhere."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.space import build_space
from ...planners.geometry import rotations
from ...planners.geometry.world import World, transformed_bounds
from ...planners.locomotion.platforms import first_missing_ground_in_pose
from ...planners.motion import held_pose
from ...planners.progress import Progress
from ...planners.rigid import changing
from ...planners.rigid.dynamic_obstacles import MoverHit
from ...planners.rigid.parking import first_hit_at_rest
from ...shots.option_types import Thing
from ...shots.steps import LONGEST_SHOT
from .. import jobs
from ..animation import curves, timeline
from ..results import Finding
from ..scene import obstacles, playback, skins
from ..scene.capture import RANGE, capture, selection_for
from ..scene.move_shapes import MOST_SAMPLES
from ..scene.obstacles import ObstacleSelection
from ..scene.rig import read_rig
from ..skills import move_setup
from ..stored import holds, lookup, records

UNSUPPORTED = "floating"  # the kind of finding for a character whose ground leaves
CAPTURE_TIME = 30.0  # seconds that are captured at once, which bounds the memory that moving obstacles take (tuned)

CollisionTest = Callable[[World, int], jobs.Request[tuple[Finding, Floats] | None]]
"""A function of a world and its first frame. It returns the first collision and the box round what is hit, or None."""

Locator = Callable[[], tuple[Floats, Floats]]
"""A function that returns the matrix into the planners' space, and the box there within which movers matter."""


@dataclass(frozen=True)
class Threat:
    """A later collision with a character or an object that stands still, or the later loss of its ground."""

    obj: Object  # the character or the object that is hit
    finding: Finding
    passed: int | None  # the frame by which the obstacle has gone by, or None if it never does

    def __str__(self) -> str:
        if self.finding.kind == UNSUPPORTED:
            ground, frame = named(str(self.finding.obstacle)), self.finding.frames[0]
            return f"{ground} moves away from under '{self.obj.name}' on frame {frame}"
        return f"{named(str(self.finding.obstacle))} runs into '{self.obj.name}' on frame {self.finding.frames[0]}"


def named(name: str) -> str:
    """Return an obstacle's name in quotes, with that of the character whose part it is."""
    obj = bpy.context.scene.objects.get(name)
    owner = obj and lookup.armature_of(obj)
    return f"'{name}' of '{owner.name}'" if owner and owner != obj else f"'{name}'"


def to(
    obj: Object, first: int, last: float, only: Thing | None, exclude: Iterable[Thing]
) -> jobs.Request[Threat | None]:
    """Return the first threat to a character or an object that stays as it is from one frame to another.

    `only` and `exclude` are a request's choice of obstacles.
    """
    find = _to_character if records.is_character(obj) else _to_object
    return (yield from find(obj, selection_for(obj, only, exclude), first, last))


def _to_character(
    armature: Object, selection: ObstacleSelection, first: int, last: float
) -> jobs.Request[Threat | None]:
    """Return the first mover that hits a character's held pose, or that takes its ground away."""
    in_hand = [part for hold in holds.at(armature, first) for part in hold.parts]
    selection = replace(selection, excluded={*selection.excluded, *in_hand})
    if (last := min(last, _horizon(selection, first))) <= first:
        return None

    def locate() -> tuple[Floats, Floats]:
        rig = read_rig(armature)
        hips = playback.frames_now(armature, rig)[0, :, 3]
        return rig.to_plan, hips + np.array([[-RANGE], [RANGE]]) * rig.humanoid.skeleton.size

    def test(world: World, start: int) -> jobs.Request[tuple[Finding, Floats] | None]:
        with timeline.visiting(first, armature, anew=True):
            captured = capture(armature, selection, 0)
        rig, planning_scene = captured.rig, (yield captured.planning_scene)
        space = yield lambda _: build_space(
            planning_scene.body, planning_scene.limits, planning_scene.frames, world.static.tree
        )
        ground = replace(world, static=captured.world.without([mover.name for mover in world.movers]).static)
        fall = yield lambda _: first_missing_ground_in_pose(ground, planning_scene.body, planning_scene.frames)
        if (hit := fall or (yield partial(held_pose.first_hit, space, world))) is None:
            return None
        frame, where = start + math.ceil(hit.time / world.interval), tuple(rig.to_world(hit.where).round(5).tolist())
        bone, kind = rig.names[rig.source_bones[hit.joint]], UNSUPPORTED if fall else "penetration"
        finding = Finding(kind, range(frame, frame + 1), bone, hit.obstacle, round(hit.depth, 4), frame, where)
        return finding, held_pose.start_pose_bounds(space)

    return (yield from _first_threat(armature, selection, range(first, int(last)), locate, test))


def _to_object(obj: Object, selection: ObstacleSelection, first: int, last: float) -> jobs.Request[Threat | None]:
    """Return the first mover that hits an object where it stands on the frame `first`."""
    selection = replace(selection, excluded={*selection.excluded, *holds.parts(obj), *skins.attachments(obj)})
    if (last := min(last, _horizon(selection, first))) <= first:
        return None
    query = move_setup.at_rest(obj, first)
    box = transformed_bounds(query.solid.mesh.bounds, query.frame)

    def test(world: World, start: int) -> jobs.Request[tuple[Finding, Floats] | None]:
        yield partial(jobs.load_kernels, group="rigid")
        if (met := (yield partial(first_hit_at_rest, query, len(world.movers[0].states) - 1, world))) is None:
            return None
        return _finding(obj, start, met), box

    return (
        yield from _first_threat(obj, selection, range(first, int(last)), lambda: (timeline.to_metres(), box), test)
    )


def along_keys(
    obj: Object, first: int, last: int, only: Thing | None, exclude: Iterable[Thing]
) -> jobs.Request[list[Finding]]:
    """Return the first collision of an object as its keys move it between two frames, if it has one."""
    selection, query = selection_for(obj, only, exclude), move_setup.at_rest(obj, first)
    selection = replace(selection, excluded={*selection.excluded, *holds.parts(obj)})
    with timeline.visiting(first, obj):
        path = timeline.to_metres() @ playback.path_of(obj, np.arange(first, last + 1.0))
        moves = rotations.nearest_rigid(path @ rotations.affine_inverse(path[0]), query.frame[:, 3])
        boxes = transformed_bounds(query.solid.mesh.bounds, rotations.compose(moves, query.frame))
        timeline.refresh(first)
        region = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
        world = obstacles.capture_world(selection, timeline.to_metres(), region, last - first)
    keys = np.unique(np.linspace(0, last - first, MOST_SAMPLES).round()).astype(int).tolist()
    yield partial(jobs.load_kernels, group="rigid")
    met = yield partial(changing.first_hit, query, moves, dict.fromkeys(keys, query.solid), world)
    return [_finding(obj, first, met)] if met else []


def _finding(obj: Object, start: int, met: MoverHit) -> Finding:
    frame, where = start + met.key, tuple((met.where / timeline.unit()).round(5).tolist())
    return Finding("penetration", range(frame, frame + 1), obj.name, met.name, 0.0, frame, where)


def _horizon(selection: ObstacleSelection, first: int) -> int:
    """Return the frame after which no obstacle is known to move. Cycles and simulations count until the scene's End."""
    if not obstacles.animated(selection):
        return first
    scene = bpy.context.scene
    animated = [obj for obj in scene.objects if obj.animation_data]
    ends = [obj.animation_data.action.frame_range[1] for obj in animated if obj.animation_data.action]
    ends += [strip.frame_end for obj in animated for strip in curves.playing_strips(obj)]
    return min(math.ceil(max([scene.frame_end, *ends])), first + round(LONGEST_SHOT / timeline.interval()))


def _first_threat(
    obj: Object, selection: ObstacleSelection, frames: range, locate: Locator, test: CollisionTest
) -> jobs.Request[Threat | None]:
    """Return the first threat in a range of frames, whose movers are captured a stretch at a time.

    The search goes on past the collision, to find when the obstacle has gone by.
    """
    finding, passed, length = None, frames.start, round(CAPTURE_TIME / timeline.interval())
    for start in frames[::length]:
        with timeline.visiting(start, obj, anew=True):
            if start == frames.start:
                to_plan, box = locate()
            world = obstacles.capture_movers(selection, to_plan, box, min(length, frames.stop - start))
        near = yield partial(_near, world, box)
        if near.movers and finding is None:
            yield jobs.load_kernels
            finding, box = (yield from test(near, start)) or (None, box)
        for mover in (mover for mover in near.movers if finding and mover.name == finding.obstacle):
            passed = start + 1 + int(held_pose.passing_keys(mover, box).max(initial=passed - start - 1))
    if finding is None:
        return None
    finding = replace(finding, frames=range(finding.frames[0], max(passed, finding.frames[0]) + 1))
    return Threat(obj, finding, passed if passed < frames.stop or world.is_timeless else None)


def _near(world: World, box: Floats, _: Progress) -> World:
    """Return a world with only those movers that ever come into a box."""
    return replace(world, movers=tuple(mover for mover in world.movers if len(held_pose.passing_keys(mover, box))))
