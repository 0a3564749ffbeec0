"""Faults of known size are planted in the synthetic walk, and in the shared ones."""

import json
from dataclasses import replace

import numpy as np
import pytest
from faults import Trial, read_trial, shared_walk, spans, warnings_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from walkers import codes, message

import jointwise as jw
from jointwise.people.diagnosis import diagnose, marker_survey
from jointwise.people.lab.plates import Contact

HALF_TURN = np.diag([-1.0, 1.0, -1.0])


@pytest.fixture(scope="module")
def clean(gait):
    return read_trial(gait.files.model, gait.files.markers, gait.files.forces)


def value(diagnosis, code):
    (size,) = {finding.value for finding in diagnosis.findings if finding.code == code}
    return size


def hidden(trial, names, rows):
    positions = trial.markers.positions.copy()
    for name in names:
        positions[rows, trial.markers.names.index(name)] = np.nan
    return trial.with_positions(positions)


def cut(trial, rows):
    markers = trial.markers
    return replace(trial, markers=jw.MarkerData(markers.time[rows], markers.names, markers.positions[rows]))


def trunk_moved(trial, offset):
    bodies = trial.model.structure.description.bodies
    moved = (replace(b, center=tuple(np.add(b.center, offset))) if b.name == "torso" else b for b in bodies)
    return trial.with_model(bodies=tuple(moved))


def weakened(trial, share, start, end):
    first, second = trial.forces
    kept = np.where((first.time > start) & (first.time < end), share, 1.0)[:, None]
    return replace(trial, forces=(replace(first, force=first.force * kept, torque=first.torque * kept), second))


def corrected(trial, found):
    parts = found.correct_model(trial.model), found.correct_markers(trial.markers), found.correct_forces(trial.forces)
    return Trial(*parts)


def test_the_clean_walk_has_no_finding_and_estimates_near_zero(clean):
    found = clean.diagnose()
    assert not found.findings
    for key, most in (("force_time_offset", 0.002), ("mass_mismatch", 0.3), ("plate_position_offset", 0.003)):
        assert np.abs(found.metrics[key]).max() < most
        assert 0 < np.max(found.metrics[f"{key}_se"]) < (0.01 if key == "plate_position_offset" else most)
    assert json.loads(json.dumps(found.metrics, allow_nan=False)) == found.metrics


@settings(max_examples=8)
@given(st.integers(-80, 80), st.floats(0, 2 * np.pi), st.sampled_from([(0,), (1,), (0, 1)]), st.floats(0.8, 1.2))
def test_clock_plates_and_mass_are_sized_together(clean, delay, angle, which, ratio):
    offset = 0.04 * np.array([np.cos(angle), 0, np.sin(angle)])
    metrics = clean.late(delay / 1000).plates_moved(offset, which).heavier(ratio).diagnose().metrics
    assert metrics["force_time_offset"] == pytest.approx(delay / 1000, abs=0.002)
    assert metrics["mass_mismatch"] == pytest.approx(72 * (ratio - 1), abs=0.3)
    expected = np.outer([0 in which, 1 in which], offset)
    assert_allclose(list(metrics["plate_position_offsets"].values()), expected, atol=0.003)


@pytest.mark.parametrize(
    ("plant", "code", "size"),
    [
        (lambda t: t.late(0.03), "force_time_offset", 0.03),
        (lambda t: t.late(-0.2), "force_time_offset", -0.2),
        (lambda t: t.plates_moved([0, 0, 0.04], [1]), "plate_position_offset", 0.04),
        (lambda t: t.heavier(0.85), "mass_mismatch", -10.8),
        (lambda t: t.feet_exchanged(), "force_on_wrong_body", 1.0),
        (lambda t: t.swapped(("RPSI", "LPSI"), 100), "marker_swap", 0.1),
        (lambda t: t.displaced("RHEE", [0, 0, 0.08], 100), "marker_outlier", 0.08),
    ],
)
def test_a_fault_is_blamed_on_its_cause_alone_and_can_be_corrected(clean, plant, code, size):
    faulty = plant(clean)
    found = faulty.diagnose()
    assert codes(found) == warnings_of(found) == {code}
    assert value(found, code) == pytest.approx(size, rel=0.06)
    assert not corrected(faulty, found).diagnose().findings


def test_correcting_many_faults_at_once_gives_the_true_moments(clean, gait):
    faulty = clean.feet_exchanged().late(0.06).plates_moved([0.04, 0, 0], [0]).heavier(1.15)
    faulty = faulty.swapped(("RHEE", "LKNE"), 150).displaced("RASI", [0, 0.08, 0], 155)
    found = faulty.diagnose()
    assert len(warnings_of(found)) == 6

    def error(trial):
        moments = jw.joint_moments(trial.model, trial.markers.time, trial.fit().q, trial.forces, cutoff=8)
        return np.sqrt(np.mean((moments.tau - gait.walk.at(moments.time).tau)[30:-30, 6:] ** 2))

    assert error(corrected(faulty, found)) < 1.2 * error(clean)
    assert_array_equal(found.correct_markers(faulty.markers, only=()).positions, faulty.markers.positions)
    only_clock = found.correct_forces(faulty.forces, only=["force_time_offset"])
    assert [force.body for force in only_clock] == [force.body for force in faulty.forces]


def with_wrong_masses(trial, random):
    """Each body's share is 12% off, and its mass centre 1 cm along each axis; the trunk's 2 cm."""
    bodies = trial.model.structure.description.bodies
    masses = [body.mass * random.normal(1, 0.12) for body in bodies]
    return trial.with_model(
        bodies=tuple(
            replace(
                b, mass=m * 72 / sum(masses), center=tuple(random.normal(b.center, 0.02 if b.name == "torso" else 0.01))
            )
            for b, m in zip(bodies, masses, strict=True)
        )
    )


def test_the_standard_errors_cover_the_truth_though_the_model_is_wrong(clean, gait):
    scores, alarms = [], 0
    for seed in range(12):
        noisy = replace(clean, markers=gait.walk.markers(np.arange(200) / 100, 0.004, seed))
        found = with_wrong_masses(noisy, np.random.default_rng(seed)).diagnose()
        metrics, alarms = found.metrics, alarms + len(warnings_of(found))
        scores.append([metrics[key] / metrics[f"{key}_se"] for key in ("force_time_offset", "mass_mismatch")])
        scores[-1] += [metrics["plate_position_offset"][n] / metrics["plate_position_offset_se"][n] for n in (0, 2)]
    spread = np.sqrt(np.mean(np.square(scores), axis=0))
    assert not alarms and (spread < 1.4).all() and (spread[2:] > 0.5).all()


@pytest.mark.parametrize("delay", [-1.0, -0.55, 0.3, 0.4, 0.98])
def test_a_clock_that_is_off_by_a_step_or_more_is_sized_and_corrected(clean, delay):
    faulty = clean.restamped(delay)
    found = faulty.diagnose()
    assert warnings_of(found) == {"force_time_offset"} and not found.unsettled
    assert found.metrics["force_time_offset"] == pytest.approx(delay, abs=0.002)
    assert not warnings_of(corrected(faulty, found).diagnose())


@pytest.mark.parametrize("offset", 0.03 * np.vstack([np.eye(3), -np.eye(3)]))
def test_a_heel_marker_that_is_3_cm_off_is_named_in_any_direction(clean, offset):
    found = clean.marker_moved("LHEE", offset).diagnose()
    assert codes(found) == {"marker_bias"} and list(found.metrics["marker_biases"]) == ["LHEE"]
    assert_allclose(found.metrics["marker_biases"]["LHEE"], -offset, atol=0.004)


@settings(max_examples=10)
@given(st.data(), st.integers(0, 130), st.sampled_from([None, jw.Estimator.robust()]))
def test_any_swap_and_any_outlier_are_named_with_their_frames(clean, data, start, estimator):
    *pair, stray = data.draw(st.permutations(clean.markers.names))[:3]
    other = data.draw(st.integers(0, 140))
    trial = replace(cut(clean, slice(150)), estimator=estimator)
    found = trial.swapped(pair, start).displaced(stray, [0.05, -0.05, 0.04], other).diagnose()
    assert spans(found, "marker_swaps") == {(frozenset(pair), start, start + 19)}
    assert spans(found, "marker_outliers") == {(frozenset([stray]), other, other + 9)}
    assert warnings_of(found) == {"marker_swap", "marker_outlier"}
    assert all(repr(name) in message(found, "marker_swap") for name in pair)
    assert f"{other}-{other + 9}" in message(found, "marker_outlier")


def test_faults_without_a_jump_are_found_by_the_model(clean):
    pair, frames = ("RMT1", "RMT5"), len(clean.markers.time)
    between_gaps = hidden(clean.swapped(pair, 100), pair, [99, 120])
    assert spans(between_gaps.diagnose(), "marker_swaps") == {(frozenset(pair), 100, 119)}
    assert spans(clean.swapped(pair, 0, frames).diagnose(), "marker_swaps") == {(frozenset(pair), 0, frames - 1)}
    off = hidden(clean.displaced("LTHI", [0.08, 0, 0], 100), ["LTHI"], [99, 110])
    assert spans(off.diagnose(), "marker_outliers") == {(frozenset(["LTHI"]), 100, 109)}


def test_a_marker_that_falls_off_early_is_wrong_for_the_rest_of_the_trial(clean):
    found = clean.displaced("RTHI", [0, -0.08, 0], 100, 999).diagnose()
    assert spans(found, "marker_outliers") == {(frozenset(["RTHI"]), 100, len(clean.markers.time) - 1)}
    assert warnings_of(found) == {"marker_outlier"}


@pytest.mark.parametrize("estimator", [None, jw.Estimator.robust()])
def test_a_robust_loss_does_not_hide_a_bias(clean, estimator):
    markers = clean.model.structure.description.markers
    moved = (replace(m, location=tuple(np.add(m.location, (0.04, 0, 0)))) if m.name == "RTHI" else m for m in markers)
    faulty = replace(clean.with_model(markers=tuple(moved)), estimator=estimator)
    found = faulty.diagnose()
    assert codes(found) == {"marker_bias"}
    assert list(found.metrics["marker_biases"]) == ["RTHI"]
    assert_allclose(found.metrics["marker_biases"]["RTHI"], [-0.04, 0, 0], atol=0.008)
    assert not corrected(faulty, found).diagnose().findings


@pytest.mark.parametrize("name", ["back", "knee_r", "ankle_l"])
def test_a_locked_joint_is_suspected(clean, name):
    joints = (
        replace(j, coordinates=tuple(replace(c, locked=True) for c in j.coordinates)) if j.name == name else j
        for j in clean.model.structure.description.joints
    )
    found = clean.with_model(joints=tuple(joints)).diagnose()
    assert f"suspicion: the joint {name!r}" in message(found, "missing_degree_of_freedom")
    assert not {"marker_swap", "marker_outlier"} & codes(found)


def test_in_a_straight_walk_plates_and_trunk_cannot_be_told_apart(clean):
    found = trunk_moved(clean, (0.08, 0, 0)).diagnose()
    assert "cannot tell" in message(found, "plate_position_offset")
    assert "mass_centre_offset" in codes(found) - warnings_of(found)
    assert_allclose(found.metrics["mass_centre_offset"], [0.08, 0, 0], atol=0.005)


def test_a_walk_there_and_back_tells_them_apart(clean):
    def and_back(values):
        return np.concatenate([values, values @ HALF_TURN])

    def twice(time):
        return np.concatenate([time, time + 5])

    markers = jw.MarkerData(twice(clean.markers.time), clean.markers.names, and_back(clean.markers.positions))
    forces = (
        jw.ExternalForce(f.name, f.body, twice(f.time), *map(and_back, (f.force, f.torque, f.point)))
        for f in clean.forces
    )
    both_ways = Trial(clean.model, markers, tuple(forces))
    assert codes(both_ways.plates_moved([0.04, 0, 0]).diagnose()) == {"plate_position_offset"}
    faulty = trunk_moved(both_ways, (0.06, 0, -0.03))
    found = faulty.diagnose()
    assert warnings_of(found) == {"mass_centre_offset"}
    assert_allclose(found.metrics["mass_centre_offset"], [0.06, 0, -0.03], atol=0.005)
    assert not corrected(faulty, found).diagnose().findings


def test_offsets_are_by_plate_where_both_feet_share_the_plates(clean):
    """Right heel strikes are at multiples of 1.1 s. Plate B has the steps from the one at 1.1 s on."""
    contacts, forces = [], []
    for force, first in zip(clean.forces, (-1.1, -0.55), strict=True):
        strikes = first + 1.1 * np.arange(5)
        contacts += [Contact("AB"[int(t > 1)], t, t + 0.68, force.body, 0.0, False) for t in strikes]
        forces.append(replace(force, point=force.point + np.outer(force.time > strikes[2] - 0.2, [0, 0, 0.04])))
    faulty = replace(clean, forces=tuple(forces))
    found = faulty.diagnose(contacts=contacts)
    offsets = found.metrics["plate_position_offsets"]
    assert_allclose([offsets["A"], offsets["B"]], [[0, 0, 0], [0, 0, 0.04]], atol=0.003)
    assert not corrected(faulty, found).diagnose(contacts=contacts).findings


def test_one_contact_on_the_wrong_foot_is_moved_alone(clean):
    right, left = clean.forces
    step = ((right.time > 1.0) & (right.time < 1.9))[:, None]
    extra = replace(right, name="extra", body=left.body, force=right.force * step, torque=right.torque * step)
    faulty = replace(clean, forces=(*weakened(clean, 0, 1.0, 1.9).forces, extra))
    found = faulty.diagnose()
    assert codes(found) == {"force_on_wrong_body"}
    assert [force.body for force in found.correct_forces(faulty.forces)] == [right.body, left.body, right.body]


@pytest.mark.parametrize(("share", "start", "end"), [(0.0, 1.0, 1.9), (0.0, 1.3, 1.55), (0.6, 1.0, 1.9)])
def test_a_missing_force_is_not_taken_for_anything_else(clean, share, start, end):
    found = weakened(clean, share, start, end).diagnose()
    assert codes(found) == {"missing_force"}
    right = clean.forces[0]
    sizes = np.linalg.norm(right.force[(right.time > start) & (right.time < end)], axis=1)
    # The filter spreads the force over more frames, which lowers its mean.
    assert value(found, "missing_force") == pytest.approx((1 - share) * sizes[sizes > 20].mean(), rel=0.3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: replace(t, forces=None), "no forces"),
        (lambda t: cut(t, slice(1)), "too short"),
        (lambda t: cut(t, slice(9)), "too short"),
        (lambda t: cut(t, slice(40)), "need 0.3 s"),
        (lambda t: weakened(t, np.nan, -9, 9), "need 0.3 s"),
        (lambda t: replace(t, forces=tuple(replace(f, time=f.time + 99) for f in t.forces)), "need 0.3 s"),
        (lambda t: replace(t, forces=tuple(replace(f, force=-f.force) for f in t.forces)), "need 0.3 s"),
        (lambda t: hidden(t, t.markers.names, slice(1, None)), "need 0.3 s"),
        (lambda t: t.with_model(gravity=(0.0, 0.0, 0.0)), "no weight"),
    ],
)
def test_what_cannot_be_computed_is_said(clean, change, cause):
    found = change(clean).diagnose()
    assert cause in message(found, "diagnosis_limited")
    assert warnings_of(found) <= {"missing_force"}
    assert np.isnan(found.metrics["force_time_offset"])
    assert found.metrics.keys() == cut(clean, slice(100)).diagnose().metrics.keys()


def test_a_fixed_base_still_has_its_markers_checked(clean):
    root, *joints = clean.model.structure.description.joints
    fixed = clean.with_model(joints=(replace(root, axes=(), coordinates=()), *joints))
    positions = jw.marker_positions(fixed.model, clean.fit().q[:, 6:])
    fixed = replace(fixed, markers=jw.MarkerData(clean.markers.time, fixed.model.marker_names, positions))
    found = fixed.displaced("RKNE", [0.08, 0, 0], 50).diagnose()
    assert warnings_of(found) == {"marker_outlier"}
    assert "base is fixed" in message(found, "diagnosis_limited")


def test_gaps_and_absent_markers_are_no_faults(clean):
    gappy = hidden(hidden(clean, ["RHEE", "RMT1", "RMT5"], slice(100, 140)), ["LSHO", "RTHF"], slice(None))
    found = gappy.late(0.05).diagnose()
    assert codes(found) == {"force_time_offset"}
    assert value(found, "force_time_offset") == pytest.approx(0.05, abs=0.002)


def test_a_long_trial_is_sampled_and_its_suspect_stretches_come_first(clean, gait, monkeypatch):
    monkeypatch.setattr(marker_survey, "_MOST_STRETCHES", 1)
    time = np.arange(4000) / 50
    loads = gait.walk.at(time).loads
    forces = tuple(
        jw.ExternalForce(load.frame, load.frame, time, load.force, load.torque, load.point) for load in loads
    )
    trial = Trial(clean.model, gait.walk.markers(time, 0.001), forces).late(0.04).swapped(("RKNE", "RANK"), 3500)
    found = trial.displaced("LSHO", [0.08, 0, 0], 500).diagnose()
    assert warnings_of(found) == {"force_time_offset", "marker_swap"}
    assert found.metrics["diagnosis_duration"] < 70
    assert "more frames look suspect" in message(found, "diagnosis_limited")
    assert "marker_outlier" in {finding.code for finding in found.merged(trial.fit().findings)}


def test_merging_drops_the_blame_on_a_swapped_marker_and_its_neighbours(clean):
    faulty = clean.swapped(("RHEE", "LHEE"), 100)
    fit = faulty.fit()
    merged = {finding.code for finding in faulty.diagnose().merged(fit.findings)}
    assert "marker_outlier" in codes(fit)
    assert merged == codes(fit) - {"marker_outlier"} | {"marker_swap"}


def test_a_finding_that_may_follow_from_a_fault_says_so(clean):
    others = [jw.Finding(code, jw.Severity.WARN, "So.") for code in ("off_plates", "smoothing_sensitive")]
    late = clean.late(0.05)
    cause, off, sensitive = late.diagnose().merged(others)
    assert (cause.code, off.severity, sensitive.severity) == ("force_time_offset", "warn", "info")
    assert off.cause == sensitive.cause == "force_time_offset"
    assert others[0] in weakened(late, 0.0, 1.0, 1.8).diagnose().merged(others)  # A force is missing indeed.


def test_things_that_do_not_belong_together_are_refused(clean):
    short, found = cut(clean, slice(50)), clean.diagnose()
    for call, cause in (
        (lambda: diagnose(clean.model, short.markers, clean.fit()), "not one of this model"),
        (lambda: diagnose(clean.model, clean.markers, None), "needs the markers and their fit"),
        (lambda: diagnose(clean.model, clean.markers, clean.fit(), ["right"]), "holds a str"),
        (lambda: found.correct_markers(short.markers), "not the markers"),
        (lambda: found.correct_forces(clean.forces[:1]), "not the forces"),
        (lambda: found.correct_model(clean.model, ["mass_mismach"]), "Did you mean 'mass_mismatch'"),
    ):
        with pytest.raises(jw.InputError, match=cause):
            call()


@pytest.mark.parametrize("name", ["gait2354_walk", "rajagopal_walk"])
def test_faults_in_real_walks_are_sized_relative_to_the_untouched_trial(shared, name):
    trial, weights = shared_walk(shared / "opensim" / name)
    trial = replace(trial, weights=weights)
    base, mass = trial.diagnose(), trial.model.total_mass
    assert not codes(base) & {"force_on_wrong_body", "marker_swap", "marker_outlier", "force_time_offset"}
    for faulty, code, change, tolerance in (
        (trial.feet_exchanged(), "force_on_wrong_body", None, None),
        (trial.late(0.03), "force_time_offset", 0.03, 0.01),
        (trial.late(-0.08), "force_time_offset", -0.08, 0.01),
        (trial.plates_moved([0.04, 0, 0]), "plate_position_offset", [0.04, 0, 0], 0.015),
        (trial.heavier(1.15), "mass_mismatch", 0.15 * mass, 0.02 * mass),
        (trial.swapped(("R.ASIS", "L.ASIS"), 70), "marker_swap", None, None),
        (trial.displaced("R.Heel", [0.08, 0, 0], 70), "marker_outlier", None, None),
    ):
        found = faulty.diagnose()
        assert warnings_of(found) == warnings_of(base) | {code}
        if change is not None:
            assert np.linalg.norm(np.subtract(found.metrics[code], base.metrics[code]) - change) < tolerance


def test_a_planar_model_is_suspected_and_shows_no_sideways_offset(shared):
    found = shared_walk(shared / "opensim/gait10dof_walk")[0].diagnose()
    assert "missing_degree_of_freedom" in warnings_of(found)
    assert np.isfinite(found.metrics["plate_position_offset"]).tolist() == [True, True, False]
