"""Delete objects of a crowd, and leave all that is the user's in the file and where it is."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import ID, Collection, Object

from ..keying import takes
from ..stored import records, roster
from ..stored.properties import has_custom
from ..stored.roster import FLOCK_ACTION, NUMBER, TRACKS
from . import copies, detaching, hiding, instances, ownership

# The members of `bpy.data` in which a deleted object may have been the last user of something.
DATA_KINDS = (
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
MOST_NAMED = 5  # data-blocks that one message names; tuned

FAKE_USER_MESSAGE = "Nothing else uses {}, so that has been given a fake user, and stays in the file."


def clear(crowd: Collection) -> list[str]:
    """Delete a crowd or a flock. What the user has in its collection goes to where that was. Return messages."""
    objects = ownership.own_objects(crowd)
    tracks_objects = [obj for obj in objects if has_custom(obj, TRACKS)]
    pose_collections = set(filter(None, map(instances.pose_collection_of, tracks_objects)))
    modifiers: list[Any] = [m for obj in tracks_objects for m in obj.modifiers if m.name == instances.MODIFIER_NAME]
    own_data = {crowd.get(FLOCK_ACTION), *(obj.data for obj in tracks_objects), *(m.node_group for m in modifiers)} - {
        None
    }
    messages: list[str] = []
    with _keeping_orphaned_data(messages):
        messages += _delete(objects, crowd)
        for obj in roster.made_by(crowd):
            _disown(obj)
        _dissolve(crowd)
        bpy.data.batch_remove([block for block in own_data if not block.users])
        for collection in pose_collections:
            if not collection.users:
                instances.remove_poses(collection)
    return messages


def remove_agents(agents: Iterable[Object], crowd: Collection) -> list[str]:
    """Delete some agents with what they wear, and return messages. Parts that the user has taken leave the crowd."""
    agents = list(agents)
    worn = ownership.parts_by_agent(crowd)
    numbers = {agent[NUMBER] for agent in agents}
    messages = remove([obj for agent in agents for obj in (agent, *worn[agent])], crowd)
    taken = [obj for obj in roster.made_by(crowd) if obj.get(roster.WEARER) in numbers]
    roster.add_made(crowd, [], taken)
    for obj in taken:
        _disown(obj)
    return messages


def remove(objects: list[Object], crowd: Collection) -> list[str]:
    """Delete some of a crowd's objects, and return messages."""
    messages: list[str] = []
    with _keeping_orphaned_data(messages):
        messages += _delete(objects, crowd)
    return messages


def protect_take(obj: Object) -> None:
    """Mark an object's take as edited if it has motion of the user's, so that it stays in the file when dropped."""
    if take := records.active(obj):
        record = takes.checked_record(take)
        is_agent = has_custom(obj, ownership.GIVEN_LOCATION)
        if ownership.is_rekeyed(obj) if is_agent else record.motions:
            records.save(take, replace(record, edited=True))


def _delete(objects: list[Object], crowd: Collection) -> list[str]:
    """Delete some objects after detaching all others from them, and return messages."""
    messages = detaching.detach_from(set(objects), crowd)
    for obj in objects:
        protect_take(obj)
    return messages + copies.remove(objects)


@contextmanager
def _keeping_orphaned_data(messages: list[str]) -> Iterator[None]:
    """Give a fake user to the data that loses its last user in the block, as saving would drop it. Add a message."""

    def unused() -> set[ID]:
        blocks = (block for kind in DATA_KINDS for block in getattr(bpy.data, kind))
        return {block for block in blocks if not block.users and not block.library}

    before = {block.session_uid for block in unused()}
    yield
    orphans = sorted((block for block in unused() if block.session_uid not in before), key=lambda block: block.name)
    for block in orphans:
        block.use_fake_user = True
    if orphans:
        names = ", ".join(f"'{block.name}'" for block in orphans[:MOST_NAMED])
        if len(orphans) > MOST_NAMED:
            names += f" and {len(orphans) - MOST_NAMED} more"
        messages.append(FAKE_USER_MESSAGE.format(names))


def _disown(obj: Object) -> None:
    """Make a part that the user has taken an ordinary object, which no longer appears and vanishes with its agent."""
    hiding.remove_keys(obj)
    for mark in ownership.MARKS:
        obj.pop(mark, None)


def _dissolve(crowd: Collection) -> None:
    """Delete a collection. Its objects and its children go to its parents, unless those hold them already."""
    collections = (*bpy.data.collections, *(scene.collection for scene in bpy.data.scenes))
    for parent in [other for other in collections if crowd in other.children[:] and not other.library]:
        family = [parent, *(other for other in parent.children_recursive if other != crowd)]
        held_objects = {obj for other in family for obj in other.objects}
        held_children = {child for other in family for child in other.children}
        for obj in crowd.objects:
            if obj not in held_objects:
                parent.objects.link(obj)
        for child in crowd.children:
            if child not in held_children:
                parent.children.link(child)
    bpy.data.collections.remove(crowd)
