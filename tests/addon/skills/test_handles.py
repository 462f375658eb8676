"""Props are taken where a person would take them, and carried as a person would."""

import handled_things
import handling
import judge
import numpy as np
import scenes
import studio

from waypose import api


def thing(name, on):
    vertices, faces = handled_things.arrays(name)
    return scenes.mesh("Thing", vertices.tolist(), faces.tolist(), on)


def carried(figure, name, prop):
    """Pick a thing up and walk toward +Y. Return the joints, the handle's middle and the thing's axes on the way."""
    api.pick_up(figure, prop, hand="R")
    walk = api.walk(figure, (0, 2.5, 0))
    frame = walk.frame_end - 25
    matrix = handling.path(prop, [frame])[0]
    at = judge.joints(figure, [frame])
    return at, (matrix @ (*handled_things.THINGS[name][1], 1))[:3], matrix[:3, :3]


def test_a_sword_is_taken_by_its_hilt_and_points_ahead(figure):
    scenes.table()
    at, hilt, axes = carried(figure, "sword", thing("sword", (-0.15, -0.58, 0.78)))
    assert np.linalg.norm(at["hand.R"][0] - hilt) < 0.13
    assert axes[1, 0] > 0.7


def test_a_case_hangs_by_its_handle_from_a_straight_arm_beside_the_leg(figure):
    at, handle, axes = carried(figure, "case", thing("case", (-0.1, -0.5, 0)))
    assert np.linalg.norm(at["hand.R"][0] - handle) < 0.13 and handle[2] < at["hand.R"][0][2] - 0.04
    assert studio.bend(at, "upper_arm.R", "forearm.R", "hand.R")[0] < 25
    assert 0.15 < handle[0] - at["thigh.R"][0][0] < 0.3 and abs(axes[1, 0]) > 0.9


def test_a_mug_is_held_by_its_side_and_carried_in_front(figure):
    scenes.table()
    at, _, _ = carried(figure, "mug", mug := thing("mug", (-0.15, -0.58, 0.78)))
    assert 60 < studio.bend(at, "upper_arm.R", "forearm.R", "hand.R")[0] < 110
    offset = np.array(mug.matrix_world.translation) - (at["thigh.L"][0] + at["thigh.R"][0]) / 2
    assert 0.15 < offset[1] < 0.4 and abs(offset[0]) < 0.2
    assert at["hand.R"][0][2] < mug.matrix_world.translation.z + 0.14
