"""Banded least squares, and the smoothing that is built on it."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from waypose.planners.motion.banded import BandedLeastSquares, smoothed


@given(st.floats(1.5, 6))
def test_smoothing_halves_its_own_wave_and_keeps_a_line(keys):
    line, wave = 0.3 * np.arange(400), np.sin(np.arange(400) / keys)
    assert (smoothed(line + wave, keys) - line)[150:250] == pytest.approx(wave[150:250] / 2, abs=1e-3)


seeds = st.integers(0, 10_000)


@given(seeds)
@example(8117)  # its first steps are so short that the duality gap closes before the residuals do
@example(9929)
def test_banded_least_squares_agree_with_dense_ones(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(5, 40))
    system, rows, right = BandedLeastSquares(count, 3), [], []
    for order in range(4):
        targets, weights = rng.normal(size=count - order), rng.uniform(0.1, 10, count - order)
        if order:
            system.penalise_differences(order, targets, weights)
        else:
            system.penalise_values(np.arange(count), targets, weights)
        rows.append(np.sqrt(weights)[:, None] * np.diff(np.eye(count), order, axis=0))
        right.append(np.sqrt(weights) * targets)
    rows, right = np.vstack(rows), np.concatenate(right)
    floor = np.where(rng.random(count) < 0.7, rng.normal(size=count), -np.inf)
    np.testing.assert_allclose(system.solve(), np.linalg.lstsq(rows, right, rcond=None)[0], atol=1e-9)
    np.testing.assert_allclose(system.solve_above(floor), lsq_linear(rows, right, (floor, np.inf), "bvls").x, atol=2e-3)


def test_a_singular_system_raises():
    system = BandedLeastSquares(5, 1)
    system.penalise_differences(1, 1.0, 1.0)  # this fixes the slope, and leaves the height free
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        system.solve()
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        system.solve_above(np.zeros(5))
    system.penalise_values(np.array([0]), 2.0, 1.0)
    assert system.solve() == pytest.approx([2, 3, 4, 5, 6])


@pytest.mark.parametrize("count", [1, 2])
def test_a_series_too_short_to_bend_is_smoothed_into_itself(count):
    values = np.arange(3.0 * count).reshape(count, 3)
    assert smoothed(values, 5.0) == pytest.approx(values)
