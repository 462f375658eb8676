"""A motion's contacts: they survive cutting and joining, IK meets them, and verification holds the motion to them."""

from dataclasses import replace

import numpy as np
import pytest
import scenes

from waypose import api
from waypose.planners.body.contacts import (
    FOREVER,
    PELVIS,
    Anchor,
    Contact,
    footfalls,
    holding,
    planted_joints,
    standing,
)
from waypose.planners.body.coordinates import INDEX, table
from waypose.planners.body.kinematics import TOES, UPPER_BODY
from waypose.planners.body.load import Load
from waypose.planners.body.stance import FEET, SOLES
from waypose.planners.geometry import rotations
from waypose.planners.geometry.rotations import Z, length
from waypose.planners.motion.contact_ik import with_contacts_met
from waypose.planners.motion.motion import Motion
from waypose.planners.motion.slips import first_slip

KEYS = 24


@pytest.fixture(params=range(6))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture(scope="module")
def space():
    scenes.new_file()
    scenes.floor()
    return api.capture(scenes.character()).space


def swaying(space, rng):
    """Return a small random motion of a body with bent limbs, and with no contacts."""
    bent = space.start + table({"knee": 0.7, "elbow": 1.2})
    ways = 0.04 * rng.normal(size=(2, len(bent))) * (np.arange(len(bent)) != INDEX["fade"])
    ways[:, [INDEX["shift_left"], INDEX["shift_back"]]] /= 5
    shares = np.linspace(0, 1, KEYS)[:, None]
    frames = space.frames(bent + shares * ways[0] + np.sin(3 * shares) * ways[1])
    return Motion(frames, space.body.skeleton.parents, 1 / 30)


def nudges(rng, count):
    """Return frames that wander a little from the identity."""
    steps = rng.normal(size=(2, count, 3)).cumsum(axis=1)
    return rotations.frame(rotations.from_vector(0.01 * steps[0]), 0.002 * steps[1])


def with_every_kind(space, motion, rng):
    """Return a motion with contacts that it misses: on a table, on a knee, on a moving part, and with the ground."""
    index, frames = space.body.skeleton.index, motion.frames
    left, right = index["hand.L"], index["hand.R"]
    contacts = (
        Contact.as_posed(frames[4], left, 2, 8, bears_weight=True),
        Contact.as_posed(frames[15], left, 12, 20, on=index["thigh.L"]),
        Contact(right, 5, 17, Anchor(path=rotations.compose(frames[9, right], nudges(rng, 13))), np.eye(4)[:3]),
        Contact(TOES[0], 3, 10, place=rotations.compose(frames[0, TOES[0]], nudges(rng, 8)), bears_weight=True),
    )
    return replace(motion, contacts=contacts)


def met(space, motion, **options):
    return replace(motion, frames=with_contacts_met(space.body.skeleton, motion.frames, motion.contacts, **options))


def test_ik_meets_every_kind_of_contact_and_changes_nothing_else(space, rng):
    skeleton, given = space.body.skeleton, with_every_kind(space, swaying(space, rng), rng)
    for contact in given.contacts:
        assert first_slip(skeleton, replace(given, contacts=(contact,))).contact is contact
    motion = met(space, given)
    assert first_slip(skeleton, motion) is None
    for contact in motion.contacts:
        keys = np.arange(contact.first, contact.last + 1)
        np.testing.assert_allclose(
            contact.wanted(motion.frames[keys], keys), motion.frames[keys, contact.joint], atol=1e-7
        )
    trunk = [0, *skeleton.named("spine"), skeleton.index["head"], FEET[1]]
    assert np.array_equal(motion.frames[:, trunk], given.frames[:, trunk])
    assert np.array_equal(motion.frames[[0, 1, 21]], given.frames[[0, 1, 21]])
    np.testing.assert_allclose(length(motion.local()[..., 3]), length(given.local()[..., 3]), atol=1e-7)
    np.testing.assert_allclose(met(space, motion).frames, motion.frames, atol=1e-6)


def test_a_correction_is_eased_in_and_out_without_a_jump(space, rng):
    motion, hand = swaying(space, rng), space.body.skeleton.index["hand.R"]
    places = [motion.frames[key, hand] + np.outer(rise * Z, (0, 0, 0, 1)) for key, rise in ((8, 0.04), (14, -0.02))]
    motion = replace(motion, contacts=(Contact(hand, 8, 8, place=places[0]), Contact(hand, 14, 14, place=places[1])))
    rises = (met(space, motion, easing=8).frames - motion.frames)[:, hand, 2, 3]
    assert rises[[0, 4, 8, 11, 14, 18, 22, 23]] == pytest.approx((0, 0.02, 0.04, 0.01, -0.02, -0.01, 0, 0), abs=1e-3)
    assert np.abs(rises[[7, 9, 13, 15]] - rises[[8, 8, 14, 14]]).max() < 0.003


def test_contacts_survive_cutting_joining_and_subdividing(space, rng):
    motion = met(space, with_every_kind(space, swaying(space, rng), rng))
    motion = replace(motion, contacts=(*motion.contacts, Contact.as_posed(motion.frames[0], TOES[1])))

    def wanted(some, step=1):
        """Return by joint and key the frame that the contacts ask for."""
        return {
            (one.joint, key // step): one.wanted(some.frames[key : key + 1], np.array([key]))[0]
            for one in some.contacts
            for key in range(0, len(some.frames), step)
            if one.first <= key <= one.last
        }

    cut, whole = int(rng.integers(1, KEYS - 1)), wanted(motion)
    joined = motion.part(0, cut).then(motion.part(cut))
    assert np.array_equal(joined.frames, motion.frames)
    for found in (wanted(joined), wanted(motion.subdivided(3), 3)):
        assert found.keys() == whole.keys()
        np.testing.assert_allclose([found[at] for at in whole], list(whole.values()), atol=1e-7)
    assert first_slip(space.body.skeleton, joined.subdivided(2)) is None


def test_two_hands_close_on_a_load_and_it_may_neither_slip_nor_tip(space, rng):
    skeleton, motion = space.body.skeleton, swaying(space, rng)
    hands = {side: motion.frames[0, skeleton.index[f"hand.{side}"]] for side in "LR"}
    middle = rotations.frame(np.eye(3), np.mean([hand[:, 3] for hand in hands.values()], axis=0))
    offsets = {side: rotations.compose(rotations.inverse(hand), middle) for side, hand in hands.items()}
    load = Load("Tray", None, offsets, Z, 1.0)
    motion = replace(motion, contacts=holding(skeleton, [load]))
    assert first_slip(skeleton, motion).in_words == "the right hand would lose its hold"
    level = met(space, motion, righting=1.0)
    assert first_slip(skeleton, level) is None and load.tilts(skeleton, level.frames).max() < 1e-6
    tipping = rotations.frame(
        rotations.from_vector(np.outer(np.radians(np.arange(KEYS) * 1.1), (1, 0, 0))), np.zeros((KEYS, 3))
    )
    tipped = replace(level, frames=rotations.compose(tipping[:, None], level.frames))
    assert first_slip(skeleton, tipped).time == pytest.approx(13 / 30)  # the first key beyond 14 degrees


def test_footfalls_are_the_runs_on_which_a_foot_stands(space, rng):
    motion, stands = swaying(space, rng), rng.random((KEYS, 2)) < 0.7
    contacts, keys = footfalls(motion.frames, stands), np.arange(KEYS)
    for toe, own in zip(TOES, stands.T, strict=True):
        assert np.array_equal(sum(one.during(keys) for one in contacts if one.joint == toe), own)
    slid = motion.frames.copy()
    slid[9:, :, 0, 3] += 0.005
    slip = first_slip(space.body.skeleton, replace(motion, frames=slid, contacts=contacts))
    assert round(slip.time * 30) == 9 + stands[9:].any(axis=1).argmax() and slip.depth == pytest.approx(0.005)


def test_the_lasting_contacts_say_what_is_planted(space):
    pose = space.start_frames
    assert [(one.joint, one.last) for one in space.contacts] == [(toe, FOREVER) for toe in TOES]
    assert np.flatnonzero(planted_joints(space.contacts, len(pose))).tolist() == sorted(SOLES)
    seated = space.with_contacts(standing(pose, is_seated=True))
    assert seated.is_seated and np.flatnonzero(seated.allowed_contacts.unchecked).tolist() == list(range(UPPER_BODY))
    assert PELVIS in [one.joint for one in seated.contacts] and not (space.is_seated or space.takes_steps)
    assert space.with_contacts(()).takes_steps and not space.with_contacts(()).allowed_contacts.unchecked.any()
