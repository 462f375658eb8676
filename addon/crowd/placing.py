"""Put what has been made for a crowd into the scene, and take it out again."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...shots.crowds import CrowdPlan
from .. import curves, settings, takes
from . import copies, instances, roster, stored_clips, stored_tracks
from .bodies import Embodied
from .models import Model
from .roster import BEAT, NUMBER, OURS, TRACKS, WEARER, Roster
from .stored_tracks import Stored

PLACED = "waypose_placed"  # where an agent's object was put


class Made(NamedTuple):
    frames: range
    bodies: dict[int, tuple[Model, Embodied]]
    names: dict[int, str]  # of all who were planned
    stored: Stored
    poses: Any  # a new collection for the instanced walkers, or None


def next_name(kind: str = "Crowd") -> str:
    return next(name for n in count(1) if (name := f"{kind} {n}" if n > 1 else kind) not in bpy.data.collections)


def unused(name: str) -> str:
    return next(found for n in count() if (found := f"{name[:55]}.{n:03}" if n else name[:59]) not in bpy.data.objects)


def place(
    made: Made, plan: CrowdPlan, crowd: Any, listed: Roster | None, goals: dict[int, Any]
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
        messages += remove_agents(dropped, crowd)
    worn = copies.parts_by_agent(crowd)
    for number, (model, body) in made.bodies.items():
        if agent := before.get(number):
            messages += _hand_over(body.armature, agent)
            parts = worn[agent]
        else:
            agent, parts = body.armature, copies.dressed(body.armature, model.armature, model.parts)
            name = made.names[number]
            agent.name, agent[NUMBER], agent[PLACED] = name, number, agent.location
            for obj in (agent, *parts):
                obj.name = obj.name if obj == agent else f"{name} {obj.name.rsplit('.', 2)[0]}"
                crowd.objects.link(obj)
            added += [agent, *parts]
        for part in parts:
            part[WEARER] = number
        agent.animation_data.action.name = f"{agent.name} Take"
        ends = zip((body.first, body.last), (made.frames[0], made.frames[-1]), strict=True)
        copies.show_between(parts, *(None if own == whole else own for own, whole in ends))
    roster.enlist(crowd, added)
    store(crowd, made.stored, made.poses)
    return crowd, messages


def store(crowd: Any, stored: Stored, poses: Any = None) -> None:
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


def remove_agents(agents: Iterable[Any], crowd: Any) -> list[str]:
    worn = copies.parts_by_agent(crowd)
    return copies.remove(dict.fromkeys(obj for agent in agents for obj in (agent, *worn[agent])))


def clear(crowd: Any) -> list[str]:
    """All that was made for it. What the user has put into its collection goes to the scene's."""
    scene, own = bpy.context.scene.collection, dict.fromkeys(roster.made_by(crowd))
    holders = [obj for obj in own if TRACKS in obj]
    poses = set(filter(None, map(instances.poses_of, holders)))
    data = {
        crowd.get(BEAT),
        *(h.data for h in holders),
        *(m.node_group for h in holders for m in h.modifiers if m.name == instances.MODIFIER),
    }
    for obj in crowd.objects:
        if obj not in own and len(obj.users_collection) == 1:
            scene.objects.link(obj)
    for child in crowd.children:
        if child.users == 1 and any(obj not in own for obj in child.all_objects):
            scene.children.link(child)
    messages = copies.remove(own)
    bpy.data.collections.remove(crowd)
    bpy.data.batch_remove([item for item in data if item and not item.users])
    for collection in poses:
        if not collection.users:
            instances.remove_poses(collection)
    return messages


def _hand_over(new: Any, agent: Any) -> list[str]:
    """An agent takes a new armature's keys and place. So it keeps its name, and whatever the user has given it."""
    is_keyed = any(curve.data_path == "location" for curve in curves.active_curves(agent))
    messages = takes.drop(agent) if takes.active(agent) else []
    if (animation := agent.animation_data or agent.animation_data_create()).action:
        animation.action.use_fake_user = True
    take, slot = new.animation_data.action, new.animation_data.action_slot.identifier
    inside = agent.matrix_world @ agent.matrix_basis.inverted_safe() if agent.parent else Matrix()
    if not (is_keyed or np.allclose(agent.matrix_world.translation, agent[PLACED], atol=1e-4)):
        messages.append(f"'{agent.name}' had been moved by hand, and is back on its track.")
    agent.matrix_basis, agent[PLACED] = inside.inverted_safe() @ new.matrix_basis, new.location
    bpy.data.objects.remove(new)
    takes.assign(animation, take, slot, takes.PLAYBACK)
    return messages
