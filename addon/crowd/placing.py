"""Put a planned crowd into the scene, which is the last stage of a request."""

from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import bpy
from bpy.types import Collection, Object
from mathutils import Matrix

from ...shots.crowds import CrowdPlan
from ..animation import curves, timeline
from ..keying import takes
from ..stored import records, roster, settings
from ..stored.roster import MADE_BY_CROWD, NUMBER, TRACKS, Roster
from . import copies, hiding, instances, ownership, removal, stored_clips, stored_tracks
from .bodies import KeyedAgent
from .request import CrowdRevision
from .stored_tracks import StoredTracks

# Blender 4.5 cuts a name after 63 bytes, and these leave room for the ".001" that it may add.
MOST_NAME_LENGTH = 59  # characters
MOST_STEM_LENGTH = 55  # characters, before a number of our own


class PlannedCrowd(NamedTuple):
    """All that a request has planned and keyed for a crowd, none of which is in the scene yet."""

    frames: range
    keyed_agents: dict[int, KeyedAgent]  # by number, the planned agents that have an armature
    names: dict[int, str]  # by number, of all the planned agents
    stored: StoredTracks  # of the whole crowd
    pose_collection: Collection | None  # the baked poses of the instanced walkers, if they are new


def unused_collection_name(stem: str) -> str:
    """Return the first of "Stem", "Stem 2", "Stem 3" and so on that no collection has."""
    names = (f"{stem} {number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in bpy.data.collections)


def unused_object_name(stem: str) -> str:
    """Return the first of "Stem", "Stem.001", "Stem.002" and so on that no object has."""
    names = (f"{stem[:MOST_STEM_LENGTH]}.{number:03}" if number else stem[:MOST_NAME_LENGTH] for number in count())
    return next(name for name in names if name not in bpy.data.objects)


def place(planned: PlannedCrowd, plan: CrowdPlan, revision: CrowdRevision | None) -> tuple[Collection, list[str]]:
    """Put a planned crowd into the scene, and store its roster and tracks. Return its collection, and messages."""
    frames = planned.frames
    if revision:
        crowd, crowd_roster = revision.crowd, revision.roster
        crowd_roster.goals |= {str(number): roster.remember(crowd, goal) for number, goal in revision.goals.items()}
    else:
        crowd = bpy.data.collections.new(unused_collection_name("Crowd"))
        bpy.context.scene.collection.children.link(crowd)
        table = roster.table_of(crowd, replace(plan, clips=stored_clips.store(crowd, plan.clips)))
        version = roster.SEATS_FORMAT if any(flow.uses_seats for flow in plan.flows) else roster.FORMAT
        crowd_roster = Roster(table, (frames[0], frames[-1]), version=version)
    roster.save(crowd, crowd_roster)
    existing = roster.agents_of(crowd)
    messages = []
    unneeded = [existing[n] for n in planned.names if n in existing and n not in planned.keyed_agents]
    if unneeded:
        messages += removal.remove_agents(unneeded, crowd)
    worn = ownership.parts_by_agent(crowd)
    added = []
    for number, keyed in planned.keyed_agents.items():
        if agent := existing.get(number):
            messages += _transfer_take(keyed.armature, agent)
            parts = worn[agent]
        else:
            agent = keyed.armature
            parts = _add_agent(crowd, keyed, number, planned.names[number])
            added += [agent, *parts]
        agent.animation_data.action.name = f"{agent.name} Take"
        first = None if keyed.first == frames[0] else keyed.first
        last = None if keyed.last == frames[-1] else keyed.last
        hiding.show_between(parts, first, last)
    roster.add_made(crowd, added)
    store_tracks(crowd, planned.stored, planned.pose_collection)
    return crowd, messages


def _add_agent(crowd: Collection, keyed: KeyedAgent, number: int, name: str) -> list[Object]:
    """Link a new armature into a crowd's collection, with copies of its template's parts. Return those parts."""
    agent = keyed.armature
    parts = copies.copy_parts(agent, keyed.template.armature, keyed.template.parts)
    agent.name = name
    agent[NUMBER] = number
    ownership.mark_agent(agent, agent.matrix_basis)
    crowd.objects.link(agent)
    for part in parts:
        part.name = f"{name} {part.name.rsplit('.', 2)[0]}"
        crowd.objects.link(part)
    for part in parts:
        ownership.mark_part(part, number)
    return parts


def store_tracks(crowd: Collection, stored: StoredTracks, pose_collection: Collection | None = None) -> None:
    """Store a crowd's tracks in its tracks object, which is made if there is none.

    A new object is hidden. It is shown, with new geometry nodes, when a collection of baked poses is given.
    """
    mesh = stored_tracks.to_mesh(stored, f"{crowd.name} Tracks")
    if tracks_object := stored_tracks.tracks_object_of(crowd):
        old_mesh: Any = tracks_object.data
        tracks_object.data = mesh
        if not old_mesh.users:
            bpy.data.meshes.remove(old_mesh)
        mesh.name = f"{crowd.name} Tracks"  # the old mesh had this name until now
    else:
        tracks_object = bpy.data.objects.new(f"{crowd.name} Walkers", mesh)
        crowd.objects.link(tracks_object)
        roster.add_made(crowd, [tracks_object])
        tracks_object[TRACKS] = tracks_object[MADE_BY_CROWD] = True
        tracks_object.hide_viewport = tracks_object.hide_render = True
        for lock in ("lock_location", "lock_rotation", "lock_scale"):
            setattr(tracks_object, lock, (True, True, True))
        settings.of(tracks_object).ignore = True  # it has millions of triangles; other crowds avoid its tracks instead
    if pose_collection:
        modifiers = tracks_object.modifiers
        modifier: Any = modifiers.get(instances.MODIFIER_NAME) or modifiers.new(instances.MODIFIER_NAME, "NODES")
        modifier.node_group = instances.node_tree(stored, pose_collection)
        tracks_object.hide_viewport = tracks_object.hide_render = False


def _transfer_take(new: Object, agent: Object) -> list[str]:
    """Move a new armature's take and transform to an agent, and delete the new armature. Return messages.

    So the agent keeps its name, and whatever the user has attached to it. The user's keys stay in the file, and those
    on anything but the body's motion also go on playing.
    """
    take, slot = new.animation_data.action, new.animation_data.action_slot.identifier
    _copy_other_curves(agent, new)
    removal.protect_take(agent)
    messages = takes.drop(agent) if takes.active(agent) else []
    animation = agent.animation_data or agent.animation_data_create()
    if users_action := animation.action:
        users_action.use_fake_user = True
        messages.append(f"'{agent.name}' no longer plays '{users_action.name}', which stays in the file.")
    parent_space = agent.matrix_world @ agent.matrix_basis.inverted_safe() if agent.parent else Matrix()
    matrix = new.matrix_basis.copy()
    agent.matrix_basis = parent_space.inverted_safe() @ matrix
    bpy.data.objects.remove(new)
    takes.assign(animation, take, slot, takes.PLAYBACK)
    ownership.mark_agent(agent, matrix)
    return messages


def _copy_other_curves(agent: Object, new: Object) -> None:
    """Copy an agent's curves to a new armature's take, but for those that move the object or the bones that we key."""
    bone_names = {
        name for obj in (agent, new) if (take := records.active(obj)) for name in records.record_of(take).pose
    }
    owners = [agent, *(bone for bone in agent.pose.bones if bone.name in bone_names)]
    our_paths = {owner.path_from_id(name) for owner in owners for name in timeline.TRANSFORM}
    bag = curves.bag_of(new.animation_data.action, new.animation_data.action_slot)
    assert bag is not None
    for curve in curves.active_curves(agent):
        if curve.data_path in our_paths:
            continue
        channel = curves.Channel(curve.data_path, curve.array_index, getattr(curve.group, "name", ""))
        copy = curves.new_curve(bag, channel)
        curves.write_keys(copy, curves.read_keys(curve))
        copy.extrapolation, copy.mute = curve.extrapolation, curve.mute
        for modifier in curve.modifiers:
            copied_modifier = copy.modifiers.new(modifier.type)
            for item in modifier.bl_rna.properties:
                if not item.is_readonly:
                    setattr(copied_modifier, item.identifier, getattr(modifier, item.identifier))
