"""What differential IK commands: its tasks, its two modes, and what it refuses."""

import pickle
import runpy
from dataclasses import replace

import daqp
import numpy as np
import pytest
from differential_cases import BENT, EXAMPLES, excess, run, shifted
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog, lsq_linear
from synthetic_models import ROBOT, load, random_state

import jointwise as jw
from jointwise.base.engine import core
from jointwise.model.description import Closure
from jointwise.model.frames import Frame

DT = 0.01
REST = np.zeros(7)
TWIST = np.array([0.1, -0.05, 0.08, 0.2, 0.1, -0.3])
SEEDS = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def arm():
    return jw.load_model(EXAMPLES / "arm.urdf.xacro")


def tool(arm, q):
    return jw.forward_kinematics(arm, q, "tool")


@given(SEEDS, st.integers(1, 12), st.integers(1, 15))
def test_quadratic_programs_agree_with_daqp(seed, n, rows):
    rng = np.random.default_rng(seed)
    root, b, matrix = rng.normal(size=(n + 1, n)), 5 * rng.normal(size=n), rng.normal(size=(rows, n))
    hessian = root.T @ root + 0.01 * np.eye(n)
    middle = np.vstack([np.eye(n), matrix]) @ rng.normal(size=n) + rng.choice([0, 0.5]) * rng.normal(size=n + rows)
    lower, upper = middle - rng.uniform(0, 1, n + rows), middle + rng.uniform(0, 1, n + rows)
    expected, _, flag, _ = daqp.solve(hessian, -b, matrix, upper, lower, primal_tol=1e-10)
    found = core.solve_quadratic_program(hessian, b, matrix, lower, upper)
    assert (found is not None) == (flag == 1)
    if flag == 1:
        assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("mode", ["least_squares", "direction"])
def test_within_the_limits_a_twist_gives_the_pseudoinverse_solution(arm, mode):
    step = jw.DifferentialIK(arm, "tool", DT, mode=mode).step(BENT, REST, twists=TWIST)
    jacobian = jw.jacobian(arm, BENT, "tool")
    assert_allclose(step.v, np.linalg.pinv(jacobian) @ TWIST, atol=1e-6)
    assert_allclose(step.v, jw.pseudoinverse(jacobian) @ TWIST, atol=1e-6)
    assert_allclose(step.q, BENT + DT * step.v, atol=1e-15)
    assert (step.status, step.scale, step.active_limits) == ("solved", pytest.approx(1), ())
    assert step.least_singular_value == pytest.approx(np.linalg.svd(jw.jacobian(arm, step.q, "tool"))[1][-1])


def test_the_damped_velocity_is_regularised_least_squares_and_stays_bounded(arm):
    jacobian = jw.jacobian(arm, 1e-3 * BENT, "tool")
    expected = np.linalg.lstsq(np.vstack([jacobian, 0.05 * np.eye(7)]), np.r_[TWIST, REST])[0]
    assert_allclose(jw.pseudoinverse(jacobian, 0.05) @ TWIST, expected, atol=1e-10)
    assert np.linalg.norm(expected) <= np.linalg.norm(TWIST) / (2 * 0.05)


@given(SEEDS)
def test_at_the_velocity_limits_each_mode_finds_its_optimum(arm, seed):
    twist = np.random.default_rng(seed).normal(size=6) * [1, 1, 1, 3, 3, 3]
    jacobian = jw.jacobian(arm, BENT, "tool")
    nearest, parallel = (
        jw.DifferentialIK(arm, "tool", 1e-3, mode=mode).step(BENT, REST, twists=twist)
        for mode in ("least_squares", "direction")
    )
    best = lsq_linear(jacobian, twist, (-1.5, 1.5), "bvls").x
    assert_allclose(jacobian @ nearest.v, jacobian @ best, atol=1e-5)
    bounds = [(-1.5, 1.5)] * 7 + [(0, 1)]
    alpha = linprog(np.r_[REST, -1], A_eq=np.c_[jacobian, -twist], b_eq=np.zeros(6), bounds=bounds).x[-1]
    assert parallel.scale == pytest.approx(alpha, abs=1e-6)
    assert_allclose(jacobian @ parallel.v, alpha * twist, atol=1e-5)
    if alpha < 0.999:
        assert parallel.status == "scaled"
        assert {kind for kind, _ in parallel.active_limits} == {"velocity"}


def test_a_turn_that_acceleration_forbids_is_called_deflected(arm):
    servo = jw.DifferentialIK(arm, "tool", DT, 2.0, mode="direction")
    qs, vs, _ = run(servo, BENT, 50, twists=[0.1, 0, 0, 0, 0, 0])
    _, _, steps = run(servo, qs[-1], 100, v=vs[-1], twists=[0, 0.1, 0, 0, 0, 0])
    assert (steps[0].status, steps[-1].status) == ("deflected", "solved")
    assert "acceleration" in dict(steps[0].active_limits)


@pytest.mark.parametrize("mode", ["least_squares", "direction"])
def test_a_pose_is_reached_without_overshoot_and_its_errors_are_true(arm, mode):
    target = tool(arm, BENT + 0.4)
    qs, vs, steps = run(jw.DifferentialIK(arm, "tool", DT, 3.0, mode=mode), BENT, 400, target)
    poses = tool(arm, qs[1:])
    distances = np.linalg.norm(poses[:, :3, 3] - target[:3, 3], axis=1)
    angles = np.linalg.norm(jw.so3_log(target[:3, :3].T @ poses[:, :3, :3]), axis=1)
    assert_allclose([step.position_error[0] for step in steps], distances, atol=1e-12)
    assert_allclose([step.orientation_error[0] for step in steps], angles, atol=1e-9)
    assert np.diff(np.hypot(distances, angles)).max() < 1e-6
    assert max(distances[-1], angles[-1], np.abs(vs[-1]).max()) < 1e-9
    assert steps[-1].status == "solved"


def test_the_direction_mode_goes_to_a_pose_in_a_straight_line(arm):
    start, way = tool(arm, BENT), np.array([-0.1, 0.25, 0.1])
    qs, _, _ = run(jw.DifferentialIK(arm, "tool", 0.002, 5.0, mode="direction"), BENT, 1500, shifted(way, start))
    moved = tool(arm, qs)[:, :3, 3] - start[:3, 3]
    assert np.linalg.norm(np.cross(moved, way), axis=1).max() / np.linalg.norm(way) < 5e-4
    assert_allclose(moved[-1], way, atol=1e-9)


def test_a_moving_target_with_its_twist_is_followed_without_lag(arm):
    servo, start, twist = jw.DifferentialIK(arm, "tool", DT, 5.0), tool(arm, BENT), np.array([0, 0.1, 0, 0, 0, 0])
    lags = []
    for twists in (None, twist):
        q, v = BENT, REST
        for n in range(1, 200):
            step = servo.step(q, v, shifted(twist[:3] * n * DT, start), twists=twists)
            q, v = step.q, step.v
        lags.append(step.position_error[0])
    assert lags[1] < 1e-5 < 1e-3 < lags[0]


@pytest.mark.parametrize("axes", ["world", "target"])
def test_a_free_axis_is_left_alone(arm, axes):
    """The target is out of reach along the free axis, and turned about it."""
    goal = tool(arm, BENT + 0.2)
    z = goal[:3, 2] if axes == "target" else np.array([0, 0, 1.0])
    target = shifted(5 * z, goal)
    target[:3, :3] = jw.so3_exp(2.5 * z) @ goal[:3, :3]
    frame = jw.TrackedFrame("tool", position=(1, 1, 0), orientation=(1, 1, 0), axes=axes)
    qs, _, steps = run(jw.DifferentialIK(arm, frame, DT, 10.0), BENT, 300, target)
    end = tool(arm, qs[-1])
    assert steps[-1].status == "solved"
    assert_allclose(np.cross(end[:3, 3] - target[:3, 3], z), 0, atol=1e-8)
    assert_allclose(end[:3, :3] @ target[:3, :3].T @ z, z, atol=1e-8)
    assert np.abs(qs[-1] - BENT).max() < 0.6


def test_tasks_in_conflict_settle_at_their_weighted_mean(arm):
    frames = [jw.TrackedFrame("tool", weight, 0) for weight in (1, 3)]
    here = tool(arm, BENT)
    qs, _, steps = run(jw.DifferentialIK(arm, frames, DT, 10.0), BENT, 400, [here, shifted([0, 0.1, 0], here)])
    assert_allclose(tool(arm, qs[-1])[:3, 3] - here[:3, 3], [0, 0.09, 0], atol=1e-6)
    assert steps[-1].status == "stuck"


@pytest.mark.parametrize("mode", ["least_squares", "direction"])
def test_posture_acts_in_the_null_space(arm, mode):
    posture, here = BENT + np.eye(7)[2], tool(arm, BENT)
    qs, _, steps = run(jw.DifferentialIK(arm, "tool", DT, 10.0, mode=mode), BENT, 500, here, posture=posture)
    assert max(step.position_error[0] for step in steps) < 1e-4
    assert np.abs(qs[-1] - BENT).max() > 0.2
    assert_allclose(jw.null_space_projector(jw.jacobian(arm, qs[-1], "tool")) @ (posture - qs[-1]), 0, atol=1e-4)


@pytest.mark.parametrize("mode", ["least_squares", "direction"])
def test_the_users_constraints_hold_or_are_named(arm, mode):
    servo = jw.DifferentialIK(arm, "tool", DT, mode=mode)
    row = jw.jacobian(arm, BENT, "tool")[0]
    step = servo.step(BENT, REST, twists=TWIST, constraints=(row, -np.inf, 0.04))
    assert row @ step.v == pytest.approx(0.04)
    assert (step.status, step.active_limits) == ("scaled", (("constraint", 0),))
    step = servo.step(BENT, REST, twists=TWIST, constraints=(np.eye(7)[:2], [-1, 2], [1, 3]))
    assert step.status == "no_solution"
    assert ("constraint", 1) in step.active_limits
    assert_array_equal(step.v, 0)


def test_locked_joints_stay(arm):
    locked = arm.with_locked({"upper_arm_joint": BENT[2]})
    qs, _, steps = run(jw.DifferentialIK(locked, "tool", DT), BENT, 200, tool(arm, BENT + 0.1), posture=REST)
    assert_array_equal(qs[:, 2], BENT[2])
    assert steps[-1].status == "solved"


@given(st.integers(0, 1000), st.sampled_from(["least_squares", "direction"]))
def test_a_floating_tree_with_every_kind_of_joint_gets_its_twists(tmp_path_factory, seed, mode):
    model = load(tmp_path_factory.getbasetemp(), ROBOT, floating=True).with_limits(lower=-np.inf, upper=np.inf)
    q, v, _ = random_state(model, seed=seed)
    step = jw.DifferentialIK(model, "d", DT, mode=mode).step(q, 0 * v, twists=0.1 * TWIST)
    assert_allclose(jw.jacobian(model, q, "d") @ step.v, 0.1 * TWIST, atol=1e-7)
    assert_allclose(step.q, jw.integrate(model, q, DT * step.v), atol=1e-14)


def test_a_person_with_coupled_knees_shifts_the_mass_centre_over_planted_feet(gait):
    model, feet = gait.model, [name for name in gait.model.frame_names if name.startswith("foot")]
    knees, q = np.char.startswith(model.coordinate_names, "knee"), model.default_q.copy()
    q[knees] = (model.lower[knees] + model.upper[knees]) / 2
    targets = np.array([jw.forward_kinematics(model, q, foot) for foot in feet])
    center = jw.center_of_mass(model, q) + np.array([0.02, -0.01, 0.03])
    servo = jw.DifferentialIK(model, feet, DT, 10.0, center_of_mass_weight=1.0)
    qs, _, _ = run(servo, q, 300, targets, center_of_mass=center)
    assert len(feet) == 2
    assert_allclose(jw.center_of_mass(model, qs[-1]), center, atol=1e-8)
    assert_allclose([jw.forward_kinematics(model, qs[-1], foot) for foot in feet], targets, atol=1e-8)


def test_a_loop_that_a_task_would_open_is_refused(arm):
    ends = Frame("a", "elbow", np.eye(4)), Frame("b", "hand", np.eye(4))
    looped = jw.Model(replace(arm.structure.description, closures=(Closure("strut", *ends, False),)))
    with pytest.raises(jw.UnsupportedError, match=r"closed loop.*wrist_joint"):
        jw.DifferentialIK(looped, "tool", DT)
    step = jw.DifferentialIK(looped, "elbow", DT).step(BENT, REST, twists=TWIST, posture=REST)
    assert_array_equal(step.v[4:], 0)


def test_it_pickles_with_its_settings(arm):
    scene = jw.load_collision_scene(arm).with_obstacle("floor", jw.HalfSpace())
    servo = jw.DifferentialIK(arm, "tool", DT, {"elbow_joint": 2}, mode="direction", scene=scene, clearance=0.01)
    ours, theirs = (
        run(each, BENT, 200, twists=[0, 0, -0.5, 0, 0, 0])[0] for each in (servo, pickle.loads(pickle.dumps(servo)))
    )
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        *(({"dt": dt}, "dt") for dt in (0, -0.01, np.nan, np.inf, "fast", None)),
        *(({"max_acceleration": limit}, "acceleration") for limit in (0, -1, np.nan, [1, 2])),
        ({"frames": "tol"}, "Did you mean 'tool'"),
        ({"frames": []}, "nothing to track"),
        ({"frames": None}, "no frame"),
        ({"frames": jw.TrackedFrame("tool", -1)}, "position weight of 'tool'"),
        ({"frames": jw.TrackedFrame("tool", 1, np.nan)}, "orientation weight of 'tool'"),
        ({"frames": jw.TrackedFrame("tool", 1e6)}, "lost in rounding"),
        ({"frames": jw.TrackedFrame("tool", axes="tool")}, "choice of axes"),
        ({"mode": "directions"}, "Did you mean 'direction'"),
        ({"clearance": 0.1}, "a scene"),
        ({"scene": "room.urdf"}, "load_collision_scene"),
        ({"scene": jw.CollisionScene(jw.planar_chain([1]))}, "another model"),
    ],
)
def test_a_bad_setting_is_named(arm, change, cause):
    with pytest.raises(jw.InputError, match=cause):
        jw.DifferentialIK(arm, **{"frames": "tool", "dt": DT} | change)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        *(({name: BENT * bad}, f"{name} holds NaN") for name in ("q", "v", "posture") for bad in (np.nan, np.inf)),
        ({"q": BENT[:6]}, "q has shape"),
        ({"v": None}, "v"),
        ({"targets": shifted([0, np.nan, 0])}, "targets holds NaN"),
        ({"targets": shifted([1, 0, 0]).T}, "transposed"),
        ({"targets": np.diag([2, 1, 1, 1])}, "not orthonormal"),
        ({"targets": np.eye(3)}, "targets has shape"),
        ({"q": [BENT] * 3, "targets": [np.eye(4)] * 2}, "batch axes do not match"),
        ({"age": 0.01}, "target_period"),
        ({"targets": None}, "no targets and no twists"),
        ({"twists": TWIST * np.nan}, "twists holds NaN"),
        ({"center_of_mass": [0, 0, 0]}, "center_of_mass_weight"),
        ({"constraints": (BENT * np.nan, 0, 1)}, "A holds NaN"),
        ({"constraints": (BENT, np.nan, 1)}, "lower"),
        ({"constraints": (BENT, 1, 0)}, "empty range"),
        ({"constraints": (BENT, 1)}, "A, lower, upper"),
    ],
)
def test_a_bad_step_is_named_and_leaves_the_servo_usable(arm, change, cause):
    servo, good = jw.DifferentialIK(arm, "tool", DT, 5.0), {"q": BENT, "v": REST, "targets": tool(arm, BENT + 0.1)}
    before = servo.step(**good)
    with pytest.raises(jw.InputError, match=cause):
        servo.step(**good | change)
    assert_array_equal(servo.step(**good).v, before.v)


def test_the_example_arm_is_jogged_round_the_ball(capsys):
    ran = runpy.run_path(str(EXAMPLES / "jog_round_obstacle.py"))
    tips = tool(ran["model"], ran["path"])[:, :3, 3]
    assert tips[0, 1] + 0.2 < ran["ball"][1] < tips[-1, 1] - 0.2
    assert ran["CLEARANCE"] <= ran["scene"].clearance(ran["path"]).min() < ran["CLEARANCE"] + 0.005
    assert "collision" in capsys.readouterr().out


def test_the_example_humanoid_reaches_while_the_floor_carries_it(capsys):
    ran = runpy.run_path(str(EXAMPLES / "humanoid_reach.py"))
    model, qs, forces = ran["model"], ran["positions"], ran["forces"]
    assert_allclose(jw.forward_kinematics(model, qs[-1], "right_hand")[:3, 3], ran["goal"], atol=1e-6)
    assert np.ptp(jw.center_of_mass(model, qs)[:, :2], axis=0).max() < 1e-4
    assert all(np.ptp(jw.forward_kinematics(model, qs, foot), axis=0).max() < 1e-4 for foot in ran["FEET"])
    assert excess(model.with_limits(acceleration=10), ran["DT"], qs, ran["velocities"]) <= 1e-9
    assert forces.normal_force[-1].sum() == pytest.approx(47 * np.linalg.norm(model.gravity), rel=1e-3)
    assert ran["steps"][-1].status == "solved"
    assert "The floor bears it throughout." in capsys.readouterr().out
