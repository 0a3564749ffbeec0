"""The feedback check, against closed forms and SciPy's integrator."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from synthetic_models import load, urdf, urdf_joint

import jointwise as jw
from jointwise.robots.setup.drives import Drives
from jointwise.robots.setup.robot import Payload, Robot
from jointwise.robots.setup.torques import joint_torques, motor_loads
from jointwise.robots.timing.feedback import CONTROLLERS, check_feedback

EXACT = {"payload_error": 0.0, "friction_error": 0.0}


@pytest.fixture
def arm(tmp_path):
    joints = [urdf_joint(f"j{n}", "revolute", *pair) for n, pair in enumerate(("ab", "bc", "cd"))]
    return load(tmp_path, urdf("abcd", *joints)).with_limits(effort=np.inf)


@pytest.fixture
def lift(tmp_path):
    """A mass on an upright slide."""
    joint = urdf_joint("z", "prismatic", "a", "b", '<axis xyz="0 0 1"/>', 'xyz="0 0 0"')
    return load(tmp_path, urdf("ab", joint)).with_limits(effort=np.inf)


def moving_mass(lift):
    return jw.mass_matrix(lift, [0.0]).item()


def swing(count, duration=1.0, samples=201):
    time = np.linspace(0, duration, samples)
    rates = np.linspace(3, 5, count)
    phase = time[:, None] * rates
    return time, 0.5 * (1 - np.cos(phase)), 0.5 * rates * np.sin(phase), 0.5 * rates**2 * np.cos(phase)


def rest(duration=1.0):
    return np.array([0, duration]), *np.zeros((3, 2, 1))


def geared(arm, **more):
    drives = {"armature": 0.2, "friction": 3.0, "friction_backward": 2.0, "damping": 1.5, "offset": 0.4}
    return Drives(arm, gear_ratio=[50, -40, 30], coupling={"j2": {"j1": 30}}, motor_friction=0.5, **drives | more)


@pytest.mark.parametrize("controller", CONTROLLERS)
def test_a_right_model_needs_no_feedback(arm, controller):
    robot = Robot(arm, geared(arm), payload=Payload(1.0, (0.1, 0, 0)), loads=[jw.Load("d", [3, 0, -5])])
    check = check_feedback(robot, *swing(3), controller=controller, **EXACT)
    assert check.with_feedback.peak_error < 2e-5  # rad: what holding the torque for 1 ms leaves.
    assert check.without_feedback.peak_error < 1e-3
    assert [finding.code for finding in check.findings] == ["feedback_tracking"]


@pytest.mark.parametrize("controller", CONTROLLERS)
@settings(max_examples=10)
@given(extra=st.floats(0.05, 1.0), bandwidth=st.floats(4, 30))
def test_an_unknown_weight_sags_by_its_force_over_the_stiffness(lift, controller, extra, bandwidth):
    options = {"controller": controller, "bandwidth": bandwidth, "payload_error": extra, "friction_error": 0}
    check, mass, g = check_feedback(lift, *rest(), **options), moving_mass(lift), -lift.gravity[2]
    assert_allclose(check.with_feedback.error[-1], -extra * g / (mass * (2 * np.pi * bandwidth) ** 2), rtol=1e-6)
    assert_allclose(check.with_feedback.correction[-1], extra * g, rtol=1e-6)
    assert_allclose(check.without_feedback.error[500], -0.5 * extra * g / (mass + extra) * 0.5**2, rtol=1e-9)


def test_the_wrong_robot_moves_as_scipy_integrates_it(arm):
    robot, motion = Robot(arm, geared(arm), payload=Payload(1.0)), swing(3, 0.8)
    run = check_feedback(robot, *motion, payload_error=0.3, friction_error=0.5).without_feedback
    rougher = geared(arm, friction=4.5, friction_backward=3.0, damping=2.25)._arguments() | {"motor_friction": 0.75}
    truth = Robot(arm, Drives(arm, **rougher), payload=Payload(1.3))
    rotors, rates = truth.drives.rotor_torque(np.eye(3)), np.linspace(3, 5, 3)

    def slope(t, x):
        wanted = 0.5 * (1 - np.cos(t * rates)), 0.5 * rates * np.sin(t * rates), 0.5 * rates**2 * np.cos(t * rates)
        force = joint_torques(robot, *wanted) - joint_torques(truth, x[:3], x[3:], np.zeros(3))
        return [*x[3:], *np.linalg.solve(jw.mass_matrix(truth.loaded, x[:3]) + rotors, force)]

    expected = solve_ivp(slope, (0, 0.8), np.zeros(6), "LSODA", rtol=1e-7, atol=1e-9).y[:3, -1]
    assert run.peak_error > 0.1
    assert_allclose(run.q[-1], expected, atol=5e-4)


def test_friction_holds_a_light_link_without_ringing(lift):
    robot = Robot(lift, Drives(lift, friction=500.0, friction_speed=1e-4))
    run = check_feedback(robot, *rest(), payload_error=1.0, friction_error=0).without_feedback
    creep = 1e-4 * np.arctanh(-lift.gravity[2] / 500)
    assert_allclose(np.diff(run.q[10:, 0]) * 1000, -creep, rtol=1e-3)


def test_saturation_is_blamed_and_never_exceeded(lift):
    weight = moving_mass(lift) * -lift.gravity[2]
    check = check_feedback(lift.with_limits(effort=weight + 1), *rest(), payload_error=0.2, friction_error=0)
    (finding,) = check.findings
    assert (finding.code, finding.severity) == ("tracking_error", "warn")
    assert "saturate: z" in finding.message
    assert "slow the motion down" in finding.message
    assert check.with_feedback.torque.max() == weight + 1


def test_soft_gains_are_blamed(lift):
    (finding,) = check_feedback(lift, *rest(), bandwidth=1, payload_error=0.5).findings
    assert "raise its bandwidth" in finding.message


@pytest.mark.parametrize("ratio", [20, -20])
def test_a_current_limit_saturates_through_the_gear(lift, ratio):
    weight = moving_mass(lift) * -lift.gravity[2]
    most = (weight + 1) / (20 * 0.8 * 0.1)
    robot = Robot(lift, Drives(lift, gear_ratio=ratio, efficiency=0.8, torque_constant=0.1, current_limit=most))
    run = check_feedback(robot, *rest(0.3), payload_error=0.2, friction_error=0).with_feedback
    assert run.saturated[-1].all()
    assert_allclose(np.abs(motor_loads(robot, run.torque[-1], [0.0], [0.0]).current), most)


def test_an_effort_limit_of_zero_is_no_limit(tmp_path):
    joint = urdf_joint("z", "prismatic", "a", "b", '<limit lower="-1" upper="1" effort="0" velocity="1"/>')
    assert not check_feedback(load(tmp_path, urdf("ab", joint)), *rest()).with_feedback.saturated.any()


def test_a_locked_joint_stays(arm):
    time, *motion = swing(3)
    check = check_feedback(arm.with_locked({"j1": 0.0}), time, *(x * [1, 0, 1] for x in motion), controller="pd")
    assert not check.with_feedback.q[:, 1].any()
    assert check.with_feedback.peak_error < 0.01


def test_a_run_that_is_lost_ends(lift):
    check = check_feedback(lift, *rest(3), payload_error=1.0, friction_error=0)
    fall = np.sqrt(2 * (moving_mass(lift) + 1) / -lift.gravity[2])
    assert check.without_feedback.lost_at == pytest.approx(fall, abs=1e-3)
    assert np.isnan(check.without_feedback.q[-1]).all()
    json.dumps(check.metrics(), allow_nan=False)


def test_a_long_motion_is_checked_round_its_highest_load(lift):
    time = np.arange(0, 5000, 0.1)
    bump = 0.5 * np.exp(-((time - 3000) ** 2))[:, None]
    x = (time - 3000)[:, None]
    check = check_feedback(lift, time, -bump, 2 * x * bump, (2 - 4 * x**2) * bump, longest=4)
    assert_allclose(check.time[[0, -1]], [2998, 3002])
    assert check.findings[0].code == "feedback_window"


@pytest.mark.parametrize("controller", CONTROLLERS)
@pytest.mark.parametrize("file", ["ur_description/urdf/ur5_robot.urdf", "panda_description/urdf/panda.urdf"])
def test_default_gains_suit_real_arms(example_robots, file, controller):
    model = jw.load_model(example_robots / file)
    time, q, v, a = swing(model.nv, 2.0)
    size = 0.3 * np.array([name in model.structure.angles.turning for name in model.velocity_names])
    check = check_feedback(model, time, model.default_q + size * q, size * v, size * a, controller=controller)
    assert check.with_feedback.peak_tool_error < min(0.005, check.without_feedback.peak_tool_error / 20)
    assert np.abs(np.diff(check.with_feedback.correction, 2, axis=0)).mean() < 1e-3  # N m: no chatter


def test_absent_inertias_are_refused():
    with pytest.raises(jw.ModelError, match="needs inertias"):
        check_feedback(jw.planar_chain([1, 1]), *swing(2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"controller": "PID"}, "no controller"),
        ({"bandwidth": 0}, "bandwidth is 0"),
        ({"bandwidth": 200}, "cannot have a bandwidth"),
        ({"rate": 1e9}, "more than 1,000,000 steps"),
        ({"payload_error": -1}, "leaves a payload of -1"),
        ({"friction_error": -2}, "friction_error is -2"),
        ({"tolerance": np.nan}, "NaN"),
    ],
)
def test_bad_options_are_named(lift, options, cause):
    with pytest.raises(jw.InputError, match=cause):
        check_feedback(lift, *rest(), **options)
