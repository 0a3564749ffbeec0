"""The outcome of a study: its trials ranked by their findings, as summary.json and as a page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...base.findings import Finding, Severity
from ...report.summary import Summary, Verdict, cut_folders, input_paths, summarize
from ...report.templates import read_asset, render

COLUMNS = (
    *("subject", "trial", "verdict", "findings", "scaling_findings"),
    *("frames", "frames_valid", "marker_rms", "mass", "cutoff", "forces_estimated"),
    *("coordinate", "unit", "is_root", "angle_min", "angle_max", "angle_band"),
    *("moment_frames", "moment_min", "moment_max", "moment_band", "moment_per_kg_min", "moment_per_kg_max"),
    *("power_min", "power_max"),
)


@dataclass(frozen=True, eq=False)
class TrialOutcome:
    """How one trial of a study ended, or one subject's scaling.

    Attributes:
        subject: Its name in the study.
        trial: "" for a scaling.
        folder: Of its results. None if it has none.
        findings: Warnings and failures, the first of each code. The trial's summary.json has all.
        figures: Such as "marker_rms", in SI units.
        was_done: An earlier run had made these results, from the same files and settings.
    """

    subject: str
    trial: str
    folder: Path | None
    findings: tuple[Finding, ...]
    figures: dict[str, Any] = field(default_factory=dict)
    was_done: bool = False

    @property
    def verdict(self) -> Verdict:
        fails = any(finding.severity is Severity.FAIL for finding in self.findings)
        return Verdict.FAIL if fails else Verdict.WARN if self.findings else Verdict.PASS

    @property
    def codes(self) -> str:
        return " ".join(finding.code for finding in self.findings)


def ranked(trials: list[TrialOutcome]) -> list[TrialOutcome]:
    """Failures first. A finding weighs the more, the fewer trials have it: what all share singles none out."""
    counts = _counts(trials)
    return sorted(
        trials,
        key=lambda outcome: (outcome.verdict is not Verdict.FAIL, -sum(1 / counts[f.code] for f in outcome.findings)),
    )


def _counts(outcomes: Iterable[TrialOutcome]) -> Counter[str]:
    return Counter(finding.code for outcome in outcomes for finding in outcome.findings)


def study_summary(
    path: Path, settings: dict[str, Any], trials: list[TrialOutcome], models: list[TrialOutcome]
) -> Summary:
    metrics = {
        "subjects": len({outcome.subject for outcome in trials}),
        "trials": len(trials),
        "already_done": sum(outcome.was_done for outcome in trials),
        "verdicts": {verdict.value: sum(outcome.verdict is verdict for outcome in trials) for verdict in Verdict},
        "ranking": [
            {
                "subject": outcome.subject,
                "trial": outcome.trial,
                "verdict": outcome.verdict,
                "findings": outcome.codes.split(),
            }
            for outcome in ranked(trials)
        ],
    }
    findings = [
        Finding(finding.code, finding.severity, f"{outcome.subject}/{outcome.trial}: {finding.message}")
        for outcome in trials
        for finding in outcome.findings
        if finding.severity is Severity.FAIL
    ]
    failures = {finding.code for finding in findings}
    for outcomes, kind in (models, "scaled subjects"), (trials, "trials"):
        findings += [
            Finding(code, Severity.WARN, f"{count} of {len(outcomes)} {kind}: {code}.", count)
            for code, count in _counts(outcome for outcome in outcomes if outcome.folder).most_common()
            if code not in failures
        ]
    return summarize([path], settings, metrics, findings)


def write_study_report(
    path: Path, out: Path, summary: Summary, trials: list[TrialOutcome], models: list[TrialOutcome]
) -> None:
    """`out` is the folder in which the page will lie."""
    (study,) = input_paths(summary)

    def link(outcome: TrialOutcome, name: str) -> str:
        return (
            quote((outcome.folder / name).relative_to(out).as_posix(), errors="surrogateescape")
            if outcome.folder
            else ""
        )

    render(
        path,
        read_asset("study.html", "jointwise.people.study"),
        title=study.name,
        text=lambda finding: cut_folders(str(finding), [study, out]),
        summary=summary,
        trials=ranked(trials),
        models=models,
        counts=_counts(trials),
        link=link,
    )
