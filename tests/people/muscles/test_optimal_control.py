import json
from dataclasses import replace

import numpy as np
import pytest
from control_cases import FIBRE, MASS, PULLS, cart, cart_markers, cart_moments, codes
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.interpolate import BSpline
from scipy.optimize import minimize
from synthetic_models import tag

import jointwise as jw
from jointwise.kinematics.path_lengths import moment_arms
from jointwise.people.control import optimal, window
from jointwise.people.control.activation import advance, excitation_between
from jointwise.people.control.objective import ControlObjective
from jointwise.people.control.optimal import optimal_control
from jointwise.people.muscles.hill import muscles_of

TIME = np.arange(31) / 100
PAIR = {"ahead": (600.0, 1), "back": (500.0, -1)}
ALIKE = {name: PULLS[name] for name in ("strong", "weak")}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return cart(tmp_path_factory.mktemp("cart"))


def thelen(a, e, rise=0.015, fall=0.05):
    return (e - a) / np.where(e > a, rise * (0.5 + 1.5 * a), fall / (0.5 + 1.5 * a))


def integrated(time, first, excitations, *constants):
    rows = [first]
    for start, stop, e in zip(time, time[1:], excitations, strict=False):
        run = solve_ivp(lambda _, a, e=e: thelen(a, e, *constants), (start, stop), rows[-1], rtol=1e-9, atol=1e-11)
        rows.append(run.y[:, -1])
    return np.array(rows)


def gains(model, q, v):
    """The force along the rail at an activation of 1."""
    muscles = muscles_of(model)
    lengths, speeds, arms = muscles.geometry(q, v)
    return muscles.tension(lengths, speeds, np.ones(len(muscles.names)), passive=False).force * arms[..., 0]


def at_rest(model):
    return gains(model, np.zeros(1), np.zeros(1))


@given(st.floats(0.01, 1), st.floats(0.01, 1), st.floats(1e-3, 0.1))
def test_a_held_excitation_gives_the_integral_of_thelens_equation(model, a, e, span):
    muscles, a, e = muscles_of(model), np.full(3, a), np.full(3, e)
    after, slope = advance(muscles, a, e, span)
    assert_allclose(after, integrated([0, span], a, [e])[1], atol=1e-7)
    assert_allclose(excitation_between(muscles, a, after, span), e, atol=1e-8)
    if abs(a[0] - e[0]) > 1e-5:
        assert_allclose(slope, (advance(muscles, a + 1e-7, e, span)[0] - after) / 1e-7, atol=1e-5)


def test_a_steady_load_is_shared_in_proportion_to_strength(tmp_path):
    model = cart(tmp_path, pulls=ALIKE)
    result, g = optimal_control(model, cart_moments(TIME, 300.0)), at_rest(model)
    expected = np.tile(300 * g / (1 + g @ g), (31, 1))  # The 1 is the reserve's.
    assert result.converged
    assert_allclose(result.activations, expected, atol=1e-6)
    assert_allclose(result.excitations, expected, atol=1e-5)
    assert_allclose(result.reserves, 300 / (1 + g @ g), atol=1e-5)


def test_energy_shifts_a_steady_load_as_lagrange_says(tmp_path):
    model = cart(tmp_path, pulls=ALIKE)
    result = optimal_control(model, cart_moments(TIME, 300.0), objective=ControlObjective(effort=2, energy=0.1))
    g, watts = at_rest(model), 0.054 * np.array([600, 300]) * 10 * FIBRE  # Minetti and Alexander's, when isometric.
    expected = np.linalg.solve(2 * np.eye(2) + np.outer(g, g), 300 * g - 0.1 * watts / MASS / 2)
    assert_allclose(result.activations[15], expected, atol=1e-6)
    assert_allclose(result.metabolic_power, watts @ expected, rtol=1e-5)
    assert "0.1 x metabolic power" in result.objective
    assert "Minetti" in codes(result)["control_objective"]


def test_joint_load_spares_the_muscle_that_presses_on_the_rail(tmp_path):
    model = cart(tmp_path, pulls=ALIKE, slopes={"strong": -0.6})
    result = optimal_control(model, cart_moments(TIME, 200.0), objective=ControlObjective(joint_load=0.01))
    g, weight = at_rest(model), MASS * 9.80665
    down, w = g * [np.tan(0.6), 0], 0.01 / weight**2  # The rail bears weight + down a, and along it the reserve.
    matrix = np.eye(2) + (1 + w) * np.outer(g, g) + w * np.outer(down, down)
    expected = np.linalg.solve(matrix, (1 + w) * 200 * g - w * weight * down)
    assert expected[0] < 0.9 * 200 * g[0] / (g @ g)
    assert_allclose(result.activations[15], expected, atol=1e-6)
    assert_allclose(result.joint_forces["rail"][:, 1], weight + down @ expected, rtol=1e-5)


def test_shortening_at_a_fifth_of_the_top_speed_costs_the_published_rate(tmp_path):
    model = cart(tmp_path, pulls={"only": (600.0, 1)})
    result = optimal_control(model, cart_moments(TIME, 100.0, swing=0.2 / (2 * np.pi), hertz=1))
    assert result.metabolic_power[0] / result.activations[0, 0] == pytest.approx(600 * 0.2536 / 1.27288)


@pytest.mark.parametrize("is_free", [False, True])
def test_a_general_solver_that_shoots_from_the_excitations_finds_no_better(tmp_path, is_free):
    """The load turns faster than a muscle can relax, so the activation dynamics decide the answer."""
    model, time = cart(tmp_path, pulls=PAIR), np.arange(7) / 50
    pull, seen = np.array([300, 300, 250, -100, -150, -150, 50.0]), 0.002 * np.cos(20 * time)
    result = optimal_control(model, cart_moments(time, pull), cart_markers(time, seen) if is_free else None)
    lag, unit = 0.0325 / 0.02, BSpline(np.arange(-3, 10) / 50, np.eye(9), 3)
    basis = np.array([unit(time, order) for order in range(3)])

    def unpack(x):
        a = [x[:2]]
        for e in x[2:14].reshape(6, 2):
            now = a[-1]
            for _ in range(10):  # Runge and Kutta
                k1 = thelen(now, e)
                k2 = thelen(now + 0.001 * k1, e)
                k3 = thelen(now + 0.001 * k2, e)
                now = now + 0.002 / 6 * (k1 + 2 * k2 + 2 * k3 + thelen(now + 0.002 * k3, e))
            a.append(now)
        return np.array(a), basis @ (x[21:] / 100 if is_free else np.zeros(9))

    def lacking(x):
        a, (q, v, acceleration) = unpack(x)
        return (MASS * acceleration + pull - np.sum(gains(model, q[:, None], v[:, None]) * a, axis=1) - x[14:21]) / 500

    def cost(x):
        a, (q, _, acceleration) = unpack(x)
        follow = np.array([q - seen, 0.15 * q, np.hypot(1, 0.15) * acceleration / (12 * np.pi) ** 2]) / 0.01
        return (
            np.sum(a**2) + np.sum((lag * np.diff(a, axis=0)) ** 2) + x[14:21] @ x[14:21] + np.sum(follow**2) * is_free
        )

    count = 7 + 9 * is_free  # The reserves, and the spline in cm.
    bounds, balanced = [(0.01, 1)] * 14 + [(-5, 5)] * count, {"type": "eq", "fun": lacking}
    best = minimize(cost, [0.3] * 14 + [0] * count, method="SLSQP", bounds=bounds, constraints=balanced, tol=1e-5)
    points = np.linalg.lstsq(np.vstack(basis[::2]), np.append(result.q, result.a), rcond=None)[0] * 100
    ours = np.concatenate([result.activations[0], result.excitations[:-1].ravel(), result.reserves[:, 0], points])[
        : 14 + count
    ]
    assert result.converged
    assert best.success
    assert result.excitations[2, 0] == pytest.approx(0.01, abs=1e-5)
    assert np.abs(lacking(ours)).max() < 1e-4
    assert cost(ours) == pytest.approx(best.fun, rel=2e-3)
    assert_allclose(result.activations, unpack(best.x)[0], atol=0.01)


@pytest.mark.parametrize("rate", [50, 100, 240])
def test_the_excitations_give_the_activations_and_the_forces_give_the_moments(model, rate):
    time = np.arange(int(0.4 * rate) + 1) / rate
    moments = cart_moments(time, 200 * np.sin(15 * time), swing=0.01)
    result = optimal_control(model, moments, passive=True)
    assert_allclose(result.activations, integrated(time, result.activations[0], result.excitations), atol=1e-7)
    assert result.excitations.min() >= 0.01 - 1e-9
    assert result.excitations.max() <= 1
    assert_allclose(result.forces @ [1, 1, -1] + result.reserves[:, 0], moments.tau[:, 0], atol=1e-9)
    assert result.reserve_share["x"] < 0.01


@pytest.mark.parametrize("is_free", [False, True])
def test_windows_join_without_a_seam(model, monkeypatch, is_free):
    time = np.arange(151) / 100
    moments = cart_moments(time, 200 * np.sin(9 * time), swing=0.01)
    markers = cart_markers(time, moments.q[:, 0] + 0.001) if is_free else None
    monkeypatch.setattr(window, "_FREE_TOLERANCE", 1e-4)  # So that what differs is the windows' doing.
    whole = optimal_control(model, moments, markers)
    monkeypatch.setattr(optimal, "_KEPT", 40)
    parts = optimal_control(model, moments, markers)
    assert parts.converged
    assert_allclose(parts.activations, whole.activations, atol=5e-3)
    assert_allclose(parts.q, whole.q, atol=1e-4)


def test_a_free_motion_leaves_a_wrong_start_for_the_markers_and_obeys_newton(model):
    time = np.arange(61) / 100
    truth, start = cart_moments(time, 100.0, swing=0.02), cart_moments(time, 100.0, swing=0.012)
    result = optimal_control(model, start, cart_markers(time, truth.q[:, 0]))
    assert result.converged
    assert np.mean(result.marker_errors) < 0.1 * np.mean(result.marker_errors_before)
    assert_allclose(result.marker_errors, np.abs(result.q - truth.q)[:, 0], atol=1e-12)
    assert_allclose(MASS * result.a[:, 0], result.forces @ [1, 1, -1] - 100, atol=0.01)
    assert_allclose(np.gradient(result.q[:, 0], time)[1:-1], result.v[1:-1, 0], atol=1e-3)
    mean = np.convolve(result.a[:, 0], [1 / 6, 4 / 6, 1 / 6], "valid")  # Exact if a is linear between frames.
    assert_allclose(np.diff(result.q[:, 0], 2) * 1e4, mean, atol=2e-3)


def test_a_free_motion_keeps_the_joint_limits(tmp_path):
    model = cart(tmp_path, limit=0.01)
    result = optimal_control(model, cart_moments(TIME, 50.0), cart_markers(TIME, np.full(31, 0.03)))
    assert result.q.max() == pytest.approx(0.01, abs=1e-6)


def test_springs_and_the_models_own_actuators_take_their_part(tmp_path):
    motor = tag("CoordinateActuator", "motor", coordinate="x", optimal_force=1000, min_control=-0.1, max_control=0.1)
    spring = tag("SpringGeneralizedForce", "spring", coordinate="x", stiffness=1000, rest_length=0.05, viscosity=0)
    result = optimal_control(cart(tmp_path, pulls=ALIKE, more=[motor, spring]), cart_moments(TIME, 400.0))
    assert_allclose(result.reserves, 100, atol=0.01)
    assert_allclose(result.forces.sum(axis=1), 250, atol=0.01)


def test_the_rail_bears_the_weight_and_what_the_muscles_lack(model):
    result = optimal_control(model, cart_moments(TIME, 100.0, swing=0.01))
    assert_allclose(result.joint_forces["rail"][:, 1], MASS * 9.80665)
    assert_allclose(result.joint_forces["rail"][:, 0], result.reserves[:, 0], atol=1e-9)


def test_a_joint_that_is_too_weak_is_named_and_its_reserve_is_no_muscle_force(model):
    result = optimal_control(model, cart_moments(TIME, 500.0), strength=0.2)
    assert "at x (6" in codes(result)["control_large_reserve"]
    assert_allclose(result.forces[:, :2], np.tile(0.2 * at_rest(model)[:2], (31, 1)), rtol=1e-5)


def test_a_result_that_did_not_converge_says_so_and_still_obeys_the_dynamics(model, monkeypatch):
    monkeypatch.setattr(window, "MOST_ITERATIONS", 1)
    result = optimal_control(model, cart_moments(TIME, 300 * np.sin(30 * TIME)))
    assert not result.converged
    assert "0-0.3 s" in codes(result)["control_not_converged"]
    assert_allclose(result.activations, integrated(TIME, result.activations[0], result.excitations), atol=1e-7)


def test_unknown_moments_split_the_trial(model):
    moments = cart_moments(np.arange(60) / 100, 100.0)
    tau = moments.tau.copy()
    tau[[20, 25]] = np.nan
    result = optimal_control(model, replace(moments, tau=tau))
    assert np.flatnonzero(~result.solved).tolist() == [*range(20, 26)]
    assert (np.isnan(result.excitations).all(axis=1) == ~result.solved).all()
    assert "0.2-0.25 s" in codes(result)["control_frames_skipped"]
    json.dumps(result.metrics(), allow_nan=False)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (lambda: {"objective": ControlObjective(effort=0)}, "weight of effort"),
        (lambda: {"objective": ControlObjective(energy=np.nan)}, "weight of energy"),
        (lambda: {"objective": ControlObjective(joints="rial")}, "no joint 'rial'.*rail"),
        (lambda: {"objective": ControlObjective(emg=1)}, "weighs EMG"),
        (lambda: {"objective": {"effort": 1}}, "is a dict"),
        (lambda: {"strength": 0}, "strength"),
        (lambda: {"markers": cart_markers(TIME + 1, TIME)}, "lack frames"),
    ],
)
def test_bad_input_is_named(model, options, words):
    with pytest.raises(jw.InputError, match=words):
        optimal_control(model, cart_moments(TIME, 100.0), **options())


def test_a_model_without_muscles_or_a_trial_without_moments_is_refused(model, tmp_path):
    with pytest.raises(jw.ModelError, match="no muscles"):
        optimal_control(cart(tmp_path, pulls={}), cart_moments(TIME, 1.0))
    with pytest.raises(jw.InputError, match="valid moments"):
        optimal_control(model, cart_moments(TIME, np.nan))


@pytest.fixture(scope="module")
def walk(shared):
    folder = shared / "opensim" / "gait2354_walk"
    model, markers = (
        jw.load_model(folder / "expected/model_scaled.osim"),
        jw.read_markers(folder / "subject01_walk1.trc"),
    )
    fit = jw.fit_markers(model, markers)
    moments = jw.joint_moments(model, fit.time, fit.q, jw.read_external_loads(folder / "subject01_walk1_grf.xml"))
    validity = np.where((fit.time > 0.9) & (fit.time < 1.11), moments.validity, jw.Validity.POSE_GAP)
    return model, replace(moments, validity=validity), markers


def test_a_free_walk_needs_no_residuals_by_inverse_dynamics(walk):
    model, moments, markers = walk
    result = optimal_control(model, moments, markers)
    rows = result.solved
    tau = jw.inverse_dynamics(model, result.q, result.v, result.a, moments.loads)[rows]
    given = np.einsum("nm,nmk->nk", result.forces[rows], moment_arms(model, result.q[rows]))
    crossed = [model.velocity_names.index(name) for name in result.coordinate_names]
    assert result.converged
    assert np.abs(moments.tau[rows, :6]).max() > 20
    assert np.abs(tau[:, :6]).max() < 1
    assert_allclose((tau - given)[:, crossed], result.reserves[rows], atol=1e-9)
    assert np.median(np.abs(result.reserves[rows])) < 0.05
    assert np.mean((result.marker_errors - result.marker_errors_before)[rows]) < 0.005


def test_each_weight_lowers_its_own_term_in_a_walk(walk):
    model, moments, _ = walk
    plain, thrifty, gentle = (
        optimal_control(model, moments, objective=ControlObjective(**weights, joints=("knee_r",))).metrics()
        for weights in ({}, {"energy": 1}, {"joint_load": 10})
    )
    assert thrifty["metabolic_power"] < 0.97 * plain["metabolic_power"]
    assert gentle["peak_joint_force"]["knee_r"] < plain["peak_joint_force"]["knee_r"]
    assert plain["squared_activation"] < min(thrifty["squared_activation"], gentle["squared_activation"])
