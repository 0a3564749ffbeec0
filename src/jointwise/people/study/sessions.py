"""A study's sessions: the trials of one subject in one folder, whose clock, plates and mass are judged together."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

from ...base.findings import Finding
from .outcome import TrialOutcome
from .store import read_result


@dataclass(frozen=True, eq=False)
class Session:
    name: str  # The subject's, with the trials' folder if they have one.
    metrics: dict[str, Any]
    findings: list[Finding]


def diagnose_sessions(trials: list[TrialOutcome]) -> list[Session]:
    """Of those with two or more trials whose balance could be checked."""
    from ..diagnosis.session import diagnose_session  # Here, so that the command starts sooner.

    def session_of(outcome: TrialOutcome) -> str:
        return PurePosixPath(outcome.subject, outcome.trial).parent.as_posix()

    sessions = []
    for name, outcomes in groupby(sorted(trials, key=session_of), session_of):
        found = {outcome.trial: read_result(outcome.folder).get("evidence") for outcome in outcomes if outcome.folder}
        if len(records := {trial: record for trial, record in found.items() if record}) > 1:
            sessions.append(Session(name, *diagnose_session(records)))
    return sessions
