"""Inverse dynamics, the findings that come of it, and movements that keep their balance."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from posing import Poser

from waypose import api
from waypose.addon import notes
from waypose.planners.body.dynamics import GRAVITY, BodyRates, inverse_dynamics
from waypose.planners.body.inertia import Inertia
from waypose.planners.geometry import rotations
from waypose.planners.motion.motion import Motion


def forceful(figure, first, last):
    return [found for found in api.check(figure, first, last) if found.kind in ("balance", "effort")]


@pytest.mark.blender_data  # Pinocchio is installed beside the newest Blender only
@pytest.mark.parametrize("seed", range(5))
def test_torques_and_the_centre_of_mass_are_those_of_pinocchio(seed):
    pin = pytest.importorskip("pinocchio")
    rng, count, model = np.random.default_rng(seed), 14, pin.Model()
    parents = np.array([-1, *(rng.integers(joint) for joint in range(1, count))])
    local = rotations.frame(rotations.from_vector(rng.normal(size=(count, 3))), rng.normal(0, 0.3, (count, 3)))
    parts = []
    for joint, parent in enumerate(parents.tolist()):
        kind, mount = (pin.JointModelSpherical(), local[joint, :, 3]) if joint else (pin.JointModelFreeFlyer(), [0] * 3)
        added = model.addJoint(parent + 1, kind, pin.SE3(np.eye(3), np.array(mount, float)), str(joint))
        mass, centre, spread = rng.uniform(1, 9), rng.normal(0, 0.2, 3), np.cov(rng.normal(0, 0.1, (3, 9)))
        about_centre = mass * (np.trace(spread) * np.eye(3) - spread)
        model.appendBodyToJoint(added, pin.Inertia(mass, centre, about_centre), pin.SE3.Identity())
        parts.append(Inertia.of_cloud(count, joint, mass, centre, spread))
    spins, spurts, push = *rng.normal(0, 3, (2, 1, count, 3)), rng.normal(0, 3, (1, 3))
    frames = Motion.from_local(local[None], parents, 1).frames
    ours = inverse_dynamics(parents, sum(parts[1:], parts[0]), frames, BodyRates(spins, spurts, push))

    q, root = np.append(local[0, :, 3], rotations.to_quaternion(local)[:, [1, 2, 3, 0]]), local[0, :, :3]
    theirs = pin.rnea(model, model.createData(), q, np.append([0] * 3, spins), np.append(push @ root, spurts))
    np.testing.assert_allclose(ours.forces[0, 0], root @ theirs[:3], atol=1e-8)
    np.testing.assert_allclose(ours.torques[0], rotations.rotate(frames[0], theirs[3:].reshape(-1, 3)), atol=1e-8)
    np.testing.assert_allclose(ours.centres[0], pin.centerOfMass(model, model.createData(), q), atol=1e-10)


def test_a_swaying_mass_has_the_zero_moment_point_of_a_cart_on_a_table():
    times, parents = np.arange(200) / 100, np.array([-1, 0])
    places = np.column_stack([0.1 * np.sin(3 * times), 0 * times, 0.9 + 0 * times])
    frames = rotations.frame(np.tile(np.eye(3), (200, 2, 1, 1)), np.stack([places, places], axis=1))
    point = Inertia.of_cloud(2, 1, 70, np.zeros(3), np.zeros((3, 3)))
    found = inverse_dynamics(parents, point, frames, BodyRates.of(parents, frames, 0.01)).zero_moment_points(0.0)
    np.testing.assert_allclose(found[1:-1], (places * (1 + 9 * 0.9 / GRAVITY, 0, 0))[1:-1], atol=1e-4)


def test_a_whirled_mass_is_pulled_inward_and_held_up():
    times, parents = np.arange(50) / 100, np.array([-1, 0])
    turns = rotations.from_vector(np.outer(4 * times, (0, 0, 1)))
    frames = rotations.frame(np.stack([turns[:1].repeat(50, axis=0), turns], axis=1), np.zeros((50, 2, 3)))
    point = Inertia.of_cloud(2, 1, 2, np.array([0.5, 0, 0]), np.zeros((3, 3)))
    found = inverse_dynamics(parents, point, frames, BodyRates.of(parents, frames, 0.01))
    np.testing.assert_allclose(found.forces[:, 1], turns @ (-2 * 0.5 * 16, 0, 2 * GRAVITY), atol=1e-6)
    np.testing.assert_allclose(found.torques[:, 1], turns @ (0, -GRAVITY, 0), atol=1e-6)


@pytest.mark.blender_data
def test_a_lean_past_the_toes_is_found_unless_something_is_leant_on(figure):
    poser = Poser(figure)
    poser.hang("L", "R"), poser.key(1)
    assert not forceful(figure, 1, 20)
    still = api.dynamics(figure, 1, 3)
    np.testing.assert_allclose(still.zero_moment_point, still.centre_of_mass * (1, 1, 0), atol=0.005)
    assert 65 < still.mass[0] < 85 and np.linalg.norm(still.torques[api.bone_map(figure)["shin.L"]][0]) < 40
    poser.stand(hips=(0, -0.22, -0.06)), poser.turn("hips", "X", 15), poser.key(20)
    (found,) = forceful(figure, 1, 60)
    assert found.kind == "balance" and 60 in found.frames and found.amount > 0.03 and "past the feet" in str(found)
    assert bpy.ops.waypose.check(frame_start=1, frame_end=60) == {"FINISHED"}
    drawn = notes.current.dynamics
    np.testing.assert_array_equal(drawn.zero_moment_point, api.dynamics(figure, 1, 60).zero_moment_point)
    assert bpy.ops.waypose.dynamics(frame_start=1, frame_end=5) == {"FINISHED"}
    head = poser.matrix("head").translation
    scenes.box("Wall", (-1, head.y - 0.3, 0), (1, head.y - 0.12, 2))
    assert not forceful(figure, 30, 60)
    assert bpy.ops.waypose.check(frame_start=30, frame_end=60) == {"FINISHED"} and notes.current.dynamics is None


@pytest.mark.parametrize(("mass", "way", "is_too_much"), [(20, (0, -1, 0), 1), (2, (0, -1, 0), 0), (20, (0, 0, -1), 0)])
def test_a_weight_is_too_much_only_at_arms_length(figure, mass, way, is_too_much):
    poser, weight = Poser(figure), scenes.box("Weight", (-0.05, -0.05, -0.05), (0.05, 0.05, 0.05))
    poser.hang("L"), poser.hand("R", np.add(poser.matrix("upper_arm.R").translation, way)), poser.key(1)
    weight.parent, weight.parent_type, weight.parent_bone = figure, "BONE", poser.bones["hand.R"].name
    weight.waypose.mass = mass
    efforts = {found.bone for found in forceful(figure, 1, 20) if found.kind == "effort"}
    assert (poser.bones["upper_arm.R"].name in efforts) if is_too_much else not efforts


def test_our_own_walks_and_runs_are_balanced_and_easy(figure):
    api.walk(figure, (2, -2, 0))
    assert not forceful(figure, 1, api.walk(figure, (-5, 2, 0), speed=3).frame_end)


def test_a_heavy_crate_is_lifted_slowly_and_close_and_in_balance(figure):
    crate, seen = scenes.box("Crate", (-0.2, -0.65, 0), (0.2, -0.35, 0.28)), []
    shoulder = api.bone_map(figure)["upper_arm.R"]
    for crate.waypose.mass in (1, 20):
        api.clear(figure)
        take = api.pick_up(figure, crate, hand="both", frame=1)
        forces, at = api.dynamics(figure, 1, take.frame_end), judge.joints(figure, [take.frame_end])
        assert forces.mass[-1] - forces.mass[0] == pytest.approx(crate.waypose.mass)
        assert not forceful(figure, 1, take.frame_end) and overhang(forces) < 0.01
        lean, lever = (at[role][0, 1] - at["hips"][0, 1] for role in ("head", "hand.R"))
        seen.append((take.frame_end - take.events["grasp"], np.linalg.norm(forces.torques[shoulder][-1]), lean, -lever))
    (quick, slight, upright, far), (slow, great, leaning, near) = seen
    assert slow > 1.4 * quick and leaning > upright + 0.06 and near < far and great > 3 * slight


def test_a_stout_figure_leaves_its_belly_room_to_sway_behind_a_heavy_crate(figure):
    (skin,) = judge.skins(figure)
    for vertex in skin.data.vertices:
        if abs(vertex.co.x) < 0.16 and 0.9 < vertex.co.z < 1.2 and vertex.co.y < 0:
            vertex.co.y *= 1.5
    crate = scenes.box("Crate", (-0.2, -0.65, 0), (0.2, -0.35, 0.28))
    crate.waypose.mass = 20
    api.pick_up(figure, crate)
    judge.go(api.walk(figure, (1, -1.5, 0)).frame_end)
    points = judge.geometry([skin])[0]
    trunk, surface = points[[abs(vertex.co.x) < 0.12 for vertex in skin.data.vertices]], judge.surface([crate])
    assert 0.07 < min(surface.find_nearest(point)[3] for point in trunk.tolist()) < 0.11


def test_a_hand_is_drawn_out_of_a_shelf_in_balance_and_without_delay(figure):
    scenes.bookcase()
    api.reach(figure, scenes.SHELF)
    take = api.reach(figure, (-0.1, -0.55, 0.7))
    assert overhang(api.dynamics(figure, 1, take.frame_end)) < 0.01 and take.frame_end - take.frame_start < 45


def test_a_reach_overhead_keeps_its_balance(figure):
    assert overhang(api.dynamics(figure, 1, api.reach(figure, (-0.2, -0.25, 1.95), frame=1).frame_end)) < 0.01


def overhang(forces):
    """The furthest that the zero-moment point goes past the support."""
    ways = np.array([np.cos(np.arange(0, 6.3, 0.1)), np.sin(np.arange(0, 6.3, 0.1)), np.zeros(63)])
    return (forces.zero_moment_point @ ways - (forces.support @ ways).max(axis=1)).max()
