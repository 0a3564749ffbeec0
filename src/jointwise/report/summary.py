"""summary.json: the verdict of a run, its evidence, and all that is needed to repeat it."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from ..base.findings import Finding, Severity
from ..base.version import __version__
from ..io.text.config import SUMMARY_FORMAT, PathText
from ..io.text.files import atomic_writer, sha256


class Verdict(StrEnum):
    """The severity of the gravest finding, or "pass"."""

    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"


@dataclass(frozen=True)
class Summary:
    """What summary.json holds.

    Attributes:
        format_version: Of the file's layout.
        version: Of jointwise.
        inputs: Each with its path and sha256.
        settings: All of them, with the choices that the run made.
        verdict: The severity of the gravest finding.
        metrics: In SI units.
        findings: The gravest first.
    """

    format_version: int
    version: str
    inputs: list[dict[str, str]]
    settings: dict[str, Any]
    verdict: Verdict
    metrics: dict[str, Any]
    findings: tuple[Finding, ...]


def summarize(
    inputs: Iterable[Path], settings: dict[str, Any], metrics: dict[str, Any], findings: Iterable[Finding]
) -> Summary:
    hashes = [{"path": str(path), "sha256": sha256(path)} for path in dict.fromkeys(inputs)]
    return with_findings(Summary(SUMMARY_FORMAT, __version__, hashes, settings, Verdict.PASS, metrics, ()), findings)


def with_findings(summary: Summary, more: Iterable[Finding]) -> Summary:
    ranked = tuple(sorted([*summary.findings, *more], key=lambda finding: -list(Severity).index(finding.severity)))
    verdict = Verdict(ranked[0].severity) if ranked and ranked[0].severity is not Severity.INFO else Verdict.PASS
    return replace(summary, verdict=verdict, findings=ranked)


def write_summary(path: Path, summary: Summary, folder: Path) -> None:
    """Its paths lead from `folder`, where it will lie. So they hold when results and inputs move together."""
    home = folder.resolve()

    def relative(text: str) -> str:
        with suppress(ValueError):  # On another drive.
            return Path(os.path.relpath(Path(text).parent.resolve() / Path(text).name, home)).as_posix()
        return text

    content = asdict(without_folders(summary))
    for entry, finding in zip(content["findings"], summary.findings, strict=True):
        entry["remedy"] = finding.remedy
    content["inputs"] = [entry | {"path": relative(entry["path"])} for entry in summary.inputs]
    content["settings"] = with_paths(
        summary.settings, lambda text: relative(text) if Path(text).is_absolute() else text
    )
    with atomic_writer(path) as stream:
        json.dump(_with_nulls(content), stream, indent=2, ensure_ascii=False, allow_nan=False)
        stream.write("\n")


def with_paths(value: Any, change: Callable[[str], str]) -> Any:
    """Settings, with each path among them changed."""
    if isinstance(value, dict):
        return {key: with_paths(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_paths(item, change) for item in value]
    return change(value) if isinstance(value, PathText) and value else value


def without_folders(summary: Summary) -> Summary:
    """With findings that name each file without its folder."""
    folders = _folders(input_paths(summary))
    return replace(summary, findings=tuple(replace(f, message=folders.sub("", f.message)) for f in summary.findings))


def input_paths(summary: Summary) -> list[Path]:
    return [Path(entry["path"]) for entry in summary.inputs]


def cut_folders(text: str, files: Iterable[Path]) -> str:
    """Cut the folders of these files out of a text, and those of any other path that starts at a root."""
    return _folders(files).sub("", text)


def _folders(files: Iterable[Path]) -> re.Pattern[str]:
    spellings = {spelling for file in files for spelling in (file, file.absolute(), file.resolve())}
    folders = {f"{folder.as_posix()}/" for spelling in spellings for folder in spelling.parents if folder.name}
    # Windows takes either slash, and a message that quotes a path doubles its backslashes.
    known = "".join(
        re.escape(folder).replace("/", r"[\\/]+") + "|" for folder in sorted(folders, key=len, reverse=True)
    )
    return re.compile(rf"(?<![^\s'\"(])(?:{known}(?:[A-Za-z]:)?[\\/](?=\S+[\\/]))(?:[^\s\\/]*[\\/])*")


def _with_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_nulls(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
