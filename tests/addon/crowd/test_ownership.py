"""What the user has made, taken, duplicated, keyed or parented outlives every change to a crowd or a flock."""

import csv

import bpy
import judge
import numpy as np
import pytest
import scenes
from agents import hips, inventory, keys

from waypose import api

pytestmark = pytest.mark.blender_data
REMOVALS = {
    "clear": lambda agent: api.clear_crowd(),
    "remove": api.remove_agent,
    "instance": lambda agent: api.change_detail(agent, "instances"),
}


def pair(figure, **options):
    """Return two agents who walk for a moment, with the scene in the middle of their stride."""
    figure.location.x = 7
    flow = api.Flow((0, -3, 0), (0, 3, 0), 2, "walking")
    crowd = api.crowd(figure, flow, **{"seconds": 1, "frame": 1, "detail": "cycles"} | options)
    judge.go(20)
    return crowd


def duplicate(obj):
    bpy.context.scene.collection.objects.link(twin := obj.copy())
    return twin


def on_bone(obj, agent, role):
    obj.parent, obj.parent_type, obj.parent_bone = agent, "BONE", api.bone_map(agent)[role]
    return obj


def places(objects):
    judge.go(20)
    return np.array([obj.matrix_world for obj in objects])


def exported(folder, number):
    api.export_tracks(folder / "tracks.csv")
    rows = csv.DictReader((folder / "tracks.csv").read_text().splitlines())
    return np.array([[float(row[axis]) for axis in "xyz"] for row in rows if row["id"] == str(number)])


@pytest.mark.parametrize("removal", REMOVALS)
def test_what_is_taken_from_an_agent_or_depends_on_it_stays_as_it_is_seen(figure, removal):
    scenes.box("Badge", (0, -0.2, 1.3), (0.05, -0.19, 1.35)).parent = figure
    agent, other = pair(figure).agents
    (statue,), name = judge.skins(agent), agent.name
    badge = next(part for part in agent.children if "Badge" in part.name)
    twin, badge.parent = duplicate(statue), other
    statue.parent, statue.matrix_world = None, statue.matrix_world.copy()
    hat, moth, cup = (
        on_bone(scenes.add("Hat"), agent, "head"),
        on_bone(scenes.add("Moth"), agent, "head"),
        scenes.add("Cup"),
    )
    scenes.key_line(moth, {1: (0, 0, 0), 30: (0, 1, 0)})
    holding = cup.constraints.new("COPY_TRANSFORMS")
    holding.target, holding.subtarget = agent, api.bone_map(agent)["hand.R"]
    theirs = [statue, twin, badge, hat, moth, cup]
    before, skin = places(theirs), judge.vertices_of([statue, twin])
    REMOVALS[removal](agent)
    assert name not in bpy.data.objects and {*theirs} < {*bpy.context.scene.objects}
    np.testing.assert_allclose(places(theirs), before, atol=1e-4)
    np.testing.assert_allclose(judge.vertices_of([statue, twin]), skin, atol=1e-4)
    if api.crowds():
        api.update_crowd(), api.clear_crowd()
    assert {*theirs} < {*bpy.context.scene.objects}


def test_data_that_only_an_agent_used_stays_in_the_file(figure, tmp_path):
    first, second = pair(figure).agents
    (skin,), (other_skin,) = judge.skins(first), judge.skins(second)
    skin.data = skin.data.copy()
    skin.data.materials.append(bpy.data.materials.new("Paint"))
    other_skin.keyframe_insert("color", frame=3)
    skin.data.name, other_skin.animation_data.action.name = "Sculpt", "Blush"
    api.relax(second, frame=1000)
    api.clear_crowd()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "cleared.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "cleared.blend"))
    assert "Paint" in bpy.data.meshes["Sculpt"].materials
    assert {*bpy.data.actions.keys()} == {"Blush", "Crowd 001 Edited Take"}


def test_what_is_in_a_crowds_collection_goes_to_where_that_was(figure):
    crowd, scene = pair(figure, detail="instances").collection, bpy.context.scene.collection
    scene.children.link(extras := bpy.data.collections.new("Extras"))
    extras.children.link(crowd), scene.children.unlink(crowd)
    crowd.children.link(notes := bpy.data.collections.new("Notes"))
    crowd.objects.link(lamp := bpy.data.objects.new("Lamp", None))
    bpy.data.collections.new("In No Scene").objects.link(lamp)
    scene.objects.link(pose := bpy.data.objects["Pose 00003"])
    twin = duplicate(bpy.data.objects["Pose 00004"])
    api.clear_crowd()
    assert (extras.objects[:], extras.children[:]) == ([lamp], [notes])
    assert {obj for obj in bpy.data.objects if obj.name.startswith("Pose")} == {pose, twin}
    assert len(pose.data.vertices) == len(twin.data.vertices) > 0


def test_a_part_that_was_taken_outlives_the_deletion_of_its_agent(figure):
    agent, _ = pair(figure).agents
    (statue,) = judge.skins(agent)
    statue.parent, statue.name = None, "Statue"
    bpy.data.objects.remove(agent)
    api.update_crowd(), api.clear_crowd()
    assert "Statue" in bpy.context.scene.objects


def test_an_update_leaves_agents_that_were_keyed_or_moved(figure):
    keyed, moved = pair(figure).agents
    keyed["mood"], moved.location.x = 0.5, moved.location.x + 2
    keyed.keyframe_insert('["mood"]', frame=9)
    before = keys([keyed, moved]), places([keyed, moved])
    updated = api.update_crowd(seed=4)
    assert keys([keyed, moved]) == before[0] and (places([keyed, moved]) == before[1]).all()
    assert [agent.name in text for agent, text in zip(updated.agents, updated.messages, strict=True)] == [True] * 2

    (rerouted,) = keys(api.reroute_agent(keyed, (3, 3, 0)).agents[:1])
    assert rerouted != before[0][0] and rerouted['["mood"]', 0] == before[0][0]['["mood"]', 0]
    assert judge.keys(bpy.data.actions[f"{keyed.name} Edited Take"]) == before[0][0]


def test_an_update_keeps_the_armature_that_wears_the_users_hat(figure):
    wearer, _ = pair(figure, detail="auto").agents
    hat = on_bone(scenes.add("Hat"), wearer, "head")
    bpy.context.scene.camera = scenes.add("Camera", bpy.data.cameras.new("Camera"), (90, 0, 1))
    updated = api.update_crowd()
    assert (updated.agents, updated.walkers, hat.parent) == ((wearer,), 1, wearer)


def test_an_agent_that_is_moved_by_hand_takes_its_track_along(figure, tmp_path):
    agent, _ = pair(figure, seconds=2).agents
    span, other = range(1, 62, 3), exported(tmp_path, 1)
    agent.location.x += 3
    agent.rotation_mode = "XYZ"
    agent.rotation_euler.z += 1
    shown = hips([agent], span)[:, 0]
    assert np.abs(exported(tmp_path, 0) - shown * (1, 1, 0)).max() < 0.1 and (exported(tmp_path, 1) == other).all()
    assert not api.change_detail(agent, "footprints").unresolved
    assert np.abs(hips([agent], span)[:, 0] - shown).max() < 0.2


def test_parts_on_the_armatures_object_go_along(figure):
    pack, strap = scenes.box("Pack", (-0.1, 0.1, 1.1), (0.1, 0.25, 1.4)), scenes.add("Strap", location=(0, 0.1, 1.2))
    pack.parent, strap.parent = figure, judge.skins(figure)[0]
    agent, _ = pair(figure).agents
    for frame in (1, 30):
        offsets = np.subtract(
            [part.matrix_world.translation for part in parts_of(agent, frame)], hips([agent], [frame])[0]
        )
        assert len(offsets) == 2 and (np.abs(offsets[:, :2]) < 0.3).all() and (np.abs(offsets[:, 2] - 0.3) < 0.2).all()
    assert (pack.parent_type, strap.parent) == ("OBJECT", judge.skins(figure)[0])


def parts_of(agent, frame):
    judge.go(frame)
    return [part for part in agent.children_recursive if part not in judge.skins(agent)]


def test_a_bird_that_is_taken_from_a_flock_outlives_it(blender):
    bird = scenes.box("Bird", (8.9, -0.1, 0), (9.1, 0.1, 0.1))
    before, flock = inventory(), api.flock(bird, 3, (0, 0, 5), seconds=1, frame=1)
    judge.go(20)
    taken, camera = flock.members[0].children[0], scenes.add("Camera")
    taken.parent, taken.matrix_world, camera.parent = None, taken.matrix_world.copy(), flock.members[1]
    seen = places([taken, camera])
    api.clear_crowd(flock)
    np.testing.assert_allclose(places([taken, camera]), seen, atol=1e-5)
    assert inventory() == before | {"objects": {"Bird", "Camera", taken.name}}
