"""A character's build, clothes and gear are no reason to refuse, and its rigid body is still held against the scene."""

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
from physiques import reshape, skinned

from waypose import api
from waypose.addon.scene.capture import capture, selection_for
from waypose.planners.body.style import Style
from waypose.planners.locomotion.adaptations import adapted
from waypose.planners.locomotion.start import prepare_walk
from waypose.planners.motion.verify import Collision
from waypose.planners.progress import Progress

GOAL = (0, -2, 0)


def gown(figure, hem=0.45):
    """Dress the figure in a cone from its waist to the floor, which follows both thighs."""
    angles, shares = np.meshgrid(np.linspace(0, 2 * np.pi, 20, endpoint=False) + 0.1, np.linspace(0, 1, 6))
    radii = 0.19 + (hem - 0.19) * shares
    points = np.dstack([radii * np.cos(angles), radii * np.sin(angles), 1 - 0.98 * shares]).reshape(-1, 3)
    quads = [(i, i - i % 20 + (i + 1) % 20, i - i % 20 + (i + 1) % 20 + 20, i + 20) for i in range(100)]
    left, legs = (1 + np.cos(angles).ravel()) / 2, 0.8 * shares.ravel()
    weights = {api.bone_map(figure)["hips"]: 1 - legs, "thigh_L": legs * left, "thigh_R": legs * (1 - left)}
    return skinned(scenes.mesh("Gown", points, quads), figure, **weights)


def coat_tail(figure):
    return skinned(scenes.box("Flap", (0.01, 0.17, 0.06), (0.28, 0.18, 0.9)), figure, thigh_L=1)


def shadow_disc(figure):
    disc = scenes.box("Disc", (-0.4, -0.4, 0), (0.4, 0.4, 0.002))
    return skinned(disc, figure, **{api.bone_map(figure)["hips"]: 1})


def tail(figure):
    """Give the figure a tail on two bones of its own, which sticks out behind."""
    bpy.context.view_layer.objects.active = figure
    parent = api.bone_map(figure)["hips"]
    bpy.ops.object.mode_set(mode="EDIT")
    for name, y in (("extra1", 0.15), ("extra2", 0.5)):
        bone = figure.data.edit_bones.new(name)
        bone.head, bone.tail, bone.parent = (0, y, 0.9), (0, y + 0.35, 0.9), figure.data.edit_bones[parent]
        parent = name
    bpy.ops.object.mode_set(mode="OBJECT")
    obj = scenes.box("Thing", (-0.04, 0.25, 0.86), (0.04, 0.9, 0.94))
    is_tip = judge.vertices_of([obj])[:, 1] > 0.5
    return skinned(obj, figure, extra1=~is_tip, extra2=is_tip)


def backpack(figure, name="Pack"):
    return skinned(scenes.box(name, (-0.15, 0.2, 0.9), (0.15, 0.6, 1.3)), figure, **{api.bone_map(figure)["hips"]: 1})


def cape(figure):
    return backpack(figure, "Hero_Cape.001")


def sleeve(figure):
    """Give the figure a sleeve that flares from the elbow to past the wrist."""
    elbow, wrist = (np.array(figure.pose.bones[bone].head) for bone in ("forearm.L", "hand.L"))
    along = (wrist - elbow) / np.linalg.norm(wrist - elbow)
    angles = np.arange(8) * np.pi / 4 + 0.2
    ring = np.outer(np.cos(angles), (0, 1, 0)) + np.outer(np.sin(angles), np.cross(along, (0, 1, 0)))
    points = np.vstack([elbow + 0.06 * ring, wrist + 0.1 * along + 0.12 * ring])
    quads = [(i, (i + 1) % 8, (i + 1) % 8 + 8, i + 8) for i in range(8)]
    return skinned(scenes.mesh("Thing", points, quads), figure, forearm_L=1)


def mane(figure):
    return skinned(scenes.box("Thing", (0.25, 0.2, 0.5), (0.45, 0.3, 1.7)), figure, head=1)


def plait(figure):
    """Give the figure hair that lies close on its back."""
    return skinned(scenes.box("Thing", (-0.03, 0.12, 1), (0.03, 0.14, 1.3)), figure, head=1)


def simulated(figure):
    obj = backpack(figure)
    obj.modifiers.new("Cloth", "CLOTH").show_viewport = False
    return obj


def lowest(figure, take):
    """Return the least height of the skin during a take."""
    heights = []
    for frame in judge.frames(take)[::2]:
        judge.go(frame)
        heights.append(judge.vertices_of(judge.skins(figure))[:, 2].min())
    return min(heights)


def assert_arrives(figure, take):
    assert np.linalg.norm(judge.joints(figure, [take.frame_end])["hips"][0, :2] - GOAL[:2]) < 0.15


@pytest.mark.parametrize("wear", [gown, coat_tail, shadow_disc, tail, cape, sleeve, mane, plait, simulated])
def test_what_gives_way_is_found(figure, wear):
    assert api.soft_share(figure) == 0
    wear(figure)
    assert api.soft_share(figure) > 0.01


def test_a_skull_on_a_bone_of_its_own_is_no_hair(figure):
    with rigs.editing(figure) as bones:
        rigs.insert(bones, "crown", "head", (0, 0, 1.75))
    (skin,) = judge.skins(figure)
    heights, crown = judge.vertices_of([skin])[:, 2], skin.vertex_groups.new(name="crown")
    for vertex in np.flatnonzero(heights > figure.pose.bones["head"].head.z + 0.04).tolist():
        skin.data.vertices[vertex].co.z += 0.4 * (heights[vertex] - 1.6)
        skin.vertex_groups["head"].add([vertex], 0.2, "REPLACE"), crown.add([vertex], 0.8, "REPLACE")
    assert api.soft_share(figure) == 0


def test_a_gown_brushes_through_a_doorway_that_is_narrower_than_its_hem(figure):
    skin = judge.skins(figure)[0]
    gown(figure, hem=0.6)
    walls = scenes.wall(-1, 0.8)
    take = api.walk(figure, GOAL)
    assert_arrives(figure, take)
    assert np.abs(np.diff([step.location[1] for step in take.steps])).max() < 0.5  # a free stride has steps of 0.7 m
    for frame in judge.frames(take)[::4]:
        judge.go(frame)
        assert not judge.surface([skin]).overlap(judge.surface(walls))


def test_boots_that_overlap_come_apart_in_the_walk(figure):
    boots = []
    for side in "LR":
        x = figure.pose.bones[f"foot.{side}"].head.x
        boot = scenes.box("Boot", (x - abs(x) - 0.02, -0.24, 0), (x + abs(x) + 0.02, 0.1, 0.13))
        boots.append(skinned(boot, figure, **{f"foot_{side}": 1}))
    take = api.walk(figure, GOAL)
    assert_arrives(figure, take)
    for frame in range(take.frame_end // 2, take.frame_end, 2):
        judge.go(frame)
        assert not judge.surface(boots[:1]).overlap(judge.surface(boots[1:]))


@pytest.mark.parametrize(("inner", "outer"), [(0.12, 1.88), (0.15, 0.9)], ids=["all round", "on the inside"])
def test_the_gait_widens_for_anklets_that_catch_each_other(figure, inner, outer):
    anklets = []
    for side in "LR":
        x, y, z = figure.pose.bones[f"foot.{side}"].head
        low, high = sorted([inner * x, outer * x])
        anklet = scenes.box("Anklet", (low, y - 0.03, z + 0.01), (high, y + 0.03, z + 0.1))
        anklets.append(skinned(anklet, figure, **{f"shin_{side}": 1}))
    take = api.walk(figure, GOAL)
    assert_arrives(figure, take)
    for frame in judge.frames(take)[::2]:
        judge.go(frame)
        assert not judge.surface(anklets[:1]).overlap(judge.surface(anklets[1:]))


def test_spurs_on_the_shins_stay_out_of_the_floor(figure):
    for side in "LR":
        x, y, _ = figure.pose.bones[f"foot.{side}"].head
        spur = scenes.box("Spur", (x - 0.02, y + 0.01, 0), (x + 0.02, y + 0.07, 0.06))
        skinned(spur, figure, **{f"shin_{side}": 1})
    take = api.walk(figure, GOAL)
    assert_arrives(figure, take)
    assert lowest(figure, take) > -0.006


def test_a_long_blade_is_carried_clear_of_the_floor_and_the_legs(figure):
    skin = judge.skins(figure)[0]
    wrist, knuckle = (np.array(figure.pose.bones[bone].head) for bone in ("hand.R", "middle_1.R"))
    along = (knuckle - wrist) / np.linalg.norm(knuckle - wrist)
    axes = np.array([np.cross((0, 1, 0), along), (0, 1, 0), along])
    corners = [wrist + np.where(pick, (0.01, 0.03, 1.25), (-0.01, -0.03, 0.25)) @ axes for pick in np.ndindex(2, 2, 2)]
    blade = skinned(scenes.mesh("Blade", corners, scenes.QUADS), figure, hand_R=1)
    take = api.walk(figure, GOAL)
    assert_arrives(figure, take)
    for frame in judge.frames(take)[::3]:
        judge.go(frame)
        assert judge.vertices_of([blade])[:, 2].min() > 0.03
        assert not judge.surface([blade]).overlap(judge.surface([skin]))


@pytest.mark.parametrize(
    "factors",
    [
        {"thigh": (1, 1, 0.2), "shin": (1, 1, 0.2), "foot": (3, 1.5, 1)},
        {"foot": (1, 3, 1)},
    ],
    ids=["broad feet, and hands that hang to the floor", "feet longer than the shoulders are wide"],
)
def test_a_cartoon_walks_without_touching_the_floor(figure, factors):
    reshape(figure, **factors)
    take = api.walk(figure, (0, -1, 0))
    assert np.linalg.norm(judge.stance(figure, take.frame_end)[0][:2] - (0, -1)) < 0.05
    assert lowest(figure, take) > -0.005


def test_a_figure_of_two_centimetres_steps_at_a_pace_that_the_keys_can_show(figure):
    figure.scale = (0.01,) * 3
    scenes.update()
    take = api.walk(figure, (0, -0.02, 0))
    assert np.diff([step.frame for step in take.steps]).min() >= 8
    assert judge.joints(figure, [take.frame_end])["hips"][0, 1] == pytest.approx(-0.02, abs=0.002)


def test_a_long_beak_is_turned_away_from_the_wall_at_the_goal(figure):
    beak = skinned(scenes.box("Beak", (-0.05, -0.9, 1.62), (0.05, -0.1, 1.68)), figure, head=1)
    wall = scenes.box("Wall", (-3, -2.1, 0), (3, -2, 2.5))
    take = api.walk(figure, (0, -1.5, 0))
    for frame in judge.frames(take)[::2]:
        judge.go(frame)
        assert not judge.surface([beak]).overlap(judge.surface([wall]))


def test_legs_that_catch_each_other_are_set_wider_and_slower_before_they_may_brush(figure):
    progress = Progress()
    scene = capture(figure, selection_for(figure, None, ()), 0).planning_scene(progress)
    starts = [prepare_walk(scene, Style(), 0, True, progress)]
    caught = Collision(1.0, scene.body.skeleton.index["shin.L"], "left shin", None, 0.01, np.zeros(3))
    while following := adapted(starts[-1], [caught], True, progress):
        starts.append(following)
    measures = [start.walker.measures for start in starts]
    assert np.sign(np.diff([each.foot_spacing for each in measures])).tolist() == [1, 1, 0, 0, 0]
    assert np.sign(np.diff([each.step_scale for each in measures])).tolist() == [0, 0, -1, -1, 0]
    assert [start.space.allowed_contacts.pair_gaps.max() < 0 for start in starts] == [False] * 5 + [True]


def test_a_mark_decides_whether_a_part_is_held_against_the_scene(figure):
    pack = backpack(figure)
    scenes.box("Shelf", (-1, 0.55, 0), (1, 1, 2))
    assert judge.refusal(api.walk, figure, GOAL).status == "start_blocked"
    api.mark_body_part(figure, pack)
    assert_arrives(figure, api.walk(figure, GOAL))


@pytest.mark.blender_data
def test_meshes_bones_and_vertex_groups_are_marked_and_saved(figure, tmp_path):
    obj = tail(figure)
    found = api.soft_share(figure)
    bpy.ops.waypose.mark_body_part(character=figure.name, part="extra1", kind="rigid")
    assert api.soft_share(figure) == 0  # the bone under it too
    api.mark_body_part(figure, "extra1", "auto")
    obj.waypose.body_part = "rigid"
    assert api.soft_share(figure) == 0
    obj.vertex_groups.new(name="Fluff").add(range(8), 1, "REPLACE")
    api.mark_body_part(figure, "Fluff", "soft")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "marked.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "marked.blend"))
    assert api.soft_share("Mannequin") == pytest.approx(found)
    bpy.ops.waypose.reset_body_parts(character="Mannequin")
    assert bpy.data.objects["Thing"].waypose.body_part == "auto"
    assert not bpy.data.objects["Mannequin"].waypose.body_parts


def test_a_body_that_is_all_marked_soft_walks_as_one_of_ordinary_build(figure):
    api.mark_body_part(figure, judge.skins(figure)[0])
    assert_arrives(figure, api.walk(figure, GOAL))


def test_a_mark_outdates_the_steps(figure):
    pack = backpack(figure)
    api.add_step(figure, "wait", seconds=0.3)
    api.plan_shot()
    before = api.shot().steps[0].state
    api.mark_body_part(figure, pack)
    assert api.shot().steps[0].state != before
    api.mark_body_part(figure, pack, "auto")
    assert api.shot().steps[0].state == before


def test_bad_marks_are_refused(figure):
    crate = scenes.box("Crate", (2, 2, 0), (3, 3, 1))
    assert "'Wing'" in str(judge.refusal(api.mark_body_part, figure, "Wing"))
    assert "moves with" in str(judge.refusal(api.mark_body_part, figure, crate))
    assert "'rigid'" in str(judge.refusal(api.mark_body_part, figure, "head", "floppy"))
    figure.waypose.body_parts = "[1]"
    assert "Reset Body Parts" in str(judge.refusal(api.soft_share, figure))
    api.reset_body_parts(figure)
    assert api.soft_share(figure) == 0
