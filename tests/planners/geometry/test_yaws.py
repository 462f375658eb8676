"""Headings about the vertical axis."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from waypose.planners.geometry.yaws import ahead_of, left_of, wrapped, yaw_matrix, yaw_of


@given(st.floats(-20, 20))
def test_yaws(yaw):
    assert np.allclose(yaw_matrix(yaw) @ (0, -1, 0), ahead_of(yaw)) and np.allclose(yaw_matrix(yaw)[:, 0], left_of(yaw))
    assert abs(wrapped(yaw_of(ahead_of(yaw)) - yaw)) < 1e-9 and abs(wrapped(yaw)) <= np.pi
