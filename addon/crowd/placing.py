"""Put what has been made for a crowd into the scene."""

from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import bpy
from mathutils import Matrix

from ...shots.crowds import CrowdPlan
from ..animation import curves, timeline
from ..keying import takes
from ..stored import records, roster, settings
from ..stored.roster import NUMBER, OURS, TRACKS, Roster
from . import belongings, copies, instances, removal, stored_clips, stored_tracks
from .bodies import KeyedAgent
from .stored_tracks import StoredTracks
from .templates import CharacterTemplate


class PlannedCrowd(NamedTuple):
    frames: range
    bodies: dict[int, tuple[CharacterTemplate, KeyedAgent]]
    names: dict[int, str]  # of all who were planned
    stored: StoredTracks
    poses: Any  # a new collection for the instanced walkers, or None


def next_name(kind: str = "Crowd") -> str:
    return next(name for n in count(1) if (name := f"{kind} {n}" if n > 1 else kind) not in bpy.data.collections)


def unused(name: str) -> str:
    return next(found for n in count() if (found := f"{name[:55]}.{n:03}" if n else name[:59]) not in bpy.data.objects)


def place(
    made: PlannedCrowd, plan: CrowdPlan, crowd: Any, listed: Roster | None, goals: dict[int, Any]
) -> tuple[Any, list[str]]:
    """Gives the crowd's collection, and what the user should be told."""
    if crowd is None or listed is None:
        bpy.context.scene.collection.children.link(crowd := bpy.data.collections.new(next_name()))
        table = roster.table_of(crowd, replace(plan, clips=stored_clips.store(crowd, plan.clips)))
        listed = Roster(table, (made.frames[0], made.frames[-1]))
    listed.goals |= {str(number): roster.named(crowd, goal) for number, goal in goals.items()}
    roster.save(crowd, listed)
    before, messages, added = roster.agents_of(crowd), [], []
    if dropped := [before[number] for number in made.names if number in before and number not in made.bodies]:
        messages += removal.remove_agents(dropped, crowd)
    worn = belongings.parts_by_agent(crowd)
    for number, (model, body) in made.bodies.items():
        if agent := before.get(number):
            messages += _hand_over(body.armature, agent)
            parts = worn[agent]
        else:
            agent, parts = body.armature, copies.dressed(body.armature, model.armature, model.parts)
            name = made.names[number]
            agent.name, agent[NUMBER] = name, number
            belongings.note_agent(agent, agent.matrix_basis)
            for obj in (agent, *parts):
                obj.name = obj.name if obj == agent else f"{name} {obj.name.rsplit('.', 2)[0]}"
                crowd.objects.link(obj)
            for part in parts:
                belongings.note_part(part, number)
            added += [agent, *parts]
        agent.animation_data.action.name = f"{agent.name} Take"
        ends = zip((body.first, body.last), (made.frames[0], made.frames[-1]), strict=True)
        copies.show_between(parts, *(None if own == whole else own for own, whole in ends))
    roster.enlist(crowd, added)
    store(crowd, made.stored, made.poses)
    return crowd, messages


def store(crowd: Any, stored: StoredTracks, poses: Any = None) -> None:
    """The tracks. They are shown only if there are instanced walkers."""
    mesh = stored_tracks.mesh_of(stored, f"{crowd.name} Tracks")
    if holder := stored_tracks.holder_of(crowd):
        old, holder.data = holder.data, mesh
        if not old.users:
            bpy.data.meshes.remove(old)
        mesh.name = f"{crowd.name} Tracks"
    else:
        crowd.objects.link(holder := bpy.data.objects.new(f"{crowd.name} Walkers", mesh))
        roster.enlist(crowd, [holder])
        holder[TRACKS] = holder[OURS] = holder.hide_viewport = holder.hide_render = True
        for lock in ("lock_location", "lock_rotation", "lock_scale"):
            setattr(holder, lock, (True, True, True))
        settings.of(holder).ignore = True  # millions of triangles; other crowds avoid its tracks instead
    if poses:
        modifier = holder.modifiers.get(instances.MODIFIER) or holder.modifiers.new(instances.MODIFIER, "NODES")
        modifier.node_group = instances.node_tree(stored, poses)
        holder.hide_viewport = holder.hide_render = False


def _hand_over(new: Any, agent: Any) -> list[str]:
    """Give an agent a new armature's keys and place. So it keeps its name, and whatever the user has given it.

    The user's keys stay in the file, and those on anything but the body's motion also go on playing.
    """
    take, slot = new.animation_data.action, new.animation_data.action_slot.identifier
    _carry_keys(agent, new)
    removal.protect_take(agent)
    messages = takes.drop(agent) if takes.active(agent) else []
    if theirs := (animation := agent.animation_data or agent.animation_data_create()).action:
        theirs.use_fake_user = True
        messages.append(f"'{agent.name}' no longer plays '{theirs.name}', which stays in the file.")
    inside = agent.matrix_world @ agent.matrix_basis.inverted_safe() if agent.parent else Matrix()
    agent.matrix_basis = inside.inverted_safe() @ (matrix := new.matrix_basis.copy())
    bpy.data.objects.remove(new)
    takes.assign(animation, take, slot, takes.PLAYBACK)
    belongings.note_agent(agent, matrix)
    return messages


def _carry_keys(agent: Any, new: Any) -> None:
    """Copy an agent's curves to a new armature's take, but for those that move the object or the bones that we key."""
    ours = {name for obj in (agent, new) if (take := records.active(obj)) for name in records.record_of(take).pose}
    owners = [agent, *(bone for bone in agent.pose.bones if bone.name in ours)]
    paths = {owner.path_from_id(name) for owner in owners for name in timeline.TRANSFORM}
    bag = curves.bag_of(new.animation_data.action, new.animation_data.action_slot)
    for curve in (curve for curve in curves.active_curves(agent) if curve.data_path not in paths):
        copy = curves.new_curve(
            bag, curves.Channel(curve.data_path, curve.array_index, getattr(curve.group, "name", ""))
        )
        curves.write_keys(copy, curves.read_keys(curve))
        copy.extrapolation, copy.mute = curve.extrapolation, curve.mute
        for modifier in curve.modifiers:
            twin = copy.modifiers.new(modifier.type)
            for item in (item for item in modifier.bl_rna.properties if not item.is_readonly):
                setattr(twin, item.identifier, getattr(modifier, item.identifier))
