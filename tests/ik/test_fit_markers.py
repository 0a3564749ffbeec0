"""The marker fit against known poses, and against SciPy's optimisers on the stated cost."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares, minimize
from walkers import as_trial, codes, coupler, edited_model, message, pinned_foot

import jointwise as jw

TIME = np.arange(150) / 100


def random_poses(model, seed, count):
    lower, upper = np.maximum(model.lower, model.default_q - 2), np.minimum(model.upper, model.default_q + 2)
    if "pelvis_rotation" in model.coordinate_names:
        heading = model.coordinate_names.index("pelvis_rotation")
        lower[heading], upper[heading] = -np.pi, np.pi
    return np.random.default_rng(seed).uniform(lower, upper, (count, model.nq))


@given(seed=st.integers(0, 2**32))
def test_cold_start_finds_any_pose(gait, seed):
    q = random_poses(gait.model, seed, 1)
    fit = jw.fit_markers(gait.model, as_trial(gait.model, jw.marker_positions(gait.model, q)))
    assert fit.converged.all()
    assert_allclose(fit.q, q, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "path",
    [
        "rajagopal_walk/subject_walk_scaled.osim",
        "gait2354_walk/expected/model_scaled.osim",
        "c3d_walk/expected/model_scaled.osim",
    ],
)
def test_cold_start_on_real_models(shared, path):
    model = jw.load_model(shared / "opensim" / path)
    positions = jw.marker_positions(model, random_poses(model, 1, 60))
    alone = [jw.fit_markers(model, as_trial(model, frame[None])).rms[0] for frame in positions]
    assert max(alone) < 1e-8
    assert jw.fit_markers(model, as_trial(model, positions)).rms.max() < 1e-8


def test_weighted_optimum_with_limits_and_tasks_matches_scipy(gait, tmp_path):
    model = jw.load_model(edited_model(tmp_path / "m.osim", {"knee_flexion_r": {"range": "0.35 0.8"}}))
    trial, rng = gait.walk.markers(TIME, noise=0.01), np.random.default_rng(0)
    weights = rng.uniform(0.2, 5, len(trial.names))
    target = 0.2 * np.sin(TIME)
    tasks = [jw.CoordinateTask("hip_rotation_l", target, 0.003)]
    fit = jw.fit_markers(model, trial, dict(zip(trial.names, weights, strict=True)), tasks=tasks)
    knee, hip = (model.coordinate_names.index(name) for name in ("knee_flexion_r", "hip_rotation_l"))
    assert fit.converged.all()
    assert set(fit.q[fit.at_limit[:, knee], knee].round(12)) == {0.35, 0.8}
    assert "knee_flexion_r" in message(fit, "at_limit")
    for n in range(0, 150, 16):

        def residuals(q, n=n):
            errors = (jw.marker_positions(model, q) - trial.positions[n]) * np.sqrt(weights / weights.sum())[:, None]
            return np.append(errors, np.sqrt(0.003) * (q[hip] - target[n]))

        start = np.clip(gait.walk.at(TIME).q[n], model.lower + 1e-3, model.upper - 1e-3)
        best = least_squares(residuals, start, "3-point", (model.lower, model.upper), xtol=1e-14, ftol=None, gtol=1e-14)
        assert_allclose(fit.q[n], best.x, rtol=0, atol=1e-6)
        assert fit.cost[n] == pytest.approx(best.cost, rel=1e-8)
    distance = np.linalg.norm(jw.marker_positions(model, fit.q) - trial.positions, axis=2)
    assert_allclose(fit.distance, distance, atol=1e-12)
    assert_allclose(fit.rms, np.sqrt(np.mean(distance**2, axis=1)), atol=1e-12)


def test_only_weighted_markers_are_used(gait):
    positions = gait.walk.markers(TIME, noise=0).positions.copy()
    positions[:, gait.model.marker_names.index("RTHI")] += 0.3
    weights = {name: 2 for name in gait.model.marker_names if name != "RTHI"}
    fit = jw.fit_markers(gait.model, as_trial(gait.model, positions), weights)
    assert "RTHI" not in fit.marker_names
    assert_allclose(fit.q, gait.walk.at(TIME).q, atol=1e-8)


def test_locked_prescribed_held_and_coupled_coordinates_hold_exactly(gait, tmp_path):
    edits = {
        "lumbar_bending": {"locked": "true", "default_value": "0.1"},
        "lumbar_rotation": {"prescribed": "true", "prescribed_function": "<Sine><amplitude>0.2</amplitude></Sine>"},
    }
    parabola = "<PolynomialFunction><coefficients>0.3 0 -0.1</coefficients></PolynomialFunction>"
    model = jw.load_model(
        edited_model(tmp_path / "m.osim", edits, coupler("ankle_inversion_l", "knee_flexion_r", parabola))
    )
    trial = gait.walk.markers(TIME, noise=0.002)
    fit = jw.fit_markers(model, trial, tasks=[jw.CoordinateTask("pelvis_tilt", -0.05, np.inf)])
    values = dict(zip(model.all_coordinate_names, jw.all_coordinates(model, fit.q).T, strict=True))
    assert fit.converged.all()
    assert_array_equal(values["lumbar_bending"], 0.1)
    assert_array_equal(values["pelvis_tilt"], -0.05)
    assert_allclose(values["lumbar_rotation"], 0.2 * np.sin(TIME), atol=1e-15)
    assert_allclose(values["ankle_inversion_l"], 0.3 * values["knee_flexion_r"] ** 2 - 0.1, atol=1e-15)
    step = 1e-6 * np.eye(model.nq)[model.coordinate_names.index("knee_flexion_r")]
    costs = [np.sum((jw.marker_positions(model, fit.q + s) - trial.positions) ** 2, axis=(1, 2)) for s in (step, -step)]
    assert np.abs(costs[0] - costs[1]).max() / 2e-6 < 1e-7  # The slope sees both legs through the coupler.


def test_loop_closure_matches_a_constrained_optimiser(gait, tmp_path):
    point = np.array([0.02, 0.08, 0.09])
    model = jw.load_model(edited_model(tmp_path / "m.osim", constraints=pinned_foot(point)))
    trial = gait.walk.markers(TIME[10:40], noise=0.003)
    fit = jw.fit_markers(model, trial)
    assert fit.converged.all()
    assert_allclose(jw.forward_kinematics(model, fit.q, "foot_r")[:, :3, 3], np.tile(point, (30, 1)), atol=1e-10)
    for n in (0, 17):
        best = minimize(
            lambda q, n=n: np.sum((jw.marker_positions(model, q) - trial.positions[n]) ** 2),
            gait.walk.at(trial.time).q[n],
            jac="3-point",
            constraints={"type": "eq", "fun": lambda q: jw.forward_kinematics(model, q, "foot_r")[:3, 3] - point},
            options={"ftol": 1e-16, "maxiter": 500},
        )
        assert_allclose(fit.q[n], best.x, atol=1e-5)


def test_weld_closure_holds_and_an_impossible_one_is_reported(gait, tmp_path):
    weld = """<WeldConstraint name="w"><socket_frame1>/bodyset/{}</socket_frame1>
        <socket_frame2>/bodyset/{}</socket_frame2></WeldConstraint>"""
    trial = gait.walk.markers(TIME[:20], noise=0.001)
    model = jw.load_model(edited_model(tmp_path / "m.osim", constraints=weld.format("foot_r", "foot_l")))
    fit = jw.fit_markers(model, trial)
    assert fit.converged.all()
    assert_allclose(*(jw.forward_kinematics(model, fit.q, foot) for foot in ("foot_r", "foot_l")), atol=1e-9)
    model = jw.load_model(edited_model(tmp_path / "m.osim", constraints=weld.format("femur_r", "femur_l")))
    fit = jw.fit_markers(model, trial)
    assert (fit.status == jw.FitStatus.LOOP_OPEN).all()
    assert "loop_open" in codes(fit)


@pytest.mark.parametrize("frames", [300, 2500])  # One block of stretches, and several.
def test_two_full_turns_stay_continuous(gait, tmp_path, frames):
    edits = {"pelvis_rotation": {"clamped": "true", "range": "-1.57 1.57"}}
    model = jw.load_model(edited_model(tmp_path / "m.osim", edits))
    q = gait.walk.at(np.arange(frames) / 100).q
    q[:, model.coordinate_names.index("pelvis_rotation")] = np.linspace(0.3, 0.3 + 4 * np.pi, frames)
    trial = as_trial(model, jw.marker_positions(model, q))
    fit = jw.fit_markers(model, trial)
    assert_allclose(fit.q, q, atol=1e-8)
    assert "pelvis_rotation" in message(fit, "heading_freed")
    clamped = jw.fit_markers(
        model, jw.MarkerData(trial.time[:300], trial.names, trial.positions[:300]), free_heading=False
    )
    assert np.abs(clamped.q[:, 2]).max() == 1.57
    assert "pelvis_rotation" in message(clamped, "at_limit")


@pytest.mark.parametrize("noise", [0, 0.001])
def test_through_gimbal_lock(gait, tmp_path, noise):
    free = {f"hip_{name}_r": {"clamped": "false"} for name in ("flexion", "adduction", "rotation")}
    model = jw.load_model(edited_model(tmp_path / "m.osim", free))
    q = np.tile(gait.walk.at(TIME[:1]).q, (201, 1))
    q[:, model.coordinate_names.index("hip_adduction_r")] = np.linspace(0, -np.pi, 201)
    positions = np.random.default_rng(0).normal(jw.marker_positions(model, q), noise)
    fit = jw.fit_markers(model, as_trial(model, positions))
    assert fit.near_gimbal_lock[96:105].all()
    assert not fit.near_gimbal_lock[np.abs(np.arange(201) - 100) > 7].any()
    assert "hip_adduction_r" in message(fit, "gimbal_lock")
    assert_allclose(fit.q[~fit.near_gimbal_lock], q[~fit.near_gimbal_lock], atol=0.2 if noise else 1e-7)


def test_swapped_and_fallen_markers_are_named_and_leave_no_trace(gait):
    model, clean = gait.model, gait.walk.markers(TIME, noise=0.001)
    positions, index = clean.positions.copy(), model.marker_names.index
    positions[30:50, [index("RHEE"), index("LHEE")]] = positions[30:50, [index("LHEE"), index("RHEE")]]
    positions[100:110, index("LTHI")] = (1.0, 0.0, -0.3)
    fit, reference = jw.fit_markers(model, as_trial(model, positions)), jw.fit_markers(model, clean)
    untouched = np.r_[:30, 50:100, 110:150]
    assert_allclose(fit.q[untouched], reference.q[untouched], atol=1e-7)
    named = message(fit, "marker_outlier")
    assert all(text in named for text in ("'RHEE'", "'LHEE'", "'LTHI'", "1-1.09 s"))
    assert not codes(reference)


def test_gaps_are_flagged_and_never_filled(gait):
    model, truth = gait.model, gait.walk.at(TIME).q
    positions = gait.walk.markers(TIME, noise=0).positions.copy()
    index = model.marker_names.index
    positions[20:30, index("RKNE")] = np.nan  # Leaves enough.
    positions[40:70, [index(name) for name in ("LHEE", "LMT1", "LMT5")]] = np.nan
    positions[90] = np.nan
    positions[120, 2:] = np.nan
    fit = jw.fit_markers(model, as_trial(model, positions))
    short = np.isin(np.arange(150), [*range(40, 70), 90, 120])
    assert_array_equal(fit.status == "too_few_markers", short)
    assert_array_equal(fit.converged, ~short)
    ankle = np.array([name.startswith("ankle") and name.endswith("_l") for name in model.coordinate_names])
    assert_array_equal(np.isnan(fit.q[50]), ankle)
    assert np.isnan(fit.q[[90, 120]]).all()
    assert np.isnan(fit.rms[90])
    assert_array_equal(fit.determined, ~np.isnan(fit.q))
    assert_allclose(fit.q[fit.determined], truth[fit.determined], atol=1e-8)
    assert "0.4-0.69 s" in message(fit, "too_few_markers")


def test_a_limb_without_markers_stays_at_its_default_and_is_named(gait):
    weights = {name: 1 for name in gait.model.marker_names if name[1:] not in ("SHO", "RIB")}
    fit = jw.fit_markers(gait.model, gait.walk.markers(TIME, noise=0.001), weights)
    lumbar = np.array([name.startswith("lumbar") for name in gait.model.coordinate_names])
    assert fit.converged.all()
    assert_array_equal(fit.q[:, lumbar], 0)
    assert_array_equal(fit.determined[0], ~lumbar)
    assert "lumbar_bending" in message(fit, "unobserved")
    fit = jw.fit_markers(gait.model, gait.walk.markers(TIME, noise=0.001), weights | {"RSHO": 1})
    assert "lumbar_bending" in message(fit, "ambiguous")
    assert not jw.fit_markers(gait.model, gait.walk.markers(TIME, noise=0), {"RASI": 1, "LASI": 1}).converged.any()


def test_result_depends_on_neither_threads_nor_distance_from_the_origin(gait, monkeypatch):
    trial = gait.walk.markers(np.arange(3001) / 100, noise=0.003)
    fits = []
    for count in "12":
        monkeypatch.setenv("JOINTWISE_THREADS", count)
        fits.append(jw.fit_markers(gait.model, trial))
    assert_array_equal(fits[0].q, fits[1].q)
    far = jw.fit_markers(gait.model, as_trial(gait.model, trial.positions[:50] + np.array([5000, 0, 0])))
    assert far.converged.all()
    assert_allclose(far.q[:, 6:], fits[0].q[:50, 6:], atol=1e-7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"weights": {"RASII": 1}}, "Did you mean 'RASI'"),
        ({"weights": {"RASI": -1}}, "weight of marker 'RASI'"),
        ({"weights": {"RASI": np.nan}}, "weight of marker 'RASI'"),
        ({"weights": {"RASI": 0}}, "positive weight"),
        ({"weights": [1, 2]}, "not a mapping"),
        ({"tasks": [jw.CoordinateTask("knee")]}, "no single coordinate"),
        ({"tasks": [jw.CoordinateTask("pelvis_tilt", [1, 2])]}, "shape"),
        ({"tasks": [jw.CoordinateTask("pelvis_tilt", weight=-1)]}, "weight"),
    ],
)
def test_bad_arguments_are_named(gait, arguments, cause):
    with pytest.raises(jw.InputError, match=cause):
        jw.fit_markers(gait.model, gait.walk.markers(TIME[:5], noise=0), **arguments)


def test_millimetres_and_foreign_markers_are_refused(gait):
    trial = gait.walk.markers(TIME[:5], noise=0)
    with pytest.raises(jw.InputError, match="millimetres"):
        jw.fit_markers(gait.model, as_trial(gait.model, trial.positions * 1000))
    with pytest.raises(jw.InputError, match="no marker in common"):
        jw.fit_markers(gait.model, jw.MarkerData(trial.time, [f"m{n}" for n in range(26)], trial.positions))
    lower = jw.fit_markers(
        gait.model, jw.MarkerData(trial.time, [name.lower() for name in trial.names], trial.positions)
    )
    assert lower.rms.max() < 1e-9
    assert "marker_case" in codes(lower)


@given(seed=st.integers(0, 2**32), size=st.sampled_from([1e-300, 1e-3, 1, 1e3, 1e154, 1e308]))
def test_garbage_gives_a_flagged_result_or_an_error(gait, seed, size):
    rng = np.random.default_rng(seed)
    positions = gait.walk.markers(TIME[:3], noise=0).positions.copy()
    positions[rng.random((3, 26)) < 0.2] = rng.uniform(-1, 1, 3) * size
    positions[rng.random((3, 26)) < rng.random()] = np.nan
    try:
        fit = jw.fit_markers(gait.model, as_trial(gait.model, positions))
    except jw.InputError:
        return
    assert np.isfinite(fit.q[fit.converged]).all()
    assert not (fit.q < gait.model.lower).any()
    assert not (fit.q > gait.model.upper).any()


def test_unmatched_names_are_listed_on_both_sides(gait):
    first, *others = gait.model.marker_names
    positions = jw.marker_positions(gait.model, gait.model.default_q[None])
    fit = jw.fit_markers(gait.model, jw.MarkerData([0.0], ["Stray", *others], positions))
    assert "Stray" in message(fit, "markers_not_in_model") and first in message(fit, "markers_not_in_trial")


@pytest.mark.parametrize("options", [{"marker_sigma": 2}, {"loss_scale": 30}, {"priors": {"pelvis_tilt": (30, 1)}}])
def test_millimetres_and_degrees_in_an_estimator_are_reported(gait, options):
    trial = as_trial(gait.model, jw.marker_positions(gait.model, gait.model.default_q[None]))
    assert "doubtful_unit" in codes(jw.fit_markers(gait.model, trial, estimator=jw.Estimator(**options)))
