"""Crowds whose flows start or end on seats."""

import json

import bpy
import judge
import numpy as np
import pytest
import scenes
from agents import hips, inventory, keys

from waypose import api
from waypose.addon.stored import records, roster, settings
from waypose.shots import files

SEAT_HEIGHT = 0.45


def furniture(name, middles, half_width=0.24):
    """Add an empty with a seat and a back rest under it at each of some x. The front edges are at y = 0, facing -Y."""
    parent = scenes.add(name, None)
    for x in middles:
        left, right = x - half_width, x + half_width
        scenes.box("Seat", (left, 0, 0), (right, 0.44, SEAT_HEIGHT)).parent = parent
        scenes.box("Back", (left, 0.44, 0), (right, 0.5, 0.9)).parent = parent
    scenes.update()
    return parent


def events(agent):
    return {name: frame for motion in records.motions(agent) for name, frame in motion.events.items()}


def is_seated(agent, frame):
    ((_, y, z),) = hips([agent], [frame])[0]
    return 0 < y < 0.44 and SEAT_HEIGHT < z < SEAT_HEIGHT + 0.16


@pytest.fixture
def person(figure):
    """The mannequin, off to one side."""
    figure.location.x = 7
    return figure


def test_people_sit_down_on_places_of_their_own_and_stay_alive(person):
    chairs = furniture("Chairs", (-0.4, 0.4))
    crowd = api.crowd(person, api.Flow((0, -2.5, 0), chairs, 2, sit=True), seconds=11, detail="instances")
    assert not crowd.unresolved and not crowd.walkers and "Only people with footprints can sit" in crowd.messages[0]
    assert sorted(hips(crowd.agents, [crowd.frame_end])[0, :, 0]) == pytest.approx([-0.4, 0.4], abs=0.06)
    for agent in crowd.agents:
        seated = events(agent)["seated"]
        assert is_seated(agent, seated) and is_seated(agent, crowd.frame_end)
        assert np.ptp(judge.joints(agent, range(seated + 30, crowd.frame_end))["head"], axis=0).max() > 0.002
    span = range(seated - 70, seated)
    assert judge.footing(agent, span, [bpy.data.objects["Floor"]])[0] < 0.004
    assert judge.depth(agent, span, chairs.children, 5) < 0.025

    # An agent that is planned again finds the one place that is free, and the other stays as it was.
    first, second = crowd.agents
    kept, place = keys([second]), hips([first], [crowd.frame_end])[0, 0]
    assert not api.reroute_agent(first, seed=2).messages and keys([second]) == kept
    assert hips([first], [crowd.frame_end])[0, 0, 0] == pytest.approx(place[0], abs=0.06)
    assert "only people with footprints" in str(judge.refusal(api.change_detail, first, "cycles"))
    api.remove_agent(first)
    assert keys([second]) == kept


def test_a_person_stands_up_after_another_has_gone_round_their_legs(person):
    bench = furniture("Bench", (0,), 0.3)
    sitting = api.Flow(bench, (0, -2.5, 0), 1, entry="seated")
    passing = api.Flow((-1.5, -0.35, 0), (2.2, -0.35, 0), 1, entry="walking", speed=0.6)
    crowd = api.crowd(person, [sitting, passing], seconds=7, frame=1)
    sitter, walker = crowd.agents
    assert not crowd.unresolved and is_seated(sitter, 1) and hips([sitter], [crowd.frame_end])[0, 0, 1] < -1.5
    path = hips([walker], judge.frames(crowd))[:, 0]
    passes = 1 + int(np.abs(path[:, 0]).argmin())
    assert passes < events(sitter)["upright"] and path[passes - 1, 1] < -0.65
    assert judge.depth(walker, range(max(passes - 20, 1), passes + 20), judge.skins(sitter), 4) < 0.005
    upright = events(sitter)["upright"]
    assert judge.footing(sitter, range(upright - 10, upright + 50), [bpy.data.objects["Floor"]])[0] < 0.004


def test_seats_that_cannot_be_used_are_refused_and_nothing_changes(person):
    bench = furniture("Bench", (0,), 3.0)
    before = inventory()

    def refusal(*flows, **options):
        return str(judge.refusal(api.crowd, person, flows, seconds=5, **options))

    assert "10 free places, and 30 are to sit" in refusal(api.Flow((0, -5, 0), bench, 30, sit=True))
    assert "no seat on 'Floor'" in refusal(api.Flow("Floor", (0, -3, 0), 1, entry="seated"))
    assert "not one of the crowd's obstacles" in refusal(
        api.Flow((0, -3, 0), bench, 1, sit=True), exclude=bench.children
    )
    assert "also use it as ground" in refusal(api.Flow((0, -3, 0), bench, 1, sit=True), api.Flow(bench, (0, -3, 0), 1))
    assert inventory() == before
    with pytest.raises(api.PlanError, match="both sit down at their goal and leave"):
        api.Flow("Hall", "Bench", 1, leave=True, sit=True)


def test_the_panel_and_shot_files_keep_the_seats_of_a_flow(person, tmp_path):
    bench, stored = furniture("Bench", (0,), 0.3), settings.of(bpy.context.scene).crowd
    stored.characters.add().object, stored.seconds = person, 8
    flow = stored.flows.add()
    flow.start, flow.goal, flow.count, flow.entry, flow.over, flow.sit = bench, bench, 1, "seated", 4, True
    assert bpy.ops.waypose.crowd() == {"FINISHED"}
    (crowd,) = api.crowds()
    agent = roster.agents_of(crowd)[0]
    assert is_seated(agent, 1) and not events(agent) and json.loads(crowd[roster.ROSTER])["version"] == 2

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    api.export_shot(shot := tmp_path / "shot.toml")
    assert files.read(shot).crowds[0].flows == (api.Flow("Bench", "Bench", 1, "seated", 4, sit=True),)
    stored.flows.clear()
    api.import_shot(shot)
    assert (stored.flows[0].entry, stored.flows[0].over, stored.flows[0].sit) == ("seated", 4, True)

    # The one place is taken now, which the operator's own flow finds out.
    with pytest.raises(RuntimeError, match="0 free places and 1 taken"):
        bpy.ops.waypose.crowd(start="Bench", goal="Bench", count=1, seated=True, sit=True)
