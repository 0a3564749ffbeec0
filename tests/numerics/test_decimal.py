"""The core's decimals are Python's, character for character."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jointwise.io.text.delimited import format_rows


def assert_as_python(values, digits):
    expected = [f"{x:.{digits}g}" if digits else repr(x) for x in values.tolist()]
    assert format_rows([digits], values).splitlines() == expected


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.integers(0, 12))
def test_any_number(values, digits):
    assert_as_python(np.array(values), digits)


@pytest.mark.parametrize("digits", [0, 1, 3, 10, 12])
def test_usual_numbers_ties_and_edges(digits):
    random = np.random.default_rng(digits)
    usual = random.normal(size=20_000) * 10 ** random.uniform(-6, 6, 20_000)
    ties = (random.integers(10 ** max(digits - 1, 0), 10**digits + 1, 5000) + 0.5) / 10.0 ** random.integers(
        0, 16, 5000
    )
    edges = np.outer(10.0 ** np.arange(-6, 18), 1 + np.outer([-1, 0, 1], 10.0 ** np.arange(-16, 0) * 4.9)).ravel()
    assert_as_python(np.concatenate([usual, usual.round(2), ties, np.nextafter(ties, 0), edges, -edges]), digits)


def test_what_is_no_number_is_spelt_as_opensim_does():
    assert format_rows([0, 3, 3], np.array([[np.nan, np.inf, -np.inf]])) == "NaN\tInf\t-Inf\n"
