"""Open, Close, walking through doors, and the opening that Pick Up and Put Down imply, judged on the skin."""

import bpy
import handling
import joinery
import judge
import numpy as np
import pytest
import scenes

from waypose import api

BEYOND = (0.3, -4.2, 0)


def opening(frame):
    judge.go(frame)
    return api.moving_parts()[0].opening


def assert_operated(figure, take, piece):
    """Assert that the motion is smooth and hits nothing, and that the part only starts to move under a hand."""
    span = judge.frames(take)
    assert judge.jolt(figure, span)[0] < 85 and not api.check(figure, span[0], span[-1])
    path = handling.path(piece.leaf, span)
    first = span[np.flatnonzero(np.abs(path - path[0]).max(axis=(1, 2)) > 0.01)[0]]
    judge.go(first)
    skin, part = judge.vertices_of(judge.skins(figure)), judge.surface(piece.moving)
    wrists = np.array([judge.joints_on(figure, first)[f"hand.{side}"] for side in "LR"])
    hands = skin[np.linalg.norm(skin[:, None] - wrists, axis=2).min(axis=1) < 0.2]
    assert min(part.find_nearest(point)[3] for point in hands.tolist()) < 0.015
    for other in piece.moving[1:]:
        relative = np.linalg.inv(path) @ handling.path(other, span)
        assert np.ptp(relative, axis=0).max() < 1e-4


@pytest.mark.parametrize("is_pulled", [False, True])
def test_a_walk_opens_the_door_that_is_in_its_way(figure, is_pulled):
    door, goal = joinery.doorway(y=2.0 if is_pulled else -2.0), (0.3, 4.2, 0) if is_pulled else BEYOND
    before = judge.state()
    api.find_moving_parts()
    take = api.walk(figure, goal)
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]], door.walls, goal)
    assert_operated(figure, take, door)
    assert opening(1) == pytest.approx(0, abs=1e-5) and opening(take.frame_end) > 1
    left_open = opening(take.frame_end)
    assert opening(api.walk(figure, (0, 0, 0)).frame_end) == left_open
    judge.go(1)
    api.clear(figure)
    assert judge.state() == before


def test_a_door_is_shut_behind_with_a_prop_in_the_other_hand(figure):
    door, can = joinery.doorway(y=-3.0, x=2.0), handling.can((0, -0.55, 0.78))
    scenes.table()
    api.find_moving_parts()
    api.pick_up(figure, can, hand="R")
    take = api.walk(figure, (2, -5.5, 0), doors="close")
    assert_operated(figure, take, door)
    assert abs(opening(take.frame_end)) < 0.01 and api.holding(figure) == {"R": can}
    assert handling.slip(figure, "R", can, take.frame_start, take.frame_end) < 0.003


def test_a_door_that_may_not_be_opened_is_refused_by_name(figure):
    door = joinery.doorway()
    assert "'Panel'" in (text := str(judge.refusal(api.walk, figure, BEYOND))) and "Find Moving Parts" in text
    api.find_moving_parts()
    assert "Avoid" in str(judge.refusal(api.walk, figure, BEYOND, doors="avoid"))
    assert "already shut" in str(judge.refusal(api.close, figure, door.leaf))
    api.mark_moving_part(door.leaf, locked=True)
    for request, target in ((api.walk, BEYOND), (api.open, door.leaf)):
        assert "'Panel' is locked" in str(judge.refusal(request, figure, target))


def test_what_lies_in_a_drawer_goes_with_it(figure):
    drawer = joinery.drawer()
    thing = handling.slab("Thing", (0.1, -1.35, drawer.floor), (0.06, 0.06, 0.05))
    drawer.moving.append(thing)
    take = api.open(figure, drawer.leaf, hand="L", arrive=110)
    assert take.events["grasp"] == 110 and opening(take.frame_end) > 0.25
    assert_operated(figure, take, drawer)
    assert_operated(figure, take := api.close(figure, drawer.leaf), drawer)
    assert abs(opening(take.frame_end)) < 0.001


def test_a_lid_is_raised_as_far_as_is_asked_and_lowered_again(figure):
    chest = joinery.chest()
    raised, lowered = api.open(figure, chest.leaf, amount=0.8), api.close(figure, chest.leaf)
    assert opening(raised.frame_end) == pytest.approx(0.8 * api.moving_parts()[0].range, abs=0.01)
    assert abs(opening(lowered.frame_end)) < 0.001
    assert_operated(figure, lowered, chest)


def test_pick_up_opens_the_cupboard(figure):
    cupboard = joinery.cupboard()
    can = handling.can((0.05, -1.3, cupboard.shelf))
    api.find_moving_parts()
    take = api.pick_up(figure, can)
    assert opening(take.events["grasp"]) > 1 and list(api.holding(figure).values()) == [can]
    assert_operated(figure, take, cupboard)


def test_put_down_opens_the_drawer_and_finds_its_spot_there(figure):
    drawer, die = joinery.drawer(), handling.can((0.15, -1.3, 0.822), height=0.08)
    api.find_moving_parts()
    api.pick_up(figure, die)
    api.put_down(figure, (0, -1.33, drawer.floor))
    take = api.close(figure, drawer.leaf)
    assert np.allclose(handling.base(die, take.frame_end), (0, -1.33, drawer.floor), atol=0.01)


def test_a_shot_plans_its_doors_again_and_others_find_them_open(figure):
    door, other = joinery.doorway(), api.add_mannequin((-2, 0.5, 0))
    api.find_moving_parts()
    api.add_step(figure, "walk", target=BEYOND)
    (step,) = api.plan_shot().steps
    left_open = opening(step.frame_end)
    assert opening(api.walk(other, (-2, -4, 0), frame=step.frame_end).frame_end) == left_open > 1
    assert "Clear" in str(judge.refusal(api.forget_moving_parts))
    api.clear(other)
    judge.go(1)
    assert [step.state for step in api.shot().steps] == ["planned"]
    api.mark_moving_part(door.leaf, other_edge=True)
    assert [step.state for step in api.shot().steps] == ["out_of_date"]
    (step,) = api.plan_shot().steps
    judge.go(step.frame_end)
    assert judge.vertices_of([door.leaf])[:, 0].mean() > 0.2


@pytest.mark.parametrize("doors", ["leave", "close"])
def test_two_characters_take_turns_at_one_door(figure, doors):
    joinery.doorway(), api.find_moving_parts()
    other = api.add_mannequin((-1.5, 1, 0))
    api.add_step(figure, "walk", target=(3, -5, 0), doors=doors)
    api.add_step(other, "walk", target=(-2, -5, 0))
    assert not api.check(other, 1, api.plan_shot().frame_end)
    if doors == "leave":  # the second has to open the door itself once the first goes elsewhere
        api.change_step(figure, 1, target=(4, 1, 0))
        assert [step.state for step in api.shot().steps] == ["out_of_date"] * 2
        assert not api.check(other, 1, api.plan_shot().frame_end)


def test_a_door_s_keys_are_simplified_and_exported(figure, tmp_path):
    door = joinery.doorway()
    take = api.open(figure, door.leaf)
    judge.go(take.frame_end)
    corners = judge.vertices_of([door.leaf])
    api.simplify(figure)
    assert_operated(figure, take, door)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "door.glb"), export_animation_mode="ACTIVE_ACTIONS")
    scenes.new_file()
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "door.glb"))
    judge.go(take.frame_end)
    assert np.allclose(judge.vertices_of([bpy.data.objects["Panel"]]).mean(axis=0), corners.mean(axis=0), atol=0.002)
