"""The outcome of a study: its trials ranked by their findings, as summary.json and as a page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...base.findings import Finding, Severity
from ...report.summary import Summary, Verdict, cut_folders, input_paths, summarize
from ...report.templates import read_asset, render
from .outcome import TrialOutcome
from .sessions import Session
from .study_file import Study

COLUMNS = (
    *("subject", "trial", "verdict", "findings", "scaling_findings"),
    *("frames", "frames_valid", "marker_rms", "mass", "cutoff", "forces_estimated"),
    *("coordinate", "unit", "is_root", "angle_min", "angle_max", "angle_band"),
    *("moment_frames", "moment_min", "moment_max", "moment_band", "moment_per_kg_min", "moment_per_kg_max"),
    *("power_min", "power_max"),
)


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
    study: Study,
    settings: dict[str, Any],
    trials: list[TrialOutcome],
    models: list[TrialOutcome],
    sessions: list[Session],
) -> Summary:
    metrics = {
        "subjects": len({outcome.subject for outcome in trials}),
        "trials": len(trials),
        "already_done": sum(outcome.was_done for outcome in trials),
        "verdicts": {verdict.value: sum(outcome.verdict is verdict for outcome in trials) for verdict in Verdict},
        "sessions": {session.name: session.metrics for session in sessions},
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
    findings += [replace(f, message=f"{session.name}: {f.message}") for session in sessions for f in session.findings]
    return summarize(study.inputs, settings, metrics, [*findings, *study.findings])


def write_study_report(
    path: Path,
    out: Path,
    summary: Summary,
    trials: list[TrialOutcome],
    models: list[TrialOutcome],
    sessions: list[Session],
    pages: dict[str, str],
) -> None:
    """`out` is the folder in which the page will lie."""
    study, *_ = input_paths(summary)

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
        sessions=sessions,
        pages={name: quote(page, errors="surrogateescape") for name, page in pages.items()},
        counts=_counts(trials),
        link=link,
    )
