"""The checks of every analysis: the root's residuals, and how the moments depend on the smoothing."""

from dataclasses import replace

import numpy as np

from ....base.findings import Severity
from ....report.page import Fact, Section
from ...moments.net import JointMoments
from ...moments.root_residuals import root_residuals
from ...moments.sensitivity import smoothing_sensitivity
from ...report.adjustment_sections import diagnosis_section
from ...report.check_sections import force_section, marker_section, residual_section, sensitivity_section
from ...report.coordinates import figure
from ...report.page import Excerpt
from ...trial.results import Analysis
from ...trial.trial import Trial
from ..settings import Settings
from .step import Outcome, Step


class Residuals(Step[Settings]):
    name, doing = "residuals", "Weighing the residuals"

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        if not (found := root_residuals(trial.model, moments, rows=trial.rows)):
            return Outcome()
        figures = {
            kind: {name: np.asarray(value).tolist() for name, value in vars(residual).items() if name != "values"}
            for kind, residual in (("force", found.force), ("moment", found.moment))
        }
        is_said = any(finding.code == "large_residual" for finding in moments.findings)
        # The recommended limits are for simulation. Sound trials exceed them, and a leg's moments do not rest on them.
        notes = (replace(finding, severity=Severity.INFO) for finding in found.findings)
        return Outcome(found, () if is_said else notes, {"duration": found.duration, **figures})

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        """Between the markers and forces that the residuals come from, and their diagnosis."""
        inputs = marker_section(analysis), force_section(analysis, *excerpt)
        return [*inputs, residual_section(analysis), diagnosis_section(analysis)]

    def facts(self, analysis: Analysis) -> list[Fact]:
        found = analysis.results[self.name]
        return [
            Fact(name, f"{residual.rms:.1f} {unit}", f"RMS; recommended limit {figure(residual.mark)}")
            for name, unit, residual in (("Residual force", "N", found.force), ("Residual moment", "N m", found.moment))
        ]


class SmoothingSensitivity(Step[Settings]):
    name, doing = "sensitivity", "Trying other smoothing"

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        found = smoothing_sensitivity(trial.model, trial.q, moments, trial.forces or [], rows=trial.rows)
        metrics = {
            key: {
                "label": variant.label,
                "change": dict(zip(found.names, variant.change.tolist(), strict=True)),
                "peak_change": dict(zip(found.names, variant.peak_change.tolist(), strict=True)),
            }
            for key, variant in found.variants.items()
        }
        return Outcome(found, found.findings, metrics)

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        return [sensitivity_section(analysis)]
