"""The integrator, against conservation laws, closed forms and SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.special import ellipk
from synthetic_models import ANATOMY, ROBOT, Link, load, osim, random_state, tag, urdf, urdf_joint

import jointwise as jw
from jointwise.simulation.integration import Applied, Integrator, simulate


def energy(model, run):
    kinetic = 0.5 * np.einsum("ni,nij,nj->n", run.v, jw.mass_matrix(model, run.q), run.v)
    return kinetic - model.total_mass * jw.center_of_mass(model, run.q) @ model.gravity, kinetic.max()


@pytest.fixture
def pendulum(tmp_path):
    """1.3 kg, 0.4 m under a hinge."""
    joint = urdf_joint("hinge", "continuous", "a", "b", '<axis xyz="0 1 0"/>', 'xyz="0 0 0"')
    return load(tmp_path, urdf("a", '<link name="b"/>', joint)).with_payload("b", 1.3, (0, 0, -0.4))


@pytest.fixture
def slide(tmp_path):
    """2 kg on a level rail."""
    joint = urdf_joint("x", "prismatic", "a", "b", '<axis xyz="1 0 0"/>', 'xyz="0 0 0"')
    return load(tmp_path, urdf("a", '<link name="b"/>', joint)).with_payload("b", 2.0)


def test_a_passive_pendulum_conserves_energy(pendulum):
    total, swing = energy(pendulum, simulate(pendulum, np.linspace(0, 5, 101), [2.0], [0.0]))
    assert np.ptp(total) < 1e-5 * swing


@settings(max_examples=5)
@given(st.floats(0.1, 2.5))
def test_a_pendulum_has_the_period_of_the_elliptic_integral(pendulum, amplitude):
    quarter = np.sqrt(0.4 / -pendulum.gravity[2]) * ellipk(np.sin(amplitude / 2) ** 2)
    run = simulate(pendulum, quarter * np.arange(3), [amplitude], [0.0])
    assert_allclose(run.q[:, 0], [amplitude, 0, -amplitude], atol=5e-5)


@pytest.mark.parametrize(("text", "floating"), [(ANATOMY, False), (ROBOT, True)], ids=["couplings", "quaternion"])
def test_the_energy_error_falls_with_the_square_of_the_step(tmp_path, text, floating):
    model = load(tmp_path, text, floating)
    q, v, _ = random_state(model)
    runs = (simulate(model, np.linspace(0, 0.1, 6), q, v / 2, step=step) for step in (1e-3, 2.5e-4))
    (coarse, size), (fine, _) = (energy(model, run) for run in runs)
    assert np.ptp(coarse) < 1e-3 * size
    assert np.ptp(fine) < np.ptp(coarse) / 10


def test_a_closed_loop_swings_as_the_joint_that_it_stands_for(tmp_path):
    pinned = tag("PointConstraint", "pivot", socket_body_1="/jointset/to_a/near", socket_body_2="/jointset/to_a/far")
    loop = load(tmp_path, osim(Link("a", "ground", "FreeJoint", "p q r x y z"), constraints=[pinned]))
    ball = load(tmp_path, osim(Link("a", "ground", "BallJoint", "p q r")))
    expected = simulate(ball, [0, 0.3], [0.1, 0.2, 0.3], [1, 0, -1]).q[-1]
    ours = simulate(loop, [0, 0.3], [0.1, 0.2, 0.3, 1e-6, 0, 0], [1, 0, -1, 0, 0, 0]).q[-1]
    assert_allclose(ours[:3], expected, atol=1e-4)
    assert_allclose(ours[3:], 0, atol=1e-9)  # m: the gap at the start has closed.


def test_forces_are_constant_sampled_or_a_function(slide):
    time = np.linspace(0, 1, 5)
    assert_allclose(simulate(slide, time, [0], [0], [3.0]).q[:, 0], 0.75 * time**2, atol=1e-12)
    assert_allclose(simulate(slide, time, [0], [0], 12 * time[:, None]).q[:, 0], time**3, atol=2e-6)
    pushed = simulate(slide, time, [0], [0], loads=[jw.Load("b", np.outer(time, [12, 0, 5]))])
    assert_allclose(pushed.q[:, 0], time**3, atol=2e-6)
    assert_allclose(simulate(slide, time, [1], [0], lambda t, q, v: -8 * q).q[:, 0], np.cos(2 * time), atol=2e-6)


def test_a_stiff_force_needs_no_short_step(slide):
    """The damper stops the mass in 20 microseconds, and the step is fifty times that."""
    stiffness, damping = np.array([[4e5]]), np.array([[1e5]])

    def applied(q, v):
        return Applied(-stiffness @ q - damping @ v, np.empty(0), 0.0, stiffness, damping)

    q, v, integrator = np.ones(1), np.zeros(1), Integrator(slide, [], [])
    for _ in range(250):
        q, v = integrator.step(q, v, 1e-3, applied(q, v), applied)
    expected = solve_ivp(lambda t, x: [x[1], -2e5 * x[0] - 5e4 * x[1]], (0, 0.25), [1, 0], "Radau", rtol=1e-8).y[0, -1]
    assert_allclose(q, expected, rtol=1e-4)


def test_a_run_that_blows_up_ends_in_nan(slide):
    run = simulate(slide, [0, 0.001, 1], [1], [0], lambda t, q, v: -1e12 * q)
    assert np.isfinite(run.q[1]).all()
    assert np.isnan(run.q[2]).all()


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([1, 0], [0], [0]), {}, "time does not increase"),
        (([0, 1], [0, 0], [0]), {}, "q has shape"),
        (([0, 1], [0], [np.nan]), {}, "v holds NaN"),
        (([0, 1], [0], [0], np.zeros((3, 1))), {}, "for 2 times"),
        (([0, 1], [0], [0], lambda t, q, v: [1, 2]), {}, "tau has shape"),
        (([0, 1], [0], [0]), {"step": 0}, "step is 0"),
        (([0, 1e9], [0], [0]), {}, "more than 10,000,000 steps"),
    ],
)
def test_bad_arguments_are_named(slide, arguments, options, cause):
    with pytest.raises(jw.InputError, match=cause):
        simulate(slide, *arguments, **options)


def test_a_model_without_inertia_is_refused():
    with pytest.raises(jw.ModelError, match="no mass"):
        simulate(jw.planar_chain([1.0]), [0, 1], [0], [0])
