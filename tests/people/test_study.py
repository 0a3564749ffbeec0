"""`jointwise batch`. Its numbers are those of `analyze`, run alone."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from commands import command
from conftest import peer
from studies import assert_whole, cluster, finished, start_batch, wait_until, write_study

import jointwise as jw
from jointwise.people.study import store
from jointwise.people.study.study_file import read_study

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")


@pytest.fixture(scope="module", autouse=True)
def _without_workers():
    """Workers take seconds to start, so only the tests that run the command in a process of its own have them."""

    def in_turn(queue):
        while queue:
            yield queue.popleft().run()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jointwise.people.study.run.run_here", in_turn)
        yield


def redone(study):
    return {f"{own.subject}/{own.trial}" for own in jw.run_study(study).trials if not own.was_done}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """A study of four trials that has been run here, and its table."""
    study = write_study(tmp_path_factory.mktemp("study"), 2, 2)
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
        folder / "data/S1/walk1.trc",
        forces=folder / "lab/synthetic_forces.xml",
        cutoff=8,
    )
    own = table.loc["S1"].loc["walk1"]
    assert len(table) == 4 * alone.model.nq and tuple(own.index) == alone.model.coordinate_names
    np.testing.assert_allclose(own.moment_max, alone.moments.tau.max(axis=0), rtol=1e-9)
    np.testing.assert_allclose(
        own.angle_min, alone.moments.q.min(axis=0) * np.where(own.unit == "m", 1, 180 / np.pi), rtol=1e-9
    )


def test_a_bad_trial_stops_no_other_and_comes_first(tmp_path):
    study = write_study(tmp_path, 1, 2, '[subjects.S0.trial.walk1]\nforces = "{folder}/{trial}.mot"')
    name = "=&lt;cut" if os.name == "nt" else "=<b>cut"  # Windows has no < in a file's name.
    (tmp_path / f"data/S0/{name}.trc").write_text("PathFileType")
    shutil.copy(tmp_path / "data/S0/walk0.trc", tmp_path / "data/S0/walk #é%.TRC")
    status, printed = command("batch", study)
    assert status == 1 and "2 fail" in printed and "matches no file" in printed
    summary = json.loads((tmp_path / "results/summary.json").read_text(encoding="utf-8"))
    assert summary["verdict"] == "fail"
    assert [own["verdict"] == "fail" for own in summary["metrics"]["ranking"]] == [True, True, False, False]
    page = (tmp_path / "results/report.html").read_text(encoding="utf-8")
    links = re.findall(r'href="([^"]*)"', page)
    assert len(links) == 3 and all((tmp_path / "results" / unquote(link)).is_file() for link in links)
    assert name[1:] not in page and f"'{name}" in (tmp_path / "results/study.csv").read_text(encoding="utf-8")


def test_a_rerun_does_what_changed_and_keeps_what_users_added(tmp_path):
    study, results = write_study(tmp_path, 2, 2), tmp_path / "results/trials"
    assert len(redone(study)) == 4
    (tmp_path / "data/S0/walk1.trc").touch()
    assert not redone(study)

    (results / "S0/walk0/notes.txt").write_text("mine")
    shutil.copy(tmp_path / "data/S1/walk1.trc", tmp_path / "data/S0/walk0.trc")
    (results / "S0/walk1/moments.sto").unlink()
    study.write_text(study.read_text() + "[subjects.S1.trial.walk0]\ncutoff = 7")
    assert redone(study) == {"S0/walk0", "S0/walk1", "S1/walk0"}
    assert (results / "S0/walk0/notes.txt").read_text() == "mine"
    assert (results / "S0/walk0/moments.sto").read_text() == (results / "S1/walk1/moments.sto").read_text()

    with (tmp_path / "lab/synthetic_forces.mot").open("a") as named_by_the_xml:
        named_by_the_xml.write("\n")
    (tmp_path / "data/S0/walk1.trc").write_text("spoilt")
    (results / "S1/walk1/moments.sto").write_text("edited")
    assert {own.trial for own in jw.run_study(study).trials if own.folder} == {"walk0"}
    assert not (results / "S0/walk1/moments.sto").exists() and not (results / "S0/walk1/summary.json").exists()
    assert (results / "S1/walk1/moments.sto").read_text() == "edited"
    assert sum(own.folder is not None for own in jw.run_study(study, overwrite=True).trials) == 3


def test_a_file_that_is_saved_during_its_analysis_is_read_again(tmp_path):
    trial, target = tmp_path / "walk.trc", tmp_path / "results"
    for is_saved in False, True:
        trial.write_text("as it was read")
        os.utime(trial, (4e9, 4e9))  # A date from a wrong clock is no sign of a change.
        with store.drafting(tmp_path, target, False) as draft:
            draft.claim([], [])
            if is_saved:
                begun = (draft.path / store.RECORD).stat().st_mtime_ns + 50_000_000  # File times are coarse.
                wait_until(lambda begun=begun: trial.write_text("relabelled") and trial.stat().st_mtime_ns > begun)
            draft.publish({"request": {}, "inputs": [{"path": str(trial), "sha256": store.sha256(trial)}]})
        assert (store.current_record(target, {}) is None) == is_saved


def test_old_results_come_back_if_the_new_cannot_take_their_place(tmp_path, monkeypatch):
    (notes := tmp_path / "results/notes.txt").parent.mkdir()
    notes.write_text("mine")
    rename = Path.rename

    def refuse_the_draft(path, target):
        if path.name == "new":
            raise PermissionError(13, "in use")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", refuse_the_draft)
    with pytest.raises(jw.InputError, match="in use"), store.drafting(tmp_path, notes.parent, False) as draft:
        draft.claim([], [])
        draft.publish({"inputs": []})
    assert notes.read_text() == "mine"


def test_a_subject_is_scaled_once_as_analyze_would(shared, tmp_path):
    case = shared / "opensim/c3d_walk"
    for name in "A_static", "A_walk1", "A_walk2", "B_walk1":
        shutil.copy(case / ("static.c3d" if "static" in name else "task.c3d"), tmp_path / f"{name}.c3d")
    (tmp_path / "A_walk0.c3d").write_text("spoilt")
    study = tmp_path / "study.toml"
    study.write_text(
        f"model = '{case / 'model_generic.osim'}'\nmarkers = '{case / 'markers.xml'}'\nbands = false\n"
        'trials = "{subject}_*.c3d"\nstatic = "{subject}_static.c3d"\n[subjects.A]\nmass = 48\n'
    )
    run = jw.run_study(study)
    codes = {own.trial: own.codes for own in run.trials if not own.folder}
    assert codes == {"A_walk0": "bad_input", "B_walk1": "not_scaled"} and len(run.trials) == 4
    assert "not_scaled_on" in run.models[0].codes and "mass_mismatch" in run.models[0].codes
    files = {"static": case / "static.c3d", "markers": case / "markers.xml"}
    jw.analyze(case / "model_generic.osim", case / "task.c3d", **files, mass=48, bands=False, out=tmp_path / "alone")
    assert (run.out / "trials/A/A_walk2/moments.sto").read_text() == (tmp_path / "alone/moments.sto").read_text()

    study.write_text(study.read_text() + "[subjects.A.trial.A_walk1]\ncutoff = 7")
    run = jw.run_study(study)
    assert run.models[0].was_done and [own.trial for own in run.trials if own.was_done] == ["A_walk2"]


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("victim", ["driver", "worker", "interrupt"])
def test_a_killed_local_run_loses_nothing(done, victim):
    study, out = elsewhere(done[0], victim)
    driver = start_batch(study, JOINTWISE_THREADS="2" if victim == "worker" else "1")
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
    assert len(redone(study)) == 4 - before
    assert (out / "study.csv").read_text() == done[1] and not (out / ".drafts").exists()


def test_a_cluster_gives_the_same_numbers_though_processes_are_killed(done, tmp_path):
    peer("distributed")
    study, out = elsewhere(done[0], "cluster")
    with cluster(tmp_path) as (address, processes):
        driver = start_batch(study, "--scheduler", address)
        wait_until(lambda: finished(out))
        driver.kill()
        driver.communicate()
        assert_whole(out)
        wait_until(lambda: not any(out.glob(".drafts/*")))
        shutil.rmtree(out / "trials")
        driver = start_batch(study, "--scheduler", address)
        wait_until(lambda: len(list(out.glob(".drafts/*"))) > 1 or driver.poll() is not None)  # Both are at work.
        processes[1].kill()
        printed, _ = driver.communicate(timeout=120)
        assert driver.returncode == 0, printed
        assert_whole(out)
        assert (out / "study.csv").read_text() == done[1]

        shutil.rmtree(out)
        driver = start_batch(study, "--scheduler", address)
        wait_until(lambda: any(out.glob(".drafts/*")))
        processes[0].kill()
        printed, _ = driver.communicate(timeout=120)
    assert driver.returncode == 2 and "was lost" in printed and "Traceback" not in printed, printed


def test_a_trial_that_kills_its_workers_does_not_fail_its_neighbours(tmp_path):
    distributed = peer("distributed")

    class Deadly(distributed.WorkerPlugin):
        def setup(self, worker):
            from jointwise.people.study import jobs

            analyze = jobs._analyze
            jobs._analyze = lambda trials, draft: os._exit(1) if trials[0].name == "walk0" else analyze(trials, draft)

    study, quiet = write_study(tmp_path, 1, 3), {"dashboard_address": None, "silence_logs": 60}
    with (
        peer("dask").config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=3, host="127.0.0.1", **quiet) as local,
        distributed.Client(local) as client,
    ):
        client.register_plugin(Deadly())
        outcomes = jw.run_study(study, scheduler=local.scheduler_address).trials
    assert {own.trial: own.codes for own in outcomes if not own.folder} == {"walk0": "worker_died"}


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
        ('trials = "raw/A/*/*"\nstatic = "raw/A/*/walk*"\n[subjects.A]\nstatic = "raw/A/pre/walk*"', []),
        ('trials = "raw/{subject}/*/*"\nexclude = "raw/*/pre/*"\n[subjects.A]\nexclude = "x"', ["A: post/walk"]),
    ],
)
def test_patterns(parse, text, trials):
    assert parse(text) == trials


def test_an_empty_name_takes_a_file_away(parse, tmp_path):
    parse(
        'trials = "raw/{subject}/pre/*"\nstatic = "raw/{subject}/post/*"\nforces = "none.mot"\n'
        '[subjects.B]\nstatic = ""\n[subjects.B.trial.run]\nforces = ""'
    )
    a, b = read_study(tmp_path / "study.toml").subjects
    assert a.scale_on and "none.mot" in a.trials[0].fault
    assert not b.scale_on and list(b.trials[0].settings) == ["model"]


def test_no_results_lie_among_those_of_another_trial(parse, tmp_path):
    (tmp_path / "raw/A/pre.c3d").touch()
    with pytest.raises(jw.InputError, match="would lie among"):
        parse('trials = "raw/{subject}/**/*.c3d"')


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no trials"),
        ('trials = "raw/*.trc"', "no file matches"),
        ('trails = "raw/**/*"', "Did you mean 'trials'"),
        ('trials = "raw/**/*"\ncutof = 6', "Did you mean 'cutoff'"),
        ("trials = 3", "a file's path"),
        ('trials = "raw/{subjet}/*/*"', "{subjet}"),
        ('trials = "raw/{subject}/*/*"\n[subjects.a1]\nmass = 60', "Did you mean 'A'"),
        ('trials = "raw/{subject}/*/*"\n[subjects.A]\nmass = "60"', "unquoted number"),
        ('trials = "raw/{subject}/*/*"\n[subjects.B.trial.run]\nend = 1', "Did you mean 'pre/run'"),
        ('trials = "raw/{subject}/pre/*"\n[subjects.B.trial.run]\nmass = 1', "for the subject"),
        ('trials = ["raw/A/pre/*", "raw/A/post/*"]', "share one folder"),
        ('trials = "raw/**/*"\n[subjects.A]\nout = "a"', "for the whole study"),
        ('trials = "raw/**/*"\n[subject.A]\nmass = 60', "[subjects.NAME]"),
        ('trials = "raw/**/*"\n[subjects.A.trials.walk]\nend = 1', "[subjects.A.trial.NAME]"),
        ('[subjects."../up"]\ntrials = "raw/B/pre/*"', "cannot name a folder"),
    ],
)
def test_a_mistake_in_the_study_file_is_named(parse, text, words):
    with pytest.raises(jw.InputError, match=re.escape(words)) as caught:
        parse(text)
    assert caught.value.path.name == "study.toml"
