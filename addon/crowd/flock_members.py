"""Put a simulated flock into the scene.

Each member is an empty with the keys of its flight, which carries a copy of the user's object. So the copy's own
animation, such as a wing beat, goes on playing.
"""

from contextlib import ExitStack

import bpy
import numpy as np
from bpy.types import Action, Collection, Object
from mathutils import Matrix

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import curves, timeline, transforms
from ..keying import takes
from ..keying.keys import KeyTrack
from ..results import Flock
from ..stored import roster
from . import copies, ownership, placing, removal

MOST_REPEATS = 1000  # of an NLA strip, which is Blender's limit


def add_flock(original: Object, parts: list[Object], paths: Floats, frames: Floats, rng: np.random.Generator) -> Flock:
    """Add a collection of members that follow (frames, members, 3, 4) `paths` in metres. A failure removes it again."""
    scale = Matrix.Diagonal((*original.matrix_world.to_scale()[:], 1))
    phases = rng.random((paths.shape[1],))
    # If all the meshes are hidden, the user has only put the object away, and its copies are shown.
    meshes = [obj for obj in (original, *parts) if obj.type == "MESH"]
    is_shown = not all(mesh.hide_viewport for mesh in meshes)
    is_rendered = not all(mesh.hide_render for mesh in meshes)
    members = []
    added: list[Object] = []
    with ExitStack() as rollback:
        collection = bpy.data.collections.new(placing.unused_collection_name("Flock"))
        bpy.context.scene.collection.children.link(collection)
        collection[roster.FLOCK] = roster.FORMAT
        rollback.callback(removal.clear, collection)
        rollback.callback(roster.add_made, collection, added)  # runs first, so that clearing finds those objects
        action = _action_in_place(original, collection)
        for number in range(paths.shape[1]):
            member = bpy.data.objects.new(f"{collection.name} {number:03}", None)
            copy = copies.duplicate(original)
            worn = copies.copy_parts(copy, original, parts)
            for obj in (member, copy, *worn):
                obj[roster.MADE_BY_CROWD] = True
                obj.use_fake_user = False
                obj.pop(roster.NUMBER, None)
                obj.hide_viewport = obj.hide_viewport and is_shown
                obj.hide_render = obj.hide_render and is_rendered
                collection.objects.link(obj)
            added += [member, copy, *worn]
            copy.constraints.clear()
            copy.parent, copy.matrix_parent_inverse, copy.matrix_basis = member, Matrix(), scale
            if animation := copy.animation_data:
                takes.assign(animation, action, getattr(animation.action_slot, "identifier", ""), takes.PLAYBACK)
            for obj in (copy, *worn):
                _loop_action(obj, frames, float(phases[number]))
                ownership.mark_part(obj, number)
            member[roster.NUMBER] = number
            member.rotation_mode = "QUATERNION"
            member.empty_display_size = 0.0
            _key_path(member, paths[:, number], frames)
            members.append(member)
        roster.add_made(collection, added)
        rollback.pop_all()
    timeline.refresh(bpy.context.scene.frame_current_final)
    return Flock(int(frames[0]), int(frames[-1]), tuple(members), collection)


def _loop_action(obj: Object, frames: Floats, phase: float) -> None:
    """Turn an object's action into an NLA strip that loops through some frames, from a phase between 0 and 1."""
    animation = obj.animation_data
    if not (animation and animation.action):
        return
    action, slot = animation.action, animation.action_slot
    first, last = action.frame_range[:]
    if last > first:
        animation.action = None
        strip = animation.nla_tracks.new().strips.new(action.name, int(frames[0] - phase * (last - first)), action)
        strip.action_slot = slot
        strip.repeat = min(2 + len(frames) // (last - first), MOST_REPEATS)


def _action_in_place(obj: Object, collection: Collection) -> Action | None:
    """Return an object's action without the curves that move the object itself, or None if nothing is left of it.

    That is the action itself if it has no such curves, and else a copy that the flock's collection owns.
    """
    fcurves = curves.active_curves(obj)
    if not any(curve.data_path in timeline.TRANSFORM for curve in fcurves):
        return obj.animation_data.action if len(fcurves) else None
    if all(curve.data_path in timeline.TRANSFORM for curve in fcurves):
        return None
    action = collection[roster.FLOCK_ACTION] = obj.animation_data.action.copy()
    action.use_fake_user = False
    bag = curves.bag_of(action, action.slots[obj.animation_data.action_slot.identifier])
    for curve in [curve for curve in bag.fcurves if curve.data_path in timeline.TRANSFORM]:
        bag.fcurves.remove(curve)
    return action


def _key_path(member: Object, path: Floats, frames: Floats) -> None:
    """Key a member's (frames, 3, 4) path in metres, in a new take."""
    take = takes.begin(member)
    bag = curves.bag_of(take, take.slots[0])
    assert bag is not None
    quaternions = rotations.continuous(rotations.to_quaternion(path))
    turns = transforms.rotation_keys(member.rotation_mode, frames, quaternions, quaternions[0])
    for track in (
        KeyTrack(member, "location", frames, path[..., 3] / timeline.unit()),
        KeyTrack(member, "rotation_quaternion", *turns),
    ):
        for channel, column in zip(track.channels, track.values.T, strict=True):
            curve = curves.new_curve(bag, channel)
            curves.write_keys(curve, curves.linear_keys(track.frames, column))
    takes.save_written(take, takes.record_of(take))
