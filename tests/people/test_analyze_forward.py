"""The forward check and optimal control as steps of `analyze`."""

import numpy as np
import pytest
from commands import analyzed, command
from muscle_cases import load, with_leg_muscles
from numpy.testing import assert_allclose
from walkers import codes, message

import jointwise as jw
from jointwise.people.opensim.setups import read_setup

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")
BRIEF = {"bands": False, "start": 0.5, "end": 0.8}


@pytest.fixture(scope="module")
def files(gait, tmp_path_factory):
    walker = load(tmp_path_factory.mktemp("walker"), with_leg_muscles(gait.files.model.read_text(encoding="utf-8")))
    return walker.structure.path, gait.files.markers, gait.files.forces


def run(files, **settings):
    return jw.analyze(*files[:2], forces=files[2], config=BRIEF | settings)


def test_the_command_checks_the_muscles_forwards(files, tmp_path):
    options = "--muscles", "--reduce-residuals", "--no-bands", "--start", 0.5, "--end", 0.8
    status, printed = command("analyze", *files[:2], "--forces", files[2], "--out", tmp_path, *options)
    assert status == 0 and "Forward check: passed" in printed
    assert "Distance from the inverse motion" in (tmp_path / "report.html").read_text(encoding="utf-8")
    again = analyzed(*files, tmp_path / "again", "--config", tmp_path / "summary.json", "--no-forward-check")
    assert again["metrics"]["muscles"] and again["metrics"]["forward"] is None


def test_the_report_of_a_failed_check_claims_no_success(files, tmp_path):
    jw.analyze(*files[:2], forces=files[2], out=tmp_path, config=BRIEF | {"muscles": True, "muscle_strength": 0.01})
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "could move so" not in page
    assert page.index("Why it fails") < page.index("Model too weak: ") < page.index("What is not to blame")


def test_without_muscles_the_moments_are_checked_on_request(files):
    assert run(files).forward is None
    metrics = run(files, forward_check=True, reduce_residuals=True).summary.metrics["forward"]
    assert (metrics["tested"], metrics["driven_by"], metrics["status"]) == ("moments", "torques", "passed")


def test_a_check_under_estimated_forces_says_so(files):
    done = jw.analyze(*files[:2], config=BRIEF | {"estimate_forces": True, "forward_check": True, "end": 0.65})
    assert "forward_estimated_loads" in codes(done.summary)


def test_a_check_that_cannot_run_loses_nothing(files):
    done = run(files, muscles=True, start=-0.4, end=-0.29)
    assert done.muscles and done.forward is None
    assert "0.1 s in a row" in message(done.summary, "forward_not_checked")


def test_control_is_a_setting_with_its_emg_beside_the_config(files, tmp_path):
    time = np.linspace(0, 2, 201)
    rows = "".join(f"{t:.2f},{0.1 + 0.05 * np.sin(9 * t):.4f},0.1\n" for t in time)
    (tmp_path / "emg.csv").write_text(f"time,front_r,stray\n{rows}", encoding="utf-8")
    config = tmp_path / "control.toml"
    config.write_text(
        'emg_file = "emg.csv"\nstart = 0.5\nend = 0.8\nbands = false\n[control]\nemg = 1\n', encoding="utf-8"
    )
    summary = analyzed(*files, tmp_path / "out", "--config", config, "--reduce-residuals")
    assert summary["metrics"]["forward"]["tested"] == "optimal_control"
    assert summary["metrics"]["control"]["converged"] and summary["settings"]["muscles"]
    assert "../emg.csv" in [entry["path"] for entry in summary["inputs"]]
    assert any("stray" in f["message"] for f in summary["findings"] if f["code"] == "emg_unmatched")
    assert "Against the EMG" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    first = jw.read_table(tmp_path / "out/control/excitations.sto").values
    repeat = "--config", tmp_path / "out/summary.json", "--no-forward-check"
    analyzed(*files, tmp_path / "again", *repeat)
    assert_allclose(jw.read_table(tmp_path / "again/control/excitations.sto").values, first, atol=1e-9)
    analyzed(*files, tmp_path / "again", *repeat, "--no-muscles")
    assert not (tmp_path / "again/control").exists()


def test_a_free_motion_is_the_one_that_is_simulated(files):
    done = run(files, control={"motion": "free"}, end=0.7)
    assert done.forward.status == "passed"
    assert np.abs(done.forward.q - done.control.q).max() < np.abs(done.moments.q - done.control.q).max() / 3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"control": True}, "Give a table"),
        ({"control": {"emg_file": "emg.csv"}}, r"above \[control\]"),
        ({"forward_longest": 0}, "forward_longest"),
    ],
)
def test_bad_settings_are_named(files, settings, cause):
    with pytest.raises(jw.InputError, match=cause):
        run(files, **settings)


@pytest.mark.parametrize("case", ["gait2354_walk", "rajagopal_walk"])
def test_measured_walks_follow_their_markers_unless_the_muscles_are_weak(shared, case):
    ik, dynamics = (read_setup(shared / "opensim" / case / f"setup_{tool}.xml") for tool in ("ik", "id"))
    markers, forces = jw.read_markers(ik.markers), jw.read_external_loads(dynamics.loads)
    reduction = jw.reduce_residuals(jw.load_model(ik.model), markers, forces)
    model, moments = reduction.model, jw.reduced_moments(reduction, forces)

    def checked(strength, longest):
        muscles = jw.muscle_forces(model, moments, strength=strength)
        return jw.check_forward(model, moments, markers, muscles, forces=forces, longest=longest)

    check = checked(1.0, 1.3)
    frames, columns = (
        np.searchsorted(moments.time, check.time - 1e-4),
        [markers.names.index(name) for name in check.marker_names],
    )
    placed = jw.marker_positions(model, check.q)[:, [model.marker_names.index(name) for name in check.marker_names]]
    errors = np.sqrt(np.nanmean(np.sum((placed - markers.positions[frames][:, columns]) ** 2, axis=2), axis=1))
    assert errors.mean() < reduction.before.marker_errors[frames].mean() + 0.005
    for name in (f"{joint}_{side}" for joint in ("hip_flexion", "knee_angle", "ankle_angle") for side in "rl"):
        n = model.velocity_names.index(name)
        assert np.sqrt(np.mean(check.assistance[:, n] ** 2)) < 0.05 * np.abs(moments.tau[frames, n]).max()
    weak = checked(0.2, 0.6)
    assert weak.status == "failed"
    assert [cause.name for cause in weak.causes if cause.blamed] == ["model_too_weak"]
    assert {"forward_diverged", "forward_model_too_weak"} <= codes(weak)
