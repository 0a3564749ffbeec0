"""How one job of a study ended."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...base.findings import Finding, Severity
from ...report.summary import Verdict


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
