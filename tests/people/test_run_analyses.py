"""`run` on Analyze and OpenSense setups, beside OpenSim itself."""

import shutil

import numpy as np
import pytest
from commands import command
from numpy.testing import assert_allclose
from walkers import codes

import jointwise as jw

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")

_SETUP = """<OpenSimDocument Version="40000"><AnalyzeTool name="s"><model_file>{model}</model_file>
<results_directory>{out}</results_directory><initial_time>{start}</initial_time><final_time>{end}</final_time>
<solve_for_equilibrium_for_auxiliary_states>{balance}</solve_for_equilibrium_for_auxiliary_states>
<replace_force_set>false</replace_force_set><force_set_files>{extra}</force_set_files>
<output_precision>12</output_precision><AnalysisSet><objects>{analyses}</objects></AnalysisSet>
<external_loads_file>{loads}</external_loads_file>{motion}</AnalyzeTool></OpenSimDocument>"""
_MOTION = """<coordinates_file>{}</coordinates_file>
<lowpass_cutoff_frequency_for_coordinates>6</lowpass_cutoff_frequency_for_coordinates>"""
_KINEMATICS = """<Kinematics name="K"/><BodyKinematics name="B"/>
<BodyKinematics name="L"><bodies>tibia_r</bodies><in_degrees>false</in_degrees>
<express_results_in_body_local_frame>true</express_results_in_body_local_frame></BodyKinematics>
<PointKinematics name="P"><body_name>calcn_r</body_name>
<point_name>toe</point_name><point>0.1 0 0</point></PointKinematics>
<PointKinematics name="R"><body_name>calcn_r</body_name><relative_to_body_name>pelvis</relative_to_body_name>
<point_name>toe</point_name><point>0.1 0 0.02</point></PointKinematics>"""
_MUSCLES = """<MuscleAnalysis name="M"><muscle_list>{}</muscle_list>
<moment_arm_coordinate_list>knee_angle_r hip_flexion_r ankle_angle_r</moment_arm_coordinate_list></MuscleAnalysis>"""
_REACTIONS = """<JointReaction name="J"><forces_file>{0}</forces_file></JointReaction>
<JointReaction name="H"><forces_file>{0}</forces_file><joint_names>hip_r ankle_l</joint_names>
<apply_on_bodies>parent child</apply_on_bodies><express_in_frame>parent femur_l</express_in_frame></JointReaction>"""


def both(opensim, tmp_path, **fields):
    """Each file's worst difference, as a share of a column's peak. Columns of mere rounding are passed over."""
    for out in "ours", "theirs":
        defaults = {"start": 0.8, "end": 1.0, "balance": "true", "extra": "", "loads": ""}
        (tmp_path / f"{out}.xml").write_text(_SETUP.format(**defaults | fields, out=tmp_path / out))
    result = jw.run_setup(tmp_path / "ours.xml")
    assert opensim.AnalyzeTool(str(tmp_path / "theirs.xml")).run()
    assert {path.name for path in result.outputs} == {path.name for path in (tmp_path / "theirs").glob("*.sto")}
    worst = {}
    for path in result.outputs:
        ours, theirs = jw.read_table(path), jw.read_table(tmp_path / "theirs" / path.name)
        assert (ours.names, ours.in_degrees) == (theirs.names, theirs.in_degrees)
        assert_allclose(ours.time, theirs.time, atol=1e-7)
        floor = 0.2 if "Power" in path.name else 1e-3  # OpenSim balances the fibres only so well.
        peaks = np.abs(theirs.values).max(axis=0)
        shares = np.abs(ours.values - theirs.values).max(axis=0) / np.maximum(peaks, 1e-4 * peaks.max() + floor)
        worst[f"{path.stem} {ours.names[shares.argmax()]}"] = float(shares.max())
    return {name: share for name, share in worst.items() if share > 0.005}, result


def walk(shared, name="gait2354_walk", model="expected/model_scaled.osim", loads="subject01_walk1_grf.xml"):
    folder = shared / "opensim" / name
    return {"model": folder / model, "loads": folder / loads, "motion": _MOTION.format(folder / "expected/ik.mot")}


@pytest.mark.parametrize("balance", ["true", "false"])
def test_kinematics_and_reactions_are_opensims(shared, opensim, tmp_path, balance):
    analyses = _KINEMATICS + _REACTIONS.format("")
    worst, result = both(opensim, tmp_path, **walk(shared), analyses=analyses, balance=balance)
    assert not worst
    assert "accelerations_simulated" in codes(result) and ("fibres_not_balanced" in codes(result)) == (
        balance == "false"
    )


def test_thelen_muscles_are_opensims(shared, opensim, tmp_path):
    assert not both(opensim, tmp_path, **walk(shared), analyses=_MUSCLES.format("all"))[0]


def test_millard_muscles_without_wrapping_are_opensims(shared, opensim, tmp_path):
    case = walk(shared, "rajagopal_walk", "subject_walk_scaled.osim", "grf_walk.xml")
    analyses = _MUSCLES.format("tibant_r soleus_r glmed1_r perlong_r tfl_r")
    assert not both(opensim, tmp_path, **case, analyses=analyses)[0]


def test_reactions_under_the_forces_of_static_optimisation_are_opensims(shared, opensim, tmp_path):
    folder = shared / "opensim/gait2354_walk"
    analyses = _REACTIONS.format(folder / "expected/so_force.sto")
    assert not both(opensim, tmp_path, **walk(shared), analyses=analyses, extra=folder / "reserves.xml")[0]


def test_a_states_file_gives_opensims_muscles(shared, opensim, tmp_path):
    case = walk(shared)
    motion = jw.read_table(shared / "opensim/gait2354_walk/expected/ik.mot")
    theirs, model = opensim.Model(str(case["model"])), jw.load_model(case["model"])
    theirs.initSystem()
    q = jw.coordinates_from_table(model, motion)
    columns = {}
    for name, values, speeds in zip(model.coordinate_names, q.T, np.gradient(q, motion.time, axis=0).T, strict=True):
        path = theirs.getCoordinateSet().get(name).getAbsolutePathString()
        columns |= {f"{path}/value": values, f"{path}/speed": speeds}
    for name in model.muscle_names:
        columns[f"/forceset/{name}/activation"] = 0.4 + 0.2 * np.sin(5 * motion.time)
        columns[f"/forceset/{name}/fiber_length"] = 0.1 + 0 * motion.time
    jw.write_table(tmp_path / "states.sto", jw.Table(motion.time, columns, np.column_stack([*columns.values()]), False))
    case["motion"] = f"<states_file>{tmp_path / 'states.sto'}</states_file>"
    assert not both(opensim, tmp_path, **case, analyses=_MUSCLES.format("soleus_r vas_int_r psoas_l"))[0]


@pytest.fixture
def sensors(shared, tmp_path):
    return shutil.copytree(shared / "people/imu", tmp_path / "imu", copy_function=shutil.copyfile)


def test_the_placer_mounts_the_sensors_as_opensim_did(sensors, opensim):
    (path,) = jw.run_setup(sensors / "imuPlacer.xml").outputs
    ours, theirs = jw.load_model(path), jw.load_model(sensors / "std_calibrated_subject07.osim")
    names = [name for name in theirs.frame_names if name.endswith("_imu")]
    for name in names:
        assert_allclose(*(jw.forward_kinematics(m, m.default_q, name) for m in (ours, theirs)), atol=1e-5)
    assert len(names) == 8 and opensim.Model(str(path)).hasComponent("/bodyset/pelvis/pelvis_imu")


def test_sensor_ik_gives_opensims_angles_with_the_model_that_is_supplied(sensors, opensim, monkeypatch):
    setup, model = sensors / "setup_IMUInverseKinematics_HJC_trial.xml", sensors / "std_calibrated_subject07.osim"
    setup.write_text(text := setup.read_text().replace("417 431", "417 420"))
    status, printed = command("run", setup)
    assert status == 2 and "--model" in printed
    assert command("run", setup, "--model", model)[0] == 0
    monkeypatch.chdir(sensors)
    other = text.replace("<model_file>", f"<model_file>{model}").replace("<results_directory>", "<results_directory>os")
    (sensors / "os.xml").write_text(other)
    opensim.IMUInverseKinematicsTool("os.xml").run()
    written = list((sensors / "os").iterdir())
    assert len(written) == 2
    for path in written:
        ours, theirs = jw.read_table(sensors / path.name), jw.read_table(path)
        gaps = np.abs([ours[name] - theirs[name] for name in theirs.names]) * (
            1 if theirs.in_degrees else np.degrees(1)
        )
        if theirs.in_degrees:  # OpenSim's barrier keeps it off the knee's limit of 0, at a higher cost than ours.
            assert gaps[:, theirs["knee_angle_l"] > 2].max() < 0.5 and gaps.max() < 0.7
        else:
            assert np.sum(ours.values**2) <= np.sum(theirs.values**2) and gaps.max() < 0.5


def test_analyze_finds_the_sensors_axes_and_heading_as_opensense_is_told_them(sensors):
    setup, trial = sensors / "setup_IMUInverseKinematics_HJC_trial.xml", next(sensors.glob("MT_*.sto"))
    told = jw.read_table(jw.run_setup(setup, model=sensors / "std_calibrated_subject07.osim").outputs[0])
    found = jw.analyze(sensors / "subject07.osim", trial, static=sensors / "imuOrientations.sto", out=sensors / "out")
    ours = jw.read_table(sensors / "out/coordinates.mot")
    for name in (f"{joint}_{side}" for joint in ("hip_flexion", "hip_adduction", "knee_angle") for side in "rl"):
        assert np.sqrt(np.mean((ours[name][: len(told.time)] - told[name]) ** 2)) < 4
    assert 5 < np.nanmean(found.clinical.bands["knee_flexion_r"]) < 15  # degrees
    assert np.isnan(found.summary.metrics["spatiotemporal"]["speed"])
