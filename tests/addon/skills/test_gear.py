"""A hand that has gear in it keeps its fingers, and is not chosen for other work."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes
import studio
from mathutils import Quaternion

from waypose import api
from waypose.addon.scene.rig import read_rig

FINGERS = [f"{digit}_{joint}.R" for digit in ("index", "middle", "ring", "little") for joint in (1, 2, 3)]


def in_the_hand(figure, name, low, high):
    """Add a box whose corners are given from the right wrist: toward the palm, forward, and along the fingers."""
    wrist, knuckle = (np.array(figure.pose.bones[bone].head) for bone in ("hand.R", "middle_1.R"))
    along = (knuckle - wrist) / np.linalg.norm(knuckle - wrist)
    axes = np.array([np.cross((0, 1, 0), along), (0, -1, 0), along])
    axes[0] *= np.sign(axes[0, 0])
    corners = [wrist + np.where(pick, high, low) @ axes for pick in np.ndindex(2, 2, 2)]
    return scenes.mesh(name, corners, scenes.QUADS)


def parent(obj, figure, bone="hand.R"):
    world = obj.matrix_world.copy()
    obj.parent, obj.parent_type, obj.parent_bone = figure, "BONE", bone
    scenes.update()
    obj.matrix_world = world


def parent_to_a_finger(obj, figure):
    parent(obj, figure, "middle_1.R")


def constrain(obj, figure):
    constraint = obj.constraints.new("CHILD_OF")
    constraint.target, constraint.subtarget = figure, "hand.R"


def constrain_to_a_socket(obj, figure):
    parent(socket := scenes.add("Socket"), figure)
    obj.constraints.new("COPY_LOCATION").target = obj.constraints.new("COPY_ROTATION").target = socket


def skin(obj, figure):
    obj.vertex_groups.new(name="hand.R").add(range(8), 1, "REPLACE")
    obj.modifiers.new("Armature", "ARMATURE").object = figure


def make_a_curve(obj, figure):
    bpy.data.objects.remove(obj)
    parent(scenes.add("Whip", bpy.data.curves.new("Whip", "CURVE")), figure)


@pytest.fixture
def knight(figure):
    parent(in_the_hand(figure, "Dagger", (0.02, -0.06, 0.07), (0.04, 0.25, 0.09)), figure)
    for name in FINGERS:
        bone = figure.pose.bones[name]
        bone.rotation_mode, bone.rotation_quaternion = "QUATERNION", Quaternion((1, 0, 0), 1.1)
        bone.keyframe_insert("rotation_quaternion", frame=1)
    judge.go(1)
    return figure


def fist(armature, frames):
    matrices = judge.matrices(armature, frames, ["hand.R", *FINGERS])
    return np.linalg.inv(matrices[:, :1]) @ matrices[:, 1:]


@pytest.mark.parametrize("attach", [parent, parent_to_a_finger, constrain, constrain_to_a_socket, skin, make_a_curve])
def test_gear_is_recognised_however_it_is_attached(figure, attach):
    assert read_rig(figure).geared == ()
    attach(in_the_hand(figure, "Phone", (0.02, -0.06, 0.04), (0.03, 0.08, 0.11)), figure)
    scenes.update()
    assert read_rig(figure).geared == ("R",)


def test_a_ring_and_a_watch_are_no_gear(figure):
    parent(in_the_hand(figure, "Ring", (-0.012, -0.012, 0.11), (0.012, 0.012, 0.115)), figure, "middle_1.R")
    parent(in_the_hand(figure, "Watch", (-0.03, -0.035, -0.02), (0.03, 0.035, 0.01)), figure)
    scenes.update()
    assert read_rig(figure).geared == ()


def test_the_fist_stays_shut_in_every_skill(takes, knight):
    actor, before = studio.performer(*takes("Ahead")), fist(knight, [1])
    actor.location.x = 5
    api.reach(knight, (-0.2, -0.4, 1.2), hand="R")
    api.relax(knight)
    api.wait(knight, seconds=1)
    api.walk(knight, (0, 1.5, 0))
    assert api.walk(knight, (0, 7, 0), clips=[actor]).clips
    last = api.play_clip(knight, actor).frame_end
    assert np.abs(fist(knight, range(1, last, 7)) - before).max() < 0.002


def test_auto_takes_the_free_hand(knight):
    scenes.table()
    prop, before = handling.can((-0.2, -0.55, 0.78)), fist(knight, [1])
    take = api.pick_up(knight, prop)
    assert api.holding(knight) == {"L": prop}
    assert np.abs(fist(knight, judge.frames(take)[::5]) - before).max() < 0.002


def test_a_hand_that_must_take_a_prop_too_goes_back_to_its_fist(figure):
    parent(in_the_hand(figure, "Buckler", (-0.05, -0.1, 0), (-0.04, 0.1, 0.12)), figure)
    scenes.table()
    prop, before = handling.can((-0.2, -0.55, 0.78)), fist(figure, [1])
    api.pick_up(figure, prop, hand="R")
    assert np.abs(fist(figure, [api.put_down(figure, (0, -0.55, 0.78)).frame_end]) - before).max() < 0.002


def test_auto_reaches_with_the_free_hand(knight):
    for options in ({}, {"layer": True}, {"approach": True}):
        api.clear(knight)
        take = api.reach(knight, target := (-0.1, -0.4, 1.2), frame=1, **options)
        hands = judge.joints(knight, [take.events.get("touch", take.frame_end)])
        assert np.linalg.norm(hands["hand.L"] - target) < 0.25 < np.linalg.norm(hands["hand.R"] - target)


def test_the_agents_of_a_crowd_keep_the_fist(knight):
    knight.location.x, before = 7, fist(knight, [1])
    crowd = api.crowd([knight], api.Flow((-2, 0, 0), (2, 0, 0), 1), seconds=2)
    assert np.abs(fist(crowd.agents[0], [10, 40]) - before).max() < 0.002


def test_gear_may_hang_on_a_control_of_rigify(blender):
    rig = scenes.rigify()
    parent(scenes.add("Whip", bpy.data.curves.new("Whip", "CURVE")), rig, "hand_ik.L")
    assert read_rig(rig).geared == ("L",)
