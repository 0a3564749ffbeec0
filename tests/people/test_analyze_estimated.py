"""`analyze --estimate-forces` gives stance moments without plates, and never passes them off as measured."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from commands import command
from numpy.testing import assert_allclose
from walkers import codes

import jointwise as jw

SPAN = {"start": 0.4, "end": 0.8}


@pytest.fixture(scope="module")
def run(gait, tmp_path_factory):
    out = tmp_path_factory.mktemp("estimated")
    flags = "--estimate-forces", "--reduce-residuals", "--correct", "all", "--start", 0.3, "--end", 2.1
    status, printed = command("analyze", gait.files.model, gait.files.markers, *flags, "--out", out)
    assert status == 0, printed
    return SimpleNamespace(out=out, printed=printed, summary=json.loads((out / "summary.json").read_text()))


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_moments_and_forces_are_near_the_truth(gait, run):
    moments, forces = (jw.read_table(run.out / name) for name in ("moments.sto", "estimated_forces.mot"))
    truth, mass = gait.walk.at(moments.time), gait.model.total_mass
    assert np.sqrt(np.mean((moments.values - truth.tau)[:, 6:] ** 2)) < 0.1 * mass
    for load in truth.loads:
        found = forces.values[:, forces.names.index(f"estimated_{load.frame}_force_vy")]
        assert np.sqrt(np.mean((found - load.force[:, 1]) ** 2)) < 0.06 * mass * 9.81


def test_every_output_says_that_it_is_estimated(run):
    summary, page = run.summary, (run.out / "report.html").read_text(encoding="utf-8")
    assert summary["verdict"] == "warn" and summary["settings"]["estimate_forces"]
    assert summary["settings"]["cutoff"] <= 6
    assert summary["metrics"]["forces_estimated"] and "ESTIMATED" in run.printed
    assert {f["code"] for f in summary["findings"] if f["severity"] == "warn"} == {
        "forces_estimated",
        "residuals_not_reduced",
    }
    for name in ("moments.sto", "estimated_forces.mot"):
        assert "ESTIMATED" in (run.out / name).read_text().splitlines()[0]
    for name in ("moments", "moments_per_kg", "powers", "cycles", "frames"):
        assert {row["forces_estimated"] for row in rows_of(run.out / f"{name}.csv")} == {"1"}
    for name in ("Joint moments", "Net moments", "Powers", "Forces", "External forces"):
        assert f"{name} (estimated)" in page


def test_estimated_forces_are_no_evidence(run):
    metrics, page = run.summary["metrics"], (run.out / "report.html").read_text(encoding="utf-8")
    assert not any(
        value for name, value in metrics.items() if name.startswith(("residual", "reduction", "sensitivity"))
    )
    assert metrics["force_time_offset"] is None and metrics["mass_mismatch"] is None and not metrics["corrected"]
    assert set(metrics["bands"]["moment"].values()) == {None} and all(metrics["bands"]["angle"].values())
    assert {row["source"] for row in rows_of(run.out / "events.csv")} == {"motion"}
    assert not (run.out / "adjusted").exists() and "Residual force" not in page + run.printed
    assert not any(f"<h2>{title}</h2>" in page for title in ("Residuals", "Diagnosis", "Sensitivity"))


def test_a_summary_repeats_the_run_and_a_measured_run_removes_the_old_estimate(gait, run, tmp_path):
    inputs = gait.files.model, gait.files.markers
    again = jw.analyze(*inputs, config=run.out / "summary.json", bands=False, out=tmp_path)
    assert_allclose(again.moments.tau, jw.read_table(run.out / "moments.sto").values, rtol=1e-9, atol=1e-9)
    assert again.to_pandas()["forces_estimated"].all()
    measured = jw.analyze(*inputs, forces=gait.files.forces, out=tmp_path, **SPAN)
    assert not (tmp_path / "estimated_forces.mot").exists()
    assert measured.estimated_forces is None and measured.summary.metrics["forces_estimated"] is False
    assert "forces_estimated" not in rows_of(tmp_path / "moments.csv")[0]


def test_nothing_is_estimated_unasked_but_it_is_offered(gait):
    plain = jw.analyze(gait.files.model, gait.files.markers, bands=False, **SPAN)
    assert plain.estimated_forces is None and not plain.moments.valid.any()
    assert sum("--estimate-forces" in finding.message for finding in plain.summary.findings) == 1


def test_forces_cannot_be_both_given_and_estimated(gait):
    with pytest.raises(jw.InputError, match="both given and to be estimated"):
        jw.analyze(gait.files.model, gait.files.markers, forces=gait.files.forces, estimate_forces=True)


@pytest.mark.parametrize(("frames", "code"), [(5, "too_short"), (120, "estimate_gap")])
def test_a_short_or_broken_trial_keeps_its_angles(gait, tmp_path, frames, code):
    markers = gait.walk.markers(np.arange(frames) / 100, 0.001)
    positions = markers.positions.copy()
    positions[50:80] = np.nan
    jw.write_trc(tmp_path / "walk.trc", jw.MarkerData(markers.time, markers.names, positions))
    found = jw.analyze(gait.files.model, tmp_path / "walk.trc", estimate_forces=True, smoothing="spline", out=tmp_path)
    assert code in codes(found.summary) and np.isfinite(found.fit.q[:5]).all()
    assert not found.moments.valid[50:80].any() and found.moments.valid[np.r_[:48, 82:120][:frames]].all() == (
        frames > 5
    )
