"""One solution a target, checked by Pinocchio or by forward kinematics."""

import pickle

import arms
import numpy as np
import pytest
from arms import draw, mid_range, pose_errors
from conftest import peer
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_models import load

import jointwise as jw

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
SIX, SEVEN = arms.six_axes(), arms.seven_axes()


def pose_of(model, q, frame="tool"):
    return jw.forward_kinematics(model, q, frame)


def assert_reached(model, result, targets, frame="tool"):
    assert np.all(result.success)
    assert np.max(pose_errors(pose_of(model, result.q, frame), targets)) <= 1e-6
    assert ((model.lower <= result.q) & (result.q <= model.upper)).all()


@pytest.mark.parametrize("name", arms.ARMS)
def test_one_call_solves_any_reachable_pose(name, shared, example_robots, pin):
    model, tip, path = arms.load_arm(name, shared / "robots", example_robots)
    targets = arms.pinocchio_poses(pin, model, tip, path, draw(model, 2000))
    result = jw.solve_ik(model, tip, targets, mid_range(model))
    assert result.success.mean() >= 0.999
    errors = pose_errors(arms.pinocchio_poses(pin, model, tip, path, result.q), targets)
    assert np.max(np.array(errors)[:, result.success]) <= 1e-6
    assert_allclose([result.position_error, result.orientation_error], errors, rtol=0, atol=1e-12)
    assert ((model.lower <= result.q) & (result.q <= model.upper)).all()


@pytest.mark.parametrize("form", ["spatial", "body", "world_aligned"])
@pytest.mark.parametrize(("damping", "step_length"), [(0, 1), (0.01, 0.5), ("adaptive", 1), (0, "adaptive")])
def test_every_kind_of_step_converges(form, damping, step_length):
    q = draw(SEVEN, 50) * 0.9
    solver = jw.IKSolver(form=form, damping=damping, step_length=step_length)
    assert_reached(SEVEN, jw.solve_ik(SEVEN, "tool", pose_of(SEVEN, q), q + 0.1, solver=solver), pose_of(SEVEN, q))


@pytest.mark.parametrize("form", ["spatial", "body"])
@pytest.mark.parametrize("damping", [0, 0.1])
def test_a_step_is_the_textbook_one(form, damping):
    start = np.array([0.3, 0.6, -0.4, 1.1, 0.2, -0.7, 0.5])
    target, pose = pose_of(SEVEN, start + 0.1), pose_of(SEVEN, start)
    error = jw.se3_log(target @ np.linalg.inv(pose) if form == "spatial" else np.linalg.inv(pose) @ target)
    matrix = jw.jacobian(SEVEN, start, "tool", form)
    step = matrix.T @ np.linalg.solve(matrix @ matrix.T + damping**2 * np.eye(6), error)
    solver = jw.IKSolver(form=form, damping=damping, step_length=0.5, max_iterations=1, restarts=0)
    result = jw.solve_ik(SEVEN, "tool", target, start, solver=solver)
    assert_allclose(result.q, start + 0.5 * step, atol=1e-10)
    assert (result.success, result.status) == (False, "iteration_limit")


def test_the_legal_turn_nearest_the_start():
    arm = jw.planar_chain([1, 1], lower=[-np.inf, -2 * np.pi], upper=[np.inf, 2 * np.pi])
    result = jw.solve_ik(arm, "tool", pose_of(arm, [0.2, 1]), [20 * np.pi, -5])
    assert_allclose(result.q, [20 * np.pi + 0.2, 1 - 2 * np.pi], atol=1e-5)


@pytest.mark.parametrize("short", [0, 1e-10, -1e-10])
@pytest.mark.parametrize("form", ["spatial", "body", "world_aligned"])
def test_a_target_half_a_turn_away(short, form):
    start = np.array([0.1, 0.4, 0.3, 0.2, 0.9, -1.5])
    target = pose_of(SIX, start + np.eye(6)[5] * (np.pi - short))
    result = jw.solve_ik(SIX, "tool", target, start, solver=jw.IKSolver(form=form), history=True)
    assert result.history.orientation_error[0] == pytest.approx(np.pi)
    assert_reached(SIX, result, target)


def test_a_start_outside_the_limits_is_moved_and_reported():
    target, start = pose_of(SEVEN, SEVEN.upper - 0.1), SEVEN.upper + 1e-4
    result = jw.solve_ik(SEVEN, "tool", target, start)
    assert_reached(SEVEN, result, target)
    assert result.start_moved and "moved inside" in result.reason
    assert_array_equal(result.start, SEVEN.upper)
    assert not jw.solve_ik(SEVEN, "tool", target, SEVEN.upper).start_moved


def test_failures_give_the_nearest_pose_and_a_reason():
    arm = jw.planar_chain([1, 1], lower=[-1, 0.5], upper=[1, 2])
    tilted = pose_of(arm, [0.2, 1]) @ jw.se3_exp([0, 0, 0, 0.3, 0, 0])
    result = jw.solve_ik(arm, "tool", tilted)
    assert (result.success, result.status) == (False, "unreachable") and "2 of a pose's 6" in result.reason
    assert (result.position_error, result.orientation_error) == pytest.approx((0, 0.3), abs=1e-5)
    assert jw.solve_ik(arm, "tool", tilted, match="position").success
    assert jw.solve_ik(arm, "tool", tilted, match="position_axis", axis="x").success
    assert jw.solve_ik(arm, "tool", pose_of(arm, [2.5, 1])).status == "joint_limits"


@pytest.mark.parametrize("match", ["position", "orientation", "position_axis", "axis"])
def test_partial_targets(match):
    targets, axis = pose_of(SIX, draw(SIX, 40)), np.array([0.6, 0, 0.8])
    given_as = {"position": targets[:, :3, 3], "orientation": targets[:, :3, :3]}.get(match, targets)
    result = jw.solve_ik(SIX, "tool", given_as, match=match, axis=axis)
    reached = pose_of(SIX, result.q)
    position, orientation = (error.max() for error in pose_errors(reached, targets))
    assert result.success.all()
    assert (position <= 1e-6) == ("position" in match)
    assert (orientation <= 1e-6) == (match == "orientation")
    assert (abs((reached - targets)[:, :3, :3] @ axis).max() <= 1e-6) == (match != "position")


def test_answers_repeat_and_are_the_nearest_branch():
    targets, starts = pose_of(SIX, draw(SIX, 300)), draw(SIX, 300, seed=1)
    result = jw.solve_ik(SIX, "tool", targets, starts)
    assert_array_equal(jw.solve_ik(pickle.loads(pickle.dumps(SIX)), "tool", targets, starts).q, result.q)
    nearest = np.nanmin(np.linalg.norm(jw.solve_ik_all(SIX, "tool", targets, starts).q - starts[:, None], axis=-1), 1)
    assert (np.linalg.norm(result.q - starts, axis=1) < nearest + 2e-3).all()


@pytest.mark.parametrize("count", [0, 1, 7, 600])
def test_a_batch_equals_its_single_calls_whatever_else_it_holds(count, monkeypatch):
    targets = pose_of(SEVEN, draw(SEVEN, count))
    targets[3:4, 0, 3] = 9
    result = jw.solve_ik(SEVEN, "tool", targets)
    assert_array_equal(result.success, np.arange(count) != 3)
    for n in range(min(count, 9)):
        single = jw.solve_ik(SEVEN, "tool", targets[n])
        assert_array_equal(single.q, result.q[n])
        assert (single.status, single.reason) == (result.status[n], result.reason[n])
    monkeypatch.setenv("JOINTWISE_THREADS", "1")
    assert_array_equal(jw.solve_ik(SEVEN, "tool", targets).q, result.q)


def test_locked_joints_and_those_off_the_chain_stay_put():
    locked, q = SEVEN.with_locked({"joint3": 0.4}), np.array([0.3, 0.6, 0.4, 1.1, 0.2, -0.7, 0.5])
    result = jw.solve_ik(locked, "tool", pose_of(SEVEN, q))
    assert result.success and result.q[2] == 0.4
    result = jw.solve_ik(SEVEN, "link4", pose_of(SEVEN, q, "link4"), np.full(7, 0.25))
    assert result.success and (result.q[4:] == 0.25).all()


def test_several_frames_on_a_floating_humanoid(example_robots):
    model = jw.load_model(example_robots / "talos_data/robots/talos_reduced.urdf", floating=True)
    frames = ["left_sole_link", "right_sole_link", "gripper_left_base_link", "gripper_right_base_link"]
    q = jw.integrate(model, model.default_q, np.random.default_rng(0).uniform(-1, 1, (30, model.nv)))
    q[:, 7:] = np.clip(q[:, 7:], model.lower[7:], model.upper[7:])
    targets = np.stack([pose_of(model, q, frame) for frame in frames], axis=1)
    result = jw.solve_ik(model, frames, targets, match=["pose", "pose", "pose", "position"])
    assert result.success.all() and result.position_error.shape == (30, 4)
    position, orientation = pose_errors(np.stack([pose_of(model, result.q, frame) for frame in frames], 1), targets)
    assert position.max() <= 1e-6 and orientation[:, :3].max() <= 1e-6
    assert_allclose(np.linalg.norm(result.q[:, 3:7], axis=1), 1)


def test_a_loop_stays_closed(tmp_path):
    peer("mujoco")
    link = '<joint axis="0 0 1"/><geom size=".01"/>'
    parallelogram = load(
        tmp_path,
        f'<mujoco><worldbody><body>{link}<body name="top" pos="0 1 0">{link}<site name="tool" pos="1 0 0"/></body>'
        f'</body><body name="rocker" pos="2 0 0">{link}</body></worldbody>'
        '<equality><connect body1="rocker" body2="top" anchor="0 1 0"/></equality></mujoco>',
    )
    result = jw.solve_ik(parallelogram, "tool", [1 - np.sin(0.4), np.cos(0.4), 0], match="position")
    assert_allclose(result.q, [0.4, -0.4, 0.4], atol=1e-5)
    result = jw.solve_ik(parallelogram, "tool", [1, 1.5, 0], match="position")
    top, rocker = (pose_of(parallelogram, result.q, frame) for frame in ("top", "rocker"))
    assert not result.success
    assert_allclose(top @ [2, 0, 0, 1], rocker @ [0, 1, 0, 1], atol=1e-6)


def self_motion(target):
    """Every solution of the three-link arm for a point, finely sampled, by the law of cosines."""
    heading = np.linspace(-np.pi, np.pi, 200_001)
    x, y = target[0] - 0.5 * np.cos(heading), target[1] - 0.5 * np.sin(heading)
    elbow = np.arccos((x * x + y * y - 2) / 2)
    first = np.arctan2(y, x) - elbow / 2
    return np.column_stack([first, elbow, (heading - first - elbow + np.pi) % (2 * np.pi) - np.pi])


def manipulability(q):
    matrix = jw.jacobian(jw.planar_chain([1, 1, 0.5]), q, "tool")[..., :2, :]
    return np.sqrt(np.linalg.det(matrix @ matrix.swapaxes(-1, -2)))


POSTURE = np.array([0.1, 1.2, 0.9])


@pytest.mark.parametrize(
    ("prefer", "cost"),
    [
        (jw.Preference(distance=1, posture=POSTURE), lambda q: np.linalg.norm(q - POSTURE, axis=-1)),
        (jw.Preference(manipulability=1), lambda q: -manipulability(q)),
        (jw.Preference(limit_margin=1), lambda q: np.linalg.norm(q / 3, 8, axis=-1)),
        (jw.Preference(cost=lambda q: (q[2] - 0.3) ** 2), lambda q: (q[..., 2] - 0.3) ** 2),
        (jw.Preference(gradient=lambda q: [0, 0, q[2] - 0.3]), lambda q: (q[..., 2] - 0.3) ** 2),
    ],
)
def test_spare_joints_reach_the_best_of_the_self_motion(prefer, cost):
    arm, target = jw.planar_chain([1, 1, 0.5], lower=-3, upper=3), [1.0, 0.9, 0]
    result = jw.solve_ik(arm, "tool", target, [0, 1, 1], match="position", prefer=prefer)
    assert result.success and result.position_error <= 1e-6
    assert cost(result.q) == pytest.approx(cost(self_motion(target)).min(), abs=1e-4)


def armed_scene(arm):
    scene = jw.CollisionScene(arm)
    along = jw.se3_exp([0, 0, 0, 0, np.pi / 2, 0]) @ jw.make_pose([0, 0, 0.5])
    return scene.with_shape("upper", jw.Capsule(0.02, 1), "link1", along)


def test_a_slanted_obstacle_blocks_only_the_branch_that_it_touches():
    arm = jw.planar_chain([1, 1])
    slanted = jw.make_pose([0.85, 0.35, 0]) @ jw.se3_exp([0, 0, 0, 0, 0, np.pi / 4])
    scene = armed_scene(arm).with_obstacle("bar", jw.Box(2.4, 0.02, 0.02), slanted)  # Its upright box holds both.
    result = jw.solve_ik(arm, "tool", [1, 1, 0], [0.1, 1.5], match="position", scene=scene)
    assert_allclose(result.q, [np.pi / 2, -np.pi / 2], atol=1e-5)
    found = jw.solve_ik_all(arm, "tool", [1, 1, 0], match="position", scene=scene)
    assert found.count == 1 and "'upper'" in found.rejected.reasons[0] and "'bar'" in found.rejected.reasons[0]
    result = jw.solve_ik(arm, "tool", [1, 1, 0], match="position", scene=scene, margin=0.5)
    assert (result.success, result.status) == (False, "collision") and "'bar'" in result.reason


def test_spare_joints_keep_clear_of_an_obstacle():
    arm, target = jw.planar_chain([1, 1, 0.5]), [1.0, 0.9, 0]
    scene = armed_scene(arm).with_obstacle("ball", jw.Sphere(0.05), jw.make_pose([0.5, -0.5, 0]))
    prefer = jw.Preference(clearance=1)
    result = jw.solve_ik(arm, "tool", target, [0, 1, 1], match="position", scene=scene, prefer=prefer)
    highest = self_motion(target)[:, 0].max()
    assert result.success and result.q[0] == pytest.approx(highest, abs=1e-3)


@given(st.integers(0, 2**32 - 1), st.integers(1, 9))
def test_any_chain_reaches_its_own_poses(seed, joints):
    arm = arms.random_arm(np.random.default_rng(seed), joints)
    targets = pose_of(arm, draw(arm, 5, seed))
    assert_reached(arm, jw.solve_ik(arm, "tool", targets), targets)


@pytest.mark.parametrize("solve", [jw.solve_ik, jw.solve_ik_all])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"frame": "tol"}, "'tool'"),
        ({"target": np.eye(3)}, "shape"),
        ({"target": np.diag([1, 1, 2, 1])}, "orthonormal"),
        ({"target": np.diag([1, 1, -1, 1])}, "right-handed"),
        ({"target": jw.make_pose([1, 2, 3]).T}, "transposed"),
        ({"target": np.full((4, 4), np.nan)}, "target holds NaN"),
        ({"target": [np.eye(4), 2 * np.eye(4)]}, r"target\[1\] is no pose"),
        ({"start": np.zeros(5)}, "start"),
        ({"start": np.full(6, np.nan)}, "NaN"),
        ({"start": np.zeros((3, 6)), "target": [np.eye(4)] * 2}, "batch"),
        ({"match": "postion"}, "'position'"),
        ({"match": "axis", "axis": [0, 0, 0]}, "no direction"),
        ({"margin": 0.1}, "no scene"),
        ({"prefer": "near"}, "Preference"),
    ],
)
def test_bad_input(solve, change, words):
    with pytest.raises(jw.JointwiseError, match=words):
        solve(SIX, **{"frame": "tool", "target": np.eye(4)} | change)


def test_quaternions_have_a_stated_order_and_no_sign():
    turned = jw.se3_exp([0, 0, 0, 0, 0, 1])
    for pose in (
        jw.make_pose([0, 0, 0], [0, 0, -np.sin(0.5), -np.cos(0.5)]),
        jw.make_pose([0, 0, 0], [np.cos(0.5), 0, 0, np.sin(0.5)], "wxyz"),
    ):
        assert_allclose(pose, turned, atol=1e-15)
    assert_allclose(jw.split_pose(turned)[1], [0, 0, np.sin(0.5), np.cos(0.5)])
    with pytest.raises(jw.InputError, match="zero"):
        jw.make_pose([0, 0, 0], [0, 0, 0, 0])


def test_an_empty_batch_has_no_reasons():
    assert jw.solve_ik(SIX, "tool", np.empty((0, 4, 4))).reason.shape == (0,)
    assert jw.solve_ik(SIX, ["link3", "tool"], np.empty((0, 2, 4, 4))).reason.shape == (0,)


def test_a_reason_speaks_only_of_what_is_wrong():
    arm = jw.planar_chain([1.0, 1.0], lower=-1, upper=1)
    assert "is 0.5 m from the target" in jw.solve_ik(arm, "tool", [2.5, 0, 0], match="position").reason
    tilted = pose_of(arm, [0.2, 0.5]) @ jw.se3_exp([0, 0, 0, 0.3, 0, 0])
    far, beyond_limits = jw.make_pose([2.5, 0, 0]), pose_of(arm, [0.2, 1.5])
    result = jw.solve_ik(arm, "tool", [tilted, far, beyond_limits])
    assert list(result.status) == ["unreachable", "unreachable", "joint_limits"]
    assert ["freedoms" in reason for reason in result.reason] == [True, False, False]
    assert "No joint" in jw.solve_ik(arm, "base", far).reason


@pytest.mark.parametrize(
    "settings", [{"damping": 1.0}, {"step_length": 0.01}, {"position_tolerance": 1e-30, "restarts": 20}]
)
def test_a_weak_solver_blames_neither_the_reach_nor_the_limits(settings):
    result = jw.solve_ik(SEVEN, "tool", pose_of(SEVEN, draw(SEVEN, 20)), solver=jw.IKSolver(**settings))
    assert not result.success.all()
    assert set(result.status) <= {"solved", "stalled", "iteration_limit"}


def test_short_steps_keep_to_the_start():
    q = draw(SEVEN, 10) / 2
    result = jw.solve_ik(
        SEVEN, "tool", pose_of(SEVEN, q), q + 0.05, solver=jw.IKSolver(step_length=0.02, max_iterations=2000)
    )
    assert_reached(SEVEN, result, pose_of(SEVEN, q))
    assert not result.restarts.any()


def test_without_limits_each_angle_is_within_half_a_turn_of_the_start():
    result = jw.solve_ik(SIX, "tool", pose_of(SIX, draw(SIX, 100)), solver=jw.IKSolver(limits=False))
    assert result.success.all() and np.abs(result.q - SIX.default_q).max() <= np.pi


@pytest.mark.parametrize("model", [SIX, SEVEN])
def test_what_the_user_s_cost_rules_out_is_no_solution(model):
    start = np.full(model.nq, 0.6)
    target, flipped = pose_of(model, start), jw.Preference(cost=lambda q: 0.0 if q[-2] < 0 else np.inf)
    result = jw.solve_ik(model, "tool", target, start, prefer=flipped)
    assert_reached(model, result, target)
    assert result.q[-2] < 0
    result = jw.solve_ik(model, "tool", target, start, prefer=jw.Preference(cost=lambda q: np.inf))
    assert not result.success and result.status == "rejected"


@pytest.mark.parametrize("distance", [40, 5000])
def test_a_mobile_base_reaches_a_far_target(distance):
    table = [[0, np.pi / 2, 0, 0], [0, np.pi / 2, 0, np.pi / 2], [0.4, 0, 0, 0], [0.3, 1.0, 0.1, 0], [0.2, 0, 0, 0]]
    model = jw.dh_chain(table, joints="PPRRR")
    targets = pose_of(model, draw(model, 20) * [distance, distance, 1, 1, 1])
    assert_reached(model, jw.solve_ik(model, "tool", targets), targets)
    assert jw.solve_ik_all(model, "tool", targets).count.all()
