"""Checking and repairing animation that is the user's own."""

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
from judge import refusal
from mathutils import Quaternion

from waypose import api
from waypose.addon.animation import fk
from waypose.addon.scene import playback
from waypose.addon.sidebar import findings

SPAN = range(1, 91)


def turn(armature, name, axis, degrees, frame):
    """Key a bone turned about an axis of the armature, from its rest pose."""
    bone = armature.pose.bones[name]
    bone.rotation_mode, own = "QUATERNION", bone.bone.matrix_local.to_quaternion()
    bone.rotation_quaternion = own.inverted() @ Quaternion(axis, np.radians(degrees)) @ own
    bone.keyframe_insert("rotation_quaternion", frame=frame)


@pytest.fixture
def waver(figure):
    """Its left arm swings forward and back, with Bézier keys."""
    for frame, degrees in ((1, 0), (20, 0), (45, -70), (70, 0), (90, 0)):
        turn(figure, "upper_arm.L", (1, 0, 0), degrees, frame)
    judge.go(1)
    return figure


def ledge_at(armature, frame=45, name="Ledge"):
    """One whose top the left hand goes through."""
    wrist = judge.joints(armature, [frame])["hand.L"][0]
    judge.go(1)
    return scenes.box(name, wrist + (0.02, -0.3, -0.03), wrist + (0.4, 0.0, 0.06))


def kinds(found):
    return {(one.kind, one.obstacle) for one in found}


def test_check_names_the_fault_and_changes_nothing(waver):
    assert api.check(waver, 1, 90) == []
    ledge = ledge_at(waver)
    before = judge.state()
    found = api.check(waver, 1, 90)
    assert judge.state() == before and kinds(found) == {("penetration", "Ledge")}
    for one in found:
        assert one.frame in one.frames and one.bone.endswith(".L") and 0.004 < one.amount < 0.2
        assert judge.surface([ledge]).find_nearest(one.where)[3] < 1e-3
    touching = [frame for frame in SPAN[::3] if judge.depth(waver, [frame], [ledge]) > 0.006]
    assert touching and all(any(frame in one.frames for one in found) for frame in touching)
    assert api.check(waver, 1, 20) == api.check(waver, 1, 90, exclude=[ledge]) == []


def test_each_other_kind_is_found(figure):
    for frame, degrees in ((1, 0), (15, 75), (30, 0)):
        turn(figure, "upper_arm.L", (0, 1, 0), degrees, frame)
        turn(figure, "shin.R", (1, 0, 0), -0.4 * degrees, frame + 30)
    for frame, degrees in ((70, 0), (71, 40)):
        turn(figure, "head", (0, 0, 1), degrees, frame)
    scenes.key_line(figure, {80: (0, 0, 0), 100: (0.1, 0, 0)})
    found = {one.kind: one for one in api.check(figure, 1, 100) if one.bone != "foot.R"}  # that scrapes as it swings
    assert found["self_penetration"].frame in range(8, 23) and found["self_penetration"].obstacle in figure.pose.bones
    assert (found["joint_limit"].bone, found["joint_limit"].frame) == ("shin.R", 45)
    assert (found["pop"].bone, found["pop"].frames) == ("head", range(70, 72))
    assert found["foot_slide"].amount == pytest.approx(0.1, abs=0.02)


def test_sitting_and_leaning_on_a_table_are_no_findings(figure):
    for side in "LR":
        turn(figure, f"thigh.{side}", (1, 0, 0), -88, 1), turn(figure, f"shin.{side}", (1, 0, 0), 88, 1)
    figure.location.z = -0.41
    judge.go(1)
    skin = judge.vertices_of(judge.skins(figure))
    figure.location.z -= skin[:, 2].min() + 0.01
    skin[:, 2] -= skin[:, 2].min() + 0.01
    seat, hand = skin[(np.abs(skin[:, 0]) < 0.2) & (skin[:, 1] > -0.25), 2].min(), skin[skin[:, 0] > 0.4, 2].min()
    scenes.box("Seat", (-0.25, -0.25, 0), (0.25, 0.3, seat + 0.03))
    table = scenes.box("Table", (0.35, -0.4, 0), (1, 0.4, hand + 0.007))
    assert api.check(figure, 1, 20) == []
    table.location.z += 0.03
    assert kinds(api.check(figure, 1, 20)) == {("penetration", "Table")}


@pytest.mark.parametrize("convention", [None, "euler"])
def test_only_the_arm_changes_and_only_round_the_fault(waver, convention):
    ledges = [ledge_at(waver)]
    if convention:
        for name in ("forearm.L", "hand.L"):
            waver.pose.bones[name].rotation_mode = "ZXY"
    own, names = waver.animation_data.action, waver.pose.bones.keys()
    keys, before, found = judge.keys(own), judge.matrices(waver, SPAN, names), api.check(waver, 1, 90)
    take = api.repair(waver, 1, 90)
    assert not take.unresolved and not take.messages and api.check(waver, 1, 90) == []
    assert judge.depth(waver, range(20, 71), ledges, step=1.5) < 0.004 and judge.jolt(waver, SPAN)[0] < 15
    changes = np.abs(judge.matrices(waver, SPAN, names) - before).max(axis=(2, 3)) > 1e-5
    arm = {"upper_arm.L", *(bone.name for bone in waver.pose.bones["upper_arm.L"].children_recursive)}
    assert set(np.array(names)[changes.any(axis=0)]) <= arm
    frames = np.array(SPAN)[changes.any(axis=1)]
    assert found[0].frames[0] - 20 <= frames[0] and frames[-1] <= found[-1].frames[-1] + 20
    assert judge.keys(own) == keys
    once = judge.state()
    assert "left as it is" in api.repair(waver, 1, 90, seed=5).messages[0] and judge.state() == once
    repaired = judge.keys(take.action)
    api.clear(waver)
    assert waver.animation_data.action == own and judge.keys(api.repair(waver, 1, 90).action) == repaired


def test_the_keys_between_two_faults_stay_the_users(waver):
    for frame, degrees in ((95, -12), (112, 0), (140, -70), (170, 0)):
        turn(waver, "upper_arm.L", (1, 0, 0), degrees, frame)
    ledge_at(waver)
    moments = np.arange(90, 112, 0.5)
    before = judge.matrices(waver, moments)
    take = api.repair(waver, 1, 170)
    assert not take.unresolved and api.check(waver, 1, 170) == []
    np.testing.assert_allclose(judge.matrices(waver, moments)[:10], before[:10], atol=1e-6)
    np.testing.assert_allclose(judge.matrices(waver, moments)[:30:2], before[:30:2], atol=1e-6)
    assert (90, "BEZIER") in [
        key[::2] for key in judge.keys(take.action)['pose.bones["upper_arm.L"].rotation_quaternion', 1]
    ]


@pytest.mark.blender_data
def test_compare_switches_and_guards_the_take(waver):
    ledge_at(waver)
    assert "nothing to compare" in str(refusal(api.compare, waver))
    before = judge.matrices(waver, SPAN[::9])
    api.repair(waver, 1, 90)
    after = judge.matrices(waver, SPAN[::9])
    judge.go(45)
    bpy.ops.waypose.compare()
    np.testing.assert_allclose(judge.matrices(waver, SPAN[::9]), before, atol=1e-6)
    assert "Show Before" in str(refusal(api.repair, waver, 1, 90)) and api.check(waver, 1, 90)
    bpy.ops.waypose.compare()
    np.testing.assert_allclose(judge.matrices(waver, SPAN[::9]), after, atol=1e-6)
    api.compare(waver)
    api.clear(waver)
    assert len(bpy.data.actions) == 1 and waver.animation_data.action


@pytest.mark.blender_data
def test_an_intended_contact_is_kept_while_the_arm_dodges_something_else(waver, tmp_path):
    for frame in (38, 52):
        turn(waver, "upper_arm.L", (1, 0, 0), -70, frame)
    ledge_at(waver)
    bpy.ops.waypose.check(frame_start=1, frame_end=90)
    bpy.ops.waypose.next_finding()
    contact = findings.chosen()
    assert bpy.context.scene.frame_current == contact.frame
    bpy.ops.waypose.mark_intended()
    elbow, frames = judge.joints(waver, [24])["hand.L"][0], contact.frames
    scenes.key_line(
        scenes.box("Ball", (0, 0, 0), (0.1, 0.1, 0.1)),
        {8: elbow + (0.08, 1, -0.1), 28: elbow + (0.08, -1, -0.1), 33: (3, -1, 0)},
    )
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "marked.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "marked.blend"))
    waver = bpy.data.objects["Mannequin"]
    assert kinds(api.check(waver, 1, 90)) == {("penetration", "Ball")} and len(api.intended(waver)) == 1
    before = judge.matrices(waver, frames, ["hand.L"])
    assert not api.repair(waver, 1, 90).unresolved
    np.testing.assert_allclose(judge.matrices(waver, frames, ["hand.L"]), before, atol=1e-4)
    api.mark_intended(waver, contact, False)
    assert kinds(api.check(waver, 1, 90)) == {("penetration", "Ledge")}


def test_what_cannot_be_repaired_is_listed_and_the_rest_is_done(waver):
    ledge_at(waver)
    assert kinds(api.repair(waver, 1, 90, limbs=["arm.R", "head"]).unresolved) == {("penetration", "Ledge")}
    assert len(bpy.data.actions) == 1
    scenes.key_line(scenes.box("Wall", (-0.2, 0, 0), (0.2, 0.05, 2)), {75: (0, 1, 1), 90: (0, -0.6, 1), 91: (0, -9, 1)})
    bpy.ops.waypose.repair(frame_start=1, frame_end=100)
    take = api.repair(waver, 1, 100)
    assert kinds(take.unresolved) == kinds(api.check(waver, 1, 100)) == {("penetration", "Wall")}
    assert "could not be repaired" in take.messages[0]


def test_the_head_ducks_under_a_beam_that_swings_by(figure):
    rigs.sway(figure, 90, 0.03)
    beam = scenes.box("Beam", (-1, 0, 0), (1, 0.1, 0.5))
    scenes.key_line(beam, {20: (0, -1.5, 1.93), 70: (0, 1.5, 1.93)})
    feet = judge.matrices(figure, SPAN[::5], ["foot.L", "foot.R"])
    assert not api.repair(figure, 1, 90).unresolved
    assert judge.depth(figure, range(35, 56), [beam], step=1.5) < 0.004 and judge.jolt(figure, SPAN)[0] < 26
    np.testing.assert_allclose(judge.matrices(figure, SPAN[::5], ["foot.L", "foot.R"]), feet, atol=2e-3)


def test_a_character_that_waves_is_avoided_by_another(waver):
    other = api.add_mannequin()
    other.location = judge.joints(waver, [45])["hand.L"][0] * (1, 1, 0) + (0.13, -0.12, 0)
    other.rotation_euler.z = np.pi / 2
    rigs.sway(other, 90, 0.05)
    assert kinds(api.check(waver, 1, 90)) == {("penetration", "Mannequin Skin.001")}
    assert not api.repair(waver, 1, 90).unresolved
    assert judge.depth(waver, range(30, 61), judge.skins(other), step=5) < 0.004


def test_skating_feet_that_float_are_planted(figure):
    ground, walk = [bpy.data.objects["Floor"]], api.walk(figure, (0, -2.5, 0))
    span, figure.parent = judge.frames(walk), scenes.add("Drift")
    scenes.key_line(figure.parent, {span[0]: (0, 0, 0.015), span[-1]: (0.15, -0.3, 0.015)})
    assert kinds(api.check(figure, span[0], span[-1])) == {("foot_slide", None)}
    assert "Lock Feet" in api.repair(figure, span[0], span[-1]).messages[0]
    before, (had, spun) = judge.joints(figure, span), judge.jolt(figure, span)
    take = api.repair(figure, span[0], span[-1], lock_feet=True)
    slide, flight = judge.footing(figure, span, ground)
    assert slide < 0.002 and flight == 0 and not take.unresolved
    assert np.less(judge.jolt(figure, span), (1.15 * had, 1.15 * spun)).all()
    assert np.abs(judge.joints(figure, span)["hips"] - before["hips"]).max() < 0.07
    once = judge.keys(take.action)
    assert judge.keys(api.repair(figure, span[0], span[-1], lock_feet=True).action) == once
    api.compare(figure)
    np.testing.assert_allclose(judge.joints(figure, span[::9])["foot.L"], before["foot.L"][::9], atol=1e-5)


def test_a_fault_at_the_start_leaves_the_frames_before_it(waver):
    ledge_at(waver)
    before = judge.matrices(waver, range(30, 45))
    take = api.repair(waver, 45, 90)
    assert not take.unresolved and "Repair a wider range" in take.messages[0]
    np.testing.assert_allclose(judge.matrices(waver, range(30, 45)), before, atol=1e-6)


@pytest.mark.parametrize("how", ["nla", "cycle"])
@pytest.mark.blender_data
def test_strips_and_cycles_are_repaired(waver, how):
    ledge_at(waver)
    animation = waver.animation_data
    if how == "nla":
        animation.nla_tracks.new().strips.new("Wave", 1, animation.action).repeat = 2
        animation.action = None
    for curve in judge.curves(animation.action) if how == "cycle" else ():
        curve.modifiers.new("CYCLES")
    quiet = [1, 5, 88, 92, 176]
    before = judge.matrices(waver, quiet)
    assert {one.frame > 90 for one in api.check(waver, 1, 178)} == {False, True}
    assert not api.repair(waver, 1, 178).unresolved and api.check(waver, 1, 178) == []
    np.testing.assert_allclose(judge.matrices(waver, quiet), before, atol=1e-5)


def test_rigify_is_repaired_through_its_controls(blender):
    rig = scenes.rigify()
    hand = rig.pose.bones["hand_ik.L"]
    for frame, lift in ((1, 0), (30, 0.25), (60, 0)):
        hand.matrix_basis.identity()
        hand.location = hand.bone.matrix_local.to_quaternion().inverted() @ type(hand.location)((-lift, -lift, 0))
        hand.keyframe_insert("location", frame=frame)
    ledge_at(rig, 30)
    assert api.check(rig, 1, 60) and not api.repair(rig, 1, 60).unresolved and api.check(rig, 1, 60) == []


def test_bad_input_is_named(waver):
    for text, call, *arguments in (
        ("run forward", api.check, 9, 1),
        ("frame_end", api.repair, 1, "ten"),
        ("`Finding`", api.mark_intended, "clap"),
        ("'hand.L'", api.mark_intended, api.Finding("penetration", range(1, 9), "hand.l", "Floor")),
    ):
        assert text in str(refusal(call, waver, *arguments))
    assert "arm.L, arm.R" in str(refusal(api.repair, waver, 1, 9, limbs=["left arm"]))
    assert "both legs" in str(refusal(api.repair, waver, 1, 9, limbs="arm.L", lock_feet=True))
    waver.waypose.intended = "{"
    assert "damaged" in str(refusal(api.check, waver, 1, 9))
    bpy.ops.waypose.forget_intended()
    assert api.check(waver, 5, 5) == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.blender_data
def test_our_own_evaluation_of_a_plain_rig_is_blenders(figure, seed):
    rng, modes = np.random.default_rng(seed), {"QUATERNION": "quaternion", "YZX": "euler", "AXIS_ANGLE": "axis_angle"}
    for bone in list(figure.pose.bones)[:25]:
        bone.rotation_mode = str(rng.choice(list(modes)))
        for frame in rng.integers(1, 30, 3).tolist():
            for name in ("location", "scale", f"rotation_{modes[bone.rotation_mode]}"):
                setattr(bone, name, np.add(getattr(bone, name), rng.normal(0, 0.1, len(getattr(bone, name)))))
                bone.keyframe_insert(name, frame=frame)
    for curve in judge.curves(figure.animation_data.action):
        for key in curve.keyframe_points:
            key.interpolation = str(rng.choice(["LINEAR", "BEZIER", "CONSTANT"], p=(0.8, 0.1, 0.1)))
    frames = np.arange(-2, 33, 1.25)
    assert fk.is_plain(figure)
    np.testing.assert_allclose(
        fk.poses(figure, frames),
        np.concatenate([playback.world_poses(figure, frame[None])[1] for frame in frames]),
        atol=2e-5,
    )
