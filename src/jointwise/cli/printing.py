"""What the terminal shows. Names from files are printed as plain text, never as markup."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from ..base.findings import Finding, Severity, by_cause

if TYPE_CHECKING:
    from ..report.summary import Summary

_STYLES = {"info": "dim", "warn": "yellow", "fail": "bold red", "pass": "green", "error": "bold red"}


def console(*, stderr: bool = False) -> Console:
    screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not screen.is_terminal:
        screen.width = 200  # So that a name is never folded in a pipe.
    return screen


@contextmanager
def steps() -> Iterator[Callable[[str], None]]:
    """A spinner that names the step at hand; on a terminal only."""
    with console(stderr=True).status("Starting") as status:
        yield status.update


def print_findings(findings: Iterable[Finding]) -> None:
    for cause, effects in by_cause(findings):
        for finding in cause, *effects:
            label = (
                "  and so, perhaps"
                if finding is not cause
                else "note"
                if finding.severity == "info"
                else finding.severity
            )
            console().print(Text.assemble((f"{label}: ", _STYLES[finding.severity]), str(finding)))


def print_error(message: str) -> None:
    console(stderr=True).print(Text.assemble(("error: ", _STYLES["error"]), message))


def print_verdict(summary: "Summary", lines: Iterable[str], routine: Collection[str] = ()) -> None:
    """The findings but for the routine ones, with the gravest last, and then the verdict."""
    shown = (finding for finding in summary.findings if finding.code not in routine)
    print_findings(sorted(shown, key=lambda finding: list(Severity).index(finding.severity)))
    verdict = summary.verdict, _STYLES[summary.verdict]
    console().print(Text.assemble("Verdict: ", verdict, *(f"\n  {line}" for line in lines)))
