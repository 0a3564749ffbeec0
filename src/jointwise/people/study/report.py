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
    """How one trial of a study ended, or one subject's scaling."""

    subject: str
    trial: str  # "" for a scaling.
    folder: Path | None  # Of its results. None if it has none.
    findings: tuple[Finding, ...]  # Warnings and failures, the first of each code. The trial's summary.json has all.
    figures: dict[str, Any] = field(default_factory=dict)  # Such as "marker_rms", in SI units.
    was_done: bool = False  # An earlier run had made these results, from the same files and settings.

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
        trials, key=lambda own: (own.verdict is not Verdict.FAIL, -sum(1 / counts[f.code] for f in own.findings))
    )


def _counts(outcomes: Iterable[TrialOutcome]) -> Counter[str]:
    return Counter(finding.code for own in outcomes for finding in own.findings)


def study_summary(
    path: Path, settings: dict[str, Any], trials: list[TrialOutcome], models: list[TrialOutcome]
) -> Summary:
    metrics = {
        "subjects": len({own.subject for own in trials}),
        "trials": len(trials),
        "already_done": sum(own.was_done for own in trials),
        "verdicts": {verdict.value: sum(own.verdict is verdict for own in trials) for verdict in Verdict},
        "ranking": [
            {"subject": own.subject, "trial": own.trial, "verdict": own.verdict, "findings": own.codes.split()}
            for own in ranked(trials)
        ],
    }
    findings = [
        Finding(finding.code, finding.severity, f"{own.subject}/{own.trial}: {finding.message}")
        for own in trials
        for finding in own.findings
        if finding.severity is Severity.FAIL
    ]
    failures = {finding.code for finding in findings}
    for outcomes, kind in (models, "scaled subjects"), (trials, "trials"):
        findings += [
            Finding(code, Severity.WARN, f"{count} of {len(outcomes)} {kind}: {code}.", count)
            for code, count in _counts(own for own in outcomes if own.folder).most_common()
            if code not in failures
        ]
    return summarize([path], settings, metrics, findings)


def write_study_report(
    path: Path, out: Path, summary: Summary, trials: list[TrialOutcome], models: list[TrialOutcome]
) -> None:
    """`out` is the folder in which the page will lie."""
    (study,) = input_paths(summary)

    def link(own: TrialOutcome, name: str) -> str:
        return quote((own.folder / name).relative_to(out).as_posix(), errors="surrogateescape") if own.folder else ""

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
