"""Runs a study: scales each subject once, then analyses its trials, and sums all up."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...io.text.files import PathLike, as_path
from ...io.text.results_folder import ResultsFolder
from ...io.text.spreadsheets import write_rows
from ...report.summary import Summary, write_summary
from ..analyze.settings import UPPER_BODY_WEIGHT
from .jobs import Job
from .outcome import TrialOutcome
from .report import COLUMNS, ranked, study_summary, write_study_report
from .sessions import diagnose_sessions
from .store import read_result, sweep
from .study_file import IN_THE_MODEL, Study, Subject, read_study
from .workers import run_here, run_on_cluster

_FILES = ("study.csv", "report.html", "summary.json")


@dataclass(frozen=True, eq=False)
class StudyRun:
    """How each trial of a study ended.

    Attributes:
        out: It holds study.csv, norms.csv, report.html, summary.json, and `trials`, `models` and `subjects`.
        trials: Those most in need of a look first.
        models: Of the subjects that are scaled.
        summary: What summary.json holds.
    """

    out: Path
    trials: tuple[TrialOutcome, ...]
    models: tuple[TrialOutcome, ...]
    summary: Summary


def run_study(
    study: PathLike,
    *,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    overwrite: bool = False,
) -> StudyRun:
    """Do what `jointwise batch` does. A trial that fails is reported in the result, and stops no other.

    Args:
        study: The TOML file.
        scheduler: The address of a Dask scheduler whose workers see the same files. By default the local cores work.
        progress: Called with the number of trials that have ended, and the number of all.
        overwrite: Also replace files that jointwise did not write, or that were edited since.
    """
    from .subjects import NORMS, page_of, write_subjects  # Here, so that other commands start sooner.

    plan = read_study(as_path(study))
    norms = {
        Path(file) for subject in plan.subjects for trial in subject.trials if (file := trial.settings.get("norms"))
    }
    folder = ResultsFolder(
        plan.out, [*_FILES, NORMS, *(page_of(s.name) for s in plan.subjects)], [*plan.inputs, *norms], overwrite
    )
    total = sum(len(subject.trials) for subject in plan.subjects)
    if not total:
        raise InputError("every trial is excluded, or is a static one", "Widen `trials`.", path=plan.path)
    progress = progress or (lambda done, total: None)
    progress(0, total)
    trials: list[TrialOutcome] = []
    models: list[TrialOutcome] = []
    folder.withdraw(["summary.json", "report.html"])  # Their verdict is about trials that are about to be replaced.
    with closing(_outcomes(plan, scheduler, overwrite)) as outcomes:
        for outcome in outcomes:
            (trials if outcome.trial else models).append(outcome)
            progress(len(trials), total)
    sweep(plan.out)
    trials.sort(key=lambda outcome: (outcome.subject, outcome.trial))
    models.sort(key=lambda outcome: outcome.subject)
    sessions = diagnose_sessions(trials)
    summary = study_summary(plan, plan.content | {"out": str(plan.out)}, trials, models, sessions)
    with folder.writing() as draft:
        write_rows(draft / "study.csv", COLUMNS, _rows(trials, {outcome.subject: outcome for outcome in models}))
        pages = {name: page_of(name) for name in write_subjects(draft, plan.path, trials, models)}
        write_study_report(draft / "report.html", plan.out, summary, trials, models, sessions, pages)
        write_summary(draft / "summary.json", summary, plan.out)
    return StudyRun(plan.out, tuple(ranked(trials)), tuple(models), summary)


def _outcomes(plan: Study, scheduler: str | None, overwrite: bool) -> Generator[TrialOutcome, None, None]:
    subjects, queue = {subject.name: subject for subject in plan.subjects if subject.trials}, deque[Job]()

    started: dict[tuple[str, str], Job] = {}

    def start(job: Job) -> Iterator[TrialOutcome]:
        started[job.subject, job.trial] = job
        if fault := job.sources[0].fault:
            yield from end(job.failed("file_not_found", fault))
        else:
            queue.append(job)

    def end(outcome: TrialOutcome) -> Iterator[TrialOutcome]:
        job = started.pop((outcome.subject, outcome.trial))
        if outcome.folder is None:
            job.withdraw()
        yield outcome
        if not outcome.trial:
            yield from start_trials(subjects[outcome.subject], outcome)

    def start_trials(subject: Subject, scaling: TrialOutcome | None) -> Iterator[TrialOutcome]:
        for trial in subject.trials:
            job = Job(subject.name, trial.name, [trial], plan.out, overwrite)
            if scaling is None:
                yield from start(job)
            elif scaling.folder:
                of_trial = {key: value for key, value in trial.settings.items() if key not in IN_THE_MODEL}
                of_trial.setdefault("upper_body_weight", UPPER_BODY_WEIGHT)
                of_trial["model"] = str(scaling.folder / "model.osim")
                yield from start(replace(job, sources=[replace(trial, settings=of_trial)]))
            else:
                job.withdraw()
                yield job.failed("not_scaled", f"The subject could not be scaled: {scaling.findings[0].message}")

    for subject in subjects.values():
        yield from (
            start(Job(subject.name, "", subject.scale_on, plan.out, overwrite))
            if subject.scale_on
            else start_trials(subject, None)
        )
    with closing(run_here(queue) if scheduler is None else run_on_cluster(queue, scheduler)) as outcomes:
        for outcome in outcomes:
            yield from end(outcome)


def _rows(trials: list[TrialOutcome], models: dict[str, TrialOutcome]) -> Iterator[list[Any]]:
    """Each trial's are read from its record in turn, so that memory does not grow with the study."""
    for outcome in trials:
        head = {
            "subject": outcome.subject,
            "trial": outcome.trial,
            "verdict": outcome.verdict,
            "findings": outcome.codes,
            **outcome.figures,
        }
        head["scaling_findings"] = models[outcome.subject].codes if outcome.subject in models else ""
        rows = read_result(outcome.folder)["rows"] if outcome.folder else [{}]
        for row in rows:
            yield [(head | row).get(column, "") for column in COLUMNS]
