"""The command for a whole study."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from .options import Overwrite
from .printing import console, print_findings

_MOST_PRINTED = 20
_LOG_SECONDS = 30

app = typer.Typer()


@app.command()
def batch(
    study: Annotated[Path, typer.Argument(help="A TOML file that names the model and the trials, by pattern.")],
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler; by default the local cores work.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Analyse every trial of a study. Run again, it does only what has changed."""
    from ..people.study.run import run_study

    # Dask logs pages of traceback for a lost scheduler, which the error says in a line.
    logging.getLogger("distributed.client").addFilter(lambda record: not record.exc_info)
    with _counter() as progress:
        run = run_study(study, scheduler=scheduler, progress=progress, overwrite=overwrite)
    metrics, findings = run.summary.metrics, run.summary.findings
    print_findings(findings[:_MOST_PRINTED])
    if findings[_MOST_PRINTED:]:
        console().print(f"The report has {len(findings) - _MOST_PRINTED} more findings.")
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in metrics["verdicts"].items())
    console().print(f"Trials: {metrics['trials']} ({verdicts}); already done: {metrics['already_done']}")
    console().print(f"Wrote {run.out / 'report.html'} and {run.out / 'study.csv'}")
    raise typer.Exit(int(metrics["verdicts"]["fail"] > 0))


@contextmanager
def _counter() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal. A log file, as of a cluster's job, gets a line now and then."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    screen, logged = console(stderr=True), time.monotonic()
    columns = "Trials", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"
    with Progress(
        *columns, console=screen, transient=True, speed_estimate_period=120, disable=not screen.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def update(done: int, total: int) -> None:
            nonlocal logged
            bar.update(task, completed=done, total=total)
            if (
                not screen.is_terminal
                and time.monotonic() > logged + _LOG_SECONDS
                and (left := bar.tasks[0].time_remaining)
            ):
                screen.print(f"{done} of {total} trials; about {math.ceil(left / 60)} min left")
                logged = time.monotonic()

        yield update
