"""Static optimisation on bare arrays."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import jointwise as jw

SEEDS = st.integers(0, 2**32 - 1)


def random_problem(seed, overload=1.0):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 16), rng.integers(1, 6)
    arms, strengths = rng.normal(0, 0.03, shape) * (rng.random(shape) < 0.7), rng.uniform(50, 3000, shape[0])
    if seed % 3 == 0:
        arms[:, 0] = 2 * arms[:, -1]
    return arms, strengths, overload * (strengths * rng.uniform(0.01, 1, shape[0])) @ arms


def programme(cost, arms, strengths, moments):
    return linprog(cost, A_eq=arms.T * strengths, b_eq=moments, bounds=(0.01, 1))


def test_one_hinge_has_many_answers_and_the_criterion_picks_one():
    found = jw.share_load([[0.03], [-0.02]], [1000, 1000], [10])
    assert found.status == "solved" and (found.rank, found.nullity) == (1, 1)
    assert_allclose(found.forces, [1000 / 3, 0], rtol=0, atol=1e-9)
    assert found.admits([[1000 / 3, 0], [400, 100], [400, 0], [300, -50]]).tolist() == [True, True, False, False]
    assert_allclose(found.force_range, [[1000 / 3, 0], [1000, 1000]], rtol=0, atol=1e-9)
    assert_allclose(np.abs(found.null_space()[:, 0]), np.array([2, 3]) / np.sqrt(13))


def test_18_muscles_on_6_coordinates_leave_12_combinations_open():
    arms = np.random.default_rng(0).normal(0, 0.03, (18, 6))
    found = jw.share_load(arms, np.full(18, 1000), np.ones(6))
    basis = found.null_space()
    assert (found.rank, found.nullity) == (6, 12)
    assert_allclose(basis.T @ np.hstack([basis, arms]), np.eye(12, 18), rtol=0, atol=1e-12)


@pytest.mark.parametrize("case", ["arm26", "c3d_walk", "gait10dof_walk", "gait2354_walk", "rajagopal_walk"])
def test_stored_optima(shared, case):
    stored = json.loads((shared / "opensim" / case / "expected/so_exact.json").read_text())
    keys = ("moment_arms", "force_at_unit_activation", "target_generalized_forces", "optimal_activation")
    arms, strengths, moments, expected = (np.array([sample[key] for sample in stored["samples"]]) for key in keys)
    lower, upper = (
        np.nan_to_num(np.array(stored[k], float), nan=x) for k, x in (("lower", -np.inf), ("upper", np.inf))
    )
    problem = arms.swapaxes(1, 2), strengths, moments
    assert_allclose(jw.share_load(*problem, lower=lower, upper=upper).activations, expected, rtol=0, atol=1e-6)
    for exponent in (1, 1.5, 3, 10):
        found = jw.share_load(*problem, lower=lower, upper=upper, exponent=exponent)
        assert found.admits(found.forces).all()
        costs = (np.sum(np.abs(x) ** exponent, axis=1) for x in (found.activations, expected))
        assert (np.divide(*costs) < 1 + 1e-9).all()  # At 10, one reserve may be all but the whole cost.


@pytest.mark.parametrize("exponent", [1.2, 1.5, 2, 3, 10, 40])
def test_synergists_share_as_lagrange_says(exponent):
    effects = np.array([30.0, 22.0, 12.0])
    shares = effects ** (1 / (exponent - 1))
    found = jw.share_load(effects[:, None] / 1000, np.full(3, 1000), [15], exponent=exponent)
    assert_allclose(found.activations, 15 * shares / (effects @ shares), rtol=0, atol=1e-7)


@given(SEEDS, st.sampled_from([1, 1.1, 2, 2.5, 3, 8]), st.sampled_from([1, 1.6]))
def test_no_feasible_direction_lowers_the_cost(seed, exponent, overload):
    problem = random_problem(seed, overload)
    found = jw.share_load(*problem, lower=0.01, exponent=exponent)
    if programme(np.zeros(len(problem[1])), *problem).status:
        assert found.status == "infeasible" and np.isnan(found.forces).all()
    else:
        assert found.admits(found.forces)
        gradient = (found.activations / found.activations.max()) ** (exponent - 1)
        assert gradient @ found.activations <= programme(gradient, *problem).fun + 1e-5


@given(SEEDS)
def test_ranges_are_the_linear_programmes(seed):
    problem = random_problem(seed)
    low, high = jw.share_load(*problem, lower=0.01).force_range
    cost = np.diag(problem[1])[n := seed % len(low)]
    expected = programme(cost, *problem).fun, -programme(-cost, *problem).fun
    assert_allclose((low[n], high[n]), expected, rtol=0, atol=1e-4)


def test_each_problem_of_a_batch_has_its_status():
    found = jw.share_load([[0.03], [-0.02]], [1000, 1000], [[30], [30.001], [np.nan], [-10]])
    assert found.status.tolist() == ["solved", "infeasible", "skipped", "solved"]
    assert np.isnan(found.force_range[0]).all(axis=1).tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"exponent": 0.5}, "exponent"),
        ({"strengths": [1, 2, 3]}, "do not match"),
        ({"strengths": [1, -2]}, "negative"),
        ({"lower": 2}, "leave no activation"),
        ({"arms": [0.03, 0.02]}, "shape"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(jw.InputError, match=message):
        jw.share_load(**{"arms": [[0.03], [-0.02]], "strengths": [1, 2], "moments": [0]} | change)


def test_rounding_does_not_decide_whether_a_high_exponent_converges(shared):
    stored = json.loads((shared / "opensim/rajagopal_walk/expected/so_exact.json").read_text())
    sample = stored["samples"][3]
    lower, upper = (
        np.nan_to_num(np.array(stored[k], float), nan=x) for k, x in (("lower", -np.inf), ("upper", np.inf))
    )
    moments = np.outer(1 + 1e-14 * np.random.default_rng(0).normal(size=100), sample["target_generalized_forces"])
    arms, strengths = np.transpose(sample["moment_arms"]), sample["force_at_unit_activation"]
    found = jw.share_load(arms, strengths, moments, lower=lower, upper=upper, exponent=10)
    assert found.admits(found.forces).all()
