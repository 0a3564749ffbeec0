"""Tasks that a user defines, in differential IK and pose IK."""

import math
import pickle
import runpy
from dataclasses import dataclass

import numpy as np
import pytest
from differential_cases import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jointwise as jw

BENT = np.array([0.0, 0.6, 0.0, 1.4, 0.0, 1.14, 0.0])


@dataclass
class Reach(jw.Task):
    point: np.ndarray

    def error(self, model, q):
        return jw.forward_kinematics(model, q, "tool")[:3, 3] - self.point


@dataclass
class Angle(jw.Task):
    index: int
    value: float
    weight: float = 1.0
    tolerance: float = 1e-6

    def error(self, model, q):
        return q[self.index] - self.value


@pytest.fixture(scope="module")
def arm():
    return jw.load_model(EXAMPLES / "arm.urdf.xacro")


def run(servo, q, steps, *targets):
    path, v = [q], np.zeros(servo.model.nv)
    for _ in range(steps):
        step = servo.step(path[-1], v, *targets)
        path.append(step.q)
        v = step.v
    return np.array(path), step


def test_the_default_jacobian_is_the_frames_own(arm):
    assert_allclose(Reach(np.zeros(3)).jacobian(arm, BENT), jw.jacobian(arm, BENT, "tool")[:3], atol=1e-9)


def test_a_task_arrives_as_the_built_in_one_does_within_the_limits(arm):
    point, dt = np.array([0.3, 0.3, 0.5]), 0.01
    servo = pickle.loads(pickle.dumps(jw.DifferentialIK(arm, [], dt, 5.0, tasks=Reach(point))))
    path, step = run(servo, BENT, 200)
    assert step.status == "solved" and step.success and step.task_error[0] < 1e-9
    assert np.abs(np.diff(path, 2, axis=0)).max() / dt**2 <= 5.0 + 1e-6
    built_in, _ = run(jw.DifferentialIK(arm, jw.TrackedFrame("tool", 1, 0), dt, 5.0), BENT, 200, jw.make_pose(point))
    assert_allclose(path[-1], built_in[-1], atol=0.1)


def test_an_arm_comes_to_rest_short_of_a_task_that_is_out_of_reach(arm):
    _, step = run(jw.DifferentialIK(arm, [], 0.01, 5.0, tasks=Reach(np.array([2.0, 0, 0.5]))), BENT, 800)
    assert step.status == "stuck" and not step.success and step.task_error[0] > 0.5


def test_tasks_that_disagree_meet_at_their_weighted_mean(arm):
    path, _ = run(jw.DifferentialIK(arm, [], 0.01, 5.0, tasks=[Angle(0, 0.2), Angle(0, 0.7, weight=2)]), BENT, 200)
    assert path[-1, 0] == pytest.approx((0.2 + 4 * 0.7) / 5, abs=1e-6)


@given(st.integers(0, 2**16))
def test_pose_ik_finds_the_posture_that_a_task_singles_out(arm, seed):
    truth = BENT + np.random.default_rng(seed).uniform(-0.5, 0.5, 7)
    target = jw.forward_kinematics(arm, truth, "tool")
    found = jw.solve_ik(arm, "tool", target, BENT, tasks=Angle(2, truth[2]))
    assert found.success and found.q[2] == pytest.approx(truth[2], abs=1e-6)
    assert_allclose(jw.forward_kinematics(arm, found.q, "tool"), target, atol=2e-6)
    assert (arm.lower <= found.q).all() and (found.q <= arm.upper).all()


def test_pose_ik_says_when_a_task_cannot_be_met_as_well(arm):
    targets = jw.forward_kinematics(arm, [BENT, BENT], "tool")
    found = jw.solve_ik(arm, "tool", targets, BENT, tasks=Angle(0, 9.0), solver=jw.IKSolver(restarts=2))
    assert list(found.status) == ["task_unmet"] * 2 and not found.success.any() and found.position_error.max() < 1e-6
    assert jw.solve_ik(arm, "tool", targets[0], BENT, tasks=Angle(0, 9.0, tolerance=math.inf)).success


def test_a_task_keeps_a_locked_joint_still(arm):
    locked = arm.with_locked({arm.coordinate_names[2]: 0.0})
    target = jw.forward_kinematics(arm, BENT, "tool")
    found = jw.solve_ik(locked, "tool", target, BENT, match="position", tasks=Angle(2, 0.3))
    assert found.status == "task_unmet" and found.q[2] == 0


@pytest.mark.parametrize(
    ("task", "words"),
    [(Angle(0, math.nan), "error of Angle holds NaN"), (Angle(0, 0, weight=-1), "weight -1"), (len, "no task")],
)
def test_a_bad_task_is_named(arm, task, words):
    with pytest.raises(jw.InputError, match=words):
        jw.DifferentialIK(arm, [], 0.01, tasks=[task]).step(BENT, np.zeros(7))


def test_the_example_keeps_its_target_in_view(arm):
    names = runpy.run_path(str(EXAMPLES / "keep_target_in_view.py"))
    assert names["solution"].success and np.degrees(names["worst"]) < 0.5
    assert_allclose(names["look"].jacobian(arm, BENT), jw.Task.jacobian(names["look"], arm, BENT), atol=1e-8)
