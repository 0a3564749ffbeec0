"""What the terminal shows. Names from files are printed as plain text, never as markup."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..base.findings import Finding, Severity
from ..model.model import Model
from ..report.forward_section import forward_fact
from ..report.tables import ESTIMATE_TABLE
from ..workflows.analyze import Analysis

_STYLES = {"info": "dim", "warn": "yellow", "fail": "bold red", "pass": "green", "error": "bold red"}
_ROUTINE = {
    "bands",
    "filter_ends",
    "reserves_added",
    "residual_peak",
}  # Notes of nearly every run, which the report explains.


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
    for finding in findings:
        label = "note" if finding.severity == "info" else finding.severity
        console().print(Text.assemble((f"{label}: ", _STYLES[finding.severity]), finding.message))


def print_error(message: str) -> None:
    console(stderr=True).print(Text.assemble(("error: ", _STYLES["error"]), message))


def print_analysis(analysis: Analysis, out: Path) -> None:
    summary, screen = analysis.summary, console()
    metrics = summary.metrics
    print_findings(
        sorted((f for f in summary.findings if f.code not in _ROUTINE), key=lambda f: list(Severity).index(f.severity))
    )
    lines = [
        f"{metrics['frames_converged']} of {metrics['frames']} frames solved, {metrics['frames_valid']} with all "
        f"moments valid; marker error {metrics['marker_rms'] * 1000:.1f} mm RMS"
    ]
    if analysis.estimated_forces:
        lines.append("Ground forces, moments and powers are ESTIMATED from the motion, not measured")
    if found := analysis.residuals:
        parts = [
            f"{kind} {own.rms:.1f} {unit} RMS" + f" (usual mark {own.mark:.1f})" * math.isfinite(own.mark)
            for kind, unit, own in (("force", "N", found.force), ("moment", "N m", found.moment))
        ]
        lines.append(f"Residual {', '.join(parts)}")
    if bands := metrics["bands"]:
        joints = analysis.model._angles.turning - analysis.model._angles.root
        joints = joints.intersection(analysis.sensitivity.main_names) or joints  # Not the arms' tiny moments.
        parts = [
            f"±{statistics.median(widths) * factor:.1f} {unit}"
            for kind, factor, unit in (("angle", 180 / math.pi, "degrees"), ("moment", 1, "N m"))
            if (widths := [bands[kind][name] for name in joints if bands[kind].get(name, 0) > 0])
        ]
        lines += [f"Typical 95% band of a main joint: {', '.join(parts)}"] * bool(parts)
    if (muscles := metrics["muscles"]) and (shares := muscles["reserve_share"]):
        worst = max(shares, key=shares.get)
        partial = f", and in part in {muscles['frames']['partial']}" * bool(muscles["frames"]["partial"])
        lines.append(
            f"Muscles solved in {muscles['frames']['solved']} frames{partial}; largest reserve {shares[worst]:.1%} of "
            f"the peak moment, at {worst}"
        )
    if check := analysis.forward:
        fact = forward_fact(check)
        lines.append(f"{fact.name}: {fact.value.lower()}; {fact.remark}")
    screen.print(Text.assemble("Verdict: ", (summary.verdict, _STYLES[summary.verdict]), *(f"\n  {x}" for x in lines)))
    extras = "model.osim, " * analysis.has_own_model + "adjusted/, " * bool(analysis.reduction)
    extras += f"{ESTIMATE_TABLE}, " * bool(analysis.estimated_forces)
    extras += "activations.sto, muscle_forces.sto, " * bool(analysis.muscles) + "control/, " * bool(analysis.control)
    screen.print(f"Wrote report.html, summary.json, {extras}coordinates.mot, moments.sto and CSV tables in {out}")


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
