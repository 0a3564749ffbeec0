"""The `jointwise` command.

Exit status: 0, the job was done; 1, it cannot be done; 2, bad input; 3, a fault of jointwise.
"""

import sys
import traceback
import warnings
from pathlib import Path
from typing import Annotated

import typer

from ..base.engine import instruction_set
from ..base.errors import JointwiseError
from ..base.findings import JointwiseWarning
from ..base.version import __version__
from ..io.models import read_model
from ..report.summary import Verdict
from ..workflows.analyze import analyze
from ..workflows.run import run_setup
from . import batch, compare, demo, plan, robots
from .printing import console, print_analysis, print_error, print_findings, print_model, steps

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(plan.app)
app.add_typer(batch.app)
app.add_typer(robots.app)
app.add_typer(demo.app)
app.add_typer(compare.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        console().print(f"jointwise {__version__} ({instruction_set()})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Inverse kinematics and inverse dynamics of robots and of people."""


@app.command("analyze")
def _analyze(
    model: Annotated[Path, typer.Argument(help="An OpenSim model: scaled, or generic with --static.")],
    trial: Annotated[Path, typer.Argument(help="The trial: C3D, TRC or CSV.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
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
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings: TOML, or an earlier summary.json.")
    ] = None,
) -> None:
    """From markers and ground forces to joint angles and net joint moments, with error bands and a diagnosis."""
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
        )
    print_analysis(analysis, out)
    raise typer.Exit(int(analysis.summary.verdict is Verdict.FAIL))


@app.command("run")
def _run(setup: Annotated[Path, typer.Argument(help="A scale, IK, ID, RRA or static optimisation setup.")]) -> None:
    """Run an OpenSim setup file, as opensim-cmd run-tool would."""
    with console(stderr=True).status("Running"):
        result = run_setup(setup)
    print_findings(result.findings)
    for path in result.outputs:
        console().print(f"Wrote {path}")


@app.command("info")
def _info(
    model: Annotated[Path, typer.Argument(help="An .osim or .urdf file.")],
    floating: Annotated[bool, typer.Option("--floating", help="Give a URDF's root a free joint.")] = False,
) -> None:
    """Show a model's coordinates, frames and markers, and what is not supported."""
    print_model(read_model(model, floating))


def main() -> None:
    warnings.simplefilter("ignore", JointwiseWarning)  # Each is printed as a finding.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="jointwise")
    except JointwiseError as error:
        print_error(str(error))
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        print_error("this is a fault of jointwise, not of your input. Please report it, with the lines above.")
        sys.exit(3)
