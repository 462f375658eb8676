"""Places are found wherever the furniture stands, however it is turned and whatever its size."""

import numpy as np
import pytest
from solids import box

from waypose.planners.geometry.tree import build_tree
from waypose.planners.geometry.yaws import wrapped, yaw_matrix
from waypose.planners.seating.seats import find_seats


def places(parts, yaw=0.0, shift=(0, 0, 0), size=1.0):
    """Return the places on some boxes that stand on a floor, once all is scaled, turned and shifted."""
    own = np.concatenate([box(*part) for part in parts])
    surface, scenery = (
        build_tree(size * triangles @ yaw_matrix(yaw).T + shift)
        for triangles in (own, np.concatenate([own, box((-9, -9, -0.1), (9, 9, 0))]))
    )
    return find_seats(surface, scenery, np.array(shift, float), 1.1 * size, size)


@pytest.mark.parametrize("seed", range(12))
def test_a_back_rest_gives_the_facing_of_slats_in_any_pose(seed):
    rng = np.random.default_rng(seed)
    yaw, shift, size = rng.uniform(-np.pi, np.pi), rng.uniform(-20, 20, 3), np.exp(rng.uniform(-1, 1))
    height, count = rng.uniform(0.36, 0.55), int(rng.integers(1, 4))
    half = 0.3 * count
    slats = [((-half, y, height - 0.03), (half, y + 0.05, height)) for y in np.arange(0, 0.4, 0.085)]
    found = places([*slats, ((-half, 0.43, 0), (half, 0.47, height + 0.4))], yaw, shift, size)
    assert len(found) == count
    for seat in found:
        _, back, up = (seat.edge - shift) @ yaw_matrix(yaw) / size
        assert seat.has_back and abs(wrapped(seat.yaw - yaw)) < 0.03 and abs(back) < 0.02
        assert up == pytest.approx(height, abs=0.002) and seat.height == pytest.approx(height * size, rel=0.01)
        assert seat.depth == pytest.approx(0.43 * size, rel=0.08)


def test_a_stool_has_a_place_on_every_side_and_a_post_has_none():
    stool = places([((-0.2, -0.2, 0), (0.2, 0.2, 0.45))])
    assert sorted(round(seat.yaw / (np.pi / 2)) % 4 for seat in stool) == [0, 1, 2, 3]
    assert not any(seat.has_back for seat in stool) and not places([((0, 0, 0), (0.08, 0.08, 0.45))])
