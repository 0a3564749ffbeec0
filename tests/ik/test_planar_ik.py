"""The planar arm's textbook figures, singularities and Paden and Kahan's subproblems, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import jointwise as jw

ARM = jw.planar_chain([1, 1])
seeds = st.integers(0, 2**32 - 1)


def branches(x, y, start=None):
    return jw.solve_ik_all(ARM, "tool", [x, y, 0], start, match="position")


def test_both_elbows_and_the_nearer_first():
    found = branches(1, 1, start=[0.2, 1.2])
    assert (found.count, found.complete, found.family) == (2, True, "planar")
    assert_allclose(found.q, [[0, np.pi / 2], [np.pi / 2, -np.pi / 2]], rtol=0, atol=1e-14)
    assert_allclose(branches(1, 1, start=[1.5, -1.2]).q, found.q[::-1], rtol=0, atol=1e-14)


def test_no_branch_beyond_reach_and_the_nearest_pose():
    found = branches(2.5, 0)
    assert (found.q.shape, found.count, found.complete) == ((0, 2), 0, True)
    result = jw.solve_ik(ARM, "tool", [2.5, 0, 0], [0.4, 0.7], match="position")
    assert (result.success, result.status) == (False, "unreachable")
    assert result.position_error == pytest.approx(0.5, abs=1e-9)


def test_the_folded_arm_is_singular_and_one_of_a_continuum():
    found = branches(0, 0, start=[0.4, 1])
    assert_allclose(abs(found.q), [[0.4, np.pi]], atol=1e-9)
    assert found.singular.all() and not found.complete


def test_jacobian_and_undamped_iteration():
    assert_allclose(jw.jacobian(ARM, [0.3, 0.8], "tool")[:2], [[-1.187, -0.891], [1.409, 0.454]], atol=5e-4)
    plain = jw.IKSolver(damping=0, restarts=0)
    result = jw.solve_ik(ARM, "tool", [1.2, 0.8, 0], [0.3, 0.8], match="position", solver=plain, history=True)
    assert_allclose(result.q, [-0.177, 1.531], atol=5e-4)
    q = np.array([0.3, 0.8])
    for row in result.history.q:
        assert_allclose(row, q, atol=1e-12)
        x, y = np.cos([q[0], q.sum()]), np.sin([q[0], q.sum()])
        q = q + np.linalg.solve([[-y.sum(), -y[1]], [x.sum(), x[1]]], [1.2 - x.sum(), 0.8 - y.sum()])
    assert len(result.history.q) == result.iterations + 1


@pytest.mark.parametrize(("elbow", "largest"), [(1, 0.150), (0.1, 0.686), (0.01, 6.006)])
def test_steps_grow_towards_the_singularity(elbow, largest):
    step = jw.pseudoinverse(jw.jacobian(ARM, [0.3, elbow], "tool")[:2]) @ [0, 0.1]
    assert abs(step).max() == pytest.approx(largest, abs=5e-4)


def test_damping_bounds_the_gain():
    assert jw.pseudoinverse([[0.01]]) == pytest.approx(100)
    assert jw.pseudoinverse([[0.01]], damping=0.1) == pytest.approx(0.99, abs=5e-4)


def test_three_links():
    arm, q = jw.planar_chain([1, 1, 0.5]), np.array([1, 1, -2]) * np.pi / 4
    pose = jw.forward_kinematics(arm, q, "tool")
    assert_allclose(pose[:2, 3], [1.207, 1.707], atol=5e-4)
    found = jw.solve_ik_all(arm, "tool", pose, q)
    assert_allclose(found.q, [q, np.array([2, -1, -1]) * np.pi / 4], atol=1e-12)
    assert found.complete


def test_singular_values_and_the_lost_direction():
    bent = jw.singularity(ARM, [0.3, 0.8], "tool", match="position")
    assert bent.manipulability == pytest.approx(np.sin(0.8)) and not bent.singular
    assert bent.condition_number == pytest.approx(np.linalg.cond(jw.jacobian(ARM, [0.3, 0.8], "tool")[:2]))
    straight = jw.singularity(ARM, [0.3, 0], "tool", match="position")
    assert straight.singular
    assert_allclose(abs(straight.lost_directions), [[np.cos(0.3), np.sin(0.3), 0]], atol=1e-12)


def test_a_wrench_and_its_torques():
    q = [0, np.pi / 2]  # The tool is at (1, 1), and the elbow at (1, 0).
    assert_allclose(jw.wrench_to_torques(ARM, q, "tool", [2, 3, 0, 0, 0, 5]), [3 - 2 + 5, -2 + 5], atol=1e-12)
    arm, wrench = jw.planar_chain([1, 1, 0.5]), [2, 3, 0, 0, 0, 5]
    back = jw.torques_to_wrench(arm, [0.1, 1, 1], "tool", jw.wrench_to_torques(arm, [0.1, 1, 1], "tool", wrench))
    assert_allclose(back, [2, 3, np.nan, np.nan, np.nan, 5], atol=1e-12)


@given(seeds)
def test_the_projector_keeps_only_what_does_not_move_the_tool(seed):
    matrix = np.random.default_rng(seed).normal(size=(3, 5))
    projector = jw.null_space_projector(matrix)
    assert_allclose(matrix @ projector, 0, atol=1e-12)
    assert np.trace(projector) == pytest.approx(2)


@given(seeds)
def test_subproblems_recover_the_angles_that_made_them(seed):
    random = np.random.default_rng(seed)
    (first, second, p, other, through), angles = random.normal(size=(5, 3)), random.uniform(-3, 3, 2)

    def turned(axis, angle, point):
        return through + Rotation.from_rotvec(axis / np.linalg.norm(axis) * angle).apply(point - through)

    once = turned(second, angles[1], p)
    assert jw.paden_kahan_1(second, p, once, through=through) == pytest.approx(angles[1], abs=1e-9)
    pairs = jw.paden_kahan_2(first, second, p, turned(first, angles[0], once), through=through)
    assert abs(pairs - angles).max(axis=1).min() < 1e-7
    both = jw.paden_kahan_3(second, p, other, np.linalg.norm(once - other), through=through)
    assert abs(both - angles[1]).min() < 1e-7


def test_a_subproblem_without_a_solution_gives_nan_or_the_nearest():
    assert np.isnan(jw.paden_kahan_1([0, 0, 1], [1, 0, 0], [0, 2, 0]))
    assert jw.paden_kahan_1([0, 0, 1], [1, 0, 0], [0, 2, 0], nearest=True) == pytest.approx(np.pi / 2)
    assert np.isnan(jw.paden_kahan_3([0, 0, 1], [1, 0, 0], [2, 0, 0], 5)).all()


def test_a_subproblem_makes_no_angle_of_nan():
    x, z, unknown = [1, 0, 0], [0, 0, 1], [0, np.nan, 0]
    assert np.isnan(jw.paden_kahan_1(z, x, unknown, nearest=True))
    assert np.isnan(jw.paden_kahan_2(z, x, [0, 1, 0], unknown, nearest=True)).all()
    assert np.isnan(jw.paden_kahan_3(z, x, unknown, 1, nearest=True)).all()


def test_a_word_in_place_of_a_number_is_refused():
    with pytest.raises(jw.InputError, match="damping"):
        jw.pseudoinverse(np.eye(2), "adaptive")
    with pytest.raises(jw.InputError, match="tolerance"):
        jw.singularity(jw.planar_chain([1.0]), [0], "tool", tolerance="fine")
