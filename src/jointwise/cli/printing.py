"""What the terminal shows. Names from files are printed as plain text, never as markup."""

import math
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..base.findings import Finding
from ..model.model import Model
from ..workflows.analyze import Analysis

_STYLES = {"info": "dim", "warn": "yellow", "fail": "bold red", "pass": "green", "error": "bold red"}


def console(*, stderr: bool = False) -> Console:
    screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not screen.is_terminal:
        screen.width = 200  # So that a name is never folded in a pipe.
    return screen


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        label = "note" if finding.severity == "info" else finding.severity
        console().print(Text.assemble((f"{label}: ", _STYLES[finding.severity]), finding.message))


def print_error(message: str) -> None:
    console(stderr=True).print(Text.assemble(("error: ", _STYLES["error"]), message))


def print_analysis(analysis: Analysis, out: Path) -> None:
    summary, screen = analysis.summary, console()
    metrics = summary.metrics
    print_findings(summary.findings)
    line = (
        f"{metrics['frames_converged']} of {metrics['frames']} frames solved, {metrics['frames_valid']} with all "
        "moments valid; marker error "
        f"{metrics['marker_rms'] * 1000:.1f} mm RMS"
    )
    if "residual_force_rms" in metrics:
        line += f"; residual force {metrics['residual_force_rms']:.1f} N RMS"
    if "residual_moment_rms" in metrics:
        line += f", moment {metrics['residual_moment_rms']:.1f} N m RMS"
    screen.print(Text.assemble("Verdict: ", (summary.verdict, _STYLES[summary.verdict]), f". {line}."))
    model = "model.osim, " * bool(analysis.scaled)
    screen.print(f"Wrote report.html, summary.json, {model}coordinates.mot, moments.sto and CSV tables in {out}")


def print_model(model: Model) -> None:
    screen, description = console(), model._description
    screen.print(Text(model.name, "bold"))
    counts = {"bodies": model.body_names, "markers": model.marker_names, "muscles": model.muscle_names}
    screen.print(
        f"nq {model.nq}, nv {model.nv}; " + ", ".join(f"{kind} {len(names)}" for kind, names in counts.items())
    )
    screen.print(f"mass {model.total_mass:.6g} kg; gravity {' '.join(f'{g:g}' for g in model.gravity)} m/s^2\n")

    table = Table("coordinate", "joint", "lower", "upper", "default", "unit", "", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    independent = {coordinate.name: coordinate for coordinate in model._layout.positions}
    for joint in description.joints:
        for stated in joint.positions:
            c = independent.get(stated.name, stated)
            unit, factor = {"rotational": ("deg", 180 / math.pi), "translational": ("m", 1.0)}.get(c.kind, ("", 1.0))
            remark = (
                "coupled"
                if c.name not in independent
                else "locked"
                if c.locked
                else "prescribed"
                if c.prescribed
                else ""
            )
            numbers = (f"{value * factor:.5g}" for value in (c.lower, c.upper, c.default))
            table.add_row(*map(Text, (c.name, joint.type, *numbers, unit, remark)))
    screen.print(table, soft_wrap=False)
    loops = [closure.name for closure in description.closures]
    for kind, names in (("Frames", model.frame_names), ("Markers", model.marker_names), ("Closed loops", loops)):
        if names:
            screen.print(f"\n{kind}: {', '.join(names)}")
    if model.findings:
        screen.print()
    print_findings(model.findings)
