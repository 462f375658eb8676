"""Every planner on a body, and the roadmaps and attractors that are kept in the file."""

import io
from itertools import pairwise

import bpy
import judge
import numpy as np
import pytest
import scenes
from scenes import LOWER_SHELF, SHELF

from waypose import api, planners
from waypose.addon import notes
from waypose.planners.archive import from_text, pack, to_text
from waypose.planners.manipulation.memory import RoadmapMemory
from waypose.planners.manipulation.path_planner import PLANNERS
from waypose.shots.options import PLANNER
from waypose.ui import learning

LEARNERS = {"prm": "roadmap", "attractors": "attractors"}


def there_and_back(figure, planner):
    if planner == "prm" and not figure.waypose.roadmap:
        api.build_roadmap(figure, postures=120)
    return [api.reach(figure, target, hand="R", planner=planner) for target in (LOWER_SHELF, SHELF, LOWER_SHELF)]


def arrays(text):
    return dict(np.load(io.BytesIO(from_text(text)), allow_pickle=False))


def test_the_panel_offers_every_planner():
    assert list(PLANNER.type.names) == list(PLANNERS)


@pytest.mark.parametrize("planner", PLANNERS)
def test_each_planner_reaches_and_relaxes(figure, shelves, planner):
    takes = there_and_back(figure, planner)
    judge.assert_sound(figure, takes, shelves, LOWER_SHELF)
    assert takes[1].explored.shape[1:] == (5, 3) and len(takes[1].explored) and not takes[1].messages
    judge.assert_sound(figure, [api.relax(figure, planner=planner)], shelves)
    for learner, name in LEARNERS.items():
        assert bool(getattr(figure.waypose, name)) == (planner == learner)


@pytest.mark.parametrize("name", ["rrt", "rrt_connect", "sbl", "prm", "attractors"])
def test_each_exported_planner_takes_a_captured_space(figure, shelves, name):
    model = api.capture(figure)
    valid = filter(model.is_valid, model.space.sample(np.random.default_rng(2), 200))
    goal = next(q for q in valid if model.space.free_share(model.start, q) < 1 and model.fingertip(q, "R")[1] > -0.2)
    path = getattr(planners, name)(model.space, model.start, goal, settings=planners.SearchSettings(step=1.0))
    assert all(model.space.free_share(a, b) == 1 for a, b in pairwise(path.waypoints))


def test_auto_ignores_what_was_learned(figure, shelves):
    keys = judge.keys(there_and_back(figure, "auto")[-1].action)
    for planner in LEARNERS:
        api.clear(figure)
        there_and_back(figure, planner)
    api.clear(figure)
    assert judge.keys(there_and_back(figure, "auto")[-1].action) == keys


@pytest.mark.parametrize("planner", LEARNERS)
def test_it_is_saved_with_the_file_and_gives_the_same_keys(figure, shelves, planner, tmp_path):
    there_and_back(figure, planner)
    api.clear(figure)
    name, path = figure.name, str(tmp_path / "learned.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path)
    keys = judge.keys(there_and_back(figure, planner)[-1].action)
    bpy.ops.wm.open_mainfile(filepath=path)
    takes = there_and_back(bpy.data.objects[name], planner)
    assert judge.keys(takes[-1].action) == keys and not any(take.messages for take in takes)


def test_a_change_casts_doubt_on_the_edges_that_it_touches_and_on_few_others(figure):
    post = scenes.box("Post", (-0.33, -0.5, 0.9), (-0.27, -0.44, 1.5))
    api.build_roadmap(figure, postures=300)
    memory = RoadmapMemory(from_text(figure.waypose.roadmap))
    post.location.x += 0.55
    model = api.capture(figure)
    roadmap = memory.open(model.space, model._scenery, planners.Progress()).roadmap
    truth = np.array([model.is_valid(a) and model.space.free_share(a, b) == 1 for a, b in roadmap.nodes[roadmap.edges]])
    known, before = roadmap.free | roadmap.blocked, arrays(figure.waypose.roadmap)["states"] == 0
    assert (truth[known] == roadmap.free[known]).all() and not memory.messages
    assert (truth != before).sum() > 20 and known.mean() > 0.55


def spoiled(text, **changes):
    return to_text(pack(arrays(text) | changes))


def pickled(text):
    stream = io.BytesIO()
    np.savez(stream, **arrays(text) | {"skin": np.array([print], object)})
    return to_text(stream.getvalue())


DAMAGE = {
    "not base64": lambda text: "¡" + text,
    "cut short": lambda text: text[: len(text) // 8 * 4],
    "a changed byte": lambda text: to_text((data := from_text(text))[:400] + bytes([data[400] ^ 1]) + data[401:]),
    "a pickle": pickled,
    "not numbers": lambda text: spoiled(text, skin=np.array(["a"])),
    "a wrong count": lambda text: spoiled(text, edges=np.array([[0, 10**6]]), counts=np.array([3, 900])),
    "not finite": lambda text: spoiled(text, skeleton=np.nan * arrays(text)["skeleton"]),
}


@pytest.mark.parametrize("planner", LEARNERS)
def test_damage_is_found_told_and_mended(figure, shelves, planner):
    there_and_back(figure, planner)
    name, good = LEARNERS[planner], getattr(figure.waypose, LEARNERS[planner])
    for kind, damage in DAMAGE.items():
        memory = damage(good)
        setattr(figure.waypose, name, memory)
        learning.roadmap_edges(memory, 0), learning.attractor_marks(memory)
        assert "was damaged" in api.reach(figure, SHELF, hand="R", planner=planner, frame=1).messages[0], kind
        assert arrays(getattr(figure.waypose, name))["version"] == 2


@pytest.mark.parametrize("planner", LEARNERS)
def test_a_newer_format_is_refused_and_kept(figure, shelves, planner):
    newer = to_text(pack({"version": 3}))
    setattr(figure.waypose, LEARNERS[planner], newer)
    assert "newer Waypose" in str(judge.refusal(api.reach, figure, SHELF, planner=planner))
    assert getattr(figure.waypose, LEARNERS[planner]) == newer and api.reach(figure, SHELF)


@pytest.mark.parametrize(("planner", "name"), [("prm", "nodes"), ("attractors", "waypoints")])
def test_postures_of_version_1_are_kept(figure, shelves, planner, name):
    there_and_back(figure, planner)
    old = arrays(getattr(figure.waypose, LEARNERS[planner]))
    setattr(figure.waypose, LEARNERS[planner], to_text(pack(old | {"version": 1, name: old[name][:, :32]})))
    take = api.reach(figure, SHELF, hand="R", planner=planner, frame=1)
    new = arrays(getattr(figure.waypose, LEARNERS[planner]))
    assert not take.messages and new["version"] == 2 and len(old[name])
    np.testing.assert_array_equal(new[name][: len(old[name]), :32], old[name][:, :32])


def test_stale_data_is_rebuilt_with_its_own_recipe(figure, shelves):
    def told():
        api.clear(figure)
        return " ".join(api.reach(figure, SHELF, hand="R", planner="prm").messages)

    api.build_roadmap(figure, postures=100, sampler="halton")
    figure.location.x += 0.1
    assert "another stance" in told() and not told()
    figure.waypose.limits.elbow = (0.2, 1.2)
    assert "other joint limits" in told()
    figure.waypose.limits.property_unset("elbow")
    for vertex in judge.skins(figure)[0].data.vertices:
        vertex.co.y *= 1.15
    assert "skin changed" in told()
    figure.scale *= 0.93
    assert "another rig" in told()
    assert arrays(figure.waypose.roadmap)["recipe"].tolist() == [100, 2, 0]


def test_a_refusal_learns_nothing(figure, shelves):
    there_and_back(figure, "prm")
    stored = figure.waypose.roadmap
    judge.refusal(api.reach, figure, SHELF, hand="R", planner="prm", arrive=api.relax(figure).frame_end + 2)
    for options in ({"postures": 0}, {"sampler": "best"}, {"seed": -1}):
        assert judge.refusal(api.build_roadmap, figure, **options).status == "bad_input"
    assert figure.waypose.roadmap == stored


def test_the_operators_and_the_overlays(figure, shelves):
    assert not bpy.ops.waypose.forget.poll()
    summary, stored = api.build_roadmap(figure, postures=60, sampler="bridge", seed=3), figure.waypose.roadmap
    bpy.ops.waypose.forget()
    assert not figure.waypose.roadmap and not figure.waypose.roadmap_size
    bpy.ops.waypose.build_roadmap(postures=60, sampler="bridge", seed=3)
    assert figure.waypose.roadmap == stored and figure.waypose.roadmap_size == summary.postures == 60
    assert [len(ends) // 2 for ends in learning.roadmap_edges(stored, 1)] == [
        summary.free_edges,
        summary.blocked_edges,
        0,
    ]
    for target in (LOWER_SHELF, SHELF):
        bpy.ops.waypose.reach(location=target, hand="R", planner="attractors")
    ways, stars = learning.attractor_marks(figure.waypose.attractors)
    assert np.abs(ways[-1] - SHELF).max() < 0.01 and len(stars) and len(notes.current.explored)
