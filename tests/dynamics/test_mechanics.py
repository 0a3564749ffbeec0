"""Closed forms and finite differences: these need no other engine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic_models import ANATOMY, ROBOT, Link, load, osim, random_state, tag, urdf, urdf_joint

import jointwise as jw


@pytest.fixture(scope="module", params=[(ANATOMY, False), (ROBOT, True)], ids=["anatomy", "floating_robot"])
def model(request, tmp_path_factory):
    return load(tmp_path_factory.mktemp("model"), *request.param)


def slope(function, h=1e-4):
    """At zero, to fourth order: good to about 1e-9 here."""
    return (8 * (function(h) - function(-h)) - function(2 * h) + function(-2 * h)) / (12 * h)


def along(model, q, v, function):
    return slope(lambda t: function(jw.integrate(model, q, t * v)))


@pytest.mark.parametrize("n_frames", [1, 7, 64])
def test_pendulum_matches_lagrange(tmp_path, n_frames):
    bob = (
        '<inertial><origin xyz="0 0 -0.41"/><mass value="2.3"/><inertia ixx="0.057" iyy="0.06" izz="0.01"/></inertial>'
    )
    model = load(
        tmp_path, urdf("a", f'<link name="b">{bob}</link>', urdf_joint("j", "continuous", "a", "b", origin=""))
    )
    q, v, a = np.random.default_rng(0).uniform(-3, 3, (3, n_frames, 1))
    torque = (0.057 + 2.3 * 0.41**2) * a + 2.3 * 9.81 * 0.41 * np.sin(q)
    assert_allclose(jw.inverse_dynamics(model, q, v, a), torque, rtol=0, atol=1e-13)
    assert_allclose(jw.forward_dynamics(model, q, v, torque), a, rtol=0, atol=1e-13)


def test_jacobians_are_derivatives_of_poses(model):
    q, v, _ = random_state(model)
    for frame in model.body_names:
        pose = jw.forward_kinematics(model, q, frame)
        rate = along(model, q, v, lambda x, frame=frame: jw.forward_kinematics(model, x, frame))
        body, spatial = np.linalg.solve(pose, rate), rate @ np.linalg.inv(pose)
        for reference, linear, angular in (
            ("body", body, body),
            ("spatial", spatial, spatial),
            ("world_aligned", rate, spatial),
        ):
            twist = np.r_[linear[:3, 3], angular[(2, 0, 1), (1, 2, 0)]]
            assert_allclose(jw.jacobian(model, q, frame, reference) @ v, twist, rtol=0, atol=1e-8)
            change = along(model, q, v, lambda x, f=frame, r=reference: jw.jacobian(model, x, f, r))
            assert_allclose(jw.jacobian_derivative(model, q, v, frame, reference), change, rtol=0, atol=1e-7)


def test_power_is_the_rate_of_energy(model):
    q, v, a = random_state(model)

    def energy(t):
        x, speed = jw.integrate(model, q, t * v), v + t * a
        height = -model.gravity @ jw.center_of_mass(model, x)
        return speed @ jw.mass_matrix(model, x) @ speed / 2 + model.total_mass * height

    assert_allclose(jw.inverse_dynamics(model, q, v, a) @ v, slope(energy), rtol=1e-9)


def test_velocity_term_obeys_lagrange_through_splines_and_couplers(tmp_path):
    model = load(tmp_path, ANATOMY)
    q, v, a = random_state(model)
    dM = np.array([along(model, q, step, lambda x: jw.mass_matrix(model, x)) for step in np.eye(model.nv)])
    expected = v @ (dM @ v) - dM @ v @ v / 2
    assert_allclose(jw.inverse_dynamics_terms(model, q, v, a).velocity, expected, rtol=0, atol=1e-7)


def loads_on(model):
    force, torque, point = np.random.default_rng(2).normal(size=(3, 3))
    last, middle = model.body_names[-1], model.body_names[2]
    return [jw.Load(last, force, torque, point), jw.Load(middle, torque, point, force, "body"), jw.Load(last, point)]


def test_derivatives_of_inverse_dynamics(model):
    (q, v, a), loads, steps = random_state(model), loads_on(model), np.eye(model.nv)
    exact = jw.inverse_dynamics_derivatives(model, q, v, a, loads)
    for ours, moved in (
        (exact.dq, lambda t: (jw.integrate(model, q, t * steps), v, a)),
        (exact.dv, lambda t: (q, v + t * steps, a)),
        (exact.da, lambda t: (q, v, a + t * steps)),
    ):
        expected = slope(lambda t, moved=moved: jw.inverse_dynamics(model, *moved(t), loads))
        assert_allclose(ours, expected.T, rtol=0, atol=1e-7)


def test_forward_dynamics_and_the_regressor_agree_with_inverse_dynamics(model):
    (q, v, a), loads = random_state(model, 5), loads_on(model)
    assert_allclose(jw.forward_dynamics(model, q, v, jw.inverse_dynamics(model, q, v, a, loads), loads), a, atol=1e-10)
    torque = jw.inertial_regressor(model, q, v, a) @ model.inertial_parameters.ravel()
    assert_allclose(torque, jw.inverse_dynamics(model, q, v, a), rtol=0, atol=1e-10)


def test_difference_undoes_integrate(model):
    q, v, _ = random_state(model, 5)
    assert_allclose(jw.difference(model, q, jw.integrate(model, q, v / 2)), v / 2, rtol=0, atol=1e-14)


def test_a_point_constraint_acts_as_a_ball_joint(tmp_path):
    pinned = tag("PointConstraint", "pivot", socket_body_1="/jointset/to_a/near", socket_body_2="/jointset/to_a/far")
    loop = load(tmp_path, osim(Link("a", "ground", "FreeJoint", "p q r x y z"), constraints=[pinned, pinned]))
    ball = load(tmp_path, osim(Link("a", "ground", "BallJoint", "p q r")))
    state, padding = random_state(ball, 3), ((0, 0), (0, 3))
    ours = jw.forward_dynamics(loop, *(np.pad(x, padding) for x in state))
    assert_allclose(ours, np.pad(jw.forward_dynamics(ball, *state), padding), rtol=0, atol=1e-11)
