"""Every solution for a target. The truth is the configuration that made it, or a peer's list."""

import arms
import numpy as np
import pytest
from arms import apart, draw, mid_range, pose_errors, recovered
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares

import jointwise as jw

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
SIX, SEVEN = arms.six_axes(), arms.seven_axes()
Q = np.array([0.4, 0.7, 0.3, 1.0, 0.8, -0.5])
TARGET = jw.forward_kinematics(SIX, Q, "tool")
FAMILIES = dict.fromkeys(["ur5", "ur5e"], "three_parallel") | dict.fromkeys(["irb120", "m10ia", "tx40"], "spherical")


@pytest.fixture
def arm(shared, example_robots):
    return lambda name: arms.load_arm(name, shared / "robots", example_robots)


def listed(model, tip, q, **options):
    """The branches of the poses of q, each of which is checked."""
    targets = jw.forward_kinematics(model, q, tip)
    found = jw.solve_ik_all(model, tip, targets, mid_range(model), **options)
    present = np.arange(found.q.shape[1]) < found.count[:, None]
    assert np.isnan(found.q[~present]).all()
    rows = found.q[present]
    errors = pose_errors(jw.forward_kinematics(model, rows, tip), targets[np.nonzero(present)[0]])
    assert np.max(errors) <= 1e-6 and ((model.lower <= rows) & (rows <= model.upper)).all()
    return found


def square_poses(model, count):
    """Configurations with most joints at a multiple of a right angle, where axes line up."""
    random, q = np.random.default_rng(0), draw(model, count)
    square = random.integers(-1, 3, q.shape) * np.pi / 2
    return np.where((random.random(q.shape) < 0.6) & (model.lower < square) & (square < model.upper), square, q)


@pytest.mark.parametrize("name", arms.SIX_AXES)
def test_the_configuration_that_made_the_pose_is_listed(name, arm, pin):
    model, tip, path = arm(name)
    q = draw(model, 1000)
    found = listed(model, tip, q)
    assert recovered(found, q).mean() >= 0.999
    assert found.family == FAMILIES.get(name, "numerical" if name == "irb5400" else "general_6r")
    assert found.complete.mean() > 0.99 if name != "irb5400" else not found.complete.any()
    reached = arms.pinocchio_poses(pin, model, tip, path, np.vstack([q[:1], found.q[0, : found.count[0]]]))
    assert np.max(pose_errors(reached[1:], reached[0])) <= 1e-6


@pytest.mark.parametrize("name", arms.SIX_AXES[:-1])
def test_special_poses_give_finite_answers_and_lose_no_regular_one(name, arm):
    model, tip, _ = arm(name)
    q = square_poses(model, 200)
    found, singular = listed(model, tip, q), jw.singularity(model, q, tip, tolerance=1e-4).singular
    assert singular.any() and (found.count > 0).all()
    assert recovered(found, q)[~singular].all()


@pytest.mark.parametrize(
    ("lengths", "quarters", "offsets"),
    [
        ([0, 0.3, 0.2, 0.25, 0.1, 0.1], [1, 0, 0, 1, 0, 1], [0, 0, 0.2, 0.15, 0, 0.1]),
        ([0, 0, 0, 0, 0.3, 0], [1, 1, -1, 1, 0, 1], [0, 0.2, 0, 0.4, 0, 0]),
        ([0.25, 0.5, 0.5, 0, 0.5, 0.25], [1, -1, 1, -1, 1, 0.5], [0, 0.5, 0.25, 0.5, 0.5, 0]),
        ([0, 0.7, 0, 0, 0, 0], [1, 0, 1, -1, 1, 0], [0.25, 0, 0, 0.55, 0.15, 0.15]),
    ],
    ids=["three_parallel", "spherical", "axes_that_line_up", "offset_wrist"],
)
def test_a_list_that_is_called_complete_lacks_no_singular_solution(lengths, quarters, offsets):
    model = jw.dh_chain(np.column_stack([lengths, np.multiply(quarters, np.pi / 2), offsets, np.zeros(6)]))
    q = square_poses(model, 1000)
    found = listed(model, "tool", q)
    assert found.count.all() and found.complete.mean() > 0.4
    assert recovered(found, q, 5e-3)[found.complete].all()


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1))
def test_any_six_hinges(seed):
    model = arms.random_arm(np.random.default_rng(seed))
    q = draw(model, 30, seed)
    found = listed(model, "tool", q)
    assert found.family == "general_6r" and recovered(found, q).all()
    assert (found.count[found.complete] % 2 == 0).all()


def test_a_general_optimiser_finds_the_same_set():
    model = arms.random_arm(np.random.default_rng(3))
    target = jw.forward_kinematics(model, draw(model, 1)[0], "tool")
    fits = [
        least_squares(
            lambda q: (jw.forward_kinematics(model, q, "tool") - target)[:3].ravel(), start, method="lm", xtol=1e-14
        )
        for start in draw(model, 150, seed=1)
    ]
    theirs, found = np.array([fit.x for fit in fits if fit.cost < 1e-20]), jw.solve_ik_all(model, "tool", target)
    matches = apart(found.q[:, None], theirs) < 1e-6
    assert found.complete and (matches.sum(axis=0) == 1).all() and matches.any(axis=1).all()


@pytest.mark.parametrize("error", [1e-5, 1e-3])
@pytest.mark.parametrize("name", ["ur5", "irb120", "tx40"])
def test_a_calibrated_arm_is_solved_as_ideal_and_refined(name, error, arm):
    model = arms.calibrated(*arm(name)[:2], error, seed=0)
    q = draw(model, 500)
    found = listed(model, "tool", q)
    assert found.family == FAMILIES[name] and recovered(found, q, 1e-5).all()
    pairs = apart(found.q[:, :, None], found.q[:, None]) + np.eye(found.q.shape[1])
    assert pairs.min() > 1e-5


def test_branches_outside_the_limits_are_kept_with_the_reason():
    found = jw.solve_ik_all(SIX, "tool", TARGET)
    free = jw.solve_ik_all(SIX.with_limits(lower=-np.inf, upper=np.inf), "tool", TARGET)
    assert found.rejected.count > 0 and found.count + found.rejected.count == free.count
    assert all("outside its limits" in reason for reason in found.rejected.reasons)


def test_whole_turns_within_the_limits():
    start = Q + np.eye(6)[5] * 5
    found = jw.solve_ik_all(SIX, "tool", TARGET, start)
    assert_allclose(found.q[apart(found.q, Q) < 1e-9], [Q + np.eye(6)[5] * 2 * np.pi])
    every = jw.solve_ik_all(SIX, "tool", TARGET, start, all_turns=True)
    expected = [row + np.eye(6)[5] * 2 * np.pi * turn for row in found.q for turn in (-1, 0, 1)]
    expected = sorted((row for row in expected if abs(row[5]) <= 6), key=lambda row: np.linalg.norm(row - start))
    assert_allclose(every.q, expected, atol=1e-12)


def test_a_batch_equals_its_single_calls():
    targets = jw.forward_kinematics(SIX, draw(SIX, 6), "tool").reshape(2, 3, 4, 4)
    targets[0, 1, 0, 3] = 9
    found = jw.solve_ik_all(SIX, "tool", targets)
    assert found.count[0, 1] == 0 and found.complete.all()
    for index in np.ndindex(2, 3):
        assert_array_equal(found.q[index][: found.count[index]], jw.solve_ik_all(SIX, "tool", targets[index]).q)
    assert jw.solve_ik_all(SIX, "tool", np.empty((0, 4, 4))).q.shape == (0, 0, 6)


def test_the_swivel_turns_the_elbow_about_the_line_from_shoulder_to_wrist():
    free = SEVEN.with_limits(lower=-np.inf, upper=np.inf)
    target = jw.forward_kinematics(free, [0.3, 0.6, 0.4, 1.1, 0.2, -0.7, 0.5], "tool")
    found = jw.solve_ik_all(free, "tool", target, redundancy=0.7)
    assert (found.family, found.count, found.complete) == ("swivel", 8, False)
    assert_allclose(found.redundancy, 0.7, atol=1e-9)
    shoulder, elbow, wrist = (jw.forward_kinematics(free, found.q, f"link{n}")[:, :3, 3] for n in (2, 4, 6))
    reach = (wrist - shoulder)[0] / np.linalg.norm((wrist - shoulder)[0])
    up, side = np.cross(reach, [0, 0, 1]), np.cross(reach, elbow - shoulder)
    assert_allclose(np.arctan2(np.cross(up, side) @ reach, side @ up), 0.7, atol=1e-9)


@pytest.mark.parametrize(("name", "family"), [("iiwa", "swivel"), ("panda", "held_joint"), ("gen3", "held_joint")])
def test_seven_hinges(name, family, arm):
    model, tip, _ = arm(name)
    q = draw(model, 60)
    q[:, 7:] = mid_range(model)[7:]
    found = listed(model, tip, q)
    assert found.family == family and (found.count > 0).all() and not found.complete.any()
    last = model.coordinate_names[6]
    for row in q[:10]:
        assert recovered(listed(model, tip, row[None], redundancy=row[6], redundancy_parameter=last), row[None], 1e-5)


def test_ranking_keeps_each_cost():
    loaded = SIX.with_payload("tool", 2).with_limits(effort=[50, 50, 50, 50, 50, 50])
    prefer = jw.Preference(distance=0.5, limit_margin=2, manipulability=3, torque_margin=4, cost=lambda q: q[3])
    found = jw.solve_ik_all(loaded, "tool", TARGET, Q, prefer=prefer)
    q, matrix = found.q, jw.jacobian(SIX, found.q, "tool")
    expected = {
        "distance": np.linalg.norm(q - Q, axis=1),
        "limit_margin": np.linalg.norm(q / SIX.upper, 8, axis=1),
        "manipulability": -abs(np.linalg.det(matrix)),
        "torque_margin": abs(matrix[:, 2] * 2 * loaded.gravity[2]).max(axis=1) / 50,
        "user": q[:, 3],
    }
    for name, values in expected.items():
        assert_allclose(found.costs[name], values, atol=1e-12, err_msg=name)
    assert_allclose(found.costs["total"], np.array([0.5, 2, 3, 4, 1]) @ list(expected.values()))
    assert found.count > 1 and (np.diff(found.costs["total"]) >= 0).all()


def test_a_user_s_cost_or_a_weak_joint_rejects_a_branch():
    every = jw.solve_ik_all(SIX, "tool", TARGET)
    found = jw.solve_ik_all(SIX, "tool", TARGET, prefer=jw.Preference(cost=lambda q: np.inf if q[4] < 0 else 0))
    assert found.count == (every.q[:, 4] > 0).sum() and "rules it out" in found.rejected.reasons[0]
    weak = SIX.with_payload("tool", 50).with_limits(effort=10)
    found = jw.solve_ik_all(weak, "tool", TARGET, prefer=jw.Preference(torque_margin=1))
    assert found.count == 0 and "effort limit" in found.rejected.reasons[0]
    with pytest.raises(jw.ModelError, match="not known"):
        jw.solve_ik_all(SIX, "tool", TARGET, prefer=jw.Preference(torque_margin=1))


def with_value(model, name, value):
    """The model with a joint locked, and configurations that have it there."""
    q = draw(model, 300)
    q[:, model.coordinate_names.index(name)] = value
    return model.with_locked({name: value}), q


@pytest.mark.parametrize("joint", ["joint3", "joint4"])
def test_offsets_in_a_nearly_ideal_arm_cost_no_branch(joint):
    """Baxter's table: the wrist misses a point by 1 cm, and shoulder and elbow have offsets of 7 cm."""
    twists = np.array([-1, 1, -1, 1, -1, 1, 0]) * np.pi / 2
    table = [[0.069, 0, 0.069, 0, 0.01, 0, 0], twists, [0.27, 0, 0.364, 0, 0.374, 0, 0.37], np.zeros(7)]
    model, q = with_value(jw.dh_chain(np.transpose(table)), joint, np.pi / 2)
    found = jw.solve_ik_all(model, "tool", jw.forward_kinematics(model, q, "tool"))
    assert found.family == "spherical" and recovered(found, q).all() and found.complete.mean() > 0.95


def test_a_lock_that_lines_two_axes_up_leaves_a_continuum(arm):
    panda, tip, _ = arm("panda")
    model, q = with_value(panda, "panda_joint2", 0.0)
    found = jw.solve_ik_all(model, tip, jw.forward_kinematics(model, q[:30], tip))
    assert found.count.all() and not found.complete.any()


def test_a_scara_s_branches_outside_the_limits_are_kept_with_the_reason():
    table = [[0.4, 0, 0.3, 0], [0.3, np.pi, 0, 0], [0, 0, 0, 0], [0, 0, 0.1, 0]]
    scara = jw.dh_chain(table, joints="RRPR", lower=[-2.5, -2.5, 0, -6], upper=[2.5, 2.5, 0.3, 6])
    found = jw.solve_ik_all(scara, "tool", jw.forward_kinematics(scara, [0.5, 1, 0.4, 1], "tool"))
    assert found.count == 0 and found.rejected.count == 2
    assert all("'joint3' would be 0.4" in reason for reason in found.rejected.reasons)


def test_a_quaternion_and_its_negative_are_one_branch(tmp_path):
    (tmp_path / "box.urdf").write_text('<robot name="box"><link name="box"/></robot>')
    box = jw.load_model(tmp_path / "box.urdf", floating=True)
    found = jw.solve_ik_all(box, "box", jw.se3_exp([1, 2, 3, 2.0, 1.0, -1.0]))
    assert found.count == 1 and found.q[0, 6] > 0


def test_a_joint_that_is_no_redundancy_parameter_gets_the_choices():
    with pytest.raises(jw.InputError, match="one of swivel"):
        jw.solve_ik_all(SEVEN, "tool", np.eye(4), redundancy_parameter="joint4")


@pytest.mark.parametrize("seed", range(4))
def test_a_folded_elbow_loses_no_branch_in_refinement(seed):
    """A Puma's folded elbow brings the wrist beside the shoulder, where micrometres move the joints by much."""
    twists = np.array([1, 0, -1, 1, -1, 0]) * np.pi / 2
    table = np.transpose([[0, 0.43, 0.02, 0, 0, 0], twists, [0.67, 0, 0.15, 0.43, 0, 0.05], np.zeros(6)])
    table[[0, 1, 3], [1, 1, 0]] += np.random.default_rng(seed).normal(0, 1e-5, 3)
    model = jw.dh_chain(table)
    q = draw(model, 500, seed)
    q[:, 2] = np.linspace(1.5, 1.75, len(q))
    found = jw.solve_ik_all(model, "tool", jw.forward_kinematics(model, q, "tool"))
    assert (recovered(found, q, 1e-4) | ~found.complete).all() and found.complete.mean() > 0.8
