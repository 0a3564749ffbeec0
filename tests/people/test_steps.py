"""The steps of `analyze`, and what a later fit is told."""

import json

import numpy as np
from numpy.testing import assert_allclose

import jointwise as jw
from jointwise.io.text.settings import Positive, setting
from jointwise.people.analyze import job
from jointwise.people.analyze.settings import Settings
from jointwise.people.analyze.steps.step import Outcome, Step
from jointwise.report.page import Section


class MassSettings(Settings):
    factor: Positive = setting(1.0, "On the mass.")


class Mass(Step):
    name, doing, Options, outputs = "mass", "Weighing", MassSettings, ("mass.txt",)

    def run(self, trial, moments, analysis):
        mass = self.settings.factor * trial.model.total_mass
        return Outcome(mass, metrics={"kg": mass})

    def write(self, folder, analysis):
        (folder / "mass.txt").write_text(f"{analysis.results['mass']:.0f}")

    def sections(self, analysis, excerpt):
        return [Section("Weight", table=[["kg"], ["144"]])]


def test_a_step_brings_its_setting_file_metrics_and_section(gait, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "STEPS", (*job.STEPS, Mass))
    monkeypatch.setattr(job, "AnalysisSettings", type("All", (MassSettings, job.AnalysisSettings), {}))
    jw.analyze(gait.files.model, gait.files.markers, end=0.5, bands=False, factor=2, out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    assert summary["settings"]["factor"] == 2 and round(summary["metrics"]["mass"]["kg"]) == 144
    assert (tmp_path / "mass.txt").read_text() == "144"
    assert "Weight</h2>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_diagnosis_fits_again_with_the_first_fits_tasks(gait, tmp_path):
    """Without them, its second fit would move the held ankle, and blame that on the stray marker."""
    markers = gait.walk.markers(np.arange(200) / 100, 0.001)
    positions = markers.positions.copy()
    positions[90:110, markers.names.index("RHEE"), 1] += 0.1
    jw.write_trc(tmp_path / "walk.trc", jw.MarkerData(markers.time, markers.names, positions))
    name = next(name for name in gait.model.coordinate_names if name.startswith("ankle") and name.endswith("_l"))
    held = {name: {"weight": 1e3, "target": 0.35}}
    found = jw.analyze(gait.files.model, tmp_path / "walk.trc", coordinate_tasks=held, bands=False)
    assert "marker_outlier" in {finding.code for finding in found.summary.findings}
    assert_allclose(found.fit.q[:, gait.model.coordinate_names.index(name)], 0.35, atol=1e-3)
