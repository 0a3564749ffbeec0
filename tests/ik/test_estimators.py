"""Each estimator against SciPy's optimisers on the cost that the manual states, and against the synthetic truth."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from walkers import angle_rms, as_trial, codes, corrupted, edited_model, message, pinned_foot

import jointwise as jw
from jointwise.ik.markers import whole_trial
from jointwise.people.opensim.setups import read_setup

TIME = np.arange(120) / 100


def optimum(residuals, start, **options):
    return least_squares(residuals, start, "3-point", xtol=1e-15, ftol=None, gtol=1e-13, max_nfev=400, **options).x


def random_covariance(rng, size):
    root = rng.normal(0, 0.004, (size, size))
    return root @ root.T + 1e-6 * np.eye(size)


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_robust_losses_reach_their_optimum_and_report(gait, loss):
    model, positions = gait.model, gait.walk.markers(TIME[:9], noise=0.01).positions.copy()
    positions[4, model.marker_names.index("RTHI")] += (0.1, 0.2, -0.1)
    fit = jw.fit_markers(model, as_trial(model, positions), estimator=jw.Estimator(loss, loss_scale=0.02))

    def root_loss(q):
        d = np.linalg.norm(jw.marker_positions(model, q) - positions[4], axis=1) / 0.02
        twice = np.log1p(d**2) if loss == "cauchy" else np.where(d < 1, d**2, 2 * d - 1)
        return ((jw.marker_positions(model, q) - positions[4]) * (np.sqrt(twice) / d)[:, None]).ravel()

    assert fit.converged.all()
    assert_allclose(fit.q[4], optimum(root_loss, gait.walk.at(TIME).q[4]), atol=1e-6)
    ratio = fit.distance / 0.02
    assert_allclose(fit.kept_weight, 1 / (1 + ratio**2) if loss == "cauchy" else np.minimum(1, 1 / ratio))
    assert "RTHI" in message(fit, "down_weighted")
    assert loss.title() in message(fit, "estimator")


@pytest.mark.parametrize("case", ["synthetic", "gait2354_walk", "rajagopal_walk", "c3d_walk"])
def test_five_percent_of_bad_samples_move_the_robust_fit_under_a_degree(gait, request, case):
    model, trial, weights = gait.model, gait.walk.markers(np.arange(300) / 100, noise=0.001), None
    if case != "synthetic":
        setup = read_setup(request.getfixturevalue("shared") / "opensim" / case / "setup_ik.xml")
        model, trial, weights = jw.load_model(setup.model), jw.read_markers(setup.markers), setup.weights
    estimator = jw.Estimator.robust()
    clean, robust = (jw.fit_markers(model, data, weights, estimator=estimator) for data in (trial, corrupted(trial, 0)))
    assert robust.converged.all()
    assert angle_rms(model, clean.q, robust.q) < 1
    assert angle_rms(model, clean.q, jw.fit_markers(model, corrupted(trial, 0), weights).q) > 3


def test_bad_frames_leave_no_later_frame_a_turn_off(shared):
    folder = shared / "opensim/c3d_walk"
    model, trial = jw.load_model(folder / "expected/model_scaled.osim"), jw.read_markers(folder / "task.trc")
    bad = corrupted(trial, 0)
    untouched = (bad.positions == trial.positions).all(axis=(1, 2))
    assert untouched.sum() > 50
    assert_allclose(jw.fit_markers(model, bad).q[untouched], jw.fit_markers(model, trial).q[untouched], atol=1e-6)


@pytest.mark.parametrize("unseen", [None, "RKNE"])
def test_covariances_and_priors_match_whitened_least_squares(gait, unseen):
    model, rng = gait.model, np.random.default_rng(1)
    cluster = ("RTHI", "RKNE", "RTIB", "LHEE")  # It spans bodies and limbs.
    covariance = {cluster: random_covariance(rng, 12), "RASI": random_covariance(rng, 3), "LASI": 0.02**2}
    estimator = jw.Estimator(marker_sigma=0.005, covariance=covariance, priors={"lumbar_bending": (0.2, 0.03)})
    positions = gait.walk.markers(TIME[:6], noise=0.005).positions.copy()
    if unseen:
        positions[3, model.marker_names.index(unseen)] = np.nan
    fit = jw.fit_markers(model, as_trial(model, positions), estimator=estimator)

    full = 0.005**2 * np.eye(78)
    for names, block in covariance.items():
        rows = [3 * model.marker_names.index(n) + k for n in np.atleast_1d(names) for k in range(3)]
        full[np.ix_(rows, rows)] = block if np.ndim(block) else block * np.eye(3)
    seen = ~np.isnan(positions[3].ravel())
    whiten, bending = (
        np.linalg.inv(np.linalg.cholesky(full[np.ix_(seen, seen)])),
        model.coordinate_names.index("lumbar_bending"),
    )

    def residuals(q):
        return np.append(
            whiten @ (jw.marker_positions(model, q) - positions[3]).ravel()[seen], (q[bending] - 0.2) / 0.03
        )

    assert fit.converged.all()
    assert fit.iterations.max() < 10
    assert_allclose(fit.q[3], optimum(residuals, gait.walk.at(TIME).q[3]), atol=1e-7)


def test_soft_limits_yield_by_their_sigma(gait, tmp_path):
    model = jw.load_model(edited_model(tmp_path / "m.osim", {"knee_flexion_r": {"range": "0 0.6"}}))
    trial, knee = gait.walk.markers(TIME, noise=0), model.coordinate_names.index("knee_flexion_r")
    fit = jw.fit_markers(model, trial, estimator=jw.Estimator(limit_sigma=0.05))
    truth = gait.walk.at(TIME).q
    n = truth[:, knee].argmax()

    def residuals(q):
        return np.append((jw.marker_positions(model, q) - trial.positions[n]) / 0.01, max(q[knee] - 0.6, 0) / 0.05)

    assert_allclose(fit.q[n], optimum(residuals, truth[n]), atol=1e-7)
    assert 0.62 < fit.q[n, knee] < truth[n, knee] - 0.02
    assert_array_equal(fit.at_limit[:, knee], truth[:, knee] > 0.6)
    assert_allclose(fit.q[truth[:, knee] < 0.6], truth[truth[:, knee] < 0.6], atol=1e-8)


def sensors(gait, time, mounts=None):
    model, q = gait.model, gait.walk.at(time).q
    rotations = np.stack([jw.forward_kinematics(model, q, body)[:, :3, :3] for body in model.body_names], axis=1)
    return jw.OrientationData(time, model.body_names, rotations if mounts is None else rotations @ mounts)


def test_orientations_alone_give_the_angles(gait):
    model, truth = gait.model, gait.walk.at(TIME).q
    measured = sensors(gait, TIME, Rotation.random(len(model.body_names), 0).as_matrix())
    fit = jw.fit_markers(model, None, orientations=jw.calibrate_orientations(model, measured, truth[0]))
    angles = [not name.startswith("pelvis_t") or name == "pelvis_tilt" for name in model.coordinate_names]
    assert fit.converged.all()
    assert_allclose(fit.q[:, angles], truth[:, angles], atol=1e-8)
    assert_allclose(fit.orientation_error, 0, atol=1e-7)
    assert "pelvis_tx" in message(fit, "unobserved")


def test_orientations_with_markers_match_least_squares(gait, tmp_path):
    model, trial = gait.model, gait.walk.markers(TIME[:10], noise=0.005)
    fast = sensors(gait, np.arange(-3, 40) / 200, Rotation.from_rotvec([0.05, 0, 0.02]).as_matrix())
    quaternions = np.roll(Rotation.from_matrix(fast.rotations.reshape(-1, 3, 3)).as_quat(), 1, axis=1).reshape(
        43, -1, 4
    )
    rows = [
        "\t".join([str(t), *(",".join(map(str, cell)) for cell in row)])
        for t, row in zip(fast.time, quaternions, strict=True)
    ]
    (tmp_path / "o.sto").write_text(
        "\n".join(["DataType=Quaternion", "endheader", "\t".join(["time", *fast.frames]), *rows])
    )
    fit = jw.fit_markers(model, trial, orientations=jw.read_orientations(tmp_path / "o.sto"))

    def chords(q):
        return np.array([jw.forward_kinematics(model, q, b)[:3, :3] for b in model.body_names]) - fast.rotations[13]

    def residuals(q):
        return np.append(
            (jw.marker_positions(model, q) - trial.positions[5]) / 0.01, chords(q) / np.sqrt(2) / np.radians(2)
        )

    assert_allclose(fit.q[5], optimum(residuals, gait.walk.at(TIME).q[5]), atol=1e-7)
    errors = (chords(fit.q[5]) + fast.rotations[13]).swapaxes(1, 2) @ fast.rotations[13]
    assert_allclose(fit.orientation_error[5], Rotation.from_matrix(errors).magnitude(), atol=1e-9)


def test_tracking_alone_and_through_a_gap(gait):
    model, truth = gait.model, gait.walk.at(TIME).q + 4 * np.pi * np.eye(21)[2]
    earlier = jw.Tracking(TIME, model.coordinate_names, truth, sigma=0.05)
    assert_allclose(jw.fit_markers(model, None, tracking=earlier).q, truth, atol=1e-9)
    positions = gait.walk.markers(TIME, noise=0).positions.copy()
    positions[40:60] = np.nan
    fit = jw.fit_markers(model, as_trial(model, positions), tracking=earlier)
    assert fit.converged.all()
    assert_allclose(fit.q, truth, atol=1e-8)


def test_whole_trial_matches_dense_least_squares(gait, tmp_path):
    model = jw.load_model(edited_model(tmp_path / "m.osim", {"knee_flexion_r": {"range": "0 0.3"}}))
    time = np.array([0, 0.01, 0.02, 0.034, 0.041, 0.05, 0.06])  # Uneven.
    trial = gait.walk.markers(time, noise=0.005)
    fit = jw.fit_markers(model, trial, estimator=jw.Estimator(acceleration_sigma=100))

    def residuals(flat):
        q = flat.reshape(7, -1)
        acceleration = (
            2 * np.diff(np.diff(q, axis=0) / np.diff(time)[:, None], axis=0) / (time[2:] - time[:-2])[:, None]
        )
        return np.append((jw.marker_positions(model, q) - trial.positions) / 0.01, acceleration / 100)

    bounds = np.tile(model.lower, 7), np.tile(model.upper, 7)
    start = np.clip(gait.walk.at(time).q, model.lower + 1e-3, model.upper - 1e-3).ravel()
    assert fit.converged.all()
    assert fit.at_limit.any()
    assert_allclose(fit.q.ravel(), optimum(residuals, start, bounds=bounds), atol=1e-6)


def test_whole_trial_bridges_short_gaps_only_and_says_so(gait, monkeypatch):
    model, time = gait.model, np.arange(1500) / 100
    truth, positions = gait.walk.at(time).q, gait.walk.markers(time, noise=0.001).positions.copy()
    foot = [model.marker_names.index(name) for name in ("LHEE", "LMT1", "LMT5")]
    positions[695:705], positions[200:215, foot], positions[900:980, foot], positions[-3:] = (np.nan,) * 4
    estimator = jw.Estimator(marker_sigma=0.001, acceleration_sigma=30)
    fit = jw.fit_markers(model, as_trial(model, positions), estimator=estimator)
    assert_array_equal(np.flatnonzero(fit.status == "bridged"), np.r_[200:215, 695:705])
    assert_array_equal(np.flatnonzero(np.isnan(fit.q).any(axis=1)), np.r_[900:980, 1497:1500])
    assert_allclose(fit.q[fit.converged], truth[fit.converged], atol=np.radians(3))
    assert "bridged" in codes(fit)
    plain = jw.fit_markers(model, as_trial(model, positions))
    assert angle_rms(model, fit.q[:190], truth[:190]) < 0.7 * angle_rms(model, plain.q[:190], truth[:190])
    monkeypatch.setattr(whole_trial, "_WINDOW_ENTRIES", 1)  # Windows of 700 frames, with a seam in a gap.
    assert_allclose(jw.fit_markers(model, as_trial(model, positions), estimator=estimator).q, fit.q, atol=1e-6)


def test_whole_trial_keeps_loops_closed(gait, tmp_path):
    model = jw.load_model(edited_model(tmp_path / "m.osim", constraints=pinned_foot([0.02, 0.08, 0.09])))
    fit = jw.fit_markers(
        model, gait.walk.markers(TIME[10:40], noise=0.003), estimator=jw.Estimator(acceleration_sigma=30)
    )
    assert fit.converged.all()
    assert_allclose(jw.forward_kinematics(model, fit.q, "foot_r")[:, :3, 3] - (0.02, 0.08, 0.09), 0, atol=1e-8)


@pytest.mark.parametrize("estimator", [None, jw.Estimator("cauchy", limit_sigma=0.05)])
def test_a_stream_gives_the_whole_trials_poses(gait, estimator):
    model, time = gait.model, np.arange(400) / 100
    q = gait.walk.at(time).q + np.outer(3 + 3 * time, np.eye(21)[2])
    positions = np.random.default_rng(0).normal(jw.marker_positions(model, q), 0.001)
    positions[50:60], positions[200:230, 10:13] = np.nan, np.nan
    whole = jw.fit_markers(model, as_trial(model, positions), estimator=estimator)
    stream = jw.MarkerStream(model, model.marker_names[::-1], estimator=estimator)
    poses = [stream.step(frame[::-1]) for frame in positions]
    assert_allclose([pose.q for pose in poses], whole.q, atol=1e-7)
    assert_allclose([pose.rms for pose in poses], whole.rms, atol=1e-8)
    assert [pose.status for pose in poses] == list(whole.status)


def test_a_stream_keeps_nothing_and_survives_bad_frames(gait):
    frames = gait.walk.markers(TIME, noise=0.001).positions
    stream = jw.MarkerStream(gait.model, gait.model.marker_names)
    for bad, cause in ((frames[0] * 1000, "millimetres"), (frames[0, :5], "shape"), (frames[0] * np.inf, "infinite")):
        with pytest.raises(jw.InputError, match=cause):
            stream.step(bad)
    tracemalloc.start()
    assert all(stream.step(frame).converged for _ in range(10) for frame in frames)
    retained, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained < 8 * 1200  # Less than one number a frame.


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"loss": "hubert"}, "Did you mean 'huber'"),
        ({"loss_scale": 0}, "loss_scale"),
        ({"priors": {"pelvis_tilt": 0.1}}, "mean, sigma"),
        ({"priors": {"tilt": (0, 1)}}, "no single coordinate"),
        ({"covariance": {"RASI": -np.eye(3)}}, "positive definite"),
        ({"covariance": {("RASI", "LASI"): np.eye(3)}}, "shape"),
        ({"covariance": {"RASI": 1, ("RASI", "LASI"): 1}}, "two covariances"),
        ({"covariance": {"RAS": 1}}, "no marker of the model"),
    ],
)
def test_bad_estimators_are_named(gait, settings, cause):
    with pytest.raises(jw.InputError, match=cause):
        jw.fit_markers(gait.model, gait.walk.markers(TIME[:3], noise=0), estimator=jw.Estimator(**settings))


def test_loose_priors_do_not_hide_a_gap(gait):
    positions = gait.walk.markers(TIME, noise=0.001).positions.copy()
    positions[40:100] = np.nan
    estimator = jw.Estimator(priors=dict.fromkeys(gait.model.coordinate_names, (None, 10.0)))
    fit = jw.fit_markers(gait.model, as_trial(gait.model, positions), estimator=estimator)
    assert_array_equal(np.flatnonzero(~fit.converged), np.r_[40:100])
    assert np.isnan(fit.q[40:100]).all()


def test_a_twisted_sensor_and_missing_samples_are_named(gait):
    exact = sensors(gait, TIME[np.abs(TIME - 0.6) > 0.2])
    rotations = exact.rotations.copy()
    rotations[:, exact.frames.index("tibia_r")] @= Rotation.from_rotvec([0, 1.2, 0]).as_matrix()
    twisted = jw.OrientationData(exact.time, exact.frames, rotations)
    fit = jw.fit_markers(gait.model, gait.walk.markers(TIME, noise=0), orientations=twisted)
    assert "'tibia_r'" in message(fit, "orientation_error")
    assert np.isnan(fit.orientation_error[45:75]).all()
    with pytest.raises(jw.InputError, match="not rigid"):
        jw.fit_markers(gait.model, None, orientations=jw.OrientationData(exact.time, exact.frames, -exact.rotations))


def test_an_ambiguous_limb_spoils_neither_the_whole_trial_fit_nor_passes_for_known(shared):
    folder = shared / "opensim/rajagopal_walk"
    model, trial = jw.load_model(folder / "subject_walk_scaled.osim"), jw.read_markers(folder / "markers_walk.trc")
    weights = {name: 1 for name in trial.names if name not in ("R.Forearm", "R.Biceps", "R.Elbow")}
    fit = jw.fit_markers(model, trial, weights, estimator=jw.Estimator(acceleration_sigma=150))
    assert fit.converged.all()
    assert "arm_flex_r" in fit.ambiguous_names
    result = jw.analyze(
        folder / "subject_walk_scaled.osim",
        folder / "markers_walk.trc",
        config={"weights": weights, "assume_no_contact": True},
    )
    assert np.isnan(result.moments.tau[:, model.coordinate_names.index("arm_flex_r")]).all()


def test_a_gap_that_barely_fixes_a_joint_is_named(shared):
    folder = shared / "opensim/gait2354_walk"
    model, trial = jw.load_model(folder / "expected/model_scaled.osim"), jw.read_markers(folder / "subject01_walk1.trc")
    positions = trial.positions.copy()
    positions[120:135, [name.startswith(("R.Toe", "R.Mid")) for name in trial.names]] = np.nan
    assert "subtalar_angle_r" in message(
        jw.fit_markers(model, jw.MarkerData(trial.time, trial.names, positions)), "weakly_observed"
    )
