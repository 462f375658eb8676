"""The elementary functions equal NumPy's, and do not depend on where arrays lie in memory."""

import numpy as np
import pytest

from waypose.planners import repeatable

OF_ONE = ("arccos", "arcsin", "arctan", "tan", "cbrt", "exp", "log", "log2")
OF_TWO, COMPLEX = ("arctan2", "power", "multiply"), ("multiply", "angle", "modulus")
each_function = pytest.mark.parametrize("name", sorted({*OF_ONE, *OF_TWO, *COMPLEX}))


def drawn(name, rng, shape):
    return rng.random(shape) + 1j * rng.random(shape) if name in COMPLEX else rng.random(shape)


@each_function
@pytest.mark.parametrize("shapes", [((), ()), ((0,), ()), ((1,), (7,)), ((5, 1, 3), (5, 4))], ids=str)
def test_values_and_shapes_are_numpys_and_the_arguments_are_kept(name, shapes):
    rng = np.random.default_rng(0)
    arguments = [np.transpose(drawn(name, rng, shape)) for shape in shapes[: 1 + (name in OF_TWO)]]
    before = [argument.copy() for argument in arguments]
    found, wanted = getattr(repeatable, name)(*arguments), getattr(np, name.replace("modulus", "abs"))(*arguments)
    assert type(found) is type(wanted) and found.shape == wanted.shape and found.dtype == wanted.dtype
    assert np.allclose(found, wanted, rtol=1e-14, atol=1e-15)
    assert all(map(np.array_equal, arguments, before))


def test_whole_numbers_lists_and_imaginary_exponents_are_taken():
    assert repeatable.power(2, [-1, 3]).tolist() == [0.5, 8] and repeatable.log2(8) == 3
    assert repeatable.exp([0.5j * np.pi]) == pytest.approx([1j])


@each_function
def test_the_bits_do_not_depend_on_where_the_result_is_allocated(name):
    """NumPy 1.26 takes a table's last column to reach a whole row beyond the table, where results are then put."""
    function, rng, kept = getattr(repeatable, name), np.random.default_rng(0), []
    for _ in range(20):
        table = drawn(name, rng, (16, 400))
        columns = [table[:, -1], table[:, -2]][: 1 + (name in OF_TWO)]
        results = [function(*columns) for _ in range(100)]
        assert {result.tobytes() for result in results} == {function(*map(np.copy, columns)).tobytes()}
        kept.append((table, results))
