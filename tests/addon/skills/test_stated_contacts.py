"""The contacts that a planned motion states are the ones that its body makes."""

import numpy as np

from waypose.addon.scene.capture import capture, selection_for
from waypose.planners.body.kinematics import TOES
from waypose.planners.locomotion.destinations import OnPoint
from waypose.planners.locomotion.walk import plan_walk
from waypose.planners.locomotion.walk_query import WalkQuery
from waypose.planners.manipulation.reach import plan_reach
from waypose.planners.manipulation.targets import Target
from waypose.planners.motion.slips import first_slip
from waypose.planners.progress import Progress


def scene_of(figure):
    region = np.array([(-8.0, -8, -4), (8, 8, 4)])
    return capture(figure, selection_for(figure, None, ()), 0, region=region).planning_scene(Progress())


def test_a_walk_states_a_contact_for_each_footprint(figure):
    scene = scene_of(figure)
    walk = plan_walk(scene, WalkQuery(OnPoint(np.array([0, -1.5, 0]), np.nan, "there")), Progress())
    motion, body, keys = walk.motion, scene.body, np.arange(len(walk.motion.frames))
    assert len(motion.contacts) == len(walk.footprints) and first_slip(body.skeleton, motion) is None
    down = np.array([sum(one.during(keys) for one in motion.contacts if one.joint == toe) for toe in TOES])
    assert down.max() == 1 and down.any(axis=0).all() and down[:, [0, -1]].all()
    for toe, stands in zip(TOES, down > 0, strict=True):
        sole = np.flatnonzero(np.isin(body.probe_joints, [toe, body.skeleton.parents[toe]]))
        heights = body.skin(motion.frames, sole)[..., 2].min(axis=1)
        assert np.abs(heights[stands]).max() < 0.008 < np.median(heights[~stands])


def test_a_reach_states_its_feet_and_the_hand_on_its_target(figure):
    scene, point = scene_of(figure), np.array([-0.2, -0.45, 1.2])
    motion, _ = plan_reach(scene, Target(point), "R", None, 0, Progress())
    last, skeleton = len(motion.frames) - 1, scene.body.skeleton
    *feet, hand = motion.part(0).contacts
    assert [(one.joint, one.first, one.last, one.bears_weight) for one in feet] == [
        (toe, 0, last, True) for toe in TOES
    ]
    assert (skeleton.names[hand.joint], hand.last) == ("hand.R", last) and first_slip(skeleton, motion) is None
    assert np.linalg.norm(hand.place[:, 3] - point) < 0.25
