"""`jointwise analyze` and `jointwise run`."""

import math
import statistics
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import Config, Folder, Overwrite
from .printing import console, print_findings, print_verdict, steps

if TYPE_CHECKING:
    from ..people.analyze.job import Analysis

_ROUTINE = {
    "bands",
    "filter_ends",
    "reserves_added",
    "residual_peak",
}  # Notes of nearly every run, which the report explains.


app = typer.Typer()


@app.command("analyze")
def _analyze(
    model: Annotated[Path, typer.Argument(help="An OpenSim model: scaled, or generic with --static.")],
    trial: Annotated[Path, typer.Argument(help="The trial: C3D, TRC or CSV.")],
    out: Folder,
    forces: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="External-loads XML or a .mot table; by default the C3D's plates."),
    ] = None,
    static: Annotated[Path | None, typer.Option(metavar="FILE", help="A standing trial, to scale the model.")] = None,
    markers: Annotated[Path | None, typer.Option(metavar="FILE.xml", help="A marker set for the model.")] = None,
    mass: Annotated[float | None, typer.Option(metavar="KG", help="The subject's mass.")] = None,
    start: Annotated[float | None, typer.Option(metavar="S", help="The first time to report.")] = None,
    end: Annotated[float | None, typer.Option(metavar="S", help="The last time to report.")] = None,
    cutoff: Annotated[
        float | None, typer.Option(metavar="HZ", help="Of the filter for motion and forces; by default from the data.")
    ] = None,
    smoothing: Annotated[str | None, typer.Option(metavar="KIND", help="butterworth, the default, or spline.")] = None,
    up: Annotated[
        str | None, typer.Option(metavar="AXIS", help="The laboratory's, such as z; found by default.")
    ] = None,
    subject: Annotated[str | None, typer.Option(metavar="NAME", help="Which, if a file has several.")] = None,
    robust: Annotated[bool | None, typer.Option(help="Withstand swapped and spiked markers.")] = None,
    bands: Annotated[bool | None, typer.Option(help="Give 95% error bands; on by default.")] = None,
    correct: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="Correct a diagnosed fault, such as force_time_offset; or all."),
    ] = None,
    reduce_residuals: Annotated[
        bool | None, typer.Option(help="Also adjust motion and masses to agree with the forces, into DIR/adjusted.")
    ] = None,
    estimate_forces: Annotated[
        bool | None, typer.Option(help="Estimate the ground forces from the motion, for a trial without plates.")
    ] = None,
    muscles: Annotated[
        bool | None, typer.Option(help="Also estimate muscle forces, each with the range that the data allow.")
    ] = None,
    forward_check: Annotated[
        bool | None, typer.Option(help="Simulate the result, and compare its markers. Default: with --muscles.")
    ] = None,
    config: Config = None,
    overwrite: Overwrite = False,
) -> None:
    """From markers and ground forces to joint angles and net joint moments, with error bands and a diagnosis."""
    from ..people.analyze.job import analyze

    with steps() as progress:
        analysis = analyze(
            model,
            trial,
            out=out,
            forces=forces,
            static=static,
            markers=markers,
            mass=mass,
            start=start,
            end=end,
            cutoff=cutoff,
            up=up,
            subject=subject,
            robust=robust,
            smoothing=smoothing,
            bands=bands,
            correct=correct or None,
            reduce_residuals=reduce_residuals,
            estimate_forces=estimate_forces,
            muscles=muscles,
            forward_check=forward_check,
            config=config,
            progress=progress,
            overwrite=overwrite,
        )
    print_analysis(analysis, out)
    raise typer.Exit(int(analysis.summary.verdict == "fail"))


@app.command("run")
def _run(
    setup: Annotated[Path, typer.Argument(help="A scale, IK, ID, RRA or static optimisation setup.")],
    overwrite: Overwrite = False,
) -> None:
    """Run an OpenSim setup file, as opensim-cmd run-tool would."""
    from ..people.opensim.run import run_setup

    with console(stderr=True).status("Running"):
        result = run_setup(setup, overwrite=overwrite)
    print_findings(result.findings)
    for path in result.outputs:
        console().print(f"Wrote {path}")


def print_analysis(analysis: "Analysis", out: Path) -> None:
    from ..people.report.forward_section import forward_fact
    from ..people.report.tables import ESTIMATE_TABLE

    metrics = analysis.summary.metrics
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
    print_verdict(analysis.summary, lines, _ROUTINE)
    if analysis.summary.verdict == "fail":
        console().print(f"Wrote report.html and summary.json in {out}")
        return
    extras = "model.osim, " * analysis.has_own_model + "adjusted/, " * bool(analysis.reduction)
    extras += f"{ESTIMATE_TABLE}, " * bool(analysis.estimated_forces)
    extras += "activations.sto, muscle_forces.sto, " * bool(analysis.muscles) + "control/, " * bool(analysis.control)
    console().print(f"Wrote report.html, summary.json, {extras}coordinates.mot, moments.sto and CSV tables in {out}")
