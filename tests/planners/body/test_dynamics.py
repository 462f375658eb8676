"""Inverse dynamics, against Pinocchio and against cases with a known answer."""

import numpy as np
import pytest

from waypose.planners.body.dynamics import GRAVITY, BodyRates, inverse_dynamics
from waypose.planners.body.inertia import Inertia
from waypose.planners.geometry import rotations
from waypose.planners.motion.motion import Motion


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
