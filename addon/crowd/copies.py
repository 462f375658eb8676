"""Copy a character with all that it wears. The copies share its meshes and its armature's data."""

from collections.abc import Iterable
from typing import Any

import bpy
from mathutils import Matrix

from .. import curves, lookup, settings, skins, takes
from .roster import NUMBER, OURS, TRACKS, WEARER, agents_of, linked_objects, made_by

HIDES = "waypose_hides"  # the frames of the keys with which we hide a part
HIDING = ("hide_viewport", "hide_render")


def stripped(armature: Any) -> tuple[Any, list[Any]]:
    """A copy in its rest pose with no animation, and those of its parts that are shown. None is in a scene."""
    worn = [part for part in skins.attachments(armature) if part.type not in ("ARMATURE", "CAMERA")]
    is_shown = any(part.type == "MESH" and part.visible_get() for part in worn)  # or the whole of it is put away
    is_rendered = any(part.type == "MESH" and not part.hide_render for part in worn)
    worn = [
        part
        for part in worn
        if part.type == "EMPTY" or not ((is_rendered and part.hide_render) or (is_shown and part.hide_get()))
    ]
    copy = armature.copy()
    parts = dressed(copy, armature, worn)
    copy.parent, copy.matrix_parent_inverse = None, Matrix()
    copy.constraints.clear()
    copy.matrix_basis = armature.matrix_world
    for bone in copy.pose.bones:
        bone.matrix_basis = Matrix()
    for obj in (copy, *parts):
        if animation := obj.animation_data:
            animation.action = None
            for track in list(animation.nla_tracks):
                animation.nla_tracks.remove(track)
            takes.assign(animation, None, "", takes.PLAYBACK)
            if not animation.drivers:
                obj.animation_data_clear()
        obj.hide_viewport = obj.hide_render = obj.hide_select = obj.use_fake_user = False
        obj.pop(NUMBER, None)
        obj.asset_clear()
        obj[OURS] = True
    settings.forget(copy)
    return copy, parts


def dressed(copy: Any, armature: Any, worn: Iterable[Any]) -> list[Any]:
    """Copies of an armature's parts, which follow a copy of it."""
    twins = {armature: copy} | {part: part.copy() for part in worn}
    for part, twin in twins.items():
        if part != armature:
            if part.parent in twins:
                twin.parent = twins[part.parent]
                twin.parent_type, twin.parent_bone = part.parent_type, part.parent_bone
                twin.matrix_parent_inverse = part.matrix_parent_inverse
            elif not part.constraints:
                twin.parent, twin.parent_type, twin.matrix_parent_inverse = copy, "OBJECT", Matrix()
                twin.matrix_basis = armature.matrix_world.inverted_safe() @ part.matrix_world
        _redirect(twin, twins)
    return list(twins.values())[1:]


def _redirect(obj: Any, twins: dict[Any, Any]) -> None:
    constraints = [*obj.constraints, *(c for bone in (obj.pose.bones if obj.pose else ()) for c in bone.constraints)]
    users = [*obj.modifiers, *constraints, *(target for c in constraints for target in getattr(c, "targets", ()))]
    for driver in obj.animation_data.drivers if obj.animation_data else ():
        users += [target for variable in driver.driver.variables for target in variable.targets]
    for user in users:
        for item in user.bl_rna.properties:
            if item.type == "POINTER" and not item.is_readonly:
                value = getattr(user, item.identifier)
                if isinstance(value, bpy.types.Object) and value in twins:
                    setattr(user, item.identifier, twins[value])


def parts_by_agent(crowd: Any) -> dict[Any, list[Any]]:
    """For each agent, what the crowd gave it and still follows it."""
    made = made_by(crowd)
    parts: dict[Any, list[Any]] = {obj: [] for obj in made if NUMBER in obj}
    for obj in made:
        for agent in _followed_by(obj):
            if agent in parts and agent != obj:
                parts[agent].append(obj)
    return parts


def orphans_of(crowd: Any) -> list[Any]:
    """The parts of agents that the user has deleted, unless they have been given to something else."""
    agents = agents_of(crowd)
    parts = [obj for obj in made_by(crowd) if NUMBER not in obj and TRACKS not in obj]
    others = linked_objects() - {*parts}
    return [obj for obj in parts if obj.get(WEARER) not in agents and others.isdisjoint(_followed_by(obj))]


def _followed_by(obj: Any) -> set[Any]:
    """Its ancestors, and whatever skins or constrains it or them."""
    links = [link for constraint in obj.constraints for link in getattr(constraint, "targets", [constraint])]
    own = {obj.parent, lookup.deformer(obj), *(getattr(link, "target", None) for link in links)} - {None}
    return own | _followed_by(obj.parent) if obj.parent else own


def show_between(parts: Iterable[Any], first: int | None, last: int | None) -> None:
    """Key that they are hidden before one frame and after another, where those are given. The user's own keys stay."""
    for part in parts:
        _drop_hiding(part)
        if any(curve.data_path in HIDING for curve in curves.active_curves(part)):
            continue
        moments = [(first - 1, True), (first, False)] if first is not None else []
        for frame, hides in (*moments, *([(last, False), (last + 1, True)] if last is not None else [])):
            for name in HIDING:
                setattr(part, name, hides)
                part.keyframe_insert(name, frame=frame)
        if hiding_curve(part):
            part[HIDES] = _hiding_frames(part)


def hiding_curve(part: Any) -> Any:
    return next((curve for curve in curves.active_curves(part) if curve.data_path == HIDING[0]), None)


def _hiding_frames(part: Any) -> list[float]:
    return [
        key.co.x for curve in curves.active_curves(part) if curve.data_path in HIDING for key in curve.keyframe_points
    ]


def _drop_hiding(part: Any) -> None:
    """Only if the keys are still those that we set."""
    if hiding_curve(part) and _hiding_frames(part) == list(part.get(HIDES, ())):
        action, own = part.animation_data.action, curves.active_curves(part)
        for curve in [curve for curve in own if curve.data_path in HIDING]:
            own.remove(curve)  # type: ignore[attr-defined]
        if not len(own) and action.users == 1:
            bpy.data.actions.remove(action)
        part.hide_viewport = part.hide_render = False


def remove(objects: Iterable[Any]) -> list[str]:
    """With their takes. One that the user has keyed in is kept as an action, and there is a message for it."""
    objects, messages = list(objects), []
    for obj in objects:
        _drop_hiding(obj)
        if takes.active(obj):
            messages += takes.drop(obj)
    doomed = set(objects)
    for child in (obj for obj in bpy.data.objects if obj.parent in doomed and obj not in doomed):
        child.parent, child.matrix_basis = None, child.matrix_world.copy()
    bpy.data.batch_remove(objects)
    return messages
