"""Sit and Stand Up, judged on the skin."""

import bpy
import furniture
import judge
import numpy as np
import pytest
import scenes
from mathutils import Matrix

from waypose import api
from waypose.addon.stored import records


def rest_gap(armature, frame, top):
    """Return the metres by which the skin under the hips is above a level surface."""
    hips = judge.joints_on(armature, frame)["hips"]
    judge.go(frame)
    skin = judge.vertices_of(judge.skins(armature))
    return skin[np.linalg.norm(skin[:, :2] - hips[:2], axis=1) < 0.14, 2].min() - top


def assert_smooth_and_clear(armature, takes, piece):
    span = judge.frames(*takes)
    acceleration, spin = judge.jolt(armature, span)
    assert acceleration < 60 and spin < 900
    assert judge.depth(armature, span, [piece], 9) < 0.03 and not api.check(armature, span[0], span[-1])


@pytest.mark.parametrize(
    ("make", "top"),
    [(furniture.chair, 0.45), (furniture.sofa, 0.43), (furniture.bar_stool, 0.76), (furniture.bench, 0.45)],
)
def test_a_character_rests_on_the_seat_and_gets_up_again(figure, make, top):
    piece, height = furniture.placed(make()), judge.joints_on(figure, 1)["hips"][2]
    down, up = api.sit(figure, piece), api.stand_up(figure)
    assert -0.03 < rest_gap(figure, down.frame_end, top) < 0.01
    assert judge.joints_on(figure, up.frame_end)["hips"][2] == pytest.approx(height, abs=0.04)
    assert down.frame_start < down.events["seated"] <= down.frame_end < up.events["upright"] <= up.frame_end
    assert_smooth_and_clear(figure, [down, up], piece)


def test_a_bar_stool_is_sat_on_from_the_side_whose_rail_then_bears_the_feet(figure):
    stool = furniture.placed(furniture.bar_stool())
    pose = judge.joints_on(figure, end := api.sit(figure, stool).frame_end)
    judge.go(end)
    skin = judge.surface(judge.skins(figure))
    for foot in ("foot.L", "foot.R"):
        assert skin.find_nearest((pose[foot][0], -1.322, 0.295))[3] < 0.02


def test_the_postures_differ_as_their_names_say(figure):
    chair = furniture.placed(furniture.chair())
    poses = {
        posture: judge.joints_on(figure, api.sit(figure, chair, posture=posture).frame_end)
        for posture in ("upright", "forward", "back", "legs_crossed")
    }
    leans = {posture: pose["head"][1] - pose["hips"][1] for posture, pose in poses.items()}
    assert leans["back"] < leans["upright"] < leans["forward"] - 0.15
    assert abs(poses["legs_crossed"]["shin.L"][2] - poses["legs_crossed"]["shin.R"][2]) > 0.07
    assert "stand_up" not in {motion.kind for motion in records.motions(figure)}


def test_an_empty_gives_the_spot_and_the_facing(figure):
    furniture.placed(furniture.low_wall())
    mark = scenes.add("Mark", None, (0.7, -1.45, 0.55))
    mark.rotation_euler.z = np.pi
    scenes.update()
    end = api.sit(figure, mark).frame_end
    assert (
        judge.joints_on(figure, end)["hips"][0] == pytest.approx(0.7, abs=0.03)
        and abs(judge.stance(figure, end)[1]) > 170
    )


def test_two_people_share_a_sofa_and_a_third_finds_it_taken(figure):
    sofa = furniture.placed(furniture.sofa(1.3))
    second, third = api.add_mannequin((1.5, 0, 0)), api.add_mannequin((-1.5, 0, 0))
    end = max(api.sit(one, sofa).frame_end for one in (figure, second))
    assert abs(judge.joints_on(figure, end)["hips"][0] - judge.joints_on(second, end)["hips"][0]) > 0.5
    assert "is taken" in str(judge.refusal(api.sit, third, sofa, frame=end))


def in_parts(how):
    """Add a chair of separate meshes at a desk. Return what the user would click, and an object that goes with it."""
    furniture.desk()
    parts = [furniture.of_boxes("Part", box) for box in furniture.chair_boxes()]
    if how == "loose":
        return parts[0], parts[1]
    parent = scenes.add("Chair", None)
    if how == "parented":
        for part in parts:
            part.parent = parent
        return parts[0], parts[1]
    parent.instance_type, parent.instance_collection = "COLLECTION", bpy.data.collections.new("Chair")
    for part in parts:
        part.users_collection[0].objects.unlink(part)
        parent.instance_collection.objects.link(part)
    return parent, parent


@pytest.mark.parametrize("how", ["loose", "parented", "instance"])
def test_a_chair_of_many_meshes_is_drawn_out_pulled_in_and_pushed_back_whole(figure, how):
    figure.location = 0.6, 1.6, 0
    clicked, other = in_parts(how)
    scenes.update()
    down, up = api.sit(figure, clicked), api.stand_up(figure)
    frames = [1, down.events["seated"], down.frame_end, up.frame_end]
    path = furniture.matrices(clicked, frames)
    start, out, pulled_in, left = path[:, 1, 3]
    assert out > start + 0.3 and pulled_in < out - 0.15 and left > pulled_in + 0.15
    assert np.allclose(furniture.matrices(other, frames), path, atol=1e-5) and not api.check(figure, 1, up.frame_end)


def test_the_events_at_a_desk_fall_on_the_frames_that_were_asked_for(figure):
    rate = bpy.context.scene.render.fps
    down = api.sit(figure, furniture.chair_at_desk(), arrive=12 * rate, seed=1)
    assert down.events["seated"] == 12 * rate
    assert api.stand_up(figure, arrive=down.frame_end + 4 * rate).events["upright"] == down.frame_end + 4 * rate
    assert "at least" in str(judge.refusal(api.stand_up, figure, frame=down.frame_end, seconds=1))


def blocked_chair(low, high):
    scenes.box("Crate", low, high)
    return furniture.chair()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: scenes.box("Pole", (0, 0, 0), (0.05, 0.05, 0.5)), "nothing to sit on"),
        (lambda: scenes.box("Wardrobe", (-0.5, -0.3, 0), (0.5, 0.3, 2)), "too high"),
        (lambda: furniture.sofa(0.27), "too narrow"),
        (lambda: blocked_chair((-0.5, -0.8, 0), (0.5, -0.27, 1.3)), "no room for the legs"),
        (lambda: blocked_chair((-0.12, -0.15, 0.45), (0.12, 0.1, 0.7)), "taken, by 'Crate'"),
    ],
)
def test_a_refusal_names_its_cause(figure, make, cause):
    figure.location = 1, -2, 0
    piece = make()
    scenes.update()
    assert cause in str(judge.refusal(api.sit, figure, piece))


def test_a_seated_character_acts_in_its_seat_and_stands_up_for_what_is_far(figure):
    seated = judge.joints_on(figure, api.sit(figure, furniture.placed(furniture.chair()), posture="upright").frame_end)[
        "hips"
    ]
    api.reach(figure, (0.2, -1.1, 0.9)), api.look_at(figure, (2, 2, 1))
    wait = api.wait(figure, 4)
    moves = np.ptp(judge.joints(figure, judge.frames(wait)[::5])["head"], axis=0).max()
    assert moves > 0.005 and np.allclose(judge.joints_on(figure, wait.frame_end)["hips"], seated, atol=0.03)
    api.walk(figure, (1, 0, 0))
    assert [motion.kind for motion in records.motions(figure)][-2:] == ["stand_up", "walk"]


def test_a_character_that_was_seated_by_hand_stands_up_to_walk(figure):
    chair = furniture.chair()
    for name, degrees in (("thigh", -88), ("shin", 80), ("upper_arm", -30)):
        for bone in (figure.pose.bones[f"{name}.{side}"] for side in "LR"):
            pivot = Matrix.Translation(bone.head)
            bone.matrix = pivot @ Matrix.Rotation(np.radians(degrees), 4, "X") @ pivot.inverted() @ bone.matrix
            scenes.update()
    hips, thigh = figure.pose.bones["hips"], figure.pose.bones["thigh.L"].head
    hips.matrix = Matrix.Translation((0, 0.03 - thigh.y, 0.52 - thigh.z)) @ hips.matrix
    scenes.update()
    take = api.walk(figure, (1, -2, 0))
    assert judge.stance(figure, take.frame_end)[0][:2] == pytest.approx((1, -2), abs=0.05)
    assert judge.depth(figure, range(20, take.frame_end), [chair], 9) < 0.03


def test_a_chair_is_not_pushed_into_something_that_comes_up_behind_it(figure):
    end = api.sit(figure, furniture.chair_at_desk()).frame_end
    cat = scenes.box("Cat", (-0.3, -0.05, 0), (0.3, 0.05, 0.2))
    scenes.key_line(cat, {end: (0, 0, 0), end + 15: (0, -1.2, 0)})
    assert "the chair would hit 'Cat'" in str(judge.refusal(api.stand_up, figure))
