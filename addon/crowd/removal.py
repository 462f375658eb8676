"""Delete objects of a crowd, and leave all that is the user's in the file and where it is."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import bpy
from mathutils import Matrix

from ..animation import curves, timeline
from ..keying import takes
from ..stored import records, roster
from ..stored.roster import BEAT, NUMBER, TRACKS
from . import belongings, copies, instances

DATA = (
    "actions",
    "meshes",
    "materials",
    "node_groups",
    "armatures",
    "curves",
    "hair_curves",
    "lights",
    "particles",
    "textures",
)
NAMED = 5  # data blocks in a message
KEPT = "Nothing else uses {}, so that has been given a fake user, and stays in the file."
POSED = "'{}' was skinned to '{}', and has been left in the pose that it had on this frame."
ANCHORED = "'{}' followed '{}', and now follows the empty '{}', which stands where that was."


def clear(crowd: Any) -> list[str]:
    """Delete a crowd or a flock. What the user has in its collection goes to where that was. Return messages."""
    own = belongings.own_objects(crowd)
    holders = [obj for obj in own if TRACKS in obj]
    poses = set(filter(None, map(instances.poses_of, holders)))
    trees = (modifier.node_group for h in holders for modifier in h.modifiers if modifier.name == instances.MODIFIER)
    data = {crowd.get(BEAT), *(holder.data for holder in holders), *trees} - {None}
    with _sparing(messages := list[str]()):
        messages += _removed(own, crowd)
        for obj in roster.made_by(crowd):
            _disown(obj)
        _dissolve(crowd)
        bpy.data.batch_remove([item for item in data if not item.users])
        for collection in (collection for collection in poses if not collection.users):
            instances.remove_poses(collection)
    return messages


def remove_agents(agents: Iterable[Any], crowd: Any) -> list[str]:
    """Delete some agents with what they wear. Parts that the user has taken from them leave the crowd."""
    agents, worn = list(agents), belongings.parts_by_agent(crowd)
    numbers = {agent[NUMBER] for agent in agents}
    messages = remove([obj for agent in agents for obj in (agent, *worn[agent])], crowd)
    roster.enlist(crowd, [], taken := [obj for obj in roster.made_by(crowd) if obj.get(roster.WEARER) in numbers])
    for obj in taken:
        _disown(obj)
    return messages


def remove(objects: list[Any], crowd: Any) -> list[str]:
    """Delete some of a crowd's objects. Return what the user should be told."""
    with _sparing(messages := list[str]()):
        messages += _removed(objects, crowd)
    return messages


def protect_take(obj: Any) -> None:
    """Have an object's take stay in the file when it is dropped, if the user has planned anything in it."""
    if take := records.active(obj):
        record = takes.unseal(take)
        if belongings.is_rekeyed(obj) if belongings.PLACED in obj else record.motions:
            records.save(take, replace(record, edited=True))


def _removed(objects: list[Any], crowd: Any) -> list[str]:
    doomed, messages, anchors = set(objects), list[str](), dict[tuple[Any, str], Any]()
    bpy.context.view_layer.update()
    theirs = [obj for obj in bpy.data.objects if obj not in doomed and not obj.library]
    for obj in theirs:  # before anything has moved
        messages += _keep_pose(obj, doomed)
    for obj in theirs:
        messages += _keep_place(obj, doomed, anchors, crowd)
    for obj in objects:
        protect_take(obj)
    return messages + copies.remove(objects)


@contextmanager
def _sparing(messages: list[str]) -> Iterator[None]:
    """Give a fake user to the data that loses its last user in a block, as saving would drop it. Add a message."""

    def unused() -> set[Any]:
        return {item for kind in DATA for item in getattr(bpy.data, kind) if not item.users and not item.library}

    before = {item.session_uid for item in unused()}
    yield
    lost = sorted((item for item in unused() if item.session_uid not in before), key=lambda item: item.name)
    for item in lost:
        item.use_fake_user = True
    names = ", ".join(f"'{item.name}'" for item in lost[:NAMED]) + f" and {len(lost) - NAMED} more" * (
        len(lost) > NAMED
    )
    messages += [KEPT.format(names)] * bool(lost)


def _keep_pose(obj: Any, doomed: set[Any]) -> list[str]:
    """Give a mesh that a doomed armature skins a copy of its data, with the modifiers up to that one applied."""
    skinning = [n for n, own in enumerate(obj.modifiers) if own.type == "ARMATURE" and own.object in doomed]
    if obj.type != "MESH" or not skinning or bpy.context.view_layer.objects.get(obj.name) != obj:
        return []
    applied, later = (
        obj.modifiers[: skinning[-1] + 1],
        [own for own in obj.modifiers[skinning[-1] + 1 :] if own.show_viewport],
    )
    message, was_hidden = POSED.format(obj.name, applied[-1].object.name), obj.hide_viewport
    obj.hide_viewport = False
    for modifier in later:
        modifier.show_viewport = False
    graph = bpy.context.evaluated_depsgraph_get()
    obj.data = bpy.data.meshes.new_from_object(obj.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph)
    obj.hide_viewport = was_hidden
    for modifier in later:
        modifier.show_viewport = True
    for modifier in (own for own in applied if own.show_viewport):
        obj.modifiers.remove(modifier)
    return [message]


def _keep_place(obj: Any, doomed: set[Any], anchors: dict[tuple[Any, str], Any], crowd: Any) -> list[str]:
    """Free an object from doomed parents and targets. Where keys or constraints count on one, an empty stands in."""
    messages = []

    def stand_in(old: Any, key: str, matrix: Matrix) -> Any:
        if (old, key) not in anchors:
            anchors[old, key] = bpy.data.objects.new(f"{obj.name} Anchor", None)
            anchors[old, key].matrix_world = matrix
            crowd.objects.link(anchors[old, key])
        messages.append(ANCHORED.format(obj.name, old.name, anchors[old, key].name))
        return anchors[old, key]

    if obj.parent in doomed:
        space, animation = _parent_space(obj), obj.animation_data
        playing = [*curves.all_curves(obj), *(animation.drivers if animation else ())]
        is_keyed = any(curve.data_path.removeprefix("delta_") in timeline.TRANSFORM for curve in playing)
        inverse, basis = obj.matrix_parent_inverse.copy(), obj.matrix_basis.copy()
        placed = space @ inverse @ basis
        if is_keyed or not placed.to_3x3().normalized().is_orthogonal_axis_vectors:
            anchor = stand_in(obj.parent, f"parent of {obj.name}", rigid := Matrix.LocRotScale(*space.decompose()))
            obj.parent, obj.parent_type = anchor, "OBJECT"
            obj.matrix_parent_inverse = rigid.inverted_safe() @ space @ inverse
        else:
            obj.parent, obj.matrix_basis = None, placed
    for constraint in (c for owner in (obj, *(obj.pose.bones if obj.pose else ())) for c in owner.constraints):
        if (target := getattr(constraint, "target", None)) in doomed and hasattr(constraint, "subtarget"):
            bone, matrix = target.pose and target.pose.bones.get(constraint.subtarget), target.matrix_world.copy()
            along = getattr(constraint, "head_tail", 0.0)
            if bone:
                matrix = matrix @ Matrix.Translation(along * (bone.tail - bone.head)) @ bone.matrix
            constraint.target = stand_in(target, f"{constraint.subtarget} {along}", matrix)
            constraint.subtarget = ""
    if any(link.target in doomed for c in obj.constraints if c.type == "ARMATURE" for link in c.targets):
        for constraint in (c for c in obj.constraints if c.type == "ARMATURE"):  # it cannot follow an empty
            constraint.enabled = False
        obj.matrix_world = obj.matrix_world.copy()
    return list(dict.fromkeys(messages))


def _parent_space(obj: Any) -> Any:
    """Return the world matrix that an object's parent gives it, before its parent inverse."""
    if obj.parent_type == "BONE" and (bone := obj.parent.pose.bones.get(obj.parent_bone)):
        return obj.parent.matrix_world @ copies.bone_space(bone.bone, bone.matrix)
    if obj.parent_type in ("OBJECT", "ARMATURE"):
        return obj.parent.matrix_world.copy()
    return obj.matrix_world @ (obj.matrix_parent_inverse @ obj.matrix_basis).inverted_safe()


def _disown(obj: Any) -> None:
    """Make a part that the user has taken an ordinary object, which no longer appears and vanishes with its agent."""
    copies.drop_hiding(obj)
    for mark in belongings.MARKS:
        obj.pop(mark, None)


def _dissolve(crowd: Any) -> None:
    """Delete a collection. Its objects and its children go to its parents, unless those hold them already."""
    every = (*bpy.data.collections, *(scene.collection for scene in bpy.data.scenes))
    for parent in [own for own in every if crowd in own.children[:] and not own.library]:
        others = [parent, *(own for own in parent.children_recursive if own != crowd)]
        objects, children = (
            {item for own in others for item in getattr(own, kind)} for kind in ("objects", "children")
        )
        for obj in (obj for obj in crowd.objects if obj not in objects):
            parent.objects.link(obj)
        for child in (child for child in crowd.children if child not in children):
            parent.children.link(child)
    bpy.data.collections.remove(crowd)
