"""`jointwise batch`. Its numbers are those of `analyze`, run alone."""

import json
import re
import shutil
import signal
import sys
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from commands import command
from conftest import peer
from studies import assert_whole, cluster, finished, start_batch, wait_until, write_study

import jointwise as jw
from jointwise.workflows.study.study_file import read_study

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")


def redone(study):
    return {f"{own.subject}/{own.trial}" for own in jw.run_study(study).trials if not own.was_done}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """A study of eight trials that has been run here, and its table."""
    study = write_study(tmp_path_factory.mktemp("study"), 2, 4)
    return study, (jw.run_study(study).out / "study.csv").read_text()


def elsewhere(study, name):
    copy = study.with_name(f"{name}.toml")
    copy.write_text(f'out = "{name}"\n{study.read_text()}')
    return copy, study.with_name(name)


def test_the_table_has_the_numbers_of_analyze(done):
    folder = done[0].parent
    table = pd.read_csv(folder / "results/study.csv").set_index(["subject", "trial", "coordinate"])
    alone = jw.analyze(
        folder / "lab/lower_body.osim",
        folder / "data/S1/walk2.trc",
        forces=folder / "lab/synthetic_forces.xml",
        cutoff=8,
    )
    own = table.loc["S1"].loc["walk2"]
    assert len(table) == 8 * alone.model.nq and tuple(own.index) == alone.model.coordinate_names
    np.testing.assert_allclose(own.moment_max, alone.moments.tau.max(axis=0), rtol=1e-9)
    np.testing.assert_allclose(
        own.angle_min, alone.moments.q.min(axis=0) * np.where(own.unit == "m", 1, 180 / np.pi), rtol=1e-9
    )


def test_a_bad_trial_stops_no_other_and_comes_first(tmp_path):
    study = write_study(tmp_path, 1, 2, '[subjects.S0.trial.walk1]\nforces = "{folder}/{trial}.mot"')
    (tmp_path / "data/S0/=<b>cut.trc").write_text("PathFileType")
    shutil.copy(tmp_path / "data/S0/walk0.trc", tmp_path / "data/S0/walk #é%.TRC")
    status, printed = command("batch", study)
    assert status == 1 and "2 fail" in printed and "matches no file" in printed
    summary = json.loads((tmp_path / "results/summary.json").read_text(encoding="utf-8"))
    assert summary["verdict"] == "fail"
    assert [own["verdict"] == "fail" for own in summary["metrics"]["ranking"]] == [True, True, False, False]
    page = (tmp_path / "results/report.html").read_text(encoding="utf-8")
    links = re.findall(r'href="([^"]*)"', page)
    assert len(links) == 3 and all((tmp_path / "results" / unquote(link)).is_file() for link in links)
    assert "<b>cut" not in page and "'=<b>cut" in (tmp_path / "results/study.csv").read_text(encoding="utf-8")


def test_a_rerun_does_what_changed_and_keeps_what_users_added(tmp_path):
    study, results = write_study(tmp_path, 2, 2), tmp_path / "results/trials"
    assert len(redone(study)) == 4
    (tmp_path / "data/S0/walk1.trc").touch()
    assert not redone(study)

    (results / "S0/walk0/notes.txt").write_text("mine")
    shutil.copy(tmp_path / "data/S1/walk1.trc", tmp_path / "data/S0/walk0.trc")
    (results / "S0/walk1/moments.sto").write_text("")
    study.write_text(study.read_text() + "[subjects.S1.trial.walk0]\ncutoff = 7")
    assert redone(study) == {"S0/walk0", "S0/walk1", "S1/walk0"}
    assert (results / "S0/walk0/notes.txt").read_text() == "mine"
    assert (results / "S0/walk0/moments.sto").read_text() == (results / "S1/walk1/moments.sto").read_text()

    with (tmp_path / "lab/synthetic_forces.mot").open("a") as named_by_the_xml:
        named_by_the_xml.write("\n")
    (tmp_path / "data/S0/walk1.trc").write_text("spoilt")
    (results / "S1/walk1/record.json").unlink()
    assert {own.trial for own in jw.run_study(study).trials if own.folder} == {"walk0"}
    assert (results / "S0/walk1/moments.sto").exists() and (results / "S1/walk1/moments.sto").exists()


def test_a_subject_is_scaled_once_as_analyze_would(shared, tmp_path):
    case = shared / "opensim/c3d_walk"
    for name in "A_static", "A_walk1", "A_walk2", "B_walk1":
        shutil.copy(case / ("static.c3d" if "static" in name else "task.c3d"), tmp_path / f"{name}.c3d")
    (tmp_path / "A_walk0.c3d").write_text("spoilt")
    study = tmp_path / "study.toml"
    study.write_text(
        f"model = '{case / 'model_generic.osim'}'\nmarkers = '{case / 'markers.xml'}'\nbands = false\n"
        'trials = "{subject}_*.c3d"\nstatic = "{subject}_static.c3d"\n[subjects.A]\nmass = 41.5\n'
    )
    run = jw.run_study(study)
    codes = {own.trial: own.codes for own in run.trials if not own.folder}
    assert codes == {"A_walk0": "bad_input", "B_walk1": "not_scaled"} and len(run.trials) == 4
    assert "not_scaled_on" in run.models[0].codes
    files = {"static": case / "static.c3d", "markers": case / "markers.xml"}
    jw.analyze(case / "model_generic.osim", case / "task.c3d", **files, mass=41.5, bands=False, out=tmp_path / "alone")
    assert (run.out / "trials/A/A_walk2/moments.sto").read_text() == (tmp_path / "alone/moments.sto").read_text()

    study.write_text("cutoff = 7\n" + study.read_text())
    run = jw.run_study(study)
    assert run.models[0].was_done and not any(own.was_done for own in run.trials)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("victim", ["driver", "worker", "interrupt"])
def test_a_killed_local_run_loses_nothing(done, victim):
    study, out = elsewhere(done[0], victim)
    driver = start_batch(study)
    wait_until(lambda: finished(out))
    if victim == "worker":
        children = peer("psutil").Process(driver.pid).children()
        next(child for child in children if "popen_loky" in " ".join(child.cmdline())).kill()
    else:
        driver.send_signal(signal.SIGKILL if victim == "driver" else signal.SIGINT)
    printed, _ = driver.communicate(timeout=120)  # The pipe closes once the workers have ended too.
    assert driver.returncode == {"worker": 0, "driver": -9, "interrupt": 130}[victim], printed
    assert_whole(out)
    before = len(finished(out))
    assert len(redone(study)) == 8 - before
    assert (out / "study.csv").read_text() == done[1] and not (out / ".drafts").exists()


def test_a_cluster_gives_the_same_numbers_though_its_driver_and_a_worker_are_killed(done, tmp_path):
    peer("distributed")
    study, out = elsewhere(done[0], "cluster")
    with cluster(tmp_path) as (address, processes):
        driver = start_batch(study, "--scheduler", address)
        wait_until(lambda: finished(out))
        driver.kill()
        driver.communicate()
        assert_whole(out)
        driver, before = start_batch(study, "--scheduler", address), len(finished(out))
        wait_until(lambda: len(finished(out)) > min(before + 2, 7))
        processes[1].kill()
        printed, _ = driver.communicate(timeout=120)
    assert driver.returncode == 0, printed
    assert_whole(out)
    assert (out / "study.csv").read_text() == done[1]


def test_a_missing_extra_names_its_command(done, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(jw.UnsupportedError, match="pip install distributed"):
        jw.run_study(done[0], scheduler="tcp://127.0.0.1:8786")


@pytest.fixture
def parse(tmp_path):
    for name in (
        "m.osim",
        "raw/A/pre/walk.c3d",
        "raw/A/post/walk.C3D",
        "raw/B/pre/run.c3d",
        "raw/B/pre/._run.c3d",
        "results/A/x.c3d",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    def parse(text):
        (tmp_path / "study.toml").write_text(f'model = "m.osim"\n{text}')
        return [
            f"{own.subject}: {own.name}"
            for subject in read_study(tmp_path / "study.toml").subjects
            for own in subject.trials
        ]

    return parse


@pytest.mark.parametrize(
    ("text", "trials"),
    [
        ('trials = "raw/{subject}/*/*.c3d"', ["A: post/walk", "A: pre/walk", "B: pre/run"]),
        (r"trials = 'Raw\{subject}\pre\*.c3d'", ["A: walk", "B: run"]),
        ('trials = "**/*.c3d"\nexclude = ["raw/A/**/*"]', ["subject: raw/B/pre/run"]),
        ('[subjects.Ann]\ntrials = ["raw/A/pre/walk.c3d", "raw/B/pre/*"]', ["Ann: walk", "Ann: run"]),
    ],
)
def test_patterns(parse, text, trials):
    assert parse(text) == trials


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no trials"),
        ('trials = "raw/*.trc"', "no file matches"),
        ('trails = "raw/**/*"', "Did you mean 'trials'"),
        ('trials = "raw/**/*"\ncutof = 6', "Did you mean 'cutoff'"),
        ("trials = 3", "square brackets"),
        ('trials = "raw/{subjet}/*/*"', "{subjet}"),
        ('trials = "raw/{subject}/*/*"\n[subjects.a1]\nmass = 60', "Did you mean 'A'"),
        ('trials = "raw/{subject}/*/*"\n[subjects.A]\nmass = "60"', "unquoted number"),
        ('trials = "raw/{subject}/*/*"\n[subjects.B.trial.run]\nend = 1', "Did you mean 'pre/run'"),
        ('trials = "raw/{subject}/pre/*"\n[subjects.B.trial.run]\nmass = 1', "for the subject"),
        ('trials = ["raw/A/pre/*", "raw/A/post/*"]', "share one folder"),
        ('[subjects."../up"]\ntrials = "raw/B/pre/*"', "cannot name a folder"),
    ],
)
def test_a_slip_in_the_study_file_is_named(parse, text, words):
    with pytest.raises(jw.InputError, match=re.escape(words)) as caught:
        parse(text)
    assert caught.value.path.name == "study.toml"
