"""Smoothing splines, the choice of cut-off, sensitivity, and the figures of the residuals."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from walkers import codes, message

import jointwise as jw
from jointwise import choose_cutoff, derivative_noise, root_residuals, smoothing_sensitivity, smoothing_spline
from jointwise.people.lab.cutoff import trial_cutoff

TIME = np.arange(-30, 251) / 100


@pytest.fixture(scope="module")
def forces(gait):
    return jw.read_external_loads(gait.files.forces).forces


def test_noise_in_derivatives_is_as_predicted():
    time, noise = np.arange(100_000) / 100, np.random.default_rng(0).normal(0, 0.001, 100_000)
    assert derivative_noise(0.001, 100) == pytest.approx(24.5, abs=0.01)
    assert np.std(np.diff(noise, 2) * 100**2) == pytest.approx(24.5, rel=0.01)
    assert np.std(np.gradient(noise, time)) == pytest.approx(derivative_noise(0.001, 100, derivative=1), rel=0.01)
    smooth = jw.lowpass(time, noise, 6)
    for order, values in enumerate((smooth, *jw.differentiate(time, smooth))):
        assert np.std(values) == pytest.approx(derivative_noise(0.001, 100, derivative=order, cutoff=6), rel=0.02)


def test_the_spline_solves_its_minimum_problem():
    """Against the dense solution in the basis of polynomials and |t - t_i|^5."""
    time, values, weight = np.arange(30) / 50, np.random.default_rng(0).normal(size=30), 50 / (2 * np.pi * 6) ** 6
    kernel, trend = -(np.abs(time[:, None] - time) ** 5) / 240, np.vander(time, 3)
    system = np.block([[kernel + weight * np.eye(30), trend], [trend.T, np.zeros((3, 3))]])
    expected = values - weight * np.linalg.solve(system, np.append(values, np.zeros(3)))[:30]
    assert_allclose(smoothing_spline(time, values, 6), expected, atol=1e-6)


@given(st.integers(10, 300), st.sampled_from([30, 100, 2000]), st.floats(0.5, 12), st.integers(0, 9))
def test_the_spline_keeps_a_parabola_on_any_clock(count, rate, cutoff, seed):
    time = np.cumsum(np.random.default_rng(seed).uniform(0.8, 1.2, count)) / rate
    values = 3 + time - 4.9 * time**2
    assert_allclose(smoothing_spline(time, values, cutoff), values, atol=1e-6)


@pytest.mark.parametrize("rate", [100, 2000])
def test_the_spline_halves_a_sine_at_its_cutoff(rate):
    time = np.arange(3 * rate) / rate
    wave = np.sin(2 * np.pi * 6 * time)
    assert_allclose(smoothing_spline(time, wave, 6)[rate:-rate], wave[rate:-rate] / 2, atol=1e-3)


@pytest.mark.parametrize("sigma", [0.0003, 0.003, 0.03])
def test_cross_validation_comes_near_the_best_cutoff(sigma):
    time = np.arange(600) / 100
    truth = sum(np.sin(2 * np.pi * k * time + k) / k**3 for k in range(1, 9))
    noisy = np.random.default_rng(0).normal(truth, sigma)
    best = min(np.std(smoothing_spline(time, noisy, cutoff) - truth) for cutoff in np.geomspace(2, 30, 25))
    assert np.std(smoothing_spline(time, noisy) - truth) < 1.1 * best


def test_gaps_spikes_and_dropped_frames_leave_the_cutoff_alone(gait):
    trial = gait.walk.markers(TIME, 0.001)
    clean, positions = trial_cutoff(TIME, trial.positions)[0], trial.positions.copy()
    positions[100:110, :3] += 0.08
    positions[200:220, 5:9] = np.nan
    kept = np.delete(np.arange(len(TIME)), np.r_[3:281:9, 30:60])
    assert trial_cutoff(TIME[kept], positions[kept])[0] == pytest.approx(clean, abs=1)
    assert trial_cutoff(TIME[::10], trial.positions[::10])[0] < 5  # Half the frame rate.
    with pytest.raises(jw.InputError, match="no signal moves"):
        choose_cutoff(TIME, np.ones(len(TIME)))


@pytest.mark.parametrize(("rate", "noise"), [(100, 0.001), (250, 0.002), (60, 0.005)])
def test_the_chosen_cutoff_gives_moments_near_the_best(gait, forces, rate, noise):
    trial = gait.walk.markers(np.arange(-0.3 * rate, 2.5 * rate) / rate, noise)
    q, truth = jw.fit_markers(gait.model, trial).q, gait.walk.at(trial.time).tau

    def error(cutoff):
        tau = jw.joint_moments(gait.model, trial.time, q, forces, cutoff=cutoff, assume_no_contact=True).tau
        return np.std((tau - truth)[rate // 5 : -rate // 5, 6:])

    assert error(trial_cutoff(trial.time, trial.positions)[0]) < 1.25 * min(map(error, (4, 5, 6, 7, 8, 10, 12)))


def test_variants_are_the_moments_that_those_choices_give(gait, forces):
    model, q = gait.model, jw.fit_markers(gait.model, gait.walk.markers(TIME, 0.001)).q
    moments = jw.joint_moments(model, TIME, q, forces, cutoff=6)
    found, late = smoothing_sensitivity(model, q, moments, forces), [replace(f, time=f.time + 0.005) for f in forces]
    for key, own, options in (
        ("cutoff_lower", forces, {"cutoff": 4.5}),
        ("cutoff_higher", forces, {"cutoff": 8}),
        ("ends", forces, {"smoothing": "spline"}),
        ("forces_later", late, {}),
    ):
        expected = jw.joint_moments(model, TIME, q, own, **options).tau
        assert_allclose(found.variants[key].tau, expected, atol=1e-6)
        assert_allclose(found.variants[key].change, np.sqrt(np.mean((expected - moments.tau) ** 2, axis=0)), atol=1e-6)
    assert 0 < found.variants["differences"].change[6:].max() < 0.5
    assert not found.findings
    noisy = jw.joint_moments(model, TIME, q, forces, cutoff=20)
    assert "cut-off 26.7 Hz" in message(smoothing_sensitivity(model, q, noisy, forces), "smoothing_sensitive")


def test_residual_figures_of_a_known_push(gait, forces):
    """An extra 100 N along x at the pelvis's mass centre, which the motion does not have."""
    model, truth, pelvis = gait.model, gait.walk.at(TIME), gait.model.structure.description.bodies[0]
    push = np.outer(np.ones(len(TIME)), (100.0, 0, 0))
    extra = jw.ExternalForce("push", "pelvis", TIME, push, 0 * push, 0 * push + pelvis.center, point_frame="pelvis")
    clean, pushed = (
        root_residuals(model, jw.joint_moments(model, TIME, truth.q, own, cutoff=30), rows=slice(30, 250))
        for own in (forces, [*forces, extra])
    )
    assert not clean.findings
    total = np.linalg.norm(sum(load.force for load in truth.loads), axis=1).max()
    height = jw.center_of_mass(model, truth.q)[:, 1].mean() - jw.marker_positions(model, truth.q)[..., 1].min()
    assert (clean.force.mark, clean.moment.mark) == pytest.approx((0.05 * total, 0.01 * total * height), rel=0.01)
    force = pushed.force
    assert (force.rms, force.peak, force.time_over_mark, force.longest_over_mark) == pytest.approx(
        (100, 100, 2.2, 2.2), rel=0.01
    )
    assert_allclose([force.mean, force.impulse], [(-100, 0, 0), (-220, 0, 0)], atol=0.1)
    assert (force.work, force.absolute_work) == pytest.approx((-260, 260), rel=0.01)  # Two strides of 1.3 m.
    assert pushed.moment.rms < 0.1
    assert codes(pushed) == {"large_residual"}
    assert "along x" in message(pushed, "large_residual")
    assert root_residuals(model, jw.joint_moments(model, TIME, truth.q)) is None
