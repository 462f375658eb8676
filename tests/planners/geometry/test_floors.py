"""Seams in a floor are filled, and holes are not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from waypose.planners.geometry.floors import ground_hits
from waypose.planners.geometry.tree import build_tree


@given(st.floats(0, 6.3), st.floats(0.001, 0.018), st.floats(-0.49, 0.49))
def test_a_seam_of_any_direction_is_filled_and_a_hole_is_not(angle, width, share):
    across, along = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0]])
    for gap, is_ground in ((width, True), (0.1, False)):
        boards = [[s * gap / 2 * across + along, s * gap / 2 * across - along, s * across] for s in (-1, 1)]
        point = share * width * across
        hits = ground_hits(build_tree(np.array(boards)), point + (0, 0, 1), point - (0, 0, 1), 1.0)
        assert hits.found[0] == is_ground and hits.point[0, 2] == pytest.approx(0 if is_ground else -1)
