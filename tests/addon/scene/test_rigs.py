"""Any humanoid, unaided; and control rigs."""

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
from judge import assert_sound, refusal
from mathutils import Matrix
from scenes import OPEN, SHELF

from waypose import api
from waypose.planners.body.roles import ROLES

TARGET = (-0.35, -0.7, 0.95)  # far and low enough for the whole body to help


def motion(armature, names=None):
    take = api.reach(armature, TARGET, hand="R", arrive=40)
    return judge.matrices(armature, judge.frames(take)[::3], names)[..., :3, 3]


@pytest.fixture(scope="module")
def reference():
    scenes.new_file()
    scenes.floor()
    return motion(scenes.character(), list(ROLES))


@pytest.mark.parametrize("convention", rigs.CONVENTIONS)
def test_every_convention_makes_the_same_motion(reference, figure, convention):
    names = rigs.convert(figure, convention)
    assert api.bone_map(figure) == {role: names[role] for role in ROLES}
    assert np.abs(motion(figure) - reference).max() < 0.01  # the shapes are fitted anew to rounded vertices


@pytest.mark.parametrize("convention", ["bvh", *rigs.STRUCTURES])
@pytest.mark.parametrize("skinned", [True, False])
def test_structure_alone_finds_the_limbs(figure, convention, skinned):
    names = rigs.convert(figure, convention, named=False)
    if not skinned:
        bpy.data.objects.remove(judge.skins(figure)[0])
    found = api.bone_map(figure)
    assert all(found[role] == names[role] for role in ROLES[1:])


@pytest.mark.parametrize(
    "missing",
    [
        ("neck",),
        ("shoulder",),
        ("index", "middle", "ring", "little", "thumb"),
        ("little", "toe"),
        ("spine", "ribs", "chest"),
    ],
)
def test_parts_may_be_missing(figure, missing):
    rigs.remove(figure, *missing)
    assert_sound(figure, [api.reach(figure, OPEN, hand="R")], target=OPEN)


def test_a_rig_without_a_skin_gets_an_ordinary_body(figure):
    bpy.data.objects.remove(judge.skins(figure)[0])
    scenes.bookcase()
    take = api.reach(figure, SHELF, hand="R")
    assert_sound(figure, [take])
    judge.go(take.frame_end)
    assert (figure.pose.bones["index_3.R"].tail - Matrix.Translation(SHELF).translation).length < 0.015


@pytest.mark.parametrize("scale", [(0.55,) * 3, (3.0,) * 3, (1.3, 1.1, 0.8), (-1, 1, 1)])
def test_any_size_under_a_turned_parent(figure, scale):
    furniture, holder = scenes.bookcase(), scenes.add("Holder", location=(2, -3, 0))
    for obj in (figure, *furniture):
        obj.parent = holder
    holder.scale, holder.rotation_euler.z = scale, 2.1
    scenes.update()
    target = holder.matrix_world @ Matrix.Translation(SHELF).translation
    take = api.reach(figure, target, hand="R")
    assert judge.depth(figure, judge.frames(take), furniture, step=2) < 0.004 * max(np.abs(scale))
    judge.go(take.frame_end)
    assert judge.gap(figure, target) < 0.003 * max(np.abs(scale))
    assert (take.frame_end - 1) / 30 == pytest.approx(1.15 * np.abs(scale).mean() ** 0.5, rel=0.2)


def test_a_stout_body_lets_its_arms_hang(figure):
    for vertex in judge.skins(figure)[0].data.vertices:
        if abs(vertex.co.x) < 0.175 and 1.1 < vertex.co.z < 1.45:
            vertex.co.x *= 1.35
    places = judge.joints(figure, [api.relax(figure).frame_end])
    arm = (places["hand.L"] - places["upper_arm.L"])[0]
    assert arm[0] < 0.25 * -arm[2]


def test_gear_on_a_bone_is_part_of_the_body(figure):
    pack = scenes.box("Pack", (-0.15, 0.12, 1.0), (0.15, 0.4, 1.45))
    place = pack.matrix_world.copy()
    pack.parent, pack.parent_type, pack.parent_bone = figure, "BONE", "chest"
    pack.matrix_world = place
    assert api.capture(figure).obstacles == ("Floor",)
    scenes.box("Wall", (-1, 0.33, 0), (1, 0.5, 2))
    assert refusal(api.reach, figure, OPEN).status == "start_blocked"


def test_a_changed_skin_is_fitted_again(figure):
    def widest():
        shapes = api.capture(figure).space.body.shapes
        return np.ptp(shapes.probe_points[:, 1])

    before = widest()
    judge.skins(figure)[0].modifiers.new("Coat", "DISPLACE").strength = 0.04
    assert widest() == pytest.approx(before + 0.04, abs=0.01)


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        (("shin", "foot", "toe"), "legs"),
        (("forearm", "hand", "index", "middle", "ring", "little", "thumb"), "arms"),
        (("head", "neck"), "head"),
    ],
)
def test_what_is_no_humanoid_is_refused_by_its_missing_part(figure, missing, words):
    rigs.remove(figure, *missing)
    error = refusal(api.reach, figure, OPEN)
    assert error.status == "unsupported_rig" and words in str(error) and "Mannequin" in str(error)


def test_an_armature_without_bones_is_refused(blender):
    assert refusal(api.bone_map, scenes.add("Empty", bpy.data.armatures.new("Empty"))).status == "unsupported_rig"


def test_the_bone_map_can_be_corrected_and_is_saved(figure, tmp_path):
    figure.waypose.bones.head = "neck"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    stored = bpy.data.objects["Mannequin"].waypose.bones
    assert api.bone_map("Mannequin")["head"] == "neck"
    stored.hand_l = "Paw"
    assert "'Paw'" in str(refusal(api.bone_map, "Mannequin"))
    stored.hand_l = "foot.L"
    assert "left hand" in str(refusal(api.bone_map, "Mannequin"))


def test_bones_that_do_not_inherit_plainly(figure):
    for name in ("head", "upper_arm.R", "foot.L"):
        figure.data.bones[name].use_inherit_rotation = False
    figure.data.bones["hips"].use_local_location, figure.data.bones["forearm.R"].inherit_scale = False, "NONE"
    assert_sound(figure, [api.reach(figure, TARGET, hand="R")], target=TARGET)


def test_a_driver_that_defeats_the_keys_is_named(figure):
    for curve in figure.pose.bones["head"].driver_add("rotation_quaternion"):
        curve.driver.expression = "1" if curve.array_index == 0 else "0"
    assert "driver on 'head'" in str(refusal(api.reach, figure, OPEN, hand="R"))


def test_named_controls_are_keyed_in_place_of_constrained_bones(figure):
    with rigs.editing(figure) as bones:
        for name in ("foot.L", "foot.R", "head"):
            rigs.insert(bones, f"{name} control", "", bones[name].head)
            bones[f"{name} control"].tail, bones[f"{name} control"].use_deform = bones[name].tail, False
            bones[f"{name} control"].roll = bones[name].roll
    for name in ("foot.L", "foot.R", "head"):
        follow = figure.pose.bones[name].constraints.new("COPY_ROTATION")
        follow.target, follow.subtarget = figure, f"{name} control"
    figure.waypose.controls.head = "head control"
    take = api.reach(figure, TARGET, hand="R")
    assert_sound(figure, [take], target=TARGET)
    groups = {curve.group.name for curve in judge.curves(take.action)}
    assert "head control" in groups and "head" not in groups


@pytest.fixture(scope="module")
def rigify_file(tmp_path_factory):
    scenes.new_file()
    scenes.rigify(), scenes.floor()
    path = str(tmp_path_factory.mktemp("rigify") / "rig.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path)
    return path


@pytest.mark.parametrize(
    ("ik_fk", "pole", "handle"),
    [(0.0, False, "hand_ik.R"), (0.0, True, "upper_arm_ik_target.R"), (1.0, False, "forearm_fk.R")],
)
def test_rigify_is_keyed_on_the_controls_in_use(rigify_file, ik_fk, pole, handle):
    bpy.ops.wm.open_mainfile(filepath=rigify_file)
    rig = bpy.data.objects["rig"]
    for bone in rig.pose.bones:
        if "IK_FK" in bone:
            bone["IK_FK"], bone["pole_vector"] = ik_fk, pole
    rig.update_tag()
    takes = [api.reach(rig, TARGET, hand="R"), api.reach(rig, (-0.3, -0.5, 1.6), hand="R")]
    assert_sound(rig, takes)
    groups = {curve.group.name for curve in judge.curves(takes[0].action)}
    assert handle in groups and not [name for name in groups if name.startswith(("DEF", "ORG", "MCH"))]
    assert ("hand_fk.R" in groups) == (ik_fk == 1)
    wrist = judge.matrices(rig, [takes[1].frame_end], ["DEF-hand.R"])[0, 0, :3, 3]
    assert np.linalg.norm(wrist - (-0.3, -0.5, 1.6)) < 0.22


def test_rigify_plays_a_new_motion_only_once(rigify_file):
    bpy.ops.wm.open_mainfile(filepath=rigify_file)
    played = []
    bpy.app.handlers.frame_change_post.append(lambda scene, _: played.append(scene.frame_current))
    try:
        take = api.walk("rig", (0.5, -1.5, 0))
    finally:
        bpy.app.handlers.frame_change_post.pop()
    assert played.count((take.frame_start + take.frame_end) // 2) == 1


def test_an_animated_rigify_rig_keeps_its_earlier_and_later_keys(rigify_file):
    bpy.ops.wm.open_mainfile(filepath=rigify_file)
    rig = bpy.data.objects["rig"]
    torso, chest = rig.pose.bones["torso"], rig.pose.bones["chest"]
    for frame, amount in ((1, 0), (40, 1), (200, 0)):
        torso.location, chest.rotation_quaternion = (0.02 * amount, 0, -0.04), (1, 0.05 * amount, 0, 0.08 * amount)
        torso.keyframe_insert("location", frame=frame), chest.keyframe_insert("rotation_quaternion", frame=frame)
    before = judge.matrices(rig, [1, 10, 20, 150, 200])
    assert_sound(rig, [api.reach(rig, (-0.3, -0.6, 0.6), hand="R", frame=20)])
    np.testing.assert_allclose(judge.matrices(rig, [1, 10, 20, 150, 200]), before, atol=1e-3)


def test_a_face_rig_is_not_taken_for_the_head(figure):
    bpy.data.objects.remove(judge.skins(figure)[0])
    with rigs.editing(figure) as bones:
        rigs.insert(bones, "root of the face", "head", bones["head"].head)
        for x in (-0.03, 0.03):
            rigs.insert(bones, "eye", "root of the face", (x, -0.08, 1.67))
    names = rigs.convert(figure, "bvh", named=False)
    assert api.bone_map(figure)["head"] == names["head"]


def test_a_linked_rig_needs_an_override_and_then_works(figure, tmp_path):
    library = bpy.data.collections.new("Character")
    for obj in (figure, *judge.skins(figure)):
        library.objects.link(obj)
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {library})
    scenes.new_file()
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.collections = ["Character"]
    context = bpy.context
    context.scene.collection.children.link(wanted.collections[0])
    assert "override" in str(refusal(api.reach, "Mannequin", OPEN))
    context.scene.collection.children.unlink(wanted.collections[0])
    local = wanted.collections[0].override_hierarchy_create(context.scene, context.view_layer, do_fully_editable=True)
    local.objects["Mannequin"].waypose.limits.elbow = (0.1, 2.0)
    end = api.reach("Mannequin", OPEN).frame_end
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    judge.go(end)
    rig = bpy.context.scene.objects["Mannequin"]
    assert judge.gap(rig, OPEN) < 0.005 and rig.waypose.limits.elbow[1] == 2.0


def test_a_tweak_does_not_keep_the_skin_off_the_planned_elbow(rigify_file):
    bpy.ops.wm.open_mainfile(filepath=rigify_file)
    rig = bpy.data.objects["rig"]
    rig.pose.bones["forearm_tweak.R"].location.x = 0.17
    rig.pose.bones["forearm_tweak.R"].keyframe_insert("location", frame=1)
    take = api.reach(rig, OPEN, hand="R")
    elbows = judge.matrices(rig, [1, take.frame_start + 12, take.frame_end], ["DEF-forearm.R", "ORG-forearm.R"])
    apart = np.linalg.norm(np.diff(elbows[..., :3, 3], axis=1), axis=-1).ravel()
    np.testing.assert_allclose(apart, [0.17, 0, 0], atol=0.005)


def test_rigify_walks_on_its_controls_from_arms_that_its_ik_has_turned(rigify_file):
    bpy.ops.wm.open_mainfile(filepath=rigify_file)
    rig = bpy.data.objects["rig"]
    for side, sign in (("L", 1), ("R", -1)):
        hand = rig.pose.bones[f"hand_ik.{side}"]
        hand.matrix = Matrix.Translation((-0.33 * sign, 0, -0.24)) @ hand.bone.matrix_local
        hand.keyframe_insert("location", frame=1)
    take = api.walk(rig, (0, -1, 0))
    assert not [curve for curve in judge.curves(take.action) if "constraints" in curve.data_path]
