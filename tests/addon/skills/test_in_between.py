"""In-betweening two keyed poses."""

import re

import bpy
import judge
import numpy as np
import pytest
import scenes
from posing import Poser

from waypose import api
from waypose.addon import notes

END = 41
SPAN = range(1, END + 1)
ARM = {"upper_arm.R", "forearm.R", "hand.R"}
STEP = {"hips": (0, -0.24, -0.09), "right": (0, -0.5, 0)}


def from_shelf_to_shelf(figure, end=END, start=1):
    poser = Poser(figure)
    poser.hang("L")
    for frame, height in ((start, 1.1), (end, 1.38)):
        poser.hand("R", (-0.2, -0.42, height))
        poser.key(frame)
    return poser


def stepping(figure, end=END, **second):
    poser = Poser(figure)
    poser.hang("L", "R")
    poser.key(1)
    poser.stand(**second)
    poser.key(end)
    return poser


def all_bones(figure, frames):
    return judge.matrices(figure, frames, figure.pose.bones.keys())


def in_between(figure, obstacles=(), **options):
    """Gives the roles, or else the names, of the bones whose keys changed. Nothing outside the range may."""
    outside, own = [-5, 0.5, 1, END, END + 3, END + 30], figure.animation_data.action
    before, keys, frame = all_bones(figure, outside), own and judge.keys(own), bpy.context.scene.frame_current
    take = api.in_between(figure, 1, END, **options)
    assert (take.frame_start, take.frame_end, bpy.context.scene.frame_current) == (1, END, frame)
    np.testing.assert_allclose(all_bones(figure, outside), before, atol=2e-4)
    assert not own or judge.keys(own) == keys
    acceleration, spin = judge.jolt(figure, SPAN)
    assert acceleration < 30 and spin < 600
    if obstacles:
        assert judge.depth(figure, SPAN, obstacles, step=1.5) < 0.004
    roles = {name: role for role, name in api.bone_map(figure).items()}
    names = {
        path.split('"')[1] for (path, i), new in judge.keys(take.action).items() if new != (keys or {}).get((path, i))
    }
    return {roles.get(name, name) for name in names}


def drift(figure, role):
    return np.ptp(judge.joints(figure, SPAN)[role], axis=0).max()


@pytest.mark.parametrize("planner", ["auto", "rrt", "sbl", "prm", "attractors"])
def test_only_the_arm_that_collides_changes(figure, planner):
    shelves, _ = scenes.bookcase(), from_shelf_to_shelf(figure)
    assert judge.depth(figure, SPAN, shelves, step=4) > 0.005
    assert in_between(figure, shelves, planner=planner) == ARM


def test_other_bones_keep_their_curves_and_later_keys_stay(figure):
    shelves, poser = scenes.bookcase(), from_shelf_to_shelf(figure)
    poser.turn("head", "Z", 35)
    for finger in poser.bones["hand.L"].children_recursive:
        finger.rotation_quaternion = (1, 0.2, 0, 0)
    poser.key(END)
    poser.hand("R", (-0.3, -0.2, 1.2))
    poser.key(END + 20)
    assert in_between(figure, shelves) == ARM


def test_a_second_run_changes_nothing_and_clear_gives_it_all_back(figure):
    scenes.bookcase(), from_shelf_to_shelf(figure)
    original = judge.state()
    keys = judge.keys(api.in_between(figure, 1, END, seed=4).action)
    planned, again = judge.state(), api.in_between(figure, 1, END)
    assert judge.state() == planned and "left as it is" in again.messages[0]
    api.clear(figure)
    assert judge.state() == original
    assert judge.keys(api.in_between(figure, 1, END, seed=4).action) == keys


@pytest.mark.parametrize("mode", ["XYZ", "AXIS_ANGLE"])
def test_any_rotation_mode(figure, mode):
    for bone in figure.pose.bones:
        bone.rotation_mode = mode
    shelves, _ = scenes.bookcase(), from_shelf_to_shelf(figure)
    assert in_between(figure, shelves) == ARM


def test_planted_feet_stay_through_a_crouch(figure):
    stepping(figure, hips=(0, 0.1, -0.35))
    assert drift(figure, "foot.L") > 0.02
    assert not in_between(figure) & {"hips", "head", *ARM}
    assert max(drift(figure, "foot.L"), drift(figure, "foot.R")) < 0.0006


@pytest.mark.parametrize(
    ("box", "foot"),
    [
        (None, (0, -0.5, 0)),
        (((-0.6, -0.34, 0), (0.6, -0.28, 0.2)), (0, -0.58, 0)),
        (((-0.6, -0.9, 0), (0.6, -0.3, 0.18)), (0, -0.45, 0.18)),
    ],
    ids=["flat", "over a board", "up a stair"],
)
def test_a_foot_that_moves_is_lifted(figure, box, foot):
    things = [scenes.box("Thing", *box)] if box else []
    stepping(figure, hips=(0, -0.24, -0.09), right=foot)
    in_between(figure, things)
    ankle = judge.joints(figure, SPAN)["foot.R"]
    under_way = np.minimum(*(np.abs(ankle[:, 1] - ankle[end, 1]) for end in (0, -1))) > 0.03
    assert (ankle[under_way, 2] > ankle[0, 2] + 0.012).all() and drift(figure, "foot.L") < 0.0006


@pytest.mark.parametrize("second", [dict.fromkeys(("hips", "left", "right"), (0.1, -0.45, 0)), {"turn": 70}])
def test_two_feet_step_one_after_the_other(figure, second):
    stepping(figure, **second)
    in_between(figure)
    places = judge.joints(figure, SPAN)
    moves = [np.linalg.norm(np.diff(places[foot], axis=0), axis=1) for foot in ("foot.L", "foot.R")]
    assert np.minimum(*moves).max() < 0.001 and min(map(sum, moves)) > 0.1


def test_a_foot_that_pivots_is_not_lifted(figure):
    poser = stepping(figure, hips=(0, 0, -0.1))
    poser.turn("foot.R", "Z", 35)
    poser.key(END)
    in_between(figure)
    assert np.ptp(judge.joints(figure, SPAN)["foot.R"][:, 2]) < 0.001


@pytest.mark.parametrize(("role", "degrees"), [("thigh.R", -60), ("shin.R", 80)])
def test_a_foot_that_leaves_the_ground_does_not_scrape_it(figure, role, degrees):
    poser = stepping(figure, turn=0)
    poser.turn(role, "X", degrees)
    poser.key(END)
    assert in_between(figure, [bpy.data.objects["Floor"]]) <= {"thigh.R", "shin.R", "foot.R"}
    assert api.in_between(figure, 1, END).messages


def test_soles_may_be_sunk_into_the_floor(figure):
    bpy.data.objects["Floor"].location.z = 0.02
    stepping(figure, **STEP)
    in_between(figure)
    assert np.ptp(judge.joints(figure, SPAN)["foot.R"][:, 2]) > 0.07


def test_one_after_another_with_a_breakdown_that_lifts_no_foot(figure):
    poser = stepping(figure, **STEP)
    poser.stand(**dict.fromkeys(("hips", "left", "right"), STEP["right"]))
    poser.key(81)
    judge.go(60)
    poser.key(60)
    in_between(figure)
    api.in_between(figure, END, 81)
    places = judge.joints(figure, range(END, 82))
    assert np.ptp(places["foot.R"], axis=0).max() < 0.0006 and np.ptp(places["foot.L"][:, 2]) > 0.04


def test_stepped_keys_are_eased(figure):
    shelves, _ = scenes.bookcase(), from_shelf_to_shelf(figure)
    for curve in judge.curves(figure.animation_data.action):
        curve.keyframe_points[0].interpolation = "CONSTANT"
    figure.animation_data.action.update_tag()
    assert in_between(figure, shelves) <= ARM


def test_a_pose_may_be_edited_afterwards_and_clear_keeps_the_edit(figure):
    poser = stepping(figure, **STEP)
    api.in_between(figure, 1, END)
    poser.stand(hips=(0, -0.15, -0.05), right=(0, -0.33, 0))
    poser.key(END)
    keys = judge.keys(api.in_between(figure, 1, END).action)
    assert judge.jolt(figure, SPAN)[0] < 15 and drift(figure, "foot.L") < 0.0006
    bpy.ops.waypose.clear()
    kept = bpy.data.actions["Mannequin Edited Take"]
    assert judge.keys(kept) == keys and kept.use_fake_user and figure.animation_data.action != kept
    assert "Mannequin Edited Take" in notes.current.messages[0]


def test_whoever_rides_a_platform_takes_no_steps(figure):
    from_shelf_to_shelf(figure)
    figure.parent = bpy.data.objects["Floor"]
    scenes.key_path(figure.parent, {1: (0, 0, 0), END: (2, 0, 0.3)})
    assert "left as it is" in api.in_between(figure, 1, END).messages[0]


def test_the_body_ducks(figure):
    beam = scenes.box("Beam", (-1, -0.38, 1.66), (1, -0.32, 2))
    stepping(figure, **dict.fromkeys(("hips", "left", "right"), (0, -0.66, 0)))
    in_between(figure, [beam])


def test_a_moving_object_takes_steps(figure):
    poser = Poser(figure)
    poser.hang("L", "R")
    poser.key(1)
    scenes.key_path(figure, {1: (0, 0, 0), END: (0, -0.4, 0)})
    api.in_between(figure, 1, END)
    places = judge.joints(figure, SPAN)
    assert np.minimum(*(np.abs(np.diff(places[foot][:, 1])) for foot in ("foot.L", "foot.R"))).max() < 0.001


def test_an_obstacle_is_met_where_it_is_then(figure):
    from_shelf_to_shelf(figure)
    board = scenes.box("Board", (-0.5, -0.8, 1.24), (0.5, -0.42, 1.26))
    scenes.key_path(board, {1: (0, -1.4, 1.25), 10: (0, -0.61, 1.25), 32: (0, -0.61, 1.25), END: (0, -1.4, 1.25)})
    assert in_between(figure, [board]) == ARM


def test_poses_in_an_nla_strip(figure):
    shelves, _ = scenes.bookcase(), from_shelf_to_shelf(figure)
    animation = figure.animation_data
    animation.nla_tracks.new().strips.new("Poses", 1, animation.action)
    animation.action = None
    assert in_between(figure, shelves) == ARM


@pytest.mark.parametrize("limbs", ["IK", "FK"])
def test_rigify(blender, limbs):
    rig, _, _ = scenes.rigify(), scenes.floor(), scenes.bookcase()
    for bone in rig.pose.bones:
        if "IK_FK" in bone:
            bone["IK_FK"] = float(limbs == "FK" and "arm" in bone.name)
    controls = [bone for bone in rig.pose.bones if not bone.name.startswith(("ORG", "MCH", "DEF", "VIS"))]
    poses = []
    for target in (scenes.LOWER_SHELF, scenes.SHELF):
        judge.go(api.reach(rig, target, hand="R").frame_end)
        poses.append([bone.matrix_basis.copy() for bone in controls])
    api.clear(rig)
    for frame, pose in zip((1, END), poses, strict=True):
        for bone, basis in zip(controls, pose, strict=True):
            bone.matrix_basis = basis
        Poser(rig).key(frame, controls)
    changed = in_between(rig)
    assert any("hand" in name for name in changed) and not any(name.startswith(("head", "chest")) for name in changed)
    wrist = judge.joints(rig, SPAN)["hand.R"]
    assert wrist[np.abs(wrist[:, 2] - 1.25).argmin(), 1] > -0.36


def test_too_little_time_is_refused_with_an_amount_that_will_do(figure):
    scenes.bookcase(), from_shelf_to_shelf(figure, end=6)
    error = judge.refusal(api.in_between, figure, 1, 6)
    needed = int(re.search(r"takes about (\d+) frames, and there are 5", str(error))[1])
    assert error.status == "out_of_reach" and 10 < needed < 40
    figure.animation_data_clear()
    from_shelf_to_shelf(figure, end=1 + needed)
    assert api.in_between(figure, 1, 1 + needed).frame_end == 1 + needed


def test_refusals(figure):
    assert "no keys" in str(judge.refusal(api.in_between, figure, 1, END))
    poser = from_shelf_to_shelf(figure)
    for frames in ((5, 5), (9, 2), (1, 2), (1, 10**5), (1.5, 9), ("a", 9)):
        assert judge.refusal(api.in_between, figure, *frames).status == "bad_input"
    for frame, status, height in ((1, "start_blocked", 1.0), (END, "goal_blocked", 1.28)):
        wall = scenes.box("Wall", (-1, -0.36, height), (1, -0.33, height + 0.15))
        error = judge.refusal(api.in_between, figure, 1, END)
        assert error.status == status and f"frame {frame}," in str(error) and "'Wall'" in str(error)
        bpy.data.objects.remove(wall)
    poser.stand(**dict.fromkeys(("hips", "left", "right"), (0, -2, 0)))
    poser.key(END)
    assert "one step of each foot" in str(judge.refusal(api.in_between, figure, 1, END))


def test_a_reach_goes_on_from_it_or_blends_back_into_it(figure):
    shelves, _ = scenes.bookcase(), from_shelf_to_shelf(figure, start=150, end=190)
    api.in_between(figure, 150, 190)
    assert api.relax(figure).frame_start == 190
    api.clear(figure)
    api.in_between(figure, 150, 190)
    planned = all_bones(figure, range(150, 191, 5))
    take = api.reach(figure, scenes.OPEN[:2] + (1.4,), hand="L", frame=1)
    np.testing.assert_allclose(all_bones(figure, range(150, 191, 5)), planned, atol=1e-4)
    assert judge.depth(figure, judge.frames(take), shelves, step=3) < 0.004


def test_it_can_be_simplified(figure):
    shelves, _ = scenes.bookcase(), from_shelf_to_shelf(figure)
    api.in_between(figure, 1, END)
    assert max(map(len, judge.keys(api.simplify(figure).action).values())) < 14
    assert judge.depth(figure, SPAN, shelves, step=1.5) < 0.004


def test_the_operator_takes_the_keys_round_the_playhead(figure):
    scenes.bookcase(), from_shelf_to_shelf(figure).key(70)
    keys = judge.keys(api.in_between(figure, 1, END, planner="sbl").action)
    api.clear(figure)
    judge.go(12)
    assert bpy.ops.waypose.in_between(planner="sbl") == {"FINISHED"}
    assert judge.keys(figure.animation_data.action) == keys
    judge.go(90)
    with pytest.raises(RuntimeError, match="both sides of frame 90"):
        bpy.ops.waypose.in_between()


def test_a_cycle_goes_on_long_after_the_scene_ends(figure):
    stepping(figure, **STEP)
    for curve in judge.curves(figure.animation_data.action):
        curve.modifiers.new("CYCLES")
    figure.animation_data.action.update_tag()
    later = all_bones(figure, [60, 100, 2000])
    api.in_between(figure, 1, END)
    np.testing.assert_allclose(all_bones(figure, [60, 100, 2000]), later, atol=2e-4)


def test_a_rider_needs_no_keys_of_its_own(figure):
    figure.parent = bpy.data.objects["Floor"]
    scenes.key_path(figure.parent, {1: (0, 0, 0), END: (2, 0, 0.3)})
    take = api.in_between(figure, 1, END)
    assert take.action is None and "left as it is" in take.messages[0]
