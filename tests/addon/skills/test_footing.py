"""The ground under a character: seams in it, ground that moves, and a start that was placed by eye."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from judge import refusal
from scenes import hills

from waypose import api


@pytest.mark.parametrize("is_lengthwise", [False, True])
def test_boards_are_a_floor_that_ends(blender, is_lengthwise):
    figure = scenes.character()
    ankle, boards = judge.joints(figure, [1])["foot.L"][0], []
    pitch, first = (2 * ankle[0], ankle[0]) if is_lengthwise else (0.14, ankle[1])
    for low in first + pitch * np.arange(-11, 11):
        corners = np.array([(-2, low + 0.003, -0.03), (2, low + pitch - 0.003, 0)])
        boards.append(scenes.box("Board", *corners[:, [1, 0, 2] if is_lengthwise else [0, 1, 2]]))
    scenes.box("Far Side", (-2, -7, -0.03), (2, -5, 0))
    assert "the ground ends" in str(refusal(api.walk, figure, (0, -6, 0)))
    on_a_seam = (first, -1, 0) if is_lengthwise else (0, first - 7 * pitch, 0)
    take = api.walk(figure, on_a_seam)
    assert not take.messages
    judge.assert_walks(figure, take, boards, goal=on_a_seam)


def test_no_floor_is_made_up_over_a_shaft(blender):
    scenes.box("Hall", (-4, 1, -0.2), (4, 5, 0))
    assert "above the ground" in str(refusal(api.walk, scenes.character(), (0, 3, 0)))


def test_no_floor_is_made_up_for_a_crowd_whose_areas_lie_on_a_seam(blender):
    for low, high in ((-8, -0.004), (0.004, 8)):
        scenes.box("Slab", (low, -5, -0.1), (high, 5, 0))
    figure = scenes.character()
    figure.location.x = 7
    crowd = api.crowd(figure, api.Flow((0, -3, 0), (0, 3, 0), 2, "walking"), seconds=1, detail="cycles")
    assert len(crowd.agents) == 2 and not any("nothing under" in message for message in crowd.messages)


def shaft(heights):
    """Build a hall, a lift at y = -3 with some heights by frame, and another hall behind it."""
    lift = scenes.box("Lift", (-1, -4, -0.2), (1, -2, 0))
    scenes.key_path(lift, {frame: (0, -3, height - 0.1) for frame, height in heights.items()})
    return [lift, scenes.box("Hall", (-3, -2, -0.2), (3, 2, 0)), scenes.box("Far Hall", (-3, -7, -0.2), (3, -4, 0))]


@pytest.mark.parametrize(
    ("heights", "there"),
    [
        ({60: -4, 120: 0}, (120, np.inf)),
        ({170: 0, 230: 4}, (1, 170)),
        ({10: 0, 50: -4, 130: -4, 170: 0}, (170, np.inf)),
    ],
)
def test_a_lift_is_crossed_while_it_is_there(blender, heights, there):
    figure, ground = scenes.character(), shaft(heights)
    take = api.walk(figure, (0, -5, 0), frame=1)
    aboard = [step for step in take.steps if -4 < step.location[1] < -2]
    assert aboard and all(there[0] < step.frame < there[1] - step.duration for step in aboard)
    assert judge.depth(figure, judge.frames(take), ground, step=9) < 0.005


@pytest.mark.parametrize("goal", [(0, -3, 0), (0, -5, 0)])
def test_a_lift_that_leaves_too_soon_is_refused_by_name(blender, goal):
    figure, _ = scenes.character(), shaft({45: 0, 100: -4})
    assert "'Lift'" in str(refusal(api.walk, figure, goal, frame=1))


@pytest.mark.parametrize("leaves", [170, 600])
def test_a_lift_that_leaves_a_last_pose_behind_is_reported(blender, leaves):
    figure, _ = scenes.character(), shaft({leaves: 0, leaves + 60: -4})
    (finding,) = api.walk(figure, (0, -3, 0), frame=1).unresolved
    assert finding.obstacle == "Lift" and leaves < finding.frames[0] < leaves + 10


def test_a_walk_into_a_lift_waits_until_it_has_come_back_to_stay(blender):
    figure, _ = scenes.character(), shaft({130: 0, 160: -4, 180: -4, 210: 0})
    take = api.walk(figure, (0, -3, 0), frame=1)
    assert not take.unresolved and all(step.frame > 210 for step in take.steps if step.location[1] < -2)


def test_a_lift_that_has_left_is_walked_round(blender):
    figure, _ = scenes.character(), shaft({20: 0, 60: -4})
    scenes.box("Gallery", (1.5, -4, -0.2), (3, -2, 0))
    steps = api.walk(figure, (0, -5, 0), frame=1).steps
    assert all(step.location[0] > 1.4 for step in steps if -4 < step.location[1] < -2)


def test_a_character_walks_out_of_a_lift_before_it_leaves(blender):
    figure, _ = api.add_mannequin((0, -3, 0)), shaft({100: 0, 160: -4})
    assert "'Lift'" in str(refusal(api.walk, figure, (0, 0, 0), frame=80))
    assert not api.walk(figure, (0, 0, 0), frame=1).messages


def slope():
    return hills(lambda x, y: -0.4 * y + 0.15 * x), 0.0


def bumps():
    ground = scenes.bumpy_sheet("Bumps", 20_000, 3)
    ground.rotation_euler.x, ground.scale = np.pi / 2, (1.5, 0.6, 1.5)
    return ground, -0.03


def carpet():
    scenes.floor()
    return scenes.box("Carpet", (-3, -3, 0), (3, 3, 0.06)), 0.0


def hovering():
    return scenes.floor(), 0.05


def walk(figure):
    return api.walk(figure, (0, -1.2, 0.5), frame=1)


def reach(figure):
    return api.reach(figure, scenes.OPEN, frame=1)


def wait(figure):
    return api.wait(figure, frame=1)


def pick_up(figure):
    scenes.box("Shelf", (-0.3, -0.55, 1.07), (-0.1, -0.38, 1.1))
    return api.pick_up(figure, scenes.box("Can", (-0.23, -0.47, 1.1), (-0.18, -0.42, 1.22)), frame=1)


def sole_gaps(figure, frame, ground):
    """Return how far the nearest skin of each foot is above the ground, and the highest end of either sole."""
    judge.go(frame)
    surface, skin = judge.surface([ground]), judge.vertices_of(judge.skins(figure))[::3]
    heights = np.array([surface.ray_cast(point + (0, 0, 0.2), (0, 0, -1))[3] - 0.2 for point in skin])
    gaps = [heights[skin[:, 0] * side > 0].min() for side in (-1, 1)]
    return np.abs(gaps).max(), np.ptp(skin[heights < 0.025, 1])


@pytest.mark.parametrize(
    ("place", "skill", "is_posed"),
    [
        *(
            (place, skill, False)
            for place, skill in ((slope, walk), (bumps, reach), (carpet, pick_up), (hovering, wait))
        ),
        *((place, skill, True) for place, skill in ((carpet, walk), (slope, reach), (bumps, pick_up), (slope, wait))),
    ],
)
def test_a_character_that_was_placed_by_eye_settles(blender, place, skill, is_posed):
    ground, height = place()
    figure = api.add_mannequin((0, 0, height))
    if is_posed:
        figure.pose.bones[api.bone_map(figure)["head"]].keyframe_insert("location", frame=1)
    bpy.context.view_layer.update()
    stood = judge.stance(figure, 1)[0]
    take = skill(figure)
    gap, length = sole_gaps(figure, 8 if is_posed else 1, ground)
    assert gap < 0.006 and length > 0.18
    assert judge.depth(figure, judge.frames(take)[7:], [ground], step=8) < 0.006
    if is_posed:
        np.testing.assert_allclose(judge.stance(figure, 1)[0], stood, atol=1e-3)


def test_a_character_deep_in_the_ground_is_refused(blender):
    scenes.box("Block", (-1, -1, -1), (1, 1, 0.3))
    assert refusal(reach, scenes.character()).status == "start_blocked"
