"""Clips for the tests and the benchmarks. The built-in gait acts them, with an arm carriage that tells them apart."""

from itertools import pairwise

import bpy
import judge
import numpy as np
import scenes
from mathutils import Matrix

from waypose import api

ACTOR = api.Style(tension=0.6, arms=1.4)


def _ducking(actor):
    scenes.box("Beam", (-30, -4.3, 1.45), (30, -4, 2.6))
    api.walk(actor, (0, -8.5, 0), style=ACTOR)


def _stepping_over(actor):
    scenes.box("Pipe", (-30, -4.2, 0), (30, -4, 0.3))
    api.walk(actor, (0, -8.5, 0), style=ACTOR)


def _pausing(actor):
    api.walk(actor, (0, -3, 0), style=ACTOR)
    api.wait(actor, seconds=3)
    api.walk(actor, (0, -6, 0), style=ACTOR)


TAKES = {
    "Ahead": lambda actor: api.walk(actor, (0, -7, 0), style=ACTOR),
    "Left": lambda actor: api.walk(actor, (5.5, -4.2, 0), via=[(0.1, -3, 0), (1.6, -4.1, 0)], style=ACTOR),
    "Sneak": lambda actor: api.walk(actor, (0, -7, 0), style=api.Style(tension=1, arms=0.6, slump=0.3)),
    "Duck": _ducking,
    "Over": _stepping_over,
    "Pause": _pausing,
    "Jog": lambda actor: api.walk(actor, (0, -14, 0), speed=3, style=ACTOR),
}


def record(path, names=TAKES):
    """Write a .blend with an action for each take."""
    scenes.new_file()
    scenes.box("Floor", (-30, -30, -0.1), (30, 30, 0))
    actor, actions = scenes.character(), set()
    before = set(bpy.data.objects)
    for name in names:
        TAKES[name](actor)
        action = actor.animation_data.action.copy()
        action.name, action.use_fake_user = name, True
        del action["waypose"]
        actions.add(action)
        api.clear(actor)
        judge.go(1)
        bpy.data.batch_remove(set(bpy.data.objects) - before)
    bpy.data.libraries.write(str(path), actions)


def actions(path, *names):
    """Append the named actions of a .blend to the open file, and return them."""
    with bpy.data.libraries.load(str(path)) as (_, wanted):
        wanted.actions = list(names)
    return wanted.actions


def performer(action, name="Actor"):
    """Add a mannequin's armature, without its skin, that plays an action."""
    actor = scenes.character()
    bpy.data.batch_remove(judge.skins(actor))
    actor.name, actor.animation_data_create().action = name, action
    actor.animation_data.action_slot = action.slots[0]
    return actor


def keyed(actor, poses):
    """Give an armature a new action of (frames, bones, 4, 4) poses in its own space, from frame 1."""
    actor.animation_data_clear()
    bones, rest = actor.pose.bones, np.array([bone.matrix_local for bone in actor.data.bones])
    action = actor.animation_data_create().action = bpy.data.actions.new("Keyed")
    for number, bone in enumerate(bones):
        bone.rotation_mode, own = "QUATERNION", poses[:, number]
        if bone.parent:
            parent = bones.find(bone.parent.name)
            own = rest[parent] @ np.linalg.inv(poses[:, parent]) @ own
        local = [Matrix(matrix.tolist()) for matrix in np.linalg.inv(rest[number]) @ own]
        turns = [matrix.to_quaternion() for matrix in local]
        for before, turn in pairwise(turns):
            turn.make_compatible(before)
        for channel, values in (("location", [m.translation for m in local]), ("rotation_quaternion", turns)):
            for index, column in enumerate(np.array(values).T):
                curve = action.fcurve_ensure_for_datablock(actor, bone.path_from_id(channel), index=index)
                curve.keyframe_points.add(len(column))
                curve.keyframe_points.foreach_set("co", np.column_stack([1 + np.arange(len(column)), column]).ravel())
                curve.update()
    return actor


def poses_of(actor, frames):
    """Return the (frames, bones, 4, 4) world matrices of all the bones of an armature."""
    return judge.matrices(actor, frames, actor.pose.bones.keys())


def bend(places, *joints):
    """Return by how many degrees a chain of three joints is bent, on each frame of `judge.joints`."""
    upper, lower = (places[b] - places[a] for a, b in (joints[:2], joints[1:]))
    cosines = (upper * lower).sum(axis=1) / np.linalg.norm(upper, axis=1) / np.linalg.norm(lower, axis=1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def elbow(armature, frames):
    """Return the median bend of the elbows in degrees, which tells the takes from the default gait."""
    places = judge.joints(armature, frames)
    return np.median([bend(places, f"upper_arm.{side}", f"forearm.{side}", f"hand.{side}") for side in "LR"])
