"""From a laboratory's raw data to moments: axes, plates, feet, validity and gait cycles."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from walkers import codes, message

import jointwise as jw
from jointwise.demo.walk import PERIOD, STANCE, STRIDE
from jointwise.people.lab.feet import find_feet
from jointwise.people.lab.plates import assign_plates
from jointwise.people.moments.net import solve_moments
from jointwise.people.opensim.setups import read_setup

TIME, FAST = np.arange(-30, 301) / 100, np.arange(-300, 3001) / 1000
pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")


def floor_plate(gait, name, x, z=(-0.3, 0.3), belt=0.0):
    """What a plate over those ranges measures of the synthetic walk: each foot whose centre of pressure is on it."""
    force, moment = np.zeros((2, len(FAST), 3))
    for load in gait.walk.at(FAST).loads:
        point = load.point - np.outer(FAST, (belt, 0, 0))
        on = ((x[0] < point[:, 0]) & (point[:, 0] < x[1]) & (z[0] < point[:, 2]) & (point[:, 2] < z[1]))[:, None]
        force += on * load.force
        moment += on * (load.torque + np.cross(point, load.force))
    corners = np.array([(x[0], 0, z[0]), (x[1], 0, z[0]), (x[1], 0, z[1]), (x[0], 0, z[1])])
    return jw.ForcePlate(name, FAST, force, moment, corners.mean(axis=0), corners)


def under_step(gait, step):
    return floor_plate(gait, str(step), (step * STRIDE / 2 - 0.2, step * STRIDE / 2 + 0.35))


def solve(gait, plates, overrides=None, belt=0.0):
    model, q = gait.model, gait.walk.at(TIME).q - np.outer(TIME, belt * np.eye(21)[3])
    feet = find_feet(model, TIME, q)
    found = assign_plates(model, feet, TIME, plates, 20.0, overrides or {}, True)
    return found, solve_moments(model, TIME, q, found.forces, 40.0, 20.0, False, feet, found.reasons)


def knee(gait, result, side):
    index = gait.model.coordinate_names.index(f"knee_flexion_{side}")
    return result.tau[:, index], gait.walk.at(TIME).tau[:, index]


def assert_nothing_wrong_is_passed_off(gait, result):
    for side in "rl":
        ours, truth = knee(gait, result, side)
        known = ~np.isnan(ours) & (TIME > -0.2) & (TIME < 2.9)
        assert known.any()
        assert_allclose(ours[known], truth[known], atol=2)  # Of a peak of 40 N m; contacts start at 20 N.


def test_steps_off_the_plates_are_never_moments(gait):
    found, result = solve(gait, [under_step(gait, 1), under_step(gait, 2)])
    assert [(contact.plate, contact.body) for contact in found.contacts] == [("1", "foot_l"), ("2", "foot_r")]
    assert_allclose([(c.start, c.end) for c in found.contacts], PERIOD * (np.add([[0.5], [1]], (0, STANCE))), atol=0.02)
    assert_nothing_wrong_is_passed_off(gait, result)
    assert result.valid[(TIME > 0.8) & (TIME < 1.55)].all()
    assert (result.validity[(TIME < 0.65) | (TIME > 1.7)] == jw.Validity.OFF_PLATES).all()
    assert "foot_r" in message(result, "off_plates")


def test_a_foot_over_the_edge_is_flagged_unless_the_next_plate_takes_it(gait):
    heel, toe = (
        floor_plate(gait, "heel", (STRIDE - 0.3, STRIDE + 0.05)),
        floor_plate(gait, "toe", (STRIDE + 0.05, STRIDE + 0.4)),
    )
    stance = (TIME > 1.25) & (TIME < 1.6)
    _, result = solve(gait, [under_step(gait, 1), heel])
    assert (result.validity[stance] == jw.Validity.PARTLY_ON_PLATE).all()
    assert_nothing_wrong_is_passed_off(gait, result)
    found, result = solve(gait, [under_step(gait, 1), heel, toe])
    assert [contact.body for contact in found.contacts] == ["foot_l", "foot_r", "foot_r"]
    assert result.valid[stance & (TIME < 1.55)].all()
    assert_nothing_wrong_is_passed_off(gait, result)


@pytest.mark.parametrize("has_corners", [True, False])
def test_two_feet_on_one_plate(gait, has_corners):
    plate = floor_plate(gait, "long", (-2, 6))
    found, result = solve(gait, [plate if has_corners else replace(plate, corners=None)])
    assert [contact.body[-1] for contact in found.contacts] == list("lrlrlrl")
    phase = TIME / PERIOD % 0.5
    assert not result.valid[(phase > 0.03) & (phase < 0.1)].any()
    assert result.valid[(phase > 0.22) & (phase < 0.4) & (TIME > 0) & (TIME < 2.8)].all()
    assert_nothing_wrong_is_passed_off(gait, result)


def test_split_belt_with_drifting_baselines(gait):
    belt = STRIDE / PERIOD
    clean = [floor_plate(gait, name, (-1, 1), z, belt) for name, z in (("a", (-0.4, 0)), ("b", (0, 0.4)))]
    drift = np.outer(25 + 3 * FAST, (0.2, 1, -0.1))
    drifting = [replace(p, force=p.force + drift, moment=p.moment + np.cross(p.surface, drift)) for p in clean]
    found, result = solve(gait, drifting, belt=belt)
    assert {(contact.plate, contact.body) for contact in found.contacts} == {("a", "foot_l"), ("b", "foot_r")}
    assert "baseline_removed" in codes(found)
    assert result.valid.all()
    assert_nothing_wrong_is_passed_off(gait, result)


def test_overrides(gait):
    plates = [under_step(gait, 1), under_step(gait, 2)]
    found, result = solve(gait, plates, {"1": "ignore", "2@1.3": "foot_l"})
    assert [(contact.body, contact.is_set) for contact in found.contacts] == [(None, True), ("foot_l", True)]
    assert "contact_doubtful" in codes(found)
    assert not result.valid[TIME < 2].any()
    for overrides, cause in (
        ({"3": "foot_l"}, "no plate"),
        ({"1": "foot"}, "no body"),
        ({"1@2": "ignore"}, "no contact"),
    ):
        with pytest.raises(jw.InputError, match=cause):
            solve(gait, plates, overrides)


def test_without_forces_swing_moments_remain(gait):
    result = jw.joint_moments(gait.model, TIME, gait.walk.at(TIME).q, cutoff=40)
    assert_nothing_wrong_is_passed_off(gait, result)
    assert (result.validity == jw.Validity.NO_FORCE_DATA).all()


@pytest.mark.parametrize(
    ("up", "axes"),
    [
        ("z", [[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
        ("x", [[0, 1, 0], [-1, 0, 0], [0, 0, 1]]),
        ("-y", np.diag([-1, -1, 1])),
    ],
)
@pytest.mark.parametrize("forces", ["synthetic_forces.mot", "synthetic_forces.xml", None])
def test_joint_moments_do_not_depend_on_the_up_axis(gait, tmp_path, up, axes, forces):
    trial, table = jw.read_markers(gait.files.markers), jw.read_table(gait.files.forces.with_suffix(".mot"))
    jw.write_trc(tmp_path / "t.trc", jw.MarkerData(trial.time, trial.names, trial.positions @ np.transpose(axes)))
    turned = (table.values.reshape(-1, 3) @ np.transpose(axes)).reshape(table.values.shape)
    jw.write_table(tmp_path / "synthetic_forces.mot", jw.Table(table.time, table.names, turned))
    (tmp_path / "synthetic_forces.xml").write_text(gait.files.forces.read_text())
    result = jw.analyze(gait.files.model, tmp_path / "t.trc", forces=forces and tmp_path / forces)
    reference = jw.analyze(gait.files.model, gait.files.markers, forces=forces and gait.files.forces.with_name(forces))
    assert result.summary.settings["up"] == up
    assert_allclose(result.moments.tau[:, 6:], reference.moments.tau[:, 6:], atol=1e-5)
    if up == "z":
        wrong = jw.analyze(gait.files.model, tmp_path / "t.trc", forces=forces and tmp_path / forces, up="y", end=0)
        assert "looks like z" in message(wrong.summary, "up_axis_doubtful")


def test_one_who_lies_down_does_not_change_the_up_axis(gait, tmp_path):
    q = np.tile(gait.model.default_q, (20, 1))
    q[:, [0, 3, 4]] = np.radians(85), 2.0, 0.15
    jw.write_trc(
        tmp_path / "t.trc", jw.MarkerData(TIME[:20], gait.model.marker_names, jw.marker_positions(gait.model, q))
    )
    assert jw.analyze(gait.files.model, tmp_path / "t.trc").summary.settings["up"] == "y"


def test_forces_on_their_own_clock(gait, tmp_path):
    table = jw.read_table(gait.files.forces.with_suffix(".mot"))
    jw.write_table(tmp_path / "late.mot", jw.Table(table.time[::4] + 5, table.names, table.values[::4]))
    result = jw.analyze(gait.files.model, gait.files.markers, forces=tmp_path / "late.mot", config={"force_delay": 5})
    assert_allclose(
        result.moments.tau,
        jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces).moments.tau,
        atol=0.5,
    )


@pytest.mark.parametrize(("with_forces", "tolerance"), [(True, 0.02), (False, 0.05)])
def test_events_and_cycle_curves_match_the_truth(gait, tmp_path, with_forces, tolerance):
    result = jw.analyze(
        gait.files.model, gait.files.markers, forces=gait.files.forces if with_forces else None, out=tmp_path
    )
    events = [event for event in result.gait.events if event.foot == "foot_r"]
    assert {event.source for event in events} == {"force" if with_forces else "motion"}
    assert_allclose([e.time for e in events if e.kind == "strike"], PERIOD * np.arange(4), atol=tolerance)
    assert_allclose([e.time for e in events if e.kind == "off"][-3:], PERIOD * (np.arange(3) + STANCE), atol=tolerance)
    with (tmp_path / "cycles.csv").open() as stream:
        rows = [
            row for row in csv.DictReader(stream) if (row["quantity"], row["coordinate"]) == ("angle", "knee_flexion_l")
        ]
    start = result.gait.strides["foot_l"][0, 0]
    truth = gait.walk.at(start + np.linspace(0, PERIOD, 101)).q[:, gait.model.coordinate_names.index("knee_flexion_l")]
    assert_allclose([float(row["mean"]) for row in rows], np.degrees(truth), atol=2)
    assert_allclose(
        np.genfromtxt(tmp_path / "moments.csv", delimiter=",", skip_header=1)[:, 1:], result.moments.tau, rtol=1e-9
    )
    assert_array_equal(result.to_pandas()["fit", "knee_flexion_l"], result.fit.to_pandas()["knee_flexion_l"])


def test_cycle_curves_skip_nan():
    time = np.arange(301) / 100
    values = np.where(np.abs(time - 2.5) < 0.1, np.nan, time)
    curves = jw.cycle_curves(time, values, [(0, 1), (1, 2), (2, 3)])
    assert_allclose(curves.mean[[0, 50]], (1, 1))
    assert_allclose(curves.spread[[0, 50]], (1, np.sqrt(0.5)))
    assert list(curves.count[[0, 50]]) == [3, 2]


def test_single_cycles_are_the_signal_as_it_was_given():
    time = np.arange(701) / 100
    values = np.column_stack([time, -2 * time])
    curves = jw.cycle_curves(time, values, [(n, n + 1) for n in range(7)])
    values[:] = 0
    truth = (np.arange(7)[:, None] + np.linspace(0, 1, 101))[..., None] * [1, -2]
    assert curves.n_cycles == 7
    assert_allclose(curves.cycles, truth, atol=1e-12)
    assert_allclose(curves.at_most(7), truth, atol=1e-12)
    assert_allclose(curves.at_most(3), truth[[0, 3, 6]], atol=1e-12)


def test_names_in_csv_files_stay_text(gait, tmp_path):
    (tmp_path / "m.osim").write_text(gait.files.model.read_text().replace("lumbar_bending", "=1+1"))
    jw.analyze(tmp_path / "m.osim", gait.files.markers, out=tmp_path)
    for name in ("coordinates.csv", "cycles.csv"):
        assert ",'=1+1," in (tmp_path / name).read_text()


def test_every_estimator_setting_is_recorded_and_repeats(gait, tmp_path):
    (tmp_path / "c.toml").write_text(f"""
        robust = true
        limit_sigma = 0.1
        tracking = '{gait.files.model.with_name("true_coordinates.mot")}'
        priors.lumbar_bending = {{mean = 0.1, sigma = 0.01}}
        [[covariance]]
        markers = ["RASI"]
        matrix = [[1e-4, 0, 0], [0, 4e-4, 0], [0, 0, 1e-4]]""")
    first = jw.analyze(
        gait.files.model, gait.files.markers, config=tmp_path / "c.toml", mass=70, end=1, out=tmp_path / "a"
    )
    stated = message(first.summary, "estimator")
    assert all(
        word in stated for word in ("Cauchy", "RASI", "soft limits", "lumbar_bending", "whole-trial", "tracking")
    )
    assert jw.load_model(tmp_path / "a/model.osim").total_mass == pytest.approx(70)
    again = jw.analyze(gait.files.model, gait.files.markers, config=tmp_path / "a/summary.json")
    assert_array_equal(again.fit.q, first.fit.q)
    assert json.loads((tmp_path / "a/summary.json").read_text())["settings"]["loss"] == "cauchy"


@pytest.mark.parametrize("case", ["gait2354_walk", "rajagopal_walk"])
def test_force_tables_need_no_xml(shared, case):
    ik, dynamics = (read_setup(shared / "opensim" / case / f"setup_{tool}.xml") for tool in ("ik", "id"))
    table = jw.read_external_loads(dynamics.loads).paths[-1]
    alone, told = (jw.analyze(ik.model, ik.markers, forces=forces).moments for forces in (table, dynamics.loads))
    assert_array_equal(alone.valid, told.valid)
    assert alone.valid[(alone.time > 0.5) & (alone.time < 1.8)].all()
    for joint in ("hip_flexion_r", "knee_angle_l", "ankle_angle_r"):  # They differ by the swing-phase noise.
        index = alone.names.index(joint)
        assert np.sqrt(np.nanmean((alone.tau - told.tau)[:, index] ** 2)) < 0.05 * np.nanmax(np.abs(told.tau[:, index]))


def test_c3d_walk_from_its_raw_files(shared, tmp_path):
    folder = shared / "opensim/c3d_walk"
    result = jw.analyze(
        folder / "model_generic.osim",
        folder / "task.c3d",
        static=folder / "static.c3d",
        markers=folder / "markers.xml",
        mass=41.5,
        cutoff=6,  # As in OpenSim's result.
        out=tmp_path,
    )
    assert [(contact.plate, contact.body) for contact in result.contacts] == [("1", "calcn_l"), ("2", "calcn_r")]
    assert jw.load_model(tmp_path / "model.osim").total_mass == pytest.approx(41.5)
    expected, moments = jw.read_table(folder / "expected/id.sto"), result.moments
    rows = np.rint(expected.time * 100).astype(int)  # Its clock starts at the C3D's first frame.
    valid = moments.valid[rows]
    assert valid[(expected.time > 1.3) & (expected.time < 1.95)].all()  # The steps before and after miss the plates.
    assert not moments.valid[np.r_[:120, 205:364]].any()
    for name in (f"{joint}_{side}" for joint in ("hip_flexion", "knee_angle", "ankle_angle") for side in "rl"):
        ours = moments.tau[rows, moments.names.index(name)]
        assert np.corrcoef(ours[valid], expected[f"{name}_moment"][valid])[0, 1] > 0.95, name


@pytest.mark.parametrize("window", [(0.1, 0.6), (1.05, 1.25), (0.7, 0.8)])
def test_a_short_stretch_on_a_treadmill_passes_no_stance_off_as_swing(shared, window):
    ik, dynamics = (read_setup(shared / f"opensim/gait2354_walk/setup_{tool}.xml") for tool in ("ik", "id"))
    measured, bare = (
        jw.analyze(ik.model, ik.markers, forces=forces, start=window[0], end=window[1]).moments
        for forces in (dynamics.loads, None)
    )
    assert measured.valid.all()
    assert not (np.abs(bare.tau - measured.tau)[:, 6:] > 5).any()


def test_a_hidden_foot_costs_neither_the_other_its_contact_nor_invents_events(gait, tmp_path):
    trial = jw.read_markers(gait.files.markers)
    positions = trial.positions.copy()
    positions[np.ix_(np.abs(trial.time - 1.4) < 0.45, [name in ("LHEE", "LMT1", "LMT5") for name in trial.names])] = (
        np.nan
    )
    jw.write_trc(tmp_path / "t.trc", jw.MarkerData(trial.time, trial.names, positions))
    result = jw.analyze(gait.files.model, tmp_path / "t.trc", forces=gait.files.forces.with_suffix(".mot"))
    assert np.isfinite(result.moments.to_pandas()["tau", "knee_flexion_r"]).all()
    clean = jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces, bands=False)
    hidden, true = (
        [(e.kind, round(e.time, 2)) for e in run.gait.events if e.foot == "foot_l" and 0.7 < e.time < 2.2]
        for run in (result, clean)
    )
    assert hidden == true


def test_events_on_a_single_belt_are_not_its_change_of_foot(gait, tmp_path):
    plate = floor_plate(gait, "long", (-2, 6))
    point = np.cross((0, 1, 0), plate.moment) / plate.force[:, 1:2]
    labels = [f"ground_{part}{axis}" for part in ("force_v", "force_p", "torque_") for axis in "xyz"]
    jw.write_table(
        tmp_path / "f.mot",
        jw.Table(FAST, labels, np.hstack([plate.force, point, plate.moment - np.cross(point, plate.force)])),
    )
    result = jw.analyze(gait.files.model, gait.files.markers, forces=tmp_path / "f.mot", start=0.2, end=2.9)
    assert_allclose(
        [e.time for e in result.gait.events if (e.foot, e.kind) == ("foot_r", "strike")], [1.1, 2.2], atol=0.03
    )


def test_faults_of_the_plates_are_named(gait):
    plate = under_step(gait, 2)
    assert "plate_baseline" in codes(solve(gait, [replace(plate, force=plate.force + np.array([0, 70, 0]))])[0])
    assert "no_contact" in codes(solve(gait, [replace(plate, force=plate.force / 1000)])[0])


def test_the_static_trial_weighs_and_checks_the_subject(shared, tmp_path):
    folder = shared / "opensim/c3d_walk"
    files = {"static": folder / "static.c3d", "markers": folder / "markers.xml"}
    weighed = jw.analyze(
        folder / "model_generic.osim", folder / "task.c3d", **files, out=tmp_path, config={"force_delay": 0.02}
    )
    assert weighed.model.total_mass == pytest.approx(41.5, rel=0.05)  # The mass of the case's scale setup.
    assert "static_mismatch" not in codes(weighed.summary)
    assert "mass_mismatch" in codes(
        jw.analyze(folder / "model_generic.osim", folder / "task.c3d", **files, mass=68).summary
    )
    assert "markers_replaced" in codes(
        jw.analyze(tmp_path / "model.osim", folder / "task.c3d", markers=files["markers"]).summary
    )
    static, walk = jw.read_markers(folder / "static.trc"), jw.read_markers(folder / "task.trc")
    other = jw.MarkerData(static.time, static.names, 1.05 * static.positions)
    assert "static_mismatch" in codes(
        jw.scale_model(folder / "model_generic.osim", other, walk, marker_set=files["markers"])
    )
