"""summary.json: the verdict of a run, its evidence, and all that is needed to repeat it."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from ..base.findings import Finding, Severity
from ..base.version import __version__
from ..io.config import SUMMARY_FORMAT
from ..io.files import atomic_writer


class Verdict(StrEnum):
    """The severity of the gravest finding, or "pass"."""

    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"


@dataclass(frozen=True)
class Summary:
    """What summary.json holds."""

    format_version: int
    version: str
    inputs: list[dict[str, str]]  # Each with its path and sha256.
    settings: dict[str, Any]
    verdict: Verdict
    metrics: dict[str, Any]  # In SI units.
    findings: tuple[Finding, ...]  # The gravest first.


def summarize(
    inputs: Iterable[Path], settings: dict[str, Any], metrics: dict[str, Any], findings: Iterable[Finding]
) -> Summary:
    hashes = [{"path": str(path), "sha256": sha256(path)} for path in dict.fromkeys(inputs)]
    return with_findings(Summary(SUMMARY_FORMAT, __version__, hashes, settings, Verdict.PASS, metrics, ()), findings)


def with_findings(summary: Summary, more: Iterable[Finding]) -> Summary:
    ranked = tuple(sorted([*summary.findings, *more], key=lambda finding: -list(Severity).index(finding.severity)))
    verdict = Verdict(ranked[0].severity) if ranked and ranked[0].severity is not Severity.INFO else Verdict.PASS
    return replace(summary, verdict=verdict, findings=ranked)


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_summary(path: Path, summary: Summary) -> None:
    with atomic_writer(path) as stream:
        json.dump(_with_nulls(asdict(summary)), stream, indent=2, ensure_ascii=False, allow_nan=False)
        stream.write("\n")


def _with_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_nulls(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
