"""The request for a flock: copies of any object, keyed as they fly after a leader."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...planners.arrays import Floats
from ...planners.crowd import words
from ...planners.crowd.flocking import Weights, fly
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...shots import values
from ...shots.steps import MOST_SEED
from .. import curves, jobs, lookup, obstacles, places, playback, settings, skins, takes, timeline, transforms
from ..keys import Track
from ..results import Flock
from . import copies, placing, roster
from .site import to_plan

MOST_KEYS, MOST_WEIGHT, SMALLEST = 3_000_000, 10, 0.1  # members times frames; the radius in metres of one with no shape


def flock(
    obj: Any,
    count: Any,
    leader: Any,
    seconds: Any,
    speed: Any,
    weights: dict[str, Any],
    frame: Any,
    seed: Any,
    only: Any,
    exclude: Any,
) -> jobs.Request[Flock]:
    obj, leader = lookup.scene_object(obj, "object to copy"), places.place(leader, "leader")
    obj, count = lookup.deformer(obj) or obj, values.whole(count, "count", 1, words.MOST_IN_FLOCK)
    keys = max(
        round(values.amount(seconds, "seconds", words.SHORTEST, words.LONGEST, "seconds") / timeline.interval()), 2
    )
    speed, seed = values.amount(speed, "speed", 0.01, 100, "m/s"), values.whole(seed, "seed", 0, MOST_SEED)
    own = Weights(
        **{name: values.amount(value, name, 0, MOST_WEIGHT, "times the usual") for name, value in weights.items()}
    )
    first = bpy.context.scene.frame_current if frame is None else values.whole(frame, "frame")
    if count * keys > MOST_KEYS:
        raise lookup.bad(
            f"That is {count * keys:,} frames of flight in all, and the limit is {MOST_KEYS:,}. Ask for less."
        )
    only, parts = (
        settings.of(bpy.context.scene).obstacles if only is None else lookup.collection(only),
        list(skins.attachments(obj)),
    )
    excluded = {obj, *parts, *lookup.scene_objects(exclude, "excluded object"), *[leader] * places.is_curve(leader)}
    frames = first + np.arange(keys + 1.0)
    with timeline.visiting(first):
        matrix = to_plan() @ np.array(obj.matrix_world, float)
        corners = [piece.vertices() - matrix[:3, 3] for piece in obstacles.pieces_of([obj, *parts], to_plan())]
        radius = max((float(rotations.length(points).max()) for points in corners), default=0.0) or SMALLEST
        lead = _lead(leader, frames, speed)
        if not (np.isfinite(lead).all() and np.isfinite(radius)):
            raise lookup.bad("The leader or the object has a transform that is not a number.")
        margin = 12 * radius * count ** (1 / 3) + 4 * speed
        timeline.go_to(first)
        selection = obstacles.Selection(None if only is None else set(only.all_objects), excluded)
        region = np.array([lead.min(axis=0) - margin, lead.max(axis=0) + margin])
        world = obstacles.capture_world(selection, to_plan(), region, keys)
    yield jobs.load_kernels
    try:
        flown = yield partial(fly, world, lead, count, radius, speed, own, seed)
    except PlanError as refusal:
        raise PlanError(
            refusal.status, str(refusal), refusal.where and np.array(refusal.where) / timeline.unit()
        ) from None
    return _placed(obj, parts, flown, frames, np.random.default_rng(seed))


def _lead(leader: Any, frames: Floats, speed: float) -> Floats:
    """Where the flock should be on each frame, in metres."""
    if isinstance(leader, tuple):
        return np.tile(timeline.unit() * np.array(leader), (len(frames), 1))
    if not places.is_curve(leader):
        return timeline.unit() * playback.path_of(leader, frames)[:, :3, 3]
    line, is_closed = places.line_of(leader, to_plan())
    line = np.vstack([line, line[:1]]) if is_closed else line
    marks, gone = (
        np.append(0, rotations.length(np.diff(line, axis=0)).cumsum()),
        (frames - frames[0]) * timeline.interval() * speed,
    )
    return np.column_stack(
        [np.interp(gone % (marks[-1] + 1e-9) if is_closed else gone, marks, column) for column in line.T]
    )


def _placed(obj: Any, parts: list[Any], flown: Floats, frames: Floats, rng: np.random.Generator) -> Flock:
    """Each member is an empty with the keys, which carries a copy. So the copy's own animation plays on."""
    scale, members = Matrix.Diagonal((*obj.matrix_world.to_scale(), 1)), []
    with ExitStack() as rollback:
        collection = bpy.data.collections.new(placing.next_name("Flock"))
        bpy.context.scene.collection.children.link(collection)
        collection[roster.FLOCK] = roster.FORMAT
        rollback.callback(placing.clear, collection)
        for number in range(flown.shape[1]):
            member, copy = bpy.data.objects.new(f"{collection.name} {number:03}", None), obj.copy()
            worn = copies.dressed(copy, obj, parts)
            for own in (member, copy, *worn):
                own[roster.OURS] = True
                collection.objects.link(own)
            copy.constraints.clear()
            copy.parent, copy.matrix_parent_inverse, copy.matrix_basis = member, Matrix(), scale
            _out_of_step(copy, rng)
            member.rotation_mode, member.empty_display_size = "QUATERNION", 0.0
            _key(member, flown[:, number], frames)
            members.append(member)
        rollback.pop_all()
    timeline.refresh(bpy.context.scene.frame_current_final)
    return Flock(int(frames[0]), int(frames[-1]), tuple(members), collection)


def _out_of_step(copy: Any, rng: np.random.Generator) -> None:
    """An action that beats its wings loops, from a phase of its own. One that would move the copy is left off."""
    animation = copy.animation_data
    if not (animation and animation.action):
        return
    action, slot, moves = (
        animation.action,
        animation.action_slot,
        any(c.data_path in timeline.TRANSFORM for c in curves.active_curves(copy)),
    )
    animation.action, (first, last) = None, action.frame_range
    if not moves and last > first:
        start = bpy.context.scene.frame_start - int(rng.uniform(0, last - first))
        strip = animation.nla_tracks.new().strips.new(action.name, start, action)
        strip.action_slot, strip.repeat = slot, 1000


def _key(member: Any, flown: Floats, frames: Floats) -> None:
    take, quaternions = takes.begin(member), rotations.continuous(rotations.to_quaternion(flown))
    turns = transforms.rotation_keys(member.rotation_mode, frames, quaternions, quaternions[0])
    for track in (
        Track(member, "location", frames, flown[..., 3] / timeline.unit()),
        Track(member, "rotation_quaternion", *turns),
    ):
        for channel, column in zip(track.channels, track.values.T, strict=True):
            curve = curves.new_curve(curves.bag_of(take, take.slots[0]), channel)
            curves.write_keys(curve, curves.linear_keys(track.frames, column))
    takes.seal(take, takes.record_of(take))
