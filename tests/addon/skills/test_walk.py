"""Walks through scenery, as Blender plays them."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from judge import refusal
from studio import bend

from waypose import api


def floor():
    return [bpy.data.objects["Floor"]]


def places(take):
    return np.array([step.location for step in take.steps])


def test_a_straight_walk_has_the_marks_of_a_person(figure):
    take = api.walk(figure, (0, -7, 0))
    judge.assert_walks(figure, take, floor(), floor(), (0, -7, 0))
    steady = take.steps[3:-3]
    assert [step.side for step in steady[:2]] in (["L", "R"], ["R", "L"])
    assert 15 <= np.diff([step.frame for step in steady]).mean() <= 18
    assert all(0.55 < step.duration / 32.5 < 0.66 for step in steady)
    at = judge.joints(figure, range(steady[0].frame, steady[-1].frame))
    knee, legs, arms = bend(at, "thigh.L", "shin.L", "foot.L"), *(at[f"{r}.L"] - at[f"{r}.R"] for r in ("foot", "hand"))
    assert 4 < knee.min() < 16 and 58 < knee.max() < 78
    assert np.corrcoef(legs[:, 1], arms[:, 1])[0, 1] < -0.95
    assert 0.02 < np.ptp(at["hips"][:, 2]) < 0.06 and 0.01 < np.ptp(at["hips"][:, 0]) < 0.07
    assert np.ptp(at["thigh.L"][:, 2] - at["thigh.R"][:, 2]) > 0.012  # the pelvis lists


def stones():
    bpy.data.objects.remove(*floor())
    banks = [scenes.box("Bank", (-2, y - 1.6, -0.3), (2, y, 0)) for y in (1, -2.3)]
    spots = [(0.13 * (-1) ** i, -0.95 - 0.5 * i) for i in range(3)]
    return banks + [scenes.box("Stone", (x - 0.16, y - 0.17, -0.3), (x + 0.16, y + 0.17, 0)) for x, y in spots]


def hills():
    x, y = np.meshgrid(np.linspace(-2, 2, 41), np.linspace(-4, -0.5, 36))
    z = 0.16 * np.sin(np.pi * (y + 0.5) / 3.5) ** 2 * (2 + np.sin(2.5 * x + 2 * y)) + 0.002
    grid = np.arange(x.size).reshape(x.shape)
    faces = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=-1).reshape(-1, 4)
    return [scenes.mesh("Hills", np.column_stack([x.ravel(), y.ravel(), z.ravel()]), faces)]


PLACES = {
    "open stairs": (scenes.stairs, (0, -2.9, 0.9)),
    "closed stairs": (lambda: scenes.stairs(rise=0.15, run=0.3, risers=True), (0, -3, 0.75)),
    "stones": (stones, (0, -3, 0)),
    "hills": (hills, (0.3, -4.3, 0)),
    "a pipe": (lambda: [scenes.box("Pipe", (-9, -1.6, 0.12), (9, -1.5, 0.22))], (0, -3, 0)),
    "a fence": (lambda: [scenes.box("Fence", (-9, -1.5, 0), (9, -1.49, 0.36))], (0, -3, 0)),
    "a beam": (lambda: [scenes.box("Beam", (-9, -1.8, 1.42), (9, -1.5, 2.5))], (0, -3.3, 0)),
    "a gap": (lambda: scenes.wall(-1.5, 0.42), (0, -3, 0)),
}


@pytest.mark.parametrize("place", PLACES)
def test_it_gets_past(figure, place):
    build, goal = PLACES[place]
    things = build()
    take = api.walk(figure, goal)
    judge.assert_walks(
        figure, take, [obj for obj in bpy.data.objects if obj.type == "MESH" and not obj.parent], things, goal
    )
    if place == "a gap":
        squeezing = min(take.steps, key=lambda step: abs(step.location[1] + 1.55))
        assert abs(np.sin(squeezing.angle)) > 0.7
    if "stairs" in place:
        assert len(np.unique(places(take)[:, 2].round(2))) == 6


def test_down_stairs_at_24_frames_a_second(figure):
    bpy.context.scene.render.fps, things = 24, scenes.stairs()
    figure.location, figure.rotation_euler.z = (0, -2.9, 0.9), np.pi
    judge.assert_walks(figure, api.walk(figure, (0, 0, 0)), things + floor(), things, (0, 0, 0))


def test_it_keeps_its_distance_and_turns_smoothly(figure):
    scenes.box("Sofa", (-1, -2.6, 0), (1.2, -1.8, 0.45))
    hips = judge.joints(figure, judge.frames(api.walk(figure, (0, -4.5, 0))))["hips"]
    assert np.linalg.norm(hips[:, :2] - hips[:, :2].clip((-1, -2.6), (1.2, -1.8)), axis=1).min() > 0.38


def test_near_goals_need_no_turn(figure):
    for goal in ((0, 0.5, 0), (0.5, 0.5, 0)):
        take = api.walk(figure, goal)
        assert len(take.steps) <= 4 and abs(judge.stance(figure, take.frame_end)[1]) < 10
    assert not api.walk(figure, (0.5, 0.5, 0)).steps
    turn = api.walk(figure, (0.5, 0.5, 0), facing=(0.5, 9, 1))
    assert abs(judge.stance(figure, turn.frame_end)[1]) > 172 and np.abs(places(turn)[:, :2] - 0.5).max() < 0.3


def test_via_facing_and_arrival(figure):
    goal = scenes.add("Goal", location=(2.5, -2.5, 0.4))
    goal.rotation_euler.z = np.radians(120)
    for arrive in (125, 420):
        take = api.walk(figure, goal, via=[(0, -2.5, 0)], arrive=arrive, frame=1)
        where, facing = judge.stance(figure, arrive)
        assert take.frame_end == arrive and facing == pytest.approx(120, abs=5)
        assert np.linalg.norm(where[:2] - (2.5, -2.5)) < 0.01 and take.steps[-1].frame > arrive - 20
        assert np.linalg.norm(judge.joints(figure, judge.frames(take))["hips"][:, :2] - (0, -2.5), axis=1).min() < 0.3


def test_it_follows_a_curve_with_a_bevel(figure):
    curve = scenes.add("Curve", bpy.data.curves.new("Curve", "CURVE"))
    spline, turn = curve.data.splines.new("POLY"), np.linspace(np.pi, 0, 30)
    spline.points.add(29)
    spline.points.foreach_set(
        "co", np.column_stack([1.5 - 1.5 * np.cos(turn), -1.5 * np.sin(turn), 0 * turn, 1 + 0 * turn]).ravel()
    )
    curve.data.bevel_depth, before = 0.3, len(bpy.data.curves)
    take = api.walk(figure, curve)
    hips = judge.joints(figure, judge.frames(take))["hips"]
    assert np.abs(np.linalg.norm(hips[:, :2] - (1.5, 0), axis=1) - 1.5).max() < 0.15 and hips[-1, 0] > 2.9
    assert len(bpy.data.curves) == before


def test_it_stops_beside_a_mesh_and_faces_it(figure):
    crate = scenes.box("Crate", (2, -0.4, 0), (2.8, 0.4, 0.8))
    where, facing = judge.stance(figure, api.walk(figure, crate).frame_end)
    assert 1.4 < where[0] < 1.7 and facing == pytest.approx(90, abs=20)


def test_a_run_flies_and_bends_its_arms(figure):
    figure.location.y = 8
    take = api.walk(figure, (0, -8, 0), speed=3)
    span = range(take.steps[5].frame, take.steps[-6].frame)
    at, (slide, flight) = judge.joints(figure, span), judge.footing(figure, span, floor())
    assert np.ptp(at["hips"][:, 1]) * 30 / (len(span) - 1) == pytest.approx(3, abs=0.15)
    assert slide < 0.006 and 0.1 < flight < 0.45 and bend(at, "upper_arm.L", "forearm.L", "hand.L").min() > 70


def test_styles_and_seeds_differ_and_repeat(figure):
    def walked(**options):
        take = api.walk(figure, (0, -3, 0), frame=1, **options)
        return take.frame_end, judge.keys(take.action)

    neutral = walked()
    api.clear(figure)
    assert walked() == neutral != walked(seed=1)
    assert walked(style="brisk")[0] < neutral[0] < min(walked(style=name)[0] for name in ("tired", "cautious"))
    assert walked(style=api.Style(arms=0))[1] != walked(style="happy")[1]


def test_it_waits_for_what_crosses_its_way(figure):
    scenes.wall(-2.6, 1.0)
    cart = scenes.box("Cart", (-1.5, -2.2, 0), (1.5, -1.5, 1.5))
    scenes.key_path(cart, {1: (-1, -1.85, 0.75), 150: (3.5, -1.85, 0.75)})
    take = api.walk(figure, (0, -3.5, 0))
    assert judge.depth(figure, judge.frames(take), [cart], step=4) == 0 and 150 < take.frame_end < 260


def test_two_characters_pass_each_other(figure):
    other = api.add_mannequin((0, -5, 0))
    other.rotation_euler.z = np.pi
    span = judge.frames(api.walk(other, (0, 1.5, 0), exclude=judge.skins(figure), frame=1))
    api.walk(figure, (0, -6, 0), frame=1)
    apart = judge.joints(figure, span)["hips"] - judge.joints(other, span)["hips"]
    assert np.linalg.norm(apart, axis=1).min() > 0.5


@pytest.mark.parametrize("frame", [40, 47, 52])
def test_it_changes_its_mind_in_mid_stride(figure, frame):
    api.walk(figure, (0, -5, 0))
    before = judge.matrices(figure, range(1, frame + 1))
    take = api.walk(figure, (2, -3.5, 0), frame=frame)
    np.testing.assert_allclose(judge.matrices(figure, range(1, frame + 1)), before, atol=1e-4)
    judge.assert_walks(figure, api.Take(frame - 5, take.frame_end, None, {}), floor(), goal=(2, -3.5, 0))


def test_it_takes_its_arm_out_of_a_shelf_first(figure):
    things = scenes.bookcase()
    api.reach(figure, scenes.SHELF)
    judge.assert_walks(figure, api.walk(figure, (2, 0.5, 0)), floor(), things, (2, 0.5, 0))


@pytest.mark.parametrize(
    ("target", "steps"),
    [((-0.2, -0.5, 1.2), {0}), ((-0.2, -0.85, 1.2), {1}), ((-0.2, -1.0, 1.2), {2}), ((2.5, 0.5, 0.1), range(4, 9))],
)
def test_approach_takes_as_many_steps_as_it_needs(figure, target, steps):
    take = api.reach(figure, target, approach=True)
    judge.go(take.frame_end)
    assert len(take.steps) in steps and judge.gap(figure, target) < 0.005
    judge.assert_walks(figure, take, floor())


def test_approach_arrives_on_a_frame_in_a_bookcase(figure):
    things, figure.location = scenes.bookcase(), (1.5, 2, 0)
    take = api.reach(figure, scenes.SHELF, approach=True, arrive=190)
    judge.go(190)
    assert take.frame_end == 190 and judge.gap(figure, scenes.SHELF) < 0.005
    judge.assert_walks(figure, take, floor(), things)


def test_without_a_floor_it_walks_on_its_own_level(blender):
    take = api.walk(api.add_mannequin((0, 0, 2)), (0, -2, 2))
    assert "nothing under" in take.messages[0] and np.allclose(places(take)[:, 2], 2, atol=0.003)


def hole():
    bpy.data.objects.remove(*floor())
    scenes.box("Near", (-3, -1, -1), (3, 1, 0)), scenes.box("Far", (-3, -4, -1), (3, -2, 0))


@pytest.mark.parametrize(
    ("build", "height", "words", "y"),
    [
        (lambda: scenes.wall(-1.5, 0.12), 0, "is 0.12 m; this character needs 0.3", -1.55),
        (lambda: scenes.wall(-1.5, 0), 0, "'Wall", -1.5),
        (lambda: scenes.box("Beam", (-9, -1.8, 0.9), (9, -1.5, 2.5)), 0, "0.90 m under 'Beam'", -1.65),
        (lambda: scenes.box("Stage", (-2, -4, 0), (2, -1.5, 0.7)), 0.7, "step at 'Stage' is 0.70 m", None),
        (lambda: scenes.box("Bar", (-9, -1.6, 0), (9, -1.5, 0.6)), 0, "'Bar' is 0.60 m high", -1.55),
        (hole, 0, "after 'Near', and goes on 1.0", -1),
    ],
)
def test_a_refusal_says_where_the_way_ends(figure, build, height, words, y):
    build()
    error = refusal(api.walk, figure, (0, -3, height))
    assert error.status == "no_route" and words in str(error)
    assert y is None or error.where[1] == pytest.approx(y, abs=0.2)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"goal": None}, "bad_input", "Give a goal"),
        ({"goal": (1, 2)}, "bad_input", "`goal` must be"),
        ({"goal": "Mannequin"}, "bad_input", "moves with the character"),
        ({"goal": (0, -20, 0)}, "goal_blocked", "no floor"),
        ({"goal": (3, 0.05, 0)}, "goal_blocked", "'Post'"),
        ({"goal": (1e5, 0, 0)}, "out_of_reach", "in stages"),
        ({"via": [(0, 0, 9)]}, "goal_blocked", "via point 1"),
        ({"via": 3}, "bad_input", "`via`"),
        ({"speed": 0}, "bad_input", "`speed`"),
        ({"style": "silly"}, "bad_input", "happy, tired"),
        ({"travel": "root"}, "bad_input", "no root bone"),
        ({"facing": "Nothing"}, "bad_input", "'Nothing'"),
        ({"arrive": 1}, "bad_input", "cannot arrive"),
        ({"arrive": 20}, "out_of_reach", "even at a run"),
        ({"arrive": 60, "speed": 0.5}, "out_of_reach", "at 0.50 m/s"),
    ],
)
def test_bad_requests(figure, options, status, words):
    scenes.box("Post", (2.9, 0, 0), (3.1, 0.2, 2))
    error = refusal(api.walk, figure, **{"goal": (0, -3, 0), **options})
    assert error.status == status and words in str(error)


def test_bad_starts(figure):
    figure.location.z = 0.4
    scenes.update()
    assert "0.40 m above the ground" in str(refusal(api.walk, figure, (0, -3, 0)))
    figure.location.z, bpy.context.scene.render.fps = 0, 4
    scenes.update()
    assert "frame rate" in str(refusal(api.walk, figure, (0, -3, 0)))
    with pytest.raises(api.PlanError, match="`bounce` must be"):
        api.Style(bounce=9)


@pytest.mark.parametrize(
    ("low", "high"),
    [((-1, -1), (1, 1)), ((-1, -1), (1, -0.1)), ((-1, 0), (1, 1)), ((0, -1), (1, 1))],
    ids=["both feet", "toes", "heels", "one foot"],
)
def test_feet_that_start_in_a_rug_come_out_of_it(figure, low, high):
    rug = scenes.box("Rug", (*low, 0), (*high, 0.02))
    figure.pose.bones[api.bone_map(figure)["head"]].keyframe_insert("location", frame=1)  # so it starts as it stands
    take = api.walk(figure, (0.3, -1.5, 0))
    depths = []
    for frame in np.arange(take.frame_start, take.frame_start + 40, 0.5):
        judge.go(frame)
        skin = judge.vertices_of(judge.skins(figure))
        in_rug = np.minimum(skin - (*low, -1), (*high, 0.02) - skin).min(axis=1)
        depths.append(max(in_rug.max(), -skin[:, 2].min()))
    assert depths[0] > 0.015 and max(depths) < depths[0] + 0.001 and max(depths[14:]) < 0.004
    assert judge.footing(figure, judge.frames(take)[7:], [*floor(), rug])[0] < 0.004


def test_it_does_not_walk_on_what_moves(figure):
    hole()
    scenes.key_line(scenes.box("Raft", (-1, -2, -0.2), (1, -1, 0)), {1: (0, -1.5, -0.1), 3000: (6, -1.5, -0.1)})
    assert "over 'Raft', which moves" in str(refusal(api.walk, figure, (0, -3, 0)))


def test_a_run_can_be_redirected_on_any_frame(figure):
    figure.location.y = 4
    for frame in range(44, 55, 3):
        api.walk(figure, (0, -6, 0), speed=3.5, frame=1)
        take = api.walk(figure, (1, -3, 0), frame=frame)
        assert take.frame_start == frame and np.allclose(
            judge.stance(figure, take.frame_end)[0][:2], (1, -3), atol=0.01
        )


@pytest.mark.parametrize(("parts", "girth"), [(("spine", "ribs"), 1.8), (("hips", "spine", "ribs"), 0.8)])
def test_a_barrel_of_a_body_does_not_throw_its_arms_up_as_it_starts(figure, parts, girth):
    (skin,) = judge.skins(figure)
    groups = {skin.vertex_groups[name].index for name in parts}
    for vertex in skin.data.vertices:
        vertex.co.xy *= 1 + girth * sum(group.weight for group in vertex.groups if group.group in groups)
    places = judge.joints(figure, judge.frames(api.walk(figure, (0, -3, 0))))
    spread = np.linalg.norm(places["hand.L"] - places["hand.R"], axis=1)
    assert spread[:30].max() < spread[30:].max() + 0.03
