"""Crowds and flocks in Blender."""

import csv
import json

import bpy
import judge
import numpy as np
import pytest
import scenes
import studio
from agents import hips, inventory, keys
from scipy.spatial.distance import pdist

from waypose import api
from waypose.addon import jobs, requests
from waypose.addon.crowd import bodies
from waypose.addon.stored import records, settings
from waypose.cli.main import main
from waypose.shots import files
from waypose.shots.crowds import CrowdPlan


def area(name, y, half=2.0, z=0.0, deep=0.7):
    corners = [(-half, y - deep, z), (half, y - deep, z), (half, y + deep, z), (-half, y + deep, z)]
    marker = scenes.mesh(name, corners, [range(4)])
    marker.hide_render = True
    return marker


@pytest.fixture
def square(figure):
    """A character off to one side, and two areas."""
    figure.location.x = 7
    return figure, area("South", -2.5), area("North", 2.5)


def footfalls(agent):
    return [step for motion in records.motions(agent) for step in motion.steps or ()]


def instances(frame):
    """The place and the pose of each instanced walker."""
    judge.go(frame)
    shown = bpy.context.evaluated_depsgraph_get().object_instances
    return [(one.matrix_world.translation[:], one.object.name) for one in shown if one.is_instance]


def test_people_take_real_steps_up_a_stair(figure):
    figure.location.x = 7
    treads = [scenes.box("Tread", (-1, -0.28 * n - 0.3, 0), (1, -0.28 * n, 0.18 * n + 0.18)) for n in range(4)]
    deck = scenes.box("Deck", (-2, -4, 0.8), (2, -1.12, 0.9))
    ground, before = [bpy.data.objects["Floor"], *treads, deck], judge.state()[2][figure.name]
    crowd = api.crowd(figure, api.Flow(area("Foot", 1.8), area("Top", -3, z=0.9), 2), seconds=9)
    assert not crowd.unresolved and judge.state()[2][figure.name] == before
    assert (hips(crowd.agents, [crowd.frame_end])[0, :, 1:] * (-1, 1) > (2.2, 1.7)).all()
    assert {skin.data for agent in crowd.agents for skin in judge.skins(agent)} == {judge.skins(figure)[0].data}
    span = range(40, 170)
    slide, flight = judge.footing(crowd.agents[0], span, ground)
    assert slide < 0.004 and flight < 0.02 and judge.sunk(crowd.agents[0], span, [*treads, deck], 4.5) < 0.005


def test_shoulders_turn_in_a_narrow_door(square):
    figure, south, north = square
    walls = scenes.wall(0, 0.46)
    crowd = api.crowd(figure, api.Flow(south, north, 1), seconds=9)
    (agent,) = crowd.agents
    passing = 1 + int(np.abs(hips([agent], judge.frames(crowd))[:, 0, 1]).argmin())
    assert abs(np.sin(np.radians(judge.stance(agent, passing)[1]))) > 0.35
    assert not crowd.unresolved and judge.depth(agent, range(passing - 25, passing + 25), walls, 2.5) < 0.005


@pytest.mark.blender_data
def test_one_agent_is_edited_and_the_others_stay(square):
    figure, south, north = square
    before = inventory()
    crowd = api.crowd(figure, [api.Flow(south, north, 2), api.Flow(north, south, 2)], seconds=7, detail="cycles")
    first, second, third, fourth = crowd.agents
    approved, span = keys([second, third, fourth]), range(1, 211, 4)
    assert not api.reroute_agent(first, (-3.5, 0.5, 0)).unresolved
    assert np.linalg.norm(hips([first], [211])[0, 0, :2] - (-3.5, 0.5)) < 0.3
    assert min(pdist(row).min() for row in hips(crowd.agents, span)) > 0.38
    track = hips([first], span)
    api.change_detail(first, "footprints")
    assert np.abs(hips([first], span) - track).max() < 0.16 and footfalls(first)
    assert keys([second, third, fourth]) == approved

    api.lock_agent(second)
    assert "locked" in str(judge.refusal(api.remove_agent, second))
    api.remove_agent(third)
    updated = api.update_crowd(seed=3)
    assert (
        updated.agents == (first, second, fourth) and keys([second]) == approved[:1] and keys([fourth]) != approved[2:]
    )
    assert min(pdist(row).min() for row in hips(updated.agents, span)) > 0.38
    api.clear_crowd()
    assert inventory() == before


def test_what_the_user_has_done_to_an_agent_is_kept(square):
    figure, south, north = square
    judge.skins(figure)[0].hide_render = True
    crowd = api.crowd(figure, api.Flow(south, north, 2), seconds=2, seed=5, detail="cycles")
    (first, second), (skin,), made = crowd.agents, judge.skins(crowd.agents[0]), keys(crowd.agents)
    assert not skin.hide_render and skin.keyframe_insert("hide_viewport", frame=9)
    twin, hat = first.copy(), scenes.add("Hat", location=(0, 0, 2))
    twin.name, hat.parent, twin.animation_data.action = "Bob", first, first.animation_data.action.copy()
    crowd.collection.objects.link(twin), crowd.collection.objects.unlink(second)
    bpy.context.scene.collection.objects.link(second)
    assert api.update_crowd().agents == (first, second) and keys(crowd.agents) == made
    assert len(judge.curves(skin.animation_data.action)) == 1
    worn = hat.matrix_world.copy()
    api.clear_crowd(), scenes.update()
    assert {obj.name for obj in bpy.context.scene.objects if obj.type == "ARMATURE"} == {figure.name, "Bob"}
    assert np.allclose(hat.matrix_world, worn, atol=1e-5)


@pytest.mark.blender_data
def test_an_update_removes_only_the_parts_of_deleted_agents(square):
    figure, south, north = square
    scenes.add("Badge", location=(0, 0, 1.4)).parent = figure
    crowd = api.crowd(figure, api.Flow(south, north, 3), seconds=1, detail="cycles")
    (kept, removed, deleted), made = crowd.agents, keys(crowd.agents[:1])
    parts = kept.children
    for part in parts:
        part.parent, part.matrix_basis = None, part.matrix_world.copy()
    assert api.update_crowd().agents == crowd.agents and {*parts} < {*crowd.collection.objects}
    assert keys([kept]) == made
    bpy.data.objects.remove(removed)
    with bpy.context.temp_override(selected_objects=[deleted]):
        bpy.ops.object.delete()
    assert api.update_crowd().agents == (kept,)
    assert {obj for obj in crowd.collection.objects if obj.name != "Crowd Walkers"} == {kept, *parts}


def test_a_keyed_hero_and_a_moving_box_are_given_way_to(square):
    figure, south, north = square
    hero = api.add_mannequin((0, 3.6, 0))
    cart = scenes.box("Cart", (-0.4, -0.3, 0), (0.4, 0.3, 1.2))
    scenes.key_line(cart, {1: (-4, 0, 0.6), 200: (5, 0, 0.6)})
    api.add_step(hero, "walk", (0, -4, 0)), api.plan_shot()
    approved, span = keys([hero]), range(1, 200, 3)
    crowd = api.crowd(figure, api.Flow(south, north, 5), seconds=7, frame=1, detail="cycles")
    at, carts = hips([hero, *crowd.agents], span), np.interp(span, (1, 200), (-4, 5))
    assert api.shot().steps[0].state == "planned" and keys([hero]) == approved and not crowd.unresolved
    assert np.linalg.norm(at[:, 1:] - at[:, :1], axis=2).min() > 0.45
    assert np.maximum(np.abs(at[:, 1:, 0] - carts[:, None]) - 0.4, np.abs(at[:, 1:, 1]) - 0.3).min() > 0.15


@pytest.mark.blender_data
def test_detail_falls_with_distance_and_all_of_it_plays_from_a_file(square, tmp_path):
    figure, *_ = square
    bpy.context.scene.camera = scenes.add("Camera", bpy.data.cameras.new("Camera"), (-9, 0, 1))
    before, flows = inventory(), [api.Flow((x, -4, 0), (x, 4, 0), 1, speed=1.3) for x in (-7, -2, 4)]
    crowd = api.crowd(figure, flows, seconds=5, near=4, far=9)
    assert [bool(footfalls(agent)) for agent in crowd.agents] == [True, False] and crowd.walkers == 1
    shown = [instances(frame)[0] for frame in range(100, 130)]
    speed = np.linalg.norm(np.subtract(shown[-1][0], shown[0][0])) * 30 / 29
    assert 0.9 < speed < 1.7 and len({pose for _, pose in shown}) > 10 and instances(1)[0][1] == instances(5)[0][1]

    api.export_tracks(tmp_path / "tracks.csv")
    rows = list(csv.DictReader((tmp_path / "tracks.csv").read_text().splitlines()))
    own = next(row for row in rows if (row["id"], row["frame"]) == ("2", "33"))
    assert len(rows) == 3 * 51 and [float(own[axis]) for axis in "xy"] == pytest.approx(shown[0][0][:2], abs=0.05)

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "crowd.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "crowd.blend"))
    assert instances(100)[0] == shown[0]
    assert len(api.change_detail(2, "cycles").agents) == 3 and not instances(100)
    api.clear_crowd()
    assert inventory() == before


def test_people_are_under_way_or_enter_over_time_and_leave(square):
    figure, south, north = square
    flows = [api.Flow(south, north, 1, "walking"), api.Flow(north, south, 3, "over_time", over=3, leave=True)]
    crowd = api.crowd(figure, flows, seconds=11, detail="cycles")
    assert np.linalg.norm(np.diff(hips(crowd.agents[:1], [1, 4])[:, 0], axis=0)) > 0.08
    counts = []
    for frame in (1, 105, crowd.frame_end):
        judge.go(frame)
        counts.append(sum(not judge.skins(agent)[0].hide_render for agent in crowd.agents[1:]))
    assert counts == [0, 3, 0]


def test_people_walk_as_the_users_clips_do(takes, square):
    figure, south, north = square
    (action,) = takes("Ahead")
    actor = studio.performer(action)
    theirs, plain = (
        studio.elbow(actor, range(60, 120)),
        api.crowd(figure, api.Flow(south, north, 1), seconds=4, frame=1),
    )
    assert theirs - studio.elbow(plain.agents[0], range(90, 120)) > 12
    flows = [api.Flow((x, -3, 0), (x, 3, 0), 1, detail=detail) for x, detail in ((-4, "footprints"), (4, "cycles"))]
    for agent in api.crowd(figure, flows, seconds=4, frame=1, clips=[actor]).agents:
        assert abs(studio.elbow(agent, range(90, 120)) - theirs) < 6


@pytest.mark.blender_data
def test_an_update_uses_clips_with_their_options(takes, square, tmp_path):
    figure, south, north = square
    (action,) = takes("Ahead")
    clip = api.Clip(actor := studio.performer(action), "brisk", action, mirror=False, rate=36)
    agents = api.crowd(figure, api.Flow(south, north, 1), seconds=2, detail="cycles", clips=clip).agents
    made, actor.name, action.name = keys(agents), "Renamed", "Renamed"
    assert keys(api.update_crowd().agents) == made
    api.export_shot(tmp_path / "shot.toml")
    assert files.read(tmp_path / "shot.toml").crowds[0].clips == ("Renamed",)


def test_other_processes_plan_the_same_keys(figure, monkeypatch):
    figure.location.x = 7
    scenes.wall(0, 1.0)
    found = []
    for seconds in (1e9, 1):
        monkeypatch.setattr(bodies, "SECONDS_PER_PROCESS", seconds)
        flows = [api.Flow((0, 1.3 * side, 0), (0, -3 * side, 0), 2) for side in (1, -1)]  # who meet in the door
        found.append(keys((crowd := api.crowd(figure, flows, seconds=4)).agents))
        api.clear_crowd(crowd)
    assert found[0] == found[1]


def test_what_cannot_be_done_is_refused_by_name(square):
    figure, south, north = square
    tiny, before = area("Mat", 6, 0.5, deep=0.5), inventory()

    def refused(*flow, **options):
        error = judge.refusal(lambda: api.crowd(figure, api.Flow(*flow), **{"seconds": 5} | options))
        return f"{error.status}: {error}"

    assert refused(tiny, south, 9).startswith("start_blocked: 'Mat' has room for")
    assert refused(south, tiny, 9).startswith("goal_blocked: 'Mat' has room for")
    assert "20,000" in refused(south, north, 20_001).replace("20000", "20,000")
    assert "500" in refused(south, north, 600, detail="cycles")
    assert "corridors" in refused(south, north, 1, routes="corridor") and "Nowhere" in refused("Nowhere", north, 1)
    assert inventory() == before
    canopy = scenes.box("Canopy", (-9, -4, 1.2), (9, -1, 1.25))
    assert "'Canopy' leaves no room to stand upright in 'South'" in refused(south, north, 2)
    bpy.data.objects.remove(canopy)
    scenes.box("Barrier", (-10, 0, 0), (10, 0.1, 2))
    assert refused(south, north, 2).startswith("no_route: From 'South' to 'North'") and "Barrier" in refused(
        south, north, 2
    )


def test_a_crowd_that_is_cancelled_leaves_nothing(square):
    figure, south, north = square
    before, state = inventory(), judge.state()
    job = jobs.Job(requests.populate(CrowdPlan(figure, api.Flow(south, north, 3), 3)))
    while job.progress.stage != "Keying 3 of 3":
        assert not job.step(0)
    job.cancel()
    assert inventory() == before and judge.state() == state


@pytest.mark.blender_data
def test_the_panel_makes_a_crowd_and_exports_it_as_a_shot_file(square, tmp_path):
    figure, south, north = square
    stored, operators = settings.of(bpy.context.scene).crowd, bpy.ops.waypose
    bpy.ops.object.select_all(action="DESELECT")
    south.select_set(True), north.select_set(True)
    bpy.context.view_layer.objects.active = north
    operators.add_flow(), operators.add_crowd_characters()
    stored.flows[0].count, stored.seconds, stored.detail = 3, 3, "cycles"
    assert operators.crowd() == {"FINISHED"}
    agents = [obj for obj in api.crowds()[0].objects if obj.type == "ARMATURE"]
    made = keys(agents)
    bpy.context.view_layer.objects.active = judge.skins(agents[0])[0]
    assert operators.lock_agent() == operators.update_crowd(seed=1) == {"FINISHED"}
    assert [before == after for before, after in zip(made, keys(agents), strict=True)] == [True, False, False]

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    api.export_shot(shot := tmp_path / "shot.toml")
    assert files.read(shot).crowds[0].flows == (api.Flow("South", "North", 3),)
    operators.clear_crowd(), stored.flows.clear(), api.import_shot(shot)
    assert (stored.flows[0].goal, stored.characters[0].object) == (north, figure) and not api.crowds()
    outputs = ["--write", "shot.json", "--write", "shot.csv", "--output", str(tmp_path)]
    assert main(["run", str(shot), *outputs]) == 0
    assert len(json.loads((tmp_path / "shot.json").read_text())["crowds"][0]["agents"]) == 3
    assert (tmp_path / "shot.csv").read_text().count("\n") == 1 + 3 * 31


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[crowds]", "double brackets"),
        ("[[crowds]]\ncharacters = ['A']\nflows = []", "needs `seconds`"),
        ("[[crowds]]\ncharacters = 'A'\nseconds = 5\nflows = [{start = 3, goal = 'B', count = 1}]", "Crowd 1: `start`"),
        ("[[crowds]]\ncharacters = 'A'\nseconds = 5\nflows = [{start = 'A', goal = 'B', cuont = 1}]", "count"),
    ],
)
def test_a_shot_file_says_what_is_wrong_with_a_crowd(text, said):
    with pytest.raises(api.PlanError, match=said):
        files.parse(f"version = 1\n{text}".encode())


@pytest.mark.blender_data
def test_a_flock_follows_a_curve_past_an_obstacle(blender):
    bird, pillar = (
        scenes.box("Bird", (9.9, -0.1, 0), (10.1, 0.1, 0.05)),
        scenes.box("Pillar", (-0.4, -0.4, -9), (0.4, 0.4, 9)),
    )
    bpy.ops.curve.primitive_nurbs_path_add(radius=3)
    leader, before = bpy.context.object, inventory()
    flock = api.flock(bird, 12, leader, seconds=3)
    for frame in judge.frames(flock):
        judge.go(frame)
        places = np.array([member.children[0].matrix_world.translation for member in flock.members])
        assert np.abs(places[:, :2]).max(axis=1).min() > pillar.dimensions.x / 2 + 0.09
    assert places[:, 0].min() > 2 and flock.members[0].children[0].data == bird.data
    api.clear_crowd(flock)
    assert inventory() == before


def test_a_flock_follows_a_mesh_and_beats_its_wings_out_of_step(blender):
    bird, leader = scenes.box("Bird", (8.9, -0.1, 0), (9.1, 0.1, 0.1)), scenes.box("Leader", (-1, -1, -1), (1, 1, 1))
    wing = scenes.add("Wing")
    wing.parent, bird.hide_viewport = bird, True
    scenes.key_line(wing, {1: (0, 0, 0), 11: (0, 0, 1)}), scenes.key_line(bird, {1: (9, 0, 0), 9: (9, 9, 0)})
    bird.keyframe_insert("color", frame=1), bird.keyframe_insert("color", frame=9)
    bird.animation_data.action.use_fake_user = True
    before, flock = inventory(), api.flock(bird, 5, leader, seconds=2, frame=-100)
    judge.go(-55)
    copies = [member.children[0] for member in flock.members]
    assert not any(copy.hide_viewport or copy.location.length for copy in copies)
    assert len({round(copy.children[0].location.z, 2) for copy in copies}) > 2
    api.clear_crowd(flock)
    assert inventory() == before
