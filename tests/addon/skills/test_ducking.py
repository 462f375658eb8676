"""A duck bends the whole body as a person's does."""

import judge
import numpy as np
import pytest
import scenes
from posing import Poser

from waypose import api

SPAN = range(1, 71)
SEGMENT_MASSES = {"hips": 0.25, "upper_arm": 0.14, "head": 0.08, "forearm": 0.02, "thigh": 0.05, "shin": 0.07}


def beam_over(figure, depth):
    """Stand a figure still, and swing a beam through the top `depth` metres of it."""
    poser = Poser(figure)
    poser.hang("L", "R")
    for frame in (SPAN[0], SPAN[-1]):
        poser.key(frame)
    height = judge.vertices_of(judge.skins(figure))[:, 2].max() - depth + 0.2
    beam = scenes.box("Beam", (-1, -0.05, -0.2), (1, 0.05, 0.2))
    scenes.key_line(beam, {15: (0, -1.2, height), 60: (0, 1.2, height)})
    return beam


def turned(figure, role, frame):
    """Return the degrees by which a bone has turned forward since the first frame."""
    before, after = judge.matrices(figure, [1, frame], [api.bone_map(figure)[role]]).reshape(2, 4, 4)[:, :3, :3]
    turn = after @ np.linalg.inv(before)
    return np.degrees(np.arctan2(turn[2, 1], turn[1, 1]))


@pytest.mark.parametrize("depth", [0.15, 0.5])
def test_the_back_bends_over_the_feet_while_the_head_looks_ahead(figure, depth):
    beam = beam_over(figure, depth)
    assert not api.repair(figure, SPAN[0], SPAN[-1]).unresolved
    at = judge.joints(figure, SPAN)
    low = at["head"][:, 2].argmin()
    assert judge.depth(figure, range(28, 48), [beam], step=3) < 0.004
    trunk = at["upper_arm.L"] + at["upper_arm.R"] - at["thigh.L"] - at["thigh.R"]
    leans = np.degrees(np.arctan2(-trunk[:, 1], trunk[:, 2]))
    lean = leans[low] - leans[0]
    # The captured ducks lean by 15 to 27 degrees at the first depth, and by 36 to 48 at the second.
    assert 15 < lean < 30 if depth < 0.2 else 36 < lean < 55
    assert 0 < turned(figure, "head", SPAN[low]) < 0.65 * lean
    assert abs(turned(figure, "upper_arm.L", SPAN[low])) < 8
    masses = {role: mass for role in at if (mass := SEGMENT_MASSES.get(role.split(".")[0]))}
    centre = sum(mass * at[role] for role, mass in masses.items()) / sum(masses.values())
    toes = judge.matrices(figure, SPAN, ["toe.L"])[:, 0, :3, 3]
    assert toes[0, 1] < centre[low, 1] < at["foot.L"][0, 1]
    assert np.ptp(toes, axis=0).max() < 0.002
    heel = at["foot.L"][low, 2] - at["foot.L"][0, 2]
    assert heel < 0.001 if depth < 0.2 else heel > 0.001


def test_limbs_that_may_not_move_keep_their_angles_in_a_duck(figure):
    beam_over(figure, 0.3)
    own = judge.keys(figure.animation_data.action)
    take = api.repair(figure, SPAN[0], SPAN[-1], limbs=["spine", "head", "leg.L", "leg.R"])
    changed = {path.split('"')[1] for (path, i), keys in judge.keys(take.action).items() if keys != own.get((path, i))}
    bones = api.bone_map(figure)
    assert not take.unresolved and bones["hips"] in changed and bones["upper_arm.L"] not in changed
