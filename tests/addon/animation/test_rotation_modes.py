"""Rotations are keyed in each of Blender's rotation modes."""

import numpy as np
import pytest
from hypothesis import given
from randoms import generators, turns
from scipy.spatial.transform import Rotation

from waypose.addon.animation import transforms
from waypose.planners.geometry import rotations

MODES = ["QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]


@pytest.mark.parametrize("mode", MODES)
@given(generators)
def test_rotation_keys_play_the_same_path_in_every_mode(mode, rng):
    matrices = Rotation.from_rotvec(
        np.outer(np.linspace(0, 7, 40), rotations.unit(rng.normal(size=3)))
    ).as_matrix() @ turns(rng, 1)
    quaternions = rotations.continuous(rotations.to_quaternion(matrices))
    first = transforms.from_quaternions(mode, quaternions[:1], np.array([1.0, 0, 1, 0][: 3 if len(mode) == 3 else 4]))[
        0
    ]
    frames, values = transforms.rotation_keys(mode, np.arange(40.0), quaternions, first)
    between = np.column_stack([np.interp(np.arange(0, 39.1, 0.5), frames, column) for column in values.T])
    played = transforms.to_matrices(mode, between)
    np.testing.assert_allclose(played[::2], matrices, atol=1e-7)
    np.testing.assert_allclose(played[1::2], rotations.nearest_rotation(matrices[1:] + matrices[:-1]), atol=0.01)


@pytest.mark.parametrize("mode", MODES)
@given(generators)
def test_the_nearest_equivalent_keeps_the_rotation_and_meets_our_numbers(mode, rng):
    theirs = rng.uniform(-2, 2, (5, 3 if len(mode) == 3 else 4))
    if mode != "QUATERNION" and len(mode) > 3:
        theirs[:, 1:] = rotations.unit(theirs[:, 1:])
    matrices = transforms.to_matrices(mode, theirs)
    ours = transforms.from_quaternions(mode, rotations.to_quaternion(matrices[:1]), rng.uniform(-9, 9, len(theirs[0])))[
        0
    ]
    scale, shift = transforms.nearest_equivalent(mode, ours, theirs[0])
    np.testing.assert_allclose(scale * theirs[0] + shift, ours, atol=1e-6)
    np.testing.assert_allclose(transforms.to_matrices(mode, scale * theirs + shift), matrices, atol=1e-9)
