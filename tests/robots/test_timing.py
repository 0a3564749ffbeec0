import pickle

import numpy as np
import pytest
from conftest import peer
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from synthetic_models import load, urdf, urdf_joint
from timing_cases import INERTIA, LENGTH, MASS, G, chain, pendulum, slider

import jointwise as jw
from jointwise.robots.setup.drives import Drives
from jointwise.robots.setup.robot import Payload, Robot
from jointwise.robots.setup.torques import motor_loads
from jointwise.robots.timing.pacing import SPAN

LINE = [[0.0], [3.0]]


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return chain(tmp_path_factory.mktemp("arm"))


def fastest(robot, waypoints=LINE, **limits):
    return jw.fastest_trajectory(robot, jw.JointPath(waypoints), jw.MotionLimits(**limits)).trajectory


def assert_nearly_optimal(trajectory, optimum, within=0.02):
    assert optimum <= trajectory.duration <= optimum * (1 + within)


@pytest.mark.parametrize("stops", [[], [1], [2, 3], [3, 7], True])
def test_path_is_a_spline_from_stop_to_stop(stops):
    random = np.random.default_rng(0)
    s, q = np.cumsum(random.uniform(0.2, 1, 9)), random.normal(size=(9, 2))
    path = jw.JointPath(q, stops, s)
    for first, last in zip(path.stops[:-1], path.stops[1:], strict=True):
        expected, at = CubicSpline(s[first : last + 1], q[first : last + 1]), random.uniform(s[first], s[last], 20)
        for derivative in range(4):
            assert_allclose(path(at, derivative), expected(at, derivative), atol=1e-10)
    assert path.place(0.6 * s[2] + 0.4 * s[3]) == pytest.approx(2.4)


@pytest.mark.parametrize(("distance", "optimum"), [(3.0, 3 / 1.5 + 1.5 / 4), (0.25, 2 * (0.25 / 4) ** 0.5)])
def test_trapezoid_and_triangle(tmp_path, distance, optimum):
    model = slider(tmp_path).with_limits(velocity=1.5, acceleration=4)
    assert_nearly_optimal(fastest(model, [[0], [distance]]), optimum, 0.03)


@pytest.mark.parametrize(("jerk", "optimum"), [(20, 3 / 1.5 + 1.5 / 4 + 4 / 20), (0.5, 4 * (3 / (2 * 0.5)) ** (1 / 3))])
def test_jerk_limit_gives_the_s_curve(tmp_path, jerk, optimum):
    trajectory = fastest(slider(tmp_path).with_limits(velocity=1.5, acceleration=4), jerk=jerk)
    assert_nearly_optimal(trajectory, optimum)
    assert np.abs(np.diff(trajectory.sample(10_000).a, axis=0)).max() * 10_000 <= jerk


def test_force_limit_counts_payload_rotor_friction_and_load(tmp_path):
    model = slider(tmp_path).with_limits(effort=20)
    drives = Drives(model, armature=0.7, friction=3)
    robot = Robot(model, drives, payload=Payload(1.1), loads=[jw.Load("body", [-5, 0, 0])])
    speeding, braking = np.array([20 - 3 - 5, 20 + 3 + 5]) / (MASS + 1.1 + 0.7)
    assert_nearly_optimal(fastest(robot), (2 * 3 * (1 / speeding + 1 / braking)) ** 0.5)


def test_viscous_friction_sets_a_top_speed(tmp_path):
    model = slider(tmp_path).with_limits(effort=20)
    top, lag = 20 / 25, MASS / 25
    assert_nearly_optimal(fastest(Robot(model, Drives(model, damping=25))), 3 / top + 2 * lag * np.log(2))


def test_current_limit_brakes_harder_than_it_drives(tmp_path):
    model = slider(tmp_path)
    drives = Drives(
        model, gear_ratio=-50, torque_constant=0.1, current_limit=2, efficiency=0.8, efficiency_backdriven=0.6
    )
    speeding, braking = 2 * 0.1 * 50 * np.array([0.8, 1 / 0.6]) / MASS
    assert_nearly_optimal(fastest(Robot(model, drives)), (2 * 3 * (1 / speeding + 1 / braking)) ** 0.5)


def test_bus_power_limit(tmp_path):
    """Full acceleration up to the speed where power binds, constant power up to the top speed, and full braking."""
    power, a, top = 4.0, 5.0, 1.5
    knee = power / (MASS * a)
    time = (knee + top) / a + MASS * (top**2 - knee**2) / (2 * power)
    distance = (knee**2 + top**2) / (2 * a) + MASS * (top**3 - knee**3) / (3 * power)
    trajectory = fastest(slider(tmp_path).with_limits(velocity=top, acceleration=a), bus_power=power)
    assert_nearly_optimal(trajectory, time + (3 - distance) / top)
    motion = trajectory.sample(10_000)
    assert (MASS * motion.a * motion.v).max() <= power


def test_tool_speed_limit(tmp_path):
    top = 0.25 / LENGTH
    assert_nearly_optimal(fastest(pendulum(tmp_path).with_limits(acceleration=4), tool_speed=0.25), 3 / top + top / 4)


def test_corners_are_rests_and_the_lines_between_are_straight(arm):
    corners = np.array([[0, 0, 0], [1, 0.5, 0], [1, 0.5, 0], [1, -1, 0.7]])
    trajectory = jw.fastest_trajectory(arm, jw.JointPath(corners, stops=True)).trajectory
    there = trajectory.at(trajectory.waypoint_times)
    assert_allclose(there.q, corners, atol=1e-12)
    assert_allclose([there.v, there.a], 0, atol=1e-9)
    first = trajectory.at(np.linspace(0, trajectory.waypoint_times[1], 50)).q
    assert_allclose(np.cross(first, corners[1]), 0, atol=1e-12)


def test_samples_are_derivatives_of_each_other_and_acceleration_does_not_jump(arm):
    path = jw.JointPath(np.random.default_rng(1).uniform(-1, 1, (6, 3)), stops=[3])
    trajectory = pickle.loads(pickle.dumps(jw.fastest_trajectory(arm, path).trajectory))
    m = trajectory.sample(50_000)
    assert m.time[-2] < trajectory.duration <= m.time[-1]
    for value, rate, tolerance in ((m.q, m.v, 1e-7), (m.v, m.a, 1e-5), (m.a, m.jerk, 0.3)):
        assert_allclose(cumulative_trapezoid(rate, m.time, axis=0), (value - value[0])[1:], atol=tolerance)
    assert np.abs(np.diff(m.a, axis=0)).max() < 0.01 * 20
    outside = trajectory.at([[-1.0], [1e3]])
    assert_allclose(outside.q[:, 0], path.waypoints[[0, -1]], atol=1e-12)
    assert not outside.v.any() and not outside.jerk.any()


@pytest.mark.parametrize("seed", range(4))
def test_limits_hold_at_10_khz_by_pinocchio_and_toppra_is_hardly_faster(example_robots, pin, seed):
    toppra, file = peer("toppra"), example_robots / "ur_description/urdf/ur5_robot.urdf"
    model = jw.load_model(file).with_limits(acceleration=25, effort=[80, 80, 40, 6, 3, 3])
    theirs, s = pin.buildModelFromUrdf(str(file)), np.linspace(0, 1, 5)
    data, waypoints = theirs.createData(), np.random.default_rng(seed).uniform(-1.5, 1.5, (5, 6))

    def rnea(q, v, a):
        return pin.rnea(theirs, data, q, v, a).copy()

    trajectory = jw.fastest_trajectory(model, jw.JointPath(waypoints, s=s)).trajectory
    m, limits = trajectory.sample(10_000), (model.velocity_limit, model.acceleration_limit, model.effort_limit)
    tau = np.array(list(map(rnea, m.q, m.v, m.a)))
    assert_allclose(m.tau, tau, atol=1e-9)
    assert all(np.abs(value / limit).max() <= 1 for value, limit in zip((m.v, m.a, tau), limits, strict=True))
    assert np.abs(tau / model.effort_limit).max() > 0.98

    v, a, effort = (np.outer(limit, [-1, 1]) for limit in limits)
    kinds, grid = toppra.constraint, np.linspace(0, 1, 1000)
    rules = [kinds.JointVelocityConstraint(v), kinds.JointAccelerationConstraint(a)]
    rules.append(kinds.JointTorqueConstraint(rnea, effort, np.zeros(6)))
    solver = toppra.algorithm.TOPPRA(rules, toppra.SplineInterpolator(s, waypoints), grid, "seidel")
    speeds = solver.compute_parameterization(0, 0)[1]
    assert trajectory.duration == pytest.approx(np.sum(2 * np.diff(grid) / (speeds[1:] + speeds[:-1])), rel=0.03)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(2, 12), st.floats(-6, 0.3), st.sets(st.sampled_from(range(5))))
def test_any_path_keeps_every_limit(arm, seed, count, size, extras):
    random = np.random.default_rng(seed)
    path = jw.JointPath(random.uniform(-1, 1, (count, 3)) * 10**size, stops=random.random(count) < 0.2)
    values = {"gear_ratio": 80, "armature": 0.2, "torque_constant": 0.2, "resistance": 1.0, "efficiency": 0.8}
    if 0 in extras:
        values |= {"friction": [6, 4, 2], "damping": 2, "motor_friction": 1, "coupling": {"jd": {"jc": 40}}}
    if 1 in extras:
        values["current_limit"] = [7, 5, 2]
    robot = Robot(arm, Drives(arm, **values))
    jerk, speed, power = (value if key in extras else np.inf for key, value in ((2, 150), (3, 0.5), (4, 120)))
    limits = jw.MotionLimits(jerk, speed, power)
    trajectory = jw.fastest_trajectory(robot, path, limits).trajectory
    m = trajectory.at(np.linspace(0, trajectory.duration, 10_000))
    motors = motor_loads(robot, m.tau, m.v, m.a)
    tool = np.linalg.norm(jw.jacobian(arm, m.q, robot.frame)[:, :3] @ m.v[..., None], axis=1)
    shares = [m.v / arm.velocity_limit, m.a / 20, m.jerk / jerk, m.tau / arm.effort_limit, tool / speed]
    shares += [motors.current / robot.drives.current_limit, motors.bus_power.clip(0) / power]
    assert max(np.abs(share).max() for share in shares) <= 1
    assert (np.diff(m.s) >= -1e-12).all()
    assert_allclose(trajectory.at(trajectory.waypoint_times).q, path.waypoints, atol=1e-9)
    assert not [
        c.message for c in jw.check_trajectory(trajectory, limits).values() if c.status == "failed" and c.usage > 0
    ]


def test_a_long_noisy_path_with_a_corner_among_its_samples(arm):
    u = np.linspace(-1, 1, 6000)[:, None]
    waypoints = np.abs(u) * [1, -1, 0] + u * [0, 0.3, 1] + np.random.default_rng(0).normal(0, 1e-8, (6000, 3))
    trajectory = fastest(arm, waypoints)
    stopping = jw.fastest_trajectory(arm, jw.JointPath(waypoints[[0, 3000, -1]], stops=True)).trajectory
    assert trajectory.duration < 1.25 * stopping.duration
    assert np.abs(trajectory.sample(50_000).a).max() <= 20


def test_a_path_that_goes_nowhere(arm):
    motion = fastest(arm, [[0.1, 0.2, 0.3]] * 3).sample()
    assert (motion.q == [0.1, 0.2, 0.3]).all() and not motion.a.any()


@pytest.mark.parametrize("times", [None, [0, 9]])
def test_names_where_holding_still_is_impossible(tmp_path, times):
    model, path = pendulum(tmp_path).with_limits(effort=9), jw.JointPath([[-1.0], [1.5]])
    timing = jw.timed_trajectory(model, path, times) if times else jw.fastest_trajectory(model, path)
    overload = timing.overload
    assert not timing.success and timing.slow_down == np.inf and (timing.trajectory is None) == (times is None)
    assert (overload.limit, overload.joint, overload.available) == ("torque", "j", 9)
    assert overload.needed == pytest.approx(MASS * G * LENGTH, rel=1e-4)
    assert overload.place == pytest.approx(0.4, abs=0.002)
    assert "cannot hold still at waypoint 0.4: j would need 9.251 N m" in timing.findings[0].message


def test_a_load_that_can_only_just_be_held_is_still_moved(tmp_path):
    limit = MASS * G * LENGTH * 1.001
    motion = fastest(pendulum(tmp_path).with_limits(effort=limit), [[0.0], [-1.5]]).sample(10_000)
    tau = (INERTIA + MASS * LENGTH**2) * motion.a - MASS * G * LENGTH * np.cos(motion.q)
    assert 0.999 * limit < np.abs(tau).max() <= limit


def test_the_mounting_tilt_decides_what_can_be_held(tmp_path):
    upright = np.eye(4)
    upright[:3, :3] = jw.so3_exp([np.pi / 2, 0, 0])
    model = pendulum(tmp_path).with_limits(effort=2).with_base(upright)
    assert_nearly_optimal(fastest(model), 2 * (3 * (INERTIA + MASS * LENGTH**2) / 2) ** 0.5)


def test_own_times_give_the_minimum_jerk_move_and_its_slow_down(tmp_path):
    model, path = slider(tmp_path).with_limits(effort=20), jw.JointPath(LINE)
    needed = (10 / 3**0.5 * 3 * MASS / 20) ** 0.5  # The peak acceleration is 10 / sqrt(3) * distance / time^2.
    assert jw.timed_trajectory(model, path, [5, 5 + 1.001 * needed]).success
    timing = jw.timed_trajectory(model, path, [5, 6])
    t = np.linspace(0, 1, 11)
    assert_allclose(timing.trajectory.at(t).q[:, 0], 3 * (10 * t**3 - 15 * t**4 + 6 * t**5), atol=1e-12)
    assert not timing.success and needed <= timing.slow_down <= 1.001 * needed
    assert timing.findings[0].code == "too_fast" and "torque of j" in timing.findings[0].message


def test_the_slow_down_with_friction_is_enough_and_not_much_more(arm):
    robot, path = Robot(arm, Drives(arm, damping=40, friction=5)), jw.JointPath([[0, 0, 0], [1, 0, 1], [0, 1, -1]])
    timing = jw.timed_trajectory(robot, path, [0, 0.5, 1.2])
    tau = timing.trajectory.slowed(timing.slow_down).sample(2000).tau
    assert 0.998 < np.abs(tau / arm.effort_limit).max() <= 1


def test_own_times_reproduce_a_densely_sampled_motion(arm):
    t = np.linspace(0, 2, 201)
    shape, w = np.array([0.3, -0.2, 0.1]), np.pi / 2
    path = jw.JointPath(np.sin(w * t)[:, None] ** 4 * shape, s=t)
    m = jw.timed_trajectory(arm, path, t).trajectory.sample()
    assert_allclose(m.a, (2 * w**2 * (np.cos(2 * w * m.time) - np.cos(4 * w * m.time)))[:, None] * shape, atol=0.01)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(3, 20))
def test_own_times_are_kept_with_waits_and_open_times(arm, seed, count):
    random = np.random.default_rng(seed)
    waypoints = np.cumsum(random.uniform(-0.3, 0.3, (count, 3)) * (random.random((count, 1)) < 0.8), axis=0)
    times = np.cumsum(10 ** random.uniform(-2, 1, count))
    times[1:-1][random.random(count - 2) < 0.3] = np.nan
    trajectory = jw.timed_trajectory(arm, jw.JointPath(waypoints, random.random(count) < 0.2), times).trajectory
    given = ~np.isnan(times)
    assert_allclose(trajectory.waypoint_times[given], times[given] - times[0], atol=1e-12)
    assert_allclose(trajectory.at(trajectory.waypoint_times).q, waypoints, atol=1e-9)
    assert (np.diff(trajectory.sample(200).s) >= -1e-12).all()


def test_a_tiny_move_is_no_jolt(tmp_path):
    trajectory = jw.fastest_trajectory(
        slider(tmp_path).with_limits(acceleration=5), jw.JointPath([[0], [2e-6]])
    ).trajectory
    assert trajectory.duration == pytest.approx(SPAN) and np.abs(trajectory.sample(1000).a).max() < 0.05


def test_unlimited_acceleration_is_reported(tmp_path):
    timing = jw.fastest_trajectory(slider(tmp_path).with_limits(velocity=2), jw.JointPath(LINE))
    assert [finding.code for finding in timing.findings] == ["acceleration_unlimited"]
    assert 1.5 < timing.trajectory.duration < 1.5 + 3 * SPAN  # Starting and stopping each cost over a span.


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: jw.JointPath([[0.0]]), "two or more rows"),
        (lambda m: jw.JointPath([[0], [np.nan]]), "NaN"),
        (lambda m: jw.JointPath(LINE, stops=[2]), "does not index"),
        (lambda m: jw.JointPath(LINE, stops=[0.5]), "does not index"),
        (lambda m: jw.JointPath(LINE, s=[1, 1]), "does not rise"),
        (lambda m: jw.fastest_trajectory(m, LINE), "Pass jointwise.JointPath"),
        (lambda m: fastest(m, [[0, 0], [1, 1]]), "one for each of j"),
        (lambda m: fastest(m, [[0], [1e12]]), "Check its units"),
        (lambda m: fastest(m), "no limit bounds"),
        (lambda m: fastest(m, jerk=0), "jerk limit is 0"),
        (lambda m: fastest(m, jerk={"k": 1}), "'k'"),
        (lambda m: fastest(m, tool_speed=1).sample(0), "cannot be sampled"),
        (lambda m: jw.timed_trajectory(m, jw.JointPath(LINE), [1, 0]), "does not increase .* at waypoint 1"),
        (lambda m: jw.timed_trajectory(m, jw.JointPath(LINE), [0, np.nan]), "last is missing"),
    ],
)
def test_bad_input_is_named(tmp_path, call, words):
    with pytest.raises(jw.InputError, match=words):
        call(slider(tmp_path))


def test_a_floating_base_is_refused(tmp_path):
    model = load(tmp_path, urdf("ab", urdf_joint("j", "revolute", "a", "b")), floating=True)
    with pytest.raises(jw.UnsupportedError, match="fixed base"):
        fastest(model, [model.default_q] * 2)
