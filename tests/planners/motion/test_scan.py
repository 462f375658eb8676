"""The one scan behind verification and Check: what each set of tolerances lets pass, and what a contact allows."""

from dataclasses import replace

import numpy as np
import pytest
import scenes
from scipy.optimize import brentq

from waypose import api
from waypose.planners.body.contacts import Contact
from waypose.planners.body.coordinates import table
from waypose.planners.body.limits import JointLimits
from waypose.planners.editing.motion_in_scene import MotionInScene
from waypose.planners.editing.penetration import penetrations
from waypose.planners.geometry.rotations import Z, length, unit
from waypose.planners.geometry.world import Mesh, Mover, Obstacle, Scenery, World
from waypose.planners.motion.contact_ik import with_contacts_met
from waypose.planners.motion.motion import Motion
from waypose.planners.motion.stretch import MotionStretch
from waypose.planners.motion.tolerances import STRICT
from waypose.planners.motion.verify import first_collision
from waypose.planners.progress import Progress

INTERVAL = 1 / 30
SQUARE = Mesh(np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]), np.array([(0, 1, 2), (0, 2, 3)]))


@pytest.fixture(scope="module")
def space():
    scenes.new_file()
    scenes.floor()
    return api.capture(scenes.character()).space


def plate(centre, half=0.06):
    matrix = np.diag([half, half, 1.0, 1.0])
    matrix[:3, 3] = centre
    return Obstacle("Plate", SQUARE, matrix)


def pressing(space, shift, bend):
    """Return a motion that bends the right elbow, then shifts the hand for keys 16 to 19, and that hand's contact."""
    skeleton = space.body.skeleton
    hand = skeleton.index["hand.R"]
    shares = np.minimum(np.arange(26) / 8, 1)[:, None]
    frames = space.frames(space.start + shares * table({"elbow": bend}, "R"))
    contact = Contact(hand, 16, 19, place=frames[-1, hand] + np.outer(shift, (0, 0, 0, 1)))
    return Motion(with_contacts_met(skeleton, frames, [contact], easing=5), skeleton.parents, INTERVAL), contact


def lowest_skin(space, pose):
    body = space.body
    skin = body.skin(pose[None], np.flatnonzero(np.isin(body.probe_joints, body.skeleton.hand_joints("R"))))[0]
    return skin[skin[:, 2].argmin()]


def findings(space, world, motion):
    given = MotionInScene(space.body, JointLimits(), motion.frames, INTERVAL, world)
    return penetrations(given, 0, given.last, np.ones(len(motion.parents), bool), Progress())


@pytest.mark.parametrize(
    "depth, is_sound, is_found", [(-0.01, True, False), (0.0033, False, False), (0.02, False, True)]
)
def test_a_plan_is_refused_for_what_is_too_slight_to_be_a_finding(space, depth, is_sound, is_found):
    motion = pressing(space, -0.05 * Z, 1.3)[0].part(8)
    world = World(Scenery([plate(lowest_skin(space, motion.frames[9]) + depth * space.size * Z)]))
    hit, found = first_collision(space, world, motion, Progress()), findings(space, world, motion)
    assert (hit is None) == is_sound and [fault.obstacle for fault in found] == ["Plate"] * is_found


@pytest.mark.parametrize(
    "depth, bears_weight, is_sound",
    [(0.002, False, True), (0.0035, False, False), (0.0035, True, True), (0.007, True, False)],
)
def test_a_hand_on_a_table_is_judged_by_its_skin(space, depth, bears_weight, is_sound):
    motion, contact = pressing(space, -0.05 * Z, 1.3)
    motion = replace(motion, contacts=(replace(contact, bears_weight=bears_weight),)).part(8)
    world = World(Scenery([plate(lowest_skin(space, motion.frames[9]) + depth * space.size * Z)]))
    hit = first_collision(space, world, motion, Progress())
    assert hit is None if is_sound else hit.obstacle == "Plate" and hit.depth <= depth * space.size + 1e-6


@pytest.mark.parametrize("overlap, is_sound", [(0.012, True), (0.025, False)])
def test_a_hand_may_press_on_its_own_thigh_only_while_that_is_a_contact(space, overlap, is_sound):
    body, index = space.body, space.body.skeleton.index
    hand, thigh = index["hand.R"], index["thigh.R"]
    is_pair = (body.spheres.links[body.spheres.pairs, 0] == (hand, thigh)).all(axis=1)
    inward = unit((space.start_frames[thigh, :, 3] - space.start_frames[hand, :, 3]) * (1, 1, 0))

    def pressed(distance):
        return pressing(space, distance * inward + 0.02 * Z, 0.0)[0]

    def gap(distance):
        return body.spheres.pair_gaps(pressed(distance).frames[17])[is_pair].min() + overlap * space.size

    motion, world = pressed(brentq(gap, 0, 0.15, xtol=1e-4)), World(Scenery([]))
    assert first_collision(space, world, motion, Progress()).obstacle is None
    rest = Contact.as_posed(motion.frames[17], hand, 16, 19, on=thigh)
    assert (first_collision(space, world, replace(motion, contacts=(rest,)), Progress()) is None) == is_sound
    assert (first_collision(space.allowing([rest]), world, motion, Progress()) is None) == (overlap < 0.023)
    early = replace(motion, interval=1.0, contacts=(Contact.as_posed(motion.frames[0], hand, 0, 2, on=thigh),))
    assert first_collision(space, world, early, Progress()).obstacle is None


def test_a_search_may_go_as_near_to_a_table_as_a_contact_does(space):
    q = space.start + table({"elbow": 1.3}, "R")
    pose = space.frames(q)
    among = space.with_scenery(Scenery([plate(lowest_skin(space, pose) + 0.004 * Z)]).tree)
    contact = Contact.as_posed(pose, space.body.skeleton.index["hand.R"])
    assert not among.is_valid(q) and among.allowing([contact]).is_valid(q)
    assert not among.allowing([contact]).is_valid(q - table({"elbow": 0.04}, "R"))


@pytest.mark.parametrize("seed", range(4))
def test_no_joint_goes_further_than_the_spacing_between_two_moments(space, seed):
    rng = np.random.default_rng(seed)
    frames = space.frames(space.start + np.linspace(0, 1, 12)[:, None] * (space.sample(rng, 1)[0] - space.start))
    joints = np.ones(frames.shape[1], bool)
    stretch = MotionStretch(space.body, frames, INTERVAL, World(Scenery([])), 2, 9, joints, STRICT, {})
    np.testing.assert_allclose(stretch.poses[:: stretch.subdivisions], frames[2:10], atol=1e-7)
    hands = stretch.poses[..., 3][:, space.body.skeleton.named("hand")]
    assert length(np.diff(hands, axis=0)).max() < 1.05 * STRICT.spacing * space.size


@pytest.mark.parametrize("seed", range(4))
def test_a_thin_mover_does_not_pass_through_the_head_between_two_keys(space, seed):
    rng = np.random.default_rng(seed)
    head, key = space.start_frames[space.body.skeleton.index["head"], :, 3] + 0.08 * Z, int(rng.integers(1, 6))
    way = 0.3 * unit(np.append(rng.normal(size=2), 0))
    states = [plate(head + way)] * (key + 1) + [plate(head - way)] * (7 - key)
    world = World(Scenery([]), (Mover("Plate", states),), INTERVAL)
    motion = Motion(np.tile(space.start_frames, (8, 1, 1, 1)), space.body.skeleton.parents, INTERVAL)
    hit, (fault,) = first_collision(space, world, motion, Progress()), findings(space, world, motion)
    assert hit.obstacle == fault.obstacle == "Plate"
    assert key < hit.time / INTERVAL < key + 0.5 and (fault.first, fault.last) == (key, key + 1)
