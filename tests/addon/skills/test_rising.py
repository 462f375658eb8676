"""An in-between from a low pose to a standing one leans as a person does."""

import judge
import numpy as np
import pytest
import scenes
from posing import Poser

from waypose import api

SPAN = range(1, 47)


def sit_and_stand(figure, is_rising=True):
    """Key a figure sitting on a stool at one end of `SPAN`, and standing before it at the other."""
    poser = Poser(figure)
    seated, standing = (SPAN[0], SPAN[-1]) if is_rising else (SPAN[-1], SPAN[0])
    poser.hang("L", "R")
    poser.key(standing)
    poser.stand(hips=(0, 0.34, -0.4))
    poser.key(seated)
    judge.go(seated)
    skin = judge.vertices_of(judge.skins(figure))
    under = skin[(np.abs(skin[:, 0]) < 0.15) & (skin[:, 1] > 0.22), 2].min()
    return scenes.box("Stool", (-0.15, 0.22, 0), (0.15, 0.55, under))


def leans(at):
    trunk = at["upper_arm.L"] + at["upper_arm.R"] - at["thigh.L"] - at["thigh.R"]
    return np.degrees(np.arctan2(-trunk[:, 1], trunk[:, 2]))


@pytest.mark.parametrize("is_rising", [True, False])
def test_the_trunk_leans_over_the_feet_on_the_way_from_or_to_a_seat(figure, is_rising):
    stool = sit_and_stand(figure, is_rising)
    before = judge.joints(figure, SPAN)
    api.in_between(figure, SPAN[0], SPAN[-1])
    at = judge.joints(figure, SPAN)
    # Captured people lean by 27 to 69 degrees, and most while the pelvis is still in the lower half of its way.
    assert leans(before).max() < 5 and 27 < leans(at).max() < 69
    assert at["hips"][leans(at).argmax(), 2] < at["hips"][[0, -1], 2].mean()
    for role, places in at.items():
        np.testing.assert_allclose(places[[0, -1]], before[role][[0, -1]], atol=1e-4)
    assert judge.footing(figure, SPAN, [scenes.floor()])[0] < 0.004 and judge.depth(figure, SPAN, [stool]) < 0.006


def test_a_rise_that_keeps_its_balance_is_not_given_a_lean(figure):
    poser = Poser(figure)
    poser.hang("L", "R")
    poser.key(SPAN[-1])
    poser.stand(hips=(0, 0.03, -0.15))
    poser.key(SPAN[0])
    api.in_between(figure, SPAN[0], SPAN[-1])
    assert leans(judge.joints(figure, SPAN)).max() < 5
