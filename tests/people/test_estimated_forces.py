"""Ground forces from the motion, against a synthetic walk's truth, statics, free flight and real plates."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from walkers import codes, message

import jointwise as jw

TIME = np.arange(240) / 100
INNER = slice(15, -15)


def weight(model):
    return model.total_mass * np.linalg.norm(model.gravity)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def posed(model, time, **coordinates):
    q = np.tile(model.default_q, (len(time), 1))
    for name, value in coordinates.items():
        q[:, model.coordinate_names.index(name)] += value
    return q


def assert_near_the_truth(model, found, truth):
    for own, true in zip(found.forces, truth.loads, strict=True):
        assert own.body == true.frame and rms((own.force - true.force)[INNER]) < 0.04 * weight(model)


def test_a_walk_without_plates_gets_forces_and_stance_moments_that_say_they_are_estimates(gait):
    model, truth = gait.model, gait.walk.at(TIME)
    q = jw.fit_markers(model, gait.walk.markers(TIME, 0.001)).q
    assert np.isnan(jw.joint_moments(model, TIME, q).tau).any(axis=1).all()
    found = jw.estimate_ground_forces(model, TIME, q)
    assert [(finding.code, finding.severity) for finding in found.findings] == [("forces_estimated", "warn")]
    assert [force.name for force in found.forces] == ["estimated_foot_r", "estimated_foot_l"]
    assert_near_the_truth(model, found, truth)
    moments = jw.joint_moments(model, TIME, q, found)
    assert moments.valid.all() and rms((moments.tau - truth.tau)[INNER, 6:]) < 0.1 * model.total_mass


def test_forces_stay_in_their_cones_and_off_a_swinging_foot(gait):
    truth = gait.walk.at(TIME)
    found = jw.estimate_ground_forces(gait.model, TIME, truth.q, friction=0.15)
    for own, true in zip(found.forces, truth.loads, strict=True):
        assert (np.hypot(*own.force[:, ::2].T) <= 0.15 * own.force[:, 1] + 1e-5).all()
        swinging = np.convolve(true.force[:, 1] > 0, np.ones(21), "same") == 0
        assert swinging.any() and not own.force[swinging].any()


def test_a_treadmill_changes_nothing(gait):
    q = gait.walk.at(TIME).q
    on_belt = q - posed(gait.model, TIME, pelvis_tx=1.18 * TIME) + gait.model.default_q
    over, on = (jw.estimate_ground_forces(gait.model, TIME, own).forces[0].force for own in (q, on_belt))
    assert_allclose(on, over, atol=1e-4)


def test_quiet_standing_puts_half_the_weight_on_each_foot(gait):
    q = posed(gait.model, TIME[:30])
    right, left = jw.estimate_ground_forces(gait.model, TIME[:30], q).forces
    assert_allclose([right.force[:, 1], left.force[:, 1]], weight(gait.model) / 2, rtol=1e-3)
    assert_allclose((right.point + left.point)[:, ::2] / 2, jw.center_of_mass(gait.model, q)[:, ::2], atol=0.003)


def test_flight_has_no_force_and_hops_carry_the_weight(gait):
    """A spring on the ground for 0.3 s, then 0.3 s of flight; the legs bend so that the feet stay on the floor."""
    model, time = gait.model, np.arange(600) / 200
    phase, g = time % 0.6, np.linalg.norm(model.gravity)
    impulse = g * 0.3 * (1 - np.cos(np.pi * np.minimum(phase, 0.3) / 0.3))
    height = np.cumsum(impulse - g * phase - 0.15 * g) / 200
    bend = np.arccos(np.cos(0.2) + np.minimum(height, 0) / 0.86)
    sign = np.sign(gait.walk.at(TIME).q[:, model.coordinate_names.index("knee_flexion_r")].mean())
    legs = {"hip_flexion": bend, "knee_flexion": 2 * sign * bend, "ankle_dorsiflexion": bend}
    q = posed(model, time, pelvis_ty=height, **{f"{name}_{side}": x for name, x in legs.items() for side in "rl"})
    found = jw.estimate_ground_forces(model, time, q)
    total = sum(force.force[:, 1] for force in found.forces)
    assert codes(found) == {"forces_estimated"} and not total[np.abs(phase - 0.45) < 0.03].any()
    assert_allclose(total[120:480].mean(), weight(model), rtol=0.03)


def test_a_seated_subject_gets_no_estimate(gait):
    sign = np.sign(gait.walk.at(TIME).q[:, gait.model.coordinate_names.index("knee_flexion_r")].mean())
    legs = {f"{name}_{side}": x for name, x in (("hip_flexion", 1.5), ("knee_flexion", 1.5 * sign)) for side in "rl"}
    found = jw.estimate_ground_forces(gait.model, TIME[:50], posed(gait.model, TIME[:50], pelvis_ty=-0.4, **legs))
    assert "seat" in message(found, "motion_unexplained") and np.isnan(found.forces[0].force).all()


def test_a_foot_that_rests_above_the_floor_is_pointed_out(gait):
    q = posed(gait.model, TIME[:50], hip_flexion_l=0.7, hip_adduction_r=0.1)
    found = jw.estimate_ground_forces(gait.model, TIME[:50], q)
    assert "foot_l" in message(found, "raised_foot") and not found.forces[1].force.any()


def test_short_gaps_are_bridged_long_ones_are_not_and_an_unseen_joint_is_held(gait):
    q = gait.walk.at(TIME).q
    q[50:53], q[120:150], q[:, gait.model.coordinate_names.index("lumbar_rotation")] = np.nan, np.nan, np.nan
    found = jw.estimate_ground_forces(gait.model, TIME, q)
    assert np.flatnonzero(np.isnan(found.forces[0].force[:, 1])).tolist() == list(range(120, 150))
    assert "1.2-1.49 s" in message(found, "estimate_gap")
    assert "lumbar_rotation" in message(found, "estimate_holds_coordinates")
    nothing = jw.estimate_ground_forces(gait.model, TIME, np.nan * q)
    assert codes(nothing) == {"forces_estimated", "estimate_gap"} and np.isnan(nothing.forces[0].force).all()


def test_a_model_without_markers_gets_the_usual_soles(gait):
    bare, truth = jw.Model(replace(gait.model.structure.description, markers=())), gait.walk.at(TIME)
    found = jw.estimate_ground_forces(bare, TIME, truth.q)
    assert "foot_r, foot_l" in message(found, "sole_assumed")
    assert_near_the_truth(bare, found, truth)


def test_a_real_walk_is_near_its_plates(shared):
    folder = shared / "opensim/gait2354_walk"
    model = jw.load_model(folder / "expected/model_scaled.osim")
    fit = jw.fit_markers(model, jw.read_markers(folder / "subject01_walk1.trc"))
    sources = (
        jw.read_external_loads(folder / "subject01_walk1_grf.xml"),
        jw.estimate_ground_forces(model, fit.time, fit.q),
    )
    measured, estimated = (jw.joint_moments(model, fit.time, fit.q, forces) for forces in sources)
    for true, own in zip(measured.loads, estimated.loads, strict=True):
        assert true.frame == own.frame and rms((own.force - true.force)[6:-6]) < 0.03 * weight(model)
    assert estimated.valid.all() and rms((estimated.tau - measured.tau)[6:-6, 6:]) < 0.15 * model.total_mass


def test_bad_input_is_refused_by_name(gait):
    q = posed(gait.model, TIME)
    for arguments, options, words in [
        ((gait.model, TIME, q[1:]), {}, "one row a stamp"),
        ((gait.model, TIME[:5], q[:5]), {}, "10 or more"),
        ((gait.model, TIME[::-1], q), {}, "does not increase"),
        ((gait.model, TIME, q + np.inf), {}, "holds inf"),
        ((gait.model, TIME, q), {"friction": -1}, "friction"),
        ((gait.model, TIME, q), {"cutoff": 0}, "cut-off"),
        (("model.osim", TIME, q), {}, "load_model"),
        ((jw.planar_chain([1, 1]).with_payload("tool", 1), TIME, q[:, :2]), {}, "no feet"),
    ]:
        with pytest.raises(jw.InputError, match=words):
            jw.estimate_ground_forces(*arguments, **options)
