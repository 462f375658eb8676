"""Reading clips of every kind, and playing one on a character."""

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
import studio
from mathutils import Matrix

from waypose import api
from waypose.cli import exports

pytestmark = pytest.mark.usefixtures("takes")
MIDDLE = range(50, 111)  # frames of "Ahead" in full stride


@pytest.fixture
def actor(takes, figure):
    return studio.performer(*takes("Ahead"))


def manner(armature, take):
    """Its pace, how far its knee swings and how its elbow is bent, late in a take."""
    places = judge.joints(armature, range(take.frame_end - 36, take.frame_end - 2))
    pace = (places["hips"][-1] - places["hips"][0]) / 33 * bpy.context.scene.render.fps
    knee, elbow = (
        studio.bend(places, *names)
        for names in (("thigh.L", "shin.L", "foot.L"), ("upper_arm.L", "forearm.L", "hand.L"))
    )
    return pace, knee.max(), np.median(elbow)


def assert_plays_as(figure, clip, original, **options):
    take = api.play_clip(figure, clip, **options)
    (pace, knee, elbow), (true_pace, true_knee, true_elbow) = manner(figure, take), original
    assert pace == pytest.approx(true_pace, abs=0.13)
    assert (knee, elbow) == pytest.approx((true_knee, true_elbow), abs=6)
    return take


@pytest.fixture
def stride(actor):
    """The actor with only the middle of its take, the poses of that, and its manner."""
    original = manner(actor, api.Take(MIDDLE[0], MIDDLE[-1], None, {}))
    poses = studio.poses_of(actor, MIDDLE)
    return studio.keyed(actor, poses), poses, original


@pytest.mark.blender_data
def test_a_clip_starts_where_the_character_stands_and_keeps_its_feet_planted(figure, actor):
    figure.location, figure.rotation_euler.z = (-3, 2, 0), np.pi / 2
    scenes.update()
    keys = judge.keys(actor.animation_data.action)
    take = api.play_clip(figure, actor)
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]])
    assert judge.stance(figure, take.frame_start)[0][:2] == pytest.approx((-3, 2), abs=0.03)
    assert judge.stance(figure, take.frame_end)[0][:2] == pytest.approx((4, 2), abs=0.3)
    assert studio.elbow(figure, MIDDLE) == pytest.approx(studio.elbow(actor, MIDDLE), abs=3)
    assert take.clips == (api.Played("Actor", take.frame_start, take.frame_end),) and not take.unresolved
    assert 9 < len(take.steps) < 15 and judge.keys(actor.animation_data.action) == keys


def test_steps_scale_with_the_legs_and_a_mirror_swaps_the_turn(takes, figure):
    figure.scale = (0.6,) * 3
    scenes.update()
    take = api.play_clip(figure, *takes("Left"), mirror=True)
    assert judge.stance(figure, take.frame_end)[0][:2] == pytest.approx((-3.3, -2.5), abs=0.3)


@pytest.mark.parametrize("axis, scale", [("X", 100), ("Y", 0.05)])
def test_other_units_and_up_axes(figure, stride, axis, scale):
    actor, _, original = stride
    rigs.convert(actor, "metarig", named=False)
    actor.matrix_world = Matrix.Rotation(np.pi / 2, 4, axis) @ Matrix.Scale(scale, 4)
    assert_plays_as(figure, actor, original)


def test_a_clip_on_bones_without_parents(figure, stride):
    _, poses, original = stride
    actor = scenes.character()  # with its skin, which shows the body
    actor.location.x, names = 9, actor.pose.bones.keys()
    with rigs.editing(actor) as bones:
        for bone in bones:
            bone.use_connect, bone.parent = False, None
    order = [names.index(bone.name) for bone in actor.pose.bones]
    assert_plays_as(figure, studio.keyed(actor, poses[:, order]), original)


def test_an_added_t_pose_is_left_out(figure, stride):
    actor, poses, original = stride
    rest = np.array([bone.matrix_local for bone in actor.data.bones])
    take = assert_plays_as(figure, studio.keyed(actor, np.vstack([rest[None], poses])), original)
    assert judge.jolt(figure, judge.frames(take))[0] < 85


def test_a_rest_pose_that_is_no_pose_and_bones_of_no_length(figure, stride):
    actor, poses, original = stride
    names = actor.pose.bones.keys()
    with rigs.editing(actor) as bones:
        offsets = {b.name: (b.head - b.parent.head).length for b in bones if b.parent}
        for bone in bones:
            bone.use_connect = False
        for bone in map(bones.get, names):  # every bone points up, as in some studios' files
            bone.head = (0, 0, bone.parent.head.z + offsets[bone.name]) if bone.parent else (0, 0, 0)
            bone.tail, bone.roll = (0, 0, bone.head.z + (1e-4 if "spine" in bone.name else 0.1)), 0
    assert actor.pose.bones.keys() == names
    assert_plays_as(figure, studio.keyed(actor, poses), original)


def test_a_cycle_in_place_travels(figure, stride):
    actor, poses, original = stride
    poses[:, :, :3, 3] -= np.outer(np.arange(len(poses)) / 30, original[0])[:, None]
    assert "runs in place" in " ".join(assert_plays_as(figure, studio.keyed(actor, poses), original).messages)


def test_a_capture_with_four_times_the_frames_is_not_played_in_slow_motion(figure, actor):
    original = manner(actor, api.Take(MIDDLE[0], MIDDLE[-1], None, {}))
    studio.keyed(actor, studio.poses_of(actor, np.arange(MIDDLE[0], MIDDLE[-1], 0.25)))
    assert "120 frames a second" in " ".join(assert_plays_as(figure, actor, original).messages)
    api.clear(figure)
    judge.go(1)
    assert api.play_clip(figure, api.Clip(actor, rate=30)).frame_end > 230


@pytest.mark.blender_data
@pytest.mark.parametrize("ending", ["bvh", "fbx", "glb"])
def test_a_file_plays_at_any_rate_and_leaves_nothing_behind(figure, stride, tmp_path, ending):
    actor, _, original = stride
    scene, path = bpy.context.scene, tmp_path / f"Stride.{ending}"
    scene.frame_end = len(MIDDLE)
    bpy.data.batch_remove([figure, *judge.skins(figure)])
    exports.write(path, actor.name)
    scenes.new_file()
    figure, bpy.context.scene.render.fps = scenes.character(), 24
    before = bpy.data.objects.keys(), bpy.data.armatures.keys()
    take = api.play_clip(figure, path.rename(path.with_suffix(path.suffix.upper())))
    assert manner(figure, take)[0] == pytest.approx(original[0], abs=0.15)
    assert (bpy.data.objects.keys(), bpy.data.armatures.keys()) == before and len(bpy.data.actions) == 1
    assert bpy.context.scene.render.fps == 24


def test_arms_are_kept_out_of_a_stouter_body(takes, figure):
    (skin,), trunk = judge.skins(figure), ("hips", "spine", "ribs", "thigh.L", "thigh.R")
    groups = {skin.vertex_groups[name].index for name in trunk}
    for vertex in skin.data.vertices:
        vertex.co.x *= 1 + 0.4 * sum(group.weight for group in vertex.groups if group.group in groups)
    (action,) = takes("Ahead")
    figure.animation_data_create().action = action
    assert "self_penetration" in {finding.kind for finding in api.check(figure, 50, 90)}
    figure.animation_data_clear()
    for bone in figure.pose.bones:
        bone.matrix_basis = Matrix()
    judge.go(1)
    take = api.play_clip(figure, action)
    assert not [found for found in api.check(figure, 50, take.frame_end) if found.kind == "self_penetration"]


@pytest.mark.parametrize(("edge", "warnings"), [(-1.5, 1), (-20, 0), (None, 0)])
def test_a_step_off_an_edge_is_told(figure, stride, edge, warnings):
    bpy.data.objects.remove(bpy.data.objects["Floor"])
    if edge:
        scenes.box("Landing", (-1, edge, -0.1), (1, 1, 0))
    take = api.play_clip(figure, stride[0])
    frames = [int(text.split()[2]) for text in take.messages if "no ground" in text]
    assert len(frames) == warnings
    for frame in frames:
        places = judge.joints(figure, [frame])
        assert edge - 0.9 < min(places["foot.L"][0, 1], places["foot.R"][0, 1]) < edge


def test_what_it_runs_into_is_listed_and_a_walk_goes_on_from_its_last_stride(figure, stride):
    wall = scenes.box("Wall", (-1, -1.6, 0), (1, -1.5, 2))
    take = api.play_clip(figure, stride[0])
    assert {finding.obstacle for finding in take.unresolved} == {"Wall"} and "Wall" in take.messages[-1]
    bpy.data.objects.remove(wall)
    after = api.walk(figure, (0, -6, 0))
    assert judge.jolt(figure, range(take.frame_end - 5, take.frame_end + 15))[0] < 85
    assert after.frame_start == take.frame_end


def test_a_clip_that_cannot_be_used_is_named_with_the_reason(figure, tmp_path):
    (tmp_path / "Torn.bvh").write_text("HIERARCHY\nROOT Hips\n{")
    still = scenes.add("Still", figure.data)
    ball = scenes.add("Ball")
    scenes.key_line(ball, {1: (0, 0, 5), 30: (1, 0, 5)})
    for clip, words in [
        (tmp_path / "Torn.bvh", "'Torn' cannot be read"),
        (tmp_path / "Gone.fbx", "was not found"),
        ("notes.txt", "ends with .bvh"),
        (still, "'Still' has no animation"),
        (ball, "'Ball' is no armature"),
        (ball.animation_data.action, "moves the bones of no armature"),
        (7, "an animated armature, an action or a file"),
    ]:
        refusal = judge.refusal(api.play_clip, figure, clip)
        assert refusal.status == "bad_input" and words in str(refusal)
