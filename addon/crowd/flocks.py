"""The request for a flock: copies of any object, keyed as they fly after a leader."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...planners.arrays import Floats
from ...planners.crowd import choices
from ...planners.crowd.faults import CrowdFault
from ...planners.crowd.flocking import FlockWeights, flock_faults, simulate_flock
from ...planners.geometry import rotations
from ...planners.geometry.world import World
from ...shots import values
from ...shots.steps import MOST_SEED
from .. import jobs
from ..animation import curves, timeline, transforms
from ..keying import takes
from ..keying.keys import KeyTrack
from ..results import Finding, Flock
from ..scene import obstacles, places, playback, skins
from ..skills.context import in_world_terms
from ..stored import lookup, roster, settings
from . import belongings, copies, placing, removal, reporting

MOST_BEATS = 1000  # that a strip can repeat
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
    obj, count = lookup.deformer(obj) or obj, values.whole(count, "count", 1, choices.MOST_IN_FLOCK)
    seconds = values.amount(seconds, "seconds", choices.LEAST_SECONDS, choices.MOST_SECONDS, "seconds")
    keys = max(round(seconds / timeline.interval()), 2)
    speed, seed = values.amount(speed, "speed", 0.01, 100, "m/s"), values.whole(seed, "seed", 0, MOST_SEED)
    own = FlockWeights(
        **{name: values.amount(value, name, 0, MOST_WEIGHT, "times the usual") for name, value in weights.items()}
    )
    first = bpy.context.scene.frame_current if frame is None else values.whole(frame, "frame")
    if count * keys > MOST_KEYS:
        raise lookup.bad(
            f"That is {count * keys:,} frames of flight in all, and the limit is {MOST_KEYS:,}. Ask for less."
        )
    only = settings.of(bpy.context.scene).obstacles if only is None else lookup.collection(only)
    parts = list(skins.attachments(obj))
    leading = [] if isinstance(leader, tuple) else [leader, *skins.attachments(leader)]
    excluded = {obj, *parts, *leading, *lookup.scene_objects(exclude, "excluded object")}
    frames = first + np.arange(keys + 1.0)
    with timeline.visiting(first):
        radius = _radius([obj, *parts])
        lead = _lead(leader, frames, speed)
        if not (np.isfinite(lead).all() and np.isfinite(radius)):
            raise lookup.bad("The leader or the object has a transform that is not a number.")
        margin = 12 * radius * count ** (1 / 3) + 4 * speed
        timeline.go_to(first)
        selection = obstacles.ObstacleSelection(None if only is None else set(only.all_objects), excluded)
        region = np.array([lead.min(axis=0) - margin, lead.max(axis=0) + margin])
        world = obstacles.capture_world(selection, timeline.to_metres(), region, keys)
    yield jobs.load_kernels
    with in_world_terms(timeline.to_metres()):
        flown = yield partial(simulate_flock, world, lead, count, radius, speed, own, seed)
        troubles = yield partial(flock_faults, world, flown[..., 3], lead, radius, speed)
    made = _placed(obj, parts, flown, frames, np.random.default_rng(seed))
    return replace(made, unresolved=tuple(reporting.listed([_finding(made, world, one) for one in troubles])))


def _finding(made: Flock, world: World, trouble: CrowdFault) -> Finding:
    first, last, worst = (
        made.frame_start + round(time / world.interval) for time in (trouble.first, trouble.last, trouble.worst)
    )
    kind, other = ("stuck", None) if trouble.other is None else ("penetration", world.movers[trouble.other].name)
    name, where = made.members[trouble.agent].name, tuple((trouble.where / timeline.unit()).tolist())
    return Finding(kind, range(first, last + 1), "", other, trouble.depth, worst, where, name)


def _radius(parts: list[Any]) -> float:
    """Round the first one's origin, in metres. One that is switched off counts by its bounds."""
    origin, found = np.array(parts[0].matrix_world.translation), 0.0
    for part in parts:
        pieces = [piece.vertices() for piece in obstacles.pieces_of([part], np.eye(4))]
        for points in pieces or [rotations.transform(np.array(part.matrix_world), np.array(part.bound_box))] * (
            part.type == "MESH"
        ):
            found = max(found, timeline.unit() * float(rotations.length(points - origin).max()))
    return found or SMALLEST


def _lead(leader: Any, frames: Floats, speed: float) -> Floats:
    """Where the flock should be on each frame, in metres."""
    if isinstance(leader, tuple):
        return np.tile(timeline.unit() * np.array(leader), (len(frames), 1))
    if not places.is_curve(leader):
        return timeline.unit() * playback.path_of(leader, frames)[:, :3, 3]
    line, is_closed = places.line_of(leader, timeline.to_metres())
    line = np.vstack([line, line[:1]]) if is_closed else line
    marks, gone = rotations.distances_along(line), frames - frames[0]
    gone *= timeline.interval() * speed
    return np.column_stack(
        [np.interp(gone % (marks[-1] + 1e-9) if is_closed else gone, marks, column) for column in line.T]
    )


def _placed(obj: Any, parts: list[Any], flown: Floats, frames: Floats, rng: np.random.Generator) -> Flock:
    """Each member is an empty with the keys, which carries a copy. So the copy's own animation plays on."""
    scale, members = Matrix.Diagonal((*obj.matrix_world.to_scale(), 1)), []
    phases, shapes = rng.random((flown.shape[1],)), [o for o in (obj, *parts) if o.type == "MESH"]
    is_seen, is_rendered = (not all(getattr(shape, name) for shape in shapes) for name in copies.HIDING)
    with ExitStack() as rollback:
        collection = bpy.data.collections.new(placing.next_name("Flock"))
        bpy.context.scene.collection.children.link(collection)
        collection[roster.FLOCK] = roster.FORMAT
        rollback.callback(removal.clear, collection)
        rollback.callback(roster.enlist, collection, made := list[Any]())
        beat = _in_place(obj, collection)
        for number in range(flown.shape[1]):
            member, copy = bpy.data.objects.new(f"{collection.name} {number:03}", None), obj.copy()
            worn = copies.dressed(copy, obj, parts)
            for own in (member, copy, *worn):
                own[roster.OURS], own.use_fake_user = True, False
                own.pop(roster.NUMBER, None)
                own.hide_viewport, own.hide_render = own.hide_viewport and is_seen, own.hide_render and is_rendered
                collection.objects.link(own)
            made += [member, copy, *worn]
            copy.constraints.clear()
            copy.parent, copy.matrix_parent_inverse, copy.matrix_basis = member, Matrix(), scale
            if animation := copy.animation_data:
                takes.assign(animation, beat, getattr(animation.action_slot, "identifier", ""), takes.PLAYBACK)
            for own in (copy, *worn):
                _out_of_step(own, frames, float(phases[number]))
                belongings.note_part(own, number)
            member[roster.NUMBER] = number
            member.rotation_mode, member.empty_display_size = "QUATERNION", 0.0
            _key(member, flown[:, number], frames)
            members.append(member)
        roster.enlist(collection, made)
        rollback.pop_all()
    timeline.refresh(bpy.context.scene.frame_current_final)
    return Flock(int(frames[0]), int(frames[-1]), tuple(members), collection)


def _out_of_step(copy: Any, frames: Floats, phase: float) -> None:
    """An action that beats its wings loops through the flight, from a phase."""
    animation = copy.animation_data
    if not (animation and animation.action):
        return
    action, slot, (first, last) = animation.action, animation.action_slot, animation.action.frame_range
    if last > first:
        animation.action = None
        strip = animation.nla_tracks.new().strips.new(action.name, int(frames[0] - phase * (last - first)), action)
        strip.action_slot, strip.repeat = slot, min(2 + len(frames) // (last - first), MOST_BEATS)


def _in_place(obj: Any, collection: Any) -> Any:
    """Its action without what moves the object itself: as it is, a copy that the flock owns, or None."""
    own = curves.active_curves(obj)
    if not any(curve.data_path in timeline.TRANSFORM for curve in own):
        return obj.animation_data.action if len(own) else None
    if all(curve.data_path in timeline.TRANSFORM for curve in own):
        return None
    action = collection[roster.BEAT] = obj.animation_data.action.copy()
    action.use_fake_user = False
    bag = curves.bag_of(action, action.slots[obj.animation_data.action_slot.identifier])
    for curve in [curve for curve in bag.fcurves if curve.data_path in timeline.TRANSFORM]:
        bag.fcurves.remove(curve)
    return action


def _key(member: Any, flown: Floats, frames: Floats) -> None:
    take, quaternions = takes.begin(member), rotations.continuous(rotations.to_quaternion(flown))
    turns = transforms.rotation_keys(member.rotation_mode, frames, quaternions, quaternions[0])
    for track in (
        KeyTrack(member, "location", frames, flown[..., 3] / timeline.unit()),
        KeyTrack(member, "rotation_quaternion", *turns),
    ):
        for channel, column in zip(track.channels, track.values.T, strict=True):
            curve = curves.new_curve(curves.bag_of(take, take.slots[0]), channel)
            curves.write_keys(curve, curves.linear_keys(track.frames, column))
    takes.seal(take, takes.record_of(take))
