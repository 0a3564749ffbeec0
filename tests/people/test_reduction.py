"""Residual reduction, against the known truth of the synthetic walk, and against OpenSim's inverse dynamics."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from adjusted import assert_opensim_agrees, rms
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from walkers import angle_rms, codes, coupler, edited_model, message, pinned_foot

import jointwise as jw
from jointwise import reduce_residuals
from jointwise.model.model import Model
from jointwise.numerics import chain
from jointwise.people.analyze.steps.reduction import ResidualReduction, write_adjusted
from jointwise.people.opensim.setups import read_setup
from jointwise.people.reduction.mass_changes import MassChanges

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
TIME = np.arange(111) / 100
WARNINGS = {"residuals_remain", "implausible_adjustment", "reduction_not_converged"}


def true_forces(gait, end=1.1):
    time = np.arange(round(end * 1000) + 1) / 1000
    return [
        jw.ExternalForce(load.frame, load.frame, time, load.force, load.torque, load.point)
        for load in gait.walk.at(time).loads
    ]


def reduced(gait, model=None, markers=None, forces=None):
    markers = markers or gait.walk.markers(TIME, 0.001)
    return reduce_residuals(model or gait.model, markers, forces or true_forces(gait, markers.time[-1]), cutoff=8)


def with_bodies(model, change):
    return Model(replace(model.structure.description, bodies=tuple(map(change, model.structure.description.bodies))))


def as_analyze_does(model, markers, forces, rows=slice(None), weights=None):
    fit = jw.fit_markers(model, markers, weights)
    moments = jw.joint_moments(model, fit.time, fit.q, forces or ())
    trial = SimpleNamespace(
        model=model, markers=markers, fit=fit, forces=forces, rows=rows, cutoff=6, force_threshold=20
    )
    outcome = ResidualReduction(None, None).run(trial, moments, SimpleNamespace(estimated_forces=None))
    return fit, outcome.result, outcome.findings


@given(st.integers(1, 9), st.integers(1, 3), st.integers(2, 4), st.integers(0, 3), st.sampled_from([1, 150, 10**6]))
def test_a_chain_has_the_minimum_of_its_dense_matrix(count, size, reach, shared, budget):
    rng, width, total = np.random.default_rng(count), reach * size + shared + 1, (count + reach - 1) * size
    terms = [rows.T @ rows for rows in rng.normal(size=(count, 2 * width, width))]
    dense = np.zeros((total + shared + 1,) * 2)
    dense[total:, total:] = np.eye(shared + 1)
    for j, term in enumerate(terms):
        own = np.r_[j * size : (j + reach) * size, total : len(dense)]
        dense[np.ix_(own, own)] += term
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chain, "_KEPT_ENTRIES", budget)
        blocks, common = chain.solve_chain(
            lambda a, b: map(np.copy, terms[a:b]), count, size, reach, np.eye(shared + 1)
        )
    assert_allclose(np.append(blocks, common), np.linalg.solve(dense[:-1, :-1], -dense[:-1, -1]), atol=1e-10)


def test_slopes_of_the_inertial_parameters_match_finite_differences(gait):
    masses = MassChanges(gait.model)
    changes, step = np.random.default_rng(0).normal(0, [[0.05], [1e-6]], (2, len(masses.precision)))
    ahead, behind = (masses.apply(changes + sign * step).inertial_parameters.ravel() for sign in (1, -1))
    assert_allclose(masses.slopes(masses.apply(changes)) @ step, (ahead - behind) / 2, atol=1e-12)


def test_consistent_data_is_left_alone_and_is_smoothed_as_by_the_filter(gait):
    result, truth, markers = reduced(gait), gait.walk.at(TIME), gait.walk.markers(TIME, 0.001)
    plain = jw.joint_moments(gait.model, TIME, jw.fit_markers(gait.model, markers).q, true_forces(gait), cutoff=8)
    assert result.meets_marks
    assert result.reduced.all()
    assert not codes(result) & WARNINGS
    assert "not measurements" in message(result, "adjusted_not_measured")
    assert result.after.force_peak < 1 < result.before.force_rms
    assert result.model.total_mass == pytest.approx(gait.model.total_mass, abs=0.05)
    assert np.abs(list(result.center_shifts.values())).max() < 0.001
    assert angle_rms(gait.model, result.q, truth.q) < 0.25
    for name, ratio in (("v", 1.05), ("a", 1.05), ("tau", 0.8)):  # The forces tell more of the trunk than markers do.
        ours, filtered = (getattr(own, name)[10:-10, 6:] - getattr(truth, name)[10:-10, 6:] for own in (result, plain))
        assert rms(ours) < ratio * rms(filtered)
    assert_allclose(result.tau, jw.inverse_dynamics(result.model, result.q, result.v, result.a, truth.loads), atol=1e-6)


def test_a_wrong_mass_and_trunk_centre_are_put_right(gait):
    def spoil(body):
        centre = np.add(body.center, (0.03, 0, 0)) if body.name == "torso" else body.center
        return replace(body, mass=1.06 * body.mass, inertia=1.06 * body.inertia, center=tuple(centre))

    model = with_bodies(gait.model, spoil)
    result, truth = reduced(gait, model), gait.walk.at(TIME)
    assert result.model.total_mass == pytest.approx(gait.model.total_mass, rel=0.002)
    assert sum(result.mass_changes.values()) == pytest.approx(result.model.total_mass - model.total_mass)
    assert -0.03 < result.center_shifts["torso"][0] < -0.015  # The prior, and the other bodies, take the rest.
    assert all(0.9 < 1 + result.mass_changes[body.name] / body.mass < 1 for body in model.structure.description.bodies)
    assert rms((result.tau - truth.tau)[:, 6:]) < 1.5
    assert not codes(result) & WARNINGS


def test_implausible_changes_and_missed_marks_are_warned_of(gait):
    heavy = with_bodies(gait.model, lambda body: replace(body, mass=1.18 * body.mass))
    assert "the mass of 'torso' changes by -1" in message(reduced(gait, heavy), "implausible_adjustment")
    right, left = true_forces(gait)
    ringing = right.force + np.outer(100 * np.cos(2 * np.pi * 50 * right.time), (0, 1, 0)) * (right.force[:, 1:2] > 300)
    result = reduced(gait, forces=[replace(right, force=ringing), left])
    assert not result.meets_marks
    assert "residual force still peaks" in message(result, "residuals_remain")
    assert angle_rms(gait.model, result.q, gait.walk.at(TIME).q) < 0.25  # What it cannot follow does not twist it.


def test_a_step_off_the_plates_is_not_explained_away(gait):
    time = np.arange(221) / 100
    right, left = true_forces(gait, 2.2)
    measured = (right.time < 1.0)[:, None]
    result = reduced(
        gait,
        markers=gait.walk.markers(time, 0.001),
        forces=[replace(right, force=right.force * measured, torque=right.torque * measured), left],
    )
    unmeasured = (time > 1.1) & (time < 1.78)
    assert not result.reduced[unmeasured].any()
    assert result.reduced[time < 0.95].all()
    assert np.isnan(result.tau[~result.reduced]).all()
    assert result.model.total_mass == pytest.approx(gait.model.total_mass, rel=0.002)
    assert angle_rms(gait.model, result.q, gait.walk.at(time).q) < 0.3
    assert "frames_not_reduced" in codes(result)


def test_short_gaps_are_bridged_and_long_ones_stay_open(gait):
    time = np.arange(201) / 100
    positions = gait.walk.markers(time, 0.001).positions.copy()
    positions[30:35] = positions[120:160] = positions[60:90, 0] = np.nan
    result = reduced(gait, markers=jw.MarkerData(time, gait.model.marker_names, positions))
    assert result.reduced[:110].all()
    assert np.isnan(result.q[120:160]).all()
    assert not result.reduced[120:160].any()
    assert angle_rms(gait.model, result.q[30:35], gait.walk.at(time[30:35]).q) < 0.6
    assert "5 frames" in message(result, "gaps_bridged")
    assert not codes(result) & WARNINGS


@pytest.mark.parametrize(
    "time",
    [
        np.r_[TIME[:60], TIME[:60] + 3.3],
        np.r_[TIME[:60], 1.0, 1.5, 1.51, 2.0],
        np.delete(TIME, [20, 41, 42, 77]),
        np.arange(34) / 30,
        np.arange(400) / 500,
        TIME[:15],
    ],
    ids=["hole", "lone frames", "dropped", "30 Hz", "500 Hz", "brief"],
)
def test_other_clocks(gait, time):
    result = reduced(gait, markers=gait.walk.markers(time, 0.001))
    assert result.meets_marks
    assert not codes(result) & WARNINGS
    assert angle_rms(gait.model, result.q, gait.walk.at(time).q) < 0.4


def test_rounded_stamps_give_way_to_the_clock(gait):
    exact = gait.walk.markers(np.arange(67) / 60, 0.001)
    result = reduced(gait, markers=jw.MarkerData(exact.time.round(3), exact.names, exact.positions))
    assert_allclose(result.time, exact.time, atol=1e-12)


def test_limits_locks_couplings_and_prescriptions_hold(gait, tmp_path):
    line = "<LinearFunction><coefficients>{} 0</coefficients></LinearFunction>".format
    coordinates = {
        "knee_flexion_r": {"range": "-0.2 0.9"},
        "ankle_inversion_l": {"locked": "true"},
        "lumbar_extension": {"prescribed": "true", "prescribed_function": line(0.02)},
    }
    path = edited_model(tmp_path / "model.osim", coordinates, coupler("lumbar_bending", "pelvis_list", line(-1.2)))
    model = jw.load_model(path)
    result = reduced(gait, model)
    q, v = (dict(zip(model.coordinate_names, own.T, strict=True)) for own in (result.q, result.v))
    assert 0.899 < q["knee_flexion_r"].max() <= 0.9 + 1e-12
    assert not q["ankle_inversion_l"].any()
    assert_allclose(q["lumbar_extension"], 0.02 * TIME, atol=1e-12)
    assert_allclose(v["lumbar_extension"], 0.02, atol=1e-9)
    assert result.converged
    assert result.meets_marks
    write_adjusted(tmp_path, result, path)
    motion, written = (
        jw.read_table(tmp_path / ResidualReduction.outputs[1]),
        jw.load_model(tmp_path / ResidualReduction.outputs[0]),
    )
    assert_allclose(motion["lumbar_bending"], -1.2 * motion["pelvis_list"], atol=1e-9)
    assert_allclose(written.inertial_parameters, result.model.inertial_parameters, atol=1e-12)


def test_forces_in_a_body_frame_move_with_it(gait):
    forces = []
    for force in true_forces(gait):
        pose = jw.forward_kinematics(gait.model, gait.walk.at(force.time).q, force.body)
        point = Rotation.from_matrix(pose[:, :3, :3]).inv().apply(force.point - pose[:, :3, 3])
        forces.append(replace(force, point=point, point_frame=force.body))
    result = reduced(gait, forces=forces)
    assert result.meets_marks
    assert rms((result.tau - gait.walk.at(TIME).tau)[:, 6:]) < 1.5


def test_what_cannot_be_reduced_is_refused(gait, tmp_path):
    markers, forces = gait.walk.markers(TIME, 0.001), true_forces(gait)
    held = {name: {"locked": "true"} for name in gait.model.coordinate_names[:6]}
    idle = [replace(force, force=0 * force.force, torque=0 * force.torque) for force in forces]
    for model, trial, loads, cause in (
        (jw.load_model(edited_model(tmp_path / "a.osim", held)), markers, forces, "no free root"),
        (jw.load_model(edited_model(tmp_path / "b.osim", {}, pinned_foot((0, 0, 0)))), markers, forces, "closed loops"),
        (gait.model, gait.walk.markers(TIME[:6], 0.001), forces, "needs 10 frames"),
        (gait.model, gait.walk.markers(TIME[:1], 0.001), forces, "needs 10 frames"),
        (gait.model, markers, [], "needs measured forces"),
        (gait.model, markers, idle, "all forces measured"),
    ):
        with pytest.raises(jw.JointwiseError, match=cause):
            reduce_residuals(model, trial, loads)
        _, nothing, (finding,) = as_analyze_does(model, trial, loads)
        assert nothing is None
        assert cause in finding.message
    for arguments in ((None, markers, forces), (gait.model, None, forces), (gait.model, markers, "forces.xml")):
        with pytest.raises(jw.InputError):
            reduce_residuals(*arguments)


def test_a_scaled_document_keeps_all_but_its_masses(gait, tmp_path):
    scaled = jw.scale_model(gait.files.model, mass=1.05 * gait.model.total_mass)
    scaled.write(tmp_path / "model.osim")
    write_adjusted(tmp_path, reduced(gait, scaled.model), tmp_path / "model.osim")
    pairs = zip(
        scaled.text.splitlines(), (tmp_path / ResidualReduction.outputs[0]).read_text("utf-8").splitlines(), strict=True
    )
    assert {old.split(">")[0].strip() for old, new in pairs if old != new} == {"<mass", "<mass_center", "<inertia"}
    assert jw.load_model(tmp_path / ResidualReduction.outputs[0]).total_mass == pytest.approx(
        gait.model.total_mass, abs=0.05
    )


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("case", ["gait2354_walk", "rajagopal_walk", "gait10dof_walk"])
def test_opensim_finds_the_written_files_consistent(shared, opensim, tmp_path, case, whole):
    ik, dynamics = (read_setup(shared / "opensim" / case / f"setup_{tool}.xml") for tool in ("ik", "id"))
    model, markers = jw.load_model(ik.model), jw.read_markers(ik.markers)
    forces = list(jw.read_external_loads(dynamics.loads).forces)
    rows = slice(None) if whole else slice(*np.searchsorted(markers.time, [dynamics.start, dynamics.end + 1e-6]))
    fit, result, _ = as_analyze_does(model, markers, forces, rows)
    write_adjusted(tmp_path, result, ik.model)
    adjusted, q = assert_opensim_agrees(opensim, dynamics, tmp_path / "adjusted", tmp_path)
    placed = jw.marker_positions(adjusted, q)[:, [model.marker_names.index(name) for name in fit.marker_names]]
    measured = markers.positions[rows][:, [markers.names.index(name) for name in fit.marker_names]]
    marker_rms = np.sqrt(np.nanmean(np.sum((placed - measured) ** 2, axis=2), axis=1)).mean()
    assert (result.before.marker_rms, result.after.marker_rms) == pytest.approx((fit.rms[rows].mean(), marker_rms))
    assert marker_rms < fit.rms[rows].mean() + 0.002
    assert np.sqrt(np.mean((q - fit.q[rows]) ** 2, axis=0)).max() < np.radians(5)
    for old, new in zip(model.structure.description.bodies, adjusted.structure.description.bodies, strict=True):
        assert abs(new.mass - old.mass) <= 0.1 * old.mass
        assert np.linalg.norm(np.subtract(new.center, old.center)) < 0.05
    assert not codes(result) & WARNINGS
