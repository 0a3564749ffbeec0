"""Streams of targets: limits on jerk, slow targets, batches, and arms that cannot follow every pose."""

import pickle
import runpy

import numpy as np
import pytest
from conftest import peer
from differential_cases import BENT, EXAMPLES, cluttered, excess, random_q, run, shifted, stress
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jointwise as jw

# Franka's published limits for the Panda.
ACCELERATION, JERK = [15, 7.5, 10, 12.5, 15, 20, 20], np.array([7500, 3750, 5000, 6250, 7500, 10000, 10000])


@pytest.fixture(scope="module")
def arm():
    model = runpy.run_path(str(EXAMPLES / "jog_round_obstacle.py"))["model"]
    return model.with_limits(acceleration=ACCELERATION)


def tool(model, q):
    return jw.forward_kinematics(model, q, "tool")


def follow(servo, q, targets, **each):
    qs, vs = [q], [np.zeros_like(q)]
    for n, target in enumerate(targets):
        step = servo.step(qs[-1], vs[-1], target, **{name: values[n] for name, values in each.items()})
        qs.append(step.q)
        vs.append(step.v)
    return np.array(qs), np.array(vs)


def test_noisy_slow_targets_break_the_jerk_limit_only_without_it(arm):
    noise = np.random.default_rng(0).normal(0, 0.005, (40, 3))
    targets = np.repeat([shifted(offset, tool(arm, BENT)) for offset in noise], 50, axis=0)
    assert excess(arm, 0.001, *follow(jw.DifferentialIK(arm, "tool", 0.001), BENT, targets), JERK) > 2
    qs, vs = follow(jw.DifferentialIK(arm, "tool", 0.001, max_jerk=JERK), BENT, targets)
    assert excess(arm, 0.001, qs, vs, JERK) < 1e-9
    assert np.abs(tool(arm, qs[1:]) - targets)[:, :3, 3].mean() < 0.005


@pytest.mark.parametrize("mode", ["least_squares", "direction"])
@pytest.mark.parametrize("has_obstacles", [False, True])
@pytest.mark.parametrize(("dt", "jerk"), [(0.001, JERK), (0.01, 60.0)])
def test_wild_targets_break_no_limit_of_jerk_or_any_other(arm, dt, jerk, has_obstacles, mode):
    scene = cluttered(jw.CollisionScene(arm).with_shape("ball at the tool", jw.Sphere(0.05), "tool"))
    found = stress(arm, "tool", dt, 3000, np.random.default_rng(1), mode, scene if has_obstacles else None, jerk)
    assert found.excess < 1e-9 and found.clearance > 0 and found.travel > 0.3
    assert not found.statuses["no_solution"] + found.statuses["recovering"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*(st.floats(*span) for span in ((-2, 0.3), (-1, 1), (0, 2), (0.5, 5), (-3, -1.3))), st.integers(0, 99))
def test_a_joint_driven_at_its_stops_keeps_all_limits(span, speed, acceleration, jerk, dt, seed):
    span, speed, acceleration, jerk, dt = 10 ** np.array([span, speed, acceleration, jerk, dt])
    model = jw.planar_chain([1.0], lower=-span, upper=span).with_limits(velocity=speed, acceleration=acceleration)
    servo = jw.DifferentialIK(model, jw.TrackedFrame("tool", 0, 1), dt, max_jerk=jerk)
    twists = np.repeat(np.random.default_rng(seed).normal(0, 2 * speed, (8, 1)), 60, axis=0) * np.eye(6)[5]
    assert excess(model, dt, *follow(servo, np.zeros(1), [None] * len(twists), twists=twists), jerk) < 1e-7


def test_a_jumping_target_is_reached_without_overshoot():
    model = jw.planar_chain([1.0]).with_limits(velocity=2.0, acceleration=10.0)
    qs, vs, steps = run(jw.DifferentialIK(model, "tool", 0.002, max_jerk=100.0), [0.0], 1000, tool(model, [1.0]))
    assert qs.max() < 1 + 1e-5 and abs(qs[-1, 0] - 1) < 1e-9 and abs(vs[-1, 0]) < 1e-9
    assert ("jerk", model.velocity_names[0]) in steps[0].active_limits


def test_a_joint_outside_its_range_comes_back_within_the_jerk_limit():
    model = jw.planar_chain([1.0], lower=-1, upper=1).with_limits(velocity=2.0, acceleration=10.0)
    qs, vs, steps = run(jw.DifferentialIK(model, "tool", 0.002, max_jerk=100.0), [1.1], 800, tool(model, [1.2]))
    assert steps[0].status == "recovering" and steps[-1].status == "stuck" and qs[-1, 0] == pytest.approx(1, abs=1e-6)
    assert np.abs(np.diff(vs, 2, axis=0)).max() / 0.002**2 < 100 + 1e-6


def test_the_acceleration_is_given_remembered_or_asked_for(arm):
    servo, target = jw.DifferentialIK(arm, "tool", 0.001, max_jerk=JERK), tool(arm, BENT + 0.3)
    first = servo.step(BENT, np.zeros(7), target)
    remembered = servo.step(first.q, first.v, target)
    fresh = pickle.loads(pickle.dumps(servo))
    with pytest.raises(jw.InputError, match=r"a=step\.a"):
        fresh.step(first.q, first.v, target)
    assert_array_equal(fresh.step(first.q, first.v, target, a=first.a).v, remembered.v)


def test_slow_targets_are_passed_at_an_even_speed(arm):
    ticks = np.arange(1000)
    targets = [shifted([0, 0.1 * 0.05 * (tick // 50), 0], tool(arm, BENT)) for tick in ticks]

    def speeds(period, **each):
        qs, _ = follow(
            jw.DifferentialIK(arm, "tool", 0.001, max_jerk=JERK, target_period=period), BENT, targets, **each
        )
        return np.diff(tool(arm, qs[600:])[:, 1, 3]) / 0.001

    assert_allclose(speeds(0.05, age=ticks % 50 / 1000), 0.1, atol=0.001)
    assert np.ptp(speeds(0.05)) < 0.08 < np.ptp(speeds(None))


class Elbow(jw.Task):
    def error(self, model, q):
        return q[3] - 1.0


@pytest.mark.parametrize("extra", [{}, {"max_jerk": JERK, "mode": "direction"}, {"tasks": Elbow()}])
@pytest.mark.parametrize("shape", [(1,), (2, 3), (300,)])
def test_a_batch_gives_the_numbers_of_single_steps(arm, shape, extra):
    rng, servo = np.random.default_rng(0), jw.DifferentialIK(arm, "tool", 0.01, **extra)
    q = np.reshape([random_q(arm, rng) for _ in range(np.prod(shape))], (*shape, 7))
    v, a, rows = rng.normal(0, 0.2, q.shape), rng.normal(0, 1, q.shape), rng.normal(size=(*shape, 2, 7))
    targets = tool(arm, q + 0.1)
    batch = servo.step(q, v, targets, a=a, posture=BENT, constraints=(rows, -0.3, 0.3))
    for at in list(np.ndindex(shape))[::-7]:
        one = servo.step(q[at], v[at], targets[at], a=a[at], posture=BENT, constraints=(rows[at], -0.3, 0.3))
        for name in ("q", "v", "a", "scale", "success", "position_error", "orientation_error"):
            assert_array_equal(getattr(batch, name)[at], getattr(one, name))
        assert (batch.status[at], batch.active_limits[at]) == (one.status, one.active_limits)
    assert batch.least_singular_value[at] == one.least_singular_value


def test_a_nan_target_brakes_its_own_row_only(arm):
    servo, targets = jw.DifferentialIK(arm, "tool", 0.01), np.tile(tool(arm, BENT + 0.1), (3, 1, 1))
    good = servo.step(BENT, np.ones(7), targets)
    targets[1, 0, 3] = np.nan
    step = servo.step(BENT, np.ones(7), targets)
    assert step.status.tolist() == ["scaled", "invalid_target", "scaled"] and step.success.tolist() == [1, 0, 1]
    assert_array_equal(step.v[::2], good.v[::2])
    assert_allclose(step.v[1], 1 - 0.01 * min(ACCELERATION))
    assert np.isnan(step.position_error[1]).all() and np.isfinite(step.q).all()


def test_a_nan_target_fails_its_own_row_of_pose_ik(arm):
    targets = tool(arm, BENT + np.array([[0.1], [0.2], [0.3]]))
    good = jw.solve_ik(arm, "tool", targets, BENT)
    targets[1] = np.nan
    for found in (jw.solve_ik(arm, "tool", targets, BENT), jw.solve_ik(arm, ["tool"], targets[:, None], [BENT] * 3)):
        assert found.status.tolist() == ["solved", "invalid_target", "solved"] and "NaN" in found.reason[1]
        assert_allclose(found.q, [good.q[0], BENT, good.q[2]], atol=1e-12)
    assert jw.solve_ik(arm, "tool", targets[:, :3, 3], match="position").success.tolist() == [True, False, True]


def test_a_five_axis_arm_holds_its_position_first(shared):
    peer("mujoco")
    model = jw.load_model(shared / "robots/mjcf/so101/scene.xml").with_limits(velocity=3.0, acceleration=20.0)
    target = jw.forward_kinematics(model, np.full(6, 0.3), "gripperframe")
    target[:3, :3] = jw.so3_exp([0.1, -0.1, 0.3]) @ target[:3, :3]
    plain, even = (
        run(jw.DifferentialIK(model, frame, 0.01), np.zeros(6), 200, target)[2][-1]
        for frame in ("gripperframe", jw.TrackedFrame("gripperframe", 1, 1))
    )
    assert plain.position_error[0] < 3e-4 and even.position_error[0] > 0.03
    assert plain.orientation_error[0] < 0.33  # The turn that was added.
