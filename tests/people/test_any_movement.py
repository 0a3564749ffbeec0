"""Defaults beyond level walking along x: other headings and floors, children, running, a seat, and one leg."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import jointwise as jw

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")


def column(result, values, name):
    return values[:, result.model.coordinate_names.index(name)]


def moved_trial(gait, folder, degrees, shift):
    turn = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    markers, table = jw.read_markers(gait.files.markers), jw.read_table(gait.files.forces.with_suffix(".mot"))
    jw.write_trc(folder / "t.trc", replace(markers, positions=markers.positions @ turn.T + shift))
    vectors = table.values.reshape(len(table.time), -1, 3) @ turn.T
    vectors[:, [name.endswith("_px") for name in table.names[::3]]] += shift
    jw.write_table(folder / "f.mot", jw.Table(table.time, table.names, vectors.reshape(table.values.shape)))
    return folder / "t.trc", folder / "f.mot"


@pytest.mark.parametrize(("degrees", "shift"), [(90, [0, 0, 0]), (180, [3, -0.9, -2]), (270, [-7, 0.4, 1])])
def test_results_do_not_depend_on_the_laboratorys_heading_or_origin(gait, tmp_path, degrees, shift):
    plain = jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces.with_suffix(".mot"), bands=False)
    trial, forces = moved_trial(gait, tmp_path, degrees, shift)
    moved = jw.analyze(gait.files.model, trial, forces=forces, bands=False)
    angles = [name not in ("pelvis_tx", "pelvis_ty", "pelvis_tz") for name in gait.model.coordinate_names]
    assert (moved.summary.settings["heading"], moved.summary.verdict) == (360 - degrees, plain.summary.verdict)
    assert_allclose(moved.fit.q[:, angles], plain.fit.q[:, angles], atol=np.radians(0.01))
    assert_allclose(moved.moments.tau[:, 6:], plain.moments.tau[:, 6:], atol=0.05)  # N m, of peaks near 100
    assert moved.residuals.moment.mark == pytest.approx(plain.residuals.moment.mark, rel=1e-3)


def test_the_turned_loads_give_the_same_moments_with_the_written_motion(gait, tmp_path, opensim):
    trial, forces = moved_trial(gait, tmp_path, 90, [0, 0, 0])
    found = jw.analyze(gait.files.model, trial, forces=forces, bands=False, out=tmp_path / "out")
    loads = jw.read_external_loads(tmp_path / "out/turned_loads.xml")
    again = jw.joint_moments(found.model, found.fit.time, found.fit.q, loads, cutoff=found.moments.cutoff)
    assert_allclose(again.tau, found.moments.tau, atol=0.01)
    assert opensim.ExternalLoads(str(tmp_path / "out/turned_loads.xml"), True).getSize() == 2


def test_a_knee_is_followed_past_the_models_range(gait, tmp_path):
    time = np.arange(150) / 100
    truth, knee = gait.walk.at(time).q.copy(), gait.model.coordinate_names.index("knee_flexion_r")
    truth[:, knee] += gait.model.lower[knee] - truth[:, knee].min() - np.radians(10)
    jw.write_trc(
        tmp_path / "t.trc", jw.MarkerData(time, gait.model.marker_names, jw.marker_positions(gait.model, truth))
    )
    found = jw.analyze(gait.files.model, tmp_path / "t.trc", bands=False)
    assert_allclose(found.fit.q[:, knee], truth[:, knee], atol=1e-4)
    assert next(f.value for f in found.summary.findings if f.code == "range_widened") == pytest.approx(10, abs=0.01)


def test_a_leg_without_markers_has_no_angles(gait):
    weights = {name: 1 for name in gait.model.marker_names if name not in ("LHEE", "LMT1", "LMT5")}
    found = jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces, weights=weights, bands=False)
    assert np.isnan(column(found, found.fit.q, "ankle_dorsiflexion_l")).all() and found.summary.verdict == "warn"
    assert np.isfinite(column(found, found.moments.tau, "knee_flexion_r")).all()


@pytest.mark.parametrize(("child", "mass"), [(2, 56.8), (4, 27.2)])
def test_a_childs_walk_passes_with_the_weighed_mass_and_vicons_pelvic_tilt(shared, child, mass):
    folder = shared / "people/children"
    walk, static = folder / f"child{child}_walk.c3d", folder / f"child{child}_static.c3d"
    found = jw.analyze(folder / "gpl-3.0/rajagopal_plug_in_gait.osim", walk, static=static, bands=False)
    assert found.summary.verdict == "pass" and found.model.total_mass == pytest.approx(mass, abs=0.1)
    vicon = jw.read_recording(walk).computed["RPelvisAngles"].values[:, 0]
    assert np.nanstd(np.degrees(column(found, found.fit.q, "pelvis_tilt")) + vicon) < 3


def test_a_c3d_file_gives_its_recorded_mass(shared):
    assert jw.read_recording(shared / "people/children/child4_static.c3d").mass == 25


def test_running_has_leg_moments_throughout_and_a_cycle_with_its_peak(shared):
    folder = shared / "people/running"
    options = {"forces": folder / "run5_grf.mot", "scale": True, "mass": 80.47, "bands": False}
    found = jw.analyze(folder / "generic.osim", folder / "run5.trc", **options)
    for name in "knee_angle_r", "knee_angle_l":
        knee = column(found, found.moments.tau_per_mass, name)
        assert np.isfinite(knee).all()
        assert np.abs(found.gait.curves["moment_per_kg", name].mean).max() == pytest.approx(np.abs(knee).max(), rel=0.1)


def test_sit_to_stand_has_leg_moments_while_the_seat_is_unloaded(shared):
    folder = shared / "people/tasks"
    found = jw.analyze(
        folder / "scaled.osim", folder / "sit_to_stand.trc", forces=folder / "sit_to_stand_grf.mot", bands=False
    )
    height, known = (
        column(found, found.fit.q, "pelvis_ty"),
        np.isfinite(column(found, found.moments.tau, "knee_angle_r")),
    )
    assert known[height > height.min() + 0.08].all() and not known[height < height.min() + 0.005].any()


def test_one_leg_whose_bodies_share_a_scans_frame_gives_its_authors_peaks(shared):
    folder = shared / "people/one_leg"
    found = jw.analyze(folder / "model.osim", folder / "walk.c3d", bands=False)
    authors = jw.read_table(folder / "expected_id.sto")
    for name in "knee_angle_r", "ankle_angle_r":
        ours, theirs = column(found, found.moments.tau, name), authors[f"{name}_moment"]
        assert_allclose([np.nanmin(ours), np.nanmax(ours)], [theirs.min(), theirs.max()], rtol=0.1)


def test_a_marker_far_from_the_generic_models_is_placed(shared):
    folder = shared / "people/tasks"
    found = jw.analyze(folder / "generic.osim", folder / "walk.trc", static=folder / "static.trc", bands=False)
    assert found.summary.metrics["marker_rms"] < 0.006


@pytest.mark.parametrize("case", ["scale_fixed_base_crash", "scale_skew_axis"])
def test_a_larger_copy_of_an_odd_model_gets_its_factor(shared, case):
    path = shared.parent / "cases" / case / "generic.osim"
    generic, time = jw.load_model(path), np.arange(100) / 100
    q = generic.default_q + 0.5 * np.sin(np.outer(6 * time, np.linspace(1, 2, generic.nq)))
    motion = jw.MarkerData(time, generic.marker_names, 1.1 * jw.marker_positions(generic, q))
    assert_allclose(jw.scale_model(path, None, [motion]).factors["thigh"], 1.1, atol=0.02)


@pytest.mark.parametrize(
    "posture",
    [
        {"hip_flexion": 35, "knee_flexion": 45, "ankle_dorsiflexion": 15},
        {"ankle_dorsiflexion": -25},
        {"hip_rotation": 20},
    ],
)
def test_scaling_keeps_the_posture_of_one_who_also_stands_that_way(gait, posture):
    model, time, random = gait.model, np.arange(120) / 100, np.random.default_rng(1)
    offset = np.radians([posture.get(name[:-2], 0) for name in model.coordinate_names])
    truth = np.clip(gait.walk.at(time).q + offset / 2, model.lower, model.upper)
    static, walk = (
        jw.MarkerData(
            time,
            model.marker_names,
            jw.marker_positions(model, q) + random.normal(0, 1e-3, (120, len(model.marker_names), 3)),
        )
        for q in (model.default_q + offset, truth)
    )
    found = jw.fit_markers(jw.scale_model(gait.files.model, static, [walk], mass=72).model, walk).q
    assert np.degrees(np.abs((found - truth).mean(axis=0)[6:])).max() < 1.5


def test_squats_are_cycles_that_keep_their_depth(gait, tmp_path):
    model, time = gait.model, np.arange(700) / 100
    bend, q = np.sin(np.pi * np.clip(time - 0.5, 0, 6) / 2) ** 2, np.tile(model.default_q, (700, 1))
    for side in "rl":
        for name, angle in ("hip_flexion", 0.9), ("knee_flexion", 1.4), ("ankle_dorsiflexion", 0.5):
            q[:, model.coordinate_names.index(f"{name}_{side}")] = angle * bend
    foot = jw.forward_kinematics(model, q, "foot_r")[:, :3, 3]
    q[:, [model.coordinate_names.index(f"pelvis_t{axis}") for axis in "xyz"]] -= foot - foot[0]
    jw.write_trc(tmp_path / "t.trc", jw.MarkerData(time, model.marker_names, jw.marker_positions(model, q)))
    found = jw.analyze(gait.files.model, tmp_path / "t.trc", bands=False).gait
    assert found.repeats
    assert_allclose(found.strides["foot_r"].mean(axis=1), [1.5, 3.5, 5.5], atol=0.01)
    assert found.curves["angle", "knee_flexion_r"].mean[50] == pytest.approx(1.4, abs=0.01)


def test_plates_that_are_loaded_together_share_an_offset_that_is_not_corrected(shared):
    folder = shared / "people/tasks"
    options = {"forces": folder / "sit_to_stand_grf.mot", "correct": "plate_position_offset", "bands": False}
    metrics = jw.analyze(folder / "scaled.osim", folder / "sit_to_stand.trc", **options).summary.metrics
    assert_allclose(*metrics["plate_position_offsets"].values())
    assert not metrics["corrected"]
