"""A bone that is connected and has no parent ignores its location, so the object must take it along."""

import bpy
import judge
import numpy as np
import pytest
import rigs

from waypose import api

GOAL = (0.4, -1, 0)
LOW = (-0.35, -0.6, 0.6)  # the pelvis must sink to get there


def pin(armature, names):
    """Start both thighs at the head of the hips, and leave some bones connected without a parent."""
    with rigs.editing(armature) as bones:
        bones["thigh.L"].head = bones["thigh.R"].head = bones["hips"].head
        for name in names:
            bones[name].parent = None
            bones[name].use_connect = True
    assert all(armature.data.bones[name].use_connect for name in names)


@pytest.mark.parametrize("names", [("thigh.L", "thigh.R"), ("hips",)])
def test_the_object_carries_them_in_a_walk(figure, names):
    pin(figure, names)
    judge.assert_walks(figure, api.walk(figure, GOAL), [bpy.data.objects["Floor"]], goal=GOAL)


def test_the_object_sinks_with_them_in_a_reach_until_that_is_cleared(figure):
    pin(figure, ("thigh.L", "thigh.R"))
    take = api.reach(figure, LOW, hand="R")
    judge.assert_sound(figure, [take], target=LOW)
    judge.go(take.frame_end)
    assert figure.location.z < -0.02
    api.clear(figure)
    assert np.allclose(figure.matrix_basis, np.eye(4))


def test_the_object_rises_again_in_the_blend_into_the_users_keys(figure):
    pin(figure, ("thigh.L", "thigh.R"))
    rigs.sway(figure, 200)
    feet = judge.joints(figure, [1])["foot.L"]
    take = api.reach(figure, LOW, hand="R", frame=20)
    assert np.allclose(judge.joints(figure, range(take.frame_end, 200, 4))["foot.L"], feet, atol=0.003)
    judge.go(200)
    assert figure.location.length < 0.003
