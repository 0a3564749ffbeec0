"""What a result says about itself: every guess, repair and doubt."""

import tomllib
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import listing


class Severity(StrEnum):
    """How grave a finding is.

    Attributes:
        INFO: A choice that was made; nothing is wrong.
        WARN: The result stands, but read this before you use it.
        FAIL: The job cannot be done.
    """

    INFO = "info"
    WARN = "warn"
    FAIL = "fail"


class Kind(NamedTuple):
    """What finding_codes.toml says of a code."""

    topic: str
    heading: str
    unit: str | None = None
    remedy: str = ""


@cache
def registry() -> dict[str, Kind]:
    topics = tomllib.loads(Path(__file__).with_name("finding_codes.toml").read_text(encoding="utf-8"))
    return {code: Kind(topic, **entry) for topic, codes in topics.items() for code, entry in codes.items()}


@dataclass(frozen=True)
class Finding:
    """One remark on a file, a model or a result. `str` gives the message and the remedy.

    Attributes:
        code: Stable, in snake_case: for programs. The manual lists them all.
        severity: How grave it is.
        message: What was found, in whole sentences: for people.
        value: The size of what was found, in `unit`.
        unit: Such as "m" or "frames".
        cause: The code of another finding, from which this one may merely follow.
        about: The coordinates that it concerns, if it concerns only some.
    """

    code: str
    severity: Severity
    message: str
    value: float | None = None
    unit: str | None = None
    cause: str | None = None
    about: Sequence[str] = field(default=(), compare=False)

    @property
    def heading(self) -> str:
        """A few words, the same for all findings of the code."""
        return kind.heading if (kind := registry().get(self.code)) else self.code

    @property
    def remedy(self) -> str:
        """What to do. It is empty for a note, and where that depends on the case, so that the message says it."""
        return kind.remedy if self.severity != Severity.INFO and (kind := registry().get(self.code)) else ""

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".rstrip()


class JointwiseWarning(UserWarning):
    """A finding that a caller should not miss. Readers also keep it in their result's `findings`."""


def info(code: str, message: str, value: float | None = None, unit: str | None = None) -> Finding:
    return Finding(code, Severity.INFO, message, value, unit)


def warn(
    code: str, message: str, value: float | None = None, unit: str | None = None, about: Iterable[str] = ()
) -> Finding:
    return Finding(code, Severity.WARN, message, value, unit, about=tuple(about))


def announce(findings: Iterable[Finding]) -> None:
    """Issue findings graver than `info` as warnings, on behalf of the public function that calls this."""
    for finding in findings:
        if finding.severity is not Severity.INFO:
            warnings.warn(str(finding), JointwiseWarning, stacklevel=3)


def by_cause(findings: Iterable[Finding]) -> list[tuple[Finding, list[Finding]]]:
    """Each finding that follows from no other, with those that follow from it."""
    groups = [(finding, list[Finding]()) for finding in findings]
    effects = {finding.code: following for finding, following in groups if not finding.cause}
    for finding, _ in groups:
        if finding.cause in effects:
            effects[finding.cause].append(finding)
    return [group for group in groups if group[0].cause not in effects]


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The half-open index ranges over which `flags` is true."""
    edges = np.flatnonzero((padded := np.concatenate([[False], flags, [False]]))[1:] != padded[:-1]).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def describe_frames(time: NDArray[np.float64], flags: NDArray[np.bool_]) -> str:
    """Name the flagged frames for a message: ``3 frames (0.1-0.11 s, 0.5 s)``."""
    spans = (
        f"{time[start]:g} s" if stop - start == 1 else f"{time[start]:g}-{time[stop - 1]:g} s"
        for start, stop in runs(flags)
    )
    count = int(np.count_nonzero(flags))
    return f"{count} frame{'s' * (count != 1)} ({listing(spans, most=4)})"
