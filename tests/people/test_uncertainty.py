"""Covariances and bands, against closed forms and against how often they cover a synthetic truth."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references.bones import knees, skins_from_the_others, width_over_error
from scipy.spatial.transform import Rotation
from scipy.special import stdtrit
from walkers import as_trial, codes, edited_model, message, pinned_foot, with_real_errors

import jointwise as jw
from jointwise import ErrorSources, angle_uncertainty, error_bands
from jointwise.people.uncertainty.bands import student_factor

TIME = np.arange(-30, 141) / 100
INNER = slice(30, -30)


@pytest.fixture(scope="module")
def forces(gait):
    return jw.read_external_loads(gait.files.forces).forces


def unequal(model):
    return dict(zip(model.marker_names, np.random.default_rng(1).choice([1.0, 5.0, 25.0], 26), strict=True))


def held_still(model, q, frames, sigma=0.001):
    exact = np.broadcast_to(jw.marker_positions(model, q), (frames, 26, 3))
    return as_trial(model, np.random.default_rng(0).normal(exact, sigma))


def assert_is_the_scatter(found, fit, columns=slice(None)):
    """Of 2000 fits, whose standard deviation is itself uncertain by 1.6%."""
    assert_allclose(found.sigma.mean(axis=0)[columns], fit.q.std(axis=0)[columns], rtol=0.07, atol=1e-7)


def test_covariance_is_the_sandwich_and_the_inverse_only_for_matching_weights(gait):
    model, q = gait.model, gait.walk.at(TIME[:1]).q
    steps = 1e-6 * np.eye(model.nq)
    slopes = (jw.marker_positions(model, q + steps) - jw.marker_positions(model, q - steps)).reshape(21, -1).T / 2e-6
    trial, sigmas = as_trial(model, jw.marker_positions(model, q)), np.linspace(0.001, 0.004, 26)
    noise, errors = dict(zip(model.marker_names, sigmas, strict=True)), np.repeat(sigmas**2, 3)
    best = np.linalg.inv(slopes.T / errors @ slopes)
    matching = jw.fit_markers(model, trial, {name: sigma**-2 for name, sigma in noise.items()})
    assert_allclose(angle_uncertainty(model, trial, matching, noise).covariance[0], best, rtol=1e-5, atol=1e-9)
    weighted = slopes.T * np.repeat(list(unequal(model).values()), 3)
    gain = np.linalg.solve(weighted @ slopes, weighted)
    found = angle_uncertainty(model, trial, jw.fit_markers(model, trial, unequal(model)), noise)
    assert_allclose(found.covariance[0], gain * errors @ gain.T, rtol=1e-5, atol=1e-8)  # H is kept regular by a hair.
    assert (np.diag(found.covariance[0]) > np.diag(best)).all()


@pytest.mark.parametrize("weighted", [False, True])
def test_angle_bands_cover_the_truth_with_estimated_noise(gait, weighted):
    model, time, sigmas = gait.model, np.arange(400) / 100, np.linspace(0.0005, 0.003, 26)
    truth = gait.walk.at(time).q
    trial = as_trial(model, np.random.default_rng(0).normal(jw.marker_positions(model, truth), sigmas[:, None]))
    fit = jw.fit_markers(model, trial, unequal(model) if weighted else None)
    found = angle_uncertainty(model, trial, fit)
    assert_allclose(list(found.noise.values()), sigmas, rtol=0.2)
    covered = np.mean(np.abs(fit.q - truth) < 1.96 * found.sigma, axis=0)
    assert ((covered >= 0.9) & (covered <= 0.98)).all()
    assert not found.findings


def test_dropped_frames_and_spikes_are_not_taken_for_noise(gait):
    trial = gait.walk.markers(np.delete(np.arange(300), np.s_[::5]) / 100, 0.001)
    positions = trial.positions.copy()
    positions[100] += 0.05
    trial = jw.MarkerData(trial.time, trial.names, positions)
    found = angle_uncertainty(gait.model, trial, jw.fit_markers(gait.model, trial))
    assert np.median(list(found.noise.values())) == pytest.approx(0.001, rel=0.1)


def test_loops_locks_and_gaps_give_the_scatter_of_repeated_fits(gait, tmp_path):
    q = gait.walk.at(np.array([0.3])).q[0]
    q[-1] = 0
    pin = pinned_foot(jw.forward_kinematics(gait.model, q, "foot_r")[:3, 3])
    model = jw.load_model(edited_model(tmp_path / "m.osim", {"lumbar_rotation": {"locked": "true"}}, pin))
    trial = held_still(model, q, 2000)
    positions = trial.positions.copy()
    positions[1:, model.marker_names.index("LKNE")] = np.nan
    trial = as_trial(model, positions)
    fit = jw.fit_markers(model, trial, unequal(model))
    assert_is_the_scatter(angle_uncertainty(model, trial, fit, 0.001), fit)


def test_a_cluster_and_a_sensor_give_the_scatter_of_repeated_fits(gait):
    model, q, rng = gait.model, gait.walk.at(np.array([0.3])).q[0], np.random.default_rng(2)
    trial, cluster, root = held_still(model, q, 2000), ("RTHI", "RKNE", "RTIB"), rng.normal(0, 0.001, (9, 9))
    positions, columns = trial.positions.copy(), [model.marker_names.index(name) for name in cluster]
    positions[:, columns] = jw.marker_positions(model, q)[columns] + (rng.normal(size=(2000, 9)) @ root).reshape(
        -1, 3, 3
    )
    turns = Rotation.from_rotvec(rng.normal(0, 0.01, (2000, 3))).as_matrix()
    sensor = jw.OrientationData(
        trial.time, ["foot_l"], (turns @ jw.forward_kinematics(model, q, "foot_l")[:3, :3])[:, None]
    )
    estimator = jw.Estimator(marker_sigma=0.001, covariance={cluster: root.T @ root}, orientation_sigma=0.01)
    trial = as_trial(model, positions)
    fit = jw.fit_markers(model, trial, estimator=estimator, orientations=sensor)
    assert_is_the_scatter(angle_uncertainty(model, trial, fit), fit)


def test_a_prior_is_kept_apart_from_the_data(gait):
    model, trial, name = gait.model, gait.walk.markers(TIME[:20], 0), "ankle_inversion_r"
    n, plain = model.coordinate_names.index(name), angle_uncertainty(model, trial, jw.fit_markers(model, trial), 0.01)
    fit = jw.fit_markers(model, trial, estimator=jw.Estimator(priors={name: (0.0, 0.02)}))
    held = angle_uncertainty(model, trial, pickle.loads(pickle.dumps(fit)), 0.01)
    assert_allclose(held.data_sigma, plain.sigma, rtol=0.01)
    assert_allclose(held.sigma[:, n], (plain.sigma[:, n] ** -2 + 0.02**-2) ** -0.5, rtol=0.01)  # Precisions add.
    assert_allclose(held.prior_share[:, n], (held.sigma[:, n] / 0.02) ** 2, rtol=1e-3)
    assert (held.prior_names, plain.prior_names) == ((name,), ())
    assert name in message(held, "held_by_prior")


def test_weak_open_and_limited_coordinates_are_named(gait, tmp_path):
    model = jw.load_model(edited_model(tmp_path / "m.osim", {"knee_flexion_l": {"range": "0 0.5"}}))
    near_axis = {"RMT1": (0.1, 0.0, 0.004), "RMT5": (0.12, 0.004, 0.0), "RHEE": (-0.06, 0.0, 0.0)}
    markers = tuple(replace(m, location=near_axis.get(m.name, m.location)) for m in model.structure.description.markers)
    model = jw.Model(replace(model.structure.description, markers=markers))
    trial = as_trial(model, jw.marker_positions(model, gait.walk.at(TIME).q))
    weights = {name: 1 for name in model.marker_names if name[1:] not in ("SHO", "RIB")}
    found = angle_uncertainty(model, trial, jw.fit_markers(model, trial, weights), 0.001)
    assert found.weak_names == ("ankle_inversion_r",)
    assert [name for name in found.limit_names if "knee" in name] == ["knee_flexion_l"]
    assert "ankle_inversion_r" in message(found, "weakly_observed")
    assert_array_equal(np.isinf(found.sigma).all(axis=0), [name.startswith("lumbar") for name in found.names])


@pytest.mark.parametrize("weighted", [False, True])
def test_bands_cover_the_truth_when_every_source_is_real(gait, forces, weighted):
    """Each trial has its own skin, misplaced markers and joints, inertias and plates, drawn here."""
    truth, widths, errors = gait.walk.at(TIME), None, []
    for seed in range(40):
        model, trial, measured = with_real_errors(gait, TIME, forces, seed)
        fit = jw.fit_markers(model, trial, unequal(model) if weighted else None)
        moments = jw.joint_moments(model, TIME, fit.q, measured, cutoff=8, assume_no_contact=True)
        errors.append([(fit.q - truth.q)[INNER], (moments.tau - truth.tau)[INNER]])
        widths = widths or error_bands(model, trial, fit, moments, measured, draws=400, rows=INNER)
    angles, moments = np.mean(np.abs(errors) < [widths.angle, widths.moment], axis=(0, 2, 3))
    assert 0.9 <= angles <= 0.98
    assert 0.9 <= moments <= 0.98
    assert_allclose(sum(widths.moment_shares.values()), 1)


def test_bands_hold_the_true_bones_and_are_not_just_wide(shared):
    trials = knees(shared / "people/bones")
    for skins in ([1] * len(trials), skins_from_the_others(trials)):
        covered = np.array([trial.covered(skin) for trial, skin in zip(trials, skins, strict=True)])
        assert covered.mean(axis=0).min() > 0.95
        assert covered.min() > 0.8
    assert width_over_error(trials, [1] * len(trials)).max() < 3
    for trial in (trial for trial in trials if trial.excursion.max() > 45):
        assert (
            trial.width()[trial.excursion[:, 0] < 10].mean() < 0.95 * trial.width()[trial.excursion[:, 0] > 40].mean()
        )


def test_markers_that_were_filtered_still_have_noise(gait):
    trial = gait.walk.markers(TIME, 0)
    assert min(angle_uncertainty(gait.model, trial, jw.fit_markers(gait.model, trial)).noise.values()) > 2.9e-4


def bands_of(gait, forces, time=TIME, sources=None, **options):
    trial = gait.walk.markers(time, 0.001)
    fit = jw.fit_markers(gait.model, trial)
    moments = jw.joint_moments(gait.model, time, fit.q, forces, cutoff=8)
    return error_bands(gait.model, trial, fit, moments, forces, sources, **options), moments


def test_a_plate_gain_alone_scales_the_loads_part_of_the_moments(gait, forces):
    found, moments = bands_of(gait, forces, TIME[50:75], ErrorSources(0, 0, 0, 0.02, 0, 0, 0), draws=500)
    external = jw.inverse_dynamics_terms(gait.model, moments.q, moments.v, moments.a, moments.loads).external
    assert_allclose(found.moment_sigmas["plates"][:, 6:12], 0.02 * np.abs(external[:, 6:12]), rtol=0.1)
    for source in ("marker_noise", "marker_placement", "segment_inertia"):
        assert_allclose(found.moment_sigmas[source], 0, atol=1e-9)


def test_the_seed_decides_and_the_budget_bounds(gait):
    time = np.arange(1500) / 100
    forces = [jw.ExternalForce(f.frame, f.frame, time, f.force, f.torque, f.point) for f in gait.walk.at(time).loads]
    first, again, other = (bands_of(gait, forces, time[:30], seed=seed, draws=5)[0].moment for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    found = bands_of(gait, forces, time, budget=15_000)[0]
    assert (found.draws, np.isfinite(found.moment).all(axis=1).sum()) == (25, 500)
    assert "bands_partial" in codes(found)


def test_bad_arguments_are_named(gait, forces):
    trial = gait.walk.markers(TIME[:20], 0.001)
    fit = jw.fit_markers(gait.model, trial)
    moments, other = jw.joint_moments(gait.model, trial.time, fit.q, forces), jw.MarkerData([0], ["a"], [[[0, 0, 0]]])
    for call, cause in (
        (lambda: angle_uncertainty(gait.model, other, fit), "not made from"),
        (lambda: angle_uncertainty(gait.model, trial, fit.q), "another type"),
        (lambda: angle_uncertainty(gait.model, trial, fit, 2), "in metres"),
        (lambda: angle_uncertainty(gait.model, trial, fit, {"RASY": 0.001}), "RASI"),
        (lambda: error_bands(gait.model, trial, fit, moments), "forces are not those"),
        (lambda: error_bands(gait.model, trial, fit, moments, forces, draws=1), "draws"),
        (lambda: error_bands(gait.model, trial, fit, moments, forces, rows=slice(40, 50)), "rows"),
        (lambda: ErrorSources(segment_inertia=10), "segment_inertia"),
    ):
        with pytest.raises(jw.InputError, match=cause):
            call()


@pytest.mark.parametrize("draws", [2, 5, 25, 100, 10**9])
def test_the_factor_of_a_band_is_students(draws):
    assert student_factor(draws) == pytest.approx(stdtrit(draws, 0.975), rel=1e-6)
