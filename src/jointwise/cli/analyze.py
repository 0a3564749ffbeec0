"""`jointwise analyze`."""

import math
import statistics
from pathlib import Path
from typing import Annotated, Any

import typer

from ..people.analyze.job import analyze
from ..people.analyze.steps import AnalysisSettings
from ..people.report.clinical_section import step_facts
from ..people.report.forward_section import forward_fact
from ..people.report.tables import ESTIMATE_TABLE
from ..people.sensors.footing import ANCHOR
from ..people.trial.results import Analysis
from .flags import with_flags
from .options import Config, Folder, Overwrite
from .printing import console, print_verdict, steps

_ROUTINE = {
    "bands",
    "filter_ends",
    "markers_not_in_model",
    "reserves_added",
    "residual_peak",
}  # Notes of nearly every run, which the report explains.


app = typer.Typer()


@app.command("analyze")
@with_flags(AnalysisSettings)
def _analyze(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL",
            help="An OpenSim model: scaled, or generic with --static. Leave it out for the built-in skeleton.",
        ),
    ],
    trial: Annotated[
        Path | None, typer.Argument(metavar="TRIAL", help="The trial: C3D, TRC, CSV, or sensors in an STO.")
    ] = None,
    *,
    out: Folder,
    config: Config = None,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """From markers and ground forces to joint angles and net joint moments, with error bands and a diagnosis."""
    with steps() as progress:
        analysis = analyze(model, trial, out=out, config=config, progress=progress, overwrite=overwrite, **settings)
    print_analysis(analysis, out)
    raise typer.Exit(int(analysis.summary.verdict == "fail"))


def print_analysis(analysis: Analysis, out: Path) -> None:
    metrics = analysis.summary.metrics
    error = f"marker error {metrics['marker_rms'] * 1000:.1f} mm"
    if analysis.fit.marker_names == (ANCHOR,):
        error = f"sensor error {math.degrees(metrics['sensor_rms']):.1f} degrees"
    lines = [
        f"{metrics['frames_converged']} of {metrics['frames']} frames solved, {metrics['frames_valid']} with all "
        f"moments valid; {error} RMS"
    ]
    if found_gait := analysis.clinical:
        facts = step_facts(found_gait.spatiotemporal, found_gait.profile)
        lines += ["; ".join(f"{fact.name} {fact.value}" for fact in facts)] * bool(facts)
    if analysis.estimated_forces:
        lines.append("Ground forces, moments and powers are ESTIMATED from the motion, not measured")
    if found := analysis.residuals:
        parts = [
            f"{kind} {residual.rms:.1f} {unit} RMS"
            + f" (recommended limit {residual.mark:.1f})" * math.isfinite(residual.mark)
            for kind, unit, residual in (("force", "N", found.force), ("moment", "N m", found.moment))
        ]
        lines.append(f"Residual {', '.join(parts)}")
    if bands := metrics["bands"]:
        joints = analysis.model.structure.angles.turning - analysis.model.structure.angles.root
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
    print_verdict(analysis.summary, lines, _ROUTINE)
    if analysis.summary.verdict == "fail":
        console().print(f"Wrote report.html and summary.json in {out}")
        return
    extras = "model.osim, " * analysis.has_own_model + "adjusted/, " * bool(analysis.reduction)
    extras += f"{ESTIMATE_TABLE}, " * bool(analysis.estimated_forces)
    extras += "activations.sto, muscle_forces.sto, " * bool(analysis.muscles) + "control/, " * bool(analysis.control)
    console().print(f"Wrote report.html, summary.json, {extras}coordinates.mot, moments.sto and CSV tables in {out}")
