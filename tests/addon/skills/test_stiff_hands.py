"""A rig without hand bones is verified as it is keyed: its arms as they play, and its props as they were planned."""

from dataclasses import replace

import numpy as np
import pytest
import rigs
import scenes

from waypose.addon.scene import props
from waypose.addon.scene.capture import capture, selection_for
from waypose.planners.body.coordinates import INDEX
from waypose.planners.body.stiff_limbs import stiffened
from waypose.planners.geometry import rotations
from waypose.planners.manipulation.planning_scene import as_keyed, starting_space
from waypose.planners.progress import Progress
from waypose.planners.props.pick import with_prop_in_hand


@pytest.fixture
def captured(figure):
    rigs.remove(figure, "foot", "toe", "hand", "thumb", "index", "middle", "ring", "little")
    return capture(figure, selection_for(figure, None, ()), 0)


def turned(scene, joints, vector):
    """Return the scene's pose as a motion of one key, with some joints turned about their own axes."""
    frames = scene.frames[None].copy()
    frames[:, joints, :, :3] = frames[:, joints, :, :3] @ rotations.from_vector(np.array(vector))
    return frames


def test_a_prop_is_verified_where_it_is_keyed_and_the_arm_where_it_plays(captured):
    scene = captured.planning_scene(Progress())
    prop = props.read_prop(scenes.box("Bottle", (-0.7, -0.1, 1.3), (-0.65, -0.05, 1.5)), captured.rig)
    scene, skeleton = with_prop_in_hand(scene, prop, ["R"]), scene.body.skeleton
    planned = turned(scene, [skeleton.index["hand.R"]], (0.5, 0, 0))
    played = stiffened(scene.body.bare, planned, ["R"])
    (bare, as_played), (loaded, with_prop) = as_keyed(scene, planned, played)
    (load,) = loaded.body.loads
    assert not bare.body.loads and np.array_equal(as_played, played)
    assert np.allclose(load.frame(skeleton, with_prop), load.frame(skeleton, planned))
    assert not np.allclose(load.frame(skeleton, played), load.frame(skeleton, planned), atol=0.05)
    assert len(as_keyed(replace(scene, body=bare.body), planned, played)) == 1


def test_an_arm_that_touches_nothing_rises_with_a_body_on_stiff_feet(captured):
    scene = captured.planning_scene(Progress())
    skeleton = scene.body.skeleton
    planned = turned(scene, skeleton.named("foot"), (-0.3, 0, 0))
    rises = (stiffened(scene.body, planned, [], may_touch=False) - planned)[0, :, 2, 3]
    assert abs(rises[0]) > 0.005 and rises[skeleton.index["hand.L"]] == pytest.approx(rises[0], abs=1e-3)


def test_a_forearm_is_planned_with_all_the_twist_that_it_will_play(captured):
    space = starting_space(captured.planning_scene(Progress()), Progress())
    posture, forearm = space.start.copy(), space.body.skeleton.index["forearm.R"]
    posture[INDEX["forearm_twist.R"]] += 1.0
    planned = space.frames(posture[None])
    turn = planned[0, forearm, :, :3].T @ stiffened(space.body, planned, [])[0, forearm, :, :3]
    assert abs(rotations.to_vector(turn)[2]) < 0.1  # about its own axis
