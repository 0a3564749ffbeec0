"""A page for each subject over all of its walks, and the group's norms."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...report.charts import Curve
from ...report.page import Section, write_page
from ...report.summary import summarize
from ..clinic.cycles import mean_and_spread
from ..clinic.norms import PERCENT, gait_profile, group_norms, read_norms, write_norms
from ..report.clinical_section import grid, step_facts, step_tables
from ..report.coordinates import figure
from .outcome import TrialOutcome
from .store import read_result

NORMS = "norms.csv"


@dataclass(frozen=True, eq=False)
class _Walk:
    outcome: TrialOutcome
    record: dict[str, Any]


def page_of(subject: str) -> str:
    return f"subjects/{subject}.html"


def _mean(values: list[Any]) -> Any:
    """Of numbers, curves, or tables of them; without what is unknown."""
    if isinstance(values[0], dict):
        keys = dict.fromkeys(key for value in values for key in value)
        return {key: _mean([value[key] for value in values if key in value]) for key in keys}
    return mean_and_spread(np.array(values, float))[0]


def write_subjects(folder: Path, study: Path, trials: list[TrialOutcome], models: list[TrialOutcome]) -> list[str]:
    """`trials` are in order of subject. Returns the subjects that get a page: those with a stride."""
    scalings, means = {outcome.subject: outcome for outcome in models}, dict[str, dict[str, Floats]]()
    for subject, outcomes in groupby(trials, lambda outcome: outcome.subject):
        records = ((outcome, read_result(outcome.folder).get("gait")) for outcome in outcomes if outcome.folder)
        if walks := [_Walk(outcome, record) for outcome, record in records if record and outcome.verdict != "fail"]:
            means[subject] = _mean([walk.record["curves"] for walk in walks])
            _write_page(folder / page_of(subject), study, subject, walks, means[subject], scalings.get(subject))
    if means:
        write_norms(folder / NORMS, group_norms([*means.values()]))
    return [*means]


def _write_page(
    path: Path, study: Path, subject: str, walks: list[_Walk], mean: dict[str, Floats], scaling: TrialOutcome | None
) -> None:
    norms = next((read_norms(Path(file)) for walk in walks if (file := walk.record["norms"])), None)
    steps, offs = (_mean([walk.record[key] for walk in walks]) for key in ("steps", "foot_off"))
    profile = gait_profile(mean, norms) if norms else None

    def curves(key: str, name: str, colour: str) -> list[Curve]:
        singles = [np.array(walk.record["curves"][key], float) for walk in walks if key in walk.record["curves"]]
        return (
            [*(Curve("", colour, y, width=0.5) for y in singles), Curve(name, colour, mean[key], width=1.5)]
            if singles
            else []
        )

    rows = [
        (
            walk.outcome.trial,
            walk.outcome.verdict,
            figure(found["speed"], 2),
            figure(found["cadence"], 0),
            *(figure(found[side]["step_length"], 2) for side in ("left", "right")),
        )
        for walk in walks
        for found in [walk.record["steps"]]
    ]
    header = "Trial", "Verdict", "Speed, m/s", "Cadence", "Left step, m", "Right step, m"
    parts = [
        *grid(PERCENT, "%", curves, norms, offs),
        *step_tables(steps, profile),
        Section("Trials", table=[header, *rows]),
    ]
    findings = [
        replace(finding, message=f"{outcome.trial or 'The model'}: {finding.message}")
        for outcome in (*filter(None, [scaling]), *(walk.outcome for walk in walks))
        for finding in outcome.findings
    ]
    write_page(
        path,
        summarize([study], {}, {}, findings),
        title=subject,
        subtitle=f"The mean of {len(walks)} trial{'s' * (len(walks) > 1)} with strides",
        facts=step_facts(steps, profile),
        sections=[Section("Gait analysis", "Thin lines are the means of single trials.", parts=parts)],
    )
