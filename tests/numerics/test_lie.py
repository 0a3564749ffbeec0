import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

import jointwise as jw

ANGLES = [0, 1e-200, 1e-12, 1e-8, 1e-5, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 2, 3, np.pi - 1e-5, np.pi - 1e-10, np.pi]
twists = arrays(float, 6, elements=st.floats(-1.8, 1.8))  # The turn stays below pi.


def twists_turning_by(angle):
    rng = np.random.default_rng(0)
    axes = np.vstack([np.eye(3), -np.eye(3), [[1, 1, 0], [0, -1, 1], [1, 1, 1]], rng.normal(size=(8, 3))])
    return np.hstack([rng.uniform(-1, 1, axes.shape), angle * axes / np.linalg.norm(axes, axis=1, keepdims=True)])


def hat(twist):
    matrix = np.zeros((4, 4))
    matrix[:3, :3], matrix[:3, 3] = np.cross(np.eye(3), twist[3:]), twist[:3]
    return matrix


@pytest.mark.parametrize("angle", ANGLES)
def test_exp_matches_the_matrix_exponential(angle):
    twist = twists_turning_by(angle)
    expected = np.array([expm(hat(row)) for row in twist])
    assert_allclose(jw.se3_exp(twist), expected, rtol=0, atol=1e-14)
    assert_allclose(jw.so3_exp(twist[:, 3:]), expected[:, :3, :3], rtol=0, atol=1e-14)


@pytest.mark.parametrize("angle", ANGLES)
def test_log_is_accurate_up_to_half_a_turn(angle):
    twist = twists_turning_by(angle)
    rotation, pose = Rotation.from_rotvec(twist[:, 3:]).as_matrix(), np.array([expm(hat(row)) for row in twist])
    assert_allclose(jw.so3_exp(jw.so3_log(rotation)), rotation, rtol=0, atol=1e-14)
    assert_allclose(jw.se3_exp(jw.se3_log(pose)), pose, rtol=0, atol=1e-14)
    if angle < np.pi:
        assert_allclose(jw.so3_log(rotation), twist[:, 3:], rtol=0, atol=1e-14 * angle)
        assert_allclose(jw.se3_log(pose), twist, rtol=0, atol=1e-14)
    else:  # Either sense of the axis is right.
        assert_allclose(np.abs(jw.so3_log(rotation)), np.abs(twist[:, 3:]), rtol=0, atol=1e-14)


@pytest.mark.parametrize("angle", [0, 1e-6, 0.5, 3])
def test_conventions_match_pinocchio(pin, angle):
    for twist in twists_turning_by(angle):
        pose = pin.exp6(pin.Motion(twist))
        assert_allclose(jw.se3_exp(twist), pose.homogeneous, rtol=0, atol=1e-12)
        assert_allclose(jw.se3_log(pose.homogeneous), pin.log6(pose).vector, rtol=0, atol=1e-10)
        assert_allclose(jw.se3_adjoint(pose.homogeneous), pose.action, rtol=0, atol=1e-14)


@given(twists, twists)
def test_group_laws(x, y):
    a, b = jw.se3_exp(x), jw.se3_exp(y)
    assert_allclose(a @ jw.se3_exp(-x), np.eye(4), atol=1e-13)
    assert_allclose(jw.se3_log(a), x, atol=1e-13)
    assert_allclose(jw.se3_exp(0.3 * x) @ jw.se3_exp(0.7 * x), a, atol=1e-13)
    assert_allclose(jw.se3_adjoint(a @ b), jw.se3_adjoint(a) @ jw.se3_adjoint(b), atol=1e-13)
    assert_allclose(jw.se3_exp(jw.se3_adjoint(a) @ y) @ a, a @ b, atol=1e-13)
    assert_allclose(jw.so3_exp(jw.so3_adjoint(a[:3, :3]) @ y[3:]) @ a[:3, :3], (a @ b)[:3, :3], atol=1e-13)


@pytest.mark.parametrize(
    ("function", "value", "cause"),
    [
        (jw.so3_exp, [1, 2], "shape"),
        (jw.se3_exp, "twist", "real numbers"),
        (jw.so3_log, 2 * np.eye(3), "not rigid"),
        (jw.so3_log, -np.eye(3), "not rigid"),
        (jw.so3_log, np.full((3, 3), np.inf), "not rigid"),
        (jw.se3_log, np.eye(3), "shape"),
        (jw.se3_adjoint, jw.se3_exp([1, 2, 3, 0, 0, 1]).T, "transposed"),
    ],
)
def test_what_is_no_group_element_is_refused(function, value, cause):
    with pytest.raises(jw.InputError, match=cause):
        function(value)


def test_nan_stays_in_its_sample():
    twist = twists_turning_by(1.0)
    twist[2, 4] = np.nan
    assert np.flatnonzero(np.isnan(jw.se3_log(jw.se3_exp(twist))).any(axis=1)).tolist() == [2]
