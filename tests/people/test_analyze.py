"""The main job from files to files, in Python and on the command line."""

import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from commands import command
from numpy.testing import assert_allclose, assert_array_equal
from walkers import codes

import jointwise as jw


def test_demo_recovers_its_truth(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "jointwise", "demo", "gait"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    out = tmp_path / "demo-results"
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["format_version"], summary["verdict"]) == (1, "pass")
    for entry in summary["inputs"]:
        assert entry["sha256"] == hashlib.sha256((out / entry["path"]).read_bytes()).hexdigest()
    # 1 mm of noise on a 5 cm lever is about a degree; its second derivative through the filter, a few N m.
    for name, true_name, limit in (
        ("coordinates.mot", "true_coordinates.mot", 1.2),
        ("moments.sto", "true_moments.sto", 8),
    ):
        result, truth = jw.read_table(out / name), jw.read_table(out / "inputs" / true_name)
        error = result.values - truth.values[np.searchsorted(truth.time, result.time - 1e-9)]
        assert np.sqrt(np.mean(error[:, 6:] ** 2, axis=0)).max() < limit


def test_script_command_and_repeat_agree(gait, tmp_path):
    files = gait.files
    (tmp_path / "c.toml").write_text("cutoff = 7\n[coordinate_tasks]\nankle_inversion_r = {weight = 0.1}\n")
    analysis = jw.analyze(files.model, files.markers, forces=files.forces, start=0.5, end=1, config=tmp_path / "c.toml")
    first = ["--forces", files.forces, "--start", 0.5, "--end", 1, "--config", tmp_path / "c.toml"]
    for out, options in (("a", first), ("b", ["--config", tmp_path / "a/summary.json"])):
        assert command("analyze", files.model, files.markers, "--out", tmp_path / out, *options)[0] == 0
        written = jw.read_table(tmp_path / out / "moments.sto")
        assert_array_equal(written.time, np.arange(50, 101) / 100)
        assert_allclose(written.values, analysis.moments.tau, rtol=1e-10)
    assert analysis.summary.settings["cutoff"] == 7


def test_force_units_can_be_set(gait, tmp_path):
    table = jw.read_table(gait.files.forces.with_suffix(".mot"))
    factors = [1 if "force_v" in name else 1000 for name in table.names]
    jw.write_table(tmp_path / "synthetic_forces.mot", jw.Table(table.time, table.names, table.values * factors))
    forces = shutil.copy(gait.files.forces, tmp_path)
    converted = jw.analyze(
        gait.files.model, gait.files.markers, forces=forces, config={"point_unit": "mm", "torque_unit": "N mm"}
    )
    assert_allclose(
        converted.moments.tau,
        jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces).moments.tau,
        atol=1e-6,
    )


@pytest.mark.parametrize("case", ["gait2354_walk", "rajagopal_walk", "c3d_walk"])
def test_real_walks_follow_opensim_and_opensim_reads_the_files(shared, opensim, tmp_path, case):
    from jointwise.people.opensim.setups import read_setup

    folder = shared / "opensim" / case
    ik, dynamics = read_setup(folder / "setup_ik.xml"), read_setup(folder / "setup_id.xml")
    config = {"weights": ik.weights, "coordinate_tasks": {goal.name: {"weight": goal.weight} for goal in ik.goals}}
    jw.analyze(ik.model, ik.markers, forces=dynamics.loads, out=tmp_path, config=config)
    ours, theirs = jw.read_table(tmp_path / "moments.sto"), jw.read_table(folder / "expected/id.sto")
    assert sorted(ours.names) == sorted(theirs.names)
    for joint in ("hip_flexion", "knee_angle", "ankle_angle"):
        for name in (f"{joint}_r_moment", f"{joint}_l_moment"):
            # OpenSim leaves the forces unfiltered, so the two are not equal; and its motion file may end early.
            own = np.interp(theirs.time, ours.time, ours[name])
            known = ~np.isnan(own) & (theirs.time < jw.read_table(dynamics.coordinates).time[-1] - 0.1)
            assert known.mean() > 0.5
            assert np.corrcoef(own[known], theirs[name][known])[0, 1] > 0.95, name
    for name in ("coordinates.mot", "moments.sto"):
        table = jw.read_table(tmp_path / name)
        loaded = opensim.TimeSeriesTable(str(tmp_path / name))
        assert_allclose(loaded.getMatrix().to_numpy(), table.values)
        assert opensim.Storage(str(tmp_path / name)).getSize() == len(table.time)


def test_short_and_hopeless_trials_say_what_is_missing(gait, tmp_path):
    trial = gait.walk.markers(np.arange(20) / 100, noise=0)
    jw.write_trc(tmp_path / "short.trc", jw.MarkerData(trial.time[:1], trial.names, trial.positions[:1]))
    analysis = jw.analyze(gait.files.model, tmp_path / "short.trc", out=tmp_path / "a")
    assert analysis.fit.converged.all()
    assert "too_short" in codes(analysis.summary)
    jw.write_trc(tmp_path / "two.trc", jw.MarkerData(trial.time, trial.names[:2], trial.positions[:, :2]))
    assert command("analyze", gait.files.model, tmp_path / "two.trc", "--out", tmp_path / "b")[0] == 1
    assert json.loads((tmp_path / "b/summary.json").read_text())["verdict"] == "fail"
    assert (tmp_path / "b/report.html").exists()


def test_bad_input_names_its_cause_and_exits_with_2(gait, tmp_path):
    files, out = gait.files, tmp_path / "out"
    trial = jw.read_markers(files.markers)
    jw.write_trc(tmp_path / "late.trc", jw.MarkerData(trial.time + 2, trial.names, trial.positions))
    jw.write_trc(tmp_path / "other.trc", jw.MarkerData(trial.time, [f"m{n}" for n in range(26)], trial.positions))
    (tmp_path / "cut.trc").write_bytes(files.markers.read_bytes()[:20_000])
    (tmp_path / "cut.osim").write_bytes(files.model.read_bytes()[:9000])
    (tmp_path / "nan.osim").write_text(files.model.read_text().replace("<mass>7.2<", "<mass>NaN<"))
    (tmp_path / "cycle.osim").write_text(
        files.model.read_text().replace("<socket_parent>/ground<", "<socket_parent>/bodyset/foot_r<")
    )
    (tmp_path / "typo.toml").write_text("cutof = 5")
    (tmp_path / "dotted.toml").write_text("[weights]\nR.ASIS = 5")
    for arguments, cause in (
        ([files.model, tmp_path / "late.trc", "--forces", files.forces], "do not cover the motion"),
        ([files.model, tmp_path / "other.trc"], "no marker in common"),
        ([files.model, tmp_path / "cut.trc"], "truncated"),
        ([files.model, tmp_path / "absent.trc"], "absent.trc"),
        ([tmp_path / "cut.osim", files.markers], "truncated"),
        ([tmp_path / "nan.osim", files.markers], "NaN"),
        ([tmp_path / "cycle.osim", files.markers], "cycle"),
        ([files.model, files.markers, "--config", tmp_path / "typo.toml"], "Did you mean 'cutoff'"),
        ([files.model, files.markers, "--config", tmp_path / "dotted.toml"], "in quotes"),
        ([files.model, files.markers, "--start", 9], "no frame lies"),
        ([files.model, files.markers, "--cutoff", 60], "half the sample rate"),
        ([files.model, files.markers, "--smoothing", "kalman"], "'butterworth' or 'spline'"),
        ([files.model, files.markers, "--correct", "mass_mismach"], "Did you mean 'mass_mismatch'"),
    ):
        status, printed = command("analyze", *arguments, "--out", out)
        assert status == 2
        assert cause in printed
        assert not out.exists()


def test_an_input_is_never_overwritten(gait, tmp_path):
    trial = shutil.copy(gait.files.markers, tmp_path / "report.html")
    status, printed = command("analyze", gait.files.model, trial, "--out", tmp_path)
    assert (status, "overwritten" in printed) == (2, True)
    assert trial.read_bytes() == gait.files.markers.read_bytes()


def test_info_and_faults(gait, monkeypatch):
    status, printed = command("info", gait.files.model)
    assert status == 0
    assert all(text in printed for text in ("nq 21", "mass 72 kg", "ankle_dorsiflexion_l", "RHEE"))
    monkeypatch.setattr("jointwise.cli.options.read_model", lambda *_: 1 / 0)
    assert command("info", gait.files.model)[0] == 3


def test_a_delay_in_milliseconds_is_blamed_on_its_setting(gait):
    with pytest.raises(jw.InputError, match="force_delay, 40 s"):
        jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces, config={"force_delay": 40})
