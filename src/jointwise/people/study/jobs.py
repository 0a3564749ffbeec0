"""What a worker does: scale one subject, or analyse one trial. It reads and writes the files itself."""

import traceback
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...base.errors import InputError, JointwiseError
from ...base.findings import Finding, JointwiseWarning, Severity, warn
from ...base.version import __version__
from ...io.text.files import sha256
from ...io.text.results_folder import ResultsFolder
from .outcome import TrialOutcome
from .store import Draft, current_record, drafting
from .study_file import Trial


@dataclass(frozen=True)
class Job:
    subject: str
    trial: str  # "" for the subject's scaling.
    sources: list[Trial]  # The trial; or those to scale on, until one works.
    out: Path
    overwrite: bool = False
    version: str = field(default=__version__)

    @property
    def folder(self) -> Path:
        return self.out / ("trials" if self.trial else "models") / self.subject / self.trial

    def failed(self, code: str, message: str) -> TrialOutcome:
        return TrialOutcome(self.subject, self.trial, None, (Finding(code, Severity.FAIL, message),))

    def withdraw(self) -> None:
        """Remove the results of an earlier run, for a job that now has none. Files that were edited stay."""
        inputs = [
            Path(text)
            for source in self.sources
            for text in (source.path, *source.settings.values())
            if isinstance(text, str | Path)
        ]
        with suppress(JointwiseError):
            ResultsFolder(self.folder, (), inputs).withdraw()

    def run(self) -> TrialOutcome:
        """Never raises."""
        warnings.simplefilter("ignore", JointwiseWarning)  # The findings hold them.
        try:
            if self.version != __version__:
                raise InputError(
                    f"a worker has jointwise {__version__}, not {self.version}", "Install the same on all."
                )
            request = {
                "version": __version__,
                "sources": [[str(source.path), source.settings, source.fault] for source in self.sources],
            }
            record = kept = current_record(self.folder, request)
            if record is None:
                with drafting(self.out, self.folder, self.overwrite) as draft:
                    record = draft.publish(
                        {"request": request, **(_analyze if self.trial else _scale)(self.sources, draft)}
                    )
        except JointwiseError as error:
            return self.failed("bad_input", str(error))
        except Exception:
            return self.failed(
                "internal_error", f"This is a fault of jointwise; please report it. {traceback.format_exc(-3)}"
            )
        findings = tuple(Finding(**entry | {"severity": Severity(entry["severity"])}) for entry in record["findings"])
        return TrialOutcome(
            self.subject, self.trial, self.folder, findings, record["figures"], was_done=kept is not None
        )


def _grave(findings: list[Finding]) -> list[dict[str, Any]]:
    """The first of each code, since a study has many."""
    first = {finding.code: finding for finding in reversed(findings) if finding.severity is not Severity.INFO}
    return [asdict(finding) for finding in findings if first.get(finding.code) is finding]


def _split(trial: Trial) -> tuple[Path | None, dict[str, Any]]:
    settings = dict(trial.settings)
    return Path(model) if (model := settings.pop("model", None)) else None, settings


def _analyze(sources: list[Trial], draft: Draft) -> dict[str, Any]:
    from ..analyze.job import AnalysisJob
    from ..diagnosis.session import session_record
    from .statistics import gait_record, trial_statistics  # Here, so that a run with nothing to do is quick.

    model, settings = _split(sources[0])
    job = AnalysisJob(model, sources[0].path, settings, {})
    draft.claim(job.outputs, job.inputs.paths)
    analysis = job.solve(lambda step: None)
    job.write(analysis, draft.path, draft.target)
    figures, rows = trial_statistics(analysis)
    return {
        "inputs": analysis.summary.inputs,
        "findings": _grave([*analysis.summary.findings]),
        "figures": figures,
        "rows": [{}] if analysis.summary.verdict == "fail" else rows,
        "gait": gait_record(analysis),
        "evidence": session_record(analysis.diagnosis, analysis.model.total_mass, job.inputs.turn),
    }


def _scale(sources: list[Trial], draft: Draft) -> dict[str, Any]:
    from ..analyze.inputs import read_inputs
    from ..analyze.steps import AnalysisSettings
    from ..analyze.subject import scale_for_trial
    from ..lab.subject_mass import check_weighed_mass

    refusals: list[JointwiseError] = []
    draft.claim(["model.osim"], [path for trial in sources for path in (trial.path, _split(trial)[0]) if path])
    for trial in sources:
        model, given = _split(trial)
        settings = AnalysisSettings.checked(given | {"scale": True})
        try:
            inputs = read_inputs(model, trial.path, settings)
            scaled, _ = scale_for_trial(inputs, settings)
        except JointwiseError as error:
            refusals.append(error)
            continue
        scaled.write(draft.path / "model.osim")
        passed_over = [
            warn("not_scaled_on", f"Scaled on {trial.path.name}, since an earlier trial failed: {refusal}")
            for refusal in refusals
        ]
        findings = [*inputs.findings, *scaled.findings, *check_weighed_mass(scaled.model, inputs.weighed)]
        paths = dict.fromkeys([*inputs.paths, *(source.path for source in sources[: len(refusals)])])
        return {
            "inputs": [{"path": str(path), "sha256": sha256(path)} for path in paths],
            "findings": _grave([*passed_over, *findings]),
            "figures": {"mass": scaled.model.total_mass, "scaled_on": trial.path.name},
            "scale_factors": {body: factors.tolist() for body, factors in scaled.factors.items()},
            "all_findings": [asdict(finding) for finding in findings],
        }
    raise refusals[0]
