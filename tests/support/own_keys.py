"""Key a bone as the user would, and check that those keys go on playing among the planned steps."""

import judge
import numpy as np
from mathutils import Quaternion

from waypose import api

ARM = "upper_arm.R"


def wave(armature, first, name=ARM):
    """Key a bone by hand to turn and come back over 40 frames, on top of what plays."""
    bone, keys = armature.pose.bones[name], {}
    for offset, angle in ((0, 0), (20, 0.9), (40, 0)):
        judge.go(first + offset)
        keys[first + offset] = bone.rotation_quaternion @ Quaternion((1, 0, 0), angle)
    for frame, bone.rotation_quaternion in keys.items():
        bone.keyframe_insert("rotation_quaternion", frame=frame)
    judge.go(1)


def turns(armature, span, name=ARM):
    """Return a bone's (frames, 3, 3) local rotations."""
    found = []
    for frame in span:
        judge.go(frame)
        found.append(np.array(armature.pose.bones[name].matrix_basis.to_3x3()))
    return np.array(found)


def assert_plays(armature, span, before, name=ARM):
    """Assert that a bone has the rotations that `turns` gave before."""
    np.testing.assert_allclose(turns(armature, span, name), before, atol=2e-3)


def kinds(performer):
    """Return the kind of each step in the list of a character or an object."""
    return [step.kind for step in api.steps(performer)]


def states():
    """Return the set of the states that the shot's steps are in."""
    return {step.state for step in api.shot().steps}


def assert_stands(armature, frame, place, angle=None):
    """Assert that a character stands on an (x, y) place, and has a heading in degrees if one is given."""
    stance, facing = judge.stance(armature, frame)
    assert np.allclose(stance[:2], place, atol=0.06)
    assert angle is None or abs((facing - angle + 180) % 360 - 180) < 8
