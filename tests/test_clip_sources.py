"""Reading a clip leaves the user's file alone, and whatever changes a clip is noticed."""

import bpy
import judge
import numpy as np
import pytest
import scenes
import studio

from waypose import api
from waypose.addon.clips import choice, reading
from waypose.addon.clips.stamps import stamp

pytestmark = pytest.mark.blender_data


def nodding(name, frames, actor=None):
    """A bare armature with an action of so many frames."""
    if actor is None:
        actor = scenes.character()
        bpy.data.batch_remove(judge.skins(actor))
    rest = np.array([bone.matrix_local for bone in actor.data.bones])
    poses = np.tile(rest, (frames, 1, 1, 1))
    poses[..., 1, 3] += np.linspace(0, 0.1, frames)[:, None]
    studio.keyed(actor, poses).animation_data.action.name = name
    return actor


@pytest.fixture
def actor(blender):
    return nodding("Nod", 31)


def seconds(clip):
    found = reading.recordings(choice.one(clip), None)
    return {name: round((len(one.poses) - 1) * one.interval, 1) for name, one in found.items()}


def test_a_short_clip_keeps_the_playhead_and_unkeyed_edits(figure):
    pose, ball = nodding("Pose", 2), scenes.add("Ball")
    scenes.key_line(ball, {1: (0, 0, 5), 60: (1, 0, 5)})
    judge.go(40)
    ball.location = 9, 9, 9
    scenes.update()
    assert "only 2 frames" in str(judge.refusal(api.play_clip, figure, pose))


def test_an_action_is_read_while_a_strip_is_being_edited(actor):
    animation, action = actor.animation_data, actor.animation_data.action
    animation.action, track = None, animation.nla_tracks.new()
    track.strips.new("Nod", 1, action).select = track.select = True
    animation.nla_tracks.active, animation.use_tweak_mode = track, True
    assert seconds(api.Clip(actor, action=action)) == {"Nod": 1} and animation.use_tweak_mode


def moving(name):
    scenes.key_line(obj := scenes.add(name), {1: (0, 0, 0), 30: (0, 0, 1)})
    return obj


CHANGES = {
    "rest position": lambda actor: setattr(actor.data, "pose_position", "REST"),
    "rotation mode": lambda actor: setattr(actor.pose.bones["spine"], "rotation_mode", "XYZ"),
    "parent": lambda actor: setattr(actor, "parent", moving("Lift")),
    "constraint": lambda actor: setattr(actor.pose.bones["head"].constraints.new("TRACK_TO"), "target", moving("Fly")),
    "interpolation": lambda actor: setattr(
        judge.curves(actor.animation_data.action)[1].keyframe_points[3], "interpolation", "CONSTANT"
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_changes_the_motion_changes_the_stamp(actor, change):
    clips = [choice.one(source) for source in (actor, actor.animation_data.action)]
    before = [stamp(clip, actor) for clip in clips]
    judge.go(9)
    assert [stamp(clip, actor) for clip in clips] == before
    CHANGES[change](actor)
    assert all(stamp(clip, actor) != old for clip, old in zip(clips, before, strict=True))


def test_a_gltf_is_read_alike_in_any_scene_and_leaves_it_alone(actor, tmp_path):
    first = actor.animation_data.action
    nodding("Nod.001", 61, actor).animation_data.nla_tracks.new().strips.new("Nod", 1, first)
    bpy.context.scene["shot"], path = "library", tmp_path / "Takes.gltf"
    bpy.ops.export_scene.gltf(filepath=str(path), export_format="GLTF_SEPARATE", export_extras=True)
    scenes.new_file()
    scene, posed = bpy.context.scene, [nodding("Nod", 5), nodding("Other", 5)]
    scene["shot"], scene.render.fps, bpy.context.view_layer.objects.active = "mine", 60, posed[0]
    for obj in posed:
        obj.select_set(True)
    bpy.ops.object.mode_set(mode="POSE")
    posed[1].select_set(False)
    assert seconds(path) == {"Takes: Nod": 1, "Takes: Nod.001": 2}
    assert seconds(api.Clip(path, action="Nod", rate=15)) == {"Takes": 2}
    assert (scene["shot"], scene.render.fps, bpy.data.actions.keys()) == ("mine", 60, ["Nod", "Other"])
    assert [(obj.mode, obj.select_get()) for obj in posed] == [("POSE", True), ("POSE", False)]
    before = stamp(choice.one(path), None)
    path.with_suffix(".bin").unlink()
    assert stamp(choice.one(path), None) != before


def test_the_list_keeps_its_names_apart_and_its_options_usable(actor):
    api.add_clip(api.Clip(actor, "calm", mirror=False, rate=60, name="One"))
    api.add_clip(actor.animation_data.action)
    api.add_clip(actor)
    second = bpy.context.scene.waypose.clips[1]
    second.name, second.rate = "One", 2
    assert [(clip.name, clip.tags, clip.mirror, clip.rate) for clip in api.listed_clips()] == [
        ("One", ("calm",), False, 60),
        ("One 2", (), True, 5),
    ]
    assert api.add_clip(api.Clip(nodding("Other", 5), name="One")) == "One 3"
