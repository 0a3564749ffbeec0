"""The forward check: replayed with SciPy, on faults that are planted, and on measured walks."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from muscle_cases import element, load, shoulder
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from walkers import codes, message

import jointwise as jw
from jointwise.base.engine import core
from jointwise.people.control.optimal import optimal_control
from jointwise.people.forward.check import check_forward
from jointwise.people.muscles.hill import muscles_of
from jointwise.people.muscles.passive import PassiveForces
from jointwise.people.opensim.setups import read_setup

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
MARKERS = "".join(
    element("Marker", f"M{n}", socket_parent_frame="/bodyset/link", location=location)
    for n, location in enumerate(("0.1 -0.3 0", "0 -0.2 0.1", "-0.1 -0.1 -0.1"))
)
STOP = {"lower_limit": -5, "upper_limit": 5, "transition": 2, "upper_stiffness": 0.3, "lower_stiffness": 0.3}


def jointed(folder, forces="", **properties):
    return load(
        folder, shoulder(forces=forces, extra=f"<MarkerSet><objects>{MARKERS}</objects></MarkerSet>", **properties)
    )


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return jointed(tmp_path_factory.mktemp("arm"))


def swung(model, duration=0.4):
    time = np.linspace(0, duration, round(100 * duration) + 1)
    q = 0.3 * np.sin(np.outer(time, [4, 5, 6]) + np.arange(3))
    return jw.joint_moments(model, time, q), jw.MarkerData(time, model.marker_names, jw.marker_positions(model, q))


def walked(gait, duration=0.5):
    """The demo's walk with its true derivatives and loads, and noisy markers."""
    time = np.arange(round(100 * duration) + 1) / 100
    truth, fine = gait.walk.at(time), np.arange(-100, round(1000 * duration) + 100) / 1000
    forces = [jw.ExternalForce(f.frame, f.frame, fine, f.force, f.torque, f.point) for f in gait.walk.at(fine).loads]
    moments = replace(jw.joint_moments(gait.model, time, truth.q, forces), q=truth.q, v=truth.v, a=truth.a)
    return moments, gait.walk.markers(time, 0.002), forces


def blamed(check):
    assert check.status == "failed"
    assert [cause.name for cause in check.causes] == ["solver", "initial_state", "model_too_weak", "inconsistent_data"]
    assert all(cause.evidence for cause in check.causes)
    return [cause.name for cause in check.causes if cause.blamed]


def activation_rate(muscles, excitation, a):
    factor = 0.5 + 1.5 * a
    return (excitation - a) / np.where(
        excitation > a, muscles.activation_time * factor, muscles.deactivation_time / factor
    )


@given(st.floats(0.01, 1), st.floats(0.01, 1), st.floats(0.001, 0.02))
def test_activation_dynamics_and_their_inverse(arm, start, excitation, duration):
    muscles = muscles_of(arm)
    a, u = np.full((2, len(muscles.names)), [[start], [excitation]])
    expected = solve_ivp(lambda t, a: activation_rate(muscles, u, a), (0, duration), a, rtol=1e-8).y[:, -1]
    reached = core.activate(muscles.core, a, u, duration)
    assert_allclose(reached, expected, atol=1e-3)
    assert_allclose(
        core.excitations_for(muscles.core, a, reached, duration, muscles.lower, muscles.upper), u, atol=1e-7
    )


@pytest.mark.parametrize("physical", [False, True])
def test_what_is_reported_is_all_that_acted(tmp_path, physical):
    """SciPy, given only the excitations and the assistance, finds the same motion; here the muscles do not suffice."""
    model = jointed(tmp_path, element("CoordinateLimitForce", "stop", coordinate="q0", **STOP) * physical)
    moments, markers = swung(model, 0.15)
    found = jw.muscle_forces(model, moments, strength=0.001, passive=physical, elastic_tendon=physical)
    check, muscles = check_forward(model, moments, markers, found, step=5e-4), muscles_of(model, 0.001)
    springs = PassiveForces(model)

    def slope(t, x, k):
        q, v, a = x[:3], x[3:6], x[6:]
        lengths, speeds, arms = muscles.geometry(q, v)
        tau = muscles.tension(lengths, speeds, a, passive=physical, elastic=physical).force @ arms
        tau += springs.generalised(q, v) + [np.interp(t, check.control_time, own) for own in check.assistance.T]
        return np.r_[v, jw.forward_dynamics(model, q, v, tau), activation_rate(muscles, check.excitations[k], a)]

    x = np.r_[moments.q[0], moments.v[0], check.activations[0]]
    for k in range(len(check.control_time) - 1):
        x = solve_ivp(slope, check.control_time[k : k + 2], x, args=(k,), rtol=1e-6, atol=1e-8).y[:, -1]
    assert np.abs(check.q[-1] - moments.q[-1]).max() > 0.005
    assert_allclose(check.q[-1], x[:3], atol=2e-4)
    assert_allclose(check.activations[-1], x[6:], atol=1e-3)
    assert ((check.excitations >= muscles.lower) & (check.excitations <= 1)).all()


def test_strong_muscles_pass_with_next_to_no_help(arm):
    moments, markers = swung(arm)
    check = check_forward(arm, moments, markers, jw.muscle_forces(arm, moments))
    assert (check.status, check.causes, check.diverged_at) == ("passed", (), None)
    assert check.distance.max() < 5e-4
    assert max(check.reserve_share.values()) < 0.01
    assert_allclose(check.markers, jw.marker_positions(arm, check.q))
    assert codes(check) == {"forward_follows", "forward_correction", "forward_open_loop"}
    json.dumps(check.metrics(), allow_nan=False)


def test_optimal_control_is_tested_with_its_own_strength(arm):
    moments, markers = swung(arm, 0.2)
    control = optimal_control(arm, moments, strength=0.003)
    check = check_forward(arm, moments, markers, control)
    assert check.status == "needs_reserves"
    assert_allclose((check.activations - check.activation_correction)[::2], control.activations, atol=1e-12)


def test_the_controller_cannot_make_a_weak_model_pass(arm):
    moments, markers = swung(arm, 0.5)
    checks = [check_forward(arm, moments, markers, jw.muscle_forces(arm, moments, strength=s)) for s in (0.005, 0.0005)]
    assert checks[0].status == "needs_reserves"
    assert "'q" in message(checks[0], "forward_large_reserve")
    assert blamed(checks[1]) == ["model_too_weak"]
    assert np.nanmax(np.abs(checks[1].assistance)) <= 0.25 * np.abs(moments.tau).max() + 1e-12


def test_true_torques_follow_and_start_well_without_feedback(gait):
    moments, markers, forces = walked(gait, 0.3)
    check = check_forward(gait.model, moments, markers, forces=forces)
    assert check.status == "passed"
    assert check.open_loop_distance[:10].max() < 5e-4  # Later, any error grows: a body under fixed loads is unstable.
    assert 0.15 < check.open_loop_time < 0.3
    assert max(check.residual_share.values()) < 0.02
    assert check.metrics()["marker_rms"] == pytest.approx(0.002 * np.sqrt(3), rel=0.05)


def test_wrong_forces_are_blamed_on_the_data(gait):
    moments, markers, forces = walked(gait)
    check = check_forward(gait.model, moments, markers, forces=[replace(f, force=1.2 * f.force) for f in forces])
    assert blamed(check) == ["inconsistent_data"]
    assert "pelvis_ty" in message(check, "forward_inconsistent_data")
    assert check.open_loop_time < 0.15


def test_a_motion_that_misses_its_markers_is_blamed_on_the_data(arm):
    moments, markers = swung(arm, 0.2)
    assert blamed(check_forward(arm, replace(moments, q=moments.q + 0.03), markers)) == ["inconsistent_data"]


def test_a_wrong_first_speed_is_blamed_on_the_initial_state(gait):
    moments, markers, forces = walked(gait)
    v = moments.v.copy()
    v[0, gait.model.velocity_names.index("pelvis_tx")] += 0.3
    assert blamed(check_forward(gait.model, replace(moments, v=v), markers, forces=forces)) == ["initial_state"]


def test_too_long_a_step_is_blamed_on_the_solver(gait):
    moments, markers, forces = walked(gait)
    assert blamed(check_forward(gait.model, moments, markers, forces=forces, step=0.05)) == ["solver"]


def test_the_longest_known_stretch_is_taken(arm):
    moments, markers = swung(arm, 1.0)
    tau = moments.tau.copy()
    tau[[20, 30], 1] = np.nan
    check = check_forward(arm, replace(moments, tau=tau), markers, longest=0.2)
    assert_allclose(check.time[[0, -1]], [0.31, 0.51])
    assert "0.31-0.51 s" in message(check, "forward_window")


def test_locked_coordinates_stay_and_unseen_markers_are_left_out(arm):
    model = arm.with_locked({"q1": 0.2})
    time = np.linspace(0, 0.3, 31)
    q = np.column_stack([0.3 * np.sin(4 * time), 0.2 + 0 * time, 0.1 * time])
    positions = jw.marker_positions(model, q).copy()
    positions[10:20, 0] = np.nan
    check = check_forward(model, jw.joint_moments(model, time, q), jw.MarkerData(time, model.marker_names, positions))
    assert_allclose(check.q[:, 1], 0.2, atol=1e-9)
    assert check.marker_errors.max() < 0.002


def test_bad_arguments_are_named(arm, gait):
    moments, markers = swung(arm)
    early = jw.MarkerData(markers.time[:20], markers.names, markers.positions[:20])
    for arguments, options, cause in [
        ((gait.model, moments, markers), {}, "do not belong to the model"),
        ((arm, moments, None), {}, "markers are a NoneType"),
        ((arm, moments, early), {}, "missing from the markers"),
        ((arm, moments, markers, "all"), {}, "muscles are a str"),
        ((arm, moments, markers, jw.muscle_forces(arm, swung(arm, 0.2)[0])), {}, "not those of these moments"),
        ((arm, moments, markers), {"fit": jw.fit_markers(arm, early)}, "missing from the fit"),
        ((arm, moments, markers), {"forces": walked(gait)[2]}, "forces are not those"),
        ((arm, moments, markers), {"longest": 0}, "longest is 0"),
        ((arm, moments, markers), {"step": -1}, "step is -1"),
        ((arm, replace(moments, tau=moments.tau * np.nan), markers), {}, "needs 0.1 s in a row"),
    ]:
        with pytest.raises(jw.InputError, match=cause):
            check_forward(*arguments, **options)


def test_a_shoulder_with_a_closed_loop_follows(shared):
    setup = read_setup(shared / "opensim" / "shoulder_abduction" / "setup_ik.xml")
    model, whole = jw.load_model(setup.model), jw.read_markers(setup.markers)
    markers = jw.MarkerData(whole.time[300:320], whole.names, whole.positions[300:320])
    fit = jw.fit_markers(model, markers)
    check = check_forward(model, jw.joint_moments(model, fit.time, fit.q), markers, fit=fit)
    assert check.status == "passed"
    assert check.open_loop_distance.max() < 0.001
