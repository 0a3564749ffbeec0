"""`jointwise run` against OpenSim's stored results, and against OpenSim itself on synthetic setups."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from walkers import codes, coupler, edited_model, message, pinned_foot

import jointwise as jw
from jointwise.people.opensim.setups import read_setup

IK_CASES = ["gait2354_walk", "gait10dof_walk", "c3d_walk", "rajagopal_walk", "shoulder_abduction"]
pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")


def copy_case(shared, case, tmp_path):
    folder = shutil.copytree(shared / "opensim" / case, tmp_path / case, copy_function=shutil.copyfile)
    for path in (folder, folder / "expected"):
        path.chmod(0o755)
    return folder


def opensim_cost(setup, table):
    """The cost of the conventions note, for each row of a motion."""
    model, trial = jw.load_model(setup.model), jw.read_markers(setup.markers)
    names = [name for name in setup.weights if name in model.marker_names and name in trial.names]
    q, rows = jw.coordinates_from_table(model, table), np.searchsorted(trial.time, table.time - 1e-9)
    placed = jw.marker_positions(model, q)[:, [model.marker_names.index(name) for name in names]]
    squares = np.sum((placed - trial.positions[rows][:, [trial.names.index(name) for name in names]]) ** 2, axis=2)
    cost = np.average(squares, axis=1, weights=[setup.weights[name] for name in names]) / 2
    for goal in setup.goals:
        index = model.coordinate_names.index(goal.name)
        cost += goal.weight * (q[:, index] - model.default_q[index]) ** 2 / 2
    return cost


@pytest.mark.parametrize("case", IK_CASES)
def test_inverse_kinematics_matches_opensim(shared, tmp_path, case):
    folder = copy_case(shared, case, tmp_path)
    result = jw.run_setup(folder / "setup_ik.xml")
    ours, theirs = jw.read_table(folder / "results/ik.mot"), jw.read_table(folder / "expected/ik.mot")
    assert ours.names == theirs.names
    assert ours.in_degrees
    assert_allclose(ours.time, theirs.time, rtol=0, atol=1e-8)
    setup = read_setup(folder / "setup_ik.xml")
    model = jw.load_model(setup.model).unreduced
    in_metres = [coordinate.kind == "translational" for coordinate in model.structure.layout.positions]
    difference = np.abs(jw.coordinates_from_table(model, ours) - jw.coordinates_from_table(model, theirs))
    close = (difference < np.where(in_metres, 0.02e-3, np.radians(0.02))).all(axis=1)
    assert (close | (opensim_cost(setup, ours) < opensim_cost(setup, theirs))).all()
    errors, expected = jw.read_table(result.outputs[1]), jw.read_table(folder / "expected/ik_marker_errors.sto")
    assert errors.names == expected.names
    assert_allclose(errors.values, expected.values, atol=2e-5)
    assert ("default_time_range" in codes(result)) == (case == "c3d_walk")


@pytest.mark.parametrize(
    ("case", "notes"),
    [
        ("gait2354_walk", {"resampled", "rounded_times", "forces_unfiltered"}),
        ("gait10dof_walk", {"resampled"}),
        ("c3d_walk", {"forces_unfiltered"}),
        ("rajagopal_walk", {"couplings_ignored", "custom_joint_velocity_term"}),
        ("arm26", {"angle_unit_assumed"}),
        ("shoulder_abduction", {"model_forces_applied", "angular_speeds", "loops_ignored"}),
    ],
)
@pytest.mark.parametrize("reference", ["id.sto", "id_unfiltered.sto"])
def test_inverse_dynamics_matches_opensim(shared, tmp_path, case, notes, reference):
    setup = copy_case(shared, case, tmp_path) / "setup_id.xml"
    if reference != "id.sto":
        tag = "<lowpass_cutoff_frequency_for_coordinates>"
        before, after = setup.read_text().split(tag)
        setup.write_text(f"{before}{tag}-1{after[after.index('<') :]}")
    result = jw.run_setup(setup)
    ours, theirs = jw.read_table(setup.parent / "results/id.sto"), jw.read_table(setup.parent / "expected" / reference)
    assert sorted(ours.names) == sorted(theirs.names)
    assert_allclose(ours.time, theirs.time, rtol=0, atol=1e-8)
    for name in theirs.names:
        assert_allclose(
            ours[name], theirs[name], rtol=0, atol=max(1e-3 * np.abs(theirs[name]).max(), 1e-3), err_msg=name
        )
    assert reference != "id.sto" or notes <= codes(result)


def write_setup(path, tool, **properties):
    body = "".join(f"<{tag}>{value}</{tag}>" for tag, value in properties.items())
    path.write_text(f'<OpenSimDocument Version="40000"><{tool} name="t">{body}</{tool}></OpenSimDocument>', "utf-8")
    return path


def ik_setup(gait, folder, tasks="", **properties):
    markers = "".join(
        f'<IKMarkerTask name="{name}"><weight>{1 + n % 3}</weight></IKMarkerTask>'
        for n, name in enumerate(gait.model.marker_names)
    )
    defaults = {
        "model_file": gait.files.model,
        "marker_file": gait.files.markers,
        "time_range": "0.104 0.196",
        "accuracy": 1e-9,
    }
    defaults |= {"output_motion_file": "ik.mot", "IKTaskSet": f"<objects>{markers}{tasks}</objects>"}
    return write_setup(folder / "ik.xml", "InverseKinematicsTool", **defaults | properties)


def id_setup(gait, folder, **properties):
    defaults = {"model_file": gait.files.model, "coordinates_file": gait.files.model.with_name("true_coordinates.mot")}
    defaults |= {"external_loads_file": gait.files.forces, "time_range": "0 1.1", "output_gen_force_file": "id"}
    return write_setup(folder / "id.xml", "InverseDynamicsTool", **defaults | properties)


def task(name, weight, source="default_value", value=0):
    return f"""<IKCoordinateTask name="{name}"><weight>{weight}</weight>
        <value_type>{source}</value_type><value>{value}</value></IKCoordinateTask>"""


@pytest.mark.parametrize("weight", ["Inf", 0.02])
def test_tasks_constraints_and_gaps_match_live_opensim(gait, opensim, tmp_path, weight):
    line = "<LinearFunction><coefficients>0.2 0</coefficients></LinearFunction>"
    locks = {name: {"locked": "true"} for name in ("lumbar_bending", "hip_rotation_r")}
    constraints = coupler("ankle_inversion_l", "knee_flexion_l", line) + pinned_foot([0.02, 0.08, 0.09])
    trial = gait.walk.markers(np.arange(30) / 100, noise=0.002)
    positions = trial.positions.copy()
    positions[14:16, 3] = np.nan
    jw.write_trc(tmp_path / "gaps.trc", jw.MarkerData(trial.time, trial.names, positions))
    setup = ik_setup(
        gait,
        tmp_path,
        task("lumbar_bending", 1)
        + task("pelvis_list", 0.05, "manual_value", 0.2)
        + task("hip_flexion_l", 0.1, "from_file"),
        model_file=edited_model(tmp_path / "m.osim", locks, constraints),
        marker_file="gaps.trc",
        coordinate_file=gait.files.model.with_name("true_coordinates.mot"),
        constraint_weight=weight,
        report_marker_locations="true",
    )
    result = jw.run_setup(setup)
    ours = [jw.read_table(path) for path in result.outputs]
    assert opensim.InverseKinematicsTool(str(setup)).run()
    for table, path, tolerance in zip(ours, result.outputs, (0.02, 2e-5, 2e-5), strict=True):
        theirs = jw.read_table(path)
        assert table.names == theirs.names
        assert_allclose(table.time, theirs.time)
        assert_allclose(table.values, theirs.values, rtol=0, atol=tolerance)
    assert ("constraint_weight_unused" in codes(result)) == (weight != "Inf")


def test_opensim_confirms_the_synthetic_walk(gait, opensim, tmp_path):
    """Its inverse dynamics of the demo's files finds the stated truth: no residual, and the same moments."""
    setup = id_setup(gait, tmp_path)
    ours = jw.read_table(jw.run_setup(setup).outputs[0])
    assert opensim.InverseDynamicsTool(str(setup)).run()
    theirs = jw.read_table(tmp_path / "id.sto")
    truth = jw.moments_table(gait.model, theirs.time, gait.walk.at(theirs.time).tau)
    assert np.abs(truth.values[:, :6]).max() < 1e-9
    for name in theirs.names:
        assert_allclose(ours[name], theirs[name], atol=1e-6)
        assert_allclose(theirs[name], truth[name], atol=0.05)  # The spline's error at 100 Hz.


def test_run_keeps_the_heading_clamped_and_says_so(gait, tmp_path):
    model = edited_model(tmp_path / "m.osim", {"pelvis_rotation": {"clamped": "true", "range": "-0.01 0.01"}})
    result = jw.run_setup(ik_setup(gait, tmp_path, model_file=model))
    assert_allclose(jw.read_table(result.outputs[0])["pelvis_rotation"], np.degrees(0.01))
    assert "heading_clamped" in codes(result)


def test_paths_are_relative_to_the_setup(gait, tmp_path, monkeypatch):
    for folder in ("modèles", "essai n°1"):
        (tmp_path / folder).mkdir()
    shutil.copy(gait.files.model, tmp_path / "modèles/Zoë.osim")
    shutil.copy(gait.files.markers, tmp_path / "essai n°1/歩行.trc")
    ik_setup(gait, tmp_path / "essai n°1", model_file="..\\modèles\\Zoë.osim", marker_file="D:\\old\\歩行.trc")
    monkeypatch.chdir(tmp_path)
    result = jw.run_setup("essai n°1/ik.xml")
    assert len(jw.read_table(tmp_path / "essai n°1/ik.mot").time) == 11
    assert "歩行.trc" in message(result, "file_relocated")


def test_angle_units(gait, tmp_path):
    source = gait.files.model.with_name("true_coordinates.mot")
    table = jw.read_table(source)
    q = jw.coordinates_from_table(gait.model, table)
    assert_allclose(q, gait.walk.at(table.time).q, atol=1e-10)
    assert_allclose(jw.coordinates_from_table(gait.model, jw.Table(table.time, table.names, q, False)), q)
    lines = source.read_text().splitlines(keepends=True)
    (tmp_path / "old.mot").write_text("".join(line for line in lines if not line.startswith(("inDegrees", "version"))))
    with pytest.warns(jw.JointwiseWarning, match="taken as degrees"):
        assert_allclose(jw.coordinates_from_table(gait.model, jw.read_table(tmp_path / "old.mot")), q)
    with pytest.raises(jw.InputError, match="inDegrees"):
        jw.coordinates_from_table(gait.model, jw.Table(table.time, table.names, table.values))


def test_refusals(gait, shared, tmp_path):
    with pytest.raises(jw.InputError, match="overwritten"):
        jw.run_setup(ik_setup(gait, tmp_path, output_motion_file="ik.xml"))
    with pytest.raises(jw.InputError, match="misses the markers"):
        jw.run_setup(ik_setup(gait, tmp_path, time_range="10 11"))
    with pytest.raises(jw.InputError, match="Did you mean 'pelvis_list'"):
        jw.run_setup(ik_setup(gait, tmp_path, task("pelvis_lst", 1)))
    with pytest.raises(jw.UnsupportedError, match="CMCTool"):
        jw.run_setup(write_setup(tmp_path / "cmc.xml", "CMCTool"))
    setup = copy_case(shared, "arm26", tmp_path) / "setup_id.xml"
    setup.write_text(setup.read_text().replace(">Muscles<", "><"))
    with pytest.raises(jw.UnsupportedError, match="add Muscles to <forces_to_exclude>"):
        jw.run_setup(setup)


def test_misspelt_tags_missing_loads_and_faults_of_opensim_are_named(gait, tmp_path):
    text = gait.files.model.read_text()
    knee = text.index('name="knee_r"')
    first, second = (text.index(f'name="rotation{n}"', knee) for n in (1, 2))
    rest = text[second:].replace("rotation2", "rotation1", 1).replace("<value>0<", "<value>0.1<", 1)
    (tmp_path / "m.osim").write_text(text[:first] + text[first:second].replace("rotation1", "rotation2") + rest)
    result = jw.run_setup(
        id_setup(gait, tmp_path, model_file="m.osim", external_loads_file="", external_load_file="f.xml")
    )
    assert "Did you mean 'external_loads_file'" in message(result, "unknown_setting")
    assert "knee_r" in message(result, "opensim_fault_not_copied")
    assert "no_forces" in codes(result)


def rra_setup(gait, folder, **properties):
    defaults = {"model_file": gait.files.model, "external_loads_file": gait.files.forces, "results_directory": "out"}
    defaults |= {"desired_kinematics_file": gait.files.model.with_name("true_coordinates.mot"), "final_time": 0.5}
    return write_setup(folder / "rra.xml", "RRATool", **defaults | properties)


@pytest.mark.parametrize("case", ["gait2354_walk", "rajagopal_walk"])
def test_an_rra_setup_does_better_than_opensim_and_says_whose_solver_it_is(shared, tmp_path, case):
    folder = copy_case(shared, case, tmp_path)
    result = jw.run_setup(folder / "setup_rra.xml")
    assert "not OpenSim's RRA" in message(result, "own_solver")
    assert "force_set_files" in message(result, "settings_unused")
    assert not codes(result) & {"unknown_setting", "residuals_remain", "implausible_adjustment"}
    motion, speeds, _, actuation, errors = map(jw.read_table, result.outputs[:5])
    theirs = jw.read_table(folder / "expected/rra_actuation_force.sto")
    assert motion.names == jw.read_table(folder / "expected/rra_kinematics.sto").names
    assert set(actuation.names) == set(theirs.names)
    assert (motion.time[0], motion.time[-1]) == pytest.approx((theirs.time[0], theirs.time[0] + 1))
    assert np.abs(actuation.values[:, :6]).max() < 0.3 * np.abs(theirs.values[:, :6]).max()
    for name in ("hip_flexion_r", "ankle_angle_r"):
        assert np.corrcoef(np.interp(theirs.time, actuation.time, actuation[name]), theirs[name])[0, 1] > 0.95
    assert np.abs(errors.values).max() < np.radians(3)
    slopes = np.gradient(motion.values, motion.time, axis=0)
    assert (np.std((slopes - speeds.values)[1:-1], axis=0) < 0.15 * np.std(slopes, axis=0) + 1e-3).all()

    stored = json.loads((folder / "expected/rra_summary.json").read_text("utf-8"))
    bodies = {body.name: body for body in jw.load_model(result.outputs[-1]).structure.description.bodies}
    change = sum(bodies[name].mass - mass["before"] for name, mass in stored["recommended_masses"].items())
    assert change == pytest.approx(stored["recommended_total_mass_change"], abs=0.2)
    assert_allclose(bodies["torso"].center, stored["mass_center_after"], atol=0.02)


def test_rra_without_adjustment_keeps_the_model(gait, tmp_path):
    """A mass that is too small leaves a force that only the residual actuators can take."""
    jw.scale_model(gait.files.model, mass=gait.model.total_mass - 3).write(tmp_path / "light.osim")
    result = jw.run_setup(rra_setup(gait, tmp_path, model_file="light.osim", final_time=2.2))
    assert [path.name for path in result.outputs[-2:]] == ["t_pErr.sto", "t_avgResiduals.txt"]
    actuation, errors = map(jw.read_table, result.outputs[3:5])
    assert -3 * 9.81 < actuation["FY"].mean() < -1
    assert f"FY average = {actuation['FY'].mean():g}" in result.outputs[-1].read_text("utf-8")
    assert errors["pelvis_ty"][110] > 0.001  # The surplus of force lifts both ends above the middle.


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"external_loads_file": ""}, "names no <external_loads_file>"),
        ({"initial_time": 7, "final_time": 8}, "misses the motion"),
        ({"initial_time": 0.7}, "is not after"),
        ({"final_time": 0.03}, "needs 0.1 s"),
        ({"adjust_com_to_reduce_residuals": "true"}, "no <adjusted_com_body>"),
        ({"adjust_com_to_reduce_residuals": "true", "adjusted_com_body": "Torso"}, "Did you mean 'torso'"),
        ({"task_set_file": "rra.xml"}, "not tracking tasks"),
        (
            {"adjust_com_to_reduce_residuals": "true", "adjusted_com_body": "torso", "output_model_file": "rra.xml"},
            "would be overwritten",
        ),
    ],
)
def test_bad_rra_setups_are_refused_and_write_nothing(gait, tmp_path, properties, cause):
    with pytest.raises(jw.InputError, match=cause):
        jw.run_setup(rra_setup(gait, tmp_path, **properties))
    assert [path.name for path in tmp_path.iterdir()] == ["rra.xml"]
