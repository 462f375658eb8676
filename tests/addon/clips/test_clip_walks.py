"""Walks on clips: the searches, the fallback to the gait, the cache, the list and shots."""

import bpy
import judge
import numpy as np
import pytest
import scenes
import studio

from waypose import api
from waypose.addon import notes
from waypose.addon.clips import building
from waypose.planners import archive

pytestmark = pytest.mark.usefixtures("takes")
AHEAD, ASIDE = (0, -9, 0), (-6, -6, 0)


@pytest.fixture
def floor(blender):
    return [scenes.box("Floor", (-20, -20, -0.1), (20, 20, 0))]


@pytest.fixture
def figure(floor):
    return scenes.character()


@pytest.fixture
def clips(takes, figure):
    return takes("Ahead", "Left")


def share(take, *names):
    """Of its frames that play some clips, or any."""
    own = [part for part in take.clips if (part.clip in names if names else part.clip)]
    return sum(part.frame_end - part.frame_start for part in own) / (take.frame_end - take.frame_start)


def playing(take, frame):
    return next(part for part in take.clips if part.frame_start <= frame < part.frame_end)


def passing(figure, take, y):
    """The frame on which it is nearest to a line across its way."""
    span = judge.frames(take)
    return span[np.abs(judge.joints(figure, span)["hips"][:, 1] - y).argmin()]


@pytest.mark.parametrize("search", ["graph", "hubs", "cuts", "behaviours"])
def test_each_search_turns_a_corner_in_the_actors_manner_and_arrives(figure, floor, clips, search):
    block = scenes.box("Block", (-20, -4.5, 0), (-0.9, 20, 2))
    take = api.walk(figure, ASIDE, clips=clips, search=search)
    judge.assert_walks(figure, take, floor, [block] * (search == "graph"), ASIDE)
    assert share(take) > 0.75
    assert [part.frame_start for part in take.clips[1:]] == [part.frame_end for part in take.clips[:-1]]
    middle = range(60, take.frame_end - 60, 2)
    assert studio.elbow(figure, middle) == pytest.approx(
        studio.elbow(studio.performer(clips[0]), range(50, 120)), abs=4
    )


def test_no_transition_is_more_abrupt_than_the_clips_are(figure, clips):
    take = api.walk(figure, (3, -16, 0), clips=clips)
    assert share(take) > 0.9  # of twice the way that any clip goes
    own = judge.jolt(studio.performer(clips[0]), range(1, 150))
    assert np.less(judge.jolt(figure, judge.frames(take)), 1.25 * np.array(own)).all()


def test_it_arrives_on_the_frame_and_facing_the_way_that_are_asked(figure, clips):
    goal = scenes.add("Goal", location=AHEAD)
    goal.rotation_euler.z = np.radians(60)
    scenes.update()
    take = api.walk(figure, goal, clips=clips, arrive=250)
    place, facing = judge.stance(figure, 250)
    assert take.frame_end == 250 and share(take) > 0.6
    assert place[:2] == pytest.approx(AHEAD[:2], abs=0.05) and facing == pytest.approx(60, abs=8)


def test_a_tag_plays_over_its_frames_and_not_all_the_time(takes, figure, clips):
    clips = [*clips, api.Clip(*takes("Sneak"), tags="Quiet, slow")]
    take = api.walk(figure, (0, -14, 0), clips=clips, tagged={"quiet": (120, 190)})
    assert {playing(take, frame).clip for frame in range(125, 186)} == {"Sneak"} and share(take, "Sneak") < 0.6
    assert "Did you mean" in str(judge.refusal(api.walk, figure, (0, 0, 0), clips=clips, tagged={"quite": (500, 600)}))
    late = judge.refusal(api.walk, figure, (0, -10, 0), clips=clips, tagged={"quiet": (900, 990)})
    assert late.status == "no_route" and "over by then" in str(late)


@pytest.mark.parametrize(
    "clip, low, high", [("Duck", (-20, -5.3, 1.5), (20, -5, 3)), ("Over", (-20, -5.15, 0), (20, -5, 0.18))]
)
def test_a_behaviour_plays_just_where_it_is_needed(takes, figure, floor, clips, clip, low, high):
    thing = scenes.box("Thing", low, high)
    take = api.walk(figure, (0, -11, 0), clips=[*clips, *takes(clip)])
    judge.assert_walks(figure, take, floor, [thing], (0, -11, 0))
    assert playing(take, passing(figure, take, -5.1)).clip == clip
    heads = judge.joints(figure, [passing(figure, take, y) for y in (-2, -8.5)])["head"][:, 2]
    assert heads.min() > 1.45


def test_it_waits_for_what_crosses_its_way(takes, figure, floor, clips):
    train = scenes.box("Train", (-22, -5.5, 0.02), (3, -4.8, 2))
    scenes.key_line(train, {frame: (-9.5, -5.15, z) for frame, z in ((1, 1.01), (170, 1.01), (200, 4))})
    walls = [scenes.box("Wall", (x, -12, 0), (x + 0.1, 2, 2.5)) for x in (-1.1, 1)]
    take = api.walk(figure, AHEAD, clips=[*clips, *takes("Pause")])
    assert judge.depth(figure, range(100, 230), [train, *walls], step=10) == 0
    assert passing(figure, take, -5.1) > 185 and playing(take, 150).clip == "Pause"


def test_the_gait_takes_the_stairs_and_says_so(figure, floor, clips):
    steps = scenes.stairs(front=-5)
    take = api.walk(figure, (0, -6.8, 0.9), clips=clips)
    judge.assert_walks(figure, take, [*floor, *steps], goal=(0, -6.8, 0.9))
    part = playing(take, passing(figure, take, -5.6))
    assert playing(take, 60).clip and part.clip is None and "stairs" in part.reason
    assert f"{part.frame_start} to {part.frame_end} (stairs" in take.messages[-1]


def test_a_short_cycle_in_place_is_repeated_though_its_seam_is_rough(figure, clips):
    actor = studio.performer(clips[0])
    poses = studio.poses_of(actor, range(62, 94))  # a stride has 32.5 frames
    poses[..., :2, 3] -= np.linspace(poses[0, 1, :2, 3], poses[-1, 1, :2, 3], len(poses))[:, None]
    take = api.walk(figure, AHEAD, clips=studio.keyed(actor, poses))
    assert share(take) > 0.6


def test_jogging_clips_make_a_jog(takes, figure):
    take = api.walk(figure, (0, -18, 0), clips=takes("Jog"))
    first, last = judge.joints(figure, [90, 150])["hips"]
    assert share(take) > 0.7 and np.linalg.norm(last - first) / 2 == pytest.approx(3, abs=0.3)


def test_what_the_clips_cover_and_which_cannot_be_used(takes, figure, clips):
    still = scenes.add("Still", figure.data)
    one_way = api.build_clips(figure, [*(api.Clip(clip, mirror=False) for clip in clips), still, "Gone.bvh"])
    assert one_way.clips == ("Ahead", "Left") and one_way.unusable.keys() == {"Still", "Gone.bvh"}
    assert "left turns" in one_way.has and {"right turns", "jogging", "ducking", "jumps"} <= set(one_way.lacks)
    assert not api.build_clips(figure, [*clips, *takes("Duck", "Over", "Pause", "Jog")]).lacks
    take = api.walk(figure, (0, -5, 0), clips=[still, *clips])
    assert share(take) > 0.7 and take.messages[0] == "The clip 'Still' has no animation."
    assert "No clip can be used" in str(judge.refusal(api.walk, figure, AHEAD, clips=[still]))


def test_a_graph_from_the_disk_gives_the_same_keys_and_a_bad_one_is_built_again(figure, clips, tmp_path, monkeypatch):
    monkeypatch.setenv("WAYPOSE_CACHE", str(tmp_path))

    def keys():
        building.forget()
        found = judge.keys(api.walk(figure, (1, -5, 0), clips=clips, frame=1).action)
        api.clear(figure)
        return found

    first = keys()
    (path,) = (tmp_path / "graphs").iterdir()
    data, inode = path.read_bytes(), path.stat().st_ino
    assert np.load(path, allow_pickle=False)["graph_version"] == 1
    assert keys() == first and path.stat().st_ino == inode
    for damaged in (data[:999], archive.pack({"graph_version": 2})):
        path.write_bytes(damaged)
        building.forget()
        assert api.build_clips(figure, clips).transitions and len(path.read_bytes()) == len(data)
    judge.curves(clips[0])[0].keyframe_points[0].co.y += 0.01
    api.build_clips(figure, clips)
    assert len(list(path.parent.iterdir())) == 2


@pytest.mark.blender_data
def test_the_operators_keep_the_list_and_do_what_the_api_does(figure, clips):
    actor, operators, stored = studio.performer(clips[0]), bpy.ops.waypose, bpy.context.scene.waypose
    keys = judge.keys(api.walk(figure, (0, -5, 0), clips=[actor, clips[1]], search="hubs").action)
    api.clear(figure)
    judge.go(1)
    with pytest.raises(RuntimeError, match="list is empty"):
        operators.build_clips()
    actor.select_set(True)
    operators.add_clip(tags="Calm")
    operators.add_clip_action(action="Left")
    assert [(clip.name, clip.tags) for clip in api.listed_clips()] == [("Actor", ("calm",)), ("Left", ())]
    assert stored.use_clips and operators.walk(location=(0, -5, 0), use_clips=True, search="hubs") == {"FINISHED"}
    assert judge.keys(figure.animation_data.action) == keys and "left turns" in notes.current.coverage[2].has
    operators.play_clip(mirror=True)
    assert [(s.step.clips, s.step.clip, s.state) for s in api.shot().steps] == [
        (True, None, "planned"),
        (False, "Left", "planned"),
    ]
    operators.remove_clip(clip="Actor")
    assert stored.clips.keys() == ["Left"] and "clips have changed" in api.shot().steps[0].reason
    with pytest.raises(RuntimeError, match="was not found"):
        operators.add_clip_files(filepath="Gone.bvh")


def test_a_shot_file_keeps_its_clips_by_paths_from_its_own_folder(figure, tmp_path):
    (tmp_path / "Takes").mkdir()
    (path := tmp_path / "Takes/Wave.bvh").touch()
    api.add_step(figure, "play_clip", path, mirror=True)
    tagged = {"Quiet": (5, 50), "loud": (60, 90)}
    api.add_step(figure, "walk", AHEAD, clips=[path, "Ahead"], tagged=tagged, search="behaviors")
    steps = [state.step for state in api.shot().steps]
    assert steps[1].tagged == (("quiet", 5, 50), ("loud", 60, 90))
    api.export_shot(file := tmp_path / "shot.toml")
    assert file.read_text().count('"Takes/Wave.bvh"') == 2
    file.write_text(file.read_text().replace('"Takes/Wave.bvh"', r"'takes\wave.BVH'"))
    api.import_shot(file)
    assert [state.step for state in api.shot().steps] == steps
    path.unlink()
    assert "was not found" in api.shot().steps[0].reason
