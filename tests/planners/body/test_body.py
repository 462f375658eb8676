"""The captured body: its shapes, kinematics, IK and space."""

from itertools import pairwise

import judge
import numpy as np
import pytest
import scenes
from scipy.spatial.distance import cdist

from waypose import api
from waypose.planners.between.discontinuities import without_jumps
from waypose.planners.body import linearise, sampling
from waypose.planners.body.arm_ik import Arm
from waypose.planners.body.coordinates import ARM_IK, INDEX, LEGWORK, NAMES, indices
from waypose.planners.body.kinematics import THIGHS, TOES, pose
from waypose.planners.body.leg_ik import put_foot
from waypose.planners.body.limits import JointLimits
from waypose.planners.body.space import LONGEST_SWEEP, SLACK, build_space
from waypose.planners.body.stance import FEET, SOLES, floating_stance, planted_stance
from waypose.planners.geometry import queries, rotations
from waypose.planners.motion.motion import Motion


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture(scope="module")
def space():
    scenes.new_file()
    scenes.floor(), scenes.bookcase()
    return api.capture(scenes.character()).space


def test_the_shapes_hold_the_skin_and_stay_close_to_it(figure):
    figure.pose.bones["head"].rotation_quaternion.z = 0.001  # so that it starts in the pose that it has
    space = api.capture(figure).space
    centres, radii = space.body.sphere_centres(space.start_frames), space.body.shapes.spheres[:, 3]
    skin = judge.surface(judge.skins(figure))
    assert (cdist(judge.vertices_of(judge.skins(figure)), centres) - radii).min(axis=1).max() < 0.006

    points = centres[:, None] + radii[:, None, None] * rotations.unit(np.random.default_rng(0).normal(size=(20, 3)))
    outermost = (cdist(points.reshape(-1, 3), centres) - radii).min(axis=1).reshape(-1, 20) > -1e-9
    on_hand = np.isin(space.body.shapes.joints, space.body.skeleton.hand_joints("R"))[:, None]
    for chosen, limit in ((outermost & on_hand, 0.008), (outermost, 0.025)):
        assert np.percentile([skin.find_nearest(point)[3] for point in points[chosen]], 98) < limit


def test_posing_keeps_the_feet_and_the_bone_lengths(space, rng):
    poses = [q for q in space.sample(rng, 40) if space.is_valid(q)]
    frames, parents = space.frames(np.array([space.start, *poses])), space.body.skeleton.parents
    assert np.ptp(frames[:, SOLES], axis=0).max() < 1e-6
    lengths = rotations.length(frames[:, 1:, :, 3] - frames[..., 3][:, parents[1:]])
    assert np.ptp(lengths, axis=0).max() < 1e-3  # the legs' IK is approximate for a crooked knee


def test_heels_lift_and_knees_swivel_while_the_toes_stay(space, rng):
    q = np.tile(space.start, (20, 1))
    q[:, indices(("knee", "hip_lean"))] = rng.uniform(0.5, 1.0, (20, 2))
    q[:, indices(LEGWORK)] = rng.uniform(*space.bounds[:, indices(LEGWORK)], (20, len(LEGWORK)))
    frames = space.frames(q)
    assert np.ptp(frames[:, TOES], axis=0).max() < 1e-12
    pitches = rotations.angle_between(frames[..., 2][:, FEET], space.start_frames[FEET, :, 2])
    np.testing.assert_allclose(pitches, q[:, indices(("heel.L", "heel.R"))], atol=1e-3)
    for posture, crouched in zip(q, frames, strict=True):
        # A space that begins in that crouch knows how the heels come down and the knees close again.
        again = build_space(space.body, JointLimits(), crouched, space.tree)
        np.testing.assert_allclose(again.start[indices(LEGWORK)], posture[indices(LEGWORK)], atol=0.02)
        np.testing.assert_allclose(again.start_frames, crouched, atol=1e-5)
        np.testing.assert_allclose(again.frames(space.start)[FEET], space.start_frames[FEET], atol=1e-4)
    q[:, INDEX["knee_out.L"]] += 0.1
    assert ((space.frames(q) - frames)[:, THIGHS[0] + 1, :, 3] @ space.stance.heading[:, 0] > 0).all()


def test_any_pose_lies_in_its_own_stance_exactly(space, rng):
    skeleton = space.body.skeleton
    local = Motion(space.start_frames[None], skeleton.parents, 1).local()
    local[..., :3] = local[..., :3] @ rotations.from_vector(rng.normal(0, 0.15, (len(skeleton.names), 3)))
    frames = Motion.from_local(local, skeleton.parents, 1).frames[0]
    stance = planted_stance(skeleton, frames)
    np.testing.assert_allclose(pose(stance.linkage, stance.channels_of(frames)), frames, atol=1e-5)


@pytest.mark.parametrize("side", "LR")
def test_the_arm_solver_finds_the_angles_that_made_a_pose(space, side, rng):
    q = space.sample(rng, 30)
    q[:, INDEX["fade"]] = 0
    q[:, INDEX[f"elbow.{side}"]] += 0.1
    frames, index = space.frames(q), space.body.skeleton.index
    arm, hand = (
        Arm.on(space.body.skeleton, space.stance.linkage, frames, side),
        frames[:, index[f"hand.{side}"]],
    )
    swivel = arm.swivel_of(frames[:, index[f"forearm.{side}"], :, 3], hand[..., 3])
    np.testing.assert_allclose(arm.solve(hand, swivel), q[:, indices(ARM_IK, side)], atol=1e-4)


def test_the_hierarchy_finds_what_every_sphere_would(space, rng):
    shapes = space.body.shapes
    for frames in space.frames(space.sample(rng, 4)):
        gaps = queries.nearest(space.tree, space.body.sphere_centres(frames), 9).distance - shapes.spheres[:, 3]
        contacts = space.proximities(frames[None, None], 0.03, 0)
        found = space.body.spheres.links[contacts.node[~contacts.is_self], 0]
        assert set(found) == set(shapes.joints[gaps < 0.03 * space.size]) - set(SOLES)


def test_valid_poses_are_clear_balanced_and_within_limits(space, rng):
    shapes, coordinates = space.body.shapes, space.coordinates
    q = space.start + (space.sample(rng, 30) - space.start) * rng.uniform(0, 1.3, (30, 1))
    for valid in filter(space.is_valid, q):
        frames = space.frames(valid)
        gaps = queries.nearest(space.tree, space.body.sphere_centres(frames), 9).distance - shapes.spheres[:, 3]
        assert gaps[~np.isin(shapes.joints, SOLES)].min() > -SLACK * space.size - 1e-9
        assert space.balance.overhang(frames).max() <= 0
        np.testing.assert_allclose(coordinates.clamp(valid), valid, atol=1e-6)


def test_barrier_slopes_predict_a_small_step(space, rng):
    q, free = (
        space.coordinates.clamp(space.start + rng.normal(0, 0.02, (1, len(NAMES)))),
        linearise.free_coordinates(space),
    )
    step = np.zeros(len(NAMES))
    step[indices(ARM_IK, "R")] = rng.normal(0, 1e-5, 7)

    def at(q):
        probes, frames = linearise.perturbed(space, q, free, digits=False)
        return linearise.build_barriers(
            space, probes, frames, linearise.relevant_proximities(space, space.frames(q)[None]), 10
        )

    before, after = at(q), at(q + step)
    np.testing.assert_allclose(after.values - before.values, before.jacobian @ step[free], atol=3e-5)


def test_sampling_couples_the_trunk_to_the_target(space):
    def mean(point, name):
        goals = {"R": sampling.HandGoal(np.array(point))}
        return sampling.trunks_toward(space, np.random.default_rng(0), 200, goals)[:, INDEX[name]].mean()

    assert mean((-0.2, -0.3, 1.9), "knee") < 0.15 < 0.9 < mean((-0.2, -0.3, 0.3), "knee")
    assert mean((-0.2, -0.3, 1.4), "spine_lean") < 0.05 < 0.2 < mean((-0.2, -1, 1.4), "spine_lean")


def test_a_wrong_configuration_is_never_valid(space):
    assert space.is_valid(space.start) and space.is_valid(space.start.tolist())
    assert not space.is_valid(space.start * np.nan) and space.free_share(space.start, space.start * np.nan) == 0
    with pytest.raises(ValueError, match="shape"):
        space.is_valid(np.zeros(3))


def test_sweeping_an_edge_finds_what_every_step_would(space, rng):
    poses = [q for q in space.sample(rng, 200) if space.is_valid(q)]
    stepped, swept = (
        [space._free_steps(a, b, 90, longest) for a, b in pairwise(poses)] for longest in (1, LONGEST_SWEEP)
    )
    short = np.subtract(stepped, swept)
    assert (short >= 0).all() and (short < LONGEST_SWEEP).all() and not short[np.equal(stepped, 90)].any()
    assert 0.1 < np.mean(np.equal(swept, 90)) < 0.9


def standing_poses(space, rng):
    return space.frames(np.array([q for q in space.sample(rng, 40) if space.is_valid(q)]))


def test_a_foot_is_put_exactly_and_by_the_least_change(space, rng):
    leg = standing_poses(space, rng)[:, 1:4]
    np.testing.assert_allclose(put_foot(leg, leg[:, 2]), leg, atol=1e-6)
    turns = rotations.from_vector(rng.normal(0, 0.3, (len(leg), 3))) @ leg[:, 2, :, :3]
    foot = rotations.frame(turns, leg[:, 2, :, 3] + rng.uniform((-0.1, -0.1, 0.08), (0.1, 0.1, 0.2), (len(leg), 3)))
    solved = put_foot(leg, foot)
    np.testing.assert_allclose(solved[:, 2], foot, atol=1e-6)
    # Each joint keeps its place in its parent, and the knee turns about its hinge alone.
    before, after = (rotations.compose(rotations.inverse(frames[:, :2]), frames[:, 1:]) for frames in (leg, solved))
    np.testing.assert_allclose(after[..., 3], before[..., 3], atol=1e-6)
    np.testing.assert_allclose(after[:, 0, :, 0], before[:, 0, :, 0], atol=1e-6)


def test_a_loose_stance_holds_any_motion(space, rng):
    turned = rotations.frame(rotations.from_vector(rng.normal(0, 0.5, 3)), rng.normal(size=3))
    frames = rotations.compose(turned, standing_poses(space, rng))
    stance, channels = floating_stance(space.body.skeleton, frames)
    np.testing.assert_allclose(pose(stance.linkage, channels), frames, atol=2e-3)


def test_a_jump_is_eased_and_a_smooth_motion_left_alone(space, rng):
    first, last = standing_poses(space, rng)[:2]
    stepped = Motion(np.array([first] * 30 + [last] * 5), space.body.skeleton.parents, 1)
    eased, _ = without_jumps(stepped, 1.0)
    np.testing.assert_allclose(eased.frames[[0, 30, -1]], [first, last, last], atol=1e-9)
    steps = [np.abs(np.diff(motion.frames, axis=0)).max() for motion in (eased, stepped)]
    assert steps[0] < steps[1] / 5 and without_jumps(eased, 1.0)[0] is eased
