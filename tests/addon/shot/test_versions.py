"""Versions of the shot and of a step: keeping them, switching between them, and storing them."""

import json

import bpy
import handling
import judge
import numpy as np
import own_keys
import pytest
import scenes

from waypose import api
from waypose.addon.stored import holds, records

pytestmark = pytest.mark.blender_data
STEP = {"character": "Mannequin", "number": 2}


def played():
    """Return the world matrices of all bones and objects on some frames, with the steps and their states."""
    objects = [obj for obj in bpy.context.scene.objects if obj.type != "EMPTY"]
    rows = []
    with judge.without_skinning(100):
        for frame in range(1, 150, 9):
            judge.go(frame)
            rows += [np.array(obj.matrix_world) for obj in objects]
            rows += [np.array(bone.matrix) for obj in objects if obj.pose for bone in obj.pose.bones]
    judge.go(1)
    return np.array(rows), [(one.step, one.state, one.frame_start, one.frame_end) for one in api.shot().steps]


def assert_plays(before):
    matrices, steps = played()
    assert steps == before[1], [one.reason for one in api.shot().steps]
    np.testing.assert_allclose(matrices, before[0], atol=1e-5)


def names(**step):
    return [one.name + "*" * one.is_showing for one in api.versions(**step)]


def states():
    return [step.state for step in api.shot().steps]


def unhidden():
    return sorted(action.name for action in bpy.data.actions if not action.name.startswith("."))


def reopen(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=False)
    bpy.ops.wm.read_homefile(filepath=str(path))
    scenes.update()
    return bpy.data.objects["Mannequin"]


def key_bone(figure, name, frame, angle=0.5):
    judge.go(frame)
    bone = figure.pose.bones[name]
    bone.rotation_quaternion.x += angle
    bone.keyframe_insert("rotation_quaternion", frame=frame)
    judge.go(1)


@pytest.fixture
def waiting(figure):
    """Plan three short steps, and return the mannequin."""
    api.add_step(figure, "wait", seconds=0.5)
    api.add_step(figure, "look_at", (1, -2, 1.6), seconds=0.5)
    api.add_step(figure, "wait", seconds=0.5)
    api.plan_shot()
    return figure


def look_the_other_way(figure):
    api.change_step(figure, 2, target=(-1, -2, 1.2), seconds=1)
    api.plan_shot()


@pytest.mark.parametrize("is_carried", [False, True], ids=["own keys", "carrier"])
def test_a_version_of_the_shot_brings_back_lists_keys_props_and_edits(figure, tmp_path, is_carried):
    scenes.table()
    can = handling.can((-0.2, -0.55, 0.78))
    can.delta_location.x = 0.01 * is_carried
    api.add_step(figure, "wait", seconds=1)
    api.plan_shot()
    key_bone(figure, "head", 12)
    idle = played()
    api.keep_version("Idle")
    api.remove_step(figure, 1)
    api.add_step(figure, "pick_up", can)
    api.plan_shot(seed=3)
    api.keep_version("Fetch")
    key_bone(figure, "head", 19)  # not kept by hand
    ours = holds.keyed(can)[-1].constraints.new("CHILD_OF")
    ours.name, ours.target, ours.subtarget, ours.set_inverse_pending = "Waypose Test", figure, "head", False
    ours.inverse_matrix = figure.pose.bones["head"].matrix.inverted()
    for frame, ours.influence in ((1, 0), (40, 1)):
        ours.keyframe_insert("influence", frame=frame)
    fetch, actions, stack = played(), unhidden(), [obj.constraints.keys() for obj in holds.keyed(can)]
    assert bool(holds.carrier_of(can)) == is_carried

    assert api.switch_version("Idle").messages == ()
    assert_plays(idle)
    assert not can.animation_data and not can.constraints and bpy.context.scene.waypose.shot.seed == 0
    name, can.name = can.name, "Renamed"
    figure = reopen(tmp_path / "shot.blend")
    figure.data.bones["head"].name = "Head"
    api.switch_version("Fetch")
    (can := bpy.data.objects["Renamed"]).name = name
    assert_plays(fetch)
    assert unhidden() == actions and names() == ["Idle", "Fetch*"]
    assert [obj.constraints.keys() for obj in holds.keyed(can)] == stack
    assert can in api.holding(figure, frame=api.shot().frame_end).values()

    bpy.data.batch_remove({can, *holds.keyed(can)})
    for name, before in (("Idle", idle), ("Fetch", fetch)):
        (step,) = api.switch_version(name).steps
        assert (step.state, step.frame_end) == ("out_of_date", before[1][0][3])


def test_no_state_is_lost_and_no_action_is_left(waiting):
    first = played()
    api.keep_version()
    assert api.switch_version("Version 1").messages == () and names() == ["Version 1*"]
    own_keys.wave(waiting, api.shot().frame_end + 10)
    look_the_other_way(waiting)
    second, actions = played(), unhidden()
    assert "'Version 2'" in api.switch_version("Version 1").messages[0]
    assert_plays(first)
    assert unhidden() == ["Mannequin Take"]
    api.remove_version("Version 1")
    api.rename_version("Version 2", "Wave")
    api.switch_version("Wave")
    assert_plays(second)
    assert names() == ["Wave*", "Version 2"] and unhidden() == actions
    api.clear(waiting)
    api.switch_version("Version 2")
    assert_plays(first)
    api.switch_version("Wave")
    assert not waiting.animation_data
    api.remove_version("Wave"), api.remove_version("Version 2")
    assert not [action for action in bpy.data.actions if "Edited Take" not in action.name]


def test_a_version_of_a_step_shows_its_keys_where_they_fit(waiting):
    key_bone(waiting, "hand.L", 28)
    first = played()
    api.keep_version("Left", **STEP)
    look_the_other_way(waiting)
    second = played()
    api.keep_version("Right", **STEP)
    for name, before in (("Left", first), ("Right", second)):
        assert api.switch_version(name, **STEP).messages == ()
        assert_plays(before)
    assert names(**STEP) == ["Left", "Right*"] and names() == []

    api.change_step(waiting, 1, seconds=0.8)
    api.plan_shot()
    moved = played()
    assert "Plan Shot" in api.switch_version("Left", **STEP).messages[0]
    assert states() == ["planned", "out_of_date", "out_of_date"] and api.steps(waiting)[1] == first[1][1][0]
    np.testing.assert_allclose(played()[0], moved[0], atol=1e-6)
    api.switch_version("Left", **STEP)
    api.switch_version("Right", **STEP)
    assert_plays(moved)
    assert names(**STEP) == ["Left", "Right*"]
    api.change_step(waiting, 1, seconds=0.5)
    api.switch_version("Left", **STEP)
    assert_plays(first)  # with its edit, although it could not be shown in between


def test_a_version_of_a_step_undoes_no_work_in_other_steps(waiting):
    api.keep_version("Plain", **STEP)
    api.keep_version("Nod", **STEP)
    key_bone(waiting, "head", 28)
    nod = played()
    api.switch_version("Plain", **STEP)
    assert states() == ["planned"] * 3 and not np.allclose(played()[0], nod[0], atol=0.01)
    key_bone(waiting, "hand.L", 10)
    edited = played()
    api.switch_version("Nod", **STEP)
    assert states()[1] == "out_of_date"
    np.testing.assert_allclose(played()[0], edited[0], atol=1e-6)
    api.plan_shot()
    assert api.switch_version("Nod", **STEP).messages == () and states() == ["planned"] * 3
    assert api.shot().steps[1].is_polished
    api.switch_version("Plain", **STEP)
    assert not api.shot().steps[1].is_polished
    api.plan_shot()
    api.change_step(waiting, 3, locked=True)
    assert "locked" in str(judge.refusal(api.switch_version, "Plain", **STEP))


def test_pushed_takes_come_back_under_the_users_layers(waiting):
    plain = played()
    api.keep_version("Plain"), api.keep_version("Left", **STEP)
    look_the_other_way(waiting)
    api.push_to_nla(waiting).blend_in = 3
    animation = waiting.animation_data
    for bone in ("head", "hand.R"):  # one layer in a strip, and one as the active action
        if animation.action:
            strip = animation.nla_tracks.new().strips.new("Layer", 10, animation.action)
            strip.blend_type, animation.action = "COMBINE", None
        animation.action_blend_type = "COMBINE"
        key_bone(waiting, bone, 10), key_bone(waiting, bone, 40, -0.3)
    layered, layer = played(), animation.action
    keys, tracks = judge.keys(layer), animation.nla_tracks.keys()
    api.keep_version("Layered"), api.keep_version("Right", **STEP)
    api.switch_version("Plain")
    assert_plays(plain)
    animation.nla_tracks.remove(animation.nla_tracks[0])  # the empty track, so that the user's is the lowest
    api.switch_version("Layered")
    assert_plays(layered)
    assert animation.action == layer and judge.keys(layer) == keys and animation.nla_tracks.keys() == tracks

    assert api.switch_version("Left", **STEP).messages == ()
    ((_, strip),) = records.pushed(waiting)
    assert animation.action == layer and animation.nla_tracks.keys() == tracks
    assert played()[1] == plain[1] and strip.frame_end == api.shot().frame_end
    api.switch_version("Right", **STEP)
    assert_plays(layered)


def test_kept_versions_are_not_exported(waiting, tmp_path):
    api.keep_version()
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "shot.gltf"), export_format="GLTF_SEPARATE")
    assert [one["name"] for one in json.loads((tmp_path / "shot.gltf").read_text())["animations"]] == ["Mannequin Take"]
    bpy.ops.export_scene.fbx(filepath=str(tmp_path / "shot.fbx"))
    assert (tmp_path / "shot.fbx").read_bytes().count(b"\x00\x01AnimStack") == 1


def test_the_operators_and_undo(waiting):
    ops, first = bpy.ops.waypose, played()
    with pytest.raises(RuntimeError, match="No version has been kept"):
        ops.switch_version()
    ops.keep_version(version="A")
    look_the_other_way(waiting)
    second = played()
    ops.keep_version()
    ops.keep_version(subject="STEP")
    assert names(character=waiting, number=3) == ["Version 1*"]
    bpy.ops.ed.undo_push()
    ops.switch_version("EXEC_DEFAULT", True)
    assert_plays(first)
    ops.rename_version("EXEC_DEFAULT", True, new_name="B")
    ops.remove_version("EXEC_DEFAULT", True, version="Version 2")
    assert names() == ["B*"]
    for _ in range(3):
        bpy.ops.ed.undo()
    assert names() == ["A", "Version 2*"]
    assert_plays(second)
    ops.switch_version(version="A")
    assert_plays(first)


def test_undo_never_leaves_an_object_with_a_freed_take(figure):
    """A take often gets the address of the one that it replaces, which undo must not take for no change."""
    api.wait(figure, 0.2)
    api.keep_version("A"), api.keep_version("B")
    bpy.ops.ed.undo_push()
    for _ in range(8):
        for name in "ABA":
            bpy.ops.waypose.switch_version("EXEC_DEFAULT", True, version=name)
        bpy.ops.ed.undo()
        assert bpy.data.objects["Mannequin"].animation_data.action == bpy.data.actions["Mannequin Take"]


def test_bad_input_is_refused(waiting):
    api.keep_version("A"), api.keep_version("B")
    for words, call, arguments, options in (
        ("already has", api.keep_version, ["A"], {}),
        ("from 1 to 63", api.keep_version, ["  "], {}),
        ("already has", api.rename_version, ["A", "B"], {}),
        ("'A', 'B'", api.switch_version, ["C"], {}),
        ("Keep one first", api.remove_version, ["A"], STEP),
        ("both", api.versions, [], {"number": 1}),
        ("from 1 to 3", api.keep_version, [], STEP | {"number": 4}),
    ):
        assert words in str(judge.refusal(call, *arguments, **options))
    stored = bpy.context.scene.waypose.versions
    bpy.data.actions.remove(next(one.data for one in stored.kept[0].pointers if one.data.id_type == "ACTION"))
    assert "has been deleted" in str(judge.refusal(api.switch_version, "A"))
    stored.kept[0].contents = "{"
    assert "damaged" in str(judge.refusal(api.switch_version, "A"))
    api.remove_version("A")
    stored.version += 1
    assert "newer Waypose" in str(judge.refusal(api.switch_version, "B"))
