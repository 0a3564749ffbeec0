"""What a result says about itself: every guess, repair and doubt."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from .errors import listing


class Severity(StrEnum):
    """How grave a finding is."""

    INFO = "info"  # A choice that was made; nothing is wrong.
    WARN = "warn"  # The result stands, but read this before you use it.
    FAIL = "fail"  # The job cannot be done.


@dataclass(frozen=True)
class Finding:
    """One remark on a file, a model or a result."""

    code: str  # Stable, in snake_case: for programs.
    severity: Severity
    message: str  # Whole sentences: for people.
    value: float | None = None  # The size of what was found, in `unit`.
    unit: str | None = None


class JointwiseWarning(UserWarning):
    """A finding that a caller should not miss. Readers also keep it in their result's `findings`."""


def info(code: str, message: str, value: float | None = None, unit: str | None = None) -> Finding:
    return Finding(code, Severity.INFO, message, value, unit)


def warn(code: str, message: str, value: float | None = None, unit: str | None = None) -> Finding:
    return Finding(code, Severity.WARN, message, value, unit)


def announce(findings: Iterable[Finding]) -> None:
    """Issue findings graver than `info` as warnings, on behalf of the public function that calls this."""
    for finding in findings:
        if finding.severity is not Severity.INFO:
            warnings.warn(finding.message, JointwiseWarning, stacklevel=3)


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The half-open index ranges over which `flags` is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def describe_frames(time: NDArray[np.float64], flags: NDArray[np.bool_]) -> str:
    """Name the flagged frames for a message: ``3 frames (0.1-0.11 s, 0.5 s)``."""
    spans = (
        f"{time[start]:g} s" if stop - start == 1 else f"{time[start]:g}-{time[stop - 1]:g} s"
        for start, stop in runs(flags)
    )
    count = int(np.count_nonzero(flags))
    return f"{count} frame{'s' * (count != 1)} ({listing(spans, most=4)})"
