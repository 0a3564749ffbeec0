"""A tool's wrench from joint torques."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic_models import random_state

import jointwise as jw


def arm(joints):
    model = jw.dh_chain(np.random.default_rng(joints).uniform(-1, 1, (joints, 4)))
    for n in range(joints):
        model = model.with_payload(f"link{n + 1}", 1 + n, (0.1, -0.05, 0.02), (0.02, 0.03, 0.04))
    return model


@pytest.mark.parametrize(("axes", "reference"), [("world", "world_aligned"), ("body", "body")])
def test_a_known_wrench_on_a_moving_arm_is_recovered(axes, reference):
    model, wrench = arm(7), np.array([3.0, -5, 8, 0.4, 0.7, -1.1])
    q, v, a = random_state(model, 2, 3)
    cable = jw.Load("link3", [1, 2, 3])
    tau = jw.inverse_dynamics(model, q, v, a, [jw.Load("tool", wrench[:3], wrench[3:], axes=axes), cable])
    found = jw.estimate_wrench(model, q, v, a, tau, "tool", [cable], reference=reference)
    assert found.observable.all()
    assert_allclose(found.wrench, np.broadcast_to(wrench, (2, 3, 6)), atol=1e-9)
    assert_allclose(found.residual, 0, atol=1e-9)
    assert np.abs(jw.estimate_wrench(model, q, v, a, tau, "tool").residual).max() > 0.1


def test_noise_gain_is_the_spread_under_noise():
    model = arm(6)
    q, v, a = random_state(model)
    tau = jw.inverse_dynamics(model, q, v, a) + np.random.default_rng(0).normal(size=(4000, 6))
    found = jw.estimate_wrench(model, q, v, a, tau, "tool")
    assert_allclose(found.wrench.std(axis=0), found.noise_gain[0], rtol=0.05)


def test_a_planar_arm_tells_only_its_plane_and_when_straight_not_the_pull_along_it():
    model, still = jw.planar_chain([0.5, 0.4, 0.3]).with_payload("tool", 2), np.zeros(3)
    q = np.array([[0.3, 0.8, -0.5], [0, 0, 0]])
    tau = jw.inverse_dynamics(model, q, still, still, [jw.Load("tool", [4, 5, 6], [1, 2, 3])])
    found, nan = jw.estimate_wrench(model, q, still, still, tau, "tool"), np.nan
    assert_allclose(found.wrench, [[4, 5, nan, nan, nan, 3], [nan, 5, nan, nan, nan, 3]])
    assert (np.isinf(found.noise_gain) == ~found.observable).all()


def test_three_joints_tell_a_pure_force_unless_one_is_locked():
    model = arm(3)
    q, v, a = random_state(model)
    tau = jw.inverse_dynamics(model, q, v, a, [jw.Load("tool", [4, 5, 6])])
    assert not jw.estimate_wrench(model, q, v, a, tau, "tool").observable.any()
    assert_allclose(
        jw.estimate_wrench(model, q, v, a, tau, "tool", force_only=True).wrench, [4, 5, 6, 0, 0, 0], atol=1e-9
    )
    locked = jw.estimate_wrench(model.with_locked({"joint2": q[1]}), q, v, a, tau, "tool", force_only=True)
    assert np.isnan(locked.wrench[:3]).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"q": [0, np.nan, 0]}, "q holds NaN"),
        ({"tau": [0, np.nan, 0]}, "tau holds NaN"),
        ({"tau": [0, 0]}, "tau has shape"),
        ({"tau": np.zeros((2, 3)), "v": np.zeros((4, 3))}, "batch axes"),
        ({"frame": "tol"}, "Did you mean 'tool'"),
        ({"reference": "world"}, "no reference"),
    ],
)
def test_bad_input_is_refused_by_name(change, words):
    good = dict.fromkeys(("q", "v", "a", "tau"), np.zeros(3)) | {"frame": "tool"}
    with pytest.raises(jw.InputError, match=words):
        jw.estimate_wrench(arm(3), **good | change)
