"""Someone who waits is alive, stays on the spot, and leaves alone what is not theirs to move."""

import bpy
import judge
import numpy as np
import scenes
from mathutils import Matrix

from waypose import api
from waypose.planners.geometry.rotations import angle_between, length


def tracks(figure, *takes):
    return judge.joints(figure, judge.frames(*takes))


def middle(places, part):
    return (places[f"{part}.L"] + places[f"{part}.R"]) / 2


def lean(places):
    """Return the mean metres by which the head is ahead of the hips, in a character that faces -Y."""
    return (middle(places, "thigh") - places["head"])[:, 1].mean()


def head_turns(figure, take, role="head"):
    """Return the degrees by which a bone has turned to the left since the take began."""
    matrices = judge.matrices(figure, judge.frames(take), [api.bone_map(figure)[role]])[:, 0, :3, :3]
    turns = matrices @ np.linalg.inv(matrices[0])
    return np.degrees(np.arctan2(turns[:, 1, 0], turns[:, 0, 0]))


def test_a_wait_shifts_the_weight_steps_and_stays_on_its_spot(figure):
    rate, takes = bpy.context.scene.render.fps, [api.wait(figure, 8, seed=seed) for seed in range(2)]
    places = tracks(figure, *takes)
    assert takes[0].frame_end == 1 + 8 * rate
    across = places["foot.L"] - places["foot.R"]
    weight = ((middle(places, "thigh") - middle(places, "foot")) * across)[:, :2].sum(axis=1) / length(across) ** 2
    knees = [
        angle_between(places[f"shin.{s}"] - places[f"thigh.{s}"], places[f"foot.{s}"] - places[f"shin.{s}"])
        for s in "LR"
    ]
    assert weight.min() < -0.15 and weight.max() > 0.15
    assert np.corrcoef(weight, knees[1] - knees[0])[0, 1] > 0.5, "the free knee is the eased one"
    assert min(np.ptp(places[f"foot.{side}"][:, 2]) for side in "LR") > 0.02, "each foot lifts"
    assert 0.2 < length(across[-1]) < 0.38 and length(np.diff(middle(places, "foot")[[0, -1]], axis=0)) < 0.005
    moves = np.max([length(np.diff(track, axis=0)) * rate for track in places.values()], axis=0) > 0.05
    assert np.diff(np.flatnonzero(np.r_[True, moves, True])).max() < rate, "it is never still for a second"
    slide, airborne = judge.footing(figure, judge.frames(takes[0])[: 3 * rate], [bpy.data.objects["Floor"]])
    assert slide < 0.002 and airborne == 0


def test_nobody_steps_off_a_pedestal(figure):
    bpy.data.objects["Floor"].location.z -= 0.5
    scenes.box("Pedestal", (-0.15, -0.17, -0.5), (0.15, 0.08, 0))
    places = tracks(figure, api.wait(figure, 8))
    assert np.ptp(places["foot.L"][:, 0]) < 0.01 and np.ptp(places["hips"][:, 0]) > 0.04


def test_a_hand_stays_on_what_it_touches_while_the_rest_moves(figure):
    api.reach(figure, (-0.25, -0.5, 1.2), hand="R")
    places = tracks(figure, api.wait(figure, 5))
    assert np.ptp(places["hand.R"], axis=0).max() < 0.002 and np.ptp(places["head"], axis=0).max() > 0.02


def test_relax_closes_a_wide_stance(figure):
    names = api.bone_map(figure)
    for role, degrees in (("thigh.L", -16), ("foot.L", 16), ("thigh.R", 16), ("foot.R", -16)):
        bone = figure.pose.bones[names[role]]
        turn = Matrix.Rotation(np.radians(degrees), 4, "X")
        bone.matrix = Matrix.Translation(bone.head) @ turn @ Matrix.Translation(-bone.head) @ bone.matrix
        scenes.update()
    places = tracks(figure, api.relax(figure))
    staggers = np.abs(places["foot.L"] - places["foot.R"])[:, 1]
    assert staggers[0] > 0.4 and staggers[-1] < 0.15


def test_two_with_one_seed_are_not_in_step(figure):
    other = api.add_mannequin((3, 0, 0))
    first, second = (head_turns(one, api.wait(one, 6)) for one in (figure, other))
    assert np.abs(first - second).max() > 20


def test_the_head_turns_before_the_trunk(figure):
    take = api.look_at(figure, (4, -1.5, 1.6), seconds=1.5)
    head, hips = (head_turns(figure, take, role) for role in ("head", "hips"))
    assert np.argmax(head > head[-1] / 2) + 2 < np.argmax(hips > hips[-1] / 2) and hips[-1] > 3


def test_styles_show_in_a_wait_and_in_the_wait_before_the_next_step(figure):
    upright = lean(tracks(figure, api.wait(figure, 2)))
    api.clear(figure)
    api.add_step(figure, "relax", style="tired"), api.add_step(figure, "wait", seconds=2, frame=90)
    last = api.plan_shot().frame_end
    assert lean(judge.joints(figure, range(70, 90))) > upright + 0.05
    assert lean(judge.joints(figure, [last])) < upright + 0.04
