"""The constraints that we compute ourselves agree with Blender, and a rig plays the same alone as in its scene."""

import bpy
import control_rigs
import numpy as np
import pytest
import rigs
import scenes
from control_rigs import constrain

from waypose.addon.animation import constraints
from waypose.addon.scene import isolation, playback

LOCAL = {"owner_space": "LOCAL", "target_space": "LOCAL"}
KINDS = [
    ("COPY_TRANSFORMS", {}),
    ("COPY_TRANSFORMS", LOCAL),
    ("COPY_TRANSFORMS", LOCAL | {"mix_mode": "BEFORE_FULL"}),
    ("COPY_ROTATION", {}),
    ("COPY_ROTATION", LOCAL | {"mix_mode": "AFTER"}),
    ("COPY_LOCATION", {"head_tail": 0.7}),
    ("COPY_LOCATION", LOCAL | {"use_offset": True}),
    ("DAMPED_TRACK", {"track_axis": "TRACK_NEGATIVE_Z"}),
    ("STRETCH_TO", {"rest_length": 0.5, "volume": "NO_VOLUME"}),
]


def pose_at_random(armature, rng):
    for bone in armature.pose.bones:
        bone.location, bone.rotation_quaternion = rng.normal(0, 0.02, 3), (1, *rng.normal(0, 0.2, 3))


def assert_agrees(armature, name):
    scenes.update()
    bone = armature.pose.bones[name]
    assert all(constraints.is_known(constraint, armature) for constraint in constraints.acting(bone))
    ours = constraints.constrained(bone, armature, lambda other: np.array(other.matrix)[None])
    np.testing.assert_allclose(ours[0], bone.matrix, atol=2e-3)


def test_each_known_constraint_is_computed_as_blender_does(figure):
    rng, bone = np.random.default_rng(0), figure.pose.bones["forearm.L"]
    for kind, settings in KINDS:
        constraint = constrain(figure, bone.name, kind, "shin.R", **settings)
        for constraint.influence in (1, 0.4):
            pose_at_random(figure, rng)
            assert_agrees(figure, bone.name)
        bone.constraints.remove(constraint)
    carrying = bone.constraints.new("ARMATURE")
    for name, weight in (("head", 1), ("foot.R", 0.5)):
        link = carrying.targets.new()
        link.target, link.subtarget, link.weight = figure, name, weight
    assert_agrees(figure, bone.name)


def test_a_partial_copy_or_a_target_outside_the_rig_is_not_known(figure):
    assert not constraints.is_known(constrain(figure, "head", "COPY_ROTATION", "hips", use_y=False), figure)
    assert not constraints.is_known(constrain(figure, "head", "COPY_ROTATION", "", target=scenes.add("Aim")), figure)


@pytest.mark.parametrize("needs", [None, "the scene's frame", "its skin"])
def test_a_rig_in_a_heavy_scene_plays_as_it_does_there(figure, needs):
    control_rigs.with_ik(figure)
    rigs.sway(figure, last=20)
    scenes.bumpy_sheet("Flag", 50).modifiers.new("Wind", "WAVE")
    figure.hide_viewport = needs == "its skin"
    if needs == "the scene's frame":
        driver = figure.pose.bones["head"].driver_add("location", 0).driver
        driver.type, source = "SUM", driver.variables.new().targets[0]
        source.id_type, source.id, source.data_path = "SCENE", bpy.context.scene, "frame_current"
    frames = np.arange(1, 12, 1.5)
    one_by_one = np.concatenate([playback.world_poses(figure, frame[None])[1] for frame in frames])
    with isolation.player(figure, len(frames)) as player:
        np.testing.assert_array_equal(playback.play(figure, frames, player)[1], one_by_one)
    assert np.ptp(one_by_one, axis=0).max() > 0.01 and len(bpy.data.scenes) == 1
    bpy.context.scene.frame_set(50)
    playback.world_poses(figure, frames)
    assert (bpy.context.scene.frame_current == 50) == (needs is None)
