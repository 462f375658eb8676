"""Reading a clip leaves the user's file alone, and whatever changes a clip is noticed."""

from importlib import import_module

import bpy
import judge
import numpy as np
import pytest
import scenes
import studio

from waypose import api
from waypose.addon.clips import building, clip_list, reading
from waypose.addon.clips.controls import controls
from waypose.addon.clips.stamps import stamp
from waypose.cli import exports
from waypose.shots import formats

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
    found = reading.source_clips(clip_list.find_clip(clip), None)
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
    clips = [clip_list.find_clip(source) for source in (actor, actor.animation_data.action)]
    before = [stamp(clip, actor) for clip in clips]
    judge.go(9)
    assert [stamp(clip, actor) for clip in clips] == before
    CHANGES[change](actor)
    assert all(stamp(clip, actor) != old for clip, old in zip(clips, before, strict=True))


def noise(obj):
    return judge.curves(obj.animation_data.action)[1].modifiers.new("NOISE")


def tracking(actor, target=None):
    constraint = actor.pose.bones["head"].constraints.new("DAMPED_TRACK")
    constraint.target = target or moving("Fly")
    return constraint


def slider(actor):
    """A custom property that drives a constraint."""
    actor["follow"], driver = 1.0, tracking(actor).driver_add("influence").driver
    driver.type, (target,) = "SUM", driver.variables.new().targets
    target.id, target.data_path = actor, '["follow"]'
    return actor


def envelope(actor):
    return judge.curves(actor.animation_data.action)[1].modifiers.new("ENVELOPE").control_points.add(5)


# Each makes a control, and then comes the property to change and its new value.
CONTROLS = {
    "a modifier's setting": (noise, "strength", 0.2),
    "a muted modifier": (noise, "mute", True),
    "an envelope's point": (envelope, "max", 3),
    "a constraint's influence": (tracking, "influence", 0.5),
    "a constraint's axis": (tracking, "track_axis", "TRACK_X"),
    "a target's modifier": (lambda actor: noise(tracking(actor).target), "scale", 9),
    "a target's constraint": (
        lambda actor: tracking(actor).target.constraints.new("LIMIT_LOCATION"),
        "use_min_x",
        True,
    ),
    "a driver": (lambda actor: actor.pose.bones["head"].driver_add("location", 0).driver, "expression", "frame"),
    "a slider": (slider, '["follow"]', 0.5),
}


@pytest.mark.parametrize("name", CONTROLS)
def test_a_changed_control_is_noticed_and_the_playhead_is_not(actor, name):
    make, setting, value = CONTROLS[name]
    control, fading = make(actor), tracking(actor, moving("Moth"))
    for frame, fading.influence in ((1, 0), (30, 1)):
        fading.keyframe_insert("influence", frame=frame)
    clips = [clip_list.find_clip(source) for source in (actor, actor.animation_data.action)]
    before = [controls([clip], actor) for clip in clips]
    judge.go(9)
    fading.show_expanded, fading.target.name = False, "Renamed"
    assert [controls([clip], actor) for clip in clips] == before
    setattr(control, setting, value)
    assert all(controls([clip], actor) != old for clip, old in zip(clips, before, strict=True))


def test_the_easing_of_a_long_curve_is_noticed(blender):
    clip = clip_list.find_clip(actor := nodding("Long", 210))
    points = judge.curves(actor.animation_data.action)[1].keyframe_points
    points[-1].co.x += 30
    before, points[-2].interpolation = controls([clip], actor), "CONSTANT"
    assert controls([clip], actor) != before


def test_a_changed_strip_is_noticed(actor):
    animation, clip = actor.animation_data, clip_list.find_clip(actor)
    strip = animation.nla_tracks.new().strips.new("Nod", 1, animation.action)
    animation.action, strip.blend_in = None, 10
    seen = {controls([clip], actor)}
    judge.go(5)
    assert controls([clip], actor) in seen
    strip.scale = 2
    seen.add(controls([clip], actor))
    judge.curves(strip.action)[1].keyframe_points[3].co.y += 1
    assert len(seen | {controls([clip], actor)}) == 3


def test_a_changed_modifier_has_the_graph_built_again(takes, figure):
    (action,) = takes("Ahead")
    modifier = judge.curves(action)[-1].modifiers.new("NOISE")
    graphs = []
    for modifier.strength in (0.01, 0.01, 0.02):
        api.build_clips(figure, [action])
        graphs.append(list(building._built)[-1])
    assert graphs[0] == graphs[1] != graphs[2]


def test_a_changed_modifier_outdates_the_steps_that_play_the_clip(takes, figure):
    (action,) = takes("Ahead")
    modifier = judge.curves(action)[-1].modifiers.new("NOISE")
    modifier.strength = 0.01
    api.add_step(figure, "play_clip", action.name)
    api.plan_shot()
    states = []
    for modifier.strength in (0.01, 0.02, 0.01):
        states += [step.state for step in api.shot().steps]
    assert states == ["planned", "out_of_date", "planned"]


@pytest.mark.parametrize("ending", ["glb", "fbx"])
@pytest.mark.parametrize("is_on", [False, True])
def test_reading_a_file_leaves_the_preferences_alone(actor, tmp_path, ending, is_on):
    exports.write(path := tmp_path / f"Nod.{ending}", None)
    add_ons, preferences, name = (
        import_module("addon_utils"),
        bpy.context.preferences,
        formats.ADD_ONS[formats.KINDS[path.suffix]],
    )
    try:
        if not is_on:
            add_ons.disable(name, default_set=True)
        before, preferences.is_dirty = preferences.addons.keys(), False
        assert seconds(path)
        path.write_text("damaged")
        with pytest.raises(api.PlanError):
            seconds(path)
        assert (preferences.addons.keys(), add_ons.check(name), preferences.is_dirty) == (before, (is_on, is_on), False)
    finally:
        add_ons.enable(name, default_set=True)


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
    before = stamp(clip_list.find_clip(path), None)
    path.with_suffix(".bin").unlink()
    assert stamp(clip_list.find_clip(path), None) != before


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
