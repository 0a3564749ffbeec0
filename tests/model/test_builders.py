"""Arms from lengths, tables and screws, against products of matrix exponentials."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm

import jointwise as jw
from jointwise.model.builders import dh_chain, planar_chain, screw_chain

seeds, kinds = st.integers(0, 2**32 - 1), st.text("RP", min_size=1, max_size=7)
TX, _, TZ, RX, _, RZ = np.eye(6)


def product(*twists):
    matrices = ([[0, -c, b, x], [c, 0, -a, y], [-b, a, 0, z], [0, 0, 0, 0]] for x, y, z, a, b, c in twists)
    return reduce(np.matmul, (expm(np.array(matrix, dtype=float)) for matrix in matrices))


def test_planar_arm_of_the_textbook():
    arm = planar_chain([1, 1, 0.5])
    tip = jw.forward_kinematics(arm, [np.pi / 4, np.pi / 4, -np.pi / 2], "tool")
    assert_allclose(tip, product([0.5 + 0.5**0.5, 1 + 0.5**0.5, 0, 0, 0, 0]), atol=1e-15)
    assert arm.coordinate_names == ("joint1", "joint2", "joint3")
    assert np.isinf([arm.lower, arm.upper]).all()
    jacobian = jw.jacobian(planar_chain([1, 1]), [0.3, 0.8], "tool")
    assert_allclose(jacobian[:2], [[-1.187, -0.891], [1.409, 0.454]], atol=5e-4)


@given(seeds, kinds)
def test_planar_chain(seed, joints):
    rng = np.random.default_rng(seed)
    (lengths, offsets, q), (base, tool) = rng.normal(size=(3, len(joints))), rng.normal(size=(2, 6))
    arm = planar_chain(lengths, joints=joints, offsets=offsets, base=product(base), tool=product(tool))
    rows = zip(joints, q + offsets, lengths, strict=True)
    steps = [step for kind, s, length in rows for step in (s * (RZ if kind == "R" else TX), length * TX)]
    assert_allclose(jw.forward_kinematics(arm, q, "tool"), product(base, *steps, tool), atol=1e-12)


@given(seeds, kinds, st.sampled_from(["standard", "modified"]))
def test_dh_chain(seed, joints, convention):
    rng = np.random.default_rng(seed)
    table, q, (base, tool) = rng.uniform(-3, 3, (len(joints), 4)), rng.normal(size=len(joints)), rng.normal(size=(2, 6))
    arm = dh_chain(table, convention, joints=joints, base=product(base), tool=product(tool))
    steps = [base]
    for number, ((a, alpha, d, theta), kind, s) in enumerate(zip(table, joints, q, strict=True), start=1):
        on_z, on_x = [(theta + s * (kind == "R")) * RZ, (d + s * (kind == "P")) * TZ], [a * TX, alpha * RX]
        steps += on_z + on_x if convention == "standard" else on_x + on_z
        assert_allclose(jw.forward_kinematics(arm, q, f"link{number}"), product(*steps), atol=1e-11)
    assert_allclose(jw.forward_kinematics(arm, q, "tool"), product(*steps, tool), atol=1e-11)


@given(seeds, st.text("RPH", min_size=1, max_size=7), st.sampled_from(["space", "body"]))
def test_screw_chain(seed, joints, form):
    rng = np.random.default_rng(seed)
    (offsets, q), (base, home, tool) = rng.normal(size=(2, len(joints))), rng.normal(size=(3, 6))
    screws = []
    for kind in joints:
        axis, point = rng.normal(size=(2, 3))
        axis /= np.linalg.norm(axis)
        screws.append([*axis, 0, 0, 0] if kind == "P" else [*np.cross(point, axis) + 0.2 * (kind == "H") * axis, *axis])
    arm = screw_chain(screws, product(home), form, offsets=offsets, base=product(base), tool=product(tool))
    steps = (q + offsets)[:, None] * screws
    expected = product(base, *steps, home, tool) if form == "space" else product(base, home, *steps, tool)
    assert_allclose(jw.forward_kinematics(arm, q, "tool"), expected, atol=1e-11)


def test_limits_and_a_pose_typed_to_four_digits():
    base = product([1, 2, 3, 0.3, 0.4, 0.5])
    arm = planar_chain([1, 2], lower=[0.5, -1], upper=2, base=base.round(4))
    assert_allclose([arm.lower, arm.upper, arm.default_q], [[0.5, -1], [2, 2], [0.5, 0]])
    pose = jw.forward_kinematics(arm, arm.default_q, "base")
    assert_allclose(pose, base, atol=1e-4)
    assert_allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-14)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: planar_chain([]), r"lengths has shape \(0,\)"),
        (lambda: planar_chain([1, np.nan]), "lengths holds NaN"),
        (lambda: planar_chain([1, 1, 1], joints="RXR"), "3 letters"),
        (lambda: planar_chain([1, 1], lower=[0, 0, 0]), "one number or 2"),
        (lambda: planar_chain([1], lower=1, upper=0), "empty range"),
        (lambda: planar_chain([1], tool=2 * np.eye(4)), "tool is not rigid"),
        (lambda: dh_chain([[1, 90, 0, 0]]), "radians"),
        (lambda: dh_chain([[1, 0, 0]]), r"\(n, 4\)"),
        (lambda: dh_chain([[1, 0, 0, 0]], "modifed"), "Did you mean 'modified'"),
        (lambda: screw_chain([[0, 0, 1, 0, -0.4, 0]], np.eye(4)), "linear part first"),
        (lambda: screw_chain(np.zeros((1, 6)), np.eye(4)), "length 0"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(jw.InputError, match=message):
        build()
