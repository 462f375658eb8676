"""What holds for the grip on any box."""

import handling
import numpy as np
import pytest
import scenes

from waypose import api


@pytest.mark.parametrize("seed", range(5))
def test_any_box_that_fits_is_held_between_thumb_and_finger_with_its_base_free(figure, seed):
    rng, side = np.random.default_rng(seed), "LR"[seed % 2]
    top, *_ = scenes.table()
    half, height = rng.uniform((0.01, 0.02), (0.032, 0.07)), rng.uniform(0.04, 0.22)
    box = scenes.box("Box", (*((0, -0.53) - half), 0.78), (*((0, -0.53) + half), 0.78 + height))
    box.rotation_euler.z = rng.uniform(0, np.pi)
    grasp = api.pick_up(figure, box, hand=side, seed=seed).events["grasp"]
    assert handling.gap(figure, [f"thumb_3.{side}"], box, grasp) < 0.005
    assert (
        handling.gap(figure, [f"{digit}_3.{side}" for digit in ("index", "middle", "ring", "little")], box, grasp)
        < 0.005
    )
    assert max(handling.sunk_in(figure, obj, [grasp]) for obj in (box, top)) < 0.005
