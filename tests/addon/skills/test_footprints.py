"""Footprints that scripts give or users edit, and the keys of a walk on any rig."""

from dataclasses import replace

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
from judge import refusal

from waypose import api
from waypose.addon import notes
from waypose.addon.stored import records

GOAL = (1.5, -2, 0)


def test_a_walk_on_its_own_steps_is_the_same(figure):
    take = api.walk(figure, GOAL)
    before = judge.matrices(figure, judge.frames(take))
    again = api.walk(figure, footprints=take.steps, frame=1)
    assert [(s.side, s.frame, s.duration) for s in again.steps] == [(s.side, s.frame, s.duration) for s in take.steps]
    np.testing.assert_allclose(judge.matrices(figure, judge.frames(take)), before, atol=1e-3)


def test_the_feet_land_on_given_footprints(figure):
    spots = [("L", (0.1, -0.5, 0.3)), ("R", (-0.1, -1, 0)), ("L", (0.35, -1.1, 0)), ("R", (0.1, -1.1, 0))]
    take = api.walk(figure, footprints=[api.Footprint(*spot) for spot in spots])
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]])
    for step, (side, spot) in zip(take.steps, spots, strict=True):
        ankle = judge.joints(figure, [step.frame + 6])[f"foot.{side}"][0]
        assert np.linalg.norm(ankle[:2] - spot[:2]) < 0.002 and step.location[2] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"location": (-0.1, -2.5, 0)}, "from the other foot"),
        ({"location": (0.1, -0.55, 0)}, "lands on the other foot"),
        ({"location": (0.6, -0.9, 0)}, "crosses the legs"),
        ({"location": (-0.5, -0.6, 0)}, "'Post' is in the way"),
        ({"location": (-30, 0, 0)}, "no ground"),
        ({"angle": 1.3}, "twists the hips"),
        ({"frame": 32}, "2 frames after"),
    ],
)
def test_an_impossible_footprint_is_named(figure, change, words):
    scenes.box("Post", (-0.55, -0.75, 0), (-0.45, -0.65, 1))
    steps = [api.Footprint("L", (0.1, -0.5, 0), frame=30), replace(api.Footprint("R", (-0.1, -1, 0)), **change)]
    assert words in str(error := refusal(api.walk, figure, footprints=steps)) and "Footprint 2 (right)" in str(error)


@pytest.mark.parametrize(
    "steps", [[], [(0, 0, 0)], 3, [api.Footprint("left", (0, 0, 0))], [api.Footprint("L", (0, 0))]]
)
def test_footprints_of_the_wrong_kind(figure, steps):
    assert refusal(api.walk, figure, footprints=steps).status == "bad_input"


def test_editing_one_footprint_leaves_the_rest_and_what_follows(figure):
    take = api.walk(figure, (0, -8, 0))
    reach = api.reach(figure, (-0.2, -8.5, 1.2))
    distant = range(take.steps[8].frame, reach.frame_end + 1, 3)
    before = judge.matrices(figure, distant)
    objects = api.edit_footprints(figure, frame=20)
    objects[2].location.x += 0.12 if take.steps[2].side == "L" else -0.12
    objects[2].rotation_euler.z += 0.2
    objects[2].waypose.footprint.frame += 2
    updated = api.update_walk(figure)
    assert updated.steps[2].frame == take.steps[2].frame + 2 and updated.steps[4:] == take.steps[4:]
    assert abs(updated.steps[2].location[0] - take.steps[2].location[0]) == pytest.approx(0.12, abs=1e-4)
    np.testing.assert_allclose(judge.matrices(figure, distant), before, atol=1e-3)
    assert [motion.kind for motion in records.motions(figure)] == ["walk", "reach"] and not updated.messages

    objects[4].location.y -= 0.6
    scenes.update()
    assert refusal(api.update_walk, figure).status == "out_of_reach"
    assert "from the other foot" in objects[4].waypose.footprint.fault and not objects[2].waypose.footprint.fault
    objects[4].location.y += 0.6
    objects[-1].location.y -= 0.2
    assert "dropped" in api.update_walk(figure).messages[0] and not objects[4].waypose.footprint.fault
    api.clear(figure)
    assert (
        set(bpy.data.objects.keys()) == {"Floor", "Mannequin", judge.skins(figure)[0].name} and not bpy.data.collections
    )


def add_root(armature):
    with rigs.editing(armature) as bones:
        bones["hips"].parent = root = bones.new("root")
        root.tail = (0, 0.3, 0)


@pytest.mark.parametrize("travel", ["root", "hips", "object"])
def test_travel(figure, travel):
    add_root(figure)
    figure.parent = scenes.add("Stage", location=(0.2, 0, 0))
    figure.parent.rotation_euler.z = 0.3
    scenes.update()
    before = judge.state()
    take = api.walk(figure, GOAL, travel=travel)
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]], goal=GOAL)
    root = (figure.matrix_world @ figure.pose.bones["root"].matrix).translation
    assert np.allclose(root, (0.2, 0, 0) if travel == "hips" else GOAL, atol=0.08)
    assert (figure.location.length > 1) == (travel == "object")
    # It goes on from there, and from the middle of a stride.
    judge.assert_sound(figure, [api.reach(figure, (1.8, -2.4, 1.2))], target=(1.8, -2.4, 1.2))
    again = api.walk(figure, (0, -3, 0), frame=50, travel="hips")
    judge.assert_walks(figure, api.Take(45, again.frame_end, None, {}), [bpy.data.objects["Floor"]], goal=(0, -3, 0))
    judge.go(1), api.clear(figure)
    assert judge.state() == before


@pytest.mark.parametrize("in_nla", [False, True])
def test_it_walks_away_from_an_idle_and_takes_it_along(figure, in_nla):
    api.relax(figure), api.push_to_nla(figure) if in_nla else None
    rigs.sway(figure, last=400)
    if in_nla:
        animation = figure.animation_data
        animation.nla_tracks.new().strips.new("Idle", 1, animation.action)
        animation.action = None
    early = judge.matrices(figure, range(1, 41, 5))
    swayed = np.ptp(judge.joints(figure, range(340, 380, 5))["hand.L"][:, 2])
    api.walk(figure, GOAL, frame=40)
    np.testing.assert_allclose(judge.matrices(figure, range(1, 41, 5)), early, atol=1e-4)
    end = api.reach(figure, (1.8, -2.4, 1.2)).frame_end
    assert np.linalg.norm(judge.stance(figure, end + 100)[0][:2] - GOAL[:2]) < 0.01
    assert np.ptp(judge.joints(figure, range(340, 380, 5))["hand.L"][:, 2]) == pytest.approx(swayed, abs=0.01)


def test_scene_units_mirroring_and_stiff_toes(figure):
    bpy.context.scene.unit_settings.scale_length = 0.01
    figure.scale, bpy.data.objects["Floor"].scale = (-100, 100, 100), (100, 100, 100)
    rigs.remove(figure, "toe")
    take = api.walk(figure, (150, -200, 0), facing=1.0)
    assert np.linalg.norm(judge.stance(figure, take.frame_end)[0][:2] - (150, -200)) < 1
    assert np.mean([step.angle for step in take.steps[-2:]]) == pytest.approx(1.0, abs=0.01)


def test_rigify_walks_on_its_controls(blender):
    scenes.floor(), scenes.stairs(3)
    rig = scenes.rigify()
    take = api.walk(rig, (0, -2.3, 0.54))
    judge.go(take.frame_end)
    assert np.allclose(rig.pose.bones["root"].matrix.translation, (0, -2.3, 0.54), atol=0.08)
    assert not [path for path, _ in judge.keys(take.action) if any(kind in path for kind in ("DEF-", "ORG-", "MCH-"))]


def test_a_walk_can_be_simplified(figure):
    take = api.walk(figure, GOAL)
    dense = sum(map(len, judge.keys(take.action).values()))
    assert sum(map(len, judge.keys(api.simplify(figure).action).values())) < 0.6 * dense
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]], goal=GOAL)


def test_the_operators_do_what_the_api_does(figure):
    via = scenes.add("Via", location=(0, -1.5, 0))
    expected = judge.keys(api.walk(figure, GOAL, via=[via], speed=1.0, facing=0.5, style="happy", frame=1).action)
    api.clear(figure)
    options = {"location": GOAL, "via": [{"name": "Via"}], "speed": 1.0, "facing": 0.5, "style": "happy", "frame": 1}
    assert bpy.ops.waypose.walk(**options) == {"FINISHED"} and judge.keys(figure.animation_data.action) == expected
    assert not bpy.ops.waypose.update_walk.poll()
    bpy.ops.waypose.edit_footprints()
    bpy.data.objects[next(name for name in bpy.data.objects.keys() if "002" in name)].location.x += 3  # noqa: SIM118
    with pytest.raises(RuntimeError, match=r"'Footprint 002 .' cannot be taken"):
        bpy.ops.waypose.update_walk()
    assert notes.current.refusal.where and bpy.ops.waypose.finish_footprints() == {"FINISHED"}
    assert bpy.ops.waypose.reach(location=(3, -3, 1), approach=True) == {"FINISHED"}
    assert [motion.kind for motion in records.motions(figure)] == ["walk", "walk", "reach"]


def test_a_style_sets_the_sliders_and_a_slider_makes_it_custom(blender):
    stored = bpy.context.scene.waypose
    stored.style = "tired"
    assert stored.style == "tired" and stored.pace < 0.8
    stored.arms = 2
    assert stored.style == "custom" and stored.pace < 0.8


def test_an_update_keeps_the_reach_of_an_approach_and_the_users_keys(figure):
    target = (1.3, -2.5, 1.2)
    take = api.reach(figure, target, approach=True)
    judge.go(40)
    figure.pose.bones["head"].rotation_quaternion = (0.92, 0, 0.38, 0)
    figure.pose.bones["head"].keyframe_insert("rotation_quaternion", frame=40)
    theirs = judge.keys(take.action)
    api.edit_footprints(figure)[-3].location.y += 0.07
    (message,) = api.update_walk(figure).messages
    assert "Edited Take" in message and judge.keys(bpy.data.actions["Mannequin Edited Take"]) == theirs
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]])
    judge.go(take.frame_end)
    assert judge.gap(figure, target) < 0.005


def test_a_new_walk_takes_the_footprints_of_the_one_that_it_replaces(figure):
    api.walk(figure, GOAL)
    mark = scenes.add("Mark", location=(0, 0, 1))
    mark.parent = api.edit_footprints(figure)[2]
    scenes.update()
    place = mark.matrix_world.copy()
    api.walk(figure, (-1, 0, 0), frame=1)
    scenes.update()
    assert "not being edited" in str(refusal(api.update_walk, figure)) and np.allclose(mark.matrix_world, place)
