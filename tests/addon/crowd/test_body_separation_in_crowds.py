"""The bodies of a crowd keep out of each other and of keyed characters, and what is left is listed."""

from itertools import combinations

import bpy
import judge
import numpy as np
import pytest
import scenes
from agents import hips, keys

from waypose import api
from waypose.planners.crowd import body_separation


def meetings(people, span, within=0.62):
    """Return each frame on which two people's hips are near, with the two."""
    at = hips(people, span)
    return [
        (frame, people[a], people[b])
        for frame, row in zip(span, at, strict=True)
        for a, b in combinations(range(len(people)), 2)
        if np.linalg.norm(row[a] - row[b]) < within
    ]


def crossings(met):
    """Return the meetings in which two skins cross."""
    return [own for own in met if judge.depth(own[1], [own[0]], judge.skins(own[2])) > 0.003]


def at_a_door(figure, **options):
    figure.location.x, walls = 7, scenes.wall(0, 1.0)
    flows = [api.Flow((0, 2 * side, 0), (0, -3 * side, 0), 3) for side in (1, -1)]
    return api.crowd(figure, flows, seconds=5, frame=1, **options), walls


@pytest.mark.parametrize("detail", ["footprints", "cycles"])
def test_people_in_a_door_keep_out_of_each_other(figure, detail):
    crowd, walls = at_a_door(figure, detail=detail)
    met = meetings(crowd.agents, np.arange(60, 150, 7.5))
    assert len(met) > 15 and not crossings(met) and not crowd.unresolved
    agent = met[len(met) // 2][1]
    assert judge.jolt(agent, range(60, 150))[0] < 85 and judge.depth(agent, range(60, 150), walls, 7.5) < 0.005
    if detail == "footprints":
        assert judge.footing(agent, range(60, 150), [bpy.data.objects["Floor"]])[0] < 0.004
    else:
        others = [other for other in crowd.agents if other != agent]
        approved = keys(others)
        assert not api.change_detail(agent, "footprints").unresolved and keys(others) == approved
        assert not crossings([own for own in meetings(crowd.agents, np.arange(60, 150, 7.5)) if agent in own])


def test_skins_that_cross_are_listed(figure, monkeypatch):
    monkeypatch.setattr(body_separation, "ROUNDS", 0)
    crowd, _ = at_a_door(figure, detail="cycles")
    crossed = [
        own
        for own in meetings(crowd.agents, range(60, 150, 8))
        if judge.depth(own[1], [own[0]], judge.skins(own[2])) > 0.008
    ]
    assert crossed
    for frame, *pair in crossed:
        names = {agent.name for agent in pair}
        assert any({one.character, one.obstacle} == names and frame in one.frames for one in crowd.unresolved)


def test_instanced_walkers_that_touch_are_listed(figure):
    crowd, _ = at_a_door(figure, detail="instances")
    worst = crowd.unresolved[0]
    judge.go(worst.frame)
    shown = bpy.context.evaluated_depsgraph_get().object_instances
    spots = np.array([one.matrix_world.translation[:2] for one in shown if one.is_instance])
    pair = [int(name.removeprefix("walker ")) for name in (worst.character, worst.obstacle)]
    assert worst.amount > 0.02 and np.linalg.norm(spots[pair] - worst.where[:2], axis=1).max() < 0.6


def test_people_keep_out_of_the_arms_that_a_keyed_character_holds_out(figure):
    figure.location.x, hero = 7, api.add_mannequin((0, 0, 0))
    for side, sign in (("L", 1), ("R", -1)):
        api.reach(hero, (0.85 * sign, -0.15, 1.35), hand=side, frame=None if side == "R" else -200)
    approved = keys([hero])
    flows = [api.Flow((x, -2, 0), (x, 2.5, 0), 1) for x in (-0.65, 0.65)]
    crowd = api.crowd(figure, flows, seconds=6, frame=1)
    met = meetings([hero, *crowd.agents], range(40, 180, 6), 1.3)
    assert met and not crossings(met) and not crowd.unresolved and keys([hero]) == approved
    assert (hips(crowd.agents, [180])[0, :, 1] > 1).all()


def test_a_large_head_gets_the_room_that_it_needs(figure):
    head = api.bone_map(figure)["head"]
    helmet = scenes.box("Helmet", (-0.4, -0.4, 1.6), (0.4, 0.4, 1.9))
    helmet.parent, helmet.parent_type, helmet.parent_bone, helmet.matrix_world = (
        figure,
        "BONE",
        head,
        helmet.matrix_world.copy(),
    )
    figure.location.x = 7
    flows = [api.Flow((0, 2.5 * side, 0), (0, -3 * side, 0), 2) for side in (1, -1)]
    crowd = api.crowd(figure, flows, seconds=5, frame=1, detail="cycles")
    assert not crowd.unresolved and not meetings(crowd.agents, range(1, 150, 5), 0.85)


def test_a_moving_object_that_cannot_be_avoided_is_listed(figure):
    figure.location.x, boom = 7, scenes.box("Boom", (-4, -0.05, 0), (4, 0.05, 0.1))
    scenes.key_line(boom, {1: (0, 6, 1.3), 30: (0, -6, 1.3)})
    (found,) = api.crowd(figure, api.Flow((0, 0, 0), (2, 0, 0), 1), seconds=2, frame=1, detail="cycles").unresolved
    assert (found.kind, found.obstacle) == ("penetration", "Boom")


def test_a_flock_lists_who_is_hit_or_shut_off(blender):
    bird, leader = scenes.box("Bird", (29.9, -0.1, 0), (30.1, 0.1, 0.1)), scenes.add("Leader")
    wall = scenes.box("Wall", (-90, 3, -90), (90, 3.2, 90))
    scenes.key_line(leader, {1: (0, 0, 0), 60: (0, 20, 0)})
    assert [one.kind for one in api.flock(bird, 3, leader, seconds=4, frame=1).unresolved] == ["stuck"] * 3
    api.clear_crowd()
    scenes.key_line(wall, {1: (0, 3, 0), 40: (0, -9, 0)})
    assert {one.obstacle for one in api.flock(bird, 9, (0, 0, 0), seconds=2, frame=1).unresolved} == {"Wall"}
