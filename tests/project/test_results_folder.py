"""A results folder holds one run, whole; nobody's file is lost; and a report can be passed on."""

import json
import os
import shutil
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from commands import command
from synthetic_c3d import write_c3d

import jointwise as jw
from jointwise.demo.arm import FRAME, write_arm_task
from jointwise.io.text.results_folder import RECORDS, ResultsFolder
from jointwise.report.summary import cut_folders

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
NAMES = ("summary.json", "report.html", "a.csv", "sub/b.csv", "c.csv")


def publish(folder, text, names=NAMES, **options):
    with ResultsFolder(folder, NAMES, **options).writing() as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and RECORDS not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def planned(tmp_path):
    files = write_arm_task(tmp_path / "cell")

    def planned(**options):
        return jw.plan(files.robot, files.targets, out=tmp_path / "out", frame=FRAME, feedback=False, **options)

    return planned


def test_a_run_replaces_the_earlier_one_and_keeps_what_users_added(tmp_path):
    publish(tmp_path, "old")
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path, "new", NAMES[:3])
    assert contents(tmp_path) == dict.fromkeys(NAMES[:3], "new") | {"notes.txt": "mine"}


@pytest.mark.parametrize(("was_run", "words"), [(False, "did not write"), (True, "edited since")])
def test_a_users_file_is_replaced_only_on_request(tmp_path, was_run, words):
    if was_run:
        publish(tmp_path, "old")
    (tmp_path / "a.csv").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(jw.InputError, match=rf"a\.csv.*{words}.*--overwrite"):
        ResultsFolder(tmp_path, NAMES)
    assert contents(tmp_path) == before
    publish(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "new")


def test_a_file_that_is_saved_while_the_job_runs_is_kept(tmp_path):
    with pytest.raises(jw.InputError, match="did not write"), ResultsFolder(tmp_path, NAMES).writing() as draft:
        (draft / "a.csv").write_text("new")
        (tmp_path / "a.csv").write_text("mine")
    assert contents(tmp_path) == {"a.csv": "mine"}


def test_an_earlier_result_that_is_now_an_input_stays(tmp_path):
    publish(tmp_path, "old")
    with ResultsFolder(tmp_path, ["summary.json"], [tmp_path / "c.csv"]).writing() as draft:
        (draft / "summary.json").write_text("new")
    assert contents(tmp_path) == {"summary.json": "new", "c.csv": "old"}


def test_a_failure_at_any_step_leaves_one_run_or_no_verdict_and_the_next_run_goes_through(tmp_path, monkeypatch):
    new = dict.fromkeys(NAMES[:4], "new")
    for last in count():
        publish(folder := tmp_path / str(last), "old", [*NAMES[:3], NAMES[4]])
        old, steps = contents(folder), count()

        def failing(function, steps=steps, last=last):
            def step(*arguments, **options):
                if next(steps) >= last:
                    raise OSError(28, "No space left on device")
                return function(*arguments, **options)

            return step

        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, failing(getattr(Path, name)))
            try:
                publish(folder, "new", new)
                break
            except jw.InputError as error:
                assert "No space" in str(error)
        assert (left := contents(folder)) in (old, new) or "summary.json" not in left
        assert "report.html" not in left or set(left.values()) == {left["report.html"]}
        publish(folder, "new", new)
        assert contents(folder) == new
    assert last > 10


def test_a_plan_that_fails_takes_the_old_trajectory_away(planned, tmp_path):
    assert planned(payload=3).success and (tmp_path / "out/trajectory.csv").exists()
    assert not planned(payload=60).success and not (tmp_path / "out/trajectory.csv").exists()


def test_a_folder_without_records_is_known_by_its_summary(planned, tmp_path):
    planned()
    shutil.rmtree(tmp_path / "out" / RECORDS)
    assert not planned(payload=60).success and not (tmp_path / "out/trajectory.csv").exists()
    planned()
    shutil.rmtree(tmp_path / "out" / RECORDS)
    later = (tmp_path / "out/summary.json").stat().st_mtime + 60
    os.utime(tmp_path / "out/trajectory.csv", (later, later))
    with pytest.raises(jw.InputError, match="edited since"):
        planned()


def test_a_released_analysis_is_replaced_but_not_a_model_that_it_did_not_write(gait, tmp_path):
    for name in ("moments.sto", "report.html", "model.osim"):
        (tmp_path / name).write_text("old")
    shutil.copy(Path(__file__).parents[1] / "stored/summary_1.json", tmp_path / "summary.json")
    options = {"forces": gait.files.forces, "end": 0.5, "bands": False, "out": tmp_path}
    with pytest.raises(jw.InputError, match=r"replace model\.osim, which"):
        jw.analyze(gait.files.model, gait.files.markers, mass=70, **options)
    jw.analyze(gait.files.model, gait.files.markers, **options)
    assert (tmp_path / "model.osim").read_text() == "old" != (tmp_path / "moments.sto").read_text()


@pytest.mark.parametrize(
    ("demo", "name"), [("arm", "inputs/targets.csv"), ("arm", "trajectory.csv"), ("gait", "moments.csv")]
)
def test_a_demo_replaces_no_file_of_a_user(tmp_path, demo, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    status, printed = command("demo", demo, "--out", tmp_path)
    assert (status, "--overwrite" in printed, contents(tmp_path)) == (2, True, {name: "mine"})


def test_a_single_table_is_guarded_too(tmp_path):
    arguments = "fk", write_arm_task(tmp_path).robot, "--frame", FRAME, "--out", tmp_path / "pose.csv", "--q"
    assert command(*arguments, "0 0 0 0 0 0")[0] == command(*arguments, "1 0 0 0 0 0")[0] == 0
    (tmp_path / "pose.csv").write_text("mine")
    assert command(*arguments, "0 0 0 0 0 0")[0] == 2 and (tmp_path / "pose.csv").read_text() == "mine"
    assert command(*arguments, "0 0 0 0 0 0", "--overwrite")[0] == 0


def test_a_report_names_no_folder_and_no_subject_and_its_summary_moves_with_the_inputs(gait, tmp_path):
    home = Path(shutil.copytree(gait.files.model.parent, tmp_path / "Doe Jane 1900"))
    walk = jw.read_markers(gait.files.markers)
    labels, stated = [f"JaneDoe:{name}" for name in walk.names], {"SUBJECTS:NAMES": ["Patient 4711"]}
    trial = write_c3d(home / "Patient_4711_walk.c3d", labels, 1000 * walk.positions[40:], parameters=stated)
    loads = home / gait.files.forces.name
    loads.write_text(loads.read_text().replace("<datafile>", "<datafile>C:\\Clinic Files\\Roe\\"))
    options = {"forces": loads, "subject": "JaneDoe", "end": 1.0, "bands": False}
    jw.analyze(home / gait.files.model.name, trial, out=home / "out", **options)
    page, summary = ((home / "out" / name).read_text(encoding="utf-8") for name in ("report.html", "summary.json"))
    assert "[subject]_walk.c3d" in page
    for private in ("Doe Jane", "JaneDoe", "Patient_4711", "Clinic", tmp_path.name):
        assert private not in page
    assert "Doe Jane" not in summary and json.loads(summary)["settings"]["forces"] == "../synthetic_forces.xml"
    moved = home.rename(tmp_path / "moved")
    assert (
        jw.analyze(moved / gait.files.model.name, moved / trial.name, config=moved / "out/summary.json").contacts == ()
    )


def test_folders_are_cut_from_paths_and_from_nothing_else():
    text = "/data/J Doe/a.trc:3: at 2 rad/s, N m/kg and a / b; see C:\\x\\b.xml or '/other/place/c.stl'."
    assert (
        cut_folders(text, [Path("/data/J Doe/a.trc")]) == "a.trc:3: at 2 rad/s, N m/kg and a / b; see b.xml or 'c.stl'."
    )
    assert cut_folders(repr("C:\\data\\J Doe\\a.trc"), [Path("C:/data/J Doe/a.trc")]) == "'a.trc'"


@pytest.mark.skipif(os.name != "nt", reason="only Windows keeps an open file from being replaced")
def test_a_result_that_is_open_elsewhere_stops_the_job_and_changes_nothing(tmp_path):
    publish(tmp_path, "old")
    with (tmp_path / "c.csv").open(), pytest.raises(jw.InputError, match=r"Close c\.csv"):
        publish(tmp_path, "new")
    folder = ResultsFolder(tmp_path, NAMES)
    with pytest.raises(jw.InputError, match=r"Close c\.csv"), ExitStack() as stack, folder.writing() as draft:
        (draft / "c.csv").write_text("new")
        stack.enter_context((tmp_path / "c.csv").open())
    assert contents(tmp_path) == dict.fromkeys(NAMES, "old")
