"""Simplified keys are poses, and nothing that the user has keyed is lost."""

import control_rigs
import handling
import judge
import numpy as np
import own_keys
import pytest
import rigs
import scenes

from waypose import api
from waypose.addon.keying import takes
from waypose.planners.arrays import runs


def key_types(action, path, index=0):
    """Return the type of each of a curve's keys, by its frame."""
    curve = next(c for c in judge.curves(action) if (c.data_path, c.array_index) == (path, index))
    return {key.co.x: key.type for key in curve.keyframe_points}


@pytest.mark.blender_data
def test_a_fetch_is_keyed_on_its_poses(figure):
    post = scenes.box("Post", (-0.3, -1.6, 0), (-0.1, -1.4, 0.9))
    scenes.box("Stand", (1.4, -1.6, 0), (1.6, -1.4, 0.9))
    can = handling.can((-0.2, -1.5, 0.9))
    api.add_step(figure, "pick_up", can, hand="R")
    api.add_step(figure, "put_down", (1.5, -1.5, 0.9))
    api.plan_shot()
    motions = takes.record_of(figure.animation_data.action).motions
    events = {name: frame for motion in motions for name, frame in motion.events.items()}
    span, handled = np.arange(1, motions[-1].end + 1), list(events.values())
    before, places = judge.matrices(figure, span), handling.path(can, [1, *handled, span[-1]])

    action = api.simplify(figure).action
    keys, after = judge.keys(action), judge.matrices(figure, span)
    assert len({key[0] for own in keys.values() for key in own}) < 0.4 * len(span)
    assert all(len(own) == 1 for own in keys.values() if len({key[1] for key in own}) == 1)
    assert np.linalg.norm((after - before)[..., 3], axis=-1).max() <= 0.01
    np.testing.assert_allclose(after[np.subtract(handled, 1)], before[np.subtract(handled, 1)], atol=1e-4)
    np.testing.assert_allclose(handling.path(can, [1, *handled, span[-1]]), places, atol=1e-4)
    assert handling.slip(figure, "R", can, *handled) < 0.002 and judge.depth(figure, span, [post], step=4) < 0.004
    thigh = key_types(action, 'pose.bones["thigh.L"].rotation_quaternion')
    footfalls = [step[3] for motion in motions for step in motion.steps or () if step[3] <= motion.end]
    assert {thigh[frame] for frame in (*footfalls, *handled)} == {"KEYFRAME"}
    assert set(thigh.values()) == {"KEYFRAME", "EXTREME", "BREAKDOWN"}
    assert own_keys.states() == {"planned"}


def test_two_hands_stay_on_their_prop_and_its_later_keys_stay_the_users(figure):
    scenes.box("Post", (-0.2, -0.6, 0), (0.2, -0.3, 0.85))
    crate = scenes.box("Crate", (-0.17, -0.58, 0.85), (0.17, -0.33, 1.05))
    grasp = api.pick_up(figure, crate, hand="both").events["grasp"]
    put = api.put_down(figure, (0, -0.45, 0.85))
    judge.go(put.frame_end + 20)
    crate.location.z += 1
    crate.keyframe_insert("location")
    api.simplify(figure, tolerance=0.03)
    assert max(handling.slip(figure, side, crate, grasp, put.events["release"]) for side in "LR") < 0.003
    assert takes.record_with_edits(crate.animation_data.action).edits == [[put.frame_end + 20] * 2]


@pytest.mark.parametrize("travel", ["hips", "root"])
def test_a_planted_ik_foot_has_two_keys(figure, travel):
    control_rigs.with_ik(figure)
    with rigs.editing(figure) as bones:
        rigs.insert(bones, "root", "", (0, 0, 0), [bone.name for bone in bones if not bone.parent])
    take = api.walk(figure, (0, -3, 0), travel=travel)
    span = np.array(judge.frames(take))
    is_still = np.abs(np.diff(judge.matrices(figure, span, ["foot.L"])[:, 0], axis=0)).max(axis=(1, 2)) < 1e-4
    plants = [(span[first], span[last + 1]) for first, last in runs(is_still) if last - first > 2]
    if travel == "root":  # the root sets out and stops under the first and the last footprint
        plants = plants[1:-1]
    keys = judge.keys(api.simplify(figure).action)
    keyed = {key[0] for (path, _), own in keys.items() if "foot.L handle" in path for key in own}
    assert len(plants) >= 2 and len(keyed) > 2 * len(plants)
    assert max(sum(first <= frame <= last for frame in keyed) for first, last in plants) <= 2


@pytest.mark.blender_data
def test_edited_keys_are_kept_and_simplifying_again_changes_nothing(figure):
    take, head = api.wait(figure, 3), figure.pose.bones["head"]
    judge.go(40)
    head.rotation_quaternion.y += 0.005
    head.keyframe_insert("rotation_quaternion", index=2)
    own_keys.wave(figure, take.frame_end + 10)
    later = np.arange(take.frame_end, take.frame_end + 55, 2.5)
    address, before = (head.path_from_id("rotation_quaternion"), 2), judge.matrices(figure, later)
    edited = next(key[:2] for key in judge.keys(take.action)[address] if key[0] == 40)
    once = judge.keys(api.simplify(figure).action)
    assert edited in [key[:2] for key in once[address]] and len(once[address]) < 20
    np.testing.assert_allclose(judge.matrices(figure, later), before, atol=1e-4)
    assert judge.keys(api.simplify(figure).action) == once
    assert api.wait(figure, 1).frame_start >= take.frame_end + 50
