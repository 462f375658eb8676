"""The timing of a motion that begins at speed."""

import numpy as np
import pytest

from waypose.planners.motion import timing


def test_carrying_on_starts_at_speed_and_ends_at_rest():
    times = np.linspace(0, 1, 10001)
    offsets = timing.carry_over(times)
    assert offsets[1] / times[1] == pytest.approx(1, abs=1e-4) and not offsets[-5000:].any()
