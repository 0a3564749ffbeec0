"""Defaults beyond level walking along x: other headings and floors, children, running, a seat, and one leg."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from walkers import codes

import jointwise as jw

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")

_DOCUMENT = '<OpenSimDocument Version="40000"><{0} name="check">{1}</{0}></OpenSimDocument>'
_LOAD = """<ExternalForce name="load{n}"><applied_to_body>{body}</applied_to_body>
    <force_identifier>load{n}_f</force_identifier><point_identifier>load{n}_p</point_identifier>
    <torque_identifier>load{n}_t</torque_identifier></ExternalForce>"""
_DYNAMICS = """<model_file>{model}</model_file><results_directory>{folder}</results_directory>
    <forces_to_exclude>Muscles</forces_to_exclude><external_loads_file>loads.xml</external_loads_file>
    <coordinates_file>q.mot</coordinates_file><output_gen_force_file>id.sto</output_gen_force_file>"""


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


def test_a_length_that_a_locked_coordinate_holds_is_scaled(gait, tmp_path):
    top = ElementTree.parse(gait.files.model)
    knee = top.find(".//CustomJoint[@name='knee_r']")
    knee.find(".//translation").text = "0 0 0"
    length = "<Coordinate name='length'><default_value>-0.42875</default_value><locked>true</locked></Coordinate>"
    knee.find("coordinates").append(ElementTree.fromstring(length))
    axis = knee.find(".//TransformAxis[@name='translation2']")
    axis.find("coordinates").text = "length"
    axis.remove(axis.find("Constant"))
    axis.append(
        ElementTree.fromstring("<LinearFunction name='function'><coefficients>1 0</coefficients></LinearFunction>")
    )
    top.write(tmp_path / "m.osim")
    walk = gait.walk.markers(np.arange(110) / 100, 0)
    scaled = jw.scale_model(tmp_path / "m.osim", None, [replace(walk, positions=1.15 * walk.positions)], mass=90)
    assert_allclose(list(scaled.factors.values()), 1.15, atol=0.005)
    assert max(scaled.marker_errors.values()) < 0.001


@pytest.mark.parametrize("deeper", [0.0, 0.04])
def test_the_hips_follow_the_regression_unless_the_pelvis_is_the_models(gait, tmp_path, deeper):
    """The model's hips are 2.3 cm farther out than Harrington's. Under other labels, its landmarks are not known."""
    outs = []
    for label in "ASI", "FRONT":
        text = gait.files.model.read_text().replace("0.0875<", "0.11<").replace("ASI", label)
        (path := tmp_path / "m.osim").write_text(text)
        model = jw.load_model(path)
        points = jw.marker_positions(model, model.default_q)
        points[[model.marker_names.index(name) for name in ("RPSI", "LPSI")], 0] -= deeper
        scaled = jw.scale_model(path, jw.MarkerData([0.0], model.marker_names, points[None]), mass=72).model
        outs.append(jw.forward_kinematics(scaled, model.default_q, "femur_r")[2, 3])
    assert outs[0] < outs[1] - 0.005 if deeper else outs == pytest.approx([0.11, 0.11], abs=1e-4)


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


def test_the_trials_of_one_session_get_one_account_of_the_plates(shared, tmp_path):
    folder = (shared / "people/tasks").as_posix()
    (tmp_path / "study.toml").write_text(
        f'model = "{folder}/scaled.osim"\ntrials = "{folder}/*.trc"\nexclude = "{folder}/static.trc"\n'
        'forces = "{folder}/{trial}_grf.mot"\nbands = false\n'
    )
    study = jw.run_study(tmp_path / "study.toml")
    (session,) = study.summary.metrics["sessions"].values()
    assert len(session["trials"]) == 4 and "plate_position_offset" not in codes(study.summary)
    for trial in study.trials:
        metrics = json.loads((trial.folder / "summary.json").read_text())["metrics"]
        for plate, offset in metrics["plate_position_offsets"].items():
            assert_allclose(offset[::2], session["plate_position_offsets"][plate][::2], atol=0.012)


def test_walks_both_ways_find_an_offset_that_one_walk_leaves_in_doubt(gait, tmp_path):
    for name, degrees in ("there", 0), ("back", 180):
        (tmp_path / name).mkdir()
        _, path = moved_trial(gait, tmp_path / name, degrees, [0, 0, 0])
        table = jw.read_table(path)
        values = table.values + 0.022 * np.char.endswith(table.names, "_px")
        jw.write_table(tmp_path / f"{name}.mot", jw.Table(table.time + 0.03, table.names, values))
        (tmp_path / name / "t.trc").rename(tmp_path / f"{name}.trc")
    (tmp_path / "study.toml").write_text(
        f'model = "{gait.files.model.as_posix()}"\ntrials = "*.trc"\nforces = "{{trial}}.mot"\nbands = false\n'
    )
    study = jw.run_study(tmp_path / "study.toml")
    (session,) = study.summary.metrics["sessions"].values()
    assert_allclose(list(session["plate_position_offsets"].values()), [[0.022, np.nan, 0]] * 2, atol=0.002)
    assert session["force_time_offset"] == pytest.approx(0.03, abs=0.002)
    assert "plate_position_offset" in codes(study.summary)
    alone = json.loads((study.trials[0].folder / "summary.json").read_text())["metrics"]
    assert session["plate_position_offsets_se"]["r"][0] < 0.2 * alone["plate_position_offsets_se"]["r"][0]


def test_plates_on_a_clock_that_is_a_step_late_go_to_the_right_feet(gait, tmp_path):
    table = jw.read_table(path := gait.files.forces.with_suffix(".mot"))
    jw.write_table(tmp_path / "f.mot", replace(table, time=table.time + 0.6))
    options = {"forces": tmp_path / "f.mot", "bands": False, "start": 0.2, "end": 2.8}
    late = jw.analyze(gait.files.model, gait.files.markers, **options)
    assert [f.code for f in late.summary.findings if f.severity == "warn" and not f.cause] == ["force_time_offset"]
    assert np.isnan(column(late, late.moments.tau, "knee_flexion_r")).all()
    mended = jw.analyze(gait.files.model, gait.files.markers, correct="all", **options)
    plain = jw.analyze(gait.files.model, gait.files.markers, **options | {"forces": path})
    assert_allclose(mended.moments.tau[:, 6:], plain.moments.tau[:, 6:], atol=1.5)  # N m


def posed(gait, folder, time, q):
    jw.write_trc(folder / "t.trc", jw.MarkerData(time, gait.model.marker_names, jw.marker_positions(gait.model, q)))
    return folder / "t.trc"


def test_the_pelvis_curves_of_a_walk_round_a_circle_are_those_of_a_straight_one(gait, tmp_path):
    time, radius = np.arange(500) / 100, 3.0
    points = jw.marker_positions(gait.model, q := gait.walk.at(time).q)
    curves = []
    for bend in 0, 1:
        along = np.polyval(np.polyfit(time, q[:, 3], 1), time)
        turn, local = (
            Rotation.from_rotvec(np.outer(along / radius, [0, bend, 0])),
            points - np.outer(along, [bend, 0, 0])[:, None],
        )
        moved = np.einsum("fij,fmj->fmi", turn.as_matrix(), np.add(local, [0, 0, radius * bend]))
        jw.write_trc(tmp_path / "t.trc", jw.MarkerData(time, gait.model.marker_names, moved))
        found = jw.analyze(gait.files.model, tmp_path / "t.trc", bands=False).gait
        curves.append([found.curves["angle", f"pelvis_{name}"].cycles[1] for name in ("tilt", "list", "rotation")])
    assert_allclose(*np.degrees(curves), atol=1)


@pytest.mark.parametrize("rise", [0.17, -0.17])
def test_each_step_of_a_stair_has_its_events_and_its_moments(gait, tmp_path, rise):
    """Each foot is lifted by two steps in the middle of its swing, and the pelvis follows."""
    model, time = gait.model, np.arange(-40, 480) / 100
    truth, bodies = gait.walk.at(time), [marker.body for marker in model.structure.description.markers]

    def lift(time, phase):
        cycles = time / 1.1 - phase
        return 2 * rise * (np.floor(cycles) + phase + np.sin(np.pi / 2 * np.clip((cycles % 1 - 0.66) / 0.3, 0, 1)) ** 2)

    heights = {"foot_r": lift(time, 0), "foot_l": lift(time, 0.5)}
    pelvis = np.minimum(*heights.values()) + 0 * time
    pelvis = np.convolve(np.pad(pelvis, 27, "reflect", reflect_type="odd"), np.ones(55) / 55, "valid") - 0.12
    points = jw.marker_positions(model, truth.q)
    points[..., 1] += np.column_stack([heights.get(body, pelvis) for body in bodies])
    weights = {
        name: 1e-4 if body[:3] in ("fem", "tib") else 1 for name, body in zip(model.marker_names, bodies, strict=True)
    }
    q = jw.fit_markers(model, jw.MarkerData(time, model.marker_names, points), weights).q
    trial = posed(gait, tmp_path, time, q)
    strikes = [
        event.time for event in jw.analyze(gait.files.model, trial, bands=False).gait.events if event.kind == "strike"
    ]
    assert_allclose(strikes, 0.55 * np.arange(9), atol=0.06)

    parts = [[load.force, load.point + np.outer(heights[load.frame], [0, 1, 0]), load.torque] for load in truth.loads]
    names = jw.read_table(gait.files.forces.with_suffix(".mot")).names
    jw.write_table(tmp_path / "f.mot", jw.Table(time, names, np.hstack([part for load in parts for part in load])))
    found = jw.analyze(gait.files.model, trial, forces=tmp_path / "f.mot", bands=False)
    loads = [replace(load, point=point) for load, (_, point, _) in zip(truth.loads, parts, strict=True)]
    expected = jw.joint_moments(
        model,
        time,
        q,
        [jw.ExternalForce(v.frame, v.frame, time, v.force, v.torque, v.point) for v in loads],
        cutoff=found.moments.cutoff,
        assume_no_contact=True,
    )
    assert_allclose(found.moments.tau[10:-10, 6:], expected.tau[10:-10, 6:], atol=2)  # N m, of peaks near 150


def test_a_landing_raises_the_cut_off_that_still_markers_ask_for(gait, tmp_path):
    time, fast = np.arange(400) / 100, np.arange(4000) / 1000
    q = gait.model.default_q + np.outer(np.sin(time), np.char.startswith(gait.model.coordinate_names, "lumbar")) / 5
    foot, cutoffs = jw.forward_kinematics(gait.model, q[0], "foot_r")[:3, 3], []
    for peak in 0, 1500:
        force = np.outer(700 + peak * np.exp(-(((fast - 2) / 0.04) ** 2)), [0, 1, 0])
        names = [f"ground_force_{part}{axis}" for part in "vp" for axis in "xyz"]
        jw.write_table(tmp_path / "f.mot", jw.Table(fast, names, np.hstack([force, np.tile(foot, (4000, 1))])))
        found = jw.analyze(gait.files.model, posed(gait, tmp_path, time, q), forces=tmp_path / "f.mot", bands=False)
        cutoffs.append(found.moments.cutoff)
    assert cutoffs[0] < 5 and np.max(found.moments.loads[0].force) > 0.9 * 2200


def test_a_drop_jump_has_leg_moments_through_its_landing_and_no_stride(shared):
    folder = shared / "people/tasks"
    found = jw.analyze(
        folder / "scaled.osim", folder / "drop_jump.trc", forces=folder / "drop_jump_grf.mot", bands=False
    )
    strike, off = (
        next(e.time for e in found.gait.events if (e.kind, e.source) == (kind, "force")) for kind in ("strike", "off")
    )
    landing = (found.fit.time >= strike - 0.1) & (found.fit.time <= off)
    assert all(np.isfinite(column(found, found.moments.tau, f"knee_angle_{side}")[landing]).all() for side in "rl")
    assert found.gait.repeats


def test_the_user_names_the_feet(gait):
    options = {"forces": gait.files.forces.with_suffix(".mot"), "bands": False}
    found = jw.analyze(gait.files.model, gait.files.markers, feet=["tibia_r", "foot_l"], **options)
    assert set(found.gait.strides) == {"tibia_r", "foot_l"}
    with pytest.raises(jw.InputError, match="Did you mean 'foot_r'"):
        jw.analyze(gait.files.model, gait.files.markers, feet="fot_r", **options)


def test_a_knee_that_stays_on_its_widened_limit_has_no_angle_there(gait, tmp_path):
    time, knee = np.arange(150) / 100, gait.model.coordinate_names.index("knee_flexion_r")
    truth = gait.walk.at(time).q.copy()
    truth[:, knee] += gait.model.lower[knee] - truth[:, knee].min() - np.radians(30)
    found = jw.analyze(gait.files.model, posed(gait, tmp_path, time, truth), bands=False).fit.q[:, knee]
    beyond = truth[:, knee] < gait.model.lower[knee] - np.radians(20)
    assert beyond.any() and np.array_equal(np.isnan(found), beyond)


@pytest.mark.parametrize(
    ("lacks", "code"), [("contact", "no_contact"), ("cycle", "no_cycle"), ("feet", "root_supported")]
)
def test_a_trial_without_contact_cycle_or_feet_gives_its_angles_and_says_what_is_missing(gait, tmp_path, lacks, code):
    time, model, options = np.arange(80) / 100, gait.files.model, {}
    q = gait.walk.at(time).q
    if lacks == "contact":
        table = jw.read_table(gait.files.forces.with_suffix(".mot"))
        jw.write_table(tmp_path / "f.mot", replace(table, values=0 * table.values))
        options["forces"] = tmp_path / "f.mot"
    if lacks == "feet":
        (model := tmp_path / "m.osim").write_text(gait.files.model.read_text().replace("0 -9.80665 0", "0 0 0"))
    found = jw.analyze(model, posed(gait, tmp_path, time, q), out=tmp_path / "out", **options)
    assert_allclose(found.fit.q, q, atol=1e-4)
    assert code in codes(found.summary)


@pytest.mark.parametrize(
    ("model", "trial", "options"),
    [
        ("running/generic.osim", "run5.trc", {"scale": True, "mass": 80.47}),
        ("tasks/scaled.osim", "sit_to_stand.trc", {"end": 4}),
        ("tasks/scaled.osim", "drop_jump.trc", {"start": 1.55, "end": 2.2}),
        ("one_leg/model.osim", "walk.c3d", {}),
    ],
)
def test_leg_moments_are_opensims_for_the_same_motion_and_loads(shared, opensim, tmp_path, model, trial, options):
    model = shared / "people" / model
    trial = model.with_name(trial)
    forces = {"forces": trial.with_name(f"{trial.stem}_grf.mot")} if trial.suffix == ".trc" else {}
    found = jw.analyze(model, trial, bands=False, **forces, **options)
    if found.scaled:
        found.scaled.write(model := tmp_path / "scaled.osim")
    moments, whole = found.moments, np.isfinite(found.moments.q).all(axis=1)
    loads = "".join(_LOAD.format(n=n, body=load.frame) for n, load in enumerate(moments.loads))
    names = [f"load{n}_{part}{axis}" for n in range(len(moments.loads)) for part in "fpt" for axis in "xyz"]
    values = np.hstack([part for load in moments.loads for part in (load.force, 0 * load.force, load.torque)])
    jw.write_table(tmp_path / "loads.mot", jw.Table(moments.time, names, np.nan_to_num(values)))
    jw.write_table(tmp_path / "q.mot", jw.coordinates_table(found.model, moments.time[whole], moments.q[whole]))
    (tmp_path / "loads.xml").write_text(
        _DOCUMENT.format("ExternalLoads", f"<objects>{loads}</objects><datafile>loads.mot</datafile>")
    )
    (tmp_path / "id.xml").write_text(
        _DOCUMENT.format("InverseDynamicsTool", _DYNAMICS.format(model=model, folder=tmp_path))
    )
    assert opensim.InverseDynamicsTool(str(tmp_path / "id.xml")).run()
    theirs = jw.read_table(tmp_path / "id.sto")
    for name in "hip_flexion_r", "hip_adduction_r", "knee_angle_r", "ankle_angle_r":
        gap = np.interp(moments.time, theirs.time, theirs[f"{name}_moment"]) - column(found, moments.tau, name)
        assert np.nanmax(np.abs(gap[10:-10])) < 0.5  # N m
