"""The clinical variables and their report, for any model that stands on two legs."""

from pathlib import Path

from ....base.findings import info
from ....io.text.settings import File, setting
from ....report.page import Fact, Section
from ...clinic.clinical import describe_clinically
from ...clinic.norms import Norms, read_norms
from ...moments.net import JointMoments
from ...report.clinical_files import FILES, write_clinical_files
from ...report.clinical_section import clinical_section, step_facts
from ...report.motion_sections import estimated
from ...report.page import Excerpt
from ...skeleton.limbs import find_parts
from ...trial.results import Analysis
from ...trial.trial import Trial
from ..settings import Settings
from .step import Outcome, Step


class ClinicalSettings(Settings):
    norms: File | None = setting(None, "A group's normal range, as `batch` writes it.", flag=(Path, "FILE"))


class Clinical(Step[ClinicalSettings]):
    name, doing, Options, outputs, leads = "clinical", "Drawing the clinical curves", ClinicalSettings, FILES, True
    _norms: Norms | None = None

    def prepare(self) -> list[Path]:
        paths = [Path(self.settings.norms)] if self.settings.norms else []
        self._norms = next(map(read_norms, paths), None)
        return paths

    def run(self, trial: Trial, moments: JointMoments, analysis: Analysis) -> Outcome:
        parts, findings = find_parts(trial.model), list(self._norms.findings if self._norms else ())
        found = None
        if parts and {parts[f"foot_{side}"].body for side in "rl"} == {foot.body for foot in trial.feet}:
            found = describe_clinically(trial, parts, analysis.moments, analysis.gait, analysis.bands, self._norms)
        if self._norms and not (found and found.norms):
            findings.append(info("norms_unused", "The norms are not used, since there is no stride of two legs."))
        figures = {"spatiotemporal": found and found.spatiotemporal, "gait_profile": found and found.profile}
        differing = {"sides_differ": {name: d.differs for name, d in found.compare_sides().items()}} if found else None
        return Outcome(found, findings, differing, headline=figures)

    def write(self, folder: Path, analysis: Analysis) -> None:
        write_clinical_files(folder, analysis, analysis.results[self.name])

    def sections(self, analysis: Analysis, excerpt: Excerpt) -> list[Section]:
        found = analysis.clinical
        return [clinical_section(found, analysis.gait.repeats, excerpt.rows, estimated(analysis))] if found else []

    def facts(self, analysis: Analysis) -> list[Fact]:
        return step_facts(analysis.results[self.name].spatiotemporal, analysis.results[self.name].profile)
